package record

import (
	"strings"
	"testing"
)

func TestRowsThatWouldBeMisreadAreQuotedOrRefused(t *testing.T) {
	two, csv := named("id", "town"), Options{Kind: CSV}
	for _, e := range []struct {
		columns      []Column
		options      Options
		fields, want string
	}{
		{two, csv, `1^\N`, `1,"\N"`},
		{two, Options{Kind: Delimited}, `1^\N`, ""},
		{two, Options{Kind: Delimited, NullStated: true}, `1^\N`, `1|\N`},
		{typed(Type{Name: "INTEGER"}), Options{Kind: CSV, Null: "0"}, "0", ""},
		{two, csv, "Town^ID", ""},
		{named("town"), csv, "town", `"town"`},
		{two, csv, "--^----", `"--","----"`},
		{two, csv, "1^'x'", `"1","'x'"`},
		{two, Options{Kind: CSV, Delimiter: "\t"}, "1^x\n2\ty", "\"1\"\t\"x\n2\ty\""},
	} {
		var fields [][]byte
		for field := range strings.SplitSeq(e.fields, "^") {
			fields = append(fields, []byte(field))
		}
		got, fault := mustWriter(t, e.columns, e.options).Append(nil, fields)
		if strings.TrimSuffix(string(got), "\n") != e.want || (fault != nil) != (e.want == "") {
			t.Errorf("%q is written as %q (%v), want %q", e.fields, got, fault, e.want)
		}
	}
}
