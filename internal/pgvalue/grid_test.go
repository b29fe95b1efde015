package pgvalue

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"loader/internal/record"
)

// fenced returns memory that ends where reading or writing faults.
func fenced(t *testing.T, size int) []byte {
	t.Helper()
	page := os.Getpagesize()
	size = (size/page + 1) * page
	memory, err := unix.Mmap(-1, 0, size+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	if err := unix.Mprotect(memory[size:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return memory[:size:size]
}

// gridChecker holds Fill to Append, with the text and the slots each right before a fence.
type gridChecker struct {
	text, slots []byte
	// filled counts the rows that came from slots.
	filled int
}

func newGridChecker(t *testing.T) *gridChecker {
	t.Helper()
	c := &gridChecker{text: fenced(t, 1<<20), slots: fenced(t, 1<<20)}
	if g, _ := c.decoder(t, 1, strings.Repeat("1\n", 100)).Peek(); g == nil {
		t.Skip("this processor makes no grids")
	}
	return c
}

func (c *gridChecker) decoder(t rapid.TB, width int, lines string) record.GridDecoder {
	columns := make([]record.Column, width)
	for i := range columns {
		columns[i].Name = fmt.Sprint("c", i)
	}
	format, err := record.New(columns, record.Options{Kind: record.Delimited, Delimiter: "|", Quoting: record.QuoteOptional})
	if err != nil {
		t.Fatal(err)
	}
	text := append(c.text[:len(c.text)-len(lines)], lines...)[len(c.text)-len(lines):]
	layout, _, err := format.Begin(text, true, true)
	if err != nil {
		t.Fatal(err)
	}
	return layout.Decoder(text, 1000).(record.GridDecoder)
}

func (c *gridChecker) check(t rapid.TB, row *Row, width int, lines string) {
	var slots Slots
	var rec record.Record
	for decoder := c.decoder(t, width, lines); ; {
		g, line := decoder.Peek()
		if g != nil && line == 0 {
			slots.data = c.slots[len(c.slots)-row.slotStart(g, g.Rows):]
			row.Fill(&slots, g)
		}
		if !decoder.Next(&rec) {
			return
		}
		if g == nil || g.Plain>>line&1 == 0 {
			continue
		}
		got, gotNull := slots.Row(line)
		want, wantNull, ok := row.Append(nil, rec.Fields)
		if ok != (slots.Whole(line) > 0) || ok && (!bytes.Equal(got, want) || gotNull != wantNull) {
			t.Fatalf("%q gave %x, NULL %v; want %x, NULL %v", rec.Raw, got, gotNull, want, wantNull)
		}
		if ok {
			c.filled++
		}
	}
}

func TestFillEqualsAppend(t *testing.T) {
	c := newGridChecker(t)
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			types := rapid.SliceOfN(quickTypes, 1, 3).Draw(t, "types")
			var cells []Cell
			var texts []*rapid.Generator[string]
			for field, typ := range types {
				encoder := mustNew(t, typ, quickSpellings.Draw(t, "spelling"))
				for range rapid.IntRange(1, 2).Draw(t, "uses") {
					cells = append(cells, Cell{Field: field, Encoder: encoder, Required: rapid.Bool().Draw(t, "required"), EmptyIsNull: rapid.Bool().Draw(t, "empty")})
				}
				texts = append(texts, rapid.OneOf(quickTexts(typ), rapid.SampledFrom([]string{"", `""`, `"1"`, "1", "1999-12-31"})))
			}
			var lines strings.Builder
			for range rapid.IntRange(10, 100).Draw(t, "lines") {
				for _, text := range texts {
					lines.WriteString(text.Draw(t, "text") + "|")
				}
				lines.WriteString("x\n")
			}
			c.check(t, NewRow(cells), len(types)+1, lines.String())
		}
	})
	least := 1000
	if testing.Short() {
		least /= 5 // as rapid does its checks
	}
	if c.filled < least {
		t.Errorf("only %d rows came from slots", c.filled)
	}
}

func TestFillKnowsTheCalendar(t *testing.T) {
	c := newGridChecker(t)
	encoder := mustNew(t, plain(pgtype.DateOID), record.Spelling{})
	row := NewRow([]Cell{{Encoder: encoder}})
	for year := 1890; year < 2170; year++ {
		var lines strings.Builder
		for i := range 14 * 33 {
			fmt.Fprintf(&lines, "%d-%02d-%02d\n", year, i/33, i%33)
		}
		c.check(t, row, 1, lines.String())
	}
	if c.filled < 280*365 {
		t.Errorf("only %d dates came from slots", c.filled)
	}
}

func TestAValueThatOutgrowsItsSlotIsLeftToAppend(t *testing.T) {
	c := newGridChecker(t)
	encoder := mustNew(t, plain(pgtype.Int4OID), record.Spelling{})
	g, _ := c.decoder(t, 1, strings.Repeat("-1\n", 100)).Peek()
	var slots Slots
	NewRow([]Cell{{Encoder: swelling{encoder}}}).Fill(&slots, g)
	if n := slots.Whole(0); n > 0 {
		t.Errorf("%d rows were encoded", n)
	}
}

type swelling struct{ Encoder }

func (swelling) Binary(dst, text []byte) ([]byte, *record.Fault) {
	return append(dst, make([]byte, len(text)+growth+1)...), nil
}
