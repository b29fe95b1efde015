package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"loader/internal/record"
)

// After a failed check, the tables say which parents never came, and the
// records' own fields say who named them. See parents.go.

// each joins what a format makes of each column of the key: %[1]s is its name,
// %[2]s that of the parent's column, and %[3]s its type.
func (key *foreignKey) each(format, between string) string {
	items := make([]string, len(key.Quoted))
	for i := range items {
		items[i] = fmt.Sprintf(format, key.Quoted[i], key.ParentColumns[i], key.Types[i])
	}
	return strings.Join(items, between)
}

// lostRows binds the lost values, and returns the FROM item c that yields them.
func (key *foreignKey) lostRows(into *query) string {
	values := "[" + strings.Join(slices.Collect(maps.Keys(key.lost)), ",") + "]"
	return "pg_catalog.json_to_recordset(" + into.bind([]byte(values), 0, textFormat) + ") c (" + key.each("%[1]s %[3]s", ", ") + ")"
}

func (key *foreignKey) hasParent() string {
	return "EXISTS (SELECT FROM " + key.Parent + " p WHERE " + key.each("p.%[2]s = c.%[1]s", " AND ") + ")"
}

// findLost adds the parents that never came, and reports whether it found new ones.
func (p *parents) findLost(ctx context.Context, c *conn, written *program) (more bool, err error) {
	for _, key := range p.Keys {
		if written.every(func(s *statement) bool { return key.paramsIn(s) == nil }) {
			continue
		}
		lost := "SELECT DISTINCT " + key.each("c.%[1]s", ", ") + " FROM " + key.Table + " c WHERE " + key.each("c.%[1]s IS NOT NULL", " AND ") + " AND NOT " + key.hasParent()
		if key.Chains && !p.stepwise {
			lost += " UNION SELECT " + key.each("c.%[2]s::%[3]s", ", ") + " FROM " + key.Table + " c JOIN loader_lost l ON " + key.each("c.%[1]s = l.%[1]s", " AND ")
		}
		var values []json.RawMessage
		if err := c.scan(ctx, &values, q("WITH RECURSIVE loader_lost AS ("+lost+") SELECT pg_catalog.json_agg(loader_lost) FROM loader_lost")); err != nil {
			return false, err
		}
		if key.lost == nil {
			key.lost = map[string]bool{}
		}
		for _, value := range values {
			more, key.lost[string(value)] = more || !key.lost[string(value)], true
		}
	}
	return more, nil
}

// replaced reports whether a descendant that was given up for lost is there after
// all, from a later record that had been its duplicate.
func (p *parents) replaced(ctx context.Context, c *conn) (found bool, err error) {
	for _, key := range p.Keys {
		if key.Chains && !p.stepwise && len(key.lost) > 0 && err == nil {
			var ask query
			ask.sql = "SELECT 'true' FROM " + key.lostRows(&ask) + " WHERE " + key.hasParent() + " LIMIT 1"
			err = c.scan(ctx, &found, ask)
		}
	}
	return found, err
}

// paramsIn returns the params that a statement stores in the key's columns, or nil unless each has one.
func (key *foreignKey) paramsIn(s *statement) (params []int) {
	if s.table == nil || !slices.Contains(s.table.Family, key.TableOID) {
		return nil
	}
	for _, column := range key.Columns {
		params = append(params, s.stores(column))
	}
	if slices.Contains(params, -1) {
		return nil
	}
	return params
}

// errUntraced means that the records behind a failed check cannot be told.
var errUntraced = errors.New("the records that break one cannot be told from their fields")

// barOrphans has the batch reject the records that name a lost parent.
func (p *parents) barOrphans(ctx context.Context, c *conn, b *batch) error {
	barred := map[rowAction]lateFaults{}
	for _, a := range b.program.actions {
		units := slices.DeleteFunc(slices.Clone(b.units), func(u unit) bool { return int(u.action) != a.id })
		for i, s := range a.statements {
			for _, key := range p.Keys {
				orphans, err := key.orphans(ctx, c, b, a, key.paramsIn(s), units)
				if err != nil {
					return err
				}
				fault := &record.Fault{Column: strings.Join(key.Columns, ", "), Code: codeForeignKey,
					Message: fmt.Sprintf("foreign key %s: when all records were applied, %s had no row with this (%s)", key.Names[0], key.Parent, key.each("%[2]s", ", "))}
				for _, u := range orphans {
					at := rowAction{u.row, u.action}
					if barred[at] == nil {
						barred[at] = make(lateFaults, len(a.statements))
					}
					barred[at][i] = cmp.Or(barred[at][i], fault)
				}
			}
		}
	}
	if len(barred) > 0 {
		b.barred = barred
		b.fill()
	}
	return nil
}

func (key *foreignKey) orphans(ctx context.Context, c *conn, b *batch, a *action, params []int, units []unit) ([]unit, error) {
	if len(key.lost) == 0 || params == nil || len(units) == 0 {
		return nil, nil
	}
	var ask query
	var values []string
	for i, param := range params {
		values = append(values, b.typed(a, param, paramName(a, param))+"::"+key.Types[i])
	}
	items := strings.Join(b.unnestParams(&ask, a, slices.Compact(slices.Sorted(slices.Values(params))), units, false), ", ")
	ask.sql = fmt.Sprintf(`SELECT pg_catalog.json_agg(loader_n) FROM (SELECT %s, pg_catalog.generate_series(0, %d) AS loader_n) loader_in
	  WHERE (%s) IN (SELECT * FROM %s)`, items, len(units)-1, strings.Join(values, ", "), key.lostRows(&ask))
	var hits []int32
	err := c.scan(ctx, &hits, ask)
	if refusedRow(err) {
		return nil, errUntraced
	}
	orphans, _ := partition(units, hits)
	return orphans, err
}
