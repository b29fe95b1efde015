package script_test

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"loader/internal/record"
	"loader/operators"
	"loader/script"
)

func selecting(schema, list, rest string) string {
	return fmt.Sprintf("DEFINE SCHEMA s (%s); APPLY 'x' TO OPERATOR ($LOAD) SELECT %s FROM OPERATOR ($SELECTOR(s)) %s;", schema, list, rest)
}

func bind(t testing.TB, source *script.Source, columns []operators.Column) *operators.Shape {
	t.Helper()
	shape, err := source.Bind(columns)
	if err != nil {
		t.Fatal(err)
	}
	return shape
}

func fields(text string) (all [][]byte) {
	for field := range strings.SplitSeq(text, "|") {
		if all = append(all, []byte(field)); field == "NULL" {
			all[len(all)-1] = nil
		}
	}
	return all
}

func newRow(text string, targets int) *operators.Row {
	row := &operators.Row{Record: record.Record{Fields: fields(text)}}
	for range targets {
		row.Routes = append(row.Routes, operators.EveryGroup)
	}
	return row
}

// outcome shapes one record, whose fields are separated by |.
func outcome(shape *operators.Shape, text string) string {
	row := newRow(text, 1)
	if shape.NewShaper != nil {
		shape.NewShaper().Shape(row)
	}
	switch {
	case row.Fault != nil:
		return strings.TrimSpace("rejected " + row.Fault.Code + " " + row.Fault.Column)
	case row.Routes[0] == operators.Filtered:
		return "filtered"
	}
	var out []string
	for _, field := range row.Fields {
		if out = append(out, string(field)); field == nil {
			out[len(out)-1] = "NULL"
		}
	}
	return strings.Join(out, "|")
}

func TestRows(t *testing.T) {
	data, err := os.ReadFile("testdata/rows.txt")
	if err != nil {
		t.Fatal(err)
	}
	var schema string
	var spelling record.Spelling
	var shape *operators.Shape
	for i, line := range strings.Split(string(data), "\n") {
		word, rest, _ := strings.Cut(line, " ")
		switch word {
		case "", "#":
			if input, want, found := strings.Cut(rest, " => "); found && word == "" {
				if got := outcome(shape, strings.Trim(strings.TrimSpace(input), "`")); got != strings.Trim(want, "`") {
					t.Errorf("rows.txt:%d: got %q, want %q", i+1, got, want)
				}
			}
		case "schema":
			schema, spelling = rest, record.Spelling{}
		case "continental":
			spelling = record.Spelling{DecimalMark: ',', DateFormat: "DD.MM.YYYY", TimeZone: "Europe/Berlin"}
		default:
			list, where := rest, ""
			if word == "where" {
				list, where = "'kept' AS kept", line
			}
			source := mustCompile(t, selecting(schema, list, where), "n=10, s='10', list=['x','y'], none=[]", script.Runtime{}).Steps[0].Sources[0]
			for i := range source.Schema.Columns {
				source.Schema.Columns[i].Spelling = spelling
			}
			shape = bind(t, source, source.Schema.Columns)
		}
	}
}

func TestRouting(t *testing.T) {
	step := mustCompile(t, `
		APPLY CASE WHEN kind = 'I' THEN 'insert' WHEN op IS NULL THEN 'unknown' END TO OPERATOR ($UPDATE),
		APPLY 'a', 'b' TO OPERATOR ($STREAM),
		APPLY CASE n WHEN 1 THEN 'one' ELSE 'other' END TO OPERATOR ($UPDATE)
		SELECT op AS kind, n FROM OPERATOR ($SELECTOR) WHERE n <> 0;`, "", script.Runtime{}).Steps[0]
	shaper := bind(t, step.Sources[0], []operators.Column{{Name: "N"}, {Name: "OP"}}).NewShaper()
	const none, all = operators.Filtered, operators.EveryGroup
	for text, want := range map[string][]int{"1.0|I": {0, all, 0}, "2|NULL": {1, all, 1}, "2|D": {none, all, 1}, "0|I": {none, none, none}} {
		row := newRow(text, 3)
		if shaper.Shape(row); row.Fault != nil || !reflect.DeepEqual(row.Routes, want) {
			t.Errorf("%s: routes %v and fault %v, want %v", text, row.Routes, row.Fault, want)
		}
	}
}

func TestACaseLendsNoFormatOutToOtherText(t *testing.T) {
	columns := []operators.Column{{Name: "us", Type: record.Type{Name: "VARDATE", Length: 10, FormatOut: "MM/DD/YYYY"}}, {Name: "other"}}
	for _, e := range []struct{ choice, record, want string }{
		{"us ELSE other", "2026-04-03|NULL", "04/03/2026"},
		{"us ELSE other", "NULL|2026-04-03", "2026-04-03"},
		{"us ELSE other", "NULL|unknown", "unknown"},
		{"us ELSE other", "NULL|03/04/2026", "rejected 22007"},
		{"us ELSE '03/04/2026'", "NULL|NULL", "rejected 22007"},
		{"CAST(us AS VARCHAR(10)) ELSE other", "NULL|03/04/2026", "rejected 22007"},
	} {
		source := mustCompile(t, "APPLY 'x' TO OPERATOR ($LOAD) SELECT CASE WHEN us IS NOT NULL THEN "+e.choice+" END AS day FROM OPERATOR ($SELECTOR);", "", script.Runtime{}).Steps[0].Sources[0]
		if got := outcome(bind(t, source, columns), e.record); !strings.Contains(got, e.want) {
			t.Errorf("%s of %s: got %s, want %s", e.choice, e.record, got, e.want)
		}
	}
}

func TestACastReadsNumbersAsAColumnDoes(t *testing.T) {
	source := mustCompile(t, "APPLY 'x' TO OPERATOR ($LOAD) SELECT CAST(n AS BIGINT) AS n FROM OPERATOR ($SELECTOR);", "", script.Runtime{}).Steps[0].Sources[0]
	shape := bind(t, source, []operators.Column{{Name: "n", Spelling: record.Spelling{Nulls: "NA\n"}}})
	for text, want := range map[string]string{"(7)": "-7", "NA": "NULL", "8.00-": "-8", "1e+06": "1000000", "2.34567E+11": "rejected 22P02 n"} {
		if got := outcome(shape, text); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestACaseOfTextKeepsTheReadersDateFormat(t *testing.T) {
	reader := record.Spelling{DateFormat: "DD/MM/YYYY"}
	columns := []operators.Column{
		{Name: "us", Type: record.Type{Name: "VARDATE", Length: 10, FormatOut: "MM/DD/YYYY"}, Spelling: reader},
		{Name: "other", Spelling: reader},
	}
	for _, choice := range []string{"us IS NOT NULL THEN us ELSE other", "us IS NULL THEN other ELSE us"} {
		source := mustCompile(t, "APPLY 'x' TO OPERATOR ($LOAD) SELECT CASE WHEN "+choice+" END AS day FROM OPERATOR ($SELECTOR);", "", script.Runtime{}).Steps[0].Sources[0]
		shape := bind(t, source, columns)
		got := shape.Columns[0].Spelling.DateFormat + " " + outcome(shape, "03/04/2026|NULL") + " " + outcome(shape, "NULL|03/04/2026")
		if want := "DD/MM/YYYY 2026-04-03 03/04/2026"; got != want {
			t.Errorf("%s: got %s, want %s", choice, got, want)
		}
	}
}

func TestBindKeepsWhatIsPassedThrough(t *testing.T) {
	comma := record.Spelling{DecimalMark: ',', DateFormat: "DD.MM.YYYY"}
	columns := []operators.Column{
		{Name: "A", Type: record.Type{Name: "DECIMAL", Length: 5, Scale: 2}, Spelling: comma, Absent: true},
		{Name: "iso", Type: record.Type{Name: "VARDATE", Length: 6, FormatIn: "YYMMDD"}, Spelling: comma},
		{Name: "us", Type: record.Type{Name: "VARDATE", Length: 10, FormatOut: "MM/DD/YYYY"}},
	}
	source := mustCompile(t, `DEFINE SCHEMA out (twice DECIMAL(9,2));
		APPLY 'x' TO OPERATOR ($LOAD(out)) SELECT a, a * 2 AS twice, iso, us FROM OPERATOR ($SELECTOR);`, "", script.Runtime{}).Steps[0].Sources[0]
	want := []operators.Column{
		columns[0],
		{Name: "twice", Type: record.Type{Name: "DECIMAL", Length: 9, Scale: 2}, Spelling: record.Spelling{DecimalMark: '.'}},
		{Name: "iso", Type: record.Type{Name: "VARDATE", Length: 10}, Spelling: record.Spelling{DecimalMark: ','}},
		{Name: "us", Type: record.Type{Name: "VARDATE", Length: 10, FormatIn: "MM/DD/YYYY", FormatOut: "MM/DD/YYYY"},
			Spelling: record.Spelling{DateFormat: "MM/DD/YYYY", StrictDate: true}},
	}
	if got := bind(t, source, columns).Columns; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if _, err := source.Bind(columns[1:]); err == nil || !strings.HasPrefix(err.Error(), "job.tpt:2:45: there is no column a;") {
		t.Errorf("binding without a column gave %v", err)
	}
}

func TestColumnsThatDifferOnlyInCase(t *testing.T) {
	source := mustCompile(t, `APPLY 'x' TO OPERATOR ($LOAD) SELECT "ID" AS a, id AS b FROM OPERATOR ($SELECTOR);`, "", script.Runtime{}).Steps[0].Sources[0]
	if got := outcome(bind(t, source, []operators.Column{{Name: "id"}, {Name: "ID"}}), "lower|upper"); got != "upper|lower" {
		t.Errorf("got %s", got)
	}
}

func TestUnionTakesTheFirstNames(t *testing.T) {
	const apply = "APPLY CASE WHEN id = 1 THEN 'x' END TO OPERATOR ($LOAD) "
	later := []operators.Column{{Name: "b"}, {Name: "a"}}
	listed := mustCompile(t, apply+"SELECT id, v FROM OPERATOR ($SELECTOR) UNION ALL SELECT a + 1, b FROM OPERATOR ($SELECTOR);", "", script.Runtime{})
	shape := bind(t, listed.Steps[0].Sources[1], later)
	if got := outcome(shape, "x|0"); got != "1|x" || shape.Columns[0].Name != "id" || shape.Columns[1].Name != "v" {
		t.Errorf("got %s as %v", got, shape.Columns)
	}
	inferred := mustCompile(t, apply+"SELECT * FROM OPERATOR ($SELECTOR) UNION ALL SELECT * FROM OPERATOR ($SELECTOR);", "", script.Runtime{}).Steps[0].Sources[1]
	shape, err := inferred.BindAs(later, []operators.Column{{Name: "v"}, {Name: "id"}})
	if err != nil || outcome(shape, "1|2") != "filtered" || outcome(shape, "2|1") != "2|1" || later[0].Name != "b" {
		t.Errorf("got %v, %v", shape, err)
	}
	if _, err := inferred.BindAs(later, []operators.Column{{Name: "id"}}); err == nil {
		t.Error("branches of different widths were accepted")
	}
}

func TestSavedValuesInRows(t *testing.T) {
	const text = `STEP a (SAVE batch, id = 'q' FROM OPERATOR ($SELECTOR););
		STEP b (APPLY 'x' TO OPERATOR ($LOAD) SELECT :id, :batch FROM OPERATOR ($SELECTOR) WHERE id < :batch + 0;);`
	columns := []operators.Column{{Name: "id"}}
	runtime := script.Runtime{JobID: "j-1", Saved: map[string]*string{"batch": new("10"), "id": new("hidden by the field")}}
	shape := bind(t, mustCompile(t, text, "", runtime).Steps[1].Sources[0], columns)
	if got := outcome(shape, "9") + " " + outcome(shape, "10"); got != "9|10 filtered" {
		t.Errorf("got %s", got)
	}
	bind(t, mustCompile(t, text, "", script.Runtime{}).Steps[1].Sources[0], columns)
	_, err := mustCompile(t, text, "", script.Runtime{JobID: "j-1"}).Steps[1].Sources[0].Bind(columns)
	if err == nil || !strings.Contains(err.Error(), "step a has not saved it") {
		t.Errorf("a run without the value gave %v", err)
	}
}

func TestCanonicalText(t *testing.T) {
	canonical := func(text string) string {
		step := mustCompile(t, text, "n=1", script.Runtime{}).Steps[0]
		return step.Targets[0].Routing + "; " + step.Sources[0].Query()
	}
	const want = `CASE WHEN ("a" <> 1) THEN 0 ELSE NULL END; "a", CAST("b" AS DECIMAL(9,2)) AS "c" WHERE ((NOT ("a" IN ('x'))) OR ("b" BETWEEN 1 AND 2))`
	for _, text := range []string{
		"APPLY CASE WHEN a <> 1 THEN 'x' END TO OPERATOR ($LOAD) SELECT a, CAST(b AS DECIMAL(9,2)) AS c FROM OPERATOR ($SELECTOR) WHERE a NOT IN ('x') OR b BETWEEN 1 AND 2;",
		"apply case when (A!=@n) then 'x' end to operator($STREAM)select \"A\",cast(b /* x */ as dec(9, 2))as C from operator($SELECTOR)\nwhere not a in('x')or b between 1 and 2;",
	} {
		if got := canonical(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

const benchSchema = "id INTEGER, amount VARCHAR(12), name VARCHAR(20), day VARDATE(10) FormatIn 'DD/MM/YYYY'"

var benchSelects = []struct{ name, list, where string }{
	{"list", "name, id", ""},
	{"where", "name, id", "WHERE amount > 10 AND name LIKE 'a%' AND day >= '2026-01-01'"},
	{"derived", "amount * 1.2 AS gross, amount / 100 AS cents, name || '-' || id AS tag, day, CASE WHEN id > 1 THEN 'x' END AS c", ""},
}

func shapeAgain(t testing.TB, list, where string) func() {
	source := mustCompile(t, selecting(benchSchema, list, where), "", script.Runtime{}).Steps[0].Sources[0]
	shaper, row := bind(t, source, source.Schema.Columns).NewShaper(), newRow("42|1234.56|alice|04/03/2026", 1)
	decoded := row.Fields
	return func() {
		row.Fields = decoded
		if shaper.Shape(row); row.Fault != nil || row.Routes[0] == operators.Filtered {
			t.Fatal(row.Fault, row.Routes)
		}
	}
}

func TestShapingDoesNotAllocate(t *testing.T) {
	for _, list := range []string{"*", "a, b", "a AS x, b"} {
		source := mustCompile(t, selecting("a INT, b INT", list, ""), "", script.Runtime{}).Steps[0].Sources[0]
		if bind(t, source, source.Schema.Columns).NewShaper != nil {
			t.Errorf("SELECT %s has a shaper", list)
		}
	}
	for _, s := range benchSelects {
		if allocations := testing.AllocsPerRun(10, shapeAgain(t, s.list, s.where)); allocations > 0 {
			t.Errorf("%s: %v allocations a row", s.name, allocations)
		}
	}
}

func BenchmarkShape(b *testing.B) {
	for _, s := range benchSelects {
		b.Run(s.name, func(b *testing.B) {
			for shape := shapeAgain(b, s.list, s.where); b.Loop(); {
				shape()
			}
		})
	}
}
