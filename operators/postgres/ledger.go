package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"loader/checkpoint"
	"loader/internal/faults"
	"loader/operators"
)

// ledger connects when it is used, so that closing it between uses leaves the
// connection to the operators.
type ledger struct {
	link *link
	conn *conn
	book book
}

func openLedger(_ context.Context, config operators.Config, run operators.Run) (operators.Ledger, error) {
	link, err := linkOf(config, run)
	if err != nil {
		return nil, err
	}
	return &ledger{link: link, book: book{run: run}}, nil
}

func (l *ledger) Close() error {
	l.conn.close()
	l.conn = nil
	return nil
}

func (l *ledger) ready(ctx context.Context) (err error) {
	if l.conn != nil && (l.conn.pg.IsClosed() || l.conn.pg.TxStatus() != 'I') {
		_ = l.Close()
	}
	if l.conn == nil {
		if l.conn, err = l.link.connect(ctx); err != nil {
			return err
		}
	}
	if l.book.schema == "" {
		l.book, err = findBook(ctx, l.conn, l.book.run)
	}
	return err
}

type owner struct {
	Format           int
	ID, RunID, Token string
	Finished         bool
	Memo             json.RawMessage
}

func (l *ledger) owner(ctx context.Context) (owner, error) {
	found := owner{Format: format}
	if l.book.schema == "" {
		return found, nil
	}
	err := l.conn.scan(ctx, &found, l.book.q(`
	  SELECT json_build_object('Format', format, 'ID', ledger_id, 'RunID', run_id, 'Token', token, 'Finished', finished, 'Memo', memo)
	  FROM @.loader_owner WHERE job_name = $1`))
	if err != nil {
		return found, err
	}
	return found, checkFormat(found.Format, l.conn)
}

func (l *ledger) Read(ctx context.Context) (operators.Account, error) {
	account := operators.Account{Where: l.link.where}
	if err := l.ready(ctx); err != nil {
		return account, err
	}
	owner, err := l.owner(ctx)
	if err != nil || owner.ID == "" {
		return account, err
	}
	account.ID, account.RunID, account.Token, account.Finished, account.Memo = owner.ID, owner.RunID, owner.Token, owner.Finished, owner.Memo
	entries, err := l.book.entries(ctx, l.conn)
	account.Positions = map[checkpoint.Key]checkpoint.Position{}
	for _, e := range entries {
		account.Positions[checkpoint.Key{Step: e.Step, Target: e.Target}] = e.Position
		account.RunID = e.RunID // an abandoned run's, until it is discarded
	}
	return account, err
}

func (l *ledger) Claim(ctx context.Context, seen []string, id string) error {
	err := l.claim(ctx, seen, cmp.Or(id, rand.Text()))
	if sqlState(err) == codeReadOnly {
		return fmt.Errorf("%w (%s): %w", operators.ErrNoLedger, l.link.where, err)
	}
	return err
}

func (l *ledger) claim(ctx context.Context, seen []string, id string) (err error) {
	if err := l.ready(ctx); err != nil {
		return err
	}
	whole, err := ensureBook(ctx, l.conn, l.book)
	if err != nil {
		return err
	}
	l.book = whole
	run := l.book.run
	owner, err := l.owner(ctx)
	if err != nil {
		return err
	}
	if owner.Token != run.Token && !slices.Contains(seen, owner.Token) {
		return operators.ErrFenced
	}
	// The predecessor may be frozen with the owner row locked, and may begin
	// again until the token has changed, so its backends are ended on both sides.
	for try := 0; ; try++ {
		if err := l.endBackends(ctx, owner.Token); err != nil {
			return err
		}
		if owner.Token == run.Token {
			return nil
		}
		var taken bool
		faults.Point("before claim")
		err := l.conn.scan(ctx, &taken, l.link.local(settings{"lock_timeout": "1s"}), l.book.q(`
		  INSERT INTO @.loader_owner AS o VALUES ($1, $2, $3, $4, $5, false, NULL, now())
		  ON CONFLICT (job_name) DO UPDATE SET format = $2, run_id = $4, token = $5, finished = o.finished AND o.run_id = $4, updated_at = now()
		  WHERE o.token = $6 RETURNING 'true'`, format, id, run.RunID, run.Token, owner.Token))
		faults.Point("after claim")
		switch {
		case sqlState(err) == codeLockTimeout && try < 30:
		case err != nil:
			return fmt.Errorf("taking the job in %s: %w", l.link.where, err)
		case !taken:
			return operators.ErrFenced
		default:
			return l.endBackends(ctx, owner.Token)
		}
	}
}

// endBackends ends the transactions that carry a token's label, and waits until they are gone.
func (l *ledger) endBackends(ctx context.Context, token string) error {
	if token == "" || faults.Broken("fence") {
		return nil
	}
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		var found int
		err := l.conn.scan(ctx, &found, q("SELECT count(pg_terminate_backend(pid)) "+labelledSQL("$1", "$2"), lockKey(l.book.run.Job), lockKey(token)))
		if sqlState(err) == codeNoPrivilege {
			// They can no longer commit once the token has changed, but they keep their locks.
			l.book.run.Log.Warn("An earlier attempt under another role still has transactions open, and this role may not end them; grant it pg_signal_backend if the job waits.")
			return nil
		}
		if err != nil || found == 0 {
			return err
		}
		time.Sleep(pause)
	}
}

var searchPathOption = regexp.MustCompile(`(?i)search[_-]path=(\\.|\S)*`)

func (l *ledger) Address() (server, database string) {
	options, _ := l.link.config.Setting("options")
	path, _ := l.link.config.Setting("search_path")
	return l.link.where, fmt.Sprintf("%q %q %q %q", l.link.config.Database, l.link.schema, path, searchPathOption.FindAllString(options, -1))
}

func (l *ledger) Running(ctx context.Context) (bool, error) {
	if err := l.ready(ctx); err != nil {
		return false, err
	}
	return l.book.running(ctx, l.conn, "")
}

func (l *ledger) entries(ctx context.Context) ([]entry, error) {
	if err := l.ready(ctx); err != nil {
		return nil, err
	}
	return l.book.entries(ctx, l.conn)
}

func (l *ledger) Verify(ctx context.Context, steps []string) error {
	entries, err := l.entries(ctx)
	if err != nil {
		return err
	}
	latest := map[string]mark{}
	for _, e := range entries {
		for _, m := range slices.Concat(e.detail.Watched, e.detail.Tables) {
			latest[m.Name] = m
		}
	}
	for _, e := range entries {
		if !slices.Contains(steps, e.Step) {
			continue
		}
		for _, table := range e.detail.Tables {
			// Only a finished step's rows are the later steps' to remove.
			if e.Position.Ended {
				table = latest[table.Name]
			}
			if err := l.book.verify(ctx, l.conn, e.Step, table); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *ledger) Loss(ctx context.Context, key checkpoint.Key) (string, error) {
	entries, err := l.entries(ctx)
	i := slices.IndexFunc(entries, func(e entry) bool { return e.Step == key.Step && e.Target == key.Target })
	if i < 0 {
		return "", err
	}
	var losses []string
	for _, table := range entries[i].detail.Tables {
		change, err := l.book.changed(ctx, l.conn, table)
		if err != nil {
			return "", err
		}
		if change != "" {
			losses = append(losses, table.Name+" "+change)
		}
	}
	return strings.Join(losses, ", and "), nil
}

// begin opens a transaction of the owner's, and returns the positions as it sees them.
func (l *ledger) begin(ctx context.Context) ([]entry, error) {
	if err := l.ready(ctx); err != nil {
		return nil, err
	}
	if err := l.book.begin(ctx, l.conn, nil); err != nil {
		return nil, err
	}
	return l.book.entries(ctx, l.conn)
}

func (l *ledger) Discard(ctx context.Context, runID string, loads operators.StepLoads) error {
	entries, err := l.begin(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.RunID == runID }) {
		return l.conn.rollback(ctx)
	}
	last, err := l.carryOver(ctx, entries, loads)
	if err != nil {
		return err
	}
	forget, err := l.book.forgetLosses(ctx, l.conn, entries)
	if err != nil {
		return err
	}
	return l.clear(ctx, entries, append(last, forget...)...)
}

func (l *ledger) Finish(ctx context.Context, memo []byte, loads operators.StepLoads) error {
	entries, err := l.begin(ctx)
	if err != nil {
		return err
	}
	last, err := l.carryOver(ctx, entries, loads)
	if err != nil {
		return err
	}
	return l.clear(ctx, entries, append(last,
		l.book.q("UPDATE @.loader_owner SET finished = true, memo = $2, updated_at = now() WHERE job_name = $1", l.conn.storable(string(memo))))...)
}

// clear pays what the entries owe, removes them, and commits.
func (l *ledger) clear(ctx context.Context, entries []entry, also ...query) error {
	for _, e := range entries {
		for _, owed := range e.detail.Owed {
			if err := owed.rebuild(ctx, l.conn, l.book.run.Log); err != nil {
				return err
			}
		}
	}
	return l.book.commit(ctx, l.conn, append(also,
		l.book.q("DELETE FROM @.loader_restart_log WHERE job_name = $1"),
		l.book.q("DELETE FROM @.loader_staged WHERE job_name = $1"),
		l.book.q("DELETE FROM @.loader_canary WHERE job_name = $1"))...)
}
