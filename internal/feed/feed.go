// Package feed turns a step's inputs into blocks. It works out what is left to
// read and checks what was read before (survey.go), asks the load history about
// new inputs (history.go) and puts them in order (order.go), cuts at record ends
// (records.go), deals the blocks out (deal.go), scans for new files (vigil.go)
// and archives those that are committed (archive.go). It owns no transaction.
//
// An input passes from one goroutine to the next, and only its holder writes to
// it: the scan until the cutter takes it, the cutter until its end is in the
// journal, and then the archiver.
package feed

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"loader/checkpoint"
	"loader/internal/record"
	"loader/operators"
)

// Source is one SELECT of the step.
type Source struct {
	Producer operators.Producer
	Policy   operators.ReadPolicy
	// Format, Shape and Bind are needed only with a History, and by Run.
	Format record.Format
	// Shape is that of rows with every column.
	Shape *operators.Shape
	// Bind gives the shape of rows read with these columns.
	Bind func([]operators.Column) (*operators.Shape, error)
}

// Config describes a step's input.
type Config struct {
	Job, RunID, Step string
	Sources          []*Source
	// Known is the journal's list of the step's inputs.
	Known []checkpoint.Input
	// Consumed is the furthest that any target has come, and Applied what all have committed.
	Consumed, Applied checkpoint.Cursor
	// Renamed means that the script now names the input differently.
	Renamed bool
	// Trust accepts changes to what was consumed.
	Trust bool
	// History has an entry for each table that the step writes. With Again it is not asked.
	History []operators.History
	Again   bool
	// RepeatsFrom is the time of the earliest load that the step applies again, or nil. Survey may move it back.
	RepeatsFrom *time.Time
	// OnlyNew passes over what the tables have, even where loading it again would do no harm.
	OnlyNew bool
	// Note writes to the journal's list, durably.
	Note   func(context.Context, []checkpoint.Input) error
	Memory *Memory
	Log    *slog.Logger
}

// Feed is a step's input, as one stint of work sees it.
type Feed struct {
	Config
	mu sync.Mutex
	// inputs are those consumed, then those to come.
	inputs []*input
	// claimed has the inputs that are still under their own names.
	claimed map[claim]*input
	// unsettled is the size of the files that a scan has seen and not yet taken.
	unsettled int64
	// released is the end of the last block that all targets are done with.
	released checkpoint.Cursor
	// scanning is true while more inputs may come; grew is signalled when that or inputs changes.
	scanning bool
	grew     chan struct{}
	// fresh is the index of the first input that nothing was consumed of.
	fresh int
	// taken counts the inputs whose place in the order is final, and through
	// those that the cutter is done with.
	taken, through int
	// committed is where the slowest target stands; due is signalled when it or through moves.
	committed checkpoint.Cursor
	due       chan struct{}
	// spent sums up the inputs before released, so that a long scan's past costs Progress nothing.
	spent struct {
		inputs int
		bytes  int64
	}
	// series has an entry for each of Sources.
	series []series

	// moving keeps a scan from seeing a file that is on its way to the archive.
	moving   sync.Mutex
	archived int
}

// claim is a name as one source lists it.
type claim struct {
	source int
	name   string
}

// input is an entry of the journal's list, and where to read it now.
type input struct {
	checkpoint.Input
	// path is its name, or its place in the archive; "" if it is gone.
	path string
	// now is what is at the path.
	now operators.Input
	// claim is what the load history has said of it, and whole its end, if it was read for that.
	claim claimOn
	whole checkpoint.Cursor
	// unfinished means that it was still being written when the load history was asked.
	unfinished bool
	// first marks its source's first input, to which SkipRows applies.
	first bool
	// overtakenBy names an input that should have come after it, and is applied.
	overtakenBy string
}

func (in *input) size() int64 { return max(in.Size, in.now.Size) }

// unclaim frees an input's name for a new file. The caller holds f.mu.
func (f *Feed) unclaim(in *input) {
	if key := (claim{in.Source, in.Name}); f.claimed[key] == in {
		delete(f.claimed, key)
	}
}

// signal wakes whoever waits on a channel with room for one.
func signal(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// Progress returns the input's size as far as it is known, and how much of that is left.
func (f *Feed) Progress() (total, backlog int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := f.released
	for ; f.spent.inputs < min(at.Input, len(f.inputs)); f.spent.inputs++ {
		in := f.inputs[f.spent.inputs]
		f.spent.bytes += in.size()
		f.Memory.setRatio(in.Name, 1)
	}
	total, backlog = f.spent.bytes+f.unsettled, f.unsettled
	for _, in := range f.inputs[f.spent.inputs:] {
		total += in.size()
		switch {
		case in.Index > at.Input:
			backlog += in.size()
		case !at.AtEnd || in.now.Size > in.Size:
			backlog += max(in.size()-int64(float64(at.Offset)/f.Memory.ratio(in.Name)), 0)
		}
	}
	return total, backlog
}

// Beyond names an input that has records after a cursor, or "".
func (f *Feed) Beyond(at checkpoint.Cursor) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, in := range f.inputs[min(at.Input, len(f.inputs)):] {
		if f.Sources[in.Source].Policy.Query {
			continue
		}
		if in.Index > at.Input || !at.AtEnd || in.End == nil || in.End.Record > at.Record || in.now.Size > in.Size {
			return in.Name
		}
	}
	return ""
}

// Endless reports whether an active scan feeds the step.
func Endless(sources []*Source) bool {
	return slices.ContainsFunc(sources, func(source *Source) bool { return source.Policy.Vigil != nil })
}

// Touched is the number of inputs of which something was consumed at a cursor.
func Touched(at checkpoint.Cursor) int {
	if at.Record > 0 || at.AtEnd {
		return at.Input + 1
	}
	return at.Input
}

// spoken is the input's name in a sentence.
func (in *input) spoken() string { return spoken(in.Name) }

func spoken(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}
