package checkpoint

import (
	"context"
	"errors"
)

// ErrRunning is returned by Store.Acquire while a live process holds the job.
var ErrRunning = errors.New("the job is already running")

// ErrLeaseLost is returned by a Lease's writes once another process has taken the job.
var ErrLeaseLost = errors.New("another process has taken the job over")

// ErrUnavailable marks a store's failure that may pass: its server is down or
// the connection broke. The write may or may not have happened.
var ErrUnavailable = errors.New("the checkpoint store is unavailable")

// Store keeps journals and history as opaque documents, so that every store
// holds the same format. Job names are any UTF-8 text of up to MaxJobName bytes.
// A Store and its Leases are safe for concurrent use.
type Store interface {
	// Acquire makes this process the job's only writer. The lease ends with its
	// holder and never needs clearing by hand.
	Acquire(ctx context.Context, job string) (Lease, error)
	// Held reports whether a live process holds the job. It never makes a
	// concurrent Acquire fail.
	Held(ctx context.Context, job string) (bool, error)
	// Jobs lists, sorted, the jobs that have a journal or history.
	Jobs(ctx context.Context) ([]string, error)
	// Head returns the journal's head, or nil if the job has no journal.
	Head(ctx context.Context, job string) ([]byte, error)
	// Inputs returns what AppendInputs wrote, in order.
	Inputs(ctx context.Context, job string) ([][]byte, error)
	// History calls visit with what AddHistory wrote, from the greatest id down,
	// until visit returns false. It reads little more than it visits.
	History(ctx context.Context, job string, visit func(id string, entry []byte) bool) error
	// Ask hands a request to the holder of the job's lease and waits for its
	// answer. A request whose asker gave up is withdrawn.
	Ask(ctx context.Context, job string, request []byte) ([]byte, error)
	Close() error
}

// FailingOver is a Store that can lose its last writes together with a target's.
type FailingOver interface{ FailsOver() }

// MaxJobName is the longest job name, in bytes.
const MaxJobName = 200

// Lease is the right to write one job's journal. Each write is durable when it
// returns, and may be repeated after an error.
type Lease interface {
	// SaveHead replaces the journal's head, all or nothing.
	SaveHead(ctx context.Context, head []byte) error
	// AppendInputs adds one document, all or nothing, at a cost that does not
	// grow with the documents already there. Documents hold no line end.
	AppendInputs(ctx context.Context, document []byte) error
	// AddHistory writes the history entry with this id, replacing any. Ids are
	// made of letters, digits and '-'.
	AddHistory(ctx context.Context, id string, entry []byte) error
	// Remove deletes the journal: first its head, then its inputs. History stays.
	Remove(ctx context.Context) error
	// Serve answers requests, within about 100 ms and each in a goroutine of its
	// own, until ctx ends; it returns once every answer is delivered. Requests
	// made before the lease was acquired are dropped. It returns ErrLeaseLost
	// if it finds that the job was taken over.
	Serve(ctx context.Context, answer func(request []byte) []byte) error
	Release() error
}
