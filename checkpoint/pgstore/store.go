// Package pgstore keeps checkpoints in PostgreSQL, so that a job can be resumed
// and controlled from any machine. It uses one connection and no session state,
// and keeps no transaction open.
//
// A job's holder is a row of loader_store_lease with a random token. Every write
// is one statement that first updates that row where the token matches, so a
// holder that was replaced changes nothing. The job is free once the holder's
// backend is gone or its heartbeat has expired, by the server's clock.
package pgstore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"loader/checkpoint"
	"loader/internal/pglogon"
)

const (
	defaultLease = 20 * time.Second
	leastLease   = time.Second
	leastTimeout = 2 * time.Second
)

// Store is a checkpoint.Store in PostgreSQL.
type Store struct {
	session *session
	// lease is how long a silent holder keeps its job.
	lease time.Duration
}

var _ checkpoint.Store = (*Store)(nil)

// Open connects to a postgres:// URL, which may add lease=DURATION to libpq's
// parameters. Only Acquire creates the tables.
func Open(ctx context.Context, url string) (*Store, error) {
	logon, err := parseURL(url)
	if err != nil {
		return nil, refuse("the checkpoint store's logon is not valid: %w", err)
	}
	s := &Store{lease: defaultLease}
	if text, set := logon.Setting("lease"); set {
		if s.lease, err = time.ParseDuration(text); err != nil || s.lease < leastLease {
			return nil, refuse("in the store's URL, lease must be a duration of at least %v, such as lease=45s", leastLease)
		}
	}
	logon.Application = "loader checkpoint store"
	s.session = &session{logon: logon, timeout: max(s.lease/2, leastTimeout), inUse: make(gate, 1)}
	if _, err := s.hasTables(ctx); err != nil {
		s.session.close()
		return nil, err
	}
	return s, nil
}

// parseURL is stricter than libpq: an unescaped character in a password would
// put part of it in another parameter, which errors repeat.
func parseURL(url string) (*pglogon.Logon, error) {
	_, rest, _ := strings.Cut(url, "://")
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, pglogon.ErrMalformed
	}
	return pglogon.Parse(url, nil)
}

// Refusal is a failure that trying again cannot cure. Its message names the way out.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

func refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// Close hangs up. A lease that was not released ends with that.
func (s *Store) Close() error {
	s.session.close()
	return nil
}

// Jobs lists the jobs that have a journal or history.
func (s *Store) Jobs(ctx context.Context) ([]string, error) {
	result, err := s.read(ctx, sql("SELECT DISTINCT job FROM loader_store_document WHERE kind <> $1 ORDER BY job", inputsKind))
	var jobs []string
	for _, job := range result.firstColumn() {
		jobs = append(jobs, string(job))
	}
	return jobs, err
}

func (s *Store) documents(ctx context.Context, job, kind string) ([][]byte, error) {
	result, err := s.read(ctx, sql("SELECT body FROM loader_store_document WHERE job = $1 AND kind = $2 ORDER BY key", job, kind))
	return result.firstColumn(), err
}

// Head returns the journal's head, or nil.
func (s *Store) Head(ctx context.Context, job string) ([]byte, error) {
	heads, err := s.documents(ctx, job, headKind)
	if len(heads) == 0 {
		return nil, err
	}
	return heads[0], nil
}

// Inputs returns what AppendInputs wrote, in order.
func (s *Store) Inputs(ctx context.Context, job string) ([][]byte, error) {
	return s.documents(ctx, job, inputsKind)
}

// historyPage keeps each query well within the timeout, however long the history is.
const historyPage = 500

// History implements checkpoint.Store.
func (s *Store) History(ctx context.Context, job string, visit func(id string, entry []byte) bool) error {
	for before := "~"; ; { // which sorts after every id
		page, err := s.read(ctx, sql("SELECT key, body FROM loader_store_document WHERE job = $1 AND kind = $2 AND key < $3 ORDER BY key DESC LIMIT $4",
			job, historyKind, before, historyPage))
		for _, row := range page {
			if before = string(row[0]); !visit(before, row[1]) {
				return nil
			}
		}
		if len(page) < historyPage {
			return err
		}
	}
}
