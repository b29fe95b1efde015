package feed

import (
	"context"

	"github.com/dustin/go-humanize/english"

	"loader/checkpoint"
	"loader/operators"
)

// finder looks for consumed inputs under other names. Thousands may be gone and
// thousands new, so it reads each candidate once, not once for each that is gone.
type finder struct {
	*Feed
	source int
	listed []operators.Input
	// unread are the candidates by stored size, and read those whose content is known.
	unread map[int64][]operators.Input
	read   map[content][]operators.Input
}

type content struct {
	size int64
	sum  checkpoint.Sum
}

func (f *finder) free(found operators.Input) bool {
	return f.claimed[claim{f.source, found.Name}] == nil
}

// relocate claims the input's new name. It refuses if there is none and the step cannot do without.
func (f *finder) relocate(ctx context.Context, in *input) error {
	end, open := f.consumedOf(in)
	needed := (f.Renamed || open && !end.AtEnd) && (in.From == nil || in.From.Record < end.Record)
	var found *operators.Input
	var err error
	if needed {
		found, err = f.byPrefix(ctx, end, open)
	} else {
		found, err = f.byContent(ctx, in.Size, end)
	}
	switch {
	case err != nil:
		return err
	case found != nil:
		in.Name, in.path, in.now = found.Name, found.Name, *found
		f.claimed[claim{in.Source, in.Name}] = in
	case needed:
		return operators.Refuse("step %s has consumed %s of %s, which is no longer among its inputs (%s). Put it back; or, to start afresh, run: loader abandon %s",
			f.Step, english.Plural(int(end.Record), "record", ""), in.Name, f.Sources[in.Source].Policy.Wanted, f.Job)
	}
	return nil // if not found, it was wholly applied and then put away by someone
}

// byPrefix tries the candidates in order. Renamed files mostly keep theirs, so the first tends to fit.
func (f *finder) byPrefix(ctx context.Context, end checkpoint.Cursor, open bool) (*operators.Input, error) {
	for len(f.listed) > 0 && !f.free(f.listed[0]) {
		f.listed = f.listed[1:]
	}
	for _, found := range f.listed {
		if !f.free(found) {
			continue
		}
		if found.Stamp == "" || f.Trust && f.Renamed { // a pipe is checked as it is read
			return &found, nil
		}
		if change, err := f.compare(ctx, f.source, found, end); err != nil || change == same || change == longer && open {
			return &found, err
		}
	}
	return nil, nil
}

// byContent finds a file that is the same from end to end.
func (f *finder) byContent(ctx context.Context, stored int64, end checkpoint.Cursor) (*operators.Input, error) {
	if f.unread == nil {
		f.unread, f.read = map[int64][]operators.Input{}, map[content][]operators.Input{}
		for _, found := range f.listed {
			if f.free(found) && found.Stamp != "" {
				f.unread[found.Size] = append(f.unread[found.Size], found)
			}
		}
	}
	for _, found := range f.unread[stored] {
		now, err := f.whole(ctx, f.source, found)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err == nil { // a damaged file fails the step in its turn
			key := content{now.Offset, now.Sum}
			f.read[key] = append(f.read[key], found)
		}
	}
	delete(f.unread, stored)
	for key := (content{end.Offset, end.Sum}); len(f.read[key]) > 0; {
		found := f.read[key][0]
		if f.read[key] = f.read[key][1:]; f.free(found) {
			return &found, nil
		}
	}
	return nil, nil
}
