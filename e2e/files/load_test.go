package files_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"loader/internal/loadertest"
)

// outcome is a file, and what comes of loading it.
type outcome struct {
	// columns are the table's; the default is pair.
	columns, file string
	// flags are for loader load; schema and attrs are for a script.
	flags, schema, attrs string

	rows, rejects string
	// exit is needed only if the job does not finish.
	exit int
	says []string
}

func (o outcome) desk(t *testing.T) *desk {
	d := newDesk(t, cmp.Or(o.columns, pair))
	d.Write("in.txt", o.file)
	return d
}

func (o outcome) check(d *desk, p *loadertest.Process) {
	d.T.Helper()
	if o.exit == 0 && o.rejects != "" {
		o.exit = 4
	}
	p.Exits(o.exit).Says(o.says...)
	d.holds(o.rows)
	d.rejected(o.rejects)
}

func byLoad(t *testing.T, o outcome) {
	d := o.desk(t)
	o.check(d, d.load(append(strings.Fields(o.flags), "in.txt")...))
}

func byScript(t *testing.T, o outcome) {
	d := o.desk(t)
	d.reads(bulk, o.schema, strings.TrimSuffix("FileName = 'in.txt', "+o.attrs, ", "))
	o.check(d, d.run())
}

func says(texts ...string) []string { return texts }

const ab = "1|a; 2|b"

func TestHeadersNameTheColumns(t *testing.T) {
	each(t, map[string]outcome{
		"any order, case and spaces": {columns: "id int, full_name text", file: " Full Name ,ID\na,1\nb,2\n", rows: ab},
		"byte order mark":            {file: "\ufeffid,name\n1,a\n2,b\n", rows: ab},
		"quoted after a mark":        {file: "\ufeff\"id\",\"name\"\n1,a\n2,b\n", rows: ab},
		"semicolon":                  {file: "id;name\n1;a,z\n", rows: "1|a,z", says: says("separator ';'")},
		"tab":                        {file: "id\tname\n1\ta\n2\tb\n", rows: ab},
		"pipe":                       {file: "id|name\n1|a\n2|b\n", rows: ab},
		"Excel's sep line":           {file: "sep=;\r\nid;name\r\n1;a\r\n2;b\r\n", rows: ab},
		"titles":                     {file: "Sales, by name\n\nid,name\n1,a\nx,b\n", rows: "1|a", rejects: "5:x,b", says: says("header on line 3")},
		"absent columns":             {columns: "id int, name text DEFAULT 'none', n serial", file: "id\n7\n", rows: "7|none|1"},
		"header alone":               {file: "id,name"},
		"empty file":                 {says: says("in.txt is empty")},
		"blanks after separators":    {file: "id, name\n1, a\n", rows: "1| a", says: says("TrimColumns")},
		"unknown name":               {file: "id,nme\n1,a\n", exit: 12, says: says("in.txt", "nme", "name")},
		"name twice":                 {file: "id,name,Name\n1,a,b\n", exit: 12, says: says("twice")},
		"no header":                  {file: "1,a\n2,b\n", exit: 12, says: says("no header")},
		"records above the header":   {file: "1,a\n2,b\nid,name\n3,c\n", exit: 12, says: says("look like records")},
		"joined files":               {file: "id,name\n1,a\nid,name\n2,b\n", rows: ab},
	}, byLoad)
}

func TestLinesEndAsTheyMay(t *testing.T) {
	each(t, map[string]outcome{
		"CRLF":                 {file: "id,name\r\n1,a\r\n2,b\r\n", rows: ab},
		"CR":                   {file: "id,name\r1,a\r2,b\r", rows: ab},
		"LF and CRLF":          {file: "id,name\n1,a\r\n2,b\n", rows: ab},
		"none at the end":      {file: "id,name\n1,a\n2,b", rows: ab},
		"none after a quote":   {file: "id,name\n1,a\n2,\"b\"", rows: ab},
		"empty rows":           {file: "\nid,name\n\n1,a\n,\n  \n2,b\n\n\n", rows: ab},
		"trailing delimiter":   {file: "id,name,\n1,a,\n2,b,\n", rows: ab},
		"ragged rows":          {file: "id,name\n1, a \n2,b,c\n3\n", rows: "1| a ", rejects: "3:2,b,c; 4:3", says: says("3 fields, not 2")},
		"line ends in quotes":  {file: "id,name\r\n1,\"a\r\n\r\nb\nc\"\r\nx,y\r\n", rows: "1|a\r\n\r\nb\nc", rejects: "6:x,y"},
		"empty is not NULL":    {file: "id,name\n1,\n2,\"\"\n3,NULL\n4,\\N\n", rows: `1|NULL; 2|; 3|NULL`, rejects: `5:4,\\N`, says: says("--null")},
		"a null marker":        {columns: "id int, n int, name text NOT NULL", file: "id,n,name\n1,null,\"null\"\n", flags: "--null null", rows: "1|NULL|null"},
		"a stray open quote":   {file: "id,name\n1,a\n9,\"x\n2,b\n", rows: ab, rejects: `3:9,"x`, says: says("not closed")},
		"two stray quotes":     {file: "id,name\n9,\"x\n1,a\n8,\"y\n2,b\n", rows: ab, rejects: `2:9,"x; 4:8,"y`},
		"text after the quote": {file: "id,name\n1,a\n9,\"x\"y\n2,b\n", rows: ab, rejects: `3:9,"x"y`, says: says("after its closing quote")},
		"inches":               {file: "id,name\n1,5\" disk\n2,3\" disk\n", rows: `1|5" disk; 2|3" disk`},
	}, byLoad)
}

func TestCharacterSetsAreNeverGuessed(t *testing.T) {
	const text = "id,name\r\n1,Zoë €\r\n"
	each(t, map[string]outcome{
		"UTF-16LE by its mark": {file: encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text), rows: "1|Zoë €"},
		"UTF-16BE by its mark": {file: encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), text), rows: "1|Zoë €"},
		"windows-1252":         {file: encode(charmap.Windows1252, text), flags: "--charset windows-1252", rows: "1|Zoë €"},
		"Teradata's name":      {file: "id,name\n1,Zo\xeb\n", flags: "--charset LATIN1_0A", rows: "1|Zoë"},
		// The second byte of ポ is that of the pipe.
		"Shift_JIS":      {file: encode(japanese.ShiftJIS, "id|name\n1|ポ表\n"), flags: "--charset Shift_JIS", rows: "1|ポ表"},
		"Latin-1 unsaid": {file: "id,name\n1,a\n9,\xe9\n2,b\n", rows: ab, rejects: `3:9,\351`, says: says("in.txt:3", "CharacterSet")},
		"NUL":            {file: "id,name\n1,a\n9,a\x00b\n2,b\n", rows: ab, rejects: `3:9,a\000b`, says: says("in.txt:3", "name", "NUL")},
		"a later mark":   {file: "id,name\n1,a\n\ufeff9,x\n2,b\n", rows: ab, rejects: `3:\357\273\2779,x`, says: says(`\ufeff`)},
		"unknown name":   {file: text, flags: "--charset klingon", exit: 8, says: says("klingon")},
	}, byLoad)
}

func TestScriptNamesTheCharacterSet(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("in.txt", "1|Zo\xeb\n")
	d.reads(bulk, "", "FileName = 'in.txt'")
	d.Write("job.tpt", "USING CHARACTER SET LATIN1_0A "+d.Read("job.tpt"))
	d.run().Exits(0)
	d.holds("1|Zoë")
}

func TestDatesAndNumbersAreNeverGuessed(t *testing.T) {
	const dated, priced = "id int, day date", "id int, price numeric"
	each(t, map[string]outcome{
		"clear dates":     {columns: dated, file: "id,day\n1,2026-03-04\n2,4 Mar 2026\n3,2026/3/4\n", rows: "1|2026-03-04; 2|2026-03-04; 3|2026-03-04"},
		"an unclear date": {columns: dated, file: "id,day\n1,2026-03-04\n2,03/04/2026\n", rows: "1|2026-03-04", rejects: "3:2,03/04/2026", says: says("DateFormat")},
		"a date format":   {columns: dated, file: "id,day\n1,03/04/2026\n2,04/13/2026\n", flags: "--date-format DD/MM/YYYY", rows: "1|2026-04-03", rejects: "3:2,04/13/2026"},
		"unclear numbers": {columns: priced, file: "id;price\n1;1.5\n2;1,5\n3;1,500\n", rows: "1|1.5", rejects: "3:2;1,5; 4:3;1,500", says: says("DecimalMark")},
		"a decimal comma": {columns: priced, file: "id;price\n1;1,5\n2;1.234,5\n", flags: "--decimal-mark ,", rows: "1|1.5; 2|1234.5"},
		"a decimal point": {columns: priced, file: "id;price\n1;1,213\n", flags: "--decimal-mark .", rows: "1|1213"},
	}, byLoad)
}

func TestTimestampsMeanTheSameOnEveryMachine(t *testing.T) {
	d := newDesk(t, "id int, at timestamptz")
	d.Write("in.txt", "1|2026-03-04 10:00\n2|2026-03-04 10:00\n3|2026-03-04 10:00\n")
	d.reads(stream, "", "FileName = 'in.txt'")
	env := d.Env
	d.Env = append(slices.Clone(env), "TZ=Asia/Tokyo", "PGTZ=Asia/Tokyo")
	d.killAt(3)
	d.Env = append(slices.Clone(env), "TZ=America/Lima", "PGTZ=America/Lima")
	d.run().Exits(0)
	d.expect("rows and instants", d.db.Text("SELECT count(*), count(DISTINCT at) FROM t"), "3|1")

	d.Write("zoned.csv", "id,at\n4,2026-03-04 10:00\n")
	d.load("zoned.csv", "--time-zone", "Europe/Paris").Exits(0)
	d.expect("the instant", d.db.Text("SELECT at AT TIME ZONE 'UTC' FROM t WHERE id = 4"), "2026-03-04 09:00:00")
}

func TestLoadAddsUpsertsAndPrintsItsScript(t *testing.T) {
	d := newDesk(t, "id int PRIMARY KEY, name text")
	d.Write("a.csv", "id,name\n1,old\n")
	d.Write("b.csv", "name;id\na;1\nx;2\nb;2\n")
	d.load("a.csv").Exits(0)
	d.load("a.csv").Exits(8).Says("--again")
	d.load("b.csv", "--upsert").Exits(0)
	d.holds(ab)

	d.db.Exec("TRUNCATE t")
	d.Write("job.tpt", d.load("a.csv", "b.csv", "--upsert", "--print-script").Exits(0).Stdout())
	d.holds("")
	d.run().Exits(0)
	d.holds(ab)
}

func TestAPointThatMayGroupThousandsNeedsADecimalMark(t *testing.T) {
	d := newDesk(t, "id int, amount numeric, note text")
	d.Write("commas.csv", "id,amount,note\n1,1.500,a\n")
	d.Write("semicolons.csv", "id;amount;note\n2;1.500;a\n3;0.500;1.500\n4;1.25;a\n")
	d.load("commas.csv", "semicolons.csv").Exits(4).Says("semicolons.csv:2", "DecimalMark")
	d.expect("the amounts", d.db.Text("SELECT string_agg(amount::text, ' ' ORDER BY id) FROM t"), "1.500 0.500 1.25")
	d.Write("mended.csv", "id;amount\n2;1.500\n")
	d.load("mended.csv", "--decimal-mark", ",").Exits(0)
	d.expect("the amount", d.db.Text("SELECT amount FROM t WHERE id = 2"), "1500")
}

func TestADecimalCommaCastsDoubtOnPoints(t *testing.T) {
	const columns = "id int, amount numeric, note text"
	each(t, map[string]outcome{
		"tabs":                {file: "id\tamount\n1\t1.500\n2\t12,5\n3\t7\n", rows: "3|7|NULL", rejects: "2:1\t1.500; 3:2\t12,5", says: says("DecimalMark")},
		"stated semicolons":   {file: "id;amount\n1;1.500\n2;1.234,5\n3;7\n", flags: "--delimiter ;", rows: "3|7|NULL", rejects: "2:1;1.500; 3:2;1.234,5"},
		"quoted among commas": {file: "id,amount\n1,1.500\n2,\"12,5\"\n3,7\n", rows: "3|7|NULL", rejects: `2:1,1.500; 3:2,"12,5"`},
		"only in text":        {file: "id\tamount\tnote\n1\t1.500\t12,5\n", rows: "1|1.500|12,5"},
		"only thousands":      {file: "id\tamount\n1\t1.500\n2\t1,234.5\n", rows: "1|1.500|NULL", rejects: "3:2\t1,234.5"},
	}, func(t *testing.T, o outcome) {
		o.columns = columns
		byLoad(t, o)
	})
}

func TestAJSONNumberKeepsItsPointWhateverTheDecimalMark(t *testing.T) {
	byLoad(t, outcome{
		columns: "id int, amount numeric, note text, price money", flags: "--format jsonl --decimal-mark ,",
		file: `{"id":1,"amount":1.500,"note":1.500}` + "\n" + `{"id":2,"amount":"1.500","note":-2.25}` + "\n" +
			`{"id":3,"amount":-2.25e1}` + "\n" + `{"id":4,"price":1.500}`,
		rows: "1|1.500|1.500|NULL; 2|1500|-2.25|NULL; 3|-22.5|NULL|NULL; 4|NULL|NULL|$1.50",
	})
}

func TestAJSONNumberInATextFieldIsNotTakenForThousands(t *testing.T) {
	byScript(t, outcome{
		columns: "id int, amount numeric", schema: "id INTEGER, amount VARCHAR(9)", attrs: "Format = 'JSONLines', DecimalMark = ','",
		file: `{"id":1,"amount":1.500}` + "\n" + `{"id":2,"amount":7}`, rows: "2|7", rejects: `1:{"id":1,"amount":1.500}`,
	})
}

func TestExcessColumnsOfAHeaderAreDroppedOnRequest(t *testing.T) {
	const drop = "--reader AcceptExcessColumns=YesWithoutLog"
	each(t, map[string]outcome{
		"unasked":    {file: "id,Remarks,name\n1,x,a\n", exit: 12, says: says("AcceptExcessColumns")},
		"in between": {file: "A title\nid,Remarks,name\n1,x,a\n2,\"y,z\",b\n", flags: drop, rows: ab, says: says(`dropped: "Remarks"`)},
		"last":       {file: "name;id;Remarks\na;1;x\nb;2;\n", flags: "--reader AcceptExcessColumns=Yes", rows: ab},
		"a typo":     {columns: "id int, name text, city text", file: "id,name,ciyt\n1,a,x\n", flags: drop, exit: 12, says: says("the nearest is city")},
	}, byLoad)
}

func TestAWhereDoesNotFilterByAColumnThatTheHeaderLacks(t *testing.T) {
	d := newDesk(t, "id int, name text")
	d.Write("a.csv", "id\n1\n")
	d.Write("job.tpt", `DEFINE JOB j (APPLY $INSERT TO OPERATOR ($UPDATE ATTR (TargetTable = 't'))
		SELECT * FROM OPERATOR ($FILE_READER ATTR (FileName = 'a.csv', Format = 'CSV')) WHERE name = 'x';);`)
	d.run().Exits(12).Says("column name", "header does not name it")
}

func TestJSONLinesCarryArraysAndBooleans(t *testing.T) {
	d := newDesk(t, "id int, tags text[], grid int[], days date[], docs jsonb[], ok boolean")
	d.Write("a.jsonl", `{"id":1,"tags":["a,\"b\\","NULL",null],"grid":[[1,2],[3,4]],"days":["2026-03-04"],"docs":[[1],"x"],"ok":false}
{"id":2,"tags":[],"grid":"[0:0]={7}","ok":true}
{"id":3,"tags":["\ud800"]}
`)
	d.load("a.jsonl").Exits(4).Says("a.jsonl:3")
	d.expect("the arrays", d.db.Text("SELECT to_json(tags), grid, days, to_json(docs) FROM t WHERE id = 1"),
		`["a,\"b\\","NULL",null]|{{1,2},{3,4}}|{2026-03-04}|[[1],"x"]`)
	d.expect("the others", d.db.Text("SELECT tags, grid FROM t WHERE id = 2"), "{}|[0:0]={7}")

	d.Write("job.tpt", `DEFINE JOB j (APPLY TO OPERATOR ($FILE_WRITER ATTR (FileName = 'out.jsonl', Format = 'JSONL'))
		SELECT * FROM OPERATOR ($EXPORT ATTR (SelectStmt = 'SELECT ok FROM t ORDER BY id')););`)
	d.run().Exits(0)
	d.expect("the booleans", d.Read("out.jsonl"), "{\"ok\":false}\n{\"ok\":true}\n")
}

func TestFailedLoadLeavesOtherTablesAlone(t *testing.T) {
	d := newDesk(t, pair)
	d.db.Exec("CREATE TABLE u (LIKE t)")
	d.Write("a.csv", "id,name\n1,a\nx,x\n2,b\n")
	d.load("a.csv", "--error-limit", "1").Exits(12)
	d.Run("load", "a.csv", "-t", "u").Exits(4)
	d.load("a.csv").Exits(4)
	d.holds(ab)
	d.expect("rows in the other table", d.db.Text("SELECT count(*) FROM u"), "2")
}

func TestMissingFilesAreNamed(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("a.csv", "id,name\n1,a\n")
	d.run().Exits(8).Says("job.tpt")
	for _, names := range [][]string{{"b.csv"}, {"a.csv", "b.csv"}, {"b*.csv"}} {
		if p := d.load(names...); p.Says(names[len(names)-1]).Wait() < 8 {
			t.Errorf("loading %s exited with %d", names, p.Wait())
		}
	}
	d.holds("")
}

// The files are from https://github.com/max-mapper/csv-spectrum, and are not part of the project.
func TestCSVSpectrum(t *testing.T) {
	folder := must(filepath.Abs(cmp.Or(os.Getenv("CSV_SPECTRUM"), "../../../shared/data/csv-spectrum")))
	cases := map[string]string{}
	for _, path := range must(filepath.Glob(folder + "/csvs/*.csv")) {
		cases[filepath.Base(path)] = path
	}
	if len(cases) == 0 {
		t.Skip("set CSV_SPECTRUM to a copy of csv-spectrum")
	}
	each(t, cases, func(t *testing.T, path string) {
		expected := must(os.ReadFile(folder + "/json/" + strings.TrimSuffix(filepath.Base(path), "csv") + "json"))
		var records []map[string]string
		loadertest.Must(t, json.Unmarshal(expected, &records))
		d := newDesk(t, `"`+strings.Join(slices.Sorted(maps.Keys(records[0])), `" text, "`)+`" text`)
		d.load(path).Exits(0)
		d.expect("the table holds", d.db.Text("SELECT jsonb_agg(t ORDER BY ctid) FROM t"), d.db.Text("SELECT $1::text::jsonb", string(expected)))
	})
}
