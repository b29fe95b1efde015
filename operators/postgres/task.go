package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"loader/checkpoint"
	"loader/internal/sqltext"
	"loader/operators"
)

// worker runs a step without records. Each group commits with the position
// that counts it, so none runs twice.
type worker struct {
	task   operators.Task
	conn   *conn
	book   book
	entry  entry
	listed errorList
	// session holds the SET and DATABASE statements so far. Every transaction
	// repeats them, since neither a restart nor a pooler keeps a session.
	session []query
	// ahead are the tables that later steps load, and watch is on the group that is running.
	ahead []snapshot
	watch watch
}

func openWorker(ctx context.Context, task operators.Task) (*worker, error) {
	link, err := linkOf(task.Target.Config, task.Run)
	if err != nil {
		return nil, err
	}
	link.waiting = task.Report.Waiting
	w := &worker{task: task, ahead: snapshotsOf(task.Ahead...)}
	if w.listed, err = parseErrorList(task.Target.Config.Values["ErrorList"]); err != nil {
		return nil, err
	}
	if link.schema != "" {
		w.session = []query{onlySchema(sqltext.QuoteName(link.schema))}
	}
	if w.conn, err = link.connect(ctx); err != nil {
		return nil, err
	}
	w.conn.session = session{keeps: true, script: scriptOf(task.Target)}
	if task.Unrecorded {
		return w, nil
	}
	var entries []entry
	if w.book, err = findBook(ctx, w.conn, task.Run); err == nil {
		entries, err = w.book.entries(ctx, w.conn)
	}
	if err == nil {
		w.entry, err = entryOf(entries, task.Step, task.Target)
	}
	if err != nil {
		w.conn.close()
		return nil, err
	}
	if task.Target.Position == nil {
		w.entry.Position, w.entry.detail.RolledBack = checkpoint.Position{}, nil
	}
	w.entry.detail.Watched = earlierTables(entries, task.Step)
	return w, nil
}

// scriptOf is all the SQL that the script gives the targets.
func scriptOf(targets ...operators.Target) string {
	var texts []string
	for _, target := range targets {
		for _, group := range target.Groups {
			texts = append(texts, group.SQL...)
		}
	}
	return strings.Join(texts, ";")
}

// onlySchema leaves nothing else on the path, so that a DROP of a table that
// the schema lacks cannot find another's.
func onlySchema(quoted string) query { return q("SELECT set_config('search_path', $1, true)", quoted) }

// setting returns the query for a SET or DATABASE statement.
func setting(s sqltext.Statement) (query, bool) {
	if s.Verb == sqltext.Database {
		return onlySchema(s.Table), true
	}
	return q(s.Text), s.Verb == sqltext.Set || s.Configures
}

func (w *worker) begin(ctx context.Context, begin []query) error {
	if w.task.Unrecorded {
		return w.conn.open(ctx, begin, nil, w.session...)
	}
	return w.book.beginWith(ctx, w.conn, begin, nil, w.session...)
}

func (w *worker) commit(ctx context.Context, next entry) (err error) {
	if w.task.Unrecorded {
		err = w.conn.exec(ctx, q(commitSQL))
	} else {
		// The script's role and deferred checks are its own affair, and come first.
		if err := w.conn.exec(ctx, append([]query{q(checkNowSQL)}, w.conn.ownRole()...)...); err != nil {
			return err
		}
		var voids []query
		if voids, err = w.noteEffects(ctx, &next); err != nil {
			return err
		}
		var move query
		move, next = w.book.move(w.conn, next)
		err = w.book.commit(ctx, w.conn, slices.Concat(voids, w.book.canary(next.detail.Watched), []query{move})...)
	}
	if err != nil {
		return err
	}
	w.entry = next
	return w.task.Report.Committed(ctx, w.task.Target.Index, next.Position)
}

func execute(ctx context.Context, task operators.Task) error {
	w, err := openWorker(ctx, task)
	if err != nil {
		return err
	}
	defer w.conn.close()
	groups := task.Target.Groups
	for i, group := range groups {
		statements, err := statementsOf(group)
		if err != nil {
			return err
		}
		if i >= len(w.entry.Position.Groups) {
			if err := task.Proceed(ctx); err != nil {
				return err
			}
			task.Report.Phase(fmt.Sprintf("group %d of %d", i+1, len(groups)))
			if err := w.runGroup(ctx, i, statements); err != nil {
				return fmt.Errorf("group %d: %w", i+1, err)
			}
		}
		for _, s := range statements {
			if again, ok := setting(s.Statement); ok && !slices.Contains(w.entry.detail.RolledBack, i) {
				w.session = append(w.session, again)
			}
		}
	}
	if w.entry.Position.Ended {
		return task.Report.Committed(ctx, task.Target.Index, w.entry.Position)
	}
	if err := w.begin(ctx, []query{q(beginSQL)}); err != nil {
		return err
	}
	next := w.entry
	next.Position.Ended = true
	return w.commit(ctx, next)
}

// runGroup commits all of a group with its position or, after a listed error, only the position.
func (w *worker) runGroup(ctx context.Context, i int, statements []placed) error {
	next := w.entry
	next.Position.Groups = append(slices.Clip(next.Position.Groups), w.task.Digest(i))
	next.Position.Ended = i == len(w.task.Target.Groups)-1
	if err := w.watchGroup(ctx, statements); err != nil {
		return err
	}
	err := w.applyGroup(ctx, statements, &next.Position.Counts)
	w.watch.committed = w.conn.pg.TxStatus() == 'I' && len(statements) == 1 && statements[0].MayBeAlone
	if failure := (*statementError)(nil); errors.As(err, &failure) {
		if err = w.passOver(ctx, i, statements, failure); err == nil {
			next.Position.Counts, next.detail.RolledBack = w.entry.Position.Counts, append(slices.Clip(next.detail.RolledBack), i)
		}
	}
	if err == nil && w.conn.pg.TxStatus() == 'I' {
		err = w.begin(ctx, []query{q(beginSQL)})
	}
	if err != nil {
		return err
	}
	return w.commit(ctx, next)
}

// applyGroup leaves the group's transaction open, if it has one.
func (w *worker) applyGroup(ctx context.Context, statements []placed, counts *checkpoint.Counts) error {
	begin, only := []query{q("BEGIN")}, len(statements) == 1
	if only && statements[0].Alone {
		return w.runAlone(ctx, statements[0].Statement)
	}
	if len(statements) > 0 && statements[0].Verb == sqltext.Begin {
		begin, statements = []query{q(statements[0].Text)}, statements[1:]
	}
	if len(statements) > 0 && strings.HasPrefix(statements[0].Canonical(), "set transaction ") {
		begin, statements = append(begin, q(statements[0].Text)), statements[1:]
	}
	if err := w.begin(ctx, begin); err != nil {
		return err
	}
	var writes []sqltext.Write
	for _, s := range statements {
		if s.Verb == sqltext.Commit {
			continue
		}
		// Any other statement may rename or hide the tables written so far, or set their sequences.
		more := s.Writes()
		if more == nil && writes != nil {
			if err := w.advanceSequences(ctx, writes); err != nil {
				return err
			}
			writes = nil
		}
		tag, err := w.run(ctx, s.Statement, nil)
		if wantsNoTransaction(s.Statement, err) {
			if !only {
				return w.failed(s.Statement, fmt.Errorf("%w. Give this statement a group of its own, with no BEGIN, and it runs outside a transaction", err))
			}
			w.task.Run.Log.Info("Running outside a transaction, so a restart would repeat it: " + brief(w.task.Run.Mask(s.Text)))
			if err := w.conn.rollback(ctx); err != nil {
				return err
			}
			return w.runAlone(ctx, s.Statement)
		}
		if err != nil {
			return w.failed(s.Statement, err)
		}
		if s.Table != "" && s.Verb != sqltext.Database {
			*rowCount(counts, s.Verb) += tag.RowsAffected()
		}
		writes = append(writes, more...)
	}
	if err := w.conn.exec(ctx, q(checkNowSQL)); err != nil {
		return w.failed(sqltext.Statement{Text: "the deferred checks"}, err)
	}
	return w.advanceSequences(ctx, writes)
}

// statementError is the failure of one of the script's own statements, which an ErrorList may name.
type statementError struct {
	statement sqltext.Statement
	// shown is its text, short and without secrets.
	shown string
	err   error
}

func (e *statementError) Error() string { return e.shown + ": " + e.err.Error() }
func (e *statementError) Unwrap() error { return e.err }

func (w *worker) failed(s sqltext.Statement, err error) error {
	if err == nil {
		return nil
	}
	if w.listed.syntax && sqlState(err) == codeSyntax {
		err = fmt.Errorf("%w. ErrorList never passes over a syntax error; mend the statement, or take it out", err)
	}
	return &statementError{s, brief(w.task.Run.Mask(s.Text)), err}
}

// passOver rolls back a group whose failure is in the ErrorList, and returns any other.
func (w *worker) passOver(ctx context.Context, group int, statements []placed, failure *statementError) error {
	if !w.listed.covers(failure.statement, failure.err) || w.conn.pg.IsClosed() {
		return failure
	}
	// One statement of Teradata's may have become several.
	several := slices.ContainsFunc(statements, func(s placed) bool { return s.text != statements[0].text || s.Offset != statements[0].Offset })
	if several {
		if err := w.checkSyntax(ctx, statements); err != nil {
			return err
		}
		w.task.Run.Log.Warn(fmt.Sprintf("Rolled back all of group %d, and passed over SQLSTATE %s, which the script lists, from: %s. "+
			"None of the group's statements has taken effect; for the others to run, give this one a group of its own.", group+1, sqlState(failure), failure.shown))
	} else {
		w.task.Run.Log.Info(fmt.Sprintf("Passed over SQLSTATE %s, which the script lists, from: %s", sqlState(failure), failure.shown))
	}
	return w.conn.rollback(ctx)
}

// checkSyntax keeps a listed error from hiding a statement after it that could
// never run. In a failed transaction the server parses, and looks up no name.
func (w *worker) checkSyntax(ctx context.Context, statements []placed) error {
	if w.conn.pg.TxStatus() != 'E' {
		if err := w.conn.exec(ctx, q("SELECT 1 / 0")); sqlState(err) != codeDivisionByZero {
			return err
		}
	}
	defer w.conn.await()()
	for _, s := range statements {
		_, err := w.conn.pg.Prepare(ctx, "", numbered(s.Statement), nil)
		if err = w.conn.classify(ctx, err); sqlState(err) == codeSyntax || w.conn.pg.IsClosed() {
			return w.failed(s.Statement, err)
		}
	}
	return nil
}

// run runs a statement with its saved values bound. visit may be nil.
func (w *worker) run(ctx context.Context, s sqltext.Statement, visit func(row [][]byte) error) (pgconn.CommandTag, error) {
	bound, err := w.bind(ctx, s)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	return w.conn.stream(ctx, bound, visit)
}

// bind needs a transaction.
func (w *worker) bind(ctx context.Context, s sqltext.Statement) (query, error) {
	bound, isSetting := setting(s)
	if _, unsure := s.Alternative(); isSetting || len(s.Fields) == 0 && !unsure {
		return bound, nil
	}
	understood, err := describe(ctx, w.conn, s, hints{})
	if err != nil {
		return bound, err
	}
	if len(understood.ParamOIDs) < len(s.Fields) {
		return bound, errors.New("PostgreSQL binds values only in queries and DML")
	}
	bound = q(numbered(understood.Statement))
	for i, field := range s.Fields {
		value, err := savedValue(w.task.Run, field.Name)
		if err != nil {
			return bound, err
		}
		bound.bind(value, understood.ParamOIDs[i], textFormat)
	}
	return bound, nil
}

func savedValue(run operators.Run, name string) ([]byte, error) {
	value, ok := run.Saved[strings.ToLower(name)]
	if !ok {
		return nil, fmt.Errorf(":%s has no value, because the step that saves it has not run", name)
	}
	if value == nil {
		return nil, nil
	}
	return append([]byte{}, *value...), nil
}
