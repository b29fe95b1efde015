package postgres

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/sqltext"
	"loader/operators"
)

// lane is all the actions on one table, in a program where it is known that
// rows commute unless they share a key, or else that taking them out of order
// ends in an error. Only such programs are applied a set at a time, or ahead
// of their turn. Any error sends the block to the row-by-row path.
type lane struct {
	id      int
	table   *table
	actions []*action
	// key is empty if the lane only inserts.
	key []string
	// sifts means that ON CONFLICT DO NOTHING skips just the rows that would fail as duplicates.
	sifts bool
	// collapses means that an upsert wholly replaces the one before it, and cannot fail once encoded.
	collapses bool
	// mostlyNew means that most of the last set matched no row.
	mostlyNew atomic.Bool
}

func (k *compiler) planLanes(ctx context.Context, p *program) error {
	var lanes []*lane
	var functions []string
	var written string
	for _, a := range p.actions {
		if !a.simple() {
			return nil
		}
		t := a.statements[0].table
		i := slices.IndexFunc(lanes, func(l *lane) bool { return l.table == t })
		if i < 0 {
			i, lanes = len(lanes), append(lanes, &lane{id: len(lanes), table: t})
		}
		a.lane, lanes[i].actions = lanes[i], append(lanes[i].actions, a)
		for _, s := range a.statements {
			if s.pairs == nil { // a generated statement calls only defaults, which Opaque answers for
				functions, written = append(functions, s.Simple.Functions...), written+" "+s.Text
			}
		}
	}
	for _, l := range lanes {
		if !l.independentOf(lanes) || !l.plan() {
			return nil
		}
	}
	if pure, err := k.pure(ctx, functions, written); err != nil || !pure {
		return err
	}
	indexed := true
	for _, l := range lanes {
		indexed = indexed && l.indexed()
		// In another encoding the server may refuse text that the encoders pass.
		l.collapses = l.collapses && (k.conn.encoding() == "UTF8" || !slices.ContainsFunc(l.actions[0].params, (*param).holdsText))
		for _, a := range l.actions {
			for _, s := range a.statements {
				s.planCopy(a)
			}
		}
	}
	if indexed {
		// A block is small beside its table, whatever stale statistics say.
		p.settings["enable_hashjoin"], p.settings["enable_mergejoin"], p.settings["enable_seqscan"] = "off", "off", "off"
	}
	p.lanes = lanes
	return nil
}

// simple reports whether the action is one plain statement, or an upsert, on a plain table.
func (a *action) simple() bool {
	first := a.statements[0]
	if len(a.statements) > 1 && (len(a.statements) > 2 || !first.upserts || a.statements[1].table != first.table) {
		return false
	}
	for _, s := range a.statements {
		if s.Simple == nil || s.table.Opaque || s.extra == operators.Mark || len(a.statements) > 1 && s.Simple.Conflict != nil {
			return false
		}
		// A set comes from one select list, which also numbers its rows.
		if len(a.withoutFlags(s.params)) >= mostColumns {
			return false
		}
	}
	return true
}

func overlap[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(item T) bool { return slices.Contains(b, item) })
}

func subset(a, b []string) bool {
	return !slices.ContainsFunc(a, func(item string) bool { return !slices.Contains(b, item) })
}

func (l *lane) indexed() bool { return l.key == nil || overlap(l.key, l.table.Leading) }

func (l *lane) independentOf(lanes []*lane) bool {
	for _, other := range lanes {
		if overlap(l.table.References, other.table.Family) || other != l && overlap(l.table.Family, other.table.Family) {
			return false
		}
	}
	return true
}

// pure reports whether functions with these names can neither read tables nor have effects.
// Nor may those that the SQL could call by an operator, a domain or the form row.function.
// An operator with a built-in name is trusted, or one overloaded = would slow every upsert.
func (k *compiler) pure(ctx context.Context, names []string, sql string) (bool, error) {
	if sql == "" {
		return true, nil
	}
	var pure bool
	err := k.conn.scan(ctx, &pure, q(noJIT), q(`
	  WITH named AS (SELECT 'pg_operator'::regclass, oid FROM pg_operator WHERE strpos($2, oprname) > 0
	      AND oprname NOT IN (SELECT oprname FROM pg_operator WHERE oprnamespace = 'pg_catalog'::regnamespace)
	    UNION ALL SELECT 'pg_type', oid FROM pg_type WHERE typtype = 'd' AND strpos(lower($2), lower(typname)) > 0
	    UNION ALL SELECT 'pg_proc', p.oid FROM pg_proc p JOIN pg_type y ON y.oid = proargtypes[0]
	      WHERE typtype = 'c' AND strpos(lower($2), '.' || lower(proname)) > 0)
	  SELECT to_json(NOT `+reachesImpureSQL+` AND NOT EXISTS (SELECT FROM pg_proc WHERE lower(proname) IN (SELECT json_array_elements_text($1))
	    AND (proretset OR prokind <> 'f' OR proname ~ '_to_xml' OR NOT (provolatile = 'i' OR pronamespace = 'pg_catalog'::regnamespace
	      AND (provolatile = 's' OR proname IN ('random', 'clock_timestamp', 'gen_random_uuid'))))))`, k.conn.json(append([]string{}, names...)), sql))
	return pure, err
}

// changes lists the columns that the action may set in a row that is there.
func (a *action) changes() []string {
	s := a.statements[0]
	if s.Simple.Conflict != nil {
		return s.Simple.Conflict.Set
	}
	var columns []string
	for _, set := range s.Simple.Assignments {
		if s.Verb == sqltext.Update {
			columns = append(columns, set.Column)
		}
	}
	return columns
}

func (l *lane) plan() bool {
	var changed []string
	inserts, deletes, skips := true, false, false
	for _, a := range l.actions {
		s := a.statements[0]
		inserts = inserts && s.Verb == sqltext.Insert && !s.Overwrites
		deletes = deletes || s.Verb == sqltext.Delete
		skips = skips || s.Simple.Conflict != nil && !s.Overwrites
		changed = append(changed, a.changes()...)
	}
	alone := len(l.actions) == 1
	arbitrable := !slices.ContainsFunc(l.table.Uniques, func(u unique) bool { return u.Deferrable || u.Exclusion })
	if inserts {
		// One statement takes its rows in order, so the first of two duplicates stays.
		if l.sifts = alone && arbitrable; l.sifts {
			l.findClashKey()
		}
		return alone || !skips
	}
	if deletes && l.table.Referenced || !l.findKey(changed) {
		return false
	}
	l.sifts = arbitrable
	for _, u := range l.table.Uniques {
		generated := slices.ContainsFunc(u.Columns, func(name string) bool { return l.table.column(name) == nil || l.table.column(name).Generated })
		// A row that changes partition leaves one local index and enters another.
		moves := len(changed) > 0 && (u.Partial || u.Local || generated || overlap(u.Columns, changed))
		if !u.Partial && !u.Exclusion && subset(l.key, u.Columns) {
			if moves && l.table.Referenced {
				return false
			}
			continue
		}
		// Rows of different keys meet in this index. That is safe only if no
		// value is ever given up, so that a clash is an error in any order.
		if moves || !alone {
			return false
		}
		l.sifts = false
	}
	l.collapses = alone && l.actions[0].replaces()
	return true
}

// direct reports whether the assignment stores its field as the field is encoded.
func (s *statement) direct(a *action, i int) bool {
	field, col := s.Simple.Assignments[i].Field, s.assigned(i)
	return field >= 0 && col != nil && a.params[s.params[field]].typ == col.typ
}

func (a *action) replaces() bool {
	s, l := a.statements[0], a.lane
	unique := slices.ContainsFunc(l.table.Uniques, func(u unique) bool { return !u.Partial && !u.Exclusion && subset(u.Columns, l.key) })
	if !unique || l.table.Checked || len(l.table.Uniques) > 1 {
		return false
	}
	if s.Overwrites {
		if !s.Simple.Conflict.Replaces || len(s.Simple.Conflict.Columns) != len(l.key) {
			return false
		}
	} else if !s.upserts || s.Simple.Residual || len(s.Simple.Keys) != len(l.key) {
		return false
	}
	var given []string
	for i := range s.Simple.Assignments {
		if !s.direct(a, i) || s.assigned(i).typ.domain {
			return false
		}
		given = append(given, s.assigned(i).Name)
	}
	// What the skipped rows would have to supply from defaults must not be able to fail.
	if s.Overwrites && len(given) < len(l.table.Columns) {
		return false
	}
	return !slices.ContainsFunc(a.params, func(p *param) bool { return !p.encoder.Certain() || p.encoder.Wire() == pgtype.JSONBOID })
}

func (p *param) holdsText() bool {
	return p.encoder.Wire() == pgtype.TextOID || p.encoder.Wire() == pgtype.JSONOID
}
