package record

import (
	"bytes"
	"io"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func mustWriter(t failer, columns []Column, o Options) Writer {
	t.Helper()
	w, err := NewWriter(columns, o)
	if err != nil {
		t.Fatalf("NewWriter: %v", err)
	}
	return w
}

func TestWriter(t *testing.T) {
	two, csv := named("a", "b"), Options{Kind: CSV}
	for _, e := range []struct {
		columns []Column
		options Options
		// fields are separated by ^.
		fields, want, says string
	}{
		{two, csv, "NULL^", "a,b\n,\"\"\n", ""},
		{two, csv, "x\"y^1,\n2", "a,b\n\"x\"\"y\",\"1,\n2\"\n", ""},
		{two, csv, "a^b", "a,b\n", "a header"},
		{named("a"), csv, " ", "a\n\" \"\n", ""},
		{named("a"), csv, "NULL", "a\n", "NullValue"},
		{named("a"), Options{Kind: CSV, Null: `\N`}, "NULL", "a\n\\N\n", ""},
		{two, Options{Kind: Delimited}, "\"x^NULL", "\"x|\n", ""},
		{two, Options{Kind: Delimited}, "1^x|y", "", "holds the delimiter"},
		{two, Options{Kind: Delimited}, "1^", "", "as NULL"},
		{two, Options{Kind: Delimited, EscapeDelimiter: `\`}, "1^x|y", "1|x\\|y\n", ""},
		{two, Options{Kind: Delimited, Charset: mustCharset(t, "latin1")}, "é^€", "", "lacks"},
		{named("a"), Options{Kind: Delimited, Charset: mustCharset(t, "UTF16")}, "é", "\xff\xfe\xe9\x00\n\x00", ""},
		{typed(Type{Name: "CHAR", Length: 3}, Type{Name: "CHAR", Length: 2}), Options{Kind: Text}, "é^NULL", "é   \n", ""},
		{typed(Type{Name: "CHAR", Length: 1}), Options{Kind: Text}, "é", "", "longer"},
		{typed(Type{Name: "DECIMAL"}, Type{Name: "FLOAT"}, Type{Name: "JSON"}, Type{}), Options{Kind: JSONLines}, "1.50^NaN^[1,\n2]^7",
			`{"a":1.50,"b":"NaN","c":[1, 2],"d":"7"}` + "\n", ""},
		{typed(Type{Name: "SMALLINT"}), Options{Kind: Formatted}, "NULL", "", "IndicatorMode"},
		{typed(Type{Name: "SMALLINT"}), Options{Kind: Formatted}, "40000", "", "does not fit"},
		{typed(Type{Name: "SMALLINT"}, Type{Name: "CHAR", Length: 2}), Options{Kind: Formatted, Indicators: true}, "1^NULL", "\x05\x00\x40\x01\x00  \n", ""},
		{typed(Type{Name: "TIMESTAMP", Length: 3}), Options{Kind: Unformatted}, "2026-01-02 03:04:05.6", "2026-01-02 03:04:05.600", ""},
		{typed(Type{Name: "TIMESTAMP", Length: 0}), Options{Kind: Unformatted}, "2026-01-02 03:04:05.6", "", "does not fit"},
		{named("a"), Options{Kind: Binary}, strings.Repeat("x", 65000), "", "64260"},
	} {
		var fields [][]byte
		for field := range strings.SplitSeq(e.fields, "^") {
			if fields = append(fields, []byte(field)); field == "NULL" {
				fields[len(fields)-1] = nil
			}
		}
		w := mustWriter(t, e.columns, e.options)
		got, fault := w.Append(slices.Clone(w.Head()), fields)
		if string(got) != e.want || (fault != nil) != (e.says != "") || fault != nil && !strings.Contains(fault.Message, e.says) {
			t.Errorf("%.40q is written as %q (%v), want %q (%s)", e.fields, got, fault, e.want, e.says)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	pieces := slices.Concat(syntaxPieces, []string{"ポ", "ソ", "\uFFFD", "😀", "\u2028"})
	value := rapid.Custom(func(t *rapid.T) []byte {
		if rapid.IntRange(0, 4).Draw(t, "null") == 0 {
			return nil
		}
		return []byte(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4).Draw(t, "value"), ""))
	})
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			checkRoundTrip(t, value)
		}
	})
}

func checkRoundTrip(t *rapid.T, value *rapid.Generator[[]byte]) {
	columns, o := settingsFor(rapid.SampledFrom(allKinds).Draw(t, "kind"), rapid.Uint32().Draw(t, "settings"))
	o.SkipRows, o.TrailerField, o.TrimLeading, o.TrimTrailing, o.MaxRecordBytes = 0, 0, false, false, 0
	for i := range columns {
		columns[i].Type = Type{Name: "VARCHAR", Length: 60}
	}
	o.Charset = mustCharset(t, rapid.SampledFrom([]string{"", "", "latin1", "UTF16", "Shift_JIS", "GB18030"}).Draw(t, "set"))
	w := mustWriter(t, columns, o)
	file := slices.Clone(w.Head())
	var written []Record
	for _, fields := range rapid.SliceOfN(rapid.SliceOfN(value, len(columns), len(columns)), 0, 6).Draw(t, "rows") {
		var fault *Fault
		if file, fault = w.Append(file, fields); fault == nil {
			written = append(written, Record{Fields: fields})
		}
	}
	if text := o.Charset.Transcode(file, bytes.NewReader(file)); text != nil && o.Kind.IsText() {
		file, _ = io.ReadAll(text)
	}
	r := readAll(t, mustFormat(t, columns, o), string(file))
	if got, want := describe(r.records, false), describe(written, false); got != want || r.err != nil {
		t.Fatalf("%+v\nwrote %q\nas %q\nread %q (%s)", o, want, file, got, r.message())
	}
}

func TestNumbersKeepTheirValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		precision := rapid.IntRange(1, mostDigits).Draw(t, "precision")
		scale := rapid.IntRange(0, precision).Draw(t, "scale")
		text := rapid.StringMatching(`-?[0-9]{1,30}(\.[0-9]{1,9})?(e-?[0-9])?`).Draw(t, "text")
		want, _ := new(big.Rat).SetString(text)
		power := func(n int) *big.Rat {
			return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
		}
		scaled := new(big.Rat).Mul(want, power(scale))
		for of, fits := range map[Type]bool{
			{Name: "DECIMAL", Length: precision, Scale: scale}: scaled.IsInt() && new(big.Rat).Abs(scaled).Cmp(power(precision)) < 0,
			{Name: "NUMBER"}: true,
		} {
			o := Options{Kind: Binary}
			file, fault := mustWriter(t, typed(of), o).Append(nil, [][]byte{[]byte(text)})
			if fits != (fault == nil) {
				t.Fatalf("%s as %+v: %v", text, of, fault)
			}
			for _, rec := range readAll(t, mustFormat(t, typed(of), o), string(file)).records {
				if got, ok := new(big.Rat).SetString(string(rec.Fields[0])); !ok || got.Cmp(want) != 0 {
					t.Fatalf("%s as %+v reads back as %s", text, of, rec.Fields[0])
				}
			}
		}
	})
}
