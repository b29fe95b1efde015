package pgvalue

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"loader/internal/datefmt"
)

// Row encodes whole rows of a binary COPY. It gives the bytes that its
// Encoders would, with the commonest values done in one loop: for those, a
// call through the interface costs more than the conversion.
type Row struct {
	cells []cell
	// uses is the most cells that read one field.
	uses int
}

// Cell says where a Row finds one of its values.
type Cell struct {
	Field   int
	Encoder Encoder
	// Required means that a NULL is not usual.
	Required bool
	// EmptyIsNull is for a type that has no empty value.
	EmptyIsNull bool
}

type cellKind uint8

const (
	otherCell cellKind = iota
	textCell
	int4Cell
	int8Cell
	numericCell
	dateCell
)

type cell struct {
	Cell
	kind  cellKind
	point byte
	// limit bounds the length of a text, or the digits before a numeric's point.
	limit, scale int
	loop         columnLoop
}

// shortText is how many bytes are copied without asking how many of them count.
const shortText = 48

// NewRow returns nil if some cell has no binary form.
func NewRow(cells []Cell) *Row {
	r, uses := new(Row), map[int]int{}
	for _, given := range cells {
		c := cell{Cell: given, loop: loopFor(unwary(given.Encoder))}
		uses[c.Field]++
		r.uses = max(r.uses, uses[c.Field])
		switch e := unwary(given.Encoder).(type) {
		case *textEncoder:
			c.kind, c.limit = textCell, min(e.limit, shortText)
		case *integerEncoder:
			c.kind = map[int]cellKind{4: int4Cell, 8: int8Cell}[e.size]
		case *numericEncoder:
			if e.limited && e.scale >= 1 && e.scale <= 8 {
				c.kind, c.point, c.limit, c.scale = numericCell, e.point, min(e.wholeLimit, 8), e.scale
			}
		case *dateEncoder:
			if e.readsISO {
				c.kind = dateCell
			}
		}
		if given.Encoder.Wire() == 0 {
			return nil
		}
		r.cells = append(r.cells, c)
	}
	return r
}

// leading takes the first n of eight characters, with zeros before them.
func leading(text []byte, n int) eight {
	return eight(binary.LittleEndian.Uint64(text)^0x3030303030303030) << ((64 - 8*uint(n)) & 63)
}

// Append adds a row. It fails, leaving dst as it was, if a value has a fault,
// is Undecided, or is a NULL where one is Required. It reads, and does not use,
// bytes between a field's length and its capacity.
func (r *Row) Append(dst []byte, fields [][]byte) (out []byte, hasNull, ok bool) {
	const room = 4 + shortText
	out = binary.BigEndian.AppendUint16(dst, uint16(len(r.cells)))
	for i := range r.cells {
		c := &r.cells[i]
		text, at := fields[c.Field], len(out)
		if cap(out)-at < room {
			out = slices.Grow(out, room)
		}
		to, size := (*[room]byte)(out[at:at+room]), len(text)
		if size > 0 && cap(text) >= shortText {
			from := (*[shortText]byte)(text[:shortText])
			switch c.kind {
			case textCell:
				if size <= c.limit {
					binary.BigEndian.PutUint32(to[:], uint32(size))
					*(*[16]byte)(to[4:]) = [16]byte(from[:])
					if c.limit > 16 {
						*(*[16]byte)(to[20:]) = [16]byte(from[16:])
						*(*[16]byte)(to[36:]) = [16]byte(from[32:])
					}
					out = out[:at+4+size]
					continue
				}
			case int4Cell:
				if digits := leading(from[:], size); size <= 8 && digits.allDigits() {
					binary.BigEndian.PutUint64(to[:], 4<<32|digits.value())
					out = out[:at+8]
					continue
				}
			case int8Cell:
				if digits := leading(from[:], size); size <= 8 && digits.allDigits() {
					binary.BigEndian.PutUint32(to[:], 8)
					binary.BigEndian.PutUint64(to[4:], digits.value())
					out = out[:at+12]
					continue
				}
			case numericCell:
				point := size - 1 - c.scale
				if uint(point-1) >= uint(c.limit) || from[point&15] != c.point {
					break
				}
				whole, fraction := leading(from[:], point), leading(from[point&15+1:], c.scale)>>((64-8*uint(c.scale))&63)
				if digits := whole.halves()<<32 | fraction.halves(); whole.allDigits() && fraction.allDigits() {
					count, zeros := 0, 1
					if digits != 0 {
						zeros = bits.LeadingZeros64(digits) >> 4
						count = 4 - zeros - bits.TrailingZeros64(digits)>>4
					}
					binary.BigEndian.PutUint32(to[:], uint32(numericHeader+2*count))
					binary.BigEndian.PutUint64(to[4:], header(count, 1-zeros, 0, c.scale))
					binary.BigEndian.PutUint64(to[12:], digits<<(16*zeros&63))
					out = out[:at+4+numericHeader+2*count]
					continue
				}
			case dateCell:
				if days, sound := datefmt.ISODays(text); sound {
					binary.BigEndian.PutUint64(to[:], 4<<32|uint64(uint32(days-epochDays)))
					out = out[:at+8]
					continue
				}
			case otherCell:
			}
		}
		if c.isNull(text) {
			out, hasNull, ok = binary.BigEndian.AppendUint32(out, nullLength), true, !c.Required
		} else {
			out, ok = c.appendValue(out, text)
		}
		if !ok {
			return out[:len(dst)], false, false
		}
	}
	return out, hasNull, true
}

const nullLength = 0xffffffff

func (c *cell) isNull(text []byte) bool { return len(text) == 0 && (text == nil || c.EmptyIsNull) }

func (c *cell) appendValue(dst, text []byte) ([]byte, bool) {
	dst = append(dst, 0, 0, 0, 0)
	out, fault := c.Encoder.Binary(dst, text)
	binary.BigEndian.PutUint32(out[len(dst)-4:], uint32(len(out)-len(dst)))
	return out, fault == nil
}
