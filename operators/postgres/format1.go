package postgres

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"loader/checkpoint"
	"loader/operators"
)

// Format 1 had no load history. A job's row of loader_owner held a note on what
// each step of its last run loaded, in hashes that cannot be made into rows. The
// notes move to loader_table as they are, and the feed reads them.

// format1Note is the note on one step, with the marks of its tables.
type format1Note struct {
	text   json.RawMessage
	tables []mark
}

// format1Notes returns the notes of one job or, given "", of all, the oldest first.
func (b book) format1Notes(ctx context.Context, c *conn, job string) (notes []format1Note, err error) {
	var memos []struct {
		Loads map[string]json.RawMessage `json:"loads"`
	}
	err = c.scan(ctx, &memos, q(`SELECT json_agg(memo ORDER BY updated_at) FROM `+b.schema+`.loader_owner
	  WHERE $1 IN ('', job_name) AND starts_with(memo::text, '{"format":1,')`, job))
	for _, memo := range memos {
		for _, step := range slices.Sorted(maps.Keys(memo.Loads)) {
			var load struct{ Position struct{ Detail detail } }
			if json.Unmarshal(memo.Loads[step], &load) == nil {
				notes = append(notes, format1Note{memo.Loads[step], load.Position.Detail.Tables})
			}
		}
	}
	return notes, err
}

// readFormat1 gives a new history the notes on its table.
func (h *history) readFormat1(ctx context.Context, c *conn) error {
	notes, err := h.book.format1Notes(ctx, c, "")
	if err != nil {
		return err
	}
	for _, note := range slices.Backward(notes) {
		i := slices.IndexFunc(note.tables, func(m mark) bool { return m.Name == h.now.Name })
		if i < 0 {
			continue
		}
		// The latest mark shows later whether all are void. One that is older may be void alone.
		then := note.tables[i]
		if h.Earlier == nil {
			h.Mark = then
		} else if void, err := hasShrunk(ctx, c, then, h.now); err != nil {
			return err
		} else if void || then.OID != h.Mark.OID {
			continue
		}
		h.Earlier = append(h.Earlier, note.text)
	}
	return nil
}

// carryOver returns the queries that put into the load history what would go
// with the end of a run: the job's notes, and the steps that finished in format 1.
func (l *ledger) carryOver(ctx context.Context, entries []entry, loads func(string, checkpoint.Cursor) []operators.Load) (queries []query, err error) {
	notes, err := l.book.format1Notes(ctx, l.conn, l.book.run.Job)
	if err != nil {
		return nil, err
	}
	open := func(then mark) (*history, error) {
		now, err := probe(ctx, l.conn, then)
		if err != nil || now.OID != then.OID {
			return nil, err
		}
		h, err := l.book.readHistory(ctx, l.conn, now)
		if err != nil {
			return nil, err
		}
		if gone, err := h.rowsGone(ctx, l.conn, true); err != nil {
			return nil, err
		} else if gone {
			h.clears = operators.WhollyCleared
		}
		h.verbs, queries = anyVerb, append(queries, h.begin(l.conn)...)
		return h, nil
	}
	for _, note := range notes {
		for _, table := range note.tables {
			if _, err := open(table); err != nil {
				return nil, err
			}
		}
	}
	for _, e := range entries {
		if e.Format > 1 || e.Position.Counts.Applied == 0 {
			continue
		}
		for _, table := range e.detail.Tables {
			h, err := open(table)
			if err != nil {
				return nil, err
			}
			if h != nil && !h.now.empty() {
				queries = append(queries, h.add(l.conn, e.Step, loads(e.Step, e.Position.Cursor), table, false)...)
			}
		}
	}
	return queries, nil
}
