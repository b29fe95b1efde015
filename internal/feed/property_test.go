package feed_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/internal/record"
	"loader/operators"
)

// dialect is a way of writing files: the reader's attributes, a header, and rows both sound and broken.
type dialect struct {
	attrs   []string
	header  string
	rows    []string
	trailer bool
	framed  bool
}

var quotedRows = []string{"1,a", "2,\"b\nc\"", "3,\"d\"\"e\"", "", ",", "4", "5,\"stray", "6,\"x\"y", "7,é", "8,\xff", "9," + strings.Repeat("w", 150)}

var dialects = []dialect{
	{rows: []string{"1|a", "2|\"", "", "3", "4|" + strings.Repeat("w", 90)}},
	{attrs: []string{"SkipRows=1"}, header: "a|b", rows: []string{"1|a", "2|b", ""}},
	{attrs: []string{"TextDelimiter=,"}, rows: quotedRows},
	{attrs: []string{"Format=CSV"}, header: "\ufeffTitle\nb,a", rows: quotedRows},
	{attrs: []string{"TextDelimiter=<>", "QuotedData=Optional"}, rows: []string{"1<>a", "2<>\"<\n>\"", "<", ""}},
	{attrs: []string{"TrailerCountField=2"}, rows: []string{"1|a", "2|b", "3"}, trailer: true},
	{attrs: []string{"Format=Text"}, rows: []string{"1  a  ", "2  ééé", "3", ""}},
	{attrs: []string{"Format=JSONLines"}, rows: []string{`{"a":1,"b":"x\ny"}`, `{"a":`, ""}},
	{attrs: []string{"Format=Binary"}, rows: []string{"\x01\x00a\x01\x00\n", "\x00\x00\x02\x00\r\n", "\x09\x00a"}, framed: true},
}

func (d dialect) content(t *rapid.T) []byte {
	rows := rapid.SliceOfN(rapid.SampledFrom(d.rows), 0, 14).Draw(t, "rows")
	if d.framed {
		var content []byte
		for _, row := range rows {
			content = append(binary.LittleEndian.AppendUint16(content, uint16(len(row))), row...)
		}
		return content
	}
	if d.trailer {
		rows = append(rows, fmt.Sprint("T|", len(rows)))
	}
	if d.header != "" {
		rows = slices.Insert(rows, 0, d.header)
	}
	rows = append(rows, make([]string, rapid.IntRange(0, 2).Draw(t, "last line ends"))...)
	return []byte(strings.ReplaceAll(strings.Join(rows, "\n"), "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end")))
}

// plain is one read of whole files.
type plain struct {
	contents [][]byte
	records  []string
	// cursors has every place where a block may end.
	cursors map[checkpoint.Cursor]bool
	last    checkpoint.Cursor
}

func spell(name string, r record.Record) string {
	if r.Fault != nil {
		return fmt.Sprintf("%s:%d %q %s", name, r.Line, r.Raw, r.Fault.Message)
	}
	return fmt.Sprintf("%s:%d %q %q", name, r.Line, r.Raw, r.Fields)
}

func (p *plain) read(format record.Format, name string, content []byte, first bool) {
	layout, head, err := format.Begin(content, true, first)
	check(err)
	body := content[head.Bytes:]
	all := must(layout.Cut(body, true, math.MaxInt32))
	var r record.Record
	for decoder := layout.Decoder(body[:all.Bytes], int64(head.Lines)); decoder.Next(&r); {
		p.records = append(p.records, spell(name, r))
	}
	start := operators.Advance(checkpoint.Cursor{Input: len(p.contents), Name: name, Total: p.last.Total, Omitted: p.last.Omitted}, content, head)
	p.contents, p.cursors[start] = append(p.contents, content), true
	// Blank rows may go with the record before them or with the one after.
	for size := range all.Bytes + 1 {
		for _, most := range []int{math.MaxInt32, 0} {
			extent := must(layout.Cut(body[:size], size == len(body), math.MaxInt32))
			if most == 0 {
				extent = layout.Prefix(body[:all.Bytes], min(size, all.Records))
			}
			p.cursors[operators.Advance(start, body, extent)] = true
		}
	}
	p.last = operators.Advance(start, body, all)
	p.last = operators.Advance(p.last, body[all.Bytes:], record.Extent{Bytes: len(body) - all.Bytes})
	p.last.AtEnd = true
	p.cursors[p.last] = true
}

// sound reports whether a cursor is between two records, and counts and sums what is before it.
func (p *plain) sound(at checkpoint.Cursor) bool {
	at.Stamp = ""
	if p.cursors[at] {
		return true
	}
	// Behind a stray quote or before a trailer, a short read finds fewer of the places among blank rows.
	for known := range p.cursors {
		if known.Input != at.Input || known.Record != at.Record || known.Total != at.Total || known.Offset > at.Offset || at.AtEnd {
			continue
		}
		between := p.contents[at.Input][known.Offset:at.Offset]
		if len(bytes.Trim(between, ",\r\n")) == 0 && known.Sum.Add(between) == at.Sum {
			return true
		}
	}
	return false
}

// piped makes a reader's files look like pipes. A slow one gives a byte at a time.
type piped struct {
	operators.Producer
	slow bool
}

func (p piped) List(ctx context.Context) ([]operators.Input, error) {
	inputs, err := p.Producer.List(ctx)
	for i := range inputs {
		inputs[i] = operators.Input{Name: inputs[i].Name}
	}
	return inputs, err
}

func (p piped) Open(ctx context.Context, name string) (operators.Stream, error) {
	stream, err := p.Producer.Open(ctx, name)
	if !p.slow {
		return stream, err
	}
	return filtered{stream, iotest.OneByteReader(stream)}, err
}

type filtered struct {
	operators.Stream
	content io.Reader
}

func (f filtered) Read(p []byte) (int, error) { return f.content.Read(p) }

func drawSource(t *rapid.T, folder string, want *plain) *feed.Source {
	d := rapid.SampledFrom(dialects).Draw(t, "dialect")
	attrs := append([]string{"FileName=" + filepath.Join(folder, "*")}, d.attrs...)
	// A stray quote may run on to the end of a file, which must not exceed the limit.
	if !slices.Equal(d.rows, quotedRows) && rapid.Bool().Draw(t, "low limit") {
		attrs = append(attrs, "MaxRecordBytes=100")
	}
	source := reader([]string{"a", "b"}, attrs...)
	check(os.MkdirAll(folder, 0o700))
	for i := range rapid.IntRange(1, 3).Draw(t, "files") {
		content, name := d.content(t), filepath.Join(folder, fmt.Sprint(i))
		stored := content
		if rapid.IntRange(0, 5).Draw(t, "gzip") == 5 {
			var packed bytes.Buffer
			w := must(gzip.NewWriterLevel(&packed, gzip.HuffmanOnly))
			must(w.Write(content))
			check(w.Close())
			name, stored = name+".gz", packed.Bytes()
		}
		check(os.WriteFile(name, stored, 0o600))
		want.read(source.Format, name, content, i == 0)
	}
	if rapid.IntRange(0, 3).Draw(t, "pipes") == 3 {
		source.Producer = piped{source.Producer, rapid.Bool().Draw(t, "slow")}
	}
	return source
}

func TestEveryOutletGetsWhatOnePlainReadGives(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		folder := must(os.MkdirTemp(root, ""))
		want := &plain{cursors: map[checkpoint.Cursor]bool{}}
		j := newJob()
		for s := range rapid.IntRange(1, 2).Draw(t, "sources") {
			j.sources = append(j.sources, drawSource(t, filepath.Join(folder, fmt.Sprint(s)), want))
		}
		// Each outlet's history holds the cursors that it could have committed.
		histories := make([][]checkpoint.Cursor, rapid.IntRange(1, 3).Draw(t, "outlets"))
		for range 3 {
			intakes := make([]operators.Intake, len(histories))
			var far checkpoint.Cursor
			for i, history := range histories {
				histories[i] = history[:rapid.IntRange(0, len(history)).Draw(t, "blocks committed")]
				intakes[i] = operators.Intake{Bytes: rapid.SampledFrom([]int{1, 7, 16, 64, 4096}).Draw(t, "bytes"), Records: rapid.IntRange(0, 5).Draw(t, "records")}
				if n := len(histories[i]); n > 0 {
					intakes[i].From = histories[i][n-1]
				}
				if at := intakes[i].From; at.Compare(far) > 0 || at.Compare(far) == 0 && at.Offset >= far.Offset && at.Name != "" {
					far = at
				}
			}
			if rapid.Bool().Draw(t, "touch") {
				for _, name := range must(filepath.Glob(folder + "/*/*")) {
					check(os.Chtimes(name, time.Time{}, must(os.Stat(name)).ModTime().Add(time.Second)))
				}
			}
			checkStint(t, j, want, far, intakes, histories)
			j.memory.Close()
			j.memory = feed.NewMemory()
		}
	})
}

func checkStint(t *rapid.T, j *job, want *plain, far checkpoint.Cursor, intakes []operators.Intake, histories [][]checkpoint.Cursor) {
	f, err := j.survey(far)
	if err != nil {
		t.Fatal(err)
	}
	got := make([][]string, len(intakes))
	err = run(context.Background(), f, intakes, func(i int, block *operators.Block) {
		block.Rows(func(row *operators.Row) bool {
			got[i] = append(got[i], spell(row.Part.Start.Name, row.Record))
			return true
		})
		end := block.End
		switch histories[i] = append(histories[i], end); {
		case end.Total != intakes[i].From.Total+int64(len(got[i])) || !want.sound(end):
			t.Errorf("outlet %d: after %d records, a block ends at %+v", i, len(got[i]), end)
		case intakes[i].Records > 0 && block.Records > intakes[i].Records:
			t.Errorf("outlet %d got a block of %d records", i, block.Records)
		case len(j.known()) < feed.Touched(end):
			t.Errorf("the journal does not list the input of %+v", end)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	for i, intake := range intakes {
		if rest := want.records[intake.From.Total:]; !slices.Equal(got[i], rest) {
			t.Fatalf("outlet %d, from %+v, got\n%s\nwant\n%s", i, intake.From, strings.Join(got[i], "\n"), strings.Join(rest, "\n"))
		}
		end := histories[i][len(histories[i])-1]
		if waiting := f.Beyond(end); waiting != "" {
			t.Fatalf("outlet %d ended at %+v, before the end of %s", i, end, waiting)
		}
		if end.Stamp = ""; end != want.last {
			t.Fatalf("outlet %d ended at %+v, want %+v", i, end, want.last)
		}
	}
}
