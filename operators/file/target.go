package file

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"loader/checkpoint"
	"loader/operators"
)

// detailFormat is the version of what a file target keeps in Position.Detail.
const detailFormat = 1

type detail struct {
	Format int          `json:"format"`
	Files  []draftState `json:"files"`
	// Head is the checksum of the last header written among the rejects.
	Head checkpoint.Sum `json:"head,omitempty,string"`
	// Style is the writer's. Without it, the attributes alone gave the format.
	Style *style `json:"style,omitempty"`
}

// A checkpoint costs several syncs, so it waits for a lull in the input, but not for long.
const (
	lull             = 20 * time.Millisecond
	longestUnstored  = 250 * time.Millisecond
	blocksInProgress = 2
)

// target is what the writer and the record error file share: drafts, and a
// position that is stored only after they are synced.
type target struct {
	sink     operators.Sink
	index    int
	position checkpoint.Position
	drafts   []*draft
	head     checkpoint.Sum
	style    *style
	// label names the files in a position.
	label func(*checkpoint.Position)
}

func newTarget(sink operators.Sink) *target {
	return &target{sink: sink, index: sink.Targets[0].Index}
}

func (t *target) newDraft(name string, appending bool) *draft {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		name = resolved // replace the file, not the link to it
	}
	owner := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %q", t.sink.Run.Job, t.sink.Step, t.index, filepath.Base(name)))
	d := &draft{final: name, owner: fmt.Sprintf(".%x-", owner[:6]), appending: appending}
	t.drafts = append(t.drafts, d)
	return d
}

// checkNames refuses to rename a file over anything but a file.
func (t *target) checkNames() error {
	for _, d := range t.drafts {
		info, err := os.Stat(d.final)
		if err == nil && !info.Mode().IsRegular() {
			return operators.Refuse("%s is a folder, pipe or device; only a plain file can be written and resumed", d.final)
		}
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

// resume takes the drafts back to the stored position.
func (t *target) resume() error {
	if err := t.checkNames(); err != nil {
		return err
	}
	stored := detail{Format: detailFormat, Files: make([]draftState, len(t.drafts))}
	if position := t.sink.Targets[0].Position; position != nil {
		t.position = *position
		if len(position.Detail) > 0 || position.Cursor.Total > 0 {
			stored = detail{}
			if err := json.Unmarshal(position.Detail, &stored); err != nil || stored.Format != detailFormat || len(stored.Files) != len(t.drafts) {
				return operators.Refuse("the position of %s was stored by another operator or a newer loader; "+
					"resubmit with that, or start afresh with loader abandon", t.drafts[0].final)
			}
		}
	}
	t.head, t.style = stored.Head, stored.Style
	for i, d := range t.drafts {
		if err := d.resume(stored.Files[i]); err != nil {
			return err
		}
	}
	return nil
}

// start stores the position, after which no other draft is needed.
func (t *target) start(ctx context.Context) (operators.Intake, error) {
	err := t.store(ctx)
	if err == nil {
		err = t.sweep()
	}
	return operators.Intake{From: t.position.Cursor, Blocks: blocksInProgress}, err
}

func (t *target) sweep() error {
	for _, d := range t.drafts {
		if err := d.sweep(); err != nil {
			return err
		}
	}
	return nil
}

// store takes a checkpoint.
func (t *target) store(ctx context.Context) (err error) {
	stored := detail{Format: detailFormat, Head: t.head, Style: t.style}
	for _, d := range t.drafts {
		if err := d.sync(); err != nil {
			return fmt.Errorf("write %s: %w", d.final, err)
		}
		stored.Files = append(stored.Files, d.state)
	}
	if t.position.Detail, err = json.Marshal(stored); err != nil {
		return err
	}
	t.label(&t.position)
	return t.sink.Report.Committed(ctx, t.index, t.position)
}

// consume hands blocks to apply, and calls commit after each run of them.
func (t *target) consume(ctx context.Context, blocks <-chan *operators.Block, apply func(*operators.Block) error, commit func(context.Context) error) error {
	var oldest time.Time // when the first block that is not yet stored came
	for {
		var quiet <-chan time.Time
		if !oldest.IsZero() {
			quiet = time.After(lull)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-quiet:
		case block, ok := <-blocks:
			if !ok && oldest.IsZero() {
				return nil
			}
			if !ok {
				return commit(ctx)
			}
			if oldest.IsZero() {
				oldest = time.Now()
			}
			err := apply(block)
			block.Release()
			if err != nil {
				return err
			}
			if time.Since(oldest) < longestUnstored {
				continue
			}
		}
		if err := commit(ctx); err != nil {
			return err
		}
		oldest = time.Time{}
	}
}

// advance moves the position over a block whose bytes the drafts have.
func (t *target) advance(block *operators.Block, counts checkpoint.Counts) {
	t.position.Cursor, t.position.Counts, t.position.Ended = block.End, t.position.Counts.Plus(counts), false
}

// publish gives the drafts their names, the first of them last, and stores the position.
func (t *target) publish(ctx context.Context, ended bool) error {
	for i := len(t.drafts) - 1; i >= 0; i-- {
		if err := t.drafts[i].publish(ctx, func() error { return t.store(ctx) }); err != nil {
			return err
		}
	}
	t.position.Ended = ended
	return t.store(ctx)
}

// Discard removes the drafts. It needs no Start.
func (t *target) Discard(context.Context) error {
	for _, d := range t.drafts {
		if err := d.forget(); err != nil {
			return err
		}
	}
	return t.sweep()
}

func (t *target) Columns(context.Context, string) ([]operators.Column, error) { return nil, nil }

func (t *target) Close() (err error) {
	for _, d := range t.drafts {
		err = errors.Join(err, d.close())
	}
	return err
}
