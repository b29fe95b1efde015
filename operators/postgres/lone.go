package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"loader/internal/faults"
	"loader/internal/sqltext"
)

// wantsNoTransaction reports whether a statement failed only because it ran in one.
func wantsNoTransaction(s sqltext.Statement, err error) bool {
	return s.MayBeAlone && (sqlState(err) == codeInTransaction || sqlState(err) == codeEndsTransaction)
}

// runAlone runs what PostgreSQL will not have in a transaction. A kill before
// its position commits makes it run again.
func (w *worker) runAlone(ctx context.Context, s sqltext.Statement) error {
	// The transaction checks the token, and hands its settings on to the session.
	if err := w.begin(ctx, []query{q(beginSQL)}); err != nil {
		return err
	}
	if w.conn.pooled {
		var usual bool
		if err := w.conn.scan(ctx, &usual, q("SELECT to_json(setting = coalesce($1, reset_val)) FROM pg_settings WHERE name = 'search_path'", w.conn.foundSetting("search_path"))); err != nil {
			return err
		}
		if !usual {
			return fmt.Errorf("%s: this runs outside a transaction, where a pooler need not keep the working schema; "+
				"name the schema in the statement and leave WorkingDatabase unset for this step, or connect directly", brief(w.task.Run.Mask(s.Text)))
		}
	}
	bound, err := w.bind(ctx, s)
	if err != nil {
		return w.failed(s, err)
	}
	// The label lets a successor end the statement before it runs it again.
	label := func(function string) query {
		return q("SELECT pg_catalog."+function+"($1::int, $2::int)", lockKey(w.task.Run.Job), lockKey(w.task.Run.Token))
	}
	handOn := q("SELECT set_config(name, setting, false) FROM pg_settings WHERE name IN ('search_path', 'lock_timeout', 'TimeZone', 'standard_conforming_strings')")
	faults.Point("before lone statement")
	failure, err := w.conn.outside(ctx, []query{handOn, label("pg_advisory_lock_shared")}, bound, label("pg_advisory_unlock_shared"))
	faults.Point("after lone statement")
	return cmp.Or(err, w.failed(s, failure))
}

// outside commits the open transaction after some last queries, runs a
// statement, and tidies the session whether or not the statement fails. All of
// it is sent at once, so that a pooler keeps it on one backend.
func (c *conn) outside(ctx context.Context, last []query, statement, tidy query) (failure, err error) {
	defer c.await()()
	after := append(c.ownRole(), tidy)
	if c.session.found != nil {
		after = append(c.restoreSession(), tidy)
	}
	pipeline := c.pg.StartPipeline(ctx)
	for _, queries := range [][]query{append(last, q(commitSQL), statement), after} {
		for _, query := range queries {
			pipeline.SendQueryParams(query.sql, query.values, query.oids, query.formats, nil)
		}
		pipeline.SendPipelineSync()
	}
	var results []*pgconn.Result
	if err = pipeline.Flush(); err == nil {
		_, failure = untilSync(pipeline)
		results, err = untilSync(pipeline)
	}
	if err = cmp.Or(err, pipeline.Close()); err != nil {
		return nil, c.classify(ctx, cmp.Or(failure, err))
	}
	if c.session.found != nil {
		err = c.keepSession(results)
	}
	c.session.found = nil
	return c.classify(ctx, failure), err
}

// untilSync reads the results up to the next Sync, which also follows an error of the server's.
func untilSync(pipeline *pgconn.Pipeline) (results []*pgconn.Result, failure error) {
	for {
		next, err := pipeline.GetResults()
		if reader, ok := next.(*pgconn.ResultReader); ok {
			results = append(results, reader.Read())
			err = results[len(results)-1].Err
		} else if err == nil {
			return results, failure
		}
		if err != nil && (failure != nil || sqlState(err) == "") {
			return results, cmp.Or(failure, err)
		}
		failure = cmp.Or(failure, err)
	}
}
