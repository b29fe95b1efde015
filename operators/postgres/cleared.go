package postgres

import (
	"context"
	"encoding/json"
	"slices"

	"loader/operators"
)

// This file finds out whether a table has lost rows that its load history counts.

// void returns the queries that start the histories again of those tables that have lost rows:
// in the parts given or, if unwatched is set, by the server's statistics.
func (b book) void(ctx context.Context, c *conn, tables []snapshot, parts []uint32, unwatched bool) (queries []query, err error) {
	if len(tables) == 0 || len(parts) == 0 && !unwatched {
		return nil, nil
	}
	var names []string
	err = c.scan(ctx, &names, withoutJIT, q(`SELECT json_agg(DISTINCT format('%I.%I', nspname, t.relname))
	  FROM json_to_recordset($1) s (oid bigint, deleted bigint) JOIN pg_class t ON t.oid = s.oid::oid JOIN pg_namespace n ON n.oid = t.relnamespace
	  WHERE `+holdsRowsOfSQL+` OR $3 AND `+deletedSQL+` > coalesce(s.deleted, 0)`, c.json(tables), numberArray(parts), unwatched))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		now, err := probe(ctx, c, mark{Name: name})
		if err != nil {
			return nil, err
		}
		h, err := b.readHistory(ctx, c, now)
		if err != nil {
			return nil, err
		}
		if h.ClearedBy == b.run.RunID {
			continue
		}
		if err := h.noticeLoss(ctx, c, true); err != nil {
			return nil, err
		}
		h.clears = max(h.clears, operators.PartlyCleared)
		queries = append(queries, h.begin(c)...)
	}
	return queries, nil
}

func (l *ledger) NoteDeletes(ctx context.Context, before json.RawMessage) error {
	if err := l.ready(ctx); err != nil || l.book.schema == "" {
		return err
	}
	queries, err := l.book.void(ctx, l.conn, snapshotsOf(before), nil, true)
	if err != nil || queries == nil {
		return err
	}
	return l.conn.exec(ctx, queries...)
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

func snapshotsOf(texts ...json.RawMessage) (all []snapshot) {
	for _, text := range texts {
		var snapshots []snapshot
		_ = json.Unmarshal(text, &snapshots) // a target that has none is null
		all = append(all, snapshots...)
	}
	return all
}

// deletedSQL adds what this session has yet to report.
const deletedSQL = `(SELECT sum(pg_stat_get_tuples_deleted(p.oid) + pg_stat_get_xact_tuples_deleted(p.oid)) FROM ` + partsSQL + `)`

func (l *ledger) Snapshot(ctx context.Context, target operators.Target) (json.RawMessage, error) {
	if err := l.ready(ctx); err != nil {
		return nil, err
	}
	snapshots := []snapshot{}
	for _, table := range slices.Compact(tablesOf(target)) {
		name, err := l.link.qualify(table)
		if err != nil {
			continue // its step will say what is wrong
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
		if err := h.noticeLoss(ctx, k.conn, allEmpty || h.Mark.Filled); err != nil {
			return err
		}
		if h.clears != operators.NotCleared || h.ClearedBy == k.sink.Run.RunID { // an earlier step has taken account of its run's deletes
			continue
		}
		// Which tables a call writes is not known, so any may be the one that was cleared.
		partly := anywhere || h.now.OID == 0 && (len(deletedFrom) > 0 || altered || k.sink.Commands)
		if !partly {
			if partly, err = k.deletedFrom(ctx, h.now, deletedFrom); err != nil {
				return err
			}
		}
		if partly {
			h.clears = operators.PartlyCleared
		}
	}
	return nil
}

func (m mark) empty() bool { return m.OID != 0 && !m.Filled && !m.hidden }

// noticeLoss finds out whether anyone has emptied or recreated the table since its last load.
func (h *history) noticeLoss(ctx context.Context, c *conn, hadRows bool) (err error) {
	var gone, shrunk bool
	switch {
	case h.now.empty():
		gone = hadRows
	case h.Home != h.home:
	case h.Mark.OID != h.now.OID:
		gone = true
	case h.Mark.Parts <= 2: // otherwise the other partitions keep their rows
		if gone, err = hasFreshPart(ctx, c, h.Mark, h.now); gone || err != nil {
			break
		}
		fallthrough
	default:
		// That may be a TRUNCATE and other rows, or the DELETE of a few and a rewrite.
		shrunk, err = hasShrunk(ctx, c, h.Mark, h.now)
	}
	if gone {
		h.clears = operators.WhollyCleared
	} else if shrunk {
		h.Doubted, h.Earlier = h.Serial, nil
	}
	return err
}

// deletedFrom reports whether the run's earlier steps have removed rows of a table.
func (k *consumer) deletedFrom(ctx context.Context, now mark, tables []uint32) (deleted bool, err error) {
	then := snapshot{mark: now}
	commands := false
	for _, before := range snapshotsOf(k.sink.Before...) {
		if before.OID == now.OID {
			then, commands = before, k.sink.Commands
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

// forgetLosses returns the queries that remove an abandoned run's loads of the tables that have lost their rows.
func (b book) forgetLosses(ctx context.Context, c *conn, entries []entry) (queries []query, err error) {
	for _, e := range entries {
		for _, table := range e.detail.Tables {
			if change, err := b.changed(ctx, c, table); err != nil {
				return nil, err
			} else if change != "" {
				queries = append(queries, b.q(`DELETE FROM @.loader_history WHERE job_name = $1 AND run_id = $2 AND step = $3
				  AND table_id = ANY (ARRAY(SELECT table_id FROM @.loader_table WHERE table_oid = $4))`, e.RunID, e.Step, table.OID))
			}
		}
	}
	return queries, nil
}
