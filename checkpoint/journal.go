package checkpoint

import (
	"encoding/json"
	"time"
)

// Journal is the head of a run's journal. Finished, it is the run's history entry.
type Journal struct {
	Job        string `json:"job"`
	RunID      string `json:"run_id"`
	JobID      string `json:"job_id"` // the name and a sequence number, as $JOBID gives it
	Sequence   int    `json:"sequence"`
	RecoveryID string `json:"recovery_id,omitempty"`
	// Request maps what the latest attempt was asked to do, such as "the input of
	// step load", to a digest of it. A run begun in format 1 has none until it is resumed.
	Request map[string]string `json:"request,omitempty"`
	// StartStep is the step that -s last named.
	StartStep string    `json:"start_step,omitempty"`
	Attempts  []Attempt `json:"attempts"`
	Steps     []*Step   `json:"steps"`
	// Saved holds the values of SAVE steps by lower-case name; nil is NULL.
	Saved map[string]*string `json:"saved,omitempty"`
	// Complete means that every step is done and only clearing up is left.
	Complete bool `json:"complete,omitempty"`
	// Exit is the exit code of a complete run.
	Exit      int  `json:"exit,omitempty"`
	Abandoned bool `json:"abandoned,omitempty"`
	// Discards are abandoned runs whose positions are still in their targets.
	Discards []string `json:"discards,omitempty"`
}

// Attempt is one launch of a run.
type Attempt struct {
	Started time.Time `json:"started"`
	// Ended is zero if the process was killed or is still running.
	Ended    time.Time `json:"ended,omitzero"`
	Host     string    `json:"host"`
	PID      int       `json:"pid"`
	LogFile  string    `json:"log_file,omitempty"`
	Exit     int       `json:"exit"`
	Message  string    `json:"message,omitempty"`
	Restarts int       `json:"restarts,omitempty"` // automatic ones
	Stints   []Stint   `json:"stints,omitempty"`
}

// Stint is one stretch of work on one step by one operator.
type Stint struct {
	Step     string    `json:"step"`
	Operator string    `json:"operator"`
	Started  time.Time `json:"started"`
	// Ended is zero if the process was killed or is still at it.
	Ended time.Time `json:"ended,omitzero"`
	// The counts are of this stint alone.
	Read     int64 `json:"read"`
	Applied  int64 `json:"applied"`
	Filtered int64 `json:"filtered"`
	Rejected int64 `json:"rejected"`
}

// State is how far a step has come.
type State string

// The states of a step. A data step passes through the first four in order.
const (
	Pending     State = "pending"
	StartOfData State = "start-of-data"
	EndOfData   State = "end-of-data"
	Done        State = "done"
	Bypassed    State = "bypassed" // by WHEN, which each attempt asks again
	Skipped     State = "skipped"  // by -s, for good
)

// Step is what the journal knows of one step.
type Step struct {
	Name     string `json:"name"`
	State    State  `json:"state"`
	Operator string `json:"operator,omitempty"`
	// Rules maps what decides the step's result, such as "TextDelimiter", to a
	// digest of its value. Sources does the same for what names its input.
	Rules   map[string]string `json:"rules,omitempty"`
	Sources map[string]string `json:"sources,omitempty"`
	Targets []Target          `json:"targets,omitempty"`
	// Again means that the step reads its inputs whatever the load history says of them.
	Again bool `json:"reloads,omitempty"`
	// RepeatsFrom is the time of the earliest load that it has chosen to apply again. Those after it are then owed.
	RepeatsFrom *time.Time `json:"repeats_from,omitempty"`
	// Before describes each target's tables as they were before the run's statements and commands.
	Before []json.RawMessage `json:"before,omitempty"`
	// Missing has the attributes that named the input, each time that it was not there.
	Missing []InputName `json:"missing,omitempty"`
	// Backlog is the input's unread bytes when the journal was last saved.
	Backlog int64 `json:"backlog,omitempty"`
	// Failure is why the step last failed.
	Failure string `json:"failure,omitempty"`
	// RanWithout names the later steps that ran while this one stood failed.
	RanWithout []string `json:"ran_without,omitempty"`
}

// InputName holds, for each source of a step, the attributes that name its input.
type InputName []map[string][]string

// Target is one target of a step.
type Target struct {
	// Ledger identifies the database that holds the position, of which Position
	// is then only a recent copy. If it is empty, Position is the position.
	Ledger string `json:"ledger,omitempty"`
	// Operator is the name that the script last used, and Type the name after TYPE.
	Operator string `json:"operator,omitempty"`
	Type     string `json:"type,omitempty"`
	// Draft marks a file that is written beside a database. Until it is in
	// place, it alone does not keep the step from starting again.
	Draft bool `json:"draft,omitempty"`
	// Aside marks a record error file, which takes no part in the step's counts.
	Aside    bool     `json:"aside,omitempty"`
	Position Position `json:"position"`
}

// Input is one entry of a step's ordered list of inputs.
type Input struct {
	Step     string    `json:"step"`
	Index    int       `json:"index"`
	Source   int       `json:"source,omitempty"` // which SELECT of a UNION ALL
	Name     string    `json:"name"`
	Stamp    string    `json:"stamp,omitempty"`
	Size     int64     `json:"size"` // as stored
	Modified time.Time `json:"modified,omitzero"`
	// From is where the step began to read, if the targets had the input up to there.
	From *Cursor `json:"from,omitempty"`
	// End is set once the input has been read to its end.
	End *Cursor `json:"end,omitempty"`
	// Archive is where the input goes. It is noted before the move, and Moved after.
	Archive string `json:"archive,omitempty"`
	Moved   bool   `json:"moved,omitempty"`
}
