package postgres

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"loader/operators"
)

// Format 1 had no load history. A job's row of loader_owner held a note on what
// each step of its last run loaded, in hashes that cannot be made into rows. The
// notes move to loader_table as they are, and the feed reads them.

// format1Note is the note on one step of a job.
type format1Note struct {
	Job  string          `json:"job"`
	Text json.RawMessage `json:"note"`
}

// tables are the marks that the step left.
func (n format1Note) tables() []mark {
	var note struct{ Position struct{ Detail detail } }
	_ = json.Unmarshal(n.Text, &note) // a note without tables counts for none
	return note.Position.Detail.Tables
}

// format1 returns the notes that count for the step. Those of other jobs say
// nothing of what was done with the files, except that it inserted rows.
func (h *history) format1() (texts []json.RawMessage) {
	for _, note := range h.Earlier {
		inserted := slices.ContainsFunc(note.tables(), func(m mark) bool { return m.Inserted > 0 })
		if note.Job == h.book.run.Job || h.selection == "" && strings.Contains(h.verbs, "I") && (inserted || h.repeat != operators.Doubles) {
			texts = append(texts, note.Text)
		}
	}
	return texts
}

// format1Notes returns the notes of one job or, given "", of all, the oldest first.
func (b book) format1Notes(ctx context.Context, c *conn, job string) (notes []format1Note, err error) {
	var memos []struct {
		Job   string
		Loads map[string]json.RawMessage
	}
	err = c.scan(ctx, &memos, q(`SELECT json_agg(json_build_object('Job', job_name, 'Loads', memo::json -> 'loads') ORDER BY updated_at)
	  FROM `+b.schema+`.loader_owner WHERE $1 IN ('', job_name) AND `+format1MemoSQL, job))
	for _, memo := range memos {
		for _, step := range slices.Sorted(maps.Keys(memo.Loads)) {
			notes = append(notes, format1Note{memo.Job, memo.Loads[step]})
		}
	}
	return notes, err
}

const format1MemoSQL = `starts_with(memo::text, '{"format":1,')`

// readFormat1 gives a new history the notes on its table.
func (h *history) readFormat1(ctx context.Context, c *conn) error {
	notes, err := h.book.format1Notes(ctx, c, "")
	if err != nil {
		return err
	}
	for _, note := range slices.Backward(notes) {
		tables := note.tables()
		i := slices.IndexFunc(tables, func(m mark) bool { return m.Name == h.now.Name })
		if i < 0 {
			continue
		}
		// The latest mark shows later whether all are void. One that is older may be void alone.
		then := tables[i]
		if h.Earlier == nil {
			h.Mark = then
		} else if void, err := hasShrunk(ctx, c, then, h.now); err != nil {
			return err
		} else if void || then.OID != h.Mark.OID {
			continue
		}
		h.Earlier = append(h.Earlier, note)
	}
	return nil
}

// carryOver returns the queries that put into the load history what would go
// with the end of a run: the job's notes, and the steps that it ran in format 1.
func (l *ledger) carryOver(ctx context.Context, entries []entry, loads operators.StepLoads) (queries []query, err error) {
	// The notes do not outlive a run that has deleted from a table, which may be theirs.
	if slices.ContainsFunc(entries, func(e entry) bool { _, anywhere := e.cleared(); return anywhere }) {
		if err := l.conn.exec(ctx, l.book.q("UPDATE @.loader_owner SET memo = (memo::jsonb - 'loads')::json WHERE job_name = $1 AND "+format1MemoSQL)); err != nil {
			return nil, err
		}
	}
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
		if err := h.noticeLoss(ctx, l.conn, true); err != nil {
			return nil, err
		}
		h.effect, queries = effect{verbs: anyVerb, selection: unknownSelection}, append(queries, h.begin(l.conn)...)
		return h, nil
	}
	for _, note := range notes {
		for _, table := range note.tables() {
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
				h.book.run.RunID = e.RunID
				queries = append(queries, h.add(l.conn, e.Step, loads(e.Step, e.Position.Cursor), table, anySerial)...)
			}
		}
	}
	return queries, nil
}
