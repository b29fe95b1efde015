package feed

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"loader/checkpoint"
	"loader/operators"
)

// Committed says that every target has durably consumed the input up to a cursor.
func (f *Feed) Committed(at checkpoint.Cursor) {
	f.Memory.forget(f.Step, at)
	f.mu.Lock()
	f.committed = at
	f.mu.Unlock()
	signal(f.due)
}

// KeepArchiving archives behind what Committed says, beside Run, until stop is closed.
func (f *Feed) KeepArchiving(ctx context.Context, stop <-chan struct{}) error {
	for {
		select {
		case <-f.due:
			f.mu.Lock()
			at := f.committed
			// A resumed cutter opens the last consumed input again, to see whether it has grown.
			if at.Input >= f.through {
				at = checkpoint.Cursor{Input: f.through}
			}
			f.mu.Unlock()
			if err := f.Archive(ctx, at); err != nil {
				return err
			}
		case <-stop:
			return nil
		}
	}
}

// Archive moves away the inputs that lie wholly before a committed cursor.
// While Run is at work, only KeepArchiving may call it.
func (f *Feed) Archive(ctx context.Context, at checkpoint.Cursor) error {
	f.moving.Lock()
	defer f.moving.Unlock()
	f.mu.Lock()
	var due []*input
	for f.archived < min(at.Input+1, len(f.inputs)) {
		in := f.inputs[f.archived]
		if in.Index == at.Input && !f.endsAt(in, at) {
			break
		}
		if f.Sources[in.Source].Policy.Archive != nil && in.path != "" && in.now.Stamp != "" {
			due = append(due, in)
		}
		f.archived++
	}
	f.mu.Unlock()
	for len(due) > 0 {
		n := 1
		for n < len(due) && due[n].Source == due[0].Source {
			n++
		}
		if err := f.move(ctx, due[:n]); err != nil {
			return err
		}
		due = due[n:]
	}
	return nil
}

// endsAt reports whether a cursor is at an input's end. One from an earlier
// attempt may be at an end that the file has since outgrown.
func (f *Feed) endsAt(in *input, at checkpoint.Cursor) bool {
	return at.AtEnd && in.End != nil && in.End.Offset == at.Offset && (in.Index < f.through || in.Moved || in.End.Stamp == in.now.Stamp)
}

// move notes each input's place, moves it, and notes that it has moved.
func (f *Feed) move(ctx context.Context, inputs []*input) error {
	var entries []*checkpoint.Input
	f.mu.Lock()
	for _, in := range inputs {
		if !in.Moved || !f.Known[in.Index].Moved {
			entries = append(entries, new(in.Input))
		}
	}
	f.mu.Unlock()
	var failure error
	// Another step or job may take a place between the look and the move.
	for due := entries; len(due) > 0; {
		var placed, moving []*checkpoint.Input
		taken := map[string]bool{}
		for _, entry := range due {
			present, err := f.place(ctx, entry, taken)
			if err != nil {
				failure, entries = err, slices.DeleteFunc(slices.Clone(entries), func(e *checkpoint.Input) bool { return e.Index >= entry.Index && !e.Moved })
				break
			}
			if placed = append(placed, entry); present {
				moving = append(moving, entry)
			}
		}
		var err error
		if due, err = f.moveEach(ctx, moving); err != nil {
			return err
		}
		for _, entry := range placed {
			entry.Moved = true
		}
		for _, entry := range due {
			entry.Moved = false
		}
	}
	if len(entries) == 0 {
		return failure
	}
	f.mu.Lock()
	for _, entry := range entries {
		in := f.inputs[entry.Index]
		f.unclaim(in)
		in.Input = *entry
	}
	f.mu.Unlock()
	return errors.Join(f.Note(ctx, values(entries)), failure)
}

func values(entries []*checkpoint.Input) []checkpoint.Input {
	list := make([]checkpoint.Input, len(entries))
	for i, entry := range entries {
		list[i] = *entry
	}
	return list
}

// moveEach returns the entries whose places were taken, without a place.
func (f *Feed) moveEach(ctx context.Context, entries []*checkpoint.Input) (displaced []*checkpoint.Input, err error) {
	if len(entries) == 0 {
		return nil, nil
	}
	if err := f.Note(ctx, values(entries)); err != nil {
		return nil, err
	}
	moves := make([]operators.Move, len(entries))
	for i, entry := range entries {
		moves[i] = operators.Move{Name: entry.Name, Place: entry.Archive}
	}
	err = f.Sources[entries[0].Source].Policy.Archive.Move(moves)
	occupied, ok := errors.AsType[operators.Occupied](err)
	if !ok {
		return nil, err
	}
	for _, i := range occupied {
		entries[i].Archive, displaced = "", append(displaced, entries[i])
	}
	return displaced, nil
}

// place checks that an input is still what was read, and picks its place.
func (f *Feed) place(ctx context.Context, entry *checkpoint.Input, taken map[string]bool) (present bool, err error) {
	if entry.Moved {
		return false, nil
	}
	archive := f.Sources[entry.Source].Policy.Archive
	now, err := archive.Stat(entry.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	change, err := f.compare(ctx, entry.Source, now, *entry.End)
	if err != nil {
		return false, err
	}
	if change != same {
		return false, changedAfterReading(entry.Name)
	}
	if f.writing(entry.Source, entry.Name) {
		return false, stillWritten(entry.Name)
	}
	if entry.Archive == "" {
		if entry.Archive, err = archive.Place(entry.Name, taken); err != nil {
			return false, err
		}
	}
	entry.Size, entry.Modified = now.Size, now.Modified
	taken[entry.Archive] = true
	return true, nil
}
