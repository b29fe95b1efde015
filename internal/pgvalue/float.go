package pgvalue

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"unsafe"

	"loader/internal/ascii"
	"loader/internal/numtext"
	"loader/internal/record"
)

type floatEncoder struct {
	native
	name string
	bits int
	mark byte
}

// longestFloat is well within the 800 digits that strconv keeps.
const longestFloat = 500

// quietNaN is the C library's NaN, which math.NaN is not.
var quietNaN = math.Float64frombits(0x7ff8 << 48)

// exact reads a short plain number. Its digits and its power of ten are both
// exact in the type, so one division rounds it correctly.
func (e *floatEncoder) exact(text []byte) (f float64, ok bool) {
	digits, negative := cutSign(text)
	if len(digits) > 15 || len(digits) == 0 || digits[0]-'0' > 9 {
		return 0, false
	}
	var n uint64
	scale, point := 0, decimalPoint(e.mark)
	for i, c := range digits {
		switch {
		case c-'0' <= 9:
			n = n*10 + uint64(c-'0')
		case c == point && scale == 0 && i+1 < len(digits):
			scale = len(digits) - i - 1
		default:
			return 0, false
		}
	}
	if e.bits == 64 {
		f, ok = float64(n)/float64(powersOfTen[scale]), true
	} else {
		f, ok = float64(float32(n)/float32(powersOfTen[scale])), n < 1<<24 && scale <= 10
	}
	if negative {
		f = -f
	}
	return f, ok
}

func (e *floatEncoder) parse(dst, text []byte) ([]byte, float64, *record.Fault) {
	if f, ok := e.exact(text); ok {
		return dst, f, nil
	}
	out, problem := numtext.Normalize(dst, text, e.mark)
	if problem != numtext.OK {
		f, fault := e.special(text, problem)
		return dst, f, fault
	}
	plain := out[len(dst):]
	if len(plain) > longestFloat {
		return dst, 0, Undecided
	}
	f, err := strconv.ParseFloat(unsafe.String(&plain[0], len(plain)), e.bits) //nolint:gosec // the string does not outlive the call
	if err != nil || f == 0 && !isZero(plain) {
		return dst, 0, refuse(outOfRange, text, "is out of range for type "+e.name+"; correct the value, or make the column numeric")
	}
	return out[:len(dst)], f, nil
}

func isZero(plain []byte) bool {
	rest := bytes.TrimLeft(plain, "-0.")
	return len(rest) == 0 || rest[0] == 'e'
}

func (e *floatEncoder) special(text []byte, problem numtext.Problem) (float64, *record.Fault) {
	trimmed := ascii.Trim(text)
	switch unsigned, negative := cutSign(trimmed); {
	case ascii.Is(trimmed, "nan"):
		return quietNaN, nil
	case isInfinity(unsigned) && negative:
		return math.Inf(-1), nil
	case isInfinity(unsigned):
		return math.Inf(1), nil
	case otherFloat.Match(trimmed) && !foreignPoint(text, e.mark):
		return 0, Undecided
	}
	return 0, notNumber(text, problem, e.mark, e.name)
}

func (e *floatEncoder) put(dst []byte, f float64) []byte {
	if e.bits == 32 {
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f))
}

func (e *floatEncoder) Binary(dst, text []byte) ([]byte, *record.Fault) {
	dst, f, fault := e.parse(dst, text)
	if fault != nil {
		return dst, fault
	}
	return e.put(dst, f), nil
}

func (e *floatEncoder) Text(dst, text []byte) ([]byte, *record.Fault) {
	return numberText(e, dst, text, e.mark, numtext.Normalize)
}

func (e *floatEncoder) Key(dst, text []byte) ([]byte, bool) {
	dst, f, fault := e.parse(dst, text)
	if fault != nil {
		return dst, false
	}
	if f == 0 {
		f = 0 // -0 equals 0
	}
	return e.put(dst, f), true
}
