package postgres

import (
	"context"
	"errors"
	"slices"

	"loader/checkpoint"
	"loader/operators"
)

// standing returns a copy of the committed positions, to make the next ones from.
func (k *consumer) standing() []entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	next := slices.Clone(k.entries)
	for i := range next {
		next[i].detail.Tables = slices.Clone(next[i].detail.Tables)
		next[i].detail.Owed = slices.Clone(next[i].detail.Owed)
		next[i].Position.ErrorTables = slices.Clone(next[i].Position.ErrorTables)
	}
	return next
}

func countsOf(entries []entry) []checkpoint.Counts {
	counts := make([]checkpoint.Counts, len(entries))
	for i, e := range entries {
		counts[i] = e.Position.Counts
	}
	return counts
}

// account moves the entries over an applied block and stores its rejects,
// unless the guard objects. It commits nothing.
func (k *consumer) account(ctx context.Context, c *conn, next []entry, done outcome, end checkpoint.Cursor) ([]entry, error) {
	rejects := make([]operators.Reject, len(done.rejects))
	for i, r := range done.rejects {
		done.rejects[i].Message = k.shown(r.Message)
		rejects[i] = done.rejects[i].Reject
	}
	if err := k.sink.Guard.Admit(countsOf(next), rejects); err != nil {
		return nil, err
	}
	for _, r := range rejects {
		r.CountIn(&done.counts[r.Target])
	}
	for i := range next {
		position := &next[i].Position
		position.Cursor, position.Counts = end, position.Counts.Plus(done.counts[i])
	}
	return next, k.storeRejects(ctx, c, next, done.rejects)
}

// remark keeps an entry's marks true of what is about to commit.
func (k *consumer) remark(ctx context.Context, c *conn, e *entry) (err error) {
	counts, marks := e.Position.Counts, e.detail.Tables
	if counts.Applied == 0 {
		e.detail.Watched, err = probeAll(ctx, c, e.detail.Watched)
		return err
	}
	if !k.whole.keepsRows() {
		if e.detail.Tables, err = probeAll(ctx, c, marks); err == nil {
			e.detail.Watched, err = probeAll(ctx, c, e.detail.Watched)
		}
		return err
	}
	if len(marks) == 1 {
		marks[0].Filled, marks[0].Inserted = marks[0].Filled || counts.Inserted > 0, counts.Inserted
		return nil
	}
	for i := range marks {
		if !marks[i].Filled && err == nil {
			marks[i], err = probe(ctx, c, marks[i])
		}
	}
	return err
}

// commit commits the open transaction with the next positions, and announces them.
func (k *consumer) commit(ctx context.Context, c *conn, next []entry, last ...query) error {
	var checks []query
	for i := range next {
		for n, t := range k.whole.tables(i) {
			checks = append(checks, next[i].detail.Tables[n].unchanged(t)...)
		}
		if err := k.remark(ctx, c, &next[i]); err != nil {
			return err
		}
	}
	last = slices.Concat(checks, last, k.remember(c, next))
	for i := range next {
		var move query
		move, next[i] = k.book.move(c, next[i])
		last = append(last, move)
	}
	if err := k.book.commit(ctx, c, last...); errors.Is(err, errMoved) {
		return k.explainChange(ctx, c)
	} else if err != nil {
		return err
	}
	k.mu.Lock()
	k.entries = next
	k.mu.Unlock()
	k.narrowIndexes.Store(slices.ContainsFunc(next, func(e entry) bool {
		return slices.ContainsFunc(e.detail.Owed, func(owed index) bool { return !owed.Bounded })
	}))
	for _, e := range next {
		if err := k.sink.Report.Committed(ctx, e.Target, e.Position); err != nil {
			return err
		}
	}
	return nil
}
