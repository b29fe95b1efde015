package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"loader/internal/faults"
	"loader/operators"
)

// The pipeline works ahead and commits in turn.
//
// Each connection pulls a block, encodes it, and may apply it at once in a
// transaction of its own. It commits only after the block before it has, with
// the position. Two rules keep the result that of applying records in order:
//
//  1. Work ahead is done only for programs with lanes, and only on rows whose
//     keys no uncommitted earlier block has. The rest waits for the turn.
//  2. Work ahead is thrown away, and redone in turn, if the server raises any
//     error, or if the oldest block stalls. The oldest block may be waiting for
//     our locks or our pooled connection, and the server's deadlock detector
//     cannot see that we wait for it.
//
// Rule 2 is also why a duplicate key between two blocks comes out right: if
// the later block gets there first, the earlier one stalls on it.
type pipeline struct {
	*consumer
	blocks <-chan *operators.Block

	pulling sync.Mutex
	flying  []*flight // those not known to have committed, oldest first

	// working counts the blocks that may hold locks ahead of their turn.
	working atomic.Int32

	// given holds the sequences whose columns some block has had values for.
	given sync.Map

	// After work ahead is lost, the next blocks wait for their turn.
	caution       sync.Mutex
	penalty, wait int
}

// flight is a block between being pulled and being committed.
type flight struct {
	block   *operators.Block
	earlier []*flight
	// published is closed once program and plan are set, and committed once the block is.
	published, committed chan struct{}
	program              *program
	plan                 schedule
	numbers              numbers
	// opaque means that it may touch any row.
	opaque bool
	conn   *conn
	// turnSince is when its turn began, in Unix nanoseconds.
	turnSince atomic.Int64
}

func (p *pipeline) run(ctx context.Context, sessions int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.work(ctx, p.conn) })
	var limited sync.Once
	for range sessions - 1 {
		group.Go(func() error {
			c, err := p.link.connect(ctx)
			if sqlState(err) == codeTooManySessions {
				limited.Do(func() {
					p.sink.Run.Log.Info(fmt.Sprintf("The server allows fewer than %d connections; loading over those that it gives.", sessions))
				})
				return nil
			}
			if err != nil {
				return err
			}
			defer c.close()
			return p.work(ctx, c)
		})
	}
	return group.Wait()
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func await(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// pull returns nil when there are no more blocks.
func (p *pipeline) pull(ctx context.Context, c *conn) (*flight, error) {
	p.pulling.Lock()
	defer p.pulling.Unlock()
	block, err := operators.Next(ctx, p.blocks)
	if block == nil {
		return nil, err
	}
	p.flying = slices.DeleteFunc(p.flying, func(f *flight) bool { return closed(f.committed) })
	f := &flight{block: block, conn: c, earlier: slices.Clone(p.flying), published: make(chan struct{}), committed: make(chan struct{})}
	p.flying = append(p.flying, f)
	// Compiling is rare, and waits for earlier blocks so that none can hold it up.
	if f.program = p.programs[block.Shape]; f.program == nil {
		if err := await(ctx, f.turn()); err != nil {
			return nil, err
		}
		f.program, err = p.programFor(ctx, c, block.Shape)
	}
	return f, err
}

var alwaysTurn = func() chan struct{} {
	signal := make(chan struct{})
	close(signal)
	return signal
}()

func (f *flight) turn() <-chan struct{} {
	if len(f.earlier) == 0 || faults.Broken("order") {
		return alwaysTurn
	}
	return f.earlier[len(f.earlier)-1].committed
}

func (p *pipeline) work(ctx context.Context, c *conn) error {
	var b batch
	for {
		f, err := p.pull(ctx, c)
		if f == nil || err != nil {
			return err
		}
		b.clashes = p.duplicates.Load()
		b.encode(f.program, f.block, p.indexes)
		f.opaque, f.plan = !b.bulkable(), b.schedule()
		f.numbers = b.numbers()
		for _, sequence := range f.numbers.given {
			p.given.Store(sequence, true)
		}
		close(f.published)
		if err := p.fly(ctx, c, f, &b); err != nil {
			return err
		}
		f.earlier = nil
		close(f.committed)
		b.release()
		f.block.Release()
	}
}

func (p *pipeline) fly(ctx context.Context, c *conn, f *flight, b *batch) error {
	ahead, err := p.workAhead(ctx, c, f, b)
	if err == nil {
		err = await(ctx, f.turn())
	}
	if err != nil {
		return err
	}
	f.turnSince.Store(time.Now().UnixNano())
	if ahead != nil {
		if err = ahead.apply(ctx, f.plan, isHeld); err == nil {
			p.duplicates.Store(ahead.duplicates)
			return p.conclude(ctx, c, f.block, b, b.complete(ahead.done))
		}
		if !refusedRow(err) && !p.ownDoing(err) {
			return err
		}
		if err := c.rollback(ctx); err != nil {
			return err
		}
	}
	return p.commitInTurn(ctx, c, f.block, b, f.plan)
}

// ownDoing reports whether a later block's work ahead may have caused a failure.
// Each block works ahead once, so lock timeouts of this kind come to an end.
func (p *pipeline) ownDoing(err error) bool {
	return sqlState(err) == codeDeadlock || sqlState(err) == codeLockTimeout && p.working.Load() > 0
}

// ownDeadlocks is how often a block is tried again before the runner hears of it.
const ownDeadlocks = 3

// commitInTurn applies and commits a block whose turn it is.
func (p *pipeline) commitInTurn(ctx context.Context, c *conn, block *operators.Block, b *batch, plan schedule) error {
	if p.outgrowsIndexes(b) {
		if err := p.rebuildIndexes(ctx, c, 1); err != nil {
			return err
		}
	}
	for try := 0; ; try++ {
		if err := p.begin(ctx, c, b.program); err != nil {
			return err
		}
		if err := p.makeWay(ctx, c, b.numbers()); err != nil {
			return err
		}
		done, err := p.inTurn(ctx, c, b, plan)
		if err == nil {
			return p.conclude(ctx, c, block, b, done)
		}
		if !p.ownDoing(err) || sqlState(err) == codeDeadlock && try >= ownDeadlocks {
			return err
		}
		if err := c.rollback(ctx); err != nil {
			return err
		}
	}
}

// conclude commits an applied block, or as much of it as the ErrorLimit allows.
func (p *pipeline) conclude(ctx context.Context, c *conn, block *operators.Block, b *batch, done outcome) error {
	next, err := p.account(ctx, c, p.standing(), done, block.End)
	if err == nil {
		p.numbering.note(b, done)
		advance, err := p.numbering.advance(ctx, c, p.sink.Run.Log, false)
		if err != nil {
			return err
		}
		return p.commit(ctx, c, next, advance...)
	}
	var limit *operators.LimitError
	if !errors.As(err, &limit) || limit.Index == 0 {
		return err
	}
	if err := c.rollback(ctx); err != nil {
		return err
	}
	head, _ := block.Split(limit.Index)
	b.encode(b.program, head, p.indexes)
	return cmp.Or(p.commitInTurn(ctx, c, head, b, b.schedule()), err)
}
