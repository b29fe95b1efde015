package pgstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"loader/checkpoint"
	"loader/internal/pglogon"
)

// session is the store's one connection, made again whenever it breaks.
type session struct {
	logon *pglogon.Logon
	// timeout bounds connecting, and each transaction.
	timeout time.Duration
	// generation counts the connections made.
	generation atomic.Int64

	inUse  gate // guards the fields below
	conn   *pgconn.PgConn
	closed bool
}

// gate is a mutex whose wait a context can end.
type gate chan struct{}

func (g gate) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) leave() { <-g }

// statement is SQL and its arguments: []byte for a bytea, else anything that prints as its value.
type statement struct {
	sql  string
	args []any
}

// greeting is an argument that stands for the process id that the connection was greeted with.
type greeting struct{}

func sql(text string, args ...any) statement { return statement{text, args} }

// rows is a result in binary format, in which text and bytea are their own bytes.
type rows [][][]byte

func (r rows) firstColumn() (values [][]byte) {
	for _, row := range r {
		values = append(values, row[0])
	}
	return values
}

// run sends statements as one transaction, in one message, so that a process
// frozen at any point holds no lock. It returns the last one's rows. The
// statements must be safe to repeat.
//
// When ctx ends, run returns but the transaction goes on: cancelling it would
// close the connection, and others would take that for the end of this process.
func (s *session) run(ctx context.Context, statements ...statement) (rows, error) {
	if err := s.inUse.enter(ctx); err != nil {
		return nil, err
	}
	var result rows
	done := make(chan error, 1)
	go func() {
		defer s.inUse.leave()
		reused := s.conn != nil
		var err error
		if result, err = s.try(statements); err != nil && reused && s.conn == nil && ctx.Err() == nil {
			result, err = s.try(statements) // it may have broken while idle
		}
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *session) try(statements []statement) (rows, error) {
	if s.closed {
		return nil, errors.New("the checkpoint store is closed")
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()
	if s.conn == nil {
		conn, err := s.logon.Connect(ctx, nil)
		if err != nil {
			return nil, classify(err)
		}
		s.conn = conn
		s.generation.Add(1)
	}
	results, err := s.conn.ExecBatch(ctx, s.batch(statements)).ReadAll()
	if err == nil {
		return results[len(results)-2].Rows, nil
	}
	if sqlState(err) == readOnly || s.conn.Exec(ctx, "ROLLBACK").Close() != nil {
		s.hangUp(ctx) // after a failover, connecting again finds the new primary
	}
	return nil, classify(err)
}

// batch overrides the server's defaults for one transaction only, which works
// behind a pooler too. The server gives up first, which keeps the connection.
func (s *session) batch(statements []statement) *pgconn.Batch {
	const text, binary = 0, 1
	batch := &pgconn.Batch{}
	add := func(statement statement) {
		values, formats := make([][]byte, len(statement.args)), make([]int16, len(statement.args))
		for i, arg := range statement.args {
			switch arg := arg.(type) {
			case []byte:
				values[i], formats[i] = append([]byte{}, arg...), binary // nil would be NULL
			case greeting:
				values[i], formats[i] = fmt.Append(nil, s.conn.PID()), text
			default:
				values[i], formats[i] = fmt.Append([]byte{}, arg), text
			}
		}
		batch.ExecParams(statement.sql, values, nil, formats, []int16{binary})
	}
	add(sql("BEGIN ISOLATION LEVEL READ COMMITTED"))
	add(sql("SELECT set_config('statement_timeout', $1, true)", (s.timeout * 3 / 4).Milliseconds()))
	for _, statement := range statements {
		add(statement)
	}
	add(sql("COMMIT"))
	return batch
}

var (
	// flushed makes a transaction durable whatever the server's default.
	flushed = sql("SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') <> 'remote_apply'")
	// unflushed is for heartbeats and requests, which mean nothing after a crash.
	unflushed = sql("SET LOCAL synchronous_commit = off")
)

func (s *session) hangUp(ctx context.Context) {
	if s.conn != nil {
		_ = s.conn.Close(ctx)
		s.conn = nil
	}
}

// close waits for a transaction in flight only briefly; it then ends by itself.
func (s *session) close() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = s.inUse.enter(context.Background())
		defer s.inUse.leave()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		s.hangUp(ctx)
		s.closed = true
	}()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}

const (
	undefinedTable = "42P01"
	noPrivilege    = "42501"
	readOnly       = "25006"
)

func sqlState(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// passing lists the SQLSTATE classes and codes that time may cure: connection,
// rollback, resources, operator intervention, lock timeout and standby.
var passing = []string{"08", "40", "53", "57", "55P03", readOnly}

func classify(err error) error {
	state := sqlState(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	mayPass := state == "" && !untrusted
	for _, prefix := range passing {
		mayPass = mayPass || strings.HasPrefix(state, prefix)
	}
	if mayPass {
		return fmt.Errorf("%w: %w", checkpoint.ErrUnavailable, err)
	}
	return fmt.Errorf("checkpoint store: %w", err)
}
