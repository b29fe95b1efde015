package record

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var amounts = typed(Type{Name: "INTEGER"}, Type{Name: "NUMBER"}, Type{})

func markFinder(t failer, o Options) MarkFinder {
	layout, _, err := mustFormat(t, amounts, o).Begin(nil, true, true)
	if err != nil {
		t.Fatalf("Begin: %v", err)
	}
	return layout.(MarkFinder)
}

func TestCluesToTheDecimalMark(t *testing.T) {
	for _, e := range []struct {
		rows   string
		offset int64
		want   Clues
	}{
		{"1|7|2,5\n", 0, 0},
		{"1|1.500|\n", 0, SawEither},
		{"1.000|7|\n", 0, SawEither | SawComma},
		{"1.000|0.25|\n", 0, SawEither | SawPoint},
		{"4.0|7|\n1.000|7|\n", 0, SawEither | SawPoint},
		{"1.500|7|\n", 0, SawComma},
		{"1|(2,5)|\n", 0, SawComma},
		{"1|1.234.567|\n", 0, SawComma},
		{"1|0.500|\n1|2,5|\n", 0, SawPoint | SawComma},
		{"1|0.500|\n1|2,5|\n", SampleBytes, SawPoint},
		{"1|1.500|\n1|2,5|\n", SampleBytes, SawEither | SawComma},
	} {
		if got, _ := markFinder(t, Options{Kind: Delimited}).FindClues([]byte(e.rows), e.offset, 0); got != e.want {
			t.Errorf("%q at %d gives %03b, want %03b", e.rows, e.offset, got, e.want)
		}
	}
}

func TestALateThousandAmongWholeNumbersIsInDoubt(t *testing.T) {
	layout, _, err := mustFormat(t, typed(Type{Name: "INTEGER"}), Options{Kind: Delimited}).Begin(nil, true, true)
	if err != nil {
		t.Fatal(err)
	}
	for rows, want := range map[string]Clues{"4.0\n": 0, "4.0\n1.000\n": SawEither | SawComma} {
		if got, _ := layout.(MarkFinder).FindClues([]byte(rows), SampleBytes, 0); got != want {
			t.Errorf("%q gives %03b, want %03b", rows, got, want)
		}
	}
}

func TestCluesAreThoseOfTheDecodedValuesWhereverPiecesEnd(t *testing.T) {
	value := rapid.SampledFrom([]string{"7", "7", "7", "", "1.500", `"1.500"`, " 0.25 ", `"2,5"`, ` "-1.234,5"`, "1e3", "10:11:12.345", "1.2.3"})
	rapid.Check(t, func(t *rapid.T) {
		delimiter := rapid.SampledFrom([]string{",", "\t", "~~"}).Draw(t, "delimiter")
		finder := markFinder(t, Options{Kind: Delimited, Delimiter: delimiter, Quoting: QuoteOptional})
		start := SampleBytes - rapid.Int64Range(-1, 80).Draw(t, "room")
		var all string
		var byRows, want Clues
		for range rapid.IntRange(1, 8).Draw(t, "rows") {
			row := strings.Join([]string{"1", value.Draw(t, "amount"), value.Draw(t, "text")}, delimiter) + "\n"
			byRows, _ = finder.FindClues([]byte(row), start+int64(len(all)), byRows)
			if all += row; !finder.Settled(start+int64(len(all)-1), want) {
				want |= clueOf(decode(t, finder, []byte(row), 0)[0].Fields[1], false, new([]byte))
			}
		}
		if atOnce, _ := finder.FindClues([]byte(all), start, 0); atOnce != want || byRows != want {
			t.Fatalf("%q gives %03b at once and %03b by rows, want %03b", all, atOnce, byRows, want)
		}
	})
}

func TestSemicolonsPutPointsInDoubtUnlessStated(t *testing.T) {
	for _, o := range []Options{{Kind: CSV}, {Kind: CSV, Delimiter: ";"}, {Kind: Delimited, Delimiter: ";"}} {
		if r := readAll(t, mustFormat(t, amounts, o), "a;b;c\n"); r.layout.Columns()[1].Spelling.PointMayGroup != (o.Delimiter == "") {
			t.Errorf("%+v gives %+v", o, r.layout.Columns()[1].Spelling)
		}
	}
}
