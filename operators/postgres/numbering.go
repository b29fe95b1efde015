package postgres

import (
	"context"
	"encoding/binary"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/sqltext"
)

// A sequence is advanced just before the commit of the values that it must
// pass, so a step that stops leaves it right. Where a field goes straight into
// the column, the block itself shows how far. Otherwise the table is asked.

// numberedColumn is a column with a sequence, to which a statement gives values.
type numberedColumn struct {
	sequence
	// param holds the values, or is -1 if only the server knows them.
	param int
	// optional means that a record which lacks the field takes the sequence's next value.
	optional bool
}

// planNumbering needs the statement's params to be bound.
func (k *compiler) planNumbering(ctx context.Context, a *action, s *statement) error {
	for _, write := range s.Writes() {
		name, err := k.conn.link.qualify(write.Table)
		if err != nil {
			return err
		}
		sequences, known := k.catalog.sequences[name]
		if !known {
			if sequences, err = sequencesOf(ctx, k.conn, name); err != nil {
				return err
			}
			k.catalog.sequences[name] = sequences
		}
		for _, seq := range sequences {
			if !write.Gives(seq.Column, seq.Place) {
				if s.Verb != sqltext.Update {
					s.draws = append(s.draws, seq.OID)
				}
				continue
			}
			param := s.stores(seq.Column)
			if s.Simple == nil || param < 0 || !slices.Contains([]uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID}, a.params[param].encoder.Wire()) {
				param = -1
			}
			optional := slices.ContainsFunc(s.pairs, func(p pairing) bool { return p.column.Name == seq.Column && p.flag != "" })
			s.numbered = append(s.numbered, numberedColumn{seq, param, optional && s.Verb == sqltext.Insert})
		}
	}
	return nil
}

// numbering is how far sequences have yet to be advanced. Only the block whose turn it is may use it.
type numbering map[numberingKey]*lag

type numberingKey struct {
	sequence uint32
	table    string
}

type lag struct {
	sequence
	// farthest is the farthest value stored, and passed the one that the sequence was last taken past.
	farthest, passed *int64
	// ask means that the table has values that were not seen; askLast, that it may have.
	ask, askLast bool
	// rest is until when a table that is slow to answer is not asked again.
	rest   time.Time
	warned bool
}

// A table that takes longer than slowAnswer, for want of an index, is asked for at most a twentieth of the time.
const (
	slowAnswer = 20 * time.Millisecond
	restFactor = 20
)

func (n numbering) of(s sequence) *lag {
	key := numberingKey{s.OID, s.Table + s.Value}
	if n[key] == nil {
		n[key] = &lag{sequence: s}
	}
	return n[key]
}

func (l *lag) reach(value int64) {
	if l.Least <= value && value <= l.Most && (l.farthest == nil || l.beyond(value, *l.farthest)) {
		l.farthest = &value
	}
}

// note takes in an applied block.
func (n numbering) note(b *batch, done outcome) {
	for _, a := range b.program.actions {
		counts := done.counts[a.target]
		// Which records the server passed over is not known, and their values must not count.
		exact := counts.Filtered == b.settled.counts[a.target].Filtered && (len(a.statements) == 1 || len(a.statements) == 2 && a.statements[0].upserts)
		for _, s := range a.statements {
			for _, col := range s.numbered {
				if counts.Applied == 0 {
					break
				}
				l := n.of(col.sequence)
				if !b.shows(a, col) || !exact && l.Readable {
					l.ask = true
					continue
				}
				l.askLast = l.askLast || s.table.Opaque && l.Readable // a trigger may store another value
				if value, found := b.farthest(a, col, b.units, done.rejects); found {
					l.reach(value)
				}
			}
		}
	}
}

// number is a unit's value of an integer param, unless that is NULL.
func (b *batch) number(u unit, param int) (value int64, given bool) {
	cell := b.sheets[u.action].data[u.start+2 : u.end]
	for range param {
		cell = cell[4+max(int32(binary.BigEndian.Uint32(cell)), 0):]
	}
	switch binary.BigEndian.Uint32(cell) {
	case 2:
		return int64(int16(binary.BigEndian.Uint16(cell[4:]))), true
	case 4:
		return int64(int32(binary.BigEndian.Uint32(cell[4:]))), true
	case 8:
		return int64(binary.BigEndian.Uint64(cell[4:])), true
	}
	return 0, false
}

// shows reports whether the batch holds the column's values as numbers.
func (b *batch) shows(a *action, col numberedColumn) bool {
	return col.param >= 0 && !b.sheets[a.id].textual[col.param]
}

// farthest finds the last of a column's values, in its sequence's order, among the units that were not rejected.
func (b *batch) farthest(a *action, col numberedColumn, units []unit, rejects []reject) (farthest int64, found bool) {
	for _, u := range units {
		for len(rejects) > 0 && (rejects[0].Index < int(u.row) || rejects[0].Index == int(u.row) && rejects[0].Target != a.target) {
			rejects = rejects[1:]
		}
		if int(u.action) != a.id || len(rejects) > 0 && rejects[0].Index == int(u.row) {
			continue
		}
		if value, given := b.number(u, col.param); given && col.Least <= value && value <= col.Most && (!found || col.beyond(value, farthest)) {
			farthest, found = value, true
		}
	}
	return farthest, found
}

// suspect has the tables asked in the end, for what an earlier attempt left undone.
func (n numbering) suspect(p *program) {
	for _, a := range p.actions {
		for _, s := range a.statements {
			for _, col := range s.numbered {
				n.of(col.sequence).askLast = col.Readable
			}
		}
	}
}

func (n numbering) settled() bool {
	for _, l := range n {
		if !l.warned && (l.ask || l.askLast || l.farthest != l.passed) {
			return false
		}
	}
	return true
}

// advance returns the queries for the end of the open transaction. The last
// time, it leaves nothing for later, and says what the role cannot do.
func (n numbering) advance(ctx context.Context, c *conn, log *slog.Logger, last bool) (queries []query, err error) {
	// Every loader takes their locks in one order.
	for _, l := range slices.SortedFunc(maps.Values(n), func(a, b *lag) int { return int(int64(a.OID) - int64(b.OID)) }) {
		if l.warned || !l.MayMove && !last {
			continue
		}
		if l.Readable && (l.ask && time.Now().After(l.rest) || last && (l.ask || l.askLast)) {
			if err := l.askTable(ctx, c); err != nil {
				return nil, err
			}
		}
		stuck := l.ask && last
		if l.farthest != l.passed && l.MayMove {
			queries = append(queries, l.advance(*l.farthest, l.passed)...)
		} else if l.farthest != l.passed && !stuck {
			if stuck, err = l.mayBeBehind(ctx, c, *l.farthest); err != nil {
				return nil, err
			}
		}
		if l.passed, l.warned = l.farthest, stuck; stuck {
			log.Warn(l.advice())
		}
	}
	return queries, nil
}

func (l *lag) askTable(ctx context.Context, c *conn) error {
	var value *int64
	began := time.Now()
	if err := c.scan(ctx, &value, q(noTimeLimit), q(l.farthestSQL())); err != nil {
		return err
	}
	if took := time.Since(began); took > slowAnswer {
		l.rest = time.Now().Add(restFactor * took)
	}
	if l.ask, l.askLast = false, false; value != nil {
		l.reach(*value)
	}
	return nil
}

// settleSequences does what the commits left for the end.
func (k *consumer) settleSequences(ctx context.Context) error {
	if k.numbering.settled() {
		return nil
	}
	if err := k.reset(ctx); err != nil {
		return err
	}
	// A sequence stays where it is moved to, though the transaction is rolled back.
	return k.inspect(ctx, k.conn, func() error { return k.numbering.finish(ctx, k.conn, k.sink.Run.Log) })
}

func (n numbering) finish(ctx context.Context, c *conn, log *slog.Logger) error {
	queries, err := n.advance(ctx, c, log, true)
	if err != nil || len(queries) == 0 {
		return err
	}
	return c.exec(ctx, queries...)
}

// advanceSequences follows the statements of a group.
func (w *worker) advanceSequences(ctx context.Context, writes []sqltext.Write) error {
	n, tables := numbering{}, map[string][]sequence{}
	for _, write := range writes {
		sequences, known := tables[write.Table]
		if !known {
			// A later statement may have changed to a role that cannot see the table.
			err := w.conn.attempt(ctx, func() (err error) {
				sequences, err = sequencesOf(ctx, w.conn, write.Table)
				return err
			})
			if err != nil && sqlState(err) != codeNoPrivilege {
				return err
			}
			tables[write.Table] = sequences
		}
		for _, s := range sequences {
			if write.Gives(s.Column, s.Place) {
				n.of(s).ask = true
			}
		}
	}
	return n.finish(ctx, w.conn, w.task.Run.Log)
}
