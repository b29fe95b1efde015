package pgvalue

import (
	"encoding/binary"
	"math/bits"

	"loader/internal/record"
)

// Slots holds a Grid's records as rows of a binary COPY, each with room after
// it. The zero value is ready for use.
type Slots struct {
	// Row i is data[starts[i]:ends[i]].
	data         []byte
	starts, ends [record.GridRows]uint32
	// whole and nulls have a bit for each row.
	whole, nulls uint64
	value        []byte
	// column is kept here because a loop's argument escapes.
	column column
}

const (
	// growth is how much longer than its text a value in a slot may be.
	growth = 24
	// overshoot is how far past a value's end the vector loops may write.
	overshoot = 64
)

// Row returns what Row.Append would for line i. It returns nil if that would
// fail, if the line is not Plain, and for the odd row that outgrows its slot.
func (s *Slots) Row(i int) (row []byte, hasNull bool) {
	if s.whole>>i&1 == 0 {
		return nil, false
	}
	return s.data[s.starts[i]:s.ends[i]], s.nulls>>i&1 != 0
}

// Fill encodes a Grid, a column at a time.
func (r *Row) Fill(s *Slots, g *record.Grid) {
	if size := r.slotStart(g, g.Rows); len(s.data) < size {
		s.data = make([]byte, size+size/4)
	}
	for i := range g.Rows {
		start := uint32(r.slotStart(g, i))
		binary.BigEndian.PutUint16(s.data[start:], uint16(len(r.cells)))
		s.starts[i], s.ends[i] = start, start+2
	}
	s.whole, s.nulls = g.Plain, 0
	for i := range r.cells {
		c := &r.cells[i]
		spans, stride := g.Column(c.Field)
		left := s.whole
		if c.loop != nil {
			s.column = column{&g.Text[0], &spans[0], stride, g.Rows, &s.data[0], &s.ends}
			left &= c.loop(&s.column)
		}
		for ; left != 0; left &= left - 1 {
			row := bits.TrailingZeros64(left)
			s.add(row, c, g.Value(spans[row*stride]))
		}
	}
	s.column = column{} // lets go of the block
}

func (r *Row) slotStart(g *record.Grid, line int) int {
	return r.uses*int(g.Starts[line]) + line*(2+len(r.cells)*(4+growth)+overshoot)
}

func (s *Slots) add(row int, c *cell, text []byte) {
	var sound bool
	if s.value, sound = c.appendAny(s.value[:0], text); !sound || len(s.value) > 4+len(text)+growth {
		s.whole &^= 1 << row
		return
	}
	if text == nil {
		s.nulls |= 1 << row
	}
	s.ends[row] += uint32(copy(s.data[s.ends[row]:], s.value))
}

// columnLoop adds the commonest values of one column to their rows, and
// returns a bit for each row that it leaves to the Encoder.
type columnLoop func(*column) (left uint64)

// column is laid out for loops in assembly. They read at most
// record.GridMargin bytes past a value, and keep to growth and overshoot.
type column struct {
	text         *byte
	spans        *record.Span
	stride, rows int
	data         *byte
	ends         *[record.GridRows]uint32
}
