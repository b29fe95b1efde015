package record

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// checkGrids reads data with every short cut that Grids offer, beside a decoder
// that takes none. It returns how many records it took from Grids.
func checkGrids(t failer, format Format, data []byte) (taken int) {
	t.Helper()
	layout, head, err := format.Begin(data, true, true)
	if err != nil {
		return 0
	}
	extent, _ := layout.Cut(data[head.Bytes:], true, len(data))
	piece := data[head.Bytes:][:extent.Bytes]
	slow, quick := layout.Decoder(piece, headerSearch), layout.Decoder(piece, headerSearch).(GridDecoder)
	for {
		var want, got Record
		more := slow.Next(&want)
		if g, line := quick.Peek(); g != nil && g.Plain>>line&1 != 0 {
			got = Record{Line: want.Line, Raw: bytes.TrimRight(g.Text[g.Starts[line]:g.Starts[line+1]-1], "\r")}
			for column := range layout.Columns() {
				spans, stride := g.Column(column)
				got.Fields = append(got.Fields, g.Value(spans[line*stride]))
			}
			quick.Skip(1)
			taken++
		} else if !quick.Next(&got) && !more {
			return taken
		}
		if got, want := describe([]Record{got}, true), describe([]Record{want}, true); got != want {
			t.Fatalf("%q reads by the grid as\n%s\nnot\n%s", data, got, want)
		}
	}
}

func TestGridsReadAsNextDoes(t *testing.T) {
	sound := rapid.SampledFrom([]string{"1", "x", "", `""`, `"y"`, `"y,z"`, " ", "é", "abcd", strings.Repeat("w", 61), `"` + strings.Repeat("v,", 70) + `"`})
	odd := rapid.SampledFrom(slices.Concat(syntaxPieces, []string{"\xe9", "\nb,a\n", "\nA,\"b\"\n", "\n(2 rows)\n", ",\\N,", "\r\r\n", strings.Repeat(",", 70), strings.Repeat("z", gridBytes)}))
	taken := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			columns, o := settingsFor(rapid.SampledFrom([]Kind{Delimited, CSV}).Draw(t, "kind"), rapid.Uint32().Draw(t, "settings"))
			if rapid.Bool().Draw(t, "usual") {
				o = Options{Kind: o.Kind, Delimiter: ",", Quoting: o.Quoting, Excess: o.Excess, AcceptMissing: o.AcceptMissing, Charset: o.Charset}
			}
			columns[0].Type = rapid.SampledFrom([]Type{{}, {}, {Name: "VARCHAR", Length: 100}}).Draw(t, "type")
			names, text := []string{"a", "b", "c"}[:len(columns)], ""
			if o.Kind == CSV {
				names = rapid.SampledFrom([][]string{names, {"b", "a"}, {"a"}, {"a", "", "b"}, {"", "a", "b"}, {"a", "b", "other"}}).Draw(t, "header")
				text = strings.Join(names, ",") + "\n"
			}
			end := rapid.SampledFrom([]string{"\n", "\r\n", ",\n", ",\n"}).Draw(t, "end")
			for range rapid.IntRange(0, 2*GridRows).Draw(t, "lines") {
				text += strings.Join(rapid.SliceOfN(sound, len(names), len(names)).Draw(t, "fields"), ",") + end
			}
			for range rapid.IntRange(0, 6).Draw(t, "faults") {
				at := len(text) * rapid.IntRange(0, 1000).Draw(t, "place") / 1000
				text = text[:at] + odd.Draw(t, "fault") + text[at:]
			}
			taken += checkGrids(t, mustFormat(t, columns, o), []byte(text))
		}
	})
	if vectors && taken < 1000 {
		t.Errorf("only %d records came from grids", taken)
	}
}

func TestGridsLeaveTheLinesThatCouldBeAHeader(t *testing.T) {
	data := []byte(strings.Repeat("1,2\n", 3*headerSearch))
	layout, _, err := mustFormat(t, named("a", "b"), Options{Kind: Delimited, Delimiter: ","}).Begin(data, true, true)
	if err != nil {
		t.Fatal(err)
	}
	for before, want := range map[int64]bool{headerSearch - 1: false, headerSearch: vectors} {
		if g, _ := layout.Decoder(data, before).(GridDecoder).Peek(); (g != nil) != want {
			t.Errorf("after %d lines, a grid: %v", before, g != nil)
		}
	}
}

func TestSplitLineStaysWithinItsSpans(t *testing.T) {
	if !vectors {
		t.Skip("this processor makes no grids")
	}
	const room = spanSlack + 20
	canary := Span{0xAAAA, 0xAAAA}
	for first := range 65 {
		spans := slices.Repeat([]Span{canary}, 2*room)
		line := strings.Repeat(",", first) + strings.Repeat("x", 64-first) + strings.Repeat(",", 63) + "\n"
		if fields, _ := splitLine(spans[:room], []byte(line), 0, ',', '"'); fields != first+64 && (fields != 0 || first <= 20) {
			t.Errorf("%q has %d fields", line, fields)
		}
		if slices.ContainsFunc(spans[room:], func(s Span) bool { return s != canary }) {
			t.Errorf("%q was listed past the end", line)
		}
	}
}

func TestABadByteIsFoundWhereverAStretchEnds(t *testing.T) {
	format := mustFormat(t, named("a"), Options{Kind: Delimited})
	for _, end := range []string{"\n", "\r"} {
		for shift := range 12 {
			lines := slices.Repeat([]string{"é€😀"}, 2*stretchBytes/10)
			lines[0] += strings.Repeat("x", shift)
			bad := stretchBytes/10 - 1
			lines[bad] = "é\x82\x82\x82\x82😀"
			for i, rec := range readAll(t, format, strings.Join(lines, end)).records {
				if (rec.Fault != nil) != (i == bad) {
					t.Fatalf("shifted by %d, record %d has the fault %v", shift, i, rec.Fault)
				}
			}
		}
	}
}

func FuzzGrids(f *testing.F) {
	f.Add([]byte("1,\"x\"\r\n\"2\n\",y\n,\n"), uint32(0), false)
	f.Add([]byte("b,a\n\"\",\n1,\"a\"\"b\"\n"), uint32(1), true)
	f.Fuzz(func(t *testing.T, data []byte, settings uint32, headed bool) {
		columns, o := settingsFor(map[bool]Kind{false: Delimited, true: CSV}[headed], settings)
		// Sound lines around the data make a grid worth trying.
		line := strings.Join([]string{"1", "2", "3"}[:len(columns)], ",") + "\n"
		filler := []byte(strings.Repeat(line, GridRows/2))
		checkGrids(t, mustFormat(t, columns, o), slices.Concat(data[:min(len(data), 4)], filler, data, filler, filler))
	})
}
