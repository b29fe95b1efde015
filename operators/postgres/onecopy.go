package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// oneCopy gathers the rest of a plain insert's input, to send it as one COPY.
// The server checks even a foreign key that is not DEFERRABLE only at the end
// of a statement, so this needs no right to the table and no lock on it.
type oneCopy struct {
	sql string
	// file has no name, so nothing is left of it after a kill.
	file *os.File
}

// errCopyRefused means that some gathered row is at fault. Which one is not known.
var errCopyRefused = errors.New("the server refuses a record")

// copySQL returns the COPY that does all that the batch would, or "".
func (b *batch) copySQL() string {
	a := b.program.actions[0]
	if len(b.program.actions) > 1 || len(a.statements) > 1 || !a.simple() {
		return ""
	}
	s := a.statements[0]
	if s.planCopy(a); !(&bulk{batch: b}).copies(a, s) {
		return ""
	}
	return s.copySQL
}

func newOneCopy(sql string) (*oneCopy, error) {
	file, err := os.CreateTemp("", "loader-rows-")
	if err != nil {
		return nil, gathering(err)
	}
	return &oneCopy{sql, file}, os.Remove(file.Name())
}

func gathering(err error) error {
	return fmt.Errorf("keeping rows until their parents come: %w; set TMPDIR to a folder with room for the input", err)
}

// add counts the rows as applied, which they are unless send fails.
func (o *oneCopy) add(b *batch) (outcome, error) {
	a, done := b.program.actions[0], b.newOutcome()
	if _, err := o.file.Write(b.copyData(a, a.statements[0], b.units)); err != nil {
		return done, gathering(err)
	}
	done.counts[0].Applied, done.counts[0].Inserted = int64(len(b.units)), int64(len(b.units))
	return b.complete(done), nil
}

// sendGathered sends what has been gathered, if anything.
func (k *consumer) sendGathered(ctx context.Context) error {
	o := k.gathered
	if o == nil {
		return nil
	}
	defer k.dropGathered()
	if _, err := o.file.Seek(0, io.SeekStart); err != nil {
		return gathering(err)
	}
	err := k.conn.exec(ctx, q(noTimeLimit))
	if err == nil {
		_, err = k.conn.copyFrom(ctx, o.sql, io.MultiReader(bytes.NewReader(copyHeader), o.file, bytes.NewReader(copyTrailer)))
	}
	if refusedRow(err) {
		return fmt.Errorf("%w: %w", errCopyRefused, err)
	}
	return err
}

func (k *consumer) dropGathered() {
	if k.gathered != nil {
		_ = k.gathered.file.Close() // its bytes are no longer wanted
		k.gathered = nil
	}
}
