package pgvalue

import (
	"bytes"
	"cmp"
	"regexp"

	"loader/internal/ascii"
	"loader/internal/numtext"
	"loader/internal/record"
)

// Spellings that some versions or builds of the server read and others do not.
var (
	newerInteger = regexp.MustCompile(`^[+-]?(\d+(_\d+)+|0[xX](_?[[:xdigit:]])+|0[oO](_?[0-7])+|0[bB](_?[01])+)$`)
	// Version 16 brought underscores, and stopped taking blanks in an exponent.
	otherNumeric = regexp.MustCompile(`^[+-]?(\d+(_\d+)*\.?|(\d+(_\d+)*)?\.\d+(_\d+)*)([eE][[:space:]]*[+-]?\d+(_\d+)*)?$`)
	// The C library decides on these.
	otherFloat = regexp.MustCompile(`^[+-]?(0[xX][[:xdigit:].]+([pP][+-]?\d+)?|(?i:nan)(\(\w*\))?)$`)
)

// notNumber words a numtext.Problem for a type.
func notNumber(text []byte, problem numtext.Problem, mark byte, typeName string) *record.Fault {
	if problem == numtext.NotNumber {
		return refuse(invalidText, text, "is not a number of type "+typeName+"; correct the value")
	}
	return refuse(invalidText, text, problem.Explain(mark))
}

// numberText is Text for the numeric types.
func numberText(e Encoder, dst, text []byte, mark byte, respell numtext.Respell) ([]byte, *record.Fault) {
	out, fault := e.Binary(dst, text)
	if fault != nil && fault != Undecided {
		return dst, fault
	}
	out, problem := respell(out[:len(dst)], text, mark)
	if problem != numtext.OK {
		return append(out, text...), nil
	}
	return out, nil
}

// foreignPoint says that the server would take a thousands separator in text
// for the decimal point.
func foreignPoint(text []byte, mark byte) bool {
	return mark == ',' && bytes.IndexByte(text, '.') >= 0
}

// pointWary is an Encoder of numbers under Spelling.PointMayGroup.
type pointWary struct{ Encoder }

func (e pointWary) Binary(dst, text []byte) ([]byte, *record.Fault) {
	if numtext.PointCouldGroup(text) {
		return dst, refuse(invalidText, text, numtext.NeedsMark.Explain(0))
	}
	return e.Encoder.Binary(dst, text)
}

func (e pointWary) Text(dst, text []byte) ([]byte, *record.Fault) {
	if numtext.PointCouldGroup(text) {
		return e.Binary(dst, text)
	}
	return e.Encoder.Text(dst, text)
}

// unwary returns an Encoder for the short cuts of Row, which take no number with three decimals unless that is the scale.
func unwary(e Encoder) Encoder {
	wary, ok := e.(pointWary)
	if numeric, isNumeric := wary.Encoder.(*numericEncoder); !ok || isNumeric && numeric.scale == 3 {
		return e
	}
	return wary.Encoder
}

func decimalPoint(mark byte) byte { return cmp.Or(mark, '.') }

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func isInfinity(unsigned []byte) bool { return ascii.Is(unsigned, "inf", "infinity") }

// MoneyOID is missing from pgtype.
const MoneyOID = 790

// moneyEncoder settles the separators, since the server skips a comma wherever
// it stands, and would read 1,5 as 15.
type moneyEncoder struct {
	opaque
	// mark is the input's; comma says that the server's is a comma.
	mark  byte
	comma bool
}

func (e moneyEncoder) Binary(dst, text []byte) ([]byte, *record.Fault) {
	out, fault := e.Text(dst, text)
	return undecided(out[:len(dst)], fault)
}

func (e moneyEncoder) Text(dst, text []byte) ([]byte, *record.Fault) {
	const figures = "0123456789.,"
	first, last := bytes.IndexAny(text, figures), bytes.LastIndexAny(text, figures)
	if first < 0 {
		return dst, notNumber(text, numtext.NotNumber, e.mark, "money")
	}
	mark := e.mark
	if mark == 0 && !e.comma && bytes.IndexByte(text[:first], '$') >= 0 {
		mark = '.' // as the server writes it: $1,234.50
	}
	out, problem := numtext.Normalize(append(dst, text[:first]...), text[first:last+1], mark)
	if problem != numtext.OK {
		return dst, notNumber(text, problem, mark, "money")
	}
	if point := bytes.IndexByte(out[len(dst):], '.'); point >= 0 && e.comma {
		out[len(dst)+point] = ','
	}
	return append(out, text[last+1:]...), nil
}
