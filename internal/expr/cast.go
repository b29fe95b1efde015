package expr

import (
	"fmt"
	"math"
	"math/big"
	"unicode/utf8"

	"loader/internal/datefmt"
	"loader/internal/numtext"
	"loader/internal/record"
)

// maxPadding bounds the length of a CAST to CHAR.
const maxPadding = 1 << 20

var integerRanges = map[string]int64{"BYTEINT": math.MaxInt8, "SMALLINT": math.MaxInt16, "INTEGER": math.MaxInt32, "BIGINT": math.MaxInt64}

func (c *Compiler) cast(n *Node) (o Operand) {
	from, to := c.terms(n.Args)[0], *n.Type
	if to.FormatIn != "" && to.Name != "VARDATE" && !isTemporal(to.Name) {
		c.Fail(n.At, "FORMAT goes only with a CAST to a date or time")
	}
	switch _, isInteger := integerRanges[to.Name]; {
	case isInteger, to.Name == "DECIMAL", to.Name == "NUMBER", to.Name == "FLOAT":
		o = c.castToNumber(from, to)
	case isTemporal(to.Name):
		o = c.castToMoment(from, to)
	case to.Name == "VARDATE":
		var err error
		if o, err = reformat(from.Operand, to); err != nil {
			c.Fail(n.At, err.Error())
		}
	case to.Name == "CHAR" && to.Length > maxPadding:
		c.Fail(n.At, fmt.Sprintf("a CAST to CHAR has a length of at most %d", maxPadding))
	case to.Name == "CHAR", to.Name == "VARCHAR":
		o = castToText(from, to)
	default:
		o = Operand{kind: textKind, column: record.Column{Name: from.column.Name, Type: to}, text: from.Text}
	}
	o.column.Absent, o.weight = false, weigh(from)
	return o
}

func isTemporal(name string) bool {
	return name == "ANSIDATE" || name == "INTDATE" || name == "TIME" || name == "TIMESTAMP"
}

func (c *Compiler) castToNumber(from term, to record.Type) Operand {
	number, name := c.numberOf(from), to.Name
	fit := func(d decimal) (decimal, bool) { return d, true }
	if most, isInteger := integerRanges[to.Name]; isInteger {
		if from.number == nil && from.column.Type.Name != "FLOAT" && !from.constant {
			number = unrounded(from.Operand, number)
		}
		greatest, least := decimal{small: most}, fromBig(big.NewInt(-most-1), 0)
		fit = func(d decimal) (decimal, bool) {
			d = d.truncate()
			return d, compareDecimals(d, greatest) <= 0 && (d.large == nil && d.small >= -most || compareDecimals(d, least) == 0)
		}
	} else if to.Length > 0 && to.Name != "FLOAT" {
		name = fmt.Sprintf("%s(%d,%d)", to.Name, to.Length, to.Scale)
		fit = func(d decimal) (decimal, bool) {
			d = d.round(to.Scale)
			return d, d.digits() <= to.Length
		}
	}
	o := numeric(func(e *Env) (decimal, bool) {
		d, ok := number(e)
		if !ok {
			return d, false
		}
		fitted, ok := fit(d)
		if !ok {
			e.fail(from.column.Name, codeOutOfRange, record.Show(d.append(nil, '.'))+" is out of range for "+name)
		}
		return fitted, ok
	})
	o.column.Name, o.column.Type = from.column.Name, to
	return o
}

// unrounded refuses text such as 2.34567E+11, as an integer column does.
func unrounded(o Operand, number numberFunc) numberFunc {
	return func(e *Env) (decimal, bool) {
		d, ok := number(e)
		if !ok || d.digits() <= numtext.ExactDigits {
			return d, ok
		}
		text := o.Text(e)
		if _, problem := numtext.Whole(e.made, text, o.column.Spelling.DecimalMark); problem == numtext.Rounded {
			e.fail(o.column.Name, codeBadText, record.Show(text)+" "+problem.Explain(0))
			return d, false
		}
		return d, true
	}
}

func (c *Compiler) castToMoment(from term, to record.Type) Operand {
	moment := c.momentOf(from, to.FormatIn)
	isTime, hasTime := to.Name == "TIME", to.Name == "TIME" || to.Name == "TIMESTAMP"
	to.FormatIn = ""
	return temporal(func(e *Env) (datefmt.Value, bool) {
		v, ok := moment(e)
		switch {
		case !ok:
		case isTime && !v.HasTime, !isTime && !v.HasDate:
			e.fail(from.column.Name, codeBadDate, record.Show(v.AppendISO(nil))+" cannot be cast to "+to.Name)
			return v, false
		case !hasTime:
			v = datefmt.Value{Year: v.Year, Month: v.Month, Day: v.Day, HasDate: true}
		default:
			const nanoDigits = 9
			v.HasDate, v.HasTime, v.Digits = !isTime, true, min(v.Digits, to.Length)
			v.Nanosecond -= v.Nanosecond % int(powers[nanoDigits-min(to.Length, nanoDigits)])
		}
		return v, ok
	}, nil, record.Column{Name: from.column.Name, Type: to, Spelling: from.column.Spelling})
}

// castToText counts characters, as SQL does, so that no character is cut in two.
func castToText(from term, to record.Type) Operand {
	column := record.Column{Name: from.column.Name, Type: to, Spelling: from.column.Spelling}
	column.Spelling.StrictDate = false
	pads := to.Name == "CHAR"
	return Operand{kind: textKind, column: column, text: func(e *Env) []byte {
		text := from.Text(e)
		if text == nil || to.Length == 0 || !pads && len(text) <= to.Length {
			return text
		}
		end, room := 0, to.Length
		for ; end < len(text) && room > 0; room-- {
			_, size := utf8.DecodeRune(text[end:])
			end += size
		}
		if !pads {
			return text[:end]
		}
		start := len(e.made)
		for e.made = append(e.made, text[:end]...); room > 0; room-- {
			e.made = append(e.made, ' ')
		}
		return e.since(start)
	}}
}
