package operators

import (
	"context"
	"encoding/json"
	"time"

	"loader/checkpoint"
)

// Load is a row of a table's load history: what one step consumed of one input.
type Load struct {
	// Name is a file's absolute path. End.Name is as the job named it.
	Name     string
	Modified time.Time
	End      checkpoint.Cursor

	// The rest is filled in by the history. Serial orders a table's loads.
	Job, RunID string
	At         time.Time
	Serial     int64
	Doubt      Doubt
}

// Doubt is why a load's input can be neither passed over nor loaded again.
type Doubt int

// The doubts.
const (
	NoDoubt Doubt = iota
	// OtherWork means that the load took other records or values from the input than this step would.
	OtherWork
	// MayBeGone means that the table has since lost rows, and it is not known which.
	MayBeGone
)

// Repeat says what comes of giving a step's DML an input for the second time.
type Repeat int

// The kinds of repeat, from the least harmful.
const (
	// Harmless DML only inserts rows whose keys are not there.
	Harmless Repeat = iota
	// Overwrites is harmless only while no other input has followed: a plain upsert, update or delete.
	Overwrites
	// Doubles adds rows or amounts again.
	Doubles
)

// Cleared says how a table has lost the rows that its history counts.
type Cleared int

// The ways of being cleared.
const (
	NotCleared Cleared = iota
	// PartlyCleared means that earlier steps of this run deleted from it.
	PartlyCleared
	// WhollyCleared means that it was emptied or recreated.
	WhollyCleared
)

// Historian is a consumer whose tables remember their inputs.
type Historian interface {
	// Histories returns one for each table that the step writes, and changes
	// nothing. It is called before Start, which begins the cleared ones again.
	Histories(ctx context.Context, columns []Column) ([]History, error)
}

// History is a table's load history as one step sees it. It leaves out the
// other steps of the same run, and loads that plainly did something else with their input.
type History struct {
	Table   string
	Repeat  Repeat
	Cleared Cleared
	// Current has the loads since the table was last cleared; Past has those before too.
	Current, Past Loads
}

// Loads looks up a load history. A load of the step's own work comes before any of OtherWork.
type Loads interface {
	// ByName returns, for each input, the latest load of its Name or nil, and
	// whether any load has as many bytes as its End.Offset.
	ByName(ctx context.Context, inputs []Load) (latest []*Load, sameSize []bool, err error)
	// ByContent returns, for each input, the latest load with its End's Offset
	// and Sum, or nil. One of the same Name comes first.
	ByContent(ctx context.Context, inputs []Load) ([]*Load, error)
	// Newest returns the latest load after a serial, or nil. It passes over
	// these names, and over the job's other steps, which a run repeats too.
	Newest(ctx context.Context, after int64, except []string) (*Load, error)
	// Last returns, of the latest run before this one that loaded files
	// matching a pattern, the last such file, or nil.
	Last(ctx context.Context, pattern string) (*Load, error)
	// Running reports whether a live process is at work on a load's run.
	Running(ctx context.Context, load *Load) (bool, error)
	// Format1 returns the notes that jobs left on their last runs in format 1.
	Format1() []json.RawMessage
}
