package numtext

import (
	"bytes"
	"strconv"
)

// ExactDigits is the longest whole number that a spreadsheet writes in full.
const ExactDigits = 11

// Whole is Normalize for a whole number, which it appends as [-]digits. It
// reads 12.0 and 1e+06 too, but not what has a fraction or has lost digits.
func Whole(dst, text []byte, mark byte) ([]byte, Problem) {
	out, problem := Normalize(dst, text, mark)
	if problem != OK {
		return dst, problem
	}
	start := len(dst)
	if out[start] == '-' {
		start++
	}
	mantissa, exponent, _ := bytes.Cut(out[start:], []byte{'e'})
	whole, fraction, _ := bytes.Cut(mantissa, []byte{'.'})
	power := 0
	if len(exponent) > 0 {
		n, _ := strconv.ParseInt(string(exponent), 10, 24) // out of range, it gives the nearest bound
		power = int(n)
	}
	// The number is digits with so many zeros after it or, if negative, so many of its last digits after the point.
	digits, zeros := bytes.TrimLeft(append(whole, fraction...), "0"), power-len(fraction)
	switch {
	case len(digits) == 0:
		return append(out[:len(dst)], '0'), OK
	case zeros > 0 && len(digits)+zeros > ExactDigits:
		return dst, Rounded
	case len(digits)-len(bytes.TrimRight(digits, "0")) < -zeros:
		return dst, Fraction
	}
	out = append(out[:start], digits[:len(digits)+min(zeros, 0)]...)
	for range zeros {
		out = append(out, '0')
	}
	return out, OK
}
