package postgres

import (
	"context"
	"slices"
	"sync/atomic"
)

// applier picks the cheapest way to apply a batch, and learns from the last ones.
type applier struct {
	// duplicates and troubled say that the last block had duplicates, or other
	// rows that the server refused.
	duplicates, troubled atomic.Bool
}

func everyUnit(unit) bool { return true }

func (b *batch) bulkable() bool { return b.program.lanes != nil && !b.unkeyed }

func (b *batch) siftable() bool {
	return slices.ContainsFunc(b.program.lanes, func(l *lane) bool { return l.sifts })
}

// inTurn applies a batch whose predecessors have all been applied, in the caller's transaction.
func (p *applier) inTurn(ctx context.Context, c *conn, b *batch, plan schedule) (outcome, error) {
	if len(b.units) == 0 {
		return b.complete(b.newOutcome()), nil
	}
	careful := p.troubled.Load()
	for sift := p.duplicates.Load(); b.bulkable(); sift = true {
		k := bulk{conn: c, batch: b, sift: sift, done: b.newOutcome()}
		err := c.attempt(ctx, func() error { return k.apply(ctx, plan, everyUnit) })
		if err == nil {
			p.duplicates.Store(k.duplicates)
			return b.complete(k.done), nil
		}
		if !refusedRow(err) {
			return outcome{}, err
		}
		if careful = true; sift || sqlState(err) != codeUnique || !b.siftable() {
			break
		}
	}
	for how := (care{careful: careful}); ; {
		done := b.newOutcome()
		err := c.attempt(ctx, func() error { return b.rowByRow(ctx, c, b.units, how, &done) })
		if err == nil {
			p.troubled.Store(how.careful && (len(done.rejects) > 0 || done.counts[0].Filtered > 0))
			return b.complete(done), nil
		}
		place, ofRecord := blame(err)
		switch {
		case !refusedRow(err):
			return outcome{}, err
		case !how.careful:
			how.careful = true
		case b.spellOut():
		case ofRecord && !slices.Contains(how.blamed, place):
			how.blamed = append(how.blamed, place)
		default:
			return outcome{}, err
		}
	}
}
