package postgres

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// aheadLockTimeout ends a deadlock between two blocks sooner than the server would.
	aheadLockTimeout = "250ms"
	stallPoll        = 40 * time.Millisecond
	// stallUnseen is for a block that has no backend yet; stallAny is for whatever else holds one up.
	stallUnseen = 300 * time.Millisecond
	stallAny    = 5 * time.Second
	maxPenalty  = 64
)

// workAhead returns nil if the block must be applied whole in its turn.
// Otherwise the turn has come, the transaction is open, and the held units are left to do.
func (p *pipeline) workAhead(ctx context.Context, c *conn, f *flight, b *batch) (ahead *bulk, err error) {
	if closed(f.turn()) || f.opaque || p.outgrowsIndexes(b) || !p.dare() {
		return nil, nil
	}
	var taken []map[uint64]chain
	for _, earlier := range f.earlier {
		if err := await(ctx, earlier.published); err != nil {
			return nil, err
		}
		if closed(earlier.committed) {
			continue
		}
		if earlier.opaque || earlier.program != f.program {
			return nil, nil
		}
		if earlier.plan.keys != nil && f.plan.keys != nil {
			taken = append(taken, earlier.plan.keys)
		}
	}
	// See makeWay, which is for the block whose turn it is.
	for sequence := range f.numbers.lastDraw {
		if _, given := p.given.Load(sequence); given {
			return nil, nil
		}
	}
	for _, keys := range taken {
		for i := range b.units {
			if _, found := keys[b.units[i].key]; found {
				b.units[i].held = true
			}
		}
	}
	if !slices.ContainsFunc(b.units, isFree) {
		return nil, nil
	}
	p.working.Add(1)
	defer p.working.Add(-1)
	ahead = &bulk{conn: c, batch: b, sift: p.duplicates.Load(), done: b.newOutcome()}
	err = p.begin(ctx, c, f.program, q("SET LOCAL lock_timeout = '"+aheadLockTimeout+"'"))
	if err == nil {
		err = ahead.apply(ctx, f.plan, isFree)
	}
	if err == nil {
		err = c.exec(ctx, q("SET LOCAL lock_timeout TO DEFAULT"), c.link.local(nil))
	}
	if err == nil {
		err = awaitTurn(ctx, c, f)
	}
	if err == nil {
		p.learn(true)
		return ahead, nil
	}
	if !errors.Is(err, errStalled) && sqlState(err) == "" || c.pg.IsClosed() {
		return nil, err
	}
	p.learn(false)
	return nil, c.rollback(ctx)
}

func isHeld(u unit) bool { return u.held }
func isFree(u unit) bool { return !u.held }

var errStalled = errors.New("the oldest block is stalled")

// awaitTurn waits with a transaction open, watching the oldest block.
func awaitTurn(ctx context.Context, c *conn, f *flight) error {
	ticker := time.NewTicker(stallPoll)
	defer ticker.Stop()
	// One sighting may be of a lock held only while a table grows.
	for sightings := 0; sightings < 2; {
		select {
		case <-f.turn():
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		i := slices.IndexFunc(f.earlier, func(earlier *flight) bool { return !closed(earlier.committed) })
		if i < 0 {
			return nil
		}
		oldest := f.earlier[i]
		// It may still be at its work ahead, waiting there for a pooled connection.
		oldest.turnSince.CompareAndSwap(0, time.Now().UnixNano())
		waited, pid := time.Since(time.Unix(0, oldest.turnSince.Load())), oldest.conn.pid.Load()
		if waited > stallAny || pid == 0 && waited > stallUnseen {
			return errStalled
		}
		var blocked bool
		if err := c.scan(ctx, &blocked, q(`SELECT 'true' FROM pg_locks WHERE pid = $1 AND NOT granted AND locktype NOT IN ('extend', 'page')`, pid)); err != nil {
			return err
		}
		if sightings++; !blocked {
			sightings = 0
		}
	}
	return errStalled
}

func (p *pipeline) dare() bool {
	p.caution.Lock()
	defer p.caution.Unlock()
	p.wait = max(p.wait-1, -1)
	return p.wait < 0
}

func (p *pipeline) learn(paidOff bool) {
	p.caution.Lock()
	defer p.caution.Unlock()
	if paidOff {
		p.penalty /= 2
		return
	}
	p.wait, p.penalty = p.penalty, min(2*p.penalty+1, maxPenalty)
}
