package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"loader/internal/pgvalue"
	"loader/internal/sqltext"
	"loader/operators"
)

// program is a step's DML, compiled for rows of one shape.
type program struct {
	actions []*action
	// routes gives, for each of the consumer's targets, the action of each group.
	routes [][]*action
	// lanes is nil unless applying sets of rows gives the serial result.
	lanes []*lane
	// settings are those of its transactions.
	settings settings
}

// action is what one row does to one target. It happens whole or not at all.
type action struct {
	id int
	// target indexes the consumer's targets.
	target     int
	statements []*statement
	// params are in the order in which the statements first need them.
	params []*param
	// quick encodes them all at once; it is nil unless each is a plain field with a binary form.
	quick *pgvalue.Row
	lane  *lane
	// key has one entry for each column of the lane's key.
	key []keyPart
	// clashKey is, for a lone insert, the table's one unique key.
	clashKey []keyPart
}

type statement struct {
	sqltext.Statement
	// table is nil for a statement that is not plain DML.
	table *table
	// pairs are what it was generated from; nil if the script spells it out.
	pairs []pairing
	// params gives the action's param for each of Fields.
	params []int
	// required are the params that go into NOT NULL columns.
	required []int
	// yields means that it returns rows.
	yields bool
	// upserts marks the UPDATE of an upsert, whose INSERT is the next statement.
	upserts                   bool
	duplicate, missing, extra operators.Policy
	// races means that it inserts a row because it saw none. If another session
	// inserts that row meanwhile, the duplicate is cured by applying the record again.
	races bool
	// looksUp marks an INSERT whose query reads tables. Unless missing rows are
	// ignored, missed is the condition under which storing nothing rejects the record.
	looksUp bool
	missed  func(value func(field int) string) string
	// numbered are the columns with sequences that it gives values to; draws are the sequences of the others.
	numbered []numberedColumn
	draws    []uint32
	// copySQL is set if COPY does the same; copyParams are then its columns.
	copySQL    string
	copyParams []int
}

// compiler turns the groups of a consumer's targets into a program.
type compiler struct {
	conn     *conn
	catalog  *catalog
	columns  []operators.Column
	saved    map[string]*string
	timeZone string
}

func (k *compiler) compile(ctx context.Context, targets []operators.Target) (*program, error) {
	for _, column := range k.columns {
		k.timeZone = cmp.Or(column.Spelling.TimeZone, k.timeZone)
	}
	p := &program{settings: dataSettings(k.timeZone)}
	for local, target := range targets {
		// Without a CASE a row runs all of the groups, as one action.
		lists := [][]operators.Group{target.Groups}
		if target.Routed {
			lists = slices.Collect(slices.Chunk(target.Groups, 1))
		}
		var routes []*action
		for _, groups := range lists {
			a := &action{id: len(p.actions), target: local}
			for _, group := range groups {
				if err := k.addGroup(ctx, a, target.Config, group); err != nil {
					return nil, err
				}
			}
			a.quick = quickRow(a.params)
			p.actions, routes = append(p.actions, a), append(routes, a)
		}
		p.routes = append(p.routes, routes)
	}
	return p, k.planLanes(ctx, p)
}

// dataSettings make a value mean the same in every attempt. With years first,
// the server refuses 03/04/2026 where an expression hands it such text.
func dataSettings(timeZone string) settings {
	return settings{"TimeZone": timeZone, "DateStyle": "ISO, YMD", "jit": "off"}
}

func (k *compiler) addGroup(ctx context.Context, a *action, config operators.Config, group operators.Group) error {
	var pairs []pairing
	if group.Generate != "" {
		t, err := k.catalog.table(ctx, k.conn, cmp.Or(group.Table, config.Text("TargetTable")))
		if err != nil {
			return err
		}
		if pairs, err = k.pair(ctx, t); err != nil {
			return err
		}
		if group, err = t.generate(group, pairs); err != nil {
			return err
		}
	}
	statements, err := statementsOf(group)
	if err != nil {
		return err
	}
	for i, parsed := range statements {
		s, err := k.statement(ctx, a, parsed.Statement, pairs)
		if err != nil {
			return err
		}
		s.upserts = group.Upsert && i == 0
		switch s.Verb {
		case sqltext.Update:
			s.duplicate, s.missing, s.extra = group.DuplicateUpdate, group.MissingUpdate, group.ExtraUpdate
		case sqltext.Delete:
			s.missing, s.extra = group.MissingDelete, group.ExtraDelete
			if config.Bool("DeleteTask") {
				s.missing = operators.Ignore
			}
		default:
			s.duplicate = group.DuplicateInsert
			s.races = group.Upsert || s.Verb == sqltext.Merge || s.Verb == sqltext.Insert && s.ReadsTable()
			// Only IGNORE MISSING ROWS, with no verb, covers an INSERT.
			ignored := group.MissingUpdate == operators.Ignore && group.MissingDelete == operators.Ignore
			if err := k.planLookup(ctx, a, s, ignored); err != nil {
				return err
			}
		}
		if err := k.planNumbering(ctx, a, s); err != nil {
			return err
		}
		a.statements = append(a.statements, s)
	}
	return nil
}

func (k *compiler) statement(ctx context.Context, a *action, parsed sqltext.Statement, pairs []pairing) (*statement, error) {
	s := &statement{Statement: parsed, pairs: pairs}
	if parsed.Table != "" {
		var err error
		if s.table, err = k.catalog.table(ctx, k.conn, parsed.Table); err != nil {
			return nil, err
		}
	}
	if parsed.Wildcard {
		pairs, err := k.pair(ctx, s.table)
		if err != nil {
			return nil, err
		}
		whole, err := sqltext.Parse(s.table.insertSQL(pairs))
		if err != nil {
			return nil, err
		}
		s.Statement, s.pairs = whole[0], pairs
	}
	for _, field := range s.Fields {
		if _, err := k.field(field.Name); err != nil {
			return nil, err
		}
	}
	written := s.Text
	understood, err := describe(ctx, k.conn, s.Statement, hints{source: k.source, target: s.table})
	if err == nil {
		s.Statement, s.yields = understood.Statement, len(understood.StatementDescription.Fields) > 0
		err = k.checkRights(ctx, s, understood.ParamOIDs)
	}
	if err == nil {
		err = k.bindFields(ctx, a, s, understood.ParamOIDs)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", brief(written), err)
	}
	return s, nil
}

// checkRights plans the statement, which is when the server looks at
// privileges. From then on, a refusal under row security is a record's fault.
func (k *compiler) checkRights(ctx context.Context, s *statement, oids []uint32) error {
	if s.table == nil {
		return nil
	}
	err := k.conn.attempt(ctx, func() error {
		return k.conn.exec(ctx, query{sql: "EXPLAIN " + numbered(s.Statement), values: make([][]byte, len(oids)), oids: oids})
	})
	if code := sqlState(err); strings.HasPrefix(code, "22") || strings.HasPrefix(code, "23") {
		return nil // about the NULLs that stand in for the fields
	}
	return err
}

// stores returns the param that the statement stores, as it is, in a column of its table, or -1.
func (s *statement) stores(name string) int {
	is := func(col *column) bool { return col != nil && col.Name == name }
	for i := range s.Fields {
		if is(s.chosenFor(i)) {
			return s.params[i]
		}
	}
	if s.Simple != nil {
		for i, set := range s.Simple.Assignments {
			if set.Field >= 0 && is(s.assigned(i)) {
				return s.params[set.Field]
			}
		}
		return -1
	}
	for _, value := range s.Values() {
		i := slices.IndexFunc(s.Fields, func(f sqltext.Field) bool { return f.Start == value.Start && f.End == value.End })
		if i >= 0 && is(s.table.receiver(value)) {
			return s.params[i]
		}
	}
	return -1
}

// tables lists what a target's statements write to.
func (p *program) tables(target int) []*table {
	var tables []*table
	for _, a := range p.routes[target] {
		for _, s := range a.statements {
			if s.table != nil && !slices.Contains(tables, s.table) {
				tables = append(tables, s.table)
			}
		}
	}
	return tables
}

// onlyInserts reports whether no statement says that it changes rows that are there.
func (p *program) onlyInserts() bool {
	return p.every(func(s *statement) bool { return s.Verb == sqltext.Insert && !s.Overwrites })
}

// keepsRows reports whether it is certain that no row is deleted.
func (p *program) keepsRows() bool {
	return p.every(func(s *statement) bool {
		return (s.Verb == sqltext.Insert || s.Verb == sqltext.Update) && s.Simple != nil && !s.table.Opaque
	})
}

// sealed reports whether it runs none of the user's functions, not even by way of a foreign key's action.
func (p *program) sealed() bool {
	return p.lanes != nil && (p.onlyInserts() || !slices.ContainsFunc(p.lanes, func(l *lane) bool { return l.table.Referenced }))
}

func (p *program) every(holds func(*statement) bool) bool {
	for _, a := range p.actions {
		for _, s := range a.statements {
			if !holds(s) {
				return false
			}
		}
	}
	return true
}
