package postgres

import (
	"context"
	"encoding/json"
	"strconv"

	"loader/checkpoint"
	"loader/operators"
)

// detail is this package's part of a position.
type detail struct {
	// Tables are those that the target writes; Watched are those of earlier
	// steps, as this step left them.
	Tables  []mark  `json:"tables,omitempty"`
	Watched []mark  `json:"watched,omitempty"`
	Owed    []index `json:"owed,omitempty"`
	// Analyze names the indexed tables that were empty, and need statistics at the end.
	Analyze []string `json:"analyze,omitempty"`
	// TimeZone is the server's when the step began, for every attempt to use.
	TimeZone string `json:"time_zone,omitempty"`
	// Staged counts the blocks in loader_staged.
	Staged int64 `json:"staged,omitempty"`
	// Remembered counts the inputs whose rows in the load history are final.
	Remembered int `json:"remembered,omitempty"`
	// RejectedIn are the transactions that stored its rejects, while it may yet be taken back to its start.
	RejectedIn []uint32 `json:"rejected_in,omitempty"`
	// Cleared are the tables and partitions that the step has deleted rows from.
	Cleared []uint32 `json:"cleared,omitempty"`
	// Altered means that it has truncated, dropped or otherwise altered a table.
	Altered bool `json:"altered,omitempty"`
	// RolledBack numbers, from 0, the statement groups that ended in a listed error.
	RolledBack []int `json:"rolled_back,omitempty"`
}

// entry is one row of loader_restart_log.
type entry struct {
	Step     string
	Target   int
	Format   int
	RunID    string
	Serial   int64
	Position checkpoint.Position
	detail   detail
	// loading is the last input that this stint has put in the load history, or nil.
	// added is how far it has raised the history's serial.
	loading *int
	added   int64
}

// entries returns the job's rows, the least recently written first.
func (b book) entries(ctx context.Context, c *conn) ([]entry, error) {
	var stored []struct {
		entry
		Position json.RawMessage
	}
	err := c.scan(ctx, &stored, b.q(`
	  SELECT json_agg(json_build_object('Step', step, 'Target', target, 'Format', format, 'RunID', run_id,
	    'Serial', serial, 'Position', position) ORDER BY updated_at)
	  FROM @.loader_restart_log WHERE job_name = $1`))
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(stored))
	for i, row := range stored {
		e := row.entry
		if err := checkFormat(e.Format, c); err != nil {
			return nil, err
		}
		err := json.Unmarshal(row.Position, &e.Position)
		if err == nil && e.Position.Detail != nil {
			err = json.Unmarshal(e.Position.Detail, &e.detail)
		}
		if err != nil {
			return nil, operators.Refuse("the position of step %s in %s.loader_restart_log is damaged: %w; "+
				"to start afresh, delete the job's rows from that table and run: loader abandon %s", e.Step, b.schema, err, b.run.Job)
		}
		entries[i] = e
	}
	return entries, nil
}

func checkFormat(found int, c *conn) error {
	if found < 1 || found > format {
		return operators.Refuse("the restart state in %s has format %d, and this loader reads format %d; use the loader that wrote it, or a newer one",
			c.link.where, found, format)
	}
	return nil
}

// move returns the query that stores next in place of the row that it was made
// from, and next as it will then stand. An entry with no Serial is new.
func (b book) move(c *conn, next entry) (query, entry) {
	next.Position.Detail = json.RawMessage(c.json(next.detail))
	next.Position.Tables, next.Position.Owed = nil, nil
	for _, table := range next.detail.Tables {
		next.Position.Tables = append(next.Position.Tables, table.Name)
	}
	for _, owed := range next.detail.Owed {
		next.Position.Owed = append(next.Position.Owed, owed.Name)
	}
	change := `UPDATE @.loader_restart_log SET format = ` + strconv.Itoa(format) + `, serial = serial + 1, position = $6, updated_at = clock_timestamp()
	  WHERE job_name = $1 AND step = $2 AND target = $3 AND run_id = $4 AND ` + serialTest()
	if next.Serial == 0 {
		change = `INSERT INTO @.loader_restart_log VALUES ($1, $2, $3, ` + strconv.Itoa(format) + `, $4, $5::bigint + 1, $6, clock_timestamp()) ON CONFLICT DO NOTHING`
	}
	move := b.q("WITH moved AS ("+change+" RETURNING 1) SELECT 1 / count(*) FROM moved",
		next.Step, next.Target, b.run.RunID, next.Serial, c.json(next.Position))
	next.Serial, next.Format = next.Serial+1, format
	return move, next
}

// entryOf returns a target's row as the runner saw it, or a new one.
func entryOf(entries []entry, step string, target operators.Target) (entry, error) {
	for _, e := range entries {
		if e.Step != step || e.Target != target.Index {
			continue
		}
		if seen := target.Position; seen != nil &&
			(seen.Cursor != e.Position.Cursor || seen.Consumed() != e.Position.Consumed() || len(seen.Groups) != len(e.Position.Groups)) {
			return e, errMoved
		}
		return e, nil
	}
	if target.Position != nil {
		return entry{}, errMoved
	}
	return entry{Step: step, Target: target.Index}, nil
}
