package postgres

import (
	"context"
	"slices"
)

// One input may mix records that bring their own number with records that draw
// the next from the sequence. The latter must not get an earlier record's, even
// if both are in one block, or in blocks that are applied at the same time.

// numbers is what a block has to do with sequences, before it is applied.
type numbers struct {
	// lastDraw gives, for each sequence that it draws from, the last unit to do so.
	lastDraw map[uint32]int
	// given are the sequences whose columns it has values for.
	given []uint32
	// before are the farthest values that come before those last units.
	before []givenNumber
}

type givenNumber struct {
	sequence
	value int64
}

// mayDraw reports whether a record can take a sequence's next value.
func (p *program) mayDraw() bool {
	return !p.every(func(s *statement) bool {
		return s.draws == nil && !slices.ContainsFunc(s.numbered, func(col numberedColumn) bool { return col.optional })
	})
}

func (b *batch) numbers() numbers {
	if !b.program.mayDraw() {
		return numbers{}
	}
	found := numbers{lastDraw: b.lastDraws()}
	for _, a := range b.program.actions {
		for _, s := range a.statements {
			for _, col := range s.numbered {
				if !b.shows(a, col) {
					continue
				}
				if _, some := b.farthest(a, col, b.units, nil); some {
					found.given = append(found.given, col.OID)
				}
				if value, some := b.farthest(a, col, b.units[:found.lastDraw[col.OID]], nil); some {
					found.before = append(found.before, givenNumber{col.sequence, value})
				}
			}
		}
	}
	return found
}

func (b *batch) lastDraws() map[uint32]int {
	last := map[uint32]int{}
	note := func(sequence uint32, a *action, draws func(unit) bool) {
		for i, u := range slices.Backward(b.units) {
			if int(u.action) == a.id && draws(u) {
				last[sequence] = max(last[sequence], i)
				return
			}
		}
	}
	for _, a := range b.program.actions {
		for _, s := range a.statements {
			for _, sequence := range s.draws {
				note(sequence, a, everyUnit)
			}
			for _, col := range s.numbered {
				if col.optional && b.shows(a, col) {
					note(col.OID, a, func(u unit) bool {
						_, given := b.number(u, col.param)
						return !given
					})
				}
			}
		}
	}
	return last
}

// makeWay advances the sequences that a block draws from, before it is applied.
func (k *consumer) makeWay(ctx context.Context, c *conn, block numbers) error {
	if len(block.lastDraw) == 0 {
		return nil
	}
	for _, given := range block.before {
		k.numbering.of(given.sequence).reach(given.value)
	}
	queries, err := k.numbering.advance(ctx, c, k.sink.Run.Log, false)
	if err != nil || queries == nil {
		return err
	}
	// The rollback frees the locks, and leaves the sequences where they are.
	return c.exec(ctx, slices.Concat([]query{q("SAVEPOINT loader_way")}, queries, []query{q("ROLLBACK TO loader_way"), q("RELEASE loader_way")})...)
}
