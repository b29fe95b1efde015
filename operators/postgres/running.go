package postgres

import (
	"context"
	"time"

	"loader/internal/wait"
)

// aliveAfter is how long a killed process's backends get to go, and a live one's position to move.
const aliveAfter = 1200 * time.Millisecond

// running reports whether a live process is at work on an unfinished run of
// the book's job, or on any if runID is empty.
func (b book) running(ctx context.Context, c *conn, runID string) (bool, error) {
	var token string
	err := c.scan(ctx, &token, b.q("SELECT to_json(token) FROM @.loader_owner WHERE job_name = $1 AND $2 IN ('', run_id) AND NOT finished", runID))
	if err != nil || token == "" {
		return false, err
	}
	var first, now struct {
		Labelled bool
		Serial   int64
	}
	look := b.q(`SELECT json_build_object('Labelled', EXISTS (SELECT `+labelledSQL("$2", "$3")+`),
	  'Serial', (SELECT sum(serial) FROM @.loader_restart_log WHERE job_name = $1))`, lockKey(b.run.Job), lockKey(token))
	for began := time.Now(); ; {
		if err := c.scan(ctx, &now, look); err != nil {
			return false, err
		}
		if first.Serial == 0 {
			first = now
		}
		// Behind a pooler only an open transaction has the label.
		if !now.Labelled && !c.pooled || time.Since(began) > aliveAfter {
			return now.Labelled || c.pooled && now.Serial > first.Serial+1, nil
		}
		if err := wait.For(ctx, aliveAfter/24); err != nil {
			return false, err
		}
	}
}

// labelledSQL is the FROM and WHERE for the other backends that carry the label of a job and a token.
func labelledSQL(job, token string) string {
	return `FROM pg_locks WHERE locktype = 'advisory' AND classid = ` + job + ` AND objid = ` + token + ` AND objsubid = 2
	  AND pid <> pg_backend_pid() AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
}
