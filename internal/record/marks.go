package record

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// word has a bit for each of 64 bytes that is a line feed, a delimiter or a quote mark.
type word struct{ lf, delimiter, quote uint64 }

// marks reads the plain rows of a simple dialect 64 bytes at a time. A row is
// plain if it ends outside quotes, and opens them only at the start of a field
// or by doubling. There, counting quote marks gives the same
// answer as dialect.scan, which is left the other rows.
type marks struct {
	data             []byte
	delimiter, quote byte
	quoteMask        uint64
	width, limit     int
	// spanning means that a row with a line feed between quotes can be plain.
	spanning bool
	// words[:filled] describe the data from byte 64*first on.
	first, filled int
	words         [64]word
}

func (m *marks) reset(d *dialect, data []byte) {
	m.data, m.delimiter, m.filled = data, d.delimiter[0], 0
	m.width, m.limit, m.spanning = d.width, d.limit, !d.wary && d.trailing == 0
	if len(d.open) > 0 {
		m.quote, m.quoteMask = d.open[0], ^uint64(0)
	}
}

// fill makes word i the first in words, and fails past the end of the data.
func (m *marks) fill(i int) bool {
	if i*64 >= len(m.data) {
		return false
	}
	rest := m.data[i*64:]
	m.first, m.filled = i, min(len(rest)/64, len(m.words))
	if m.filled == 0 {
		var padded [64]byte
		copy(padded[:], rest)
		rest, m.filled = padded[:], 1
	}
	classify(m.words[:m.filled], rest, m.delimiter, m.quote)
	return true
}

// quoted has a bit for each byte from an opening quote mark up to, but not including, its closing one.
func quoted(quotes uint64) uint64 {
	quotes ^= quotes << 1
	quotes ^= quotes << 2
	quotes ^= quotes << 4
	quotes ^= quotes << 8
	quotes ^= quotes << 16
	return quotes ^ quotes<<32
}

// plain describes a plain row.
type plain struct {
	// lf is the place of the row's line feed, or -1 if it is not plain or has none.
	lf                        int
	lines, delimiters, quotes int
}

// slack is the room that a list of ends needs beyond the delimiters it may hold.
const slack = 64

// row reads the row at data[at]. If ends is not nil it receives the places of
// the delimiters outside quotes, and a row with too many is not plain.
func (m *marks) row(at int, ends []int) plain {
	ahead, fieldStart := ^uint64(0)<<(at&63), uint64(1)<<(at&63)
	var open uint64 // all ones between quote marks
	delimiters, quotes := 0, 0
	for i := at >> 6; uint(i-m.first) < uint(m.filled) || m.fill(i); i++ {
		w := &m.words[(i-m.first)&63]
		feeds := w.lf & ahead
		ahead &= feeds ^ (feeds - 1)
		separators, marks := w.delimiter&ahead, w.quote&m.quoteMask&ahead
		starts := separators | marks
		if marks|open != 0 {
			inside := quoted(marks) ^ open
			if marks&inside&^(starts<<1|fieldStart) != 0 {
				break
			}
			open = -(inside >> 63)
			separators &^= inside
			quotes += bits.OnesCount64(marks)
		}
		if ends != nil {
			if len(ends)-delimiters <= slack {
				break
			}
			listBits((*[slack]int)(ends[delimiters:]), i<<6, separators)
			delimiters += bits.OnesCount64(separators)
		}
		if feeds != 0 {
			if open != 0 && !m.spanning {
				break
			} else if open != 0 {
				return m.spanningRow(at, ends)
			}
			return plain{i<<6 + bits.TrailingZeros64(feeds), 1, delimiters, quotes}
		}
		ahead, fieldStart = ^uint64(0), starts>>63
	}
	return plain{lf: -1}
}

// spanningRow is row for one with a line feed between quotes. That might be a
// stray quote's doing, so the row is plain only if nothing at all is amiss.
func (m *marks) spanningRow(at int, ends []int) plain {
	ahead, fieldStart := ^uint64(0)<<(at&63), uint64(1)<<(at&63)
	var open, closed uint64
	var r plain
	for i := at >> 6; uint(i-m.first) < uint(m.filled) || m.fill(i); i++ {
		w := &m.words[(i-m.first)&63]
		inside := quoted(w.quote&ahead) ^ open
		feeds := w.lf & ahead &^ inside
		ahead &= feeds ^ (feeds - 1)
		separators, marks := w.delimiter&ahead&^inside, w.quote&ahead
		starts, closers := separators|marks, marks&^inside
		lf := i<<6 + bits.TrailingZeros64(feeds)
		// What follows a closing mark, other than a mark, can only be the CR of the row's end.
		if other := (closers<<1 | closed) &^ (starts | feeds); other != 0 {
			if cr := i<<6 + bits.TrailingZeros64(other); other&(other-1) != 0 || !bytes.HasPrefix(m.data[cr:], []byte("\r\n")) {
				break
			}
		}
		count := bits.OnesCount64(separators)
		if marks&inside&^(starts<<1|fieldStart) != 0 || r.delimiters+count >= m.width {
			break
		}
		if ends != nil {
			listBits((*[slack]int)(ends[r.delimiters:]), i<<6, separators)
		}
		r = plain{lf, r.lines + bits.OnesCount64(w.lf&ahead), r.delimiters + count, r.quotes + bits.OnesCount64(marks)}
		if feeds != 0 {
			if r.delimiters+1 < m.width || lf-at > m.limit {
				break
			}
			return r
		}
		ahead, fieldStart, open, closed = ^uint64(0), starts>>63, -(inside >> 63), closers>>63
	}
	return plain{lf: -1}
}

// classifyPortably is classify for any processor.
func classifyPortably(words []word, data []byte, delimiter, quote byte) {
	const ones, low7 = 0x0101010101010101, 0x7F7F7F7F7F7F7F7F
	zeros := func(x uint64) uint64 { // a bit for each zero byte
		return (^((x&low7 + low7) | x | low7) * 0x0002040810204081) >> 56
	}
	feeds, delimiters, quotes := ones*uint64('\n'), ones*uint64(delimiter), ones*uint64(quote)
	for i := range words {
		var w word
		block := (*[64]byte)(data[i*64:])
		for at := 56; at >= 0; at -= 8 {
			x := binary.LittleEndian.Uint64(block[at:])
			w.lf = w.lf<<8 | zeros(x^feeds)
			w.delimiter = w.delimiter<<8 | zeros(x^delimiters)
			w.quote = w.quote<<8 | zeros(x^quotes)
		}
		words[i] = w
	}
}

// listBitsPortably is listBits for any processor.
func listBitsPortably(list *[slack]int, base int, set uint64) {
	for i := 0; set != 0; i, set = i+1, set&(set-1) {
		list[i] = base + bits.TrailingZeros64(set)
	}
}
