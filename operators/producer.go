package operators

import (
	"context"
	"io"
	"io/fs"
	"time"

	"loader/internal/record"
)

// Source is what a producer is opened with.
type Source struct {
	Config Config
	Run    Run
	// Scratch is a private folder for this producer in this step, created by
	// whoever needs it. It lasts until the run ends.
	Scratch string
	// Keep asks that a query's result be saved before any of it is handed over.
	Keep bool
	// Resuming means that part of the input has been consumed already.
	Resuming bool
}

// Producer lists and opens inputs. The runner cuts them into blocks, and keeps
// track of what was consumed.
type Producer interface {
	// Columns are the producer's own, or nil if it needs a schema.
	Columns(ctx context.Context) ([]Column, error)
	// Format says how the inputs are read.
	Format(columns []Column) (record.Format, error)
	// List returns the inputs that are there now, in the order in which they
	// apply. Finding none is not its error.
	List(ctx context.Context) ([]Input, error)
	// Open reads an input, decompressed. Name may also be a place in the archive.
	Open(ctx context.Context, name string) (Stream, error)
	Policy() ReadPolicy
	io.Closer
}

// Input is one file, pipe or query result.
type Input struct {
	Name string
	// Stamp changes whenever the content may have. It is empty for what can be
	// read only once, such as a pipe or a query.
	Stamp string
	// Size is the size as stored, or 0 if unknown.
	Size     int64
	Modified time.Time
}

// Stream is an open input. Close unblocks a Read. If it is also an io.Seeker,
// resuming need not read what was consumed.
type Stream interface {
	io.ReadCloser
	// Input describes what was opened, as it was then.
	Input() Input
	// Stored is how far into Input.Size reading has come. It is safe for concurrent use.
	Stored() int64
}

// ReadPolicy is what a producer's attributes ask of the runner.
type ReadPolicy struct {
	// Wanted describes the input for messages, such as "in/*.txt".
	Wanted string
	// MaxRecordBytes bounds one record.
	MaxRecordBytes int
	// ExpectedRows is the number of records in all inputs together, or -1.
	ExpectedRows int64
	// Query means that the input may differ each time it is opened.
	Query bool
	// Replayable means that an input without a Stamp can be opened again by this process.
	Replayable bool
	// Named means that the input names its fields, in a header or in each record.
	Named bool
	// Stdin means that standard input is read.
	Stdin bool
	// Sorted means that inputs apply in order of Name, or with ByTime of
	// Modified, and not in an order that the script gives.
	Sorted bool
	ByTime bool
	// AcceptLate allows an input that sorts before one already applied.
	AcceptLate bool
	// ErrorLimit is the reader's own bound on rejects, or 0.
	ErrorLimit int64
	// Vigil is set for an active scan.
	Vigil *Vigil
	// Archive is set if inputs are moved away once committed.
	Archive Archive
	// ErrorFile, if set, is a further target that collects malformed records.
	ErrorFile *Config
}

// Vigil is the schedule of an active scan.
type Vigil struct {
	Start, Stop time.Time     // either may be zero
	Elapsed     time.Duration // in place of Stop
	Wait        time.Duration // between scans
	Settle      time.Duration // how long a file must stay unchanged
	MaxFiles    int           // for one scan
}

// Archive moves inputs away.
type Archive interface {
	// Place picks a place for the input that nothing occupies, and that is not in taken.
	Place(name string, taken map[string]bool) (string, error)
	// Move durably moves each input to its place and never overwrites. It
	// finishes a move that a crash interrupted. If the error is Occupied, the other moves are made.
	Move(moves []Move) error
	// Stat describes an input or a place. It returns fs.ErrNotExist if there is nothing.
	Stat(name string) (Input, error)
	// Log durably adds a document, which holds no line end, to an owner's log in the archive.
	Log(owner string, document []byte) error
	// Logged returns those documents, of which any may be cut short.
	Logged(owner string) ([][]byte, error)
	RemoveLog(owner string) error
}

// Occupied indexes the moves whose places hold other files.
type Occupied []int

func (o Occupied) Error() string { return "another file is in its place in the archive" }
func (Occupied) Unwrap() error   { return fs.ErrExist }

// WriterWatcher is a Producer that may list an input before it is whole.
type WriterWatcher interface {
	// Writing reports whether the input should be left alone for now.
	Writing(name string) bool
}

// Move is an input and its place in the archive.
type Move struct{ Name, Place string }
