package postgres

import (
	"context"
	"errors"
	"fmt"

	"loader/checkpoint"
	"loader/operators"
)

// maxSaved bounds one saved value, in bytes.
const maxSaved = 64 << 10

// save commits a query's one row with whatever the query did, such as taking a number.
func save(ctx context.Context, task operators.Task) error {
	w, err := openWorker(ctx, task)
	if err != nil {
		return err
	}
	defer w.conn.close()
	if w.entry.Position.Ended {
		return task.Report.Committed(ctx, task.Target.Index, w.entry.Position)
	}
	statements, err := statementsOf(task.Target.Groups[0])
	if err != nil {
		return err
	}
	begin := "BEGIN"
	if task.Unrecorded {
		begin = "BEGIN READ ONLY"
	}
	w.session = append(w.session, w.conn.link.local(exactOutput))
	if err := w.begin(ctx, []query{q(begin)}); err != nil {
		return err
	}
	next := w.entry
	next.Position = checkpoint.Position{Ended: true, Groups: []string{task.Digest(0)}}
	take := func(row [][]byte) error {
		if len(row) != task.Values {
			return fmt.Errorf("SAVE needs one row with a column for each name (names: %d, columns: %d)", task.Values, len(row))
		}
		if next.Position.Saved != nil {
			return errors.New("SAVE needs one row, and the query gives more")
		}
		for _, value := range row {
			if len(value) > maxSaved {
				return fmt.Errorf("a saved value may have %d bytes, and this has %d", maxSaved, len(value))
			}
			var text *string
			if value != nil {
				text = new(string(value))
			}
			next.Position.Saved = append(next.Position.Saved, text)
		}
		return nil
	}
	for i, s := range statements {
		visit := take
		if i < len(statements)-1 {
			visit = nil
		}
		if _, err := w.run(ctx, s.Statement, visit); err != nil {
			if sqlState(err) == codeReadOnly && task.Unrecorded {
				return errors.New("the query writes, and this logon cannot keep restart positions, so a restart could not tell whether it had run")
			}
			return fmt.Errorf("%s: %w", brief(task.Run.Mask(s.Text)), err)
		}
	}
	if next.Position.Saved == nil {
		return errors.New("SAVE needs one row, and the query gives none")
	}
	if err := w.advanceSequences(ctx, statements[len(statements)-1].Writes()); err != nil {
		return err
	}
	return w.commit(ctx, next)
}
