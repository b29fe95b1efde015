package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// conn is one connection. Only its atomic fields are for other goroutines.
type conn struct {
	link   *link
	pg     *pgconn.PgConn
	socket net.Conn
	// pooled means that each transaction may get another backend.
	pooled  bool
	session session
	// pid is the backend's, or 0 if that is not known.
	pid atomic.Uint32
	// busy is set while an answer is awaited; heard is when bytes last moved.
	busy     atomic.Bool
	heard    atomic.Int64
	silenced atomic.Bool
}

// close waits briefly for the driver to cancel what the backend was doing, so
// that a stopped job leaves no statement running.
func (c *conn) close() {
	if c == nil {
		return
	}
	c.link.release(c)
	ctx, cancel := context.WithTimeout(context.Background(), 400*time.Millisecond)
	defer cancel()
	_ = c.pg.Close(ctx) // the server rolls back whatever was open
	select {
	case <-c.pg.CleanupDone():
	case <-ctx.Done():
	}
}

// await marks the connection as waiting for the server until done is called.
func (c *conn) await() (done func()) {
	c.heard.Store(time.Now().UnixNano())
	c.busy.Store(true)
	return func() {
		c.busy.Store(false)
		if c.pooled && c.pg.TxStatus() == 'I' {
			c.pid.Store(0)
		}
	}
}

// run sends the queries together. The server stops at the first that fails.
func (c *conn) run(ctx context.Context, queries ...query) ([]*pgconn.Result, error) {
	defer c.await()()
	asked := len(queries)
	restores := c.session.found != nil && asked > 0 && queries[asked-1].sql == commitSQL
	if restores {
		queries = slices.Concat(queries, c.restoreSession())
	}
	var batch pgconn.Batch
	for _, query := range queries {
		batch.ExecParams(query.sql, query.values, query.oids, query.formats, nil)
	}
	results, err := c.pg.ExecBatch(ctx, &batch).ReadAll()
	if err == nil && restores {
		err = c.keepSession(results[asked:])
	}
	if c.pg.TxStatus() == 'I' {
		c.session.found = nil
	}
	return results[:min(asked, len(results))], c.classify(ctx, err)
}

func (c *conn) exec(ctx context.Context, queries ...query) error {
	_, err := c.run(ctx, queries...)
	return err
}

// scan decodes the one value of the last query, which is JSON, into dest. No
// row, or NULL, leaves dest as it is.
func (c *conn) scan(ctx context.Context, dest any, queries ...query) error {
	results, err := c.run(ctx, queries...)
	if err != nil {
		return err
	}
	rows := results[len(results)-1].Rows
	if len(rows) == 0 || rows[0][0] == nil {
		return nil
	}
	return json.Unmarshal(rows[0][0], dest)
}

// bytes returns the one bytea of a query, or nil.
func (c *conn) bytes(ctx context.Context, query query) ([]byte, error) {
	defer c.await()()
	result := c.pg.ExecParams(ctx, query.sql, query.values, query.oids, query.formats, []int16{binaryFormat}).Read()
	if result.Err != nil || len(result.Rows) == 0 {
		return nil, c.classify(ctx, result.Err)
	}
	return result.Rows[0][0], nil
}

// stream hands the rows of a query to visit, which may be nil.
func (c *conn) stream(ctx context.Context, query query, visit func(row [][]byte) error) (pgconn.CommandTag, error) {
	defer c.await()()
	reader := c.pg.ExecParams(ctx, query.sql, query.values, query.oids, query.formats, nil)
	var failure error
	for visit != nil && failure == nil && reader.NextRow() {
		failure = visit(reader.Values())
	}
	tag, err := reader.Close()
	return tag, cmp.Or(failure, c.classify(ctx, err))
}

func (c *conn) copyFrom(ctx context.Context, sql string, data io.Reader) (rows int64, err error) {
	defer c.await()()
	tag, err := c.pg.CopyFrom(ctx, data, sql)
	return tag.RowsAffected(), c.classify(ctx, err)
}

func (c *conn) rollback(ctx context.Context) error {
	if c.pg.TxStatus() == 'I' {
		return nil
	}
	return c.exec(ctx, q("ROLLBACK"))
}

// attempt runs work under a savepoint, and undoes it if the server refuses it.
func (c *conn) attempt(ctx context.Context, work func() error) error {
	if err := c.exec(ctx, q("SAVEPOINT loader_attempt")); err != nil {
		return err
	}
	err := work()
	if err == nil {
		return c.exec(ctx, q("RELEASE loader_attempt"))
	}
	if c.pg.IsClosed() {
		return err
	}
	return cmp.Or(c.exec(ctx, q("ROLLBACK TO loader_attempt"), q("RELEASE loader_attempt")), err)
}
