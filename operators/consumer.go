package operators

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"

	"loader/checkpoint"
)

// Run identifies the run and this process's hold on it.
type Run struct {
	Job, RunID, JobID, RecoveryID string
	RestartCount                  int
	// Token is this process's own. Every transaction checks it.
	Token string
	// Saved holds the values of SAVE steps by lower-case name; nil is NULL.
	Saved map[string]*string
	// Log masks secrets. Messages are whole sentences for people, without attributes.
	Log *slog.Logger
	// Mask removes secrets from text. Shortened or reflowed text would get past Log.
	Mask func(string) string
}

// Target is one APPLY … TO OPERATOR of a step.
type Target struct {
	// Index is the target's place in the step, and in Row.Routes.
	Index  int
	Config Config
	Groups []Group
	// Routed means that a CASE picks one of Groups for each row.
	Routed bool
	// Filter is the text of the WHERE and CASE that pick its records, and Projection
	// that of the select lists. Each is empty if it leaves the records as they are.
	Filter, Projection string
	// Position is where the target stands, or nil if the step starts afresh.
	// Starting afresh discards whatever an earlier try of this run left.
	Position *checkpoint.Position
}

// Reporter hears from an operator at work. It is safe for concurrent use.
type Reporter interface {
	// Committed announces a target's new position. For an operator without a
	// Ledger this is what stores it: it is durable once Committed returns nil.
	Committed(ctx context.Context, target int, position checkpoint.Position) error
	// Phase names what the operator is doing, such as "building indexes".
	Phase(phase string)
	// Waiting names whose lock the operator waits for; "" when it has stopped waiting.
	Waiting(holder string)
}

// Sink is what a consumer is opened with.
type Sink struct {
	Run  Run
	Step string
	// Targets are several only if they share a Logon.
	Targets []Target
	Guard   Guard
	Report  Reporter
	// Endless means that an active scan feeds the step, so its end may be far off.
	Endless bool

	// Loads lists what the step has consumed up to a cursor, from the input with an index on.
	Loads func(from int, to checkpoint.Cursor) []Load
	// Again means that the step loads its inputs whatever the history says of them.
	Again func() bool
	// Before has, for each of Targets, what Ledger.Snapshot returned, or nil.
	// Commands means that a command has run since.
	Before   []json.RawMessage
	Commands bool
}

// Consumer applies blocks to one system. Opening it changes nothing there.
// The runner calls Start, Consume, and then Finish if the input ended.
type Consumer interface {
	// Columns describes a table; "" is the first target's own. It returns nil
	// if the system has no tables.
	Columns(ctx context.Context, table string) ([]Column, error)
	// Check finds, changing nothing, what would keep rows with these columns from loading.
	Check(ctx context.Context, columns []Column) error
	// Start makes the target ready and announces each target's position. It
	// refuses if the target is no longer as the position left it.
	Start(ctx context.Context, columns []Column) (Intake, error)
	// Consume applies blocks in order and returns once the channel is closed
	// and all that it took is committed. It must not wait for more blocks
	// before committing and releasing those it has. When ctx ends it gives up
	// at once.
	Consume(ctx context.Context, blocks <-chan *Block) error
	// Finish does the work of end-of-data, and announces positions that are
	// Ended. It may be repeated after a crash.
	Finish(ctx context.Context) error
	// Close drops whatever is not committed.
	io.Closer
}

// Intake is how a consumer wants to be fed.
type Intake struct {
	// From is where its first block must start.
	From checkpoint.Cursor
	// Bytes and Records bound a block; 0 leaves the bound to the runner.
	Bytes, Records int
	// Blocks is how many it works on at once.
	Blocks int
	// Rate is in records a minute, or 0; it is dealt out in Periodicity slices a minute.
	Rate, Periodicity int64
	// Ordered means that the order of records changes the result by more than
	// which duplicate stays, so a late file would overwrite newer data.
	Ordered bool
	// OneTransaction means that nothing commits before Finish, so the step cannot pause.
	OneTransaction bool
}

// Unordered is a consumer whose tables keep no order of columns.
type Unordered interface {
	// CheckPositional refuses if the table's Columns cannot stand for the
	// fields of an input that does not name them.
	CheckPositional(ctx context.Context, table, input string) error
}

// Discarder is a consumer without a Ledger that leaves unfinished work behind.
type Discarder interface {
	// Discard removes that work when the run is abandoned.
	Discard(ctx context.Context) error
}

// Task is a step without records.
type Task struct {
	Run  Run
	Step string
	// Target.Position.Groups lists what is done already.
	Target Target
	// Scratch is a private folder for this step, as in Source. It may be empty.
	Scratch string
	// Unsaved names the values that earlier steps would have saved, had they not been left out.
	Unsaved []string
	// Ahead has what Ledger.Snapshot returned for the later steps that load this database.
	Ahead []json.RawMessage
	// Values is how many values a SAVE wants.
	Values int
	// Unrecorded means that there is no ledger to keep a position in: the task
	// is an undo, or a SAVE that may only read.
	Unrecorded bool
	Report     Reporter
	// Proceed is called before each group or command. It blocks while the job
	// is paused, and its error ends the task.
	Proceed func(context.Context) error
	// Digest turns a statement or command into an entry of Position.Groups that
	// holds no secret and is the same in every attempt. group indexes
	// Target.Groups, or the list of commands.
	Digest func(group int) string
}
