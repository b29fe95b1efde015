package record

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"loader/internal/ascii"
)

// Escaping is a Writer that puts an apostrophe before each name and value that
// a spreadsheet would run as a formula.
type Escaping struct {
	Writer
	// InHead and InRecords count the apostrophes written.
	InHead, InRecords int64
	fields            [][]byte
}

// NewEscaping is NewWriter for a file that a spreadsheet may open.
func NewEscaping(columns []Column, o Options) (e *Escaping, err error) {
	e, columns, o.ColumnNulls = &Escaping{}, slices.Clone(columns), maps.Clone(o.ColumnNulls)
	for i, column := range columns {
		if o.Kind != CSV || !isFormula([]byte(column.Name)) {
			continue
		}
		columns[i].Name = "'" + column.Name
		e.InHead++
		for name, null := range o.ColumnNulls {
			if strings.EqualFold(name, column.Name) {
				delete(o.ColumnNulls, name)
				o.ColumnNulls[columns[i].Name] = null
			}
		}
	}
	e.Writer, err = NewWriter(columns, o)
	return e, err
}

// Append leaves fields as they are, since other targets may share them.
func (e *Escaping) Append(dst []byte, fields [][]byte) ([]byte, *Fault) {
	var escaped int64
	for i, value := range fields {
		if len(value) < 2 || !beginsFormula[value[0]] || !isFormula(value) {
			continue
		}
		if escaped++; escaped == 1 {
			e.fields = append(e.fields[:0], fields...)
		}
		e.fields[i] = append([]byte{'\''}, value...)
	}
	if escaped == 0 {
		return e.Writer.Append(dst, fields)
	}
	dst, fault := e.Writer.Append(dst, e.fields)
	if fault == nil {
		e.InRecords += escaped
	}
	return dst, fault
}

// unseen is what a spreadsheet may pass over at the start of a field.
const unseen = " \t\r\n\""

var (
	// wideSigns act as the plain ones in East Asian spreadsheets.
	wideSigns     = strings.NewReplacer("＝", "=", "＋", "+", "－", "-", "＠", "@", "（", "(")
	beginsFormula = func() (first [256]bool) {
		for _, b := range []byte("=+-@" + unseen + "＝"[:1]) {
			first[b] = true
		}
		return first
	}()
)

const (
	numberShape  = `(?:\d[\d.,]*|\.\d+)(?:[eE][-+]?\d+)?`
	cellShape    = `\$?[A-Za-z]{1,3}\$?\d+`
	operandShape = `(?:` + numberShape + `|` + cellShape + `(?::` + cellShape + `)?|"[^"]*")`
)

var (
	// calculation is made of nothing but operands and operators.
	calculation = regexp.MustCompile(`^[-+@\s(]*` + operandShape + `(?:[\s)%]*[-+*/^&=<>][-+=>\s(]*` + operandShape + `)*[\s)%]*$`)
	// reach is what lets a formula do harm, wherever it stands: a call, a program, another sheet or file, or a sum of names.
	reach = regexp.MustCompile(`[\pL_][\w.]*\(|(?:^|[-+*/^&=<>@(,;])\s*[\pL_][\w.]*\s+\(|\pL\s+\([^)]*(?:"|&|` + cellShape + `)` +
		`|\|(?:\S*|\s*'[^']*')\s*!|\w\||[\w'\]]![\w$]|^[-+\s]*['\[{]|[\w)"][+*^&=<>][\w("]`)
)

// The kinds of harmless text that a byte can be part of.
const (
	inAmount = 1 << iota
	inPhone
	inHandle
)

var harmlessIn = func() (kinds [256]uint8) {
	for kind, members := range map[uint8]string{inAmount: "., %", inPhone: " -./()", inHandle: "abcdefghijklmnopqrstuvwxyz_"} {
		for _, b := range []byte("0123456789" + members) {
			kinds[b] |= kind
		}
	}
	return kinds
}()

// isFormula takes any text after =. After +, - or @ it takes what calculates or
// calls, and so not a number, a phone number, a list's item or a user's handle.
func isFormula(value []byte) bool {
	if len(value) < 2 {
		return false
	}
	sign, rest := value[0], value[1:]
	if sign != '+' && sign != '-' && sign != '@' {
		value = bytes.TrimLeft(value, unseen)
		if first, _ := utf8.DecodeRune(value); strings.ContainsRune("＝＋－＠", first) {
			value = []byte(wideSigns.Replace(string(value)))
		}
		return len(value) > 1 && (value[0] == '=' || strings.IndexByte("+-@", value[0]) >= 0 && isFormula(value))
	}
	kinds := uint8(inAmount | inPhone | inHandle)
	for _, b := range rest {
		kinds &= harmlessIn[b]
	}
	switch {
	case sign != '@' && (kinds&inAmount != 0 || hasOnlyExponent(rest)),
		sign == '+' && kinds&inPhone != 0 && isDiallable(rest),
		sign == '@' && kinds&inHandle != 0 && rest[0] >= 'a':
		return false
	}
	return calculation.Match(rest) || reach.Match(rest)
}

// hasOnlyExponent reports whether text is an amount but for its exponent.
func hasOnlyExponent(text []byte) bool {
	for i, b := range text {
		exponent := i > 0 && (ascii.Lower(b) == 'e' || (b == '+' || b == '-') && ascii.Lower(text[i-1]) == 'e')
		if harmlessIn[b]&inAmount == 0 && !exponent {
			return false
		}
	}
	return true
}

// isDiallable tells a phone number from a subtraction such as +5-3.
func isDiallable(text []byte) bool {
	const fewestDigits = 7
	digits := 0
	for i := 0; i < len(text) && digits < fewestDigits; i++ {
		if ascii.IsDigit(text[i]) {
			digits++
		}
	}
	return digits == fewestDigits
}
