package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loader/internal/faults"
	"loader/internal/sqltext"
)

// copyNewcomers spares most rows the slow insert that sifts out duplicates. It
// copies those whose key is neither in the table nor earlier among the units,
// and returns the rest, in order. It only picks the way: the server still
// judges every row.
func (k *bulk) copyNewcomers(ctx context.Context, a *action, units []unit) (rest []unit, err error) {
	s, plain := a.statements[0], bulk{conn: k.conn, batch: k.batch, done: k.done}
	if !k.sift || !k.batch.clashes || len(units) < smallestRound || !s.table.Readable || !plain.copies(a, s) {
		return units, nil
	}
	present, _, err := k.lookUp(ctx, a, s.table.Uniques[0].Columns, a.clashKey, units)
	if err != nil {
		return nil, err
	}
	seen := make(map[uint64]struct{}, len(units))
	for _, u := range present {
		seen[u.key] = struct{}{}
	}
	newcomers := make([]unit, 0, len(units))
	for _, u := range units {
		if _, known := seen[u.key]; known {
			rest = append(rest, u)
		} else {
			seen[u.key], newcomers = struct{}{}, append(newcomers, u)
		}
	}
	faults.Point("before send")
	return rest, plain.insertOrRefuse(ctx, a, s, newcomers)
}

// updateExisting runs an action's UPDATE or DELETE, and returns the units that
// match no row, in order. While most of an upsert's rows are new it asks for
// their keys first, so that their other values are sent only once, to the INSERT.
func (k *bulk) updateExisting(ctx context.Context, a *action, units []unit) (missed []unit, rows int64, err error) {
	s, l, candidates := a.statements[0], a.lane, units
	if s.upserts && l.mostlyNew.Load() && l.indexed() && s.table.Readable {
		if candidates, missed, err = k.lookUp(ctx, a, l.key, a.key, units); err != nil {
			return nil, 0, err
		}
	}
	if len(candidates) > 0 {
		var more []unit
		if more, rows, err = k.unmatched(ctx, k.batch.overRows(a, s, candidates, false), " RETURNING loader_in.loader_n", candidates); err != nil {
			return nil, 0, err
		}
		missed = append(missed, more...)
		slices.SortFunc(missed, func(x, y unit) int { return int(x.row - y.row) })
	}
	l.mostlyNew.Store(2*len(missed) > len(units))
	return missed, rows, nil
}

// lookUp parts the units by whether the table has their values of these columns.
func (k *bulk) lookUp(ctx context.Context, a *action, columns []string, key []keyPart, units []unit) (present, absent []unit, err error) {
	var params []int
	var equal []string
	for i, part := range key {
		params = append(params, part.find)
		equal = append(equal, "t."+sqltext.QuoteName(columns[i])+" = "+k.batch.typed(a, part.find, "loader_in."+paramName(a, part.find)))
	}
	var ask query
	items := strings.Join(k.batch.unnestParams(&ask, a, slices.Compact(slices.Sorted(slices.Values(params))), units, false), ", ")
	ask.sql = fmt.Sprintf(`SELECT pg_catalog.json_agg(loader_n) FROM (SELECT %s, pg_catalog.generate_series(0, %d) AS loader_n) loader_in
	  WHERE EXISTS (SELECT FROM %s t WHERE %s)`, items, len(units)-1, a.statements[0].table.Name, strings.Join(equal, " AND "))
	var hits []int32
	if err := k.conn.scan(ctx, &hits, ask); err != nil {
		return nil, nil, err
	}
	present, absent = partition(units, hits)
	return present, absent, nil
}
