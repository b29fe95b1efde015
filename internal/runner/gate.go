package runner

import (
	"cmp"
	"context"
	"sync"
	"time"

	"loader/operators"
)

// gate pauses and paces the job's steps.
type gate struct {
	mu     sync.Mutex
	paused bool
	// holds counts the commands that are waiting for the blocks in flight.
	holds int
	// busy counts the blocks in flight.
	busy int
	// rate and periodicity, if not nil, were set while the job ran.
	rate, periodicity *int64
	// changed is closed and replaced when any of these changes.
	changed chan struct{}
}

func newGate() *gate { return &gate{changed: make(chan struct{})} }

func (g *gate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	close(g.changed)
	g.changed = make(chan struct{})
}

// await calls ready, under the lock, until it says so: after each change, and after any wait that it names.
func (g *gate) await(ctx context.Context, ready func() (ok bool, again time.Duration)) error {
	for ctx.Err() == nil {
		g.mu.Lock()
		ok, again := ready()
		changed := g.changed
		g.mu.Unlock()
		if ok {
			return nil
		}
		var timer <-chan time.Time
		if again > 0 {
			timer = time.After(again)
		}
		select {
		case <-changed:
		case <-timer:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// proceed waits while the job is paused.
func (g *gate) proceed(ctx context.Context) error {
	return g.await(ctx, func() (bool, time.Duration) { return !g.paused && g.holds == 0, 0 })
}

// drain holds back new blocks until none is in flight.
func (g *gate) drain(ctx context.Context) error {
	g.update(func() { g.holds++ })
	defer g.update(func() { g.holds-- })
	return g.await(ctx, func() (bool, time.Duration) { return g.busy == 0, 0 })
}

func (g *gate) isPaused() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.paused
}

// lane is one step's way through the gate. The gate's lock guards it.
type lane struct {
	gate              *gate
	activity          *activity
	rate, periodicity int64
	// single means that a transaction stays open, so the step goes on through a pause.
	single bool
	busy   int
	// credit is how many records may go before the slice that begins at next.
	credit float64
	next   time.Time
}

// limit applies a consumer's rate; the lowest governs.
func (l *lane) limit(intake operators.Intake) {
	if intake.Rate > 0 && (l.rate == 0 || intake.Rate < l.rate) {
		l.rate = intake.Rate
	}
	l.periodicity, l.single = max(l.periodicity, intake.Periodicity), l.single || intake.OneTransaction
}

// slice returns the records that each slice allows, or 0 for any, and its length.
func (l *lane) slice() (float64, time.Duration) {
	rate, periodicity := l.rate, cmp.Or(l.periodicity, 600)
	if l.gate.rate != nil {
		rate = *l.gate.rate
	}
	if l.gate.periodicity != nil {
		periodicity = *l.gate.periodicity
	}
	return float64(max(rate, 0)) / float64(periodicity), time.Minute / time.Duration(periodicity)
}

func (l *lane) Most() int {
	l.gate.mu.Lock()
	defer l.gate.mu.Unlock()
	if allowance, _ := l.slice(); allowance > 0 {
		return int(min(max(allowance, 1), 1<<30))
	}
	return 0
}

func (l *lane) Admit(ctx context.Context, records int) (func(), error) {
	err := l.gate.await(ctx, func() (bool, time.Duration) {
		if (l.gate.paused || l.gate.holds > 0) && !l.single {
			return false, 0
		}
		if allowance, length := l.slice(); allowance > 0 {
			// Time spent idle earns no more than one slice.
			if now := time.Now(); !now.Before(l.next) {
				if now.Sub(l.next) > length {
					l.next = now
				}
				l.credit, l.next = min(l.credit+allowance, allowance+1), l.next.Add(length)
			}
			if l.credit <= 0 && records > 0 {
				return false, max(time.Until(l.next), time.Millisecond)
			}
			l.credit = max(l.credit-float64(records), -max(allowance, 1))
		}
		l.busy++
		l.gate.busy++
		return true, 0
	})
	return func() {
		l.activity.runner.edit(func() { l.activity.fed += int64(records) })
		l.gate.update(func() {
			if l.busy > 0 {
				l.busy--
				l.gate.busy--
			}
		})
	}, err
}

// close forgets the blocks that a failed consumer never released.
func (l *lane) close() {
	l.gate.update(func() { l.gate.busy, l.busy = l.gate.busy-l.busy, 0 })
}
