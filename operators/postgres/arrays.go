package postgres

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// Rows reach a statement as one bound array for each column, unnested side by
// side. Unlike a temporary table this needs no privilege, no session and no
// catalog entry, and the rows come out in the order in which they went in.

// array is a one-dimensional array in binary format.
type array struct {
	data []byte
	// element is the SQL name of its elements' type.
	element string
}

func newArray(oid uint32, element string, length int) *array {
	a := &array{element: element}
	for _, word := range []uint32{1, 1, oid, uint32(length), 1} { // dimensions, may hold NULL, type, length, first index
		a.data = binary.BigEndian.AppendUint32(a.data, word)
	}
	return a
}

func intArray(length int) *array  { return newArray(pgtype.Int4OID, "pg_catalog.int4", length) }
func textArray(length int) *array { return newArray(pgtype.TextOID, "pg_catalog.text", length) }

func byteaArray(length int) *array { return newArray(pgtype.ByteaOID, "pg_catalog.bytea", length) }

func (a *array) addInt(n int32) {
	a.data = binary.BigEndian.AppendUint32(append(a.data, 0, 0, 0, 4), uint32(n))
}

func (a *array) addBytes(value []byte) {
	a.data = append(binary.BigEndian.AppendUint32(a.data, uint32(len(value))), value...)
}

// unnest binds the array and returns the select-list item that yields it.
func (b *query) unnest(a *array, name string) string {
	return "pg_catalog.unnest(" + b.bindArray(a) + ") AS " + name
}

func (b *query) bindArray(a *array) string {
	return b.bind(a.data, 0, binaryFormat) + "::" + a.element + "[]"
}

// asText reports whether a param travels as text and is cast on the server.
func (b *batch) asText(a *action, i int) bool {
	return b.sheets[a.id].textual[i] || a.params[i].encoder.Wire() == pgtype.TextOID
}

// typed gives the expression for a param's value the param's type.
func (b *batch) typed(a *action, i int, value string) string {
	if p := a.params[i]; b.asText(a, i) {
		return p.typ.fromText(value, p.modifier)
	}
	return "(" + value + ")"
}

func paramName(a *action, i int) string { return fmt.Sprintf("loader_%d_%d", a.id, i) }

// unnestParams binds some of an action's params for the units, NULL for those
// of other actions. With asBytes, text goes as bytes that no encoding refuses.
func (b *batch) unnestParams(into *query, a *action, params []int, units []unit, asBytes bool) []string {
	items := make([]string, len(params))
	for i, array := range b.arrays(a, params, units, asBytes) {
		items[i] = into.unnest(array, paramName(a, params[i]))
	}
	return items
}

func (b *batch) arrays(a *action, params []int, units []unit, asBytes bool) []*array {
	// The first unit's values stand for the size of all.
	var cells [][]byte
	if first := slices.IndexFunc(units, func(u unit) bool { return int(u.action) == a.id }); first >= 0 {
		cells = b.cells(cells, units[first])
	}
	arrays := make([]*array, len(params))
	for i, param := range params {
		switch p := a.params[param]; {
		case !b.asText(a, param):
			arrays[i] = newArray(p.encoder.Wire(), p.typ.SQL, len(units))
		case asBytes:
			arrays[i] = byteaArray(len(units))
		default:
			arrays[i] = textArray(len(units))
		}
		if cells != nil {
			arrays[i].data = slices.Grow(arrays[i].data, min(len(cells[param])+4, 64)*len(units))
		}
	}
	for _, u := range units {
		mine := int(u.action) == a.id
		if mine {
			cells = b.cells(cells[:0], u)
		}
		for i, param := range params {
			cell := nullCell
			if mine {
				cell = cells[param]
			}
			arrays[i].data = append(arrays[i].data, cell...)
		}
	}
	return arrays
}

func (a *action) withoutFlags(params []int) []int {
	return slices.DeleteFunc(slices.Clone(params), func(param int) bool { return a.params[param].flag })
}

// overRows returns the statement applied to all the units at once. Its source
// numbers them from 0 as loader_n; with announce, it also puts each row's
// number in the setting loader.n as it hands the row on.
func (b *batch) overRows(a *action, s *statement, units []unit, announce bool) query {
	var over query
	params := slices.Compact(slices.Sorted(slices.Values(s.params)))
	// A flag can do without a place in the select list: it has a fixed width and is never NULL, so a subscript finds it at once.
	flags := map[int]string{}
	if len(params) >= mostColumns {
		all := params
		params = a.withoutFlags(all)
		all = slices.DeleteFunc(all, func(param int) bool { return !a.params[param].flag })
		for i, array := range b.arrays(a, all, units, false) {
			flags[all[i]] = "((" + over.bindArray(array) + ")[loader_in.loader_n + 1])"
		}
	}
	items := append(b.unnestParams(&over, a, params, units, false), fmt.Sprintf("pg_catalog.generate_series(0, %d) AS loader_n", len(units)-1))
	source := "(SELECT " + strings.Join(items, ", ") + ") loader_in"
	if announce {
		source = "(SELECT * FROM " + source + " WHERE pg_catalog.set_config('loader.n', loader_n::text, true) IS NOT NULL) loader_in"
	}
	over.sql = s.OverRows(source, func(field int) string {
		if flag, apart := flags[s.params[field]]; apart {
			return flag
		}
		return b.typed(a, s.params[field], "loader_in."+paramName(a, s.params[field]))
	})
	return over
}
