package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"loader/operators"
)

// consumer is Load, Update, Stream and Inserter, for all of a step's targets in one database.
type consumer struct {
	sink operators.Sink
	mode mode
	// indexes gives each target's place in the step.
	indexes []int

	link    *link
	conn    *conn
	book    book
	catalog *catalog
	applier
	// histories are those of its tables; lookup is the connection by which a scan reads them.
	histories []*history
	lookup    *conn

	// whole is the program for rows that have every column.
	whole    *program
	columns  []operators.Column
	programs map[*operators.Shape]*program
	timeZone string
	script   string

	// entries are the committed positions, one for each target.
	mu      sync.Mutex
	entries []entry
	// pending are the positions that Inserter's open transaction would commit.
	pending   []entry
	parents   parents
	gathered  *oneCopy
	numbering numbering
	// narrowIndexes means that a wide row could keep an owed index from being built.
	narrowIndexes atomic.Bool
}

func openConsumer(ctx context.Context, sink operators.Sink) (operators.Consumer, error) {
	link, err := linkOf(sink.Targets[0].Config, sink.Run)
	if err != nil {
		return nil, err
	}
	for _, target := range sink.Targets[1:] {
		other, err := linkOf(target.Config, sink.Run)
		if err != nil {
			return nil, err
		}
		if other.zone != link.zone {
			return nil, operators.Refuse("%s and %s share a transaction, so they need the same TimeZoneSessInfo", sink.Targets[0].Config.Name, target.Config.Name)
		}
		if target.Config.Bool("DataEncryption") {
			link.config = other.config
		}
	}
	if sink.Report != nil {
		link.waiting = sink.Report.Waiting
	}
	k := &consumer{sink: sink, mode: modeOf(sink), link: link, catalog: newCatalog(), programs: map[*operators.Shape]*program{}}
	k.script, k.numbering = scriptOf(sink.Targets...), numbering{}
	for _, target := range sink.Targets {
		k.indexes = append(k.indexes, target.Index)
	}
	if k.conn, err = link.connect(ctx); err == nil {
		k.conn.session.script = k.script
	}
	return k, err
}

func (k *consumer) Close() error {
	k.dropGathered()
	k.conn.close()
	k.lookup.close()
	return nil
}

// preamble follows the start of each transaction that applies rows.
func (k *consumer) preamble() []query {
	// Otherwise whether a row passes would depend on what shares its block.
	queries := []query{q(checkNowSQL)}
	if k.link.schema != "" {
		queries = append(queries, k.link.searchPath())
	}
	return queries
}

func (k *consumer) begin(ctx context.Context, c *conn, p *program, then ...query) error {
	c.session.sealed, c.session.script = p.sealed(), k.script
	return k.book.begin(ctx, c, p.settings, append(k.preamble(), then...)...)
}

// inspect runs look, which changes nothing, in the open transaction or else in one of its own.
func (k *consumer) inspect(ctx context.Context, c *conn, look func() error) error {
	if c.pg.TxStatus() != 'I' {
		return look()
	}
	if err := c.open(ctx, []query{q(beginSQL)}, nil, k.preamble()...); err != nil {
		return err
	}
	if err := look(); err != nil {
		return err
	}
	return c.rollback(ctx)
}

// tablesOf names the tables that a target's DML writes.
func tablesOf(target operators.Target) (names []string) {
	for _, group := range target.Groups {
		if group.Generate != "" {
			names = append(names, cmp.Or(group.Table, target.Config.Text("TargetTable")))
		}
		statements, _ := statementsOf(group) // checked when the job was compiled
		for _, s := range statements {
			if s.Table != "" {
				names = append(names, s.Table)
			}
		}
	}
	return names
}

// ownTable names the table from which a schema is inferred.
func ownTable(target operators.Target) string {
	return append(tablesOf(target), target.Config.Text("TargetTable"))[0]
}

func (k *consumer) Columns(ctx context.Context, name string) (columns []operators.Column, err error) {
	if name = cmp.Or(name, ownTable(k.sink.Targets[0])); name == "" {
		return nil, nil
	}
	err = k.inspect(ctx, k.conn, func() error {
		t, err := k.catalog.table(ctx, k.conn, name)
		if err == nil {
			columns = t.schema()
		}
		return err
	})
	return columns, err
}

func (k *consumer) compile(ctx context.Context, c *conn, columns []operators.Column) (p *program, err error) {
	err = k.inspect(ctx, c, func() error {
		if k.timeZone == "" {
			if err := c.scan(ctx, &k.timeZone, q("SELECT to_json(current_setting('TimeZone'))")); err != nil {
				return err
			}
		}
		p, err = (&compiler{c, k.catalog, columns, k.sink.Run.Saved, k.timeZone}).compile(ctx, k.sink.Targets)
		return err
	})
	return p, err
}

// programFor must not be called by two goroutines at once.
func (k *consumer) programFor(ctx context.Context, c *conn, shape *operators.Shape) (p *program, err error) {
	if p = k.programs[shape]; p != nil {
		return p, nil
	}
	if p = k.whole; shape != nil && !slices.Equal(shape.Columns, k.columns) {
		if p, err = k.compile(ctx, c, shape.Columns); err != nil {
			return nil, err
		}
	}
	k.programs[shape] = p
	return p, nil
}

func (k *consumer) Check(ctx context.Context, columns []operators.Column) error {
	_, err := k.compile(ctx, k.conn, columns)
	return err
}

func (k *consumer) Consume(ctx context.Context, blocks <-chan *operators.Block) error {
	switch {
	case k.mode.single:
		return k.insertAll(ctx, blocks)
	case k.mode.staged:
		return k.stage(ctx, blocks)
	}
	err := (&pipeline{consumer: k, blocks: blocks}).run(ctx, k.mode.sessions)
	var lost *operators.Transient
	if ctx.Err() == nil && !errors.As(err, &lost) {
		err = cmp.Or(err, k.settleSequences(ctx))
	}
	return k.orRewind(ctx, err)
}

func (k *consumer) Finish(ctx context.Context) error {
	var err error
	switch {
	case k.pending != nil:
		err = k.commitAll(ctx)
	case k.mode.hold:
		err = operators.ErrHeld
	case k.entries[0].Position.Ahead != nil:
		err = k.publish(ctx)
	}
	if err == nil {
		err = k.sink.Guard.AdmitEnd(countsOf(k.entries))
	}
	if err != nil {
		return k.orRewind(ctx, err)
	}
	if err := k.rebuildIndexes(ctx, k.conn, k.mode.sessions); err != nil {
		return err
	}
	if slices.ContainsFunc(k.sink.Targets, func(t operators.Target) bool { return t.Position != nil && t.Position.Counts.Applied > 0 }) {
		k.numbering.suspect(k.whole)
	}
	if err := k.settleSequences(ctx); err != nil {
		return err
	}
	// ANALYZE reads the table.
	if err := k.begin(ctx, k.conn, k.whole, q(noTimeLimit)); err != nil {
		return err
	}
	next := k.standing()
	var last []query
	for i := range next {
		if counts := next[i].Position.Counts; !counts.Balanced() {
			return fmt.Errorf("%d records were read, but %d applied, %d filtered and %d rejected", counts.Read, counts.Applied, counts.Filtered, counts.Rejected)
		}
		next[i].Position.Ended = true
		for _, t := range k.whole.tables(i) {
			last = append(last, k.noteRun(t)...)
			if slices.Contains(next[i].detail.Analyze, t.Name) {
				last = append(last, q("ANALYZE (SKIP_LOCKED) "+t.Name))
			}
		}
	}
	return k.commit(ctx, k.conn, next, last...)
}
