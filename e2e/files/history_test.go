package files_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"loader/internal/loadertest"
)

// csv is a file with the records first to last.
func csv(first, last int) string { return "id|name\n" + lines(first, last) }

// prepared writes a job that runs a step and then applies DML to a.csv.
func (d *desk) prepared(step, dml string) {
	d.Write("job.tpt", fmt.Sprintf("DEFINE JOB job (STEP first (%s;); STEP load (APPLY %s TO OPERATOR (%s) %s;););", step, dml, bulk, from("FileName = 'a.csv', Format = 'CSV'")))
}

func sql(statements string) string {
	return "APPLY '" + strings.ReplaceAll(statements, "'", "''") + "' TO OPERATOR ($DDL)"
}

func TestATableRemembersEveryInputWhoeverGaveIt(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("a.csv", csv(1, 2))
	d.Write("b.csv", csv(3, 4))
	d.load("a.csv").Exits(0)
	d.load("b.csv").Exits(0)
	d.StateDir = t.TempDir()
	d.load("a.csv", "-j", "other").Exits(8).Says("public.t already has a.csv", "job load_t", "--again")
	d.load(d.Path("a.csv"), "b.csv").Exits(8).Says("no other input is new")

	d.Write("a.csv", csv(5, 5))
	d.load("a.csv").Exits(0)
	d.Write("a.csv", csv(1, 2))
	d.Write("c.csv", csv(6, 6))
	d.load("a.csv", "b.csv", "c.csv").Exits(0).Says("Passing over a.csv", "Passing over b.csv")
	d.holds(rows(1, 6))

	d.db.Exec("ALTER TABLE t RENAME TO u")
	d.db.Exec("VACUUM FULL u")
	d.Run("load", "c.csv", "-t", "u").Exits(8)
	d.Run("load", "c.csv", "-t", "u", "--again").Exits(0)
	d.expect("the rows", d.db.Text("SELECT count(*) FROM u"), "7")
}

func TestTheSameContentUnderAnotherName(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("east.csv", csv(1, 1))
	d.Write("west.csv", csv(1, 1))
	d.Write("packed.csv.gz", pack(".gz", csv(1, 1)))
	d.Write("north.csv", csv(2, 2))
	d.load("east.csv").Exits(0)
	d.load("west.csv").Exits(8).Says("as east.csv", "--again")
	d.load("packed.csv.gz").Exits(8).Says("as east.csv")
	d.load("west.csv", "north.csv").Exits(0).Says("Loading west.csv, although it is the same as east.csv")
	d.holds("1|n1; 1|n1; 2|n2")
}

func TestOnlyTheNewPartOfAGrownFileLoads(t *testing.T) {
	each(t, map[string]string{"plain": "a.csv", "packed": "a.csv.gz"}, func(t *testing.T, name string) {
		d := newDesk(t, pair)
		d.Write(name, pack(name, csv(1, 3)))
		d.load(name).Exits(0)
		d.Write(name, pack(name, csv(1, 5)+"x|bad\n6|n"))
		d.load(name).Exits(4).Says("the first 3 records", name+":7")
		d.holds(rows(1, 5) + "; 6|n")
		d.Write(name, pack(name, csv(1, 5)+"x|bad\n6|n6\n"))
		d.load(name).Exits(8).Says("that record has grown")
	})
}

func TestAnEmptyInputIsNeverRefused(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("a.csv", csv(1, 1))
	d.Write("beat.csv", csv(1, 0))
	d.load("a.csv", "beat.csv").Exits(0)
	d.load("beat.csv").Exits(0)
	d.load("beat.csv").Exits(0)
	d.holds(rows(1, 1))
}

func TestWhatMayBeRepeatedDependsOnTheDML(t *testing.T) {
	type dml struct {
		text string
		exit int
	}
	each(t, map[string]dml{
		"an increment":                    {"'UPDATE t SET name = name || :name WHERE id = :id'", 8},
		"an increment, merged":            {"'INSERT INTO t VALUES (:id, :name) ON CONFLICT (id) DO UPDATE SET name = t.name || excluded.name'", 8},
		"a call":                          {"'CALL append(:id, :name)'", 8},
		"an insert with a key of its own": {"'INSERT INTO t VALUES (nextval(''ids''), :name)' IGNORE DUPLICATE ROWS", 8},
		"an insert that skips":            {"'INSERT INTO t VALUES (:id, :name)' IGNORE DUPLICATE ROWS", 0},
		"an upsert":                       {"$UPSERT", 0},
		"an update":                       {"'UPDATE t SET name = coalesce(:name, name) WHERE id = :id'", 0},
	}, func(t *testing.T, c dml) {
		d := newDesk(t, keyed)
		d.db.Exec(`INSERT INTO t VALUES (1, ''); CREATE SEQUENCE ids START 2;
		  CREATE PROCEDURE append(int, text) LANGUAGE sql AS 'UPDATE t SET name = name || $2 WHERE id = $1'`)
		d.Write("a.csv", csv(1, 1))
		d.prepared(sql("ANALYZE t"), c.text)
		d.run().Exits(0)
		once := d.table()
		d.run().Exits(c.exit)
		d.holds(once)
	})
}

func TestAnOlderUpsertAfterANewerIsLate(t *testing.T) {
	d := newDesk(t, keyed)
	d.Write("mon.csv", "id,name\n1,mon\n")
	d.Write("tue.csv", "id,name\n1,tue\n")
	d.load("mon.csv", "tue.csv", "--upsert").Exits(0)
	d.load("mon.csv", "--upsert", "-j", "other").Exits(8).Says("mon.csv is late", "tue.csv", "--again")
	d.load("tue.csv", "--upsert").Exits(0)

	// The second of two repeated files is owed once the first is applied again.
	b := d.brakeAt(2)
	d.Write("wed.csv", "id,name\n2,wed\n")
	d.Write("job.tpt", strings.Replace(d.load("mon.csv", "wed.csv", "tue.csv", "--upsert", "--print-script").Stdout(), "$UPDATE ATTR (", "$STREAM ATTR (Pack = 1, ", 1))
	b.kill(d.Start(job()...))
	d.holds("1|mon")
	d.run().Exits(0)
	d.holds("1|tue; 2|wed")

	d.Write("thu.csv", "id,name\n1,mon\n")
	d.load("thu.csv", "--upsert").Exits(0)
	d.load("tue.csv", "--upsert", "--reader", "AcceptLateFiles=Yes").Exits(0)
	d.holds("1|tue; 2|wed")
}

func TestALateFileIsNoticedAfterStatementsAndByAnotherJob(t *testing.T) {
	d := newDesk(t, keyed)
	d.Write("job.tpt", fmt.Sprintf("DEFINE JOB job (STEP first (%s;); STEP load (APPLY $UPSERT TO OPERATOR (%s) %s;););", sql("ANALYZE t"), bulk, from(archived)))
	d.Write("in/2", "1|new\n")
	d.run().Exits(0)
	d.Write("in/1", "1|old\n")
	d.StateDir = t.TempDir()
	d.run("-j", "other").Exits(8).Says("in/1 is late", "in/2")
	d.holds("1|new")
	d.run("-j", "other", "--again").Exits(0)
	d.holds("1|old")
}

func TestAJobThatClearsItsOwnRowsLoadsTheSameFileEveryNight(t *testing.T) {
	const partitioned = `DROP TABLE t; CREATE TABLE t (id int, name text) PARTITION BY RANGE (id);
	  CREATE TABLE rest PARTITION OF t DEFAULT; CREATE TABLE today PARTITION OF t FOR VALUES FROM (1) TO (10)`
	each(t, map[string][2]string{
		"DELETE":              {sql("DELETE FROM t WHERE id > 0")},
		"a procedure":         {sql("DO $$ BEGIN DELETE FROM t WHERE id > 0; END $$")},
		"a WITH":              {sql("WITH gone AS (DELETE FROM t WHERE id > 0 RETURNING 1) SELECT count(*) FROM gone")},
		"TRUNCATE and a seed": {sql("TRUNCATE t; INSERT INTO t SELECT 0, 'kept' FROM generate_series(1, 9)")},
		"and ANALYZE":         {sql("TRUNCATE t; INSERT INTO t SELECT 0, 'kept' FROM generate_series(1, 9); ANALYZE t")},
		"one that commits":    {sql("DO $$ BEGIN DELETE FROM t WHERE id > 0; COMMIT; END $$")},
		"a new table":         {sql("DROP TABLE t; CREATE TABLE t AS SELECT 0 AS id, 'kept' AS name")},
		"a command":           {`APPLY TO OPERATOR ($OS_COMMAND ATTR (OsCmd = 'psql -Xqc "DELETE FROM t WHERE id > 0" -c "SELECT pg_stat_force_next_flush()"'))`},
		"a DELETE by file":    {"APPLY 'DELETE FROM t WHERE id = :id' IGNORE MISSING ROWS TO OPERATOR (" + bulk + ") " + from("FileName = 'a.csv', Format = 'CSV'")},
		"through a view":      {sql("DELETE FROM v WHERE id > 0"), "CREATE VIEW v AS TABLE t"},
		"a partition's rows":  {sql("DELETE FROM today"), partitioned},
		"a truncated part":    {sql("TRUNCATE today"), partitioned},
		"a new partition":     {sql("DROP TABLE today; CREATE TABLE today PARTITION OF t FOR VALUES FROM (1) TO (10)"), partitioned},
	}, func(t *testing.T, c [2]string) {
		d := newDesk(t, pair)
		d.db.Exec(c[1] + "; INSERT INTO t SELECT 0, 'kept' FROM generate_series(1, 9)")
		d.Write("a.csv", csv(1, 2))
		d.prepared(c[0], "$INSERT")
		for range 3 {
			d.run().Exits(0)
			d.expect("the loaded rows", strings.Join(d.db.Lines("SELECT * FROM t WHERE id > 0 ORDER BY 1"), "; "), rows(1, 2))
		}
		d.load("a.csv").Exits(8)
	})
}

func TestStepsThatClearNothingLeaveTheGuardOn(t *testing.T) {
	each(t, map[string]string{
		"a DELETE of no rows": sql("DELETE FROM t WHERE id < 0"),
		"another table":       sql("CREATE TABLE IF NOT EXISTS u (n int); INSERT INTO u VALUES (1); DELETE FROM u; TRUNCATE u"),
		"a rewrite":           sql("ALTER TABLE t ALTER id TYPE bigint USING id + 0"),
		"VACUUM FULL":         sql("VACUUM FULL t"),
		"CLUSTER":             sql("CREATE INDEX i ON t (id); CLUSTER t USING i; DROP INDEX i"),
		"a command":           "APPLY TO OPERATOR ($OS_COMMAND ATTR (OsCmd = 'true'))",
	}, func(t *testing.T, step string) {
		d := newDesk(t, pair)
		d.Write("a.csv", csv(1, 2))
		d.prepared(step, "$INSERT")
		d.run().Exits(0)
		d.run().Exits(8).Says("--again", "loader abandon job")
		d.Run("abandon", "job").Exits(0)
		d.run().Exits(8)
		d.holds(rows(1, 2))
	})
}

func TestADeleteCountsThoughItsRunNeverLoads(t *testing.T) {
	each(t, map[string]string{
		"a statement": sql("DELETE FROM t WHERE id > 0"),
		"a command":   `APPLY TO OPERATOR ($OS_COMMAND ATTR (OsCmd = 'psql -Xqc "DELETE FROM t WHERE id > 0" -c "SELECT pg_stat_force_next_flush()"'))`,
	}, func(t *testing.T, step string) {
		d := newDesk(t, pair)
		d.db.Exec("INSERT INTO t VALUES (0, 'n0')")
		d.Write("a.csv", csv(1, 2))
		d.prepared(step, "$INSERT")
		d.run().Exits(0)
		for _, script := range [][]string{nil, {"-f", "job.tpt"}} {
			d.run("--stop-after", "first").Exits(16)
			d.Run(append([]string{"abandon", "job"}, script...)...).Exits(0)
			d.run().Exits(0)
			d.holds(rows(0, 2))
		}

		d.rename("a.csv", "away")
		d.run().Exits(12)
		d.rename("away", "a.csv")
		d.run("-j", "retry").Exits(0)
		d.holds(rows(0, 2))
	})
}

func TestADeleteAfterTheLoadLeavesTheHistory(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("job.tpt", fmt.Sprintf("DEFINE JOB job (STEP load (APPLY $INSERT TO OPERATOR (%s) %s;); STEP tidy (%s;););", bulk, from("FileName = 'in/*'"), sql("DELETE FROM t WHERE id % 2 = 0")))
	for _, first := range []int{1, 3, 5} {
		d.Write(fmt.Sprint("in/", first), lines(first, first+1))
		d.run().Exits(0)
	}
	d.holds("1|n1; 3|n3; 5|n5")
}

func TestAFileIsNeitherPassedOverNorLoadedWhileItsRowsAreInDoubt(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("a.csv", csv(1, 3))
	d.Write("b.csv", csv(4, 4))
	d.Write("c.csv", csv(5, 5))
	d.load("a.csv").Exits(0)
	d.db.Exec("DELETE FROM t WHERE id = 2")
	d.db.Exec("VACUUM FULL t")
	d.load("b.csv").Exits(0)
	d.load("a.csv", "c.csv").Exits(8).Says("has lost rows", "move the file away")
	d.load("b.csv", "c.csv").Exits(0).Says("Passing over b.csv")
	d.holds("1|n1; " + rows(3, 5))
}

func TestWhatWasPassedOverLoadsOnceTheTableIsEmptied(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("in/1.csv", csv(1, 1))
	d.load("in/*").Exits(0)
	d.Write("in/2.csv", "id|other\n2|n2\n")
	d.load("in/*").Exits(12)
	d.db.Exec("TRUNCATE t")
	d.Write("in/2.csv", csv(2, 2))
	d.load("in/*").Exits(0)
	d.holds(rows(1, 2))
}

func TestAScanNoticesThatItsTableWasEmptied(t *testing.T) {
	d := newDesk(t, pair)
	d.reads(stream, "", scanned+", VigilElapsedTime = '1h'")
	d.deliver("in/1", lines(1, 1))
	d.deliver("in/2", lines(2, 2))
	p := d.Start(job()...)
	d.awaitArchive(p, "1 2")
	d.db.Exec("DELETE FROM t")
	d.rename("done/1", "in/1")
	d.awaitRows(p, rows(1, 1))
	d.rename("done/2", "in/2")
	d.awaitRows(p, rows(1, 2))
	d.terminate(p)
}

func TestJobsThatTakeOtherThingsFromAFile(t *testing.T) {
	const files, increment = "FileName = 'in/*'", "'UPDATE t SET %s = %[1]s + :id WHERE id = :id'"
	type work struct{ dml, where string }
	type jobs struct {
		one, two work
		exit     int
		rows     string
	}
	each(t, map[string]jobs{
		"other records": {work{"$INSERT", "WHERE id = 1"}, work{"$INSERT", "WHERE id = 2"}, 0, "1|0|0; 1|0|0; 2|0|0; 2|0|0"},
		"other columns": {work{fmt.Sprintf(increment, "a"), ""}, work{fmt.Sprintf(increment, "b"), ""}, 0, "1|1|1; 2|2|2"},
		"other values":  {work{"$INSERT", ""}, work{"'INSERT INTO t VALUES (-:id)'", ""}, 8, "1|0|0; 1|0|0; 2|0|0"},
		"the same":      {work{"$INSERT", ""}, work{"'INSERT INTO t (id) VALUES (:id)'", ""}, 0, "1|0|0; 1|0|0; 2|0|0; 2|0|0"},
	}, func(t *testing.T, c jobs) {
		d := newDesk(t, "id int, a int DEFAULT 0, b int DEFAULT 0")
		d.db.Exec("INSERT INTO t VALUES (1), (2)")
		run := func(name string, w work) *loadertest.Process {
			d.scriptWith("DEFINE SCHEMA s (id INTEGER);", w.dml, bulk, "SELECT * FROM OPERATOR ($FILE_READER(s) ATTR ("+files+")) "+w.where)
			return d.run("-j", name)
		}
		d.Write("in/1", "1\n")
		run("one", c.one).Exits(0)
		d.Write("in/2", "2\n")
		if run("two", c.two).Exits(c.exit); c.exit == 0 && c.rows != d.table() {
			run("one", c.one).Exits(0)
		}
		d.holds(c.rows)
	})
}

func TestAJobWhoseStatementsChangeEveryNightPassesOverItsFiles(t *testing.T) {
	d := newDesk(t, pair)
	for night := 1; night <= 2; night++ {
		d.Write(fmt.Sprint("in/", night), lines(night, night))
		d.script(fmt.Sprintf("'INSERT INTO t VALUES (:id, ''n%d'')'", night), bulk, from("FileName = 'in/*'"))
		d.run().Exits(0)
	}
	d.holds(rows(1, 2))
}

func TestADeleteByKeysAndItsInsertAgreeAboutOldFiles(t *testing.T) {
	d := newDesk(t, pair)
	step := "STEP %s (APPLY %s TO OPERATOR (" + bulk + ") " + from("FileName = 'in/*'") + ";);"
	d.Write("job.tpt", "DEFINE JOB job ("+fmt.Sprintf(step, "remove", "'DELETE FROM t WHERE id = :id' IGNORE MISSING ROWS")+fmt.Sprintf(step, "add", "$INSERT")+");")
	d.db.Exec("INSERT INTO t VALUES (0, 'n0'), (1, 'old')")
	d.Write("in/1", lines(1, 2))
	d.run().Exits(0)
	d.Write("other.csv", csv(4, 4))
	d.load("other.csv").Exits(0)
	d.Write("in/2", lines(2, 3))
	d.run().Exits(8).Says("in/1", "move away the files that were loaded")
	d.remove("in/1")
	d.run().Exits(0)
	d.holds(rows(0, 4))
}

func TestAFileThatWasPassedOverStaysSoAfterAKill(t *testing.T) {
	d := newDesk(t, keyed)
	d.script("$UPSERT", stream, from("FileName = 'in/*'"))
	d.Write("in/1", "1|old\n")
	d.run().Exits(0)
	d.Write("fix.csv", csv(1, 1))
	d.load("fix.csv", "--upsert").Exits(0)
	d.Write("in/2", lines(2, 2))
	d.run().Exits(0)
	d.Write("in/3", lines(3, 3))
	d.killAt(3)
	d.run().Exits(0)
	d.holds(rows(1, 3))
}

func TestAHistoryEndsWithItsRows(t *testing.T) {
	each(t, map[string]string{
		"DELETE":              "DELETE FROM t",
		"TRUNCATE and refill": "TRUNCATE t; INSERT INTO t SELECT 0 FROM generate_series(1, 9)",
		"a swap":              "ALTER TABLE t RENAME TO old; CREATE TABLE t AS SELECT 0 AS id, text '' AS name",
	}, func(t *testing.T, removal string) {
		d := newDesk(t, pair)
		d.Write("a.csv", csv(1, 2))
		d.Write("b.csv", csv(3, 3))
		d.load("a.csv").Exits(0)
		d.db.Exec(removal)
		d.load("b.csv").Exits(0)
		d.load("a.csv").Exits(0)
		d.load("b.csv").Exits(8)
		d.expect("the loaded rows", d.db.Text("SELECT count(*) FROM t WHERE id > 0"), "3")
	})
}

func TestAViewsHistoryGoesByTheTableUnderIt(t *testing.T) {
	d := newDesk(t, pair)
	d.db.Exec("ALTER TABLE t RENAME TO under; CREATE VIEW t AS SELECT * FROM under WHERE id > 5")
	d.Write("a.csv", csv(1, 2))
	d.load("a.csv").Exits(0)
	d.load("a.csv").Exits(8)
	d.db.Exec("DELETE FROM under")
	d.load("a.csv").Exits(0)
}

func TestAHistorySurvivesARestoreThatChangesOIDs(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("a.csv", csv(1, 2))
	d.load("a.csv").Exits(0)
	for _, table := range []string{"t", "loader_table"} {
		d.db.Exec(fmt.Sprintf("ALTER TABLE %s RENAME TO old; CREATE TABLE %[1]s (LIKE old INCLUDING ALL); INSERT INTO %[1]s TABLE old; DROP TABLE old", table))
	}
	d.load("a.csv").Exits(8)
}

func TestTablesThatDisagreeAboutAFileAreRefused(t *testing.T) {
	each(t, map[string]string{
		"both insert":          "$INSERT 'u'",
		"one skips duplicates": "'INSERT INTO u VALUES (:id, :name) ON CONFLICT DO NOTHING'",
	}, func(t *testing.T, dml string) {
		d := newDesk(t, pair)
		d.db.Exec("CREATE TABLE u (" + keyed + ")")
		d.Write("in/1", lines(1, 1))
		d.script(dml+" TO OPERATOR ($UPDATE), APPLY $INSERT", bulk, from("FileName = 'in/*'"))
		d.run().Exits(0)
		d.Write("in/2", lines(2, 2))
		d.run().Exits(0)
		d.db.Exec("TRUNCATE u")
		d.Write("in/3", lines(3, 3))
		d.run().Exits(8).Says("public.t has records of in/1 that public.u lacks")
		d.db.Exec("TRUNCATE t")
		d.run().Exits(0)
		d.holds(rows(1, 3))
	})
}

func TestARetryUnderAnotherNameLoadsOnlyTheRest(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("a.csv", csv(1, 2)+"x|n3\n"+lines(4, 4))
	d.load("a.csv", "-j", "try1", "--error-limit", "1").Exits(12)
	d.Write("a.csv", csv(1, 1)+"2|mended\n"+lines(3, 4))
	d.load("a.csv", "-j", "try2").Exits(8).Says("job try1", "has changed before that point")
	d.Write("a.csv", csv(1, 4))
	d.load("a.csv", "-j", "try2").Exits(0).Says("the first 2 records", "job try1")
	d.load("a.csv", "-j", "try1").Exits(8).Says("job try2", "loader abandon try1")
	d.Run("abandon", "try1").Exits(0)
	d.load("a.csv", "-j", "try1").Exits(8).Says("already has")
	d.holds(rows(1, 4))
}

func TestTwoJobsAtOnceNeverBothLoadAFile(t *testing.T) {
	each(t, map[string]int{"one has begun": 5, "neither has": 1}, func(t *testing.T, id int) {
		d := newDesk(t, pair)
		d.Write("a", lines(1, 10))
		d.reads(stream, "", "FileName = 'a'")
		b := d.brakeAt(id)
		first := b.await(d.Start(job()...))
		second := d.Start(job("-j", "second")...)
		second.Await("it was refused or at work", func() bool {
			return strings.Contains(second.Output(), "is loading a into public.t now") || d.db.Text("SELECT count(*) "+braked) == "2"
		})
		b.release()
		if exits := fmt.Sprint(min(first.Wait(), second.Wait()), max(first.Wait(), second.Wait())); exits != "0 8" {
			t.Errorf("the exit codes are %s:\n%s\n%s", exits, first.Output(), second.Output())
		}
		d.holds(rows(1, 10))
	})
}

func TestFilesThatArePassedOverAreArchivedAndCounted(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("in/1", lines(1, 1))
	d.reads(stream, "", archived)
	d.run().Exits(0)
	d.Write("in/1", lines(1, 1))
	d.run().Exits(8)
	d.expect("the folder holds", d.files("in"), "1")
	d.Write("in/2", lines(2, 6))
	d.reads(stream, "", archived+", RowCount = 6")
	d.killAt(5)
	d.run().Exits(0)
	d.holds(rows(1, 6))
	d.expect("the folders hold", d.files("in")+"/"+d.files("done"), "/1 1.1 2")
}

func TestWhatFormat1NotedOfALastRunStillCounts(t *testing.T) {
	each(t, map[string]func(*desk){
		"files that stayed": func(d *desk) {
			d.load("left/*", "-j", "another").Exits(8).Says("already has left/1.csv")
			d.Write("left/6.csv", "id,name\n6,n6\n")
			d.load("left/*", "-j", "left").Exits(0).Says("Passing over left/2.csv")
			d.load("left/1.csv", "-j", "left").Exits(8)
			d.holds(rows(1, 6))
		},
		"a file that has grown": func(d *desk) {
			d.Write("copy.csv", "id,name\n3,n3\n")
			d.load("copy.csv").Exits(8).Says("as one/3.csv")
			d.Write("one/3.csv", "id,name\n3,n3\n6,n6\n")
			d.load("one/3.csv", "-j", "one").Exits(0)
			d.holds(rows(1, 6))
		},
		"files that were archived": func(d *desk) {
			d.Write("set/4.csv", "id,name\n4,n4\n")
			d.Write("set/5.csv", "id,name\n5,n5\n")
			d.load("set/*", "-j", "set").Exits(8)
		},
		"a late file": func(d *desk) {
			d.db.Exec("ALTER TABLE t ADD PRIMARY KEY (id)")
			d.Write("set/0.csv", "id,name\n5,old\n")
			d.load("set/*", "--upsert").Exits(8).Says("set/0.csv is late", "set/5.csv")
		},
		"a job that goes on to another table": func(d *desk) {
			d.db.Exec("CREATE TABLE u (LIKE t)")
			d.Run("load", "left/*", "-j", "left", "-t", "u").Exits(0)
			d.load("left/*").Exits(8)
		},
		"but not once the table is emptied": func(d *desk) {
			d.db.Exec("TRUNCATE t")
			d.load("left/1.csv").Exits(0)
			d.load("left/*").Exits(0)
			d.holds(rows(1, 2))
		},
	}, func(t *testing.T, test func(*desk)) {
		d := newDesk(t, pair)
		dump, err := os.ReadFile("testdata/format1.sql")
		loadertest.Must(t, err)
		d.db.Exec("DROP TABLE t;" + string(dump))
		d.Write("left/1.csv", "id,name\n1,n1\n")
		d.Write("left/2.csv", "id,name\n2,n2\n")
		test(d)
	})
}
