package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/dustin/go-humanize/english"

	"loader/checkpoint"
	"loader/operators"
)

// Survey matches the journal's inputs to those that are there now, and refuses
// if what was consumed has changed. It changes nothing.
func Survey(ctx context.Context, config Config) (*Feed, error) {
	f, listed, err := locate(ctx, config)
	if err != nil {
		return nil, err
	}
	finders := make([]finder, len(listed))
	for s := range finders {
		finders[s] = finder{Feed: f, source: s, listed: listed[s]}
	}
	for _, in := range f.inputs[:Touched(f.Consumed)] {
		if err := f.verify(ctx, in, &finders[in.Source]); err != nil {
			return nil, err
		}
	}
	for _, in := range f.inputs {
		f.series[in.Source].follow(in)
	}
	if err := f.refuseTakenOver(ctx); err != nil {
		return nil, err
	}
	for s, source := range f.Sources {
		if source.Policy.Vigil != nil {
			f.scanning = true
			for _, found := range f.unclaimed(s, listed[s]) {
				f.unsettled += found.Size
			}
			continue
		}
		if len(listed[s]) == 0 && !f.series[s].begun {
			return nil, fmt.Errorf("no file matches %s%.0w", source.Policy.Wanted, fs.ErrNotExist)
		}
		var unfinished string
		if listed[s], unfinished, err = f.awaitWriters(ctx, s, listed[s]); err != nil {
			return nil, err
		}
		if err := f.enlist(ctx, s, f.unclaimed(s, listed[s])); err != nil {
			return nil, err
		}
		if unfinished != "" {
			f.claimed[claim{s, unfinished}].unfinished = true
		}
		f.markOvertaken(s, listed[s])
	}
	return f, nil
}

// locate finds each input that was consumed or archived.
func locate(ctx context.Context, config Config) (*Feed, [][]operators.Input, error) {
	f := &Feed{
		Config: config, claimed: map[claim]*input{}, released: config.Consumed,
		series: make([]series, len(config.Sources)), grew: make(chan struct{}, 1), due: make(chan struct{}, 1),
	}
	f.fresh = Touched(f.Consumed)
	if f.fresh > len(f.Known) {
		return nil, nil, operators.Refuse("the journal does not list the input that step %s has consumed; it is damaged or is an old copy. To start afresh, run: loader abandon %s", f.Step, f.Job)
	}
	listed := make([][]operators.Input, len(f.Sources))
	present := map[claim]operators.Input{}
	for s, source := range f.Sources {
		var err error
		if listed[s], err = source.Producer.List(ctx); err != nil {
			return nil, nil, err
		}
		for _, found := range listed[s] {
			present[claim{s, found.Name}] = found
		}
	}
	// A failover can put the position back before files that are archived already.
	for f.fresh < len(f.Known) && f.Known[f.fresh].Archive != "" {
		f.fresh++
	}
	f.taken = f.fresh
	for _, known := range f.Known[:f.fresh] {
		in := &input{Input: known}
		f.inputs = append(f.inputs, in)
		here, isHere := present[claim{in.Source, in.Name}]
		if in.Archive != "" {
			stored, err := f.stat(in.Source, in.Archive)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, nil, err
			}
			if err == nil {
				in.path, in.now = in.Archive, stored
				// Under its name is either the rest of an interrupted move, or a new file.
				in.Moved = in.Moved || !isHere || here.Size != in.Size || !here.Modified.Equal(in.Modified)
			}
		}
		if isHere && !in.Moved {
			in.path, in.now = in.Name, here
			f.claimed[claim{in.Source, in.Name}] = in
		}
	}
	return f, listed, nil
}

func (f *Feed) stat(source int, name string) (operators.Input, error) {
	archive := f.Sources[source].Policy.Archive
	if archive == nil {
		return operators.Input{}, fs.ErrNotExist
	}
	return archive.Stat(name)
}

func (f *Feed) unclaimed(source int, listed []operators.Input) (rest []operators.Input) {
	for _, found := range listed {
		if f.claimed[claim{source, found.Name}] == nil {
			rest = append(rest, found)
		}
	}
	return rest
}

// consumedOf is the end of what was consumed of an input, and whether more may follow it.
func (f *Feed) consumedOf(in *input) (end checkpoint.Cursor, open bool) {
	if in.Index == f.Consumed.Input || in.End == nil {
		return f.Consumed, true
	}
	return *in.End, false
}

// verify refuses unless an input still holds what was consumed of it.
func (f *Feed) verify(ctx context.Context, in *input, elsewhere *finder) error {
	end, open := f.consumedOf(in)
	if in.Moved || in.path != "" && in.now.Stamp == "" { // a pipe is checked as it is read
		return nil
	}
	if in.path == "" {
		return elsewhere.relocate(ctx, in)
	}
	change, err := f.compare(ctx, in.Source, in.now, end)
	switch {
	case err != nil:
		return err
	case change == same, open && (change == longer || end.Record == 0), f.Trust:
		return nil
	}
	return f.refuseChange(in.Name, change, end)
}

func (f *Feed) refuseChange(name string, how change, end checkpoint.Cursor) error {
	what := map[change]string{
		differs:  fmt.Sprintf("has changed within its first %s, which step %s has consumed", english.Plural(int(end.Record), "record", ""), f.Step),
		shorter:  fmt.Sprintf("is now shorter than the %s that step %s has consumed", english.Plural(int(end.Record), "record", ""), f.Step),
		longer:   fmt.Sprintf("has grown since step %s finished it and went on to later input", f.Step),
		extended: fmt.Sprintf("had no line end after its last record when step %s consumed it, and that record has grown", f.Step),
	}[how]
	return operators.Refuse("%s %s. Put it back as it was; or add --trust-input to go on at the same record number; or, to start afresh, run: loader abandon %s", name, what, f.Job)
}

// unread returns a feed with the inputs that are there now, of which the first
// known are in the journal. It is nil if a later step has tidied them away.
func unread(ctx context.Context, config Config) (f *Feed, known int, err error) {
	f, listed, err := locate(ctx, config)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	for s := range listed {
		err = cmp.Or(err, f.enlist(ctx, s, f.unclaimed(s, listed[s])))
	}
	if err != nil {
		return nil, 0, err
	}
	return f, f.taken, nil
}

// Waiting names an input of a finished step that is new or has changed, or "".
func Waiting(ctx context.Context, config Config) (string, error) {
	f, known, err := unread(ctx, config)
	if f == nil {
		return "", err
	}
	for _, in := range f.inputs[:known] {
		// Opening a named pipe would wait for a writer that may have been an earlier step.
		if in.path == "" || in.Moved || in.now.Stamp == "" && !f.Sources[in.Source].Policy.Stdin {
			continue
		}
		end, _ := f.consumedOf(in)
		if change, err := f.compare(ctx, in.Source, in.now, end); err != nil || change != same {
			return in.Name, err
		}
	}
	if len(f.inputs) > known {
		return f.inputs[known].Name, nil
	}
	return "", nil
}
