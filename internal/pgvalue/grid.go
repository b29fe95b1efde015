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

// Whole counts the lines in a row, from the given one on, that were encoded. A
// line is not if it is not Plain, if Row.Append would fail, or if it outgrew its slot.
func (s *Slots) Whole(line int) int { return bits.TrailingZeros64(^(s.whole >> line)) }

// Row returns what Row.Append would for a line that was encoded.
func (s *Slots) Row(line int) (row []byte, hasNull bool) {
	return s.data[s.starts[line]:s.ends[line]], s.nulls>>line&1 != 0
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
	if c.isNull(text) {
		binary.BigEndian.PutUint32(s.data[s.ends[row]:], nullLength)
		s.ends[row], s.nulls = s.ends[row]+4, s.nulls|1<<row
		if c.Required {
			s.whole &^= 1 << row
		}
		return
	}
	var sound bool
	if s.value, sound = c.appendValue(s.value[:0], text); !sound || len(s.value) > 4+len(text)+growth {
		s.whole &^= 1 << row
		return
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
