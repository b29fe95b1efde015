package feed

import (
	"context"
	"fmt"
	"time"

	"loader/internal/wait"
	"loader/operators"
)

// writerPatience is how long a step waits for a file that is still being written.
const writerPatience = 15 * time.Second

// writing reports whether an input may not be whole yet.
func (f *Feed) writing(source int, name string) bool {
	watcher, ok := f.Sources[source].Producer.(operators.WriterWatcher)
	return ok && watcher.Writing(name)
}

// outwait waits for a file to be whole, and reports whether it is.
func (f *Feed) outwait(ctx context.Context, source int, name string, deadline time.Time) (bool, error) {
	f.Log.Info(fmt.Sprintf("Waiting for %s, which may still be being written.", name))
	for f.writing(source, name) {
		if time.Now().After(deadline) {
			return false, nil
		}
		if err := wait.For(ctx, 20*time.Millisecond); err != nil {
			return false, err
		}
	}
	return true, nil
}

// awaitWriters lets a source's new files become whole before the load history is
// asked about them. It returns the listing as it is then, and a file that has not.
func (f *Feed) awaitWriters(ctx context.Context, source int, listed []operators.Input) (_ []operators.Input, unfinished string, err error) {
	deadline, waited := time.Now().Add(writerPatience), false
	for _, file := range f.unclaimed(source, listed) {
		if len(f.History) == 0 || file.Stamp == "" || !f.writing(source, file.Name) {
			continue
		}
		waited = true
		if whole, err := f.outwait(ctx, source, file.Name, deadline); !whole {
			return listed, file.Name, err
		}
	}
	if waited {
		listed, err = f.Sources[source].Producer.List(ctx)
	}
	return listed, "", err
}

// awaitWriter waits until a file is whole. A scan has done that before it takes one.
func (c *cutter) awaitWriter(ctx context.Context, in *input) error {
	if !in.unfinished && (in.Moved || in.now.Stamp == "" || !c.writing(in.Source, in.path)) {
		return nil
	}
	if err := c.flush(ctx); err != nil {
		return err
	}
	if !in.unfinished {
		if whole, err := c.outwait(ctx, in.Source, in.path, time.Now().Add(writerPatience)); whole || err != nil {
			return err
		}
	}
	return stillWritten(in.Name)
}

func stillWritten(name string) error {
	return fmt.Errorf("%s is still being written, so it stays where it is. Resubmit once its writer has closed it; write files under another name and rename them when they are whole", name)
}
