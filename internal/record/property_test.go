package record

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var allKinds = []Kind{Delimited, Delimited, Delimited, CSV, CSV, Text, JSONLines, Binary, Binary4, Formatted, Formatted4, Unformatted}

// syntaxPieces are what matters to some format.
var syntaxPieces = []string{
	",", ",", ",", `"`, `"`, `"`, "\n", "\n", "\r", "\r\n", "a", "b", "1", " ", `""`, `\`, "|", "~", "<", ">", ";", "N", "é", "\uFEFF", "\x00", "\x1a", "\t", "\t", "'", "--", `\N`,
	strings.Repeat("x", 7),
}

// settingsFor turns a number into columns and options; 0 gives the plainest.
func settingsFor(kind Kind, seed uint32) ([]Column, Options) {
	pick := func(n int) int {
		choice := int(seed) % n
		seed /= uint32(n)
		return choice
	}
	columns := named("a", "b", "c")[:[]int{2, 3, 1}[pick(3)]]
	o := Options{Kind: kind, Delimiter: []string{",", ",", ",", "|", "~~", "~|", "\t"}[pick(7)], Indicators: pick(2) == 1}
	o.Quoting = []Quoting{QuoteOptional, QuoteOptional, QuoteUsual, QuoteNever, QuoteAlways}[pick(5)]
	switch pick(8) {
	case 1:
		o.OpenQuote, o.CloseQuote = "<", ">"
	case 2:
		o.OpenQuote, o.CloseQuote = "<<", ">>"
	case 3:
		o.EscapeQuote = `\`
	case 4:
		o.EscapeDelimiter = `\`
	}
	o.Excess, o.AcceptMissing = Excess(max(pick(8)-3, 0)), pick(4) == 1
	o.Null, o.KeepEmpty = []string{"", "", "N", `\N`, "a,"}[pick(5)], pick(4) == 1
	o.MaxRecordBytes = []int{0, 0, 12, 70}[pick(4)]
	if o.TrimLeading = pick(5) == 1; kind.IsText() {
		o.TrimTrailing, o.SkipRows, o.TrailerField = o.TrimLeading, pick(4)/3, pick(5)/4
	}
	if kind == CSV && o.Delimiter == "," || kind == Copy {
		o.Delimiter = ""
	}
	o.Charset, _ = LookupCharset([]string{"", "", "", "latin1", "Shift_JIS"}[pick(5)])
	types := []Type{
		{Name: "VARCHAR", Length: 3}, {Name: "CHAR", Length: 2}, {Name: "SMALLINT"}, {Name: "DECIMAL", Length: 20, Scale: 2}, {Name: "INTDATE"},
		{Name: "NUMBER"}, {Name: "FLOAT"}, {Name: "VARBYTE"}, {Name: "CLOB"}, {Name: "TIME"},
	}
	for i := range columns {
		if kind == Text {
			columns[i].Type = types[pick(2)]
		} else if !kind.IsText() {
			columns[i].Type = types[pick(len(types))]
		}
	}
	return columns, o
}

// checkAgreement reads data whole and in steps.
func checkAgreement(t failer, format Format, data []byte, step, maxRecords int) reading {
	t.Helper()
	whole, stepped := readAll(t, format, string(data)), readInSteps(t, format, data, step, maxRecords)
	spell := func(r reading) string {
		return fmt.Sprintf("%s%d blank, %v", describe(r.records, true), r.blank, r.err)
	}
	if spell(whole) != spell(stepped) {
		t.Fatalf("%q reads whole as\n%s\nbut by %d bytes and %d records as\n%s", data, spell(whole), step, maxRecords, spell(stepped))
	}
	return whole
}

// checkNothingLost finds every byte that is not blank in some record.
func checkNothingLost(t failer, data []byte, o Options, r reading) {
	t.Helper()
	if o.Kind != Delimited || o.SkipRows+o.TrailerField > 0 || r.err != nil {
		return
	}
	rest, blanks := bytes.TrimPrefix(data, []byte(byteOrderMark)), " \t\r\n\x1a"+byteOrderMark+o.Delimiter
	for _, rec := range r.records {
		before, after, found := bytes.Cut(rest, rec.Raw)
		if rest = after; !found || len(bytes.Trim(before, blanks)) > 0 {
			t.Fatalf("%q: %q is in no record", data, before)
		}
	}
	if len(bytes.Trim(rest, blanks)) > 0 {
		t.Fatalf("%q: %q is in no record", data, rest)
	}
}

func TestBlockSizeNeverChangesTheReading(t *testing.T) {
	pieces := slices.Concat(syntaxPieces, []string{"1,x\n", "\"1\",\"x\"\n", "a,b\n", "\xe9", "\x83", "\x02\x00", `{"a":1}`, strings.Repeat("y", 61),
		"1,x,\n", "1\t\"x\n", "2\ty\"\n", "\nB,A\n", "--,--\n", "[", "]", "{", "}"})
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			columns, o := settingsFor(rapid.SampledFrom(append([]Kind{Copy, JSONLines}, allKinds...)).Draw(t, "kind"), rapid.Uint32().Draw(t, "settings"))
			data := []byte(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 60).Draw(t, "data"), ""))
			if rapid.Bool().Draw(t, "head") {
				data = append([]byte(map[Kind]string{CSV: "b" + cmp.Or(o.Delimiter, ",") + "a\n", JSONLines: "[{},"}[o.Kind]), data...)
			}
			r := checkAgreement(t, mustFormat(t, columns, o), data, rapid.IntRange(1, 70).Draw(t, "step"), rapid.IntRange(1, 4).Draw(t, "records"))
			checkNothingLost(t, data, o, r)
			checkQuickWay(t, columns, o, data, r)
		}
	})
}

// checkQuickWay reads data again without marks, by way of an escape that it does not hold.
func checkQuickWay(t failer, columns []Column, o Options, data []byte, quick reading) {
	t.Helper()
	if o.EscapeDelimiter != "" || o.Kind == Copy || bytes.Contains(data, []byte("\x7f")) {
		return
	}
	o.EscapeDelimiter = "\x7f"
	if slow := readAll(t, mustFormat(t, columns, o), string(data)); describe(slow.records, true) != describe(quick.records, true) {
		t.Fatalf("%q reads quickly as\n%s\nand slowly as\n%s", data, describe(quick.records, true), describe(slow.records, true))
	}
}

func TestReadsWhatEncodingCSVWrites(t *testing.T) {
	field := rapid.StringOfN(rapid.SampledFrom([]rune("ab ,\"\né")), 0, 90, -1)
	rapid.Check(t, func(t *rapid.T) {
		var file bytes.Buffer
		var want []string
		w := csv.NewWriter(&file)
		for i, text := range rapid.SliceOf(field).Draw(t, "fields") {
			_ = w.Write([]string{text + "x", fmt.Sprint(i), "y" + text})
			want = append(want, fmt.Sprintf("[%sx|%d|y%s]", text, i, text))
		}
		w.Flush()
		r := checkAgreement(t, mustFormat(t, named("a", "b", "c"), Options{Kind: Delimited, Delimiter: ","}), file.Bytes(), 100, 3)
		if got := describe(r.records, false); got != strings.Join(want, " ") {
			t.Fatalf("%q reads as %q", file.String(), got)
		}
	})
}

func TestOneStrayQuoteSparesTheOtherRecords(t *testing.T) {
	field := rapid.SampledFrom([]string{"x", "", `""`, `"y"`, `"y,z"`, `"y""z"`, `","`, `",z"`, `"y,"`})
	format := mustFormat(t, named("a", "b", "c"), Options{Kind: Delimited, Delimiter: ","})
	rapid.Check(t, func(t *rapid.T) {
		var lines []string
		for i := range rapid.IntRange(2, 6).Draw(t, "lines") {
			fields := []string{field.Draw(t, "field"), field.Draw(t, "field")}
			lines = append(lines, strings.Join(slices.Insert(fields, rapid.IntRange(0, 2).Draw(t, "place"), fmt.Sprint(i)), ",")+"\n")
		}
		clean := readAll(t, format, strings.Join(lines, "")).records
		for victim, line := range lines {
			for at := range len(line) {
				for _, broken := range []string{line[:at] + `"` + line[at:], line[:at] + strings.TrimPrefix(line[at:], `"`)} {
					data := strings.Join(slices.Replace(slices.Clone(lines), victim, victim+1, broken), "")
					got := readAll(t, format, data).records
					if len(got) != len(clean) || describe(slices.Delete(got, victim, victim+1), true) != describe(slices.Delete(slices.Clone(clean), victim, victim+1), true) {
						t.Fatalf("%q reads as %s", data, describe(readAll(t, format, data).records, true))
					}
				}
			}
		}
	})
}

func TestClassify(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.SampledFrom([]byte("\n,\"\x00\x0b\x8a\xac\xff-")), 128, 128).Draw(t, "data")
		var want, got, portable [2]word
		for i, b := range data {
			if mask := map[byte]*uint64{'\n': &want[i/64].lf, 0xac: &want[i/64].delimiter, '"': &want[i/64].quote}[b]; mask != nil {
				*mask |= 1 << (i % 64)
			}
		}
		var places, portablePlaces [slack]int
		set := rapid.Uint64().Draw(t, "set") ^ want[0].quote
		listBits(&places, 128, set)
		listBitsPortably(&portablePlaces, 128, set)
		if n := bits.OnesCount64(set); !slices.Equal(places[:n], portablePlaces[:n]) {
			t.Fatalf("%x has the bits %v, and portably %v", set, places[:n], portablePlaces[:n])
		}
		classify(got[:], data, 0xac, '"')
		classifyPortably(portable[:], data, 0xac, '"')
		if got != want || portable != want {
			t.Fatalf("classify gives %x and portably %x, want %x", got, portable, want)
		}
	})
}

func fuzzKinds(f *testing.F, kinds []Kind, seeds ...string) {
	f.Helper()
	for i, seed := range seeds {
		f.Add([]byte(seed), uint32(0), uint8(i))
		f.Add([]byte(seed), uint32(0x9E3779B9)*uint32(i+1), uint8(i))
	}
	f.Fuzz(func(t *testing.T, data []byte, settings uint32, step uint8) {
		columns, o := settingsFor(kinds[int(step)%len(kinds)], settings)
		r := checkAgreement(t, mustFormat(t, columns, o), data, 1+int(step)/8+len(data)/64, 1+int(step)%3)
		checkNothingLost(t, data, o, r)
		checkQuickWay(t, columns, o, data, r)
	})
}

func FuzzDelimited(f *testing.F) {
	fuzzKinds(f, []Kind{Delimited}, "1,x\r\n\"2\",\"y\"\"\n\"\n,\n3,\"z\n4,w\n", "1,x\r2,\"y\"z\"\rw\",\rT,2", "<<1>>~~\\~~<x>\n"+strings.Repeat("\"ab\",\"cd\"\n", 9))
}

func FuzzCSV(f *testing.F) {
	fuzzKinds(f, []Kind{CSV}, "\uFEFFtitle\nB;A\n1;\"x\n\"\n", "sep=,\r\n,a,b,\r\n,1,2\r\n", "a\n1\n\"a\"|b\n")
}

func FuzzFixedWidth(f *testing.F) {
	fuzzKinds(f, []Kind{Text}, "1  ab \r\né abc\n", "é  abc\n\x83\x7c1abc\nT2")
}

func FuzzBinary(f *testing.F) {
	fuzzKinds(f, []Kind{Formatted, Binary, Formatted4, Binary4, Unformatted},
		"\x06\x00\x01\x00a\x01\x00b\r\n", "\x04\x00\x00\x00\x00\x00", "\x05\x00\x00\x00\x04\x02\x00\x9f\xdd\n", "\x01\x00\x00\x00\x80", "\x01\x00a\x01\x00b")
}

func FuzzCopyFiles(f *testing.F) {
	fuzzKinds(f, []Kind{Copy}, "\\N\ta\\\nb\r\n\\.\n", "\x83\x5c\t\\\t\\")
}

func FuzzJSONArrays(f *testing.F) {
	fuzzKinds(f, []Kind{JSONLines}, `[{"a":"\"]"},7,{"b":[{}]}] []`, "{\n\"a\":1\n}{}")
}

func FuzzCopyText(f *testing.F) {
	f.Add([]byte("\\N\ta\\tb\\101\\x4\n\t\n"))
	f.Fuzz(func(t *testing.T, data []byte) { checkAgreement(t, CopyText(named("a", "b")), data, 1+len(data)/8, 2) })
}

// FuzzJSONLines also holds each string against encoding/json's reading of it.
func FuzzJSONLines(f *testing.F) {
	f.Add([]byte(`{"a":"x\u00e9\ud83d\ude00\n", "B":[1,{"c":"]"}]}` + "\r\n" + `{"a":null,"b":-1e5}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, rec := range checkAgreement(t, mustFormat(t, named("a", "b"), Options{Kind: JSONLines}), data, 1+len(data)/8, 2).records {
			if rec.Fault != nil {
				continue
			}
			var members map[string]json.RawMessage
			if err := json.Unmarshal(rec.Raw, &members); err != nil {
				t.Fatalf("%q loads, but: %v", rec.Raw, err)
			}
			want := string(members["a"])
			if want == "" || want == "null" {
				continue
			}
			_ = json.Unmarshal(members["a"], &want) // all but a string stays as written
			if string(rec.Fields[0]) != want {
				t.Fatalf("%q reads as %q, want %q", rec.Raw, rec.Fields[0], want)
			}
		}
	})
}
