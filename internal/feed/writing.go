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

// awaitWriter waits until a file is whole. A scan has done that before it takes one.
func (c *cutter) awaitWriter(ctx context.Context, in *input) error {
	if in.Moved || in.now.Stamp == "" || !c.writing(in.Source, in.path) {
		return nil
	}
	if err := c.flush(ctx); err != nil {
		return err
	}
	c.Log.Info(fmt.Sprintf("Waiting for %s, which may still be being written.", in.Name))
	for began := time.Now(); c.writing(in.Source, in.path); {
		if time.Since(began) > writerPatience {
			return stillWritten(in.Name)
		}
		if err := wait.For(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func stillWritten(name string) error {
	return fmt.Errorf("%s is still being written, so it stays where it is. Resubmit once its writer has closed it; write files under another name and rename them when they are whole", name)
}
