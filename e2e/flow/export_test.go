package flow

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loader/internal/pgtest"
)

const kinds = `CREATE TYPE mood AS ENUM ('calm', 'so, so');
CREATE TABLE kinds (id int, small int2, big int8, exact numeric, cents numeric(9,2), single float4, wide float8, flag bool,
  words text, short varchar(5), padded char(4), raw bytea, day date, clock time, zoned timetz, stamp timestamp, instant timestamptz,
  span interval, key uuid, doc jsonb, list int[], names text[], address inet, feeling mood, stretch int4range, bits bit(3), "Odd Name" text)`

const kindRows = `INSERT INTO kinds VALUES
 (1, -32768, 9223372036854775807, 12345678901234567890.000000000010, 1.50, 1.1, 0.1::float8 + 0.2, true,
  E'a|b,"c"\t\\N\r\nd\\ é 漢 😀', 'ééééé', 'é', '\x00ff5c0a', '2030-03-04', '23:59:59.999999', '01:02:03+05:30', '2030-03-04 05:06:07.000008', '2030-03-04 05:06:07+09',
  '1 year -2 days 03:04:05.6', '123e4567-e89b-12d3-a456-426614174000', '{"a": [1, null, "x\ny"]}', '{1,NULL}', '{"a,b","","NULL"}', '::1/64', 'so, so', '[1,5)', '101', ' x '),
 (2, 0, 0, 'NaN', 0, 'Infinity', '-Infinity', false, '', '', '', '', 'infinity', '24:00', '00:00-12', '0044-03-15 12:00 BC', '-infinity',
  '0', NULL, '"text"', '{}', '{}', NULL, 'calm', 'empty', NULL, 'NULL'),
 (3, 1, 1, 1.500, 1234.5, 1e-30, 1e300, NULL, '\.', '"', 'abcd', 'NULL', '0001-01-01', '00:00', NULL, '12345-01-01', '1880-01-01 00:00+00',
  '-1 mon', NULL, '1.10', '{{1,2},{3,4}}', NULL, '10.0.0.1', NULL, NULL, '000', E'\n');
INSERT INTO kinds (id) VALUES (4)`

// withKinds gives the job an empty table of many types, and returns a database where it has rows.
func (j *job) withKinds(t *testing.T) *pgtest.Database {
	source := pgtest.NewDatabase(t)
	source.Exec(kinds + ";" + kindRows)
	for _, setting := range []string{"DateStyle = 'German'", "TimeZone = 'Asia/Kolkata'", "IntervalStyle = 'sql_standard'", "extra_float_digits = -2", "bytea_output = 'escape'"} {
		source.Exec("ALTER DATABASE " + source.Name + " SET " + setting)
	}
	j.db.Exec(kinds)
	return source
}

func (j *job) hasKinds() {
	j.T.Helper()
	const all = "SELECT kinds::text FROM kinds ORDER BY id"
	got := j.db.Text(all)
	j.db.Exec("TRUNCATE kinds;" + kindRows)
	j.expect(all, got)
}

func TestATableIsCopiedAcrossDatabasesValueForValue(t *testing.T) {
	t.Parallel()
	for _, consumer := range []string{"$LOAD", "$STREAM", "$INSERTER"} {
		t.Run(consumer, func(t *testing.T) {
			j := newJob(t)
			source := j.withKinds(t)
			j.script(step("copy", "APPLY $INSERT 'kinds' TO OPERATOR ("+consumer+") SELECT * FROM OPERATOR ($SELECTOR ATTR (SourceTable = 'kinds', "+in(source)+"))"))
			j.run().Exits(0)
			j.hasKinds()
		})
	}
}

func TestWhatTheWriterWritesTheReaderReadsBack(t *testing.T) {
	thorough(t)
	t.Parallel()
	for name, format := range map[string]string{
		"kinds.csv": "Format = 'CSV'", "kinds.csv.gz": "Format = 'CSV', TextDelimiter = ';'", "kinds.jsonl.zst": "Format = 'JSONLines'",
		"kinds.txt": "QuotedData = 'Optional'", "kinds.tsv": `TextDelimiter = 'TAB', NullValue = '\N'`,
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			source, file := j.withKinds(t), format+", FileName = "+quote(name)
			j.script(step("dump", intoFile(file), fromQuery("SELECT * FROM kinds", in(source))),
				step("load", "APPLY $INSERT 'kinds' TO OPERATOR ($LOAD) SELECT * FROM OPERATOR ($FILE_READER ATTR ("+file+"))"))
			j.run().Exits(0)
			j.hasKinds()
		})
	}
}

func TestAnEmptyResultMakesAnEmptyFileAndLoadsNothing(t *testing.T) {
	j := newJob(t, step("dump", intoFile("FileName = 'none.csv', Format = 'CSV'"), fromQuery("SELECT * FROM others; -- none yet")),
		step("copy", into("items"), fromQuery("TABLE others")))
	j.run().Exits(0)
	j.fileIs("none.csv", "n,note\n")
	j.hasItems(0)
}

// copying makes the job copy 100 items from another database, which it returns.
func (j *job) copying(t *testing.T) *pgtest.Database {
	source := newDatabase(t)
	source.Exec("INSERT INTO items SELECT n, 'first' FROM generate_series(1, 100) n")
	j.script(step("copy", into("items"), fromQuery("SELECT * FROM items ORDER BY n", in(source))))
	return source
}

func (j *job) savedCopies() (paths []string) {
	must(j.T, filepath.WalkDir(j.StateDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.Contains(entry.Name(), ".zst") {
			return err
		}
		info, err := entry.Info()
		if paths = append(paths, path); err == nil && info.Mode().Perm()&0o077 != 0 {
			j.T.Errorf("%s has the mode %s", path, info.Mode())
		}
		return err
	}))
	return paths
}

func TestARestartReadsTheSavedCopyOfAResult(t *testing.T) {
	j := newJob(t)
	source := j.copying(t)
	j.killAt(51)
	if copies := j.savedCopies(); len(copies) != 1 {
		t.Fatalf("the saved copies are %q", copies)
	}
	source.Exec("DROP TABLE items")
	j.run().Exits(0).Says("after record 50")
	j.hasItems(100)
	if copies := j.savedCopies(); copies != nil {
		t.Errorf("the finished job left %q", copies)
	}
}

func TestAbandonRemovesTheSavedCopy(t *testing.T) {
	j := newJob(t)
	j.copying(t)
	j.killAt(51)
	j.Run("abandon", "nightly").Exits(0)
	if copies := j.savedCopies(); copies != nil {
		t.Errorf("the abandoned job left %q", copies)
	}
}

func TestWithoutASavedCopyTheConsumedRowsMustBeTheSame(t *testing.T) {
	j := newJob(t)
	source, unsaved := j.copying(t), []string{"-u", "SaveData='No'"}
	j.killAt(51, unsaved...)
	if copies := j.savedCopies(); copies != nil {
		t.Errorf("SaveData = 'No' saved %q", copies)
	}
	source.Exec("UPDATE items SET note = 'later' WHERE n IN (50, 51)")
	j.run(unsaved...).Exits(8).Says("query result")
	j.hasItems(50)
	source.Exec("UPDATE items SET note = 'first' WHERE n = 50")
	j.run(unsaved...).Exits(0)
	j.hasItems(100)
	j.expect("SELECT n FROM items WHERE note = 'later'", "51")
}

func TestAQueryThatFailsHalfWayLoadsNothing(t *testing.T) {
	j := newJob(t, step("copy", into("items"), fromQuery("SELECT n, repeat('x', 9000 + 0 / (n - (SELECT min(n) FROM others))) AS note FROM generate_series(1, 100) n")))
	j.db.Exec("INSERT INTO others VALUES (90)")
	j.run().Exits(12).Says("division by zero")
	j.hasItems(0)
	j.db.Exec("UPDATE others SET n = 0")
	j.run().Exits(0)
	j.hasItems(100)
}

func TestATableIsCopiedOntoItself(t *testing.T) {
	j := newJob(t, step("double", into("items"), fromQuery("SELECT n + 100 AS n, note FROM items ORDER BY n")))
	j.db.Exec("INSERT INTO items SELECT generate_series(1, 100), 'x'")
	j.killAt(151)
	j.run().Exits(0)
	j.hasItems(200)
}

func TestAnExportToAFileStartsAgainAndShowsNoHalf(t *testing.T) {
	thorough(t)
	j := newJob(t, step("dump", intoFile("FileName = 'out.txt'"),
		fromQuery("SELECT n, (SELECT max(what) FROM audit) FROM generate_series(1, 200000) n WHERE n <> 199999 OR pass('export')")))
	j.Write("out.txt", "yesterday\n")
	j.db.Exec("INSERT INTO audit VALUES ('first')")
	j.killAt("export")
	j.fileIs("out.txt", "yesterday\n")
	j.db.Exec("UPDATE audit SET what = 'later'")
	j.run().Exits(0)
	if text := j.Read("out.txt"); strings.Count(text, "|later\n") != 200000 || strings.Contains(text, "first") {
		t.Errorf("the file has %d lines, %d of them from the first attempt", strings.Count(text, "\n"), strings.Count(text, "first"))
	}
	if parts, _ := filepath.Glob(j.Path(".*")); parts != nil {
		t.Errorf("the job left %q", parts)
	}
}

func TestEveryBranchOfAUnionIsSavedBeforeTheFirstCommit(t *testing.T) {
	thorough(t)
	j := newJob(t, step("copy", into("items"), fromQuery("SELECT * FROM others WHERE n <= 60 ORDER BY n"), "UNION ALL", fromQuery("SELECT * FROM others WHERE n > 60 ORDER BY n")))
	j.db.Exec("INSERT INTO others SELECT generate_series(1, 100), 'x'")
	j.killAt(31)
	j.db.Exec("TRUNCATE others")
	j.killAt(81)
	j.run().Exits(0)
	j.hasItems(100)
}

func TestAnExportGoesToATableAndAFileAsOneResult(t *testing.T) {
	j := newJob(t, step("copy", into("items"), ",", intoFile("FileName = 'copy.txt'"), fromQuery("SELECT generate_series(1, 100) AS n, random()::text AS note")))
	j.killAt(51)
	j.run().Exits(0)
	j.hasItems(100)
	j.fileIs("copy.txt", j.db.Text("SELECT * FROM items ORDER BY n")+"\n")
}

func TestEachRunExportsAfresh(t *testing.T) {
	j := newJob(t, step("copy", into("items"), fromQuery("SELECT * FROM others ORDER BY n")), step("dump", intoFile("FileName = 'copy.txt'"), fromQuery("SELECT max(n) FROM items")))
	j.db.Exec("INSERT INTO others SELECT generate_series(1, 50), 'x'")
	j.run().Exits(0)
	j.run().Exits(8).Says("--again")
	j.db.Exec("UPDATE others SET n = n + 50")
	j.run().Exits(0)
	j.hasItems(100)
	j.fileIs("copy.txt", "100\n")
}

func TestAnExportSurvivesALostConnectionToItsSource(t *testing.T) {
	thorough(t)
	t.Parallel()
	for _, saveData := range []string{"Yes", "No"} {
		t.Run("SaveData "+saveData, func(t *testing.T) {
			j := newJob(t)
			source := newDatabase(t)
			j.script(step("copy", into("items"), fromQuery("SELECT n, repeat('x', 9000) AS note FROM generate_series(1, 100) n WHERE pass(n::text)", in(source))))
			g := j.gateIn(source, 90)
			p := g.holds(j.start("-u", "SaveData="+quote(saveData)))
			source.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'")
			p.AwaitOutput("terminating connection")
			g.open()
			p.Exits(0)
			j.hasItems(100)
		})
	}
}

func TestADamagedSavedCopyLoadsNothingWrong(t *testing.T) {
	j := newJob(t)
	j.copying(t)
	j.killAt(51)
	path := j.savedCopies()[0]
	info, err := os.Stat(path)
	must(t, err)
	must(t, os.Truncate(path, info.Size()-20))
	if p := j.run().Says("query result"); p.Wait() != 8 && p.Wait() != 12 {
		t.Fatalf("the job exited with %d:\n%s", p.Wait(), p.Output())
	}
	j.expect("SELECT count(*) = max(n), bool_and(note = 'first') FROM items", "t|t")
}

func TestAnExportIsWhatItsNameSays(t *testing.T) {
	j := newJob(t, step("dump", "APPLY TO OPERATOR ($FILE_WRITER)", fromQuery(`SELECT -1 a, '=1+1' "@f()", '+44 20 7946 0958' c`)))
	for _, refused := range []string{"o.parquet", "o.xlsx,Format=CSV", "o.csv.xz", "o.json"} {
		j.run("-u", "FileName="+refused).Exits(8).Says("FileName")
	}
	j.lacks("o.parquet", "o.xlsx", "o.csv.xz", "o.json")
	const object = `{"a":-1,"@f()":"=1+1","c":"+44 20 7946 0958"}` + "\n"
	j.run("-u", "FileName=o.json,Format=JSONLines").Exits(0)
	j.fileIs("o.json", object)
	j.run("-u", "FileName=o.jsonl").Exits(0)
	j.fileIs("o.jsonl", object)
	j.run("-u", "FileName=o.txt").Exits(0)
	j.fileIs("o.txt", "-1|=1+1|+44 20 7946 0958\n")
	j.run("-u", "FileName=o.csv").Exits(0).Says("an apostrophe before 2 values")
	j.fileIs("o.csv", "a,'@f(),c\n-1,'=1+1,+44 20 7946 0958\n")
	j.run("-u", "FileName=o.csv,EscapeFormulas=No").Exits(0)
	j.fileIs("o.csv", "a,@f(),c\n-1,=1+1,+44 20 7946 0958\n")
}
