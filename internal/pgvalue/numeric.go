package pgvalue

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/ascii"
	"loader/internal/numtext"
	"loader/internal/record"
)

// A binary numeric is four 16-bit words (count, weight, sign, scale) and then
// count digits in base 10,000, the first of which is worth 10,000^weight.
const (
	numericHeader   = 8
	numericNegative = 0x4000
	numericNaN      = 0xc000
	largestWeight   = 0x7fff
	largestScale    = 0x3fff
	// Versions differ on an exponent of exactly this size, and refuse larger ones.
	largestExponent = 1<<30 - 1
)

// modifierBase is what the server adds to the modifiers of numeric and character types.
const modifierBase = 4

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
}

type numericEncoder struct {
	native
	name             string
	limited          bool
	precision, scale int
	mark, point      byte
	// Binary's fast path takes at most so many digits before and after the
	// point. Such values need no rounding and cannot overflow.
	wholeLimit, fractionLimit int
}

func newNumeric(modifier int32, mark byte) *numericEncoder {
	e := &numericEncoder{native: native{pgtype.NumericOID}, name: "numeric", mark: mark, point: decimalPoint(mark), wholeLimit: 16, fractionLimit: 8}
	if modifier >= modifierBase {
		packed := int(modifier - modifierBase)
		e.limited, e.precision, e.scale = true, packed>>16, (packed&0x7ff^0x400)-0x400
		e.name = fmt.Sprintf("numeric(%d,%d)", e.precision, e.scale)
		e.wholeLimit, e.fractionLimit = 0, min(e.scale, 8)
		if e.scale >= 0 && e.scale <= e.precision {
			e.wholeLimit = min(e.precision-e.scale, 16)
		}
	}
	return e
}

func (e *numericEncoder) Binary(dst, text []byte) ([]byte, *record.Fault) {
	whole := text
	var sign uint64
	if len(whole) > 0 && whole[0] == '-' {
		sign, whole = numericNegative, whole[1:]
	}
	// The point is most often where the column's scale puts it.
	at := len(whole) - 1 - e.scale
	if uint(at) >= uint(len(whole)) || whole[at] != e.point {
		at = bytes.IndexByte(whole, e.point)
	}
	var fraction, upper eight
	scale := 0
	if at >= 0 {
		if scale = len(whole) - 1 - at; scale == 0 || scale > e.fractionLimit {
			return e.general(dst, text)
		}
		fraction, whole = loadEight(whole[at+1:])>>((64-8*scale)&63), whole[:at]
	}
	if len(whole) == 0 || len(whole) > e.wholeLimit {
		return e.general(dst, text)
	}
	if n := len(whole) - 8; n > 0 {
		upper, whole = loadEight(whole[:n]), whole[n:]
	}
	lower := loadEight(whole)
	if !lower.allDigits() || !fraction.allDigits() || !upper.allDigits() {
		return e.general(dst, text)
	}
	if e.limited {
		scale = e.scale
	}
	// Four digits of base 10,000 fit a word, whose zero digits are then cut off both ends.
	digits := lower.halves()<<32 | fraction.halves()
	if upper != 0 {
		return appendLarge(dst, upper.halves(), digits, sign, scale), nil
	}
	if digits == 0 {
		return binary.BigEndian.AppendUint64(dst, uint64(scale)), nil
	}
	leading := bits.LeadingZeros64(digits) / 16
	count := 4 - leading - bits.TrailingZeros64(digits)/16
	end := len(dst) + numericHeader + 2*count
	dst = binary.BigEndian.AppendUint64(dst, header(count, 1-leading, sign, scale))
	return binary.BigEndian.AppendUint64(dst, digits<<(16*leading&63))[:end], nil
}

func header(count, weight int, sign uint64, scale int) uint64 {
	return uint64(count)<<48 | uint64(uint16(weight))<<32 | sign<<16 | uint64(scale)
}

// appendLarge takes six digits of base 10,000, the last two being the fraction.
func appendLarge(dst []byte, firstTwo, lastFour, sign uint64, scale int) []byte {
	var buffer [12]byte
	binary.BigEndian.PutUint32(buffer[:], uint32(firstTwo))
	binary.BigEndian.PutUint64(buffer[4:], lastFour)
	digits, weight := buffer[:], 3
	if firstTwo>>16 == 0 {
		digits, weight = digits[2:], 2
	}
	for digits[len(digits)-1]|digits[len(digits)-2] == 0 {
		digits = digits[:len(digits)-2]
	}
	return append(binary.BigEndian.AppendUint64(dst, header(len(digits)/2, weight, sign, scale)), digits...)
}

// decimal is the number 0.digits times 10^point. Its digits are ASCII, with no
// zero at either end.
type decimal struct {
	digits []byte
	point  int
}

// splitDecimal reads normalised, unsigned text, and overwrites it.
func splitDecimal(plain []byte) (d decimal, scale, exponent int) {
	if at := bytes.IndexByte(plain, 'e'); at >= 0 {
		digits, negative := cutSign(plain[at+1:])
		for _, c := range digits {
			exponent = min(exponent*10+int(c-'0'), largestExponent+1)
		}
		if negative {
			exponent = -exponent
		}
		plain = plain[:at]
	}
	if at := bytes.IndexByte(plain, '.'); at >= 0 {
		scale = len(plain) - at - 1
		plain = dropScratch(plain, at, at+1)
	}
	plain = bytes.TrimLeft(plain, "0")
	return decimal{bytes.TrimRight(plain, "0"), len(plain) - scale + exponent}, max(scale-exponent, 0), exponent
}

// round rounds half away from zero.
func (d *decimal) round(scale int) {
	keep := d.point + scale
	switch {
	case keep >= len(d.digits):
	case keep < 0:
		d.digits = nil
	case d.digits[keep] < '5':
		d.digits = bytes.TrimRight(d.digits[:keep], "0")
	default:
		if kept := bytes.TrimRight(d.digits[:keep], "9"); len(kept) > 0 {
			kept[len(kept)-1]++
			d.digits = kept
		} else {
			d.digits = append(d.digits[:0], '1')
			d.point++
		}
	}
}

func (d *decimal) weight() int { return (d.point - 1) >> 2 }

func (d *decimal) appendBinary(dst []byte, sign uint64, scale int) []byte {
	if len(d.digits) == 0 {
		return binary.BigEndian.AppendUint64(dst, uint64(scale))
	}
	padding := 4*(d.weight()+1) - d.point
	dst = binary.BigEndian.AppendUint64(dst, header((padding+len(d.digits)+3)/4, d.weight(), sign, scale))
	for at := -padding; at < len(d.digits); at += 4 {
		var digit uint16
		for i := at; i < at+4; i++ {
			if digit *= 10; i >= 0 && i < len(d.digits) {
				digit += uint16(d.digits[i] - '0')
			}
		}
		dst = binary.BigEndian.AppendUint16(dst, digit)
	}
	return dst
}

func (e *numericEncoder) general(dst, text []byte) ([]byte, *record.Fault) {
	out, problem := numtext.Normalize(dst, text, e.mark)
	if problem != numtext.OK {
		return e.special(dst, text, problem)
	}
	plain, negative := cutSign(out[len(dst):])
	d, scale, exponent := splitDecimal(plain)
	if e.limited {
		d.round(e.scale)
		scale = max(e.scale, 0)
	}
	switch size := max(exponent, -exponent); {
	case size == largestExponent:
		return dst, Undecided
	case e.limited && len(d.digits) > 0 && d.point > e.precision-e.scale:
		return dst, refuse(outOfRange, text, fmt.Sprintf("does not fit %s, whose values must round to less than 10^%d; correct the value or widen the column", e.name, e.precision-e.scale))
	case size > largestExponent || scale > largestScale || len(d.digits) > 0 && d.weight() > largestWeight:
		return dst, refuse(outOfRange, text, "has more digits than type numeric can hold; correct the value")
	}
	var sign uint64
	if negative {
		sign = numericNegative
	}
	return dropScratch(d.appendBinary(out, sign, scale), len(dst), len(out)), nil
}

func (e *numericEncoder) special(dst, text []byte, problem numtext.Problem) ([]byte, *record.Fault) {
	trimmed := ascii.Trim(text)
	switch unsigned, _ := cutSign(trimmed); {
	case ascii.Is(trimmed, "nan"):
		return binary.BigEndian.AppendUint64(dst, header(0, 0, numericNaN, 0)), nil
	case isInfinity(unsigned) && e.limited:
		return dst, refuse(outOfRange, text, "does not fit "+e.name+", which holds only finite values; correct the value")
	case isInfinity(unsigned): // from version 14
		return dst, Undecided
	case problem == numtext.NotNumber && !foreignPoint(text, e.mark) && (otherNumeric.Match(trimmed) || newerInteger.Match(trimmed)):
		return dst, Undecided
	}
	return dst, notNumber(text, problem, e.mark, e.name)
}

func (e *numericEncoder) Text(dst, text []byte) ([]byte, *record.Fault) {
	return numberText(e, dst, text, e.mark, numtext.Normalize)
}

func (e *numericEncoder) Key(dst, text []byte) ([]byte, bool) {
	out, fault := e.Binary(dst, text)
	if fault != nil {
		return dst, false
	}
	clear(out[len(dst)+numericHeader-2:][:2]) // the scale: 1.0 equals 1.00
	return out, true
}
