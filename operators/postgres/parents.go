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

// When the whole input is one transaction, a child may come before its parent.
//
// Records are applied with every check immediate until one breaks a foreign key
// whose parent the step may yet write. That block is undone, those keys are
// deferred (or see oneCopy), and they are checked at the end. If that fails, a staged load finds
// the parents that never came and applies its input again, rejecting the records
// that name them. No record changes its place in the order.

// foreignKey is one whose check can wait for the end.
type foreignKey struct {
	// Names are its own and those that it has in partitions.
	Names         []string
	Table, Parent string
	TableOID      uint32
	// Columns are as the catalog spells them; the rest is SQL.
	Columns, Quoted, Types, ParentColumns []string
	// Alter is set if it is not DEFERRABLE. If the role is its Owner, it can be made so for the transaction.
	Alter string
	Owner bool
	// Chains means that a row which loses its parent may be the parent of others.
	Chains bool

	// lost are the values, as JSON, that have no parent in the end.
	lost map[string]bool
	told bool
}

// parents is the state of the foreign keys in the transaction of a whole input.
type parents struct {
	Keys []*foreignKey
	// Immediate names the other deferrable constraints.
	Immediate []string
	deferred  bool
	// refused means that the rows cannot go as one COPY, since some must be rejected.
	refused bool
	// stepwise means that a lost parent's descendants are found one generation in each pass.
	stepwise bool
}

// $1 is the tables that the step writes, and $2 says that it may write others.
const parentsSQL = `
WITH c AS (SELECT c.*, format('%I.%I', nspname, conname) AS name, pg_has_role(relowner, 'USAGE') AS mine,
    contype = 'f' AND (condeferrable AND (confrelid = ANY ($1::oid[]) OR $2) OR confrelid = ANY ($1::oid[]) AND conrelid = ANY ($1::oid[])) AS waits
  FROM pg_constraint c JOIN pg_class t ON t.oid = conrelid JOIN pg_namespace n ON n.oid = connamespace
  WHERE conparentid = 0 AND (condeferrable OR contype = 'f') AND has_schema_privilege(n.oid, 'USAGE') AND NOT pg_is_other_temp_schema(n.oid))
SELECT json_build_object('Immediate', (SELECT json_agg(name) FROM c WHERE condeferrable AND NOT waits),
  'Keys', (SELECT json_agg(json_build_object('Table', conrelid::regclass::text, 'Parent', confrelid::regclass::text, 'TableOID', conrelid::bigint,
      'Names', ARRAY(SELECT conname FROM pg_constraint WHERE c.oid IN (oid, conparentid)),
      'Alter', CASE WHEN NOT condeferrable THEN format('ALTER TABLE %s ALTER CONSTRAINT %I', conrelid::regclass, conname) END,
      'Owner', mine, 'Chains', conrelid = confrelid AND convalidated,
      'Columns', names, 'Quoted', quoted, 'Types', types, 'ParentColumns', theirs) ORDER BY oid)
    FROM c, LATERAL (SELECT json_agg(a.attname ORDER BY n) AS names, json_agg(quote_ident(a.attname) ORDER BY n) AS quoted,
        json_agg(format_type(a.atttypid, a.atttypmod) ORDER BY n) AS types, json_agg(quote_ident(p.attname) ORDER BY n) AS theirs
      FROM unnest(conkey, confkey) WITH ORDINALITY k (own, other, n)
      JOIN pg_attribute a ON a.attrelid = conrelid AND a.attnum = own JOIN pg_attribute p ON p.attrelid = confrelid AND p.attnum = other) columns
    WHERE waits))`

// findParents begins the transaction of a whole input.
func (k *consumer) findParents(ctx context.Context) error {
	var written []uint32
	plain := k.whole.every(func(s *statement) bool { return s.table != nil && !s.table.Opaque })
	for target := range k.whole.routes {
		for _, t := range k.whole.tables(target) {
			written = append(written, t.Family...)
		}
	}
	k.parents = parents{stepwise: !k.whole.onlyInserts()}
	return k.conn.scan(ctx, &k.parents, q(parentsSQL, numberArray(written), !plain))
}

var errEarlyChild = errors.New("a child came before its parent")

// applyBeforeParents is inTurn, but for the foreign keys that can wait.
func (k *consumer) applyBeforeParents(ctx context.Context, b *batch) (done outcome, err error) {
	p, c := &k.parents, k.conn
	if len(p.Keys) > 0 && !p.deferred && k.gathered == nil {
		gathers := !p.refused && b.copySQL() != "" && slices.ContainsFunc(p.Keys, func(key *foreignKey) bool { return key.Alter != "" })
		err := c.attempt(ctx, func() error {
			done, err = k.inTurn(ctx, c, b, b.schedule())
			if err == nil && k.mayWait(done.broken, gathers) {
				return errEarlyChild
			}
			return err
		})
		switch {
		case !errors.Is(err, errEarlyChild):
			return done, err
		case gathers:
			b.encode(b.program, b.source, b.indexes) // as it was before the server refused any
			k.gathered, err = newOneCopy(b.copySQL())
		default:
			err = k.deferKeys(ctx)
		}
		if err != nil {
			return done, err
		}
	}
	if k.gathered != nil {
		if b.copySQL() == k.gathered.sql {
			return k.gathered.add(b)
		}
		if err = k.deferKeys(ctx); err == nil {
			err = k.sendGathered(ctx)
		}
	}
	if err == nil && p.deferred {
		err = p.barOrphans(ctx, c, b)
	}
	if err != nil {
		return done, err
	}
	return k.inTurn(ctx, c, b, b.schedule())
}

// mayWait reports whether any of the broken keys can be checked later.
func (k *consumer) mayWait(broken []string, gathers bool) (some bool) {
	for _, key := range k.parents.Keys {
		switch {
		case !overlap(key.Names, broken):
		case key.Alter == "" || key.Owner || gathers:
			some = true
		case !key.told:
			key.told = true
			k.sink.Run.Log.Warn(fmt.Sprintf("Foreign key %s is checked after each record. For a child to come before its parent, have the table's owner run: %s DEFERRABLE;", key.Names[0], key.Alter))
		}
	}
	return some
}

func (p *parents) alterations(to string) (queries []query) {
	for _, key := range p.Keys {
		if key.Alter != "" && key.Owner {
			queries = append(queries, q(key.Alter+" "+to))
		}
	}
	return queries
}

func (k *consumer) deferKeys(ctx context.Context) error {
	p := &k.parents
	queries := p.alterations("DEFERRABLE")
	if queries != nil {
		k.sink.Run.Log.Info("Deferring foreign keys that are not DEFERRABLE, for children that come before their parents. Their tables are locked until the commit.")
	}
	queries = append(queries, q("SET CONSTRAINTS ALL DEFERRED"))
	if len(p.Immediate) > 0 {
		queries = append(queries, q("SET CONSTRAINTS "+strings.Join(p.Immediate, ", ")+" IMMEDIATE"))
	}
	err := k.conn.attempt(ctx, func() error { return k.conn.exec(ctx, queries...) })
	if p.deferred = err == nil; refusedRow(err) {
		k.checkAtOnce(fmt.Sprintf("they cannot be deferred: %v", err))
		return nil
	}
	return err
}

func (k *consumer) checkAtOnce(why string) {
	k.parents = parents{}
	k.sink.Run.Log.Warn("Checking foreign keys after each record, so a child before its parent is rejected, since " + why + ".")
}

// checkParents makes the checks that have waited. If a deferred one fails, the transaction stands as it was.
func (k *consumer) checkParents(ctx context.Context) error {
	p, c := &k.parents, k.conn
	if err := k.sendGathered(ctx); err != nil || !p.deferred {
		return err
	}
	if err := c.exec(ctx, q(noTimeLimit)); err != nil {
		return err
	}
	return c.attempt(ctx, func() error {
		return c.exec(ctx, append([]query{q(checkNowSQL)}, p.alterations("NOT DEFERRABLE")...)...)
	})
}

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

// untilParentsHold calls apply, in the open transaction, until its foreign keys hold.
func (k *consumer) untilParentsHold(ctx context.Context, apply func() error) error {
	if err := k.findParents(ctx); err != nil {
		return err
	}
	for p, c := &k.parents, k.conn; ; p.deferred = false {
		again, err := false, apply()
		if err == nil {
			err = k.checkParents(ctx)
		}
		switch {
		case err == nil:
			if again, err = p.replaced(ctx, c); !again {
				return err
			}
			for _, key := range p.Keys {
				key.lost, p.stepwise = nil, true
			}
		case errors.Is(err, errCopyRefused):
			again, p.refused = true, true
		case sqlState(err) == codeForeignKey && p.deferred:
			if again, err = p.findLost(ctx, c, k.whole); err != nil && !refusedRow(err) {
				return err
			}
		case !errors.Is(err, errUntraced):
			return err
		}
		if !again {
			k.checkAtOnce(cmp.Or(err, errUntraced).Error())
		}
		if err := cmp.Or(c.rollback(ctx), k.begin(ctx, c, k.whole)); err != nil {
			return err
		}
	}
}
