package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/nearest"
	"loader/internal/pgvalue"
	"loader/internal/record"
	"loader/internal/sqltext"
	"loader/operators"
)

// param is a field converted to one type.
type param struct {
	// field indexes the row. It is -1 for a saved value, which is then constant.
	field    int
	constant []byte
	tidies   []sqltext.Tidy
	// flag means that the value is not the field, but whether the record lacks it.
	flag bool
	// emptyIsNull means that its type has no empty value.
	emptyIsNull bool
	// name is the column that receives it, if one does, and otherwise the field's.
	name     string
	typ      *dataType
	modifier int32
	spelling record.Spelling
	encoder  pgvalue.Encoder
	// first is the first statement that needs it.
	first int
	// required means that a NULL makes some statement fail.
	required bool
}

// text is what the param converts for a row, or nil for NULL.
func (p *param) text(row *operators.Row) []byte {
	text := p.constant
	switch {
	case p.flag && row.Missing[p.field]:
		return flagSet
	case p.flag:
		return flagClear
	case p.field >= 0:
		text = p.orNull(row.Fields[p.field])
	}
	for _, tidy := range p.tidies {
		text = p.orNull(tidy.Apply(text))
	}
	return text
}

func (p *param) orNull(text []byte) []byte {
	if len(text) == 0 && p.emptyIsNull || p.spelling.Nulls != "" && p.spelling.MeansNull(text) {
		return nil
	}
	return text
}

// readsMarker reports whether a NULL marker would pass for a value, as -999 would.
func (p *param) readsMarker() bool {
	for marker := range strings.Lines(p.spelling.Nulls) {
		if _, fault := p.encoder.Binary(nil, []byte(strings.TrimSuffix(marker, "\n"))); fault == nil {
			return true
		}
	}
	return false
}

func quickRow(params []*param) *pgvalue.Row {
	cells := make([]pgvalue.Cell, len(params))
	for i, p := range params {
		if p.field < 0 || p.flag || len(p.tidies) > 0 || p.readsMarker() {
			return nil
		}
		cells[i] = pgvalue.Cell{Field: p.field, Encoder: p.encoder, Required: p.required, EmptyIsNull: p.emptyIsNull}
	}
	return pgvalue.NewRow(cells)
}

// sameText reports whether two params read the same text of a row in the same way.
func (p *param) sameText(other *param) bool {
	return p.field >= 0 && p.field == other.field && p.flag == other.flag && p.spelling == other.spelling && slices.Equal(p.tidies, other.tidies)
}

// field finds a name in the row, or returns -1 for a saved value.
func (k *compiler) field(name string) (int, error) {
	if i, ok := flagged(k.columns, name); ok {
		return i, nil
	}
	i := slices.IndexFunc(k.columns, func(c operators.Column) bool { return c.Name == name })
	if i < 0 {
		i = slices.IndexFunc(k.columns, func(c operators.Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if i >= 0 && k.columns[i].Absent {
		return 0, fmt.Errorf("the statement uses :%s, which the input's header does not name; add the column to the file, or use $INSERT to give it its default", name)
	}
	if _, saved := k.saved[strings.ToLower(name)]; i >= 0 || saved {
		return i, nil
	}
	var names []string
	for _, column := range k.columns {
		names = append(names, column.Name)
	}
	return 0, operators.Refuse("no field or saved value is named %s%s", name, nearest.Hint(name, names))
}

// source is the column of the input that a field names; for a saved value, the zero Column.
func (k *compiler) source(field sqltext.Field) operators.Column {
	if i, err := k.field(field.Name); err == nil && i >= 0 {
		return k.columns[i]
	}
	return operators.Column{}
}

// assigned returns the column of a Simple statement's assignment, or nil.
func (s *statement) assigned(i int) *column {
	return s.table.receiver(sqltext.Value{Column: s.Simple.Assignments[i].Column, Index: i})
}

// receiver returns the column that a value is stored in, or nil. The table may be nil.
func (t *table) receiver(value sqltext.Value) *column {
	switch {
	case t == nil:
		return nil
	case value.Column != "":
		return t.column(value.Column)
	case value.Index < len(t.Columns):
		return t.Columns[value.Index]
	}
	return nil
}

// receivers gives, for each field, the column that it is fitted to before it is sent, or nil.
func (s *statement) receivers() []*column {
	receivers := make([]*column, len(s.Fields))
	if s.Simple != nil {
		for i, assignment := range s.Simple.Assignments {
			if assignment.Field >= 0 {
				receivers[assignment.Field] = s.assigned(i)
			}
		}
		return receivers
	}
	// Here a value may never be stored, so the server does the fitting. But
	// an interval's column says how to read it.
	for _, value := range s.Values() {
		i := slices.IndexFunc(s.Fields, func(f sqltext.Field) bool { return f.Start == value.Start && f.End == value.End })
		if col := s.table.receiver(value); i >= 0 && col != nil && col.typ.OID == pgtype.IntervalOID {
			receivers[i] = col
		}
	}
	return receivers
}

// bindFields gives each field of the statement its param, sharing those of earlier statements.
// The types are the server's, so a field in a cast has the cast's and not its column's.
func (k *compiler) bindFields(ctx context.Context, a *action, s *statement, oids []uint32) error {
	receivers, earlier := s.receivers(), a.params
	for i, field := range s.Fields {
		p, err := k.param(ctx, field, oids[i], cmp.Or(receivers[i], s.chosenFor(i)))
		if err != nil {
			return err
		}
		p.first = len(a.statements)
		shared := slices.IndexFunc(earlier, func(known *param) bool {
			return p.sameText(known) && known.typ.OID == p.typ.OID && known.modifier == p.modifier && known.name == p.name
		})
		if shared < 0 {
			shared, a.params = len(a.params), append(a.params, p)
		}
		s.params = append(s.params, shared)
		if col := receivers[i]; col != nil && col.NotNull && s.Verb == sqltext.Insert && s.Simple != nil && !s.table.Opaque {
			s.required, a.params[shared].required = append(s.required, shared), true
		}
	}
	return nil
}

func (k *compiler) param(ctx context.Context, field sqltext.Field, oid uint32, receiver *column) (*param, error) {
	index, err := k.field(field.Name)
	if err != nil {
		return nil, err
	}
	typ, err := k.catalog.dataType(ctx, k.conn, oid)
	if err != nil {
		return nil, err
	}
	p := &param{field: index, tidies: field.Tidies, name: field.Name, typ: typ, modifier: -1}
	if index >= 0 {
		p.spelling = k.columns[index].Spelling
	} else if value := k.saved[strings.ToLower(field.Name)]; value != nil {
		p.constant = append([]byte{}, *value...)
	}
	p.spelling.TimeZone = cmp.Or(p.spelling.TimeZone, k.timeZone)
	if field.DateFormat != "" {
		p.spelling.DateFormat, p.spelling.StrictDate = field.DateFormat, true
	}
	if receiver != nil {
		p.name = receiver.Name
		if sameType(typ, receiver.typ) {
			p.typ, p.modifier = receiver.typ, receiver.modifier()
		}
	}
	_, p.flag = flagged(k.columns, field.Name)
	p.emptyIsNull = index >= 0 && p.typ.EmptyIsNull()
	if !p.emptyIsNull || p.typ.OID == pgtype.JSONOID || p.typ.OID == pgtype.JSONBOID { // where a marker may be a value
		p.spelling.Nulls = ""
	}
	p.encoder, err = newEncoder(p.typ, p.modifier, p.spelling)
	return p, err
}

func newEncoder(typ *dataType, modifier int32, spelling record.Spelling) (pgvalue.Encoder, error) {
	fitted := typ.Type
	fitted.Modifier = modifier
	return pgvalue.New(fitted, spelling)
}

// sameType reports whether a value passes from one type to the other as it is.
func sameType(from, to *dataType) bool {
	return from.OID == to.OID || from.OID == pgtype.TextOID && to.OID == pgtype.VarcharOID
}
