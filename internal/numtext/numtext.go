// Package numtext rewrites numbers as people spell them into the one spelling
// that programs read, without allocating and without guessing at a comma.
package numtext

import (
	"bytes"

	"loader/internal/ascii"
)

// Problem is the reason why a text was not read.
type Problem uint8

// The Problems. OK means none.
const (
	OK         Problem = iota
	NotNumber          // which includes NaN, Infinity and 0x1F
	NeedsMark          // has a comma or groups of digits, and no mark is set
	Misgrouped         // has a separator where the mark allows none
	// Those of whole numbers.
	Fraction // 2.5
	Rounded  // 2.34567E+11
)

// Explain gives the cause of a Problem and what to do about it, as the rest of
// a sentence that begins with the value.
func (p Problem) Explain(mark byte) string {
	switch p {
	case NeedsMark:
		return "has a separator that could mark decimals or thousands; set DecimalMark to ',' or '.'"
	case Misgrouped:
		return "is not a number with DecimalMark '" + string(rune(mark)) + "', since its other separators do not group thousands; correct the value or DecimalMark"
	case Fraction:
		return "has a fraction, and the column takes whole numbers; correct the value, or make the column numeric"
	case Rounded:
		return "may have lost its last digits, as a spreadsheet drops them from twelve digits on; export the number in full"
	default:
		return "is not a number; correct the value"
	}
}

// Respell is Normalize or Whole.
type Respell func(dst, text []byte, mark byte) ([]byte, Problem)

// Normalize appends text as [-]digits[.digits][e[-]digits], keeping every digit
// that it has. mark is the decimal mark: '.', ',' or 0. With 0, only plain
// numbers are read. With a mark, the digits before it may be grouped by the
// other mark, a space or an apostrophe. A negative number may also be written
// (1) or 1-. On a Problem, dst keeps its old length.
func Normalize(dst, text []byte, mark byte) ([]byte, Problem) {
	text, negative := cutSign(ascii.Trim(text))
	out := dst
	if negative {
		out = append(out, '-')
	}

	whole := wholeLength(text, mark)
	start := len(out)
	out, sound := appendWhole(out, text[:whole])
	comma := !sound && bytes.IndexByte(text[:whole], ',') >= 0
	grouped := len(out)-start != whole
	text = text[whole:]

	var fraction []byte
	if len(text) > 0 && text[0] == point(mark) {
		n := 1 + digitCount(text[1:])
		fraction, text = text[1:n], text[n:]
	}
	if whole == 0 {
		if len(fraction) == 0 {
			return dst, leftover(text, mark)
		}
		out = append(out, '0')
	}
	if len(fraction) > 0 {
		out = append(append(out, '.'), fraction...)
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		out, text = appendSign(append(out, 'e'), text[1:])
		if len(text) == 0 || digitCount(text) != len(text) {
			return dst, NotNumber
		}
		out, text = append(out, text...), nil
	}
	switch {
	case len(text) > 0:
		return dst, leftover(text, mark)
	case mark == 0 && grouped && (sound || comma):
		return dst, NeedsMark
	case mark == 0 && grouped:
		return dst, NotNumber
	case !sound:
		return dst, Misgrouped
	}
	return out, OK
}

// PointCouldGroup reports whether text is a number such as 1.500, whose point
// would set off thousands if the decimal mark were a comma.
func PointCouldGroup(text []byte) bool {
	text, _ = cutSign(ascii.Trim(text))
	n := digitCount(text)
	return n >= 1 && n <= 3 && len(text) == n+4 && text[0] != '0' && text[n] == '.' && digitCount(text[n+1:]) == 3
}

func point(mark byte) byte {
	if mark == 0 {
		return '.'
	}
	return mark
}

func digitCount(text []byte) int {
	for i, c := range text {
		if c-'0' > 9 {
			return i
		}
	}
	return len(text)
}

// minusSign is Unicode's, which some locales write.
const minusSign = "\u2212"

// cutSign takes off one sign, in any of its spellings.
func cutSign(text []byte) (rest []byte, negative bool) {
	switch last := len(text) - 1; {
	case last < 1:
	case text[0] == '-' || text[0] == '+':
		return text[1:], text[0] == '-'
	case text[0] == minusSign[0] && bytes.HasPrefix(text, []byte(minusSign)):
		return text[len(minusSign):], true
	case text[last] == '-':
		return text[:last], true
	case text[0] == '(' && text[last] == ')':
		return ascii.Trim(text[1:last]), true
	}
	return text, false
}

func appendSign(dst, text []byte) (out, rest []byte) {
	switch {
	case len(text) > 0 && text[0] == '-':
		return append(dst, '-'), text[1:]
	case len(text) > 0 && text[0] == '+':
		return dst, text[1:]
	}
	return dst, text
}

// separatorLength measures the group separator at the start of text, if any.
func separatorLength(text []byte, mark byte) int {
	if len(text) == 0 || text[0] == point(mark) {
		return 0
	}
	for _, separator := range [...]string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"} {
		if len(text) >= len(separator) && string(text[:len(separator)]) == separator {
			return len(separator)
		}
	}
	return 0
}

// wholeLength measures the digits before the decimal mark, with their separators.
func wholeLength(text []byte, mark byte) int {
	n := digitCount(text)
	for n > 0 {
		separator := separatorLength(text[n:], mark)
		digits := digitCount(text[n+separator:])
		if digits == 0 {
			break
		}
		n += separator + digits
	}
	return n
}

// appendWhole appends the digits alone. They are sound if one separator groups
// them in threes or, as in India, in twos before the last three.
func appendWhole(dst, whole []byte) (out []byte, sound bool) {
	first := digitCount(whole)
	dst = append(dst, whole[:first]...)
	if first == len(whole) {
		return dst, true
	}
	rest := whole[first:]
	separator := rest[:bytes.IndexAny(rest, "0123456789")]
	size := 0
	for len(rest) > 0 {
		var found bool
		if rest, found = bytes.CutPrefix(rest, separator); !found {
			return dst, false
		}
		n := digitCount(rest)
		dst, rest = append(dst, rest[:n]...), rest[n:]
		if size == 0 {
			size = n
		}
		if len(rest) == 0 && n != 3 || len(rest) > 0 && n != size {
			return dst, false
		}
	}
	return dst, whole[0] != '0' && first <= size && (size == 3 || size == 2)
}

// leftover names the Problem of a number that is followed by rest.
func leftover(rest []byte, mark byte) Problem {
	if len(bytes.Trim(rest, "0123456789.,")) > 0 || !bytes.ContainsAny(rest, "0123456789") {
		return NotNumber
	}
	if mark == 0 {
		return NeedsMark
	}
	return Misgrouped
}
