package postgres

import (
	"cmp"
	"context"
	"slices"

	"loader/operators"
)

// mark is what a position remembers of a table, to notice later that the rows
// it counts are gone.
type mark struct {
	Name string `json:"name"`
	// OID is 0 if there was no such table.
	OID    uint32 `json:"oid"`
	Filled bool   `json:"filled,omitempty"`
	// Unlogged tables are emptied by a crash, and so is the canary.
	Unlogged bool `json:"unlogged,omitempty"`
	// A new Node means TRUNCATE or a harmless rewrite. If the step only
	// inserts, Inserted tells the two apart even after others have added rows.
	Node     uint32 `json:"node,omitempty"`
	Inserted int64  `json:"inserted,omitempty"`
	// readable means that Filled is known.
	readable bool
	// witness is the ctid of the row that the last probe found. The next starts
	// there, so that a step that deletes does not pass its dead rows with every block.
	witness string
}

// definitionSQL sums up the definition of t, a row of pg_class.
const definitionSQL = `concat(t.relpersistence, t.relhastriggers, t.relhasrules, t.relrowsecurity, t.relchecks, ':', t.relam, ':', t.reltablespace, ':',
  (SELECT sum(xmin::text::bigint) FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0))`

// probe marks the table that an earlier mark names, as it is now.
func probe(ctx context.Context, c *conn, earlier mark) (mark, error) {
	var found struct {
		mark
		Readable, Whole bool
	}
	name := earlier.Name
	err := c.scan(ctx, &found, q(`
	  SELECT json_build_object('oid', oid::bigint, 'unlogged', relpersistence = 'u', 'node', relfilenode::bigint,
	    'Readable', relkind IN ('r', 'p') AND has_any_column_privilege(oid, 'SELECT'), 'Whole', has_table_privilege(oid, 'SELECT'))
	  FROM pg_class WHERE oid = to_regclass($1)`, name))
	found.Name, found.readable = name, found.Readable
	if err != nil || !found.Readable {
		return found.mark, err
	}
	if !found.Whole { // a right to some columns does not cover ctid
		err = c.scan(ctx, &found.Filled, q("SELECT 'true' FROM "+name+" LIMIT 1"))
		return found.mark, err
	}
	for _, from := range slices.Compact([]string{cmp.Or(earlier.witness, "(0,0)"), "(0,0)"}) {
		if err == nil && found.witness == "" {
			err = c.scan(ctx, &found.witness, q("SELECT to_json(ctid) FROM "+name+" WHERE ctid >= $1::tid LIMIT 1", from))
		}
	}
	found.Filled = found.witness != ""
	return found.mark, err
}

func probeAll(ctx context.Context, c *conn, marks []mark) ([]mark, error) {
	fresh := make([]mark, len(marks))
	for i, m := range marks {
		var err error
		if fresh[i], err = probe(ctx, c, m); err != nil {
			return nil, err
		}
	}
	return fresh, nil
}

// earlierTables lists the tables of other steps. A step that may empty or drop
// them marks them anew with each commit, so that the job's own doing is not
// taken for an accident.
func earlierTables(entries []entry, step string) []mark {
	var marks []mark
	for _, e := range entries {
		for _, m := range e.detail.Tables {
			if e.Step != step && !slices.ContainsFunc(marks, func(known mark) bool { return known.Name == m.Name }) {
				marks = append(marks, mark{Name: m.Name})
			}
		}
	}
	return marks
}

// canary returns the query, if any is needed, that lets a crash be noticed.
func (b book) canary(marks []mark) []query {
	if !slices.ContainsFunc(marks, func(m mark) bool { return m.Unlogged }) {
		return nil
	}
	return []query{b.q("INSERT INTO @.loader_canary VALUES ($1) ON CONFLICT DO NOTHING")}
}

// verify refuses if a table is no longer as a step marked it.
func (b book) verify(ctx context.Context, c *conn, step string, table mark) error {
	change, err := b.changed(ctx, c, table)
	if err != nil || change == "" {
		return err
	}
	return operators.Refuse("table %s %s since step %s wrote to it, so the rows that the checkpoint counts are gone. To load everything again, run: loader abandon %s",
		table.Name, change, step, b.run.Job)
}

// changed says what has happened to a table since it was marked, or "".
func (b book) changed(ctx context.Context, c *conn, then mark) (string, error) {
	if then.OID == 0 {
		return "", nil
	}
	now, err := probe(ctx, c, then)
	switch {
	case err != nil:
		return "", err
	case now.OID == 0:
		return "was dropped or renamed", nil
	case now.OID != then.OID:
		return "was recreated", nil
	}
	if then.Unlogged && (then.Filled || then.Inserted > 0) {
		var alive bool
		if err := c.scan(ctx, &alive, b.q("SELECT 'true' FROM @.loader_canary WHERE job_name = $1")); err != nil || !alive {
			return "is unlogged and was emptied by a server crash or failover", err
		}
	}
	if !now.readable || !then.Filled {
		return "", nil
	}
	if !now.Filled {
		return "was emptied", nil
	}
	if gone, err := truncated(ctx, c, then, now); err != nil || gone {
		return "was truncated", err
	}
	return "", nil
}

// truncated reports whether a readable table has new storage, with fewer rows than were inserted.
func truncated(ctx context.Context, c *conn, then, now mark) (bool, error) {
	if now.Node == then.Node || then.Inserted == 0 {
		return false, nil
	}
	var rows int64
	err := c.scan(ctx, &rows, q("SELECT count(*) FROM (SELECT FROM "+then.Name+" LIMIT $1) some_rows", then.Inserted))
	return rows < then.Inserted, err
}
