package script

import (
	"time"

	"loader/jobvars"
	"loader/operators"
)

// Runtime holds the values that are known only once a run has begun. A job is
// compiled again whenever they change. The zero Runtime gives fixed stand-ins,
// so that what is compiled with it is the same in every attempt.
type Runtime struct {
	JobID, RecoveryID string
	RestartCount      int
	// Saved holds the values saved so far by lower-case name; nil is NULL.
	Saved map[string]*string
}

// Job is a checked plan.
type Job struct {
	Name  string
	Steps []*Step
	// CheckpointEvery is the script's SET CHECKPOINT INTERVAL, or 0.
	CheckpointEvery time.Duration

	variables []*binding
	secrets   *jobvars.Secrets
}

// Step is one step of a Job.
type Step struct {
	Name string
	// Parallel is the same positive number for the steps of one PARALLEL, and otherwise 0.
	Parallel int
	// Bypass means that the step's WHEN does not hold for the Runtime.
	Bypass bool
	// Err is a fault that only the Runtime's values bring out, such as a saved
	// value that is no fit part of a file name. It fails the step.
	Err       error
	Retries   int
	RetryWait time.Duration
	// Save names, in lower case, the values that the step saves. Its one target
	// is then the operator asked, with the query, if any, as its one group.
	Save    []string
	Targets []Target
	// Sources are the SELECTs of a data step, in order.
	Sources []*Source
	// Undo is the step's ON RESTART, or nil.
	Undo *Target

	// conditional means that WHEN depends on the Runtime.
	conditional bool
}

// Target is one APPLY … TO OPERATOR.
type Target struct {
	Config operators.Config
	Groups []operators.Group
	// Routing is the canonical text of the CASE that picks among Groups, or "".
	Routing string

	use operators.Use
}

// Source is one SELECT … FROM OPERATOR.
type Source struct {
	Config operators.Config
	Schema Schema
	// List and Where are the canonical texts of the select list and its condition, which may be "".
	List, Where string

	use       operators.Use
	selection selection
}

// Query is the select list and WHERE together.
func (s *Source) Query() string {
	if s.Where == "" {
		return s.List
	}
	return s.List + " WHERE " + s.Where
}

// Schema is a producer's columns, or where to find them. If all is zero they
// are the producer's own, or else those of the first target's table.
type Schema struct {
	Columns []operators.Column
	// Table or Select names what the columns are taken from.
	Table, Select string
	// Of is the operator whose result gives the columns, or nil.
	Of *operators.Config
	// Delimited makes every column that is taken from elsewhere text.
	Delimited bool
}
