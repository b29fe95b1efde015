package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"loader/internal/sqltext"
)

// settings hold for one transaction.
type settings map[string]string

// searchPath puts the working schema first. Extensions' operators must stay
// visible to DML; see onlySchema for statements that create and drop.
func (l *link) searchPath() query {
	return q(`SELECT set_config('search_path', concat_ws(', ', $1::text, nullif(nullif(current_setting('search_path'), ''), '""')), true)`, sqltext.QuoteName(l.schema))
}

// local returns the query that applies settings, after those that all transactions have.
func (l *link) local(more settings) query {
	apply := q(`SELECT pg_backend_pid(), set_config('standard_conforming_strings', 'on', true),
	  set_config('idle_in_transaction_session_timeout', '0', true),
	  CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`)
	set := func(name, value string) {
		apply.sql += ", set_config('" + name + "', " + apply.bind([]byte(value), 0, textFormat) + ", true)"
	}
	if l.timeouts.lock > 0 {
		set("lock_timeout", strconv.FormatInt(int64(l.timeouts.lock/time.Millisecond), 10))
	}
	if l.zone != "" {
		set("TimeZone", l.zone)
	}
	for name, value := range more {
		set(name, value)
	}
	return apply
}

// beginSQL pins the isolation level: work done ahead must see, in its turn, what committed meanwhile.
const beginSQL = "BEGIN ISOLATION LEVEL READ COMMITTED"

const checkNowSQL = "SET CONSTRAINTS ALL IMMEDIATE"

// commitSQL, as the last of some queries, also has the session put back; see session.go.
const commitSQL = "COMMIT"

// open starts a transaction that belongs to no run.
func (c *conn) open(ctx context.Context, begin []query, more settings, then ...query) error {
	guard, err := c.guardSession(ctx)
	if err != nil {
		return err
	}
	results, err := c.run(ctx, slices.Concat(begin, guard, []query{c.link.local(more)}, then)...)
	if err != nil {
		return err
	}
	if guard != nil {
		if err := json.Unmarshal(results[len(begin)].Rows[0][0], &c.session.found); err != nil {
			return err
		}
	}
	pid, err := strconv.ParseUint(string(results[len(begin)+len(guard)].Rows[0][0]), 10, 32)
	c.pid.Store(uint32(pid))
	return err
}

// noTimeLimit is for work that takes as long as the table is large, and cannot be done in parts.
const noTimeLimit = "SELECT set_config(name, '0', true) FROM pg_settings WHERE name IN ('statement_timeout', 'transaction_timeout')"
