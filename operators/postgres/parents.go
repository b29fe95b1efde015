package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	stepwise   bool
	toldOfLock bool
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
	if queries != nil && !p.toldOfLock {
		p.toldOfLock = true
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
