package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"

	"loader/checkpoint"
	"loader/operators"
)

// likeness is how an input compares with what a table was given before.
type likeness int

const (
	unseen likeness = iota
	// repeated has the same name and content, and twin only the same content.
	repeated
	twin
	// grown has more records after those loaded; cutOff has more in the last of them.
	grown
	cutOff
	// mended has the name of an input that another job left part-loaded, and other content.
	mended
)

// match is what a load history says of an input.
type match struct {
	likeness likeness
	load     *operators.Load
	// latest means that nothing has been loaded under its name since.
	latest bool
}

// had reports whether the table was given records of this very input.
func (m match) had() bool { return m.likeness == repeated || m.likeness == grown }

// Loads lists what a step has consumed of its inputs, from an index on and up to a cursor.
func Loads(inputs []checkpoint.Input, sources []*Source, from int, to checkpoint.Cursor) (loads []operators.Load) {
	for _, in := range inputs[min(from, len(inputs)):min(to.Input+1, len(inputs))] {
		end, began := in.End, int64(0)
		if in.Index == to.Input {
			end = &to
		}
		if in.From != nil {
			began = in.From.Record
		}
		if end != nil && end.Record > began {
			query := in.Source < len(sources) && sources[in.Source].Policy.Query
			loads = append(loads, operators.Load{Name: storedName(in, query), Modified: in.Modified, End: *end})
		}
	}
	return loads
}

// storedName is the name under which a load history keeps an input.
func storedName(in checkpoint.Input, query bool) string {
	if query {
		return fmt.Sprint(in.Name, " ", in.Source+1)
	}
	if path, err := filepath.Abs(in.Name); err == nil && in.Stamp != "" {
		return path
	}
	return in.Name
}

func (f *Feed) historyName(in *input) string {
	return storedName(in.Input, f.Sources[in.Source].Policy.Query)
}

func (f *Feed) asLoads(inputs []*input) []operators.Load {
	loads := make([]operators.Load, len(inputs))
	for i, in := range inputs {
		loads[i] = operators.Load{Name: f.historyName(in), End: checkpoint.Cursor{Offset: in.now.Size}}
	}
	return loads
}

// match looks inputs up in one history. It reads only those whose name or size the history knows.
func (f *Feed) match(ctx context.Context, inputs []*input, history operators.Loads) ([]match, error) {
	given := f.asLoads(inputs)
	latest, sameSize, err := history.ByName(ctx, given)
	if err != nil {
		return nil, err
	}
	matches := make([]match, len(inputs))
	var unsure []int
	var contents []operators.Load
	for i, in := range inputs {
		load, query := latest[i], f.Sources[in.Source].Policy.Query
		if load != nil && load.End.AtEnd && load.End.Stamp == in.now.Stamp {
			matches[i] = match{repeated, load, true}
			continue
		}
		// The size of a packed file says nothing. One look is enough to tell whether anything is new.
		if load == nil && (query || !sameSize[i] && (i > len(unsure) || !f.packed(ctx, in))) {
			continue
		}
		change, err := f.digest(ctx, in, load)
		switch {
		case err != nil: // it fails the step in its turn
		case change == same:
			matches[i] = match{repeated, load, true}
		case query && load.End.AtEnd: // a result that begins like the last is another result
		case change == longer:
			matches[i] = match{grown, load, true}
		case change == extended:
			matches[i] = match{cutOff, load, true}
		default:
			if load != nil && !load.End.AtEnd && load.Job != f.Job && !query {
				matches[i] = match{mended, load, true}
			}
			unsure, contents = append(unsure, i), append(contents, operators.Load{Name: given[i].Name, End: in.whole})
		}
	}
	if len(unsure) > 0 {
		found, err := history.ByContent(ctx, contents)
		if err != nil {
			return nil, err
		}
		for n, i := range unsure {
			// A folder may have moved, or be reached by another path.
			if load, in := found[n], inputs[i]; load != nil {
				if matches[i] = (match{twin, load, false}); load.Name == given[i].Name || load.End.Name == in.Name || load.End.Stamp == in.now.Stamp {
					matches[i] = match{repeated, load, load.Name != given[i].Name}
				}
			}
		}
	}
	f.matchFormat1(ctx, inputs, matches, history.Format1())
	return matches, context.Cause(ctx)
}

func (f *Feed) packed(ctx context.Context, in *input) (packed bool) {
	_ = f.read(ctx, in.Source, in.path, func(r io.Reader) error { // it fails the step in its turn
		_, plain := r.(io.Seeker)
		packed = !plain
		return nil
	})
	return packed
}

// digest reads an input once, for its whole checksum and to compare it with a load, which may be nil.
func (f *Feed) digest(ctx context.Context, in *input, load *operators.Load) (result change, err error) {
	var end checkpoint.Cursor
	known := false
	if result = differs; load != nil {
		end = load.End
		result, known = f.Memory.recall(in.now, end)
	}
	if in.whole.Stamp == in.now.Stamp && (known || load == nil) {
		return result, nil
	}
	err = f.read(ctx, in.Source, in.path, func(r io.Reader) error {
		sum, size, err := checksum(ctx, r, 0, end.Offset)
		next, nextErr := io.ReadAll(io.LimitReader(r, 1))
		all, rest, restErr := checksum(ctx, r, sum.Add(next), math.MaxInt64)
		if err = errors.Join(err, nextErr, restErr); err != nil {
			return err
		}
		if in.whole = (checkpoint.Cursor{Offset: size + int64(len(next)) + rest, Sum: all, Stamp: in.now.Stamp}); load != nil {
			result = judge(end, sum, size, next)
			f.Memory.remember(in.now, end, result)
		}
		return nil
	})
	return result, err
}
