package cassandra

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"loader/checkpoint"
	"loader/internal/faults"
	"loader/internal/record"
	"loader/operators"
)

// flight is a block on its way.
type flight struct {
	*encoded
	release func()
	// stop is the guard's verdict on what follows the block.
	stop error

	unanswered atomic.Int64
	answered   chan struct{}
	mu         sync.Mutex
	// refused holds, by row, the first statement's failure that the server blamed on the values.
	refused map[int]refusal
}

type refusal struct {
	statement *statement
	err       error
}

func (f *flight) refuse(w write, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if known, ok := f.refused[w.row]; !ok || w.statement.place < known.statement.place {
		f.refused[w.row] = refusal{w.statement, err}
	}
}

// answer counts one request as answered.
func (f *flight) answer() {
	if f.unanswered.Add(-1) == 0 {
		close(f.answered)
	}
}

// Consume runs three stages at once: one encodes blocks and journals their
// timestamps, one sends their requests, and one settles them in order.
func (c *consumer) Consume(ctx context.Context, blocks <-chan *operators.Block) error {
	group, running := errgroup.WithContext(ctx)
	planned, sent := make(chan *flight, 1), make(chan *flight, blocksAtOnce)
	var held heldBlocks
	defer held.releaseAll()
	group.Go(func() error {
		defer close(planned)
		return c.plan(running, blocks, &held, planned)
	})
	group.Go(func() error {
		defer close(sent)
		return c.send(running, group, planned, sent)
	})
	group.Go(func() error {
		for f := range sent {
			if err := c.settle(running, f); err != nil {
				return err
			}
		}
		return nil
	})
	return c.conclude(ctx, group.Wait())
}

// heldBlocks sees to it that each block is released once, however Consume ends.
type heldBlocks struct{ blocks sync.Map }

func (h *heldBlocks) hold(block *operators.Block) (release func()) {
	h.blocks.Store(block, nil)
	return func() {
		h.blocks.Delete(block)
		block.Release()
	}
}

func (h *heldBlocks) releaseAll() {
	for key := range h.blocks.Range {
		if block, ok := key.(*operators.Block); ok {
			block.Release()
		}
	}
}

func (c *consumer) plan(ctx context.Context, blocks <-chan *operators.Block, held *heldBlocks, planned chan<- *flight) error {
	position, _ := c.progress.snapshot()
	counts := position.Counts
	for {
		block, err := operators.Next(ctx, blocks)
		if block == nil {
			return err
		}
		f := &flight{release: held.hold(block), answered: make(chan struct{}), refused: map[int]refusal{}}
		if err := c.admit(ctx, f, block, counts); err != nil {
			return err
		}
		if f.encoded != nil {
			counts = counts.Plus(f.counts(f.block.Records))
		}
		stop := f.stop
		select {
		case planned <- f:
		case <-ctx.Done():
			return ctx.Err()
		}
		if stop != nil {
			return nil
		}
	}
}

// admit encodes and stamps as much of a block as the guard lets through, which may be nothing.
func (c *consumer) admit(ctx context.Context, f *flight, block *operators.Block, before checkpoint.Counts) error {
	if block.Records == 0 {
		f.encoded = &encoded{block: block, program: &program{}}
		return nil
	}
	p, err := c.programFor(ctx, block.Shape)
	if err != nil {
		return err
	}
	whole := c.encoder.encode(block, p)
	f.stop = c.guard.Admit([]checkpoint.Counts{before}, whole.rejects)
	if f.stop == nil {
		f.encoded = whole
	} else if limit, ok := errors.AsType[*operators.LimitError](f.stop); ok && limit.Index > 0 {
		head, _ := block.Split(limit.Index)
		f.encoded = c.encoder.encode(head, p)
	}
	if f.encoded == nil || len(f.requests) == 0 {
		return nil
	}
	return c.progress.stamp(ctx, f.encoded)
}

// send hands requests to workers, of which it starts as many as the window comes to need.
func (c *consumer) send(ctx context.Context, group *errgroup.Group, planned <-chan *flight, sent chan<- *flight) error {
	type parcel struct {
		flight  *flight
		request *request
	}
	parcels := make(chan parcel, int(c.window.most))
	defer close(parcels)
	work := func() error {
		for p := range parcels {
			if err := c.deliver(ctx, p.request.writes, p.flight.refuse); err != nil {
				return err
			}
			c.window.leave()
			p.flight.answer()
		}
		return nil
	}
	workers := 0
	for f := range planned {
		var requests []*request
		if f.encoded != nil {
			requests = f.requests
		}
		f.unanswered.Store(int64(len(requests)) + 1)
		select {
		case sent <- f:
		case <-ctx.Done():
			return ctx.Err()
		}
		faults.Point("cassandra: before sending a block")
		for _, r := range requests {
			if err := c.window.enter(ctx); err != nil {
				return err
			}
			if workers < cap(parcels) {
				workers++
				group.Go(work)
			}
			parcels <- parcel{f, r}
		}
		f.answer()
	}
	return nil
}

// settle waits for a block's answers, keeps its rejects, and moves the position over it.
func (c *consumer) settle(ctx context.Context, f *flight) error {
	select {
	case <-f.answered:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer f.release()
	faults.Point("cassandra: after sending a block")
	if f.encoded == nil {
		return f.stop
	}
	// Every node takes part in a TRUNCATE, so one is enough to ask.
	if err := c.watchTables(ctx, 1); err != nil {
		return err
	}
	if err := c.addRefusals(ctx, f); err != nil {
		return err
	}
	for i := range f.rejects {
		f.rejects[i].Message = c.shown(f.rejects[i].Message)
	}
	// The guard judges again, now that the server's own rejects are known.
	position, clock := c.progress.snapshot()
	n, end := f.block.Records, f.block.End
	if stop := c.guard.Admit([]checkpoint.Counts{position.Counts}, f.rejects); stop != nil {
		limit, ok := errors.AsType[*operators.LimitError](stop)
		if !ok || limit.Index == 0 {
			return stop
		}
		head, _ := f.block.Split(limit.Index)
		n, end, f.stop = head.Records, head.End, stop
	}
	counts := f.counts(n)
	if err := c.keepRejects(ctx, f.rejects[:counts.Rejected], position.Cursor.Total, clock); err != nil {
		return err
	}
	if err := c.progress.commit(ctx, end, counts, f.filled(n), c.errorTable); err != nil {
		return err
	}
	return f.stop
}

// addRefusals turns what the server refused into rejects, unless something other than the records is to blame.
func (c *consumer) addRefusals(ctx context.Context, f *flight) error {
	if len(f.refused) == 0 {
		return nil
	}
	for _, t := range f.program.tables {
		if err := t.unchanged(ctx, c.catalog.session); err != nil {
			return err
		}
	}
	for _, r := range f.refused {
		// These guardrails have the code of a bad value, and pass once the cluster is put right.
		if text := r.err.Error(); strings.Contains(text, "disk_usage") || strings.Contains(text, "consistency") {
			return r.err
		}
	}
	f.block.Rows(func(row *operators.Row) bool {
		if r, ok := f.refused[row.Index]; ok {
			fault := record.Fault{Code: codeRefused, Message: "Cassandra refused the record: " + r.err.Error()}
			f.rejects = append(f.rejects, operators.NewReject(row, c.target.Index, fault))
		}
		return true
	})
	slices.SortFunc(f.rejects, func(a, b operators.Reject) int { return a.Index - b.Index })
	return nil
}
