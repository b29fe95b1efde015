package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"loader/internal/sqltext"
	"loader/operators"
)

// A record may lack a field that the next one has. A generated statement then
// chooses for each record, by a flag that travels as one more field, so that
// records of all kinds still go in one set and keep their order.

// flagPrefix and a field's index make the name of its flag.
const flagPrefix = "loader lacks "

var flagSet, flagClear = []byte("t"), []byte("f")

// flagged returns the index of the field whose flag has this name.
func flagged(columns []operators.Column, name string) (int, bool) {
	number, isFlag := strings.CutPrefix(name, flagPrefix)
	i, err := strconv.Atoi(number)
	return i, isFlag && err == nil && i >= 0 && i < len(columns) && columns[i].Optional
}

// pair matches the fields to the table's columns, and finds the defaults that they may need.
func (k *compiler) pair(ctx context.Context, t *table) ([]pairing, error) {
	if slices.ContainsFunc(k.columns, func(c operators.Column) bool { return c.Optional }) {
		if err := k.inheritDefaults(ctx, t); err != nil {
			return nil, fmt.Errorf("finding the defaults of %s: %w", t.Name, err)
		}
	}
	return t.pair(k.columns)
}

// originSQL names the column that a view's column shows.
const originSQL = `SELECT json_build_object('Table', format('%I.%I', nspname, relname), 'Column', attname)
  FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE attrelid = $1 AND attnum = $2`

// inheritDefaults gives a view's columns the defaults of those under them, as an INSERT would.
func (k *compiler) inheritDefaults(ctx context.Context, view *table) error {
	if view.Query == "" || view.inherited {
		return nil
	}
	d := draft{Statement: sqltext.Statement{Text: view.Query}}
	understood, err := d.prepare(ctx, k.conn)
	if err != nil {
		return err
	}
	for i, origin := range understood.StatementDescription.Fields {
		col := view.Columns[i]
		if origin.TableOID == 0 || col.Default != "" {
			continue
		}
		var under struct{ Table, Column string }
		if err := k.conn.scan(ctx, &under, q(originSQL, origin.TableOID, int(origin.TableAttributeNumber))); err != nil {
			return err
		}
		t, err := k.catalog.table(ctx, k.conn, under.Table)
		if err == nil {
			err = k.inheritDefaults(ctx, t)
		}
		if err != nil {
			return err
		}
		if source := t.column(under.Column); source != nil {
			col.Default = source.Default
		}
	}
	view.inherited = true
	return nil
}

// valueOr is the field, or the given SQL for a record that lacks it.
func (p pairing) valueOr(otherwise string) string {
	if p.flag == "" {
		return sqltext.FieldRef(p.field)
	}
	return "CASE WHEN " + sqltext.FieldRef(p.flag) + " THEN " + otherwise + " ELSE " + sqltext.FieldRef(p.field) + " END"
}

// inserted is the value for a new row. The cast keeps the default's own type,
// which may be narrower than the column's, from becoming the field's.
func (p pairing) inserted() string {
	if p.column.Default == "" {
		return sqltext.FieldRef(p.field)
	}
	return p.valueOr("(" + p.column.Default + ")::" + p.column.typ.SQL)
}

// chosenFor returns the column that receives field i if that is the ELSE of a valueOr, and otherwise nil.
func (s *statement) chosenFor(i int) *column {
	if i == 0 {
		return nil
	}
	n := slices.IndexFunc(s.pairs, func(p pairing) bool { return p.flag == s.Fields[i-1].Name })
	if n < 0 {
		return nil
	}
	return s.pairs[n].column
}
