package record

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCuttingManyRecordsEqualsCuttingOneAtATime(t *testing.T) {
	odd := rapid.SampledFrom(slices.Concat(syntaxPieces, []string{"\n\n", "\n,\n", "\n \n", "\n|\n", "\n\x1a\n", "\n~~\n", "\"\n\"", "\na,b\n", "\nB,A\r\r\n", "\n(2 rows)\n", "\n\uFEFF\n", strings.Repeat("z", 3*countedBytes)}))
	counted := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			columns, o := settingsFor(rapid.SampledFrom([]Kind{Delimited, Delimited, CSV, CSV, Text, JSONLines}).Draw(t, "kind"), rapid.Uint32().Draw(t, "settings"))
			o.SkipRows, o.TrailerField, o.MaxRecordBytes = 0, 0, rapid.SampledFrom([]int{0, 0, countedBytes / 2, 2 * countedBytes}).Draw(t, "limit")
			line := strings.Repeat("x", rapid.IntRange(0, 70).Draw(t, "width")) + rapid.SampledFrom([]string{"1,2\n", "1,\r\n"}).Draw(t, "line")
			text := strings.Repeat(line, 4*countedBytes/len(line))
			for range rapid.IntRange(0, 2).Draw(t, "faults") {
				at := min(rapid.IntRange(0, 4).Draw(t, "window")*countedBytes+rapid.IntRange(-3, 70).Draw(t, "place"), len(text))
				text = text[:max(at, 0)] + odd.Draw(t, "fault") + text[max(at, 0):]
			}
			if o.Kind == CSV {
				text = "a,b\n" + text
			}
			data, most := []byte(text), rapid.SampledFrom([]int{math.MaxInt, 100, 500}).Draw(t, "records")
			layout, head, err := mustFormat(t, columns, o).Begin(data, true, true)
			if err != nil {
				continue
			}
			data = data[head.Bytes:]
			var want Extent
			for step := (Extent{Bytes: 1}); step.Bytes > 0 && err == nil && want.Records < most; {
				step, err = layout.Cut(data[want.Bytes:], true, 1)
				want = Extent{want.Bytes + step.Bytes, want.Records + step.Records, want.Lines + step.Lines, want.Blank + step.Blank, want.Asides + step.Asides, want.Unterminated || step.Unterminated}
			}
			if got, gotErr := layout.Cut(data, true, most); got != want || (gotErr == nil) != (err == nil) {
				t.Fatalf("got %+v, %v; want %+v, %v", got, gotErr, want, err)
			}
			if lines, ok := layout.(*textLayout); ok {
				counted += lines.rows.cutPlain(data, most).Records
			}
		}
	})
	if vectors && counted < 1000 {
		t.Errorf("only %d records were counted the quick way", counted)
	}
}
