package postgres

import (
	"context"
	"encoding/json"
	"slices"

	"loader/operators"
)

// This file finds out what has removed rows that a load history counts.

// watchEffectsSQL begins a transaction of a step without records.
const watchEffectsSQL = "SELECT"

// effectsSQL finds the tables that the open transaction has deleted rows from,
// through a function or a cascade too. A server that counts no rows can only say which it wrote to.
const effectsSQL = `
SELECT json_build_object('Altered', bool_or(mode = 'AccessExclusiveLock'), 'Deleted', json_agg(relation::bigint) FILTER (WHERE mode = 'RowExclusiveLock'
  AND CASE WHEN current_setting('track_counts')::bool THEN pg_stat_get_xact_tuples_deleted(relation) > 0 ELSE $1 END))
FROM pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384`

// noteEffects keeps in an entry what the open transaction has done to tables.
func (w *worker) noteEffects(ctx context.Context, next *entry) error {
	var found struct {
		Altered bool
		Deleted []uint32
	}
	err := w.conn.scan(ctx, &found, q(effectsSQL, next.Position.Counts.Deleted > w.entry.Position.Counts.Deleted))
	if err == nil {
		next.detail.Altered = next.detail.Altered || found.Altered
		next.detail.Cleared = slices.Compact(slices.Sorted(slices.Values(append(found.Deleted, next.detail.Cleared...))))
		next.detail.Watched, err = probeAll(ctx, w.conn, next.detail.Watched)
	}
	return err
}

// cleared lists the tables that an entry's step has deleted from. anywhere
// means that it has deleted, and format 1 does not say where.
func (e entry) cleared() (tables []uint32, anywhere bool) {
	if e.Position.Counts.Deleted == 0 || len(e.detail.Tables) == 0 {
		return e.detail.Cleared, e.Position.Counts.Deleted > 0 && e.Format == 1
	}
	for _, m := range e.detail.Tables {
		tables = append(tables, m.OID)
	}
	return tables, false
}

// holdsRowsOfSQL is true if t and one of the tables $2 have a part in common.
const holdsRowsOfSQL = `ARRAY(SELECT p.oid FROM ` + partsSQL + `) && ARRAY(SELECT p.oid FROM pg_class t, ` + partsSQL + ` WHERE t.oid = ANY ($2::oid[]))`

// snapshot is a table before the run's statements and commands. It shows what
// noteEffects cannot: a partition that went, and what a command deleted.
type snapshot struct {
	mark
	Deleted int64 `json:"deleted,omitempty"`
}

const deletedSQL = `(SELECT sum(pg_stat_get_tuples_deleted(p.oid)) FROM ` + partsSQL + `)`

func (l *ledger) Snapshot(ctx context.Context, target operators.Target) (json.RawMessage, error) {
	if err := l.ready(ctx); err != nil {
		return nil, err
	}
	snapshots := []snapshot{}
	for i := range target.Groups {
		one := target
		one.Groups = target.Groups[i : i+1]
		name, err := l.link.qualify(ownTable(one))
		if err != nil {
			continue // it names no table, or its step will say what is wrong
		}
		var s snapshot
		if s.mark, err = probe(ctx, l.conn, mark{Name: name}); err == nil {
			err = l.conn.scan(ctx, &s.Deleted, withoutJIT, q("SELECT "+deletedSQL+" FROM pg_class t WHERE t.oid = $1", s.OID))
		}
		if code := sqlState(err); err != nil && (code == "" || retryable(code)) {
			return nil, err
		}
		snapshots = append(snapshots, s)
	}
	return json.Marshal(snapshots)
}

// findCleared works out which of the step's histories must start again.
func (k *consumer) findCleared(ctx context.Context) (err error) {
	var entries []entry
	if k.book.schema != "" {
		if entries, err = k.book.entries(ctx, k.conn); err != nil {
			return err
		}
	}
	var deletedFrom []uint32
	var anywhere, altered bool
	for _, e := range entries {
		if e.RunID != k.sink.Run.RunID {
			continue
		}
		if e.Step == k.sink.Step && e.Position.Counts.Applied > 0 {
			return nil // it was settled when the step began
		}
		tables, unknown := e.cleared()
		deletedFrom, anywhere, altered = append(deletedFrom, tables...), anywhere || unknown, altered || e.detail.Altered
	}
	allEmpty := !slices.ContainsFunc(k.histories, func(h *history) bool { return !h.now.empty() })
	for _, h := range k.histories {
		// Beside a table that has rows, one that never got any has lost nothing.
		gone, err := h.rowsGone(ctx, k.conn, allEmpty || h.Mark.Filled)
		if err != nil {
			return err
		}
		// Which tables a call writes is not known, so any may be the one that was cleared.
		partly := anywhere || h.now.OID == 0 && (len(deletedFrom) > 0 || altered || k.sink.Commands)
		if h.ClearedBy == k.sink.Run.RunID { // an earlier step has taken account of that
			partly = false
		} else if !gone && !partly {
			if partly, err = k.deletedFrom(ctx, h.now, deletedFrom); err != nil {
				return err
			}
		}
		if gone {
			h.clears = operators.WhollyCleared
		} else if partly {
			h.clears = operators.PartlyCleared
		}
	}
	return nil
}

func (m mark) empty() bool { return m.OID != 0 && !m.Filled && !m.hidden }

// rowsGone reports whether anyone has emptied or recreated the table since its last load.
func (h *history) rowsGone(ctx context.Context, c *conn, hadRows bool) (bool, error) {
	switch {
	case h.now.empty():
		return hadRows, nil
	case h.Home != h.home:
		return false, nil
	case h.Mark.OID != h.now.OID:
		return true, nil
	case h.Mark.Parts > 2: // the other partitions keep their rows
		return hasShrunk(ctx, c, h.Mark, h.now)
	}
	return truncated(ctx, c, h.Mark, h.now)
}

// deletedFrom reports whether the run's earlier steps have removed rows of a table.
func (k *consumer) deletedFrom(ctx context.Context, now mark, tables []uint32) (deleted bool, err error) {
	then := snapshot{mark: now}
	commands := false
	for _, before := range k.sink.Before {
		var snapshots []snapshot
		_ = json.Unmarshal(before, &snapshots) // a target that has none is null
		if i := slices.IndexFunc(snapshots, func(s snapshot) bool { return s.OID == now.OID }); i >= 0 {
			then, commands = snapshots[i], k.sink.Commands
		}
	}
	if len(tables) == 0 && k.sink.Before == nil {
		return false, nil
	}
	err = k.conn.scan(ctx, &deleted, withoutJIT, q(`SELECT to_json(`+holdsRowsOfSQL+` OR $3 AND `+deletedSQL+` > $4
	    OR (SELECT count(*) FROM `+partsSQL+` WHERE p.oid <= $5) < $6) FROM pg_class t WHERE t.oid = $1`,
		now.OID, numberArray(tables), commands, then.Deleted, then.Newest, then.Parts))
	if deleted || err != nil {
		return deleted, err
	}
	return hasFreshPart(ctx, k.conn, then.mark, now)
}

// forgetLosses returns the queries that bring the histories in line with an abandoned
// run. Its loads of a table that has lost their rows go. A table that it has deleted
// from starts again, since the next run's DELETE will find nothing there.
func (b book) forgetLosses(ctx context.Context, c *conn, entries []entry) (queries []query, err error) {
	var tables []uint32
	for _, e := range entries {
		tables = append(tables, e.detail.Cleared...)
		for _, table := range e.detail.Tables {
			if change, err := b.changed(ctx, c, table); err != nil {
				return nil, err
			} else if change != "" {
				queries = append(queries, b.q(`DELETE FROM @.loader_history WHERE job_name = $1 AND run_id = $2 AND step = $3
				  AND table_id = ANY (ARRAY(SELECT table_id FROM @.loader_table WHERE table_oid = $4))`, e.RunID, e.Step, table.OID))
			}
		}
	}
	if len(tables) == 0 {
		return queries, nil
	}
	var histories []*history
	err = c.scan(ctx, &histories, withoutJIT, q(`SELECT json_agg(json_build_object('ID', table_id, 'Serial', serial) ORDER BY table_id COLLATE "C")
	  FROM `+b.schema+`.loader_table JOIN pg_class t ON t.oid = table_oid::oid WHERE cleared_by <> $1 AND `+holdsRowsOfSQL, entries[0].RunID, numberArray(tables)))
	for _, h := range histories {
		h.book = b
		queries = append(queries, h.restart(entries[0].RunID, operators.PartlyCleared)...)
	}
	return queries, err
}
