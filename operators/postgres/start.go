package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"loader/checkpoint"
	"loader/operators"
)

func (k *consumer) Start(ctx context.Context, columns []operators.Column) (_ operators.Intake, err error) {
	if k.mode.single && k.sink.Endless {
		return operators.Intake{}, operators.Refuse("Inserter commits only at the end of its input, and an active scan has none; use Stream or Update")
	}
	if _, err := k.wholeFor(ctx, columns); err != nil {
		return operators.Intake{}, err
	}
	all, err := k.book.entries(ctx, k.conn)
	if err != nil {
		return operators.Intake{}, err
	}
	for _, target := range k.sink.Targets {
		e, err := entryOf(all, k.sink.Step, target)
		if err != nil {
			return operators.Intake{}, err
		}
		k.entries = append(k.entries, e)
	}
	if err := k.prepare(ctx, earlierTables(all, k.sink.Step)); err != nil {
		return operators.Intake{}, err
	}
	// Others go on using the table beside a feed, and need its indexes. And one
	// transaction cannot stop to build them for a row that is too wide.
	staged := k.entries[0].Position.Ahead != nil
	if k.sink.Endless || k.mode.pack > 1 || k.mode.single || k.mode.staged || staged {
		if err := k.rebuildIndexes(ctx, k.conn, 1); err != nil {
			return operators.Intake{}, err
		}
	}
	if staged && !k.mode.staged {
		if err := k.publish(ctx); err != nil {
			return operators.Intake{}, k.orRewind(ctx, err)
		}
	}
	return k.intake(), nil
}

// wholeFor compiles, once, the program for rows that have every column.
func (k *consumer) wholeFor(ctx context.Context, columns []operators.Column) (_ *program, err error) {
	if k.whole != nil {
		return k.whole, nil
	}
	if k.book, err = findBook(ctx, k.conn, k.sink.Run); err != nil {
		return nil, err
	}
	for _, target := range k.sink.Targets {
		if target.Position != nil {
			var then detail
			_ = json.Unmarshal(target.Position.Detail, &then) // checked when the ledger read it
			k.timeZone = then.TimeZone
		}
	}
	k.columns = columns
	k.whole, err = k.compile(ctx, k.conn, columns)
	return k.whole, err
}

// prepare commits the start-of-data positions.
func (k *consumer) prepare(ctx context.Context, earlier []mark) error {
	if err := k.begin(ctx, k.conn, k.whole); err != nil {
		return err
	}
	next := k.standing()
	var last []query
	for i, target := range k.sink.Targets {
		e := &next[i]
		var marks []mark
		for _, t := range k.whole.tables(i) {
			marks = append(marks, mark{Name: t.Name})
		}
		if target.Position == nil {
			discard, err := k.wipe(ctx, e, false)
			if err != nil {
				return err
			}
			last = append(last, discard...)
		}
		var err error
		switch {
		case e.Position.Counts.Applied == 0:
			e.detail.Tables, err = probeAll(ctx, k.conn, marks)
		case !slices.EqualFunc(marks, e.detail.Tables, func(a, b mark) bool { return a.Name == b.Name }):
			err = operators.Refuse("the step has applied records to %s, and its target has changed; put the target back, or start afresh with: loader abandon %s",
				strings.Join(e.Position.Tables, ", "), k.sink.Run.Job)
		default:
			err = k.renewMarks(ctx, e)
		}
		if err == nil && target.Position == nil {
			err = k.startAfresh(ctx, target, e)
		}
		if err != nil {
			return err
		}
		if !k.whole.keepsRows() {
			e.detail.Watched = earlier
		}
		e.detail.TimeZone, e.Position.Ended = k.timeZone, false
		last = append(last, k.book.canary(e.detail.Tables)...)
	}
	for _, h := range k.histories {
		last = append(last, h.begin(k.conn)...)
	}
	return k.commit(ctx, k.conn, next, last...)
}

// renewMarks accepts the tables as they are now, unless they have lost the step's rows.
func (k *consumer) renewMarks(ctx context.Context, e *entry) error {
	for i, then := range e.detail.Tables {
		now, err := probe(ctx, k.conn, then)
		if err == nil && !e.Position.Ended {
			err = k.book.verify(ctx, k.conn, e.Step, then)
		}
		if err != nil {
			return err
		}
		now.Inserted = then.Inserted
		e.detail.Tables[i] = now
	}
	return nil
}

func (k *consumer) startAfresh(ctx context.Context, target operators.Target, e *entry) error {
	for _, m := range e.detail.Tables {
		filled := m.Filled && !m.indirect
		if filled && target.Config.Spec.Type == typeLoad {
			return operators.Refuse("Load needs an empty table, and %s has rows; use the Update operator ($UPDATE) to add to them, or empty the table first", m.Name)
		}
		if filled || !k.mode.deferIndexes || !k.whole.onlyInserts() {
			continue
		}
		if t := k.catalog.tables[m.Name]; len(t.Leading) > 0 && !slices.Contains(e.detail.Analyze, t.Name) {
			e.detail.Analyze = append(e.detail.Analyze, t.Name)
		}
		if err := k.dropIndexes(ctx, m, e); err != nil {
			return err
		}
	}
	return nil
}

// wipe takes an entry back to the start, and returns the queries that remove
// its rejects and staged work. Owed indexes stay owed.
func (k *consumer) wipe(ctx context.Context, e *entry, alone bool) ([]query, error) {
	queries, err := k.forgetRejects(ctx, k.conn, e, alone)
	e.Position, e.detail.Staged, e.detail.Remembered, e.detail.RejectedIn, e.loading = checkpoint.Position{}, 0, 0, nil, nil
	return append(queries, k.dropStaged(*e)), err
}

// orRewind does what the guard asks when every record was rejected.
func (k *consumer) orRewind(ctx context.Context, failure error) error {
	var all *operators.AllRejectedError
	if !errors.As(failure, &all) {
		return failure
	}
	if err := k.reset(ctx); err != nil {
		return err
	}
	if err := k.begin(ctx, k.conn, k.whole); err != nil {
		return err
	}
	next := k.standing()
	var last []query
	for i := range next {
		discard, err := k.wipe(ctx, &next[i], k.sink.Guard.Shared)
		if err != nil {
			return err
		}
		last = append(last, discard...)
	}
	if err := k.commit(ctx, k.conn, next, last...); err != nil {
		return err
	}
	return cmp.Or(k.rebuildIndexes(ctx, k.conn, 1), failure)
}

// reset ends the first connection's transaction, or replaces it if stopping the pipeline closed it.
func (k *consumer) reset(ctx context.Context) error {
	if !k.conn.pg.IsClosed() {
		return k.conn.rollback(ctx)
	}
	k.conn.close()
	c, err := k.link.connect(ctx)
	if err == nil {
		k.conn = c
	}
	return err
}
