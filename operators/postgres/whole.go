package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"loader/checkpoint"
	"loader/operators"
)

// Inserter and CommitMode End both apply their whole input in one transaction.
// Inserter does it as the blocks come; End first stages them, block by block,
// under Position.Ahead, so that a restart keeps what was read.

// applyWhole applies rows in the open transaction and moves the entries over them.
func (k *consumer) applyWhole(ctx context.Context, b *batch, p *program, source rows, next []entry, end checkpoint.Cursor) ([]entry, error) {
	if p != b.program {
		if err := k.conn.exec(ctx, k.link.local(p.settings)); err != nil {
			return nil, err
		}
	}
	b.encode(p, source, k.indexes)
	defer b.release()
	if err := k.makeWay(ctx, k.conn, b.numbers()); err != nil {
		return nil, err
	}
	done, err := k.applyBeforeParents(ctx, b)
	if err != nil {
		return nil, err
	}
	if k.mode.single && len(done.rejects) > 0 {
		return nil, fmt.Errorf("%s. Inserter is all or nothing, so it was rolled back; mend the record, or use Update or Stream to keep it as a reject", done.rejects[0].Reject)
	}
	k.numbering.note(b, done)
	return k.account(ctx, k.conn, next, done, end)
}

// commitAll ends Inserter's transaction.
func (k *consumer) commitAll(ctx context.Context) error {
	err := k.checkParents(ctx)
	if refusedRow(err) {
		return fmt.Errorf("%w. Inserter is all or nothing, so it was rolled back; mend the input, or use Update with CommitMode = 'End' to keep such records as rejects", err)
	}
	if err == nil {
		err = k.numbering.finish(ctx, k.conn, k.sink.Run.Log)
	}
	if err != nil {
		return err
	}
	return k.commit(ctx, k.conn, k.pending)
}

func (k *consumer) insertAll(ctx context.Context, blocks <-chan *operators.Block) error {
	var b batch
	for {
		block, err := operators.Next(ctx, blocks)
		if block == nil {
			return err
		}
		if k.pending == nil {
			if err := k.begin(ctx, k.conn, k.whole); err != nil {
				return err
			}
			if err := k.findParents(ctx); err != nil {
				return err
			}
			k.pending = k.standing()
		}
		p, err := k.programFor(ctx, k.conn, block.Shape)
		if err != nil {
			return err
		}
		if k.pending, err = k.applyWhole(ctx, &b, p, block, k.pending, block.End); err != nil {
			return err
		}
		block.Release()
	}
}

// The staged blocks belong to the consumer's first target.

func (k *consumer) dropStaged(e entry) query {
	return k.book.q("DELETE FROM @.loader_staged WHERE job_name = $1 AND step = $2 AND target = $3", e.Step, e.Target)
}

func (k *consumer) stage(ctx context.Context, blocks <-chan *operators.Block) error {
	k.sink.Report.Phase("staging")
	defer k.sink.Report.Phase("")
	for {
		block, err := operators.Next(ctx, blocks)
		if block == nil {
			return err
		}
		// What cannot be applied should fail now, and not after all is staged.
		if _, err := k.programFor(ctx, k.conn, block.Shape); err != nil {
			return err
		}
		next := k.standing()
		insert := k.book.q("INSERT INTO @.loader_staged VALUES ($1, $2, $3, $4, $5)", next[0].Step, next[0].Target, next[0].detail.Staged)
		insert.bind(packBlock(block), 0, binaryFormat)
		next[0].detail.Staged++
		for i := range next {
			next[i].Position.Ahead = &block.End
		}
		if err := k.book.begin(ctx, k.conn, nil); err != nil {
			return err
		}
		if err := k.commit(ctx, k.conn, next, insert); err != nil {
			return err
		}
		block.Release()
	}
}

// publish applies all that is staged. If a record stops it, the staged work is
// dropped, so that the next attempt reads the mended input.
func (k *consumer) publish(ctx context.Context) error {
	k.sink.Report.Phase("publishing")
	defer k.sink.Report.Phase("")
	next, failure := k.applyStaged(ctx)
	var limit *operators.LimitError
	if failure != nil {
		if !errors.As(failure, &limit) && !k.mode.single || k.conn.pg.IsClosed() {
			return failure
		}
		if err := cmp.Or(k.conn.rollback(ctx), k.begin(ctx, k.conn, k.whole)); err != nil {
			return err
		}
		next = k.standing()
	}
	for i := range next {
		next[i].Position.Ahead, next[i].detail.Staged = nil, 0
	}
	return cmp.Or(k.commit(ctx, k.conn, next, k.dropStaged(next[0])), failure)
}

// applyStaged leaves its transaction open.
func (k *consumer) applyStaged(ctx context.Context) (next []entry, err error) {
	if err := k.begin(ctx, k.conn, k.whole); err != nil {
		return nil, err
	}
	err = k.untilParentsHold(ctx, func() (err error) {
		next, err = k.applyBlocks(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return next, k.numbering.finish(ctx, k.conn, k.sink.Run.Log)
}

func (k *consumer) applyBlocks(ctx context.Context) ([]entry, error) {
	clear(k.numbering)
	next := k.standing()
	first := next[0]
	shapes := map[string]*operators.Shape{}
	var b batch
	for n := range first.detail.Staged {
		data, err := k.conn.bytes(ctx, k.book.q("SELECT data FROM @.loader_staged WHERE job_name = $1 AND step = $2 AND target = $3 AND block = $4", first.Step, first.Target, n))
		if err != nil {
			return nil, err
		}
		staged, err := unpackBlock(data)
		if err != nil {
			return nil, operators.Refuse("staged block %d of step %s is missing or damaged; start afresh with: loader abandon %s", n, first.Step, k.sink.Run.Job)
		}
		key := fmt.Sprint(staged.Columns)
		if shapes[key] == nil {
			shapes[key] = &operators.Shape{Columns: staged.Columns}
		}
		p, err := k.programFor(ctx, k.conn, shapes[key])
		if err != nil {
			return nil, err
		}
		if next, err = k.applyWhole(ctx, &b, p, staged, next, *first.Position.Ahead); err != nil {
			return nil, err
		}
	}
	return next, k.sink.Guard.AdmitEnd(countsOf(next))
}
