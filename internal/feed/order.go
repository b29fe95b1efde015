package feed

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"loader/checkpoint"
	"loader/operators"
)

// series is what the inputs of one source have been so far.
type series struct {
	begun bool
	// previous is the last file of earlier runs; asked means that it was looked up.
	previous *operators.Load
	asked    bool
	// byName and byTime are the last of the inputs in either order.
	byName, byTime rank
}

// rank is what a file sorts by.
type rank struct {
	name     string
	modified time.Time
}

func (in *input) rank() rank { return rank{in.Name, in.Modified} }

func (r rank) before(other rank, policy operators.ReadPolicy) bool {
	if policy.ByTime {
		return r.modified.Before(other.modified)
	}
	return policy.Sorted && r.name < other.name
}

// follow makes an input the next of the series.
func (s *series) follow(in *input) {
	in.first, s.begun = !s.begun, true
	if in.Name > s.byName.name {
		s.byName = in.rank()
	}
	if in.Modified.After(s.byTime.modified) {
		s.byTime = in.rank()
	}
}

// enlist adds new inputs to those to come. Only one goroutine calls it at a time.
func (f *Feed) enlist(ctx context.Context, source int, found []operators.Input) error {
	policy := f.Sources[source].Policy
	added := make([]*input, len(found))
	for i, now := range found {
		added[i] = &input{path: now.Name, now: now}
		added[i].Input = checkpoint.Input{Step: f.Step, Index: i, Source: source, Name: now.Name, Stamp: now.Stamp, Size: now.Size, Modified: now.Modified}
	}
	if err := f.consult(ctx, source, added); err != nil {
		return err
	}
	if err := f.findPrevious(ctx, source); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, in := range added {
		f.claimed[claim{source, in.Name}] = in
		// A file that arrives out of order is not late while those after it are only waiting.
		at := len(f.inputs)
		for at > f.taken && f.inputs[at-1].Source == source && in.rank().before(f.inputs[at-1].rank(), policy) {
			at--
		}
		f.inputs = slices.Insert(f.inputs, at, in)
		for ; at < len(f.inputs); at++ {
			f.inputs[at].Index = at
		}
	}
	return nil
}

// markOvertaken finds the new inputs of a plain listing that stand before an
// applied one: of the same source, whatever its order, or of a later source.
func (f *Feed) markOvertaken(source int, listed []operators.Input) {
	policy := f.Sources[source].Policy
	if policy.AcceptLate {
		return
	}
	var applied string
	for s := source + 1; s < len(f.series); s++ {
		if f.series[s].begun && f.Sources[s].Policy.Vigil == nil {
			applied = f.series[s].byName.name
		}
	}
	for _, found := range slices.Backward(listed) {
		switch in := f.claimed[claim{source, found.Name}]; {
		case !in.passedOver() && in.Index >= f.fresh:
			in.overtakenBy = applied
		case in.passedOver() || !policy.Sorted: // admit judges the rest, by their times as they were
			applied = in.Name
		}
	}
}

// admit returns the input at an index, or nil, and makes its place final. The caller holds f.mu.
func (f *Feed) admit(index int) *input {
	if index >= len(f.inputs) {
		return nil
	}
	in := f.inputs[index]
	if index < f.taken {
		return in
	}
	f.taken++
	policy, s := f.Sources[in.Source].Policy, &f.series[in.Source]
	last := s.byName
	if policy.ByTime {
		last = s.byTime
	}
	if previous := f.previousOf(in); last.before(previous, policy) {
		last = previous
	}
	if !policy.AcceptLate && !in.passedOver() && in.rank().before(last, policy) {
		in.overtakenBy = last.name
	}
	s.follow(in)
	return in
}

// findPrevious looks up the last file that earlier runs took from a source's pattern.
func (f *Feed) findPrevious(ctx context.Context, source int) error {
	policy, s := f.Sources[source].Policy, &f.series[source]
	if s.asked || f.Again || f.Consumed.Total > 0 || policy.AcceptLate || !isPattern(policy) {
		return nil
	}
	s.asked = true
	pattern, err := filepath.Abs(policy.Wanted)
	for _, history := range f.History {
		if err == nil && s.previous == nil {
			if s.previous, err = history.Current.Last(ctx, pattern); s.previous == nil {
				s.previous = lastFormat1(history.Current.Format1(), policy.Wanted)
			}
		}
	}
	return err
}

// previousOf is the file of an earlier run that an input must not sort before.
// If that file's name has come again, names are reused and say nothing of age.
func (f *Feed) previousOf(in *input) rank {
	s := &f.series[in.Source]
	if s.previous == nil || filepath.Dir(f.historyName(in)) != filepath.Dir(s.previous.Name) {
		return rank{}
	}
	name := filepath.Join(filepath.Dir(in.Name), filepath.Base(s.previous.Name))
	if again := f.claimed[claim{in.Source, name}]; again != nil && again.From == nil {
		s.previous = nil
		return rank{}
	}
	return rank{name, s.previous.Modified}
}
