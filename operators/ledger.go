package operators

import (
	"context"
	"encoding/json"
	"io"

	"loader/checkpoint"
)

// Ledger is a database that keeps a job's owner and positions beside its data.
// Only Claim, Discard and Finish change anything.
type Ledger interface {
	Read(ctx context.Context) (Account, error)
	// Claim makes Run.Token the owner and ends the transactions of earlier
	// owners. It returns ErrFenced unless the present token is this process's
	// or one of seen. If the ledger has no ID it gets this one, unless that is empty.
	Claim(ctx context.Context, seen []string, id string) error
	// Verify refuses if a table was recreated or emptied since these steps wrote to it.
	Verify(ctx context.Context, steps []string) error
	// Loss says what has become of the rows that a step's target applied, such as "public.t was emptied", or "".
	Loss(ctx context.Context, key checkpoint.Key) (string, error)
	// Snapshot describes a target's tables, so that its step can tell whether the steps before it removed rows.
	Snapshot(ctx context.Context, target Target) (json.RawMessage, error)
	// NoteDeletes starts the load histories again of a snapshot's tables that have had rows deleted since.
	NoteDeletes(ctx context.Context, snapshot json.RawMessage) error
	// Running reports whether a live process is at work on the job here.
	Running(ctx context.Context) (bool, error)
	// Discard drops the positions and staged work of a run, and rebuilds the indexes it owes.
	Discard(ctx context.Context, runID string, loads StepLoads) error
	// Finish drops this run's positions and leaves the memo with the owner's tombstone.
	Finish(ctx context.Context, memo []byte, loads StepLoads) error
	// Address names, without connecting, the server and the database with its search path.
	Address() (server, database string)
	io.Closer
}

// StepLoads lists what a step has consumed up to a cursor. It serves the steps that ran before there was a load history.
type StepLoads func(step string, to checkpoint.Cursor) []Load

// Account is what a Ledger holds for one job name.
type Account struct {
	// ID identifies the ledger whatever its address. It is empty until the job's first Claim.
	ID string
	// Where names the database for messages.
	Where    string
	RunID    string
	Token    string
	Finished bool
	// Memo is from the last run that finished.
	Memo []byte
	// Positions are those of RunID.
	Positions map[checkpoint.Key]checkpoint.Position
}
