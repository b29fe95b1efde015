package pgvalue

import (
	"encoding/binary"
	"fmt"

	"loader/internal/ascii"
	"loader/internal/numtext"
	"loader/internal/record"
)

type integerEncoder struct {
	native
	name    string
	size    int
	largest uint64
	mark    byte
}

func newInteger(oid uint32, name string, size int, mark byte) *integerEncoder {
	return &integerEncoder{native{oid}, name, size, 1<<(8*size-1) - 1, mark}
}

// safeDigits is how many decimal digits always fit an int64.
const safeDigits = 18

func (e *integerEncoder) Binary(dst, text []byte) ([]byte, *record.Fault) {
	digits, negative := text, false
	if len(text) > 1 && text[0] == '-' {
		digits, negative = text[1:], true
	}
	var n uint64
	if len(digits) > 8 && len(digits) <= safeDigits {
		for _, c := range digits[:len(digits)-8] {
			if c -= '0'; c > 9 {
				return e.general(dst, text)
			}
			n = n*10 + uint64(c)*1e8
		}
		digits = digits[len(digits)-8:]
	}
	if uint(len(digits)-1) >= 8 {
		return e.general(dst, text)
	}
	last := loadEight(digits)
	if n += last.value(); !last.allDigits() || n > e.largest {
		return e.general(dst, text)
	}
	return e.put(dst, n, negative), nil
}

func (e *integerEncoder) put(dst []byte, n uint64, negative bool) []byte {
	if negative {
		n = -n
	}
	switch e.size {
	case 4:
		return binary.BigEndian.AppendUint32(dst, uint32(n))
	case 8:
		return binary.BigEndian.AppendUint64(dst, n)
	}
	return binary.BigEndian.AppendUint16(dst, uint16(n))
}

func (e *integerEncoder) general(dst, text []byte) ([]byte, *record.Fault) {
	out, problem := numtext.Whole(dst, text, e.mark)
	plain := out[len(dst):]
	if problem != numtext.OK {
		if plain = ascii.Trim(text); newerInteger.Match(plain) {
			return dst, Undecided
		}
	}
	// The server reports too many digits before it looks at what follows them.
	digits, negative := cutSign(plain)
	var n uint64
	for ; len(digits) > 0 && digits[0]-'0' <= 9; digits = digits[1:] {
		next := n*10 + uint64(digits[0]-'0')
		if n > e.largest/10 || next > e.largest+1 {
			return dst, e.overflow(text)
		}
		n = next
	}
	switch {
	case problem != numtext.OK:
		return dst, notNumber(text, problem, e.mark, e.name)
	case n > e.largest && !negative:
		return dst, e.overflow(text)
	}
	return e.put(out[:len(dst)], n, negative), nil
}

func (e *integerEncoder) overflow(text []byte) *record.Fault {
	return refuse(outOfRange, text, fmt.Sprintf("is out of range for type %s, -%d to %d; correct the value or widen the column", e.name, e.largest+1, e.largest))
}

func (e *integerEncoder) Text(dst, text []byte) ([]byte, *record.Fault) {
	return numberText(e, dst, text, e.mark, numtext.Whole)
}

func (e *integerEncoder) Key(dst, text []byte) ([]byte, bool) { return binaryKey(e.Binary(dst, text)) }
