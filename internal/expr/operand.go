package expr

import (
	"bytes"
	"cmp"
	"fmt"

	"loader/internal/datefmt"
	"loader/internal/numtext"
	"loader/internal/record"
)

// kind decides how an operand compares.
type kind int

const (
	nullKind kind = iota
	textKind
	numberKind
	momentKind
	testKind
)

// The ways to evaluate an operand. NULL is nil, or false beside the value.
type (
	textFunc   func(*Env) []byte
	numberFunc func(*Env) (decimal, bool)
	momentFunc func(*Env) (datefmt.Value, bool)
)

// Operand is a compiled value. The zero Operand is NULL. It is safe for concurrent use.
type Operand struct {
	kind kind
	// column describes what text gives. Its Name is the field to blame for a fault.
	column record.Column
	// field is one more than the index of the field that text gives unchanged, or 0.
	field int
	// constant means that the record does not matter; written, that the value is known to be final too.
	constant, written bool
	// weight counts the operations that one evaluation takes.
	weight int

	text textFunc
	// These are set where they are better than reading text.
	number numberFunc
	moment momentFunc
	test   Test
}

// Field is the field at index of each record. A VARDATE gives its text as
// FORMATOUT says, and in ISO form without one.
func Field(index int, column record.Column) (Operand, error) {
	o := Operand{kind: textKind, column: column, field: index + 1, weight: 1, text: func(e *Env) []byte { return e.fields[index] }}
	switch column.Type.Name {
	case "BYTEINT", "SMALLINT", "INTEGER", "BIGINT", "DECIMAL", "NUMBER", "FLOAT":
		o.kind = numberKind
	case "ANSIDATE", "INTDATE", "TIME", "TIMESTAMP":
		o.kind = momentKind
	case "VARDATE":
		return reformat(o, column.Type)
	}
	return o, nil
}

// Input is text that a run supplies, such as a saved value; nil is NULL.
func Input(text *string) Operand {
	if text == nil {
		return Operand{}
	}
	value := append([]byte{}, *text...)
	return Operand{kind: textKind, constant: true, weight: 1, text: func(*Env) []byte { return value }}
}

// Field returns the index of the field that the operand is, if it is just that.
func (o Operand) Field() (index int, plain bool) { return o.field - 1, o.field > 0 }

// Column describes the operand's values as a column of the given name.
func (o Operand) Column(name string) record.Column {
	o.column.Name = name
	return o.column
}

// Text evaluates the operand: nil is NULL. The text lasts until the Env is reset.
func (o *Operand) Text(e *Env) []byte {
	switch {
	case o.field > 0:
		return e.fields[o.field-1]
	case o.text == nil:
		return nil
	}
	return o.text(e)
}

func numeric(number numberFunc) Operand {
	return Operand{
		kind: numberKind, number: number, text: spellNumber(number, '.'),
		column: record.Column{Type: record.Type{Name: "NUMBER"}, Spelling: record.Spelling{DecimalMark: '.'}},
	}
}

func spellNumber(number numberFunc, mark byte) textFunc {
	return func(e *Env) []byte {
		d, ok := number(e)
		if !ok {
			return nil
		}
		start := len(e.made)
		e.made = d.append(e.made, mark)
		return e.since(start)
	}
}

func (o Operand) asNumber() numberFunc {
	if o.number != nil {
		return o.number
	}
	name, mark := o.column.Name, o.column.Spelling.DecimalMark
	return func(e *Env) (decimal, bool) {
		text := o.Text(e)
		if text == nil || o.column.Spelling.MeansNull(text) {
			return decimal{}, false
		}
		start := len(e.made)
		made, problem := numtext.Normalize(e.made, text, mark)
		if o.column.Spelling.PointMayGroup && numtext.PointCouldGroup(text) {
			problem = numtext.NeedsMark
		}
		e.made = made[:start]
		if problem != numtext.OK {
			e.fail(name, codeBadText, record.Show(text)+" "+problem.Explain(mark))
			return decimal{}, false
		}
		d, ok := parseDecimal(made[start:])
		if !ok {
			e.fail(name, codeOutOfRange, fmt.Sprintf("%s has more than %d digits", record.Show(text), maxDigits))
		}
		return d, ok
	}
}

// asMoment reads the operand by format, which it must then fit, or else by its own spelling.
func (o Operand) asMoment(format string) (momentFunc, error) {
	if o.moment != nil && format == "" {
		return o.moment, nil
	}
	spelling := o.column.Spelling
	parser, err := datefmt.NewParser(cmp.Or(format, spelling.DateFormat), format != "" || spelling.StrictDate)
	if err != nil {
		return nil, err
	}
	return func(e *Env) (datefmt.Value, bool) {
		text := bytes.TrimSpace(o.Text(e))
		if len(text) == 0 || spelling.MeansNull(text) { // a blank is how fixed-width files spell a missing date
			return datefmt.Value{}, false
		}
		v, problem := parser.Parse(text)
		if problem != datefmt.OK {
			e.fail(o.column.Name, problem.Code(), record.Show(text)+" "+parser.Explain(problem))
		}
		return v, problem == datefmt.OK
	}, nil
}

// temporal spells a moment by format, or in ISO form if that is nil.
func temporal(moment momentFunc, format *datefmt.Format, column record.Column) Operand {
	column.Spelling.DateFormat, column.Spelling.StrictDate = "", format != nil
	if format != nil {
		column.Spelling.DateFormat = format.String()
	}
	return Operand{kind: momentKind, column: column, moment: moment, weight: 1, text: func(e *Env) []byte {
		v, ok := moment(e)
		start := len(e.made)
		switch {
		case !ok:
			return nil
		case format == nil:
			e.made = v.AppendISO(e.made)
		case format.HasDate() && !v.HasDate:
			e.fail(column.Name, codeBadDate, "a time has no date for FORMATOUT to write")
		default:
			e.made = format.Append(e.made, v)
		}
		return e.since(start)
	}}
}

// reformat reads o by a VARDATE's FormatIn and spells it by its FormatOut.
func reformat(o Operand, t record.Type) (Operand, error) {
	moment, err := o.asMoment(t.FormatIn)
	if err != nil {
		return Operand{}, fmt.Errorf("FORMATIN: %w", err) //nolint:misspell // a keyword
	}
	var format *datefmt.Format
	if t.FormatOut != "" {
		if format, err = datefmt.Compile(t.FormatOut); err != nil {
			return Operand{}, fmt.Errorf("FORMATOUT: %w", err)
		}
	}
	// The result is spelled anew, and may be longer than the field was.
	widest := datefmt.Value{Year: 2000, Month: 9, Day: 27, Hour: 12, Digits: 9, HasDate: true}
	if in, err := datefmt.Compile(t.FormatIn); err == nil {
		widest.HasDate, widest.HasTime, widest.HasOffset = in.HasDate(), in.HasTime(), in.HasZone()
	}
	sample := widest.AppendISO(nil)
	if format != nil {
		sample = format.Append(nil, widest)
	}
	if t.FormatIn = t.FormatOut; t.Length > 0 {
		t.Length = max(t.Length, len(sample))
	}
	column := o.column
	column.Type = t
	return temporal(moment, format, column), nil
}
