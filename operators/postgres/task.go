package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"loader/checkpoint"
	"loader/internal/faults"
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
	passed map[string]bool
	// session holds the SET and DATABASE statements so far. Every transaction
	// repeats them, since neither a restart nor a pooler keeps a session.
	session []query
}

func openWorker(ctx context.Context, task operators.Task) (*worker, error) {
	link, err := linkOf(task.Target.Config, task.Run)
	if err != nil {
		return nil, err
	}
	link.waiting = task.Report.Waiting
	w := &worker{task: task}
	if w.passed, err = passedOver(task.Target.Config.Values["ErrorList"]); err != nil {
		return nil, err
	}
	if link.schema != "" {
		w.session = []query{onlySchema(sqltext.QuoteName(link.schema))}
	}
	if w.conn, err = link.connect(ctx); err != nil {
		return nil, err
	}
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
		w.entry.Position = checkpoint.Position{}
	}
	w.entry.detail.Watched = earlierTables(entries, task.Step)
	return w, nil
}

// onlySchema leaves nothing else on the path, so that a DROP of a table that
// the schema lacks cannot find another's.
func onlySchema(quoted string) query { return q("SELECT set_config('search_path', $1, true)", quoted) }

// setting returns the query for a SET or DATABASE statement.
func setting(s sqltext.Statement) (query, bool) {
	if s.Verb == sqltext.Database {
		return onlySchema(s.Table), true
	}
	return q(s.Text), s.Verb == sqltext.Set
}

func (w *worker) begin(ctx context.Context, begin []query) error {
	if w.task.Unrecorded {
		return w.conn.open(ctx, begin, nil, w.session...)
	}
	return w.book.beginWith(ctx, w.conn, begin, nil, append([]query{q(watchEffectsSQL)}, w.session...)...)
}

func (w *worker) commit(ctx context.Context, next entry) (err error) {
	if w.task.Unrecorded {
		err = w.conn.exec(ctx, q("COMMIT"))
	} else {
		// The script's role and deferred checks are its own affair, and come first.
		if err := w.conn.exec(ctx, q("SET CONSTRAINTS ALL IMMEDIATE"), q("RESET ROLE")); err != nil {
			return err
		}
		if err := w.noteEffects(ctx, &next); err != nil {
			return err
		}
		var move query
		move, next = w.book.move(w.conn, next)
		err = w.book.commit(ctx, w.conn, append(w.book.canary(next.detail.Watched), move)...)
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
			if again, ok := setting(s.Statement); ok {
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

func (w *worker) runGroup(ctx context.Context, i int, statements []placed) error {
	next := w.entry
	next.Position.Groups = append(slices.Clip(next.Position.Groups), w.task.Digest(i))
	next.Position.Ended = i == len(w.task.Target.Groups)-1
	begin := []query{q("BEGIN")}
	if len(statements) > 0 && statements[0].Verb == sqltext.Begin {
		begin, statements = []query{q(statements[0].Text)}, statements[1:]
	}
	if len(statements) > 0 && strings.HasPrefix(statements[0].Canonical(), "set transaction ") {
		begin, statements = append(begin, q(statements[0].Text)), statements[1:]
	}
	if len(statements) == 1 && statements[0].Alone {
		if err := w.runAlone(ctx, statements[0].Statement); err != nil {
			return err
		}
		statements = nil
	}
	if err := w.begin(ctx, begin); err != nil {
		return err
	}
	for _, s := range statements {
		if s.Verb == sqltext.Commit {
			continue
		}
		run := func() error {
			tag, err := w.run(ctx, s.Statement, nil)
			if s.Table != "" && s.Verb != sqltext.Database && err == nil {
				*rowCount(&next.Position.Counts, s.Verb) += tag.RowsAffected()
			}
			return err
		}
		var err error
		if len(w.passed) > 0 && !usesSavepoints(s.Statement) {
			err = w.conn.attempt(ctx, run)
		} else {
			err = run()
		}
		if err := w.judge(s.Statement, err); err != nil {
			return err
		}
	}
	return w.commit(ctx, next)
}

// usesSavepoints marks the statements that a savepoint of ours would get in the way of.
func usesSavepoints(s sqltext.Statement) bool {
	word, _, _ := strings.Cut(s.Canonical(), " ")
	return word == "savepoint" || word == "release" || word == "rollback"
}

// judge passes over a failure that is in the ErrorList.
func (w *worker) judge(s sqltext.Statement, err error) error {
	if err == nil {
		return nil
	}
	if code := sqlState(err); w.passed[code] && !w.conn.pg.IsClosed() {
		w.task.Run.Log.Info(fmt.Sprintf("Passed over SQLSTATE %s, which the script lists, from: %s", code, brief(w.task.Run.Mask(s.Text))))
		return nil
	}
	return fmt.Errorf("%s: %w", brief(w.task.Run.Mask(s.Text)), err)
}

// runAlone runs what PostgreSQL will not have in a transaction. A kill before
// its position commits makes it run again.
func (w *worker) runAlone(ctx context.Context, s sqltext.Statement) error {
	// The transaction checks the token, and hands its search path on to the session.
	if err := w.begin(ctx, []query{q(beginSQL)}); err != nil {
		return err
	}
	handOn := q("SELECT set_config(name, setting, false) FROM pg_settings WHERE name IN ('search_path', 'lock_timeout')")
	if w.conn.pooled {
		// The session is shared with strangers, and the statement may get another.
		var usual bool
		if err := w.conn.scan(ctx, &usual, q("SELECT to_json(setting = reset_val) FROM pg_settings WHERE name = 'search_path'")); err != nil {
			return err
		}
		if !usual {
			return fmt.Errorf("%s: this runs outside a transaction, where a pooler does not keep the working schema; "+
				"name the schema in the statement and leave WorkingDatabase unset for this step, or connect directly", brief(w.task.Run.Mask(s.Text)))
		}
		handOn = q("SELECT")
	}
	if err := w.conn.exec(ctx, handOn, q("COMMIT")); err != nil {
		return err
	}
	faults.Point("before lone statement")
	_, err := w.conn.stream(ctx, q(s.Text), nil)
	faults.Point("after lone statement")
	if err := w.judge(s, err); err != nil || w.conn.pooled {
		return err
	}
	return w.conn.exec(ctx, q("RESET search_path"), q("RESET lock_timeout"))
}

// run runs a statement with its saved values bound. visit may be nil.
func (w *worker) run(ctx context.Context, s sqltext.Statement, visit func(row [][]byte) error) (tag pgconn.CommandTag, err error) {
	bound, isSetting := setting(s)
	if _, unsure := s.Alternative(); !isSetting && (len(s.Fields) > 0 || unsure) {
		understood, err := describe(ctx, w.conn, s, hints{})
		if err != nil {
			return tag, err
		}
		if len(understood.ParamOIDs) < len(s.Fields) {
			return tag, errors.New("PostgreSQL binds values only in queries and DML")
		}
		bound = q(numbered(understood.Statement))
		for i, field := range s.Fields {
			value, err := savedValue(w.task.Run, field.Name)
			if err != nil {
				return tag, err
			}
			bound.bind(value, understood.ParamOIDs[i], textFormat)
		}
	}
	return w.conn.stream(ctx, bound, visit)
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
