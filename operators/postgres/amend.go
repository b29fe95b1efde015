package postgres

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/record"
	"loader/internal/sqltext"
)

// Teradata converts text wherever it meets another type, and PostgreSQL only a
// bare parameter. These are the changes that close the gap.

var (
	parameterNumber = regexp.MustCompile(`\$(\d+)`)
	// Type names are the same in every language of the server's messages.
	mentionsText = regexp.MustCompile(`\b(text|character)\b`)
)

// amend makes one change that may answer the server's complaint, and reports whether it found any.
func (d *draft) amend(refusal *pgconn.PgError) bool {
	switch refusal.Code {
	case codeUntypedParameter: // as in ":a IS NULL"
		match := parameterNumber.FindStringSubmatch(refusal.Message)
		return d.retype(pgtype.TextOID, func(i int) bool { return match != nil && match[1] == strconv.Itoa(i+1) })
	case codeAmbiguousFunction: // as in ":a * :b"
		operands := d.operands(refusal.Position)
		return d.retype(pgtype.NumericOID, func(i int) bool { return d.inArithmetic(i) && slices.Contains(operands, i) })
	case codeUndefinedFunction, codeTypeMismatch:
		if refusal.Code == codeUndefinedFunction && d.makeWhole(refusal.Position) {
			return true
		}
		if d.source == nil || !mentionsText.MatchString(refusal.Message) {
			return false
		}
		if tidier := d.TakeTidies(true); tidier.Text != d.Text { // as in "id = TRIM(:id)"
			d.Statement = tidier
			return true
		}
		value, found := d.valueAt(refusal.Position)
		found = found && refusal.Code == codeTypeMismatch
		if found && len(d.fieldsIn(value)) > 0 {
			return d.convert(value)
		}
		return d.typeByName() || found && d.convert(value)
	}
	return false
}

func (d *draft) retype(oid uint32, chosen func(field int) bool) (changed bool) {
	for i := range d.oids {
		if d.oids[i] == 0 && chosen(i) {
			d.oids[i], changed = oid, true
		}
	}
	return changed
}

var (
	leftOperand  = regexp.MustCompile(`\$(\d+)[\s)]*$`)
	rightOperand = regexp.MustCompile(`^[-+*/][\s(]*\$(\d+)`)
)

// around cuts the numbered text at a position that the server reports: in characters, from 1.
func (d *draft) around(position int32) (before, after string) {
	sent := []rune(numbered(d.Statement))
	at := min(max(int(position)-1, 0), len(sent))
	return string(sent[:at]), string(sent[at:])
}

// operands lists the fields beside the operator at a position.
func (d *draft) operands(position int32) (fields []int) {
	before, after := d.around(position)
	for _, match := range [][]string{leftOperand.FindStringSubmatch(before), rightOperand.FindStringSubmatch(after)} {
		if match == nil {
			continue
		}
		if n, _ := strconv.Atoi(match[1]); 1 <= n && n <= len(d.oids) {
			fields = append(fields, n-1)
		}
	}
	return fields
}

// makeWhole takes back the guess that a field is numeric, beside an operator that has no such form, as in "day + :n".
func (d *draft) makeWhole(position int32) (changed bool) {
	for _, i := range d.operands(position) {
		if d.oids[i] == pgtype.NumericOID {
			d.oids[i], changed = pgtype.Int4OID, true
		}
	}
	return changed
}

// typeByName is for fields in a subquery, as in "FROM (VALUES (:id)) s", that are named like the target's columns.
func (d *draft) typeByName() (changed bool) {
	if d.target == nil || d.Simple != nil {
		return false
	}
	values := d.Values()
	for i, field := range d.Fields {
		stored := slices.ContainsFunc(values, func(v sqltext.Value) bool { return v.Holds(field.Start) })
		if col := d.target.columnLike(field.Name); col != nil && d.oids[i] == 0 && !stored {
			d.oids[i], changed = col.typ.OID, true
		}
	}
	return changed
}

// valueAt finds the stored value at a position.
func (d *draft) valueAt(position int32) (sqltext.Value, bool) {
	before, after := d.around(position)
	sent := d.Statement
	sent.Text = before + after
	i, values := slices.IndexFunc(sent.Values(), func(v sqltext.Value) bool { return v.Holds(len(before)) }), d.Values()
	if i < 0 || i >= len(values) {
		return sqltext.Value{}, false
	}
	return values[i], true
}

func (d *draft) fieldsIn(value sqltext.Value) []sqltext.Field {
	return slices.DeleteFunc(slices.Clone(d.Fields), func(f sqltext.Field) bool { return !value.Holds(f.Start) })
}

// convert has the server read a text expression as its column would.
func (d *draft) convert(value sqltext.Value) bool {
	col := d.target.receiver(value)
	// Each value needs this at most once.
	if d.converted++; col == nil || d.converted > len(d.Values()) {
		return false
	}
	var spelling record.Spelling
	for _, field := range d.fieldsIn(value) {
		own := d.source(field).Spelling
		if own.DecimalMark == ',' {
			spelling.DecimalMark = ','
		}
		spelling.PointMayGroup = spelling.PointMayGroup || own.PointMayGroup
		spelling.DateFormat, spelling.Binary = cmp.Or(spelling.DateFormat, own.DateFormat), cmp.Or(spelling.Binary, own.Binary)
	}
	wrap := textConversion(col, spelling)
	if wrap != nil {
		d.Statement = d.Replace(value, wrap)
	}
	return wrap != nil
}

// widen gives a field that the server took for an integer, as in ":cents / 100"
// or "NULLIF(:amount, 0)", the type of the wider column that it is stored in.
func (d *draft) widen(ctx context.Context, c *conn, understood described) (described, error) {
	changed := false
	for _, value := range d.Values() {
		col := d.target.receiver(value)
		if col == nil || !slices.Contains([]uint32{pgtype.Int8OID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID}, col.typ.OID) {
			continue
		}
		changed = d.retype(col.typ.OID, func(i int) bool {
			field, oid := d.Fields[i], understood.ParamOIDs[i]
			return value.Holds(field.Start) && (oid == pgtype.Int2OID || oid == pgtype.Int4OID) &&
				(d.inArithmetic(i) || opensConditional.MatchString(d.Text[value.Start:field.Start]))
		}) || changed
	}
	if !changed {
		return understood, nil
	}
	wider, err := d.prepare(ctx, c)
	if strings.HasPrefix(sqlState(err), "42") { // it must be an integer, as in "day + :n"
		return understood, nil
	}
	return wider, err
}

var opensConditional = regexp.MustCompile(`(?i)\b(nullif|coalesce|greatest|least)\s*\(\s*$`)

// inArithmetic reports whether a field is an operand of + - * or /, with no cast of its own.
func (d *draft) inArithmetic(field int) bool {
	const signs, blanks = "+-*/", " \t\r\n"
	before := strings.TrimRight(d.Text[:d.Fields[field].Start], blanks+"(")
	after := strings.TrimLeft(d.Text[d.Fields[field].End:], blanks)
	if strings.HasPrefix(after, "::") {
		return false
	}
	if strings.HasSuffix(strings.TrimRight(d.Text[:d.Fields[field].Start], blanks), "(") {
		after = strings.TrimLeft(strings.TrimPrefix(after, ")"), blanks)
	}
	return before != "" && strings.Contains(signs, before[len(before)-1:]) || after != "" && strings.Contains(signs, after[:1])
}
