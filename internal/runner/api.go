package runner

import (
	"log/slog"
	"time"

	"loader/checkpoint"
	"loader/script"
)

// The exit codes.
const (
	ExitClean   = 0
	ExitRejects = 4
	ExitRefused = 8
	ExitFailed  = 12
	ExitStopped = 16
)

// Compiler compiles the job. swapVars, if not empty, is a variables file that
// takes priority over the command line's.
type Compiler func(swapVars string, runtime script.Runtime) (*script.Job, error)

// Options say how to run a job.
type Options struct {
	Job     string
	Compile Compiler
	Store   checkpoint.Store
	// Scratch is a private local folder for this job, for saved query results.
	Scratch string
	// Log takes whole sentences for people. It must mask secrets.
	Log *slog.Logger
	// Mask removes secrets from text that is stored or sent.
	Mask func(string) string
	// DigestMask does so for text that is hashed. A journal must get the same from every release.
	DigestMask func(string) string
	// Begun is called once the run has its id, before any step. It returns the
	// path of the log file, for the journal.
	Begun func(jobID string) (logFile string)

	RecoveryID           string
	StartStep, StopAfter string
	KeepGoing            bool // -n
	Restarts             int  // -R
	CheckpointEvery      time.Duration
	Latency              time.Duration
	Deadline             time.Time
	TrustInput, Again    bool
	CatchUpVars          string
	CatchUpAbove         int64
}

// Status is a job as it stands. The last one is the run's summary.
type Status struct {
	Job        string `json:"job"`
	JobID      string `json:"job_id,omitempty"`
	RunID      string `json:"run_id,omitempty"`
	RecoveryID string `json:"recovery_id,omitempty"`
	// State is one of the State constants.
	State string `json:"state"`
	// Exit is set once the attempt has ended.
	Exit    *int   `json:"exit_code,omitempty"`
	Message string `json:"message,omitempty"`
	// Notes are further things that the user should know, each a sentence.
	Notes    []string  `json:"notes,omitempty"`
	Attempt  int       `json:"attempt"`
	Restarts int       `json:"automatic_restarts"`
	Host     string    `json:"host,omitempty"`
	PID      int       `json:"pid,omitempty"`
	LogFile  string    `json:"log_file,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Seconds  float64   `json:"seconds"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Late means that at the present rate the job will miss its deadline.
	Late bool `json:"late,omitempty"`
	// The totals of all steps, across attempts.
	Read     int64        `json:"read"`
	Applied  int64        `json:"applied"`
	Filtered int64        `json:"filtered"`
	Rejected int64        `json:"rejected"`
	Steps    []StepStatus `json:"steps"`
}

// The states of a job.
const (
	StateRunning   = "running"
	StatePaused    = "paused"
	StateStopped   = "stopped"
	StateKilled    = "killed"
	StateFailed    = "failed"
	StateRefused   = "refused"
	StateFinished  = "finished"
	StateAbandoned = "abandoned"
)

// StepStatus is one step of a Status.
type StepStatus struct {
	Name  string           `json:"name"`
	State checkpoint.State `json:"state"`
	// Active means that the step is at work now.
	Active   bool   `json:"active,omitempty"`
	Phase    string `json:"phase,omitempty"`
	Operator string `json:"operator,omitempty"`
	Failure  string `json:"failure,omitempty"`
	// Counts are the sum over Targets, across attempts.
	checkpoint.Counts
	Targets []TargetStatus `json:"targets,omitempty"`
	// BlankRows counts the rows that held nothing, and so were no records.
	BlankRows int64 `json:"blank_rows,omitempty"`
	// HeaderRows counts the repeated headers, dashes and row counts among the records.
	HeaderRows int64 `json:"header_rows,omitempty"`
	// File and Line are the position of the slowest target.
	File string `json:"file,omitempty"`
	Line int64  `json:"line,omitempty"`
	// Bytes is the input's size as far as known, and Backlog the part not yet read.
	Bytes   int64 `json:"bytes,omitempty"`
	Backlog int64 `json:"backlog_bytes"`
	// Rate is in records a second; SecondsLeft is 0 if unknown.
	Rate        float64 `json:"rate"`
	SecondsLeft float64 `json:"seconds_left,omitempty"`
	WaitingFor  string  `json:"waiting_for,omitempty"`
}

// TargetStatus is one target of a step.
type TargetStatus struct {
	// Operator is the name that the script uses, and Type the name after TYPE.
	Operator string `json:"operator,omitempty"`
	Type     string `json:"type,omitempty"`
	checkpoint.Counts
	Staged      int64    `json:"staged,omitempty"`
	Tables      []string `json:"tables,omitempty"`
	ErrorTables []string `json:"error_tables,omitempty"`
	IndexesOwed []string `json:"indexes_owed,omitempty"`
}

// Verb is something that a running job can be asked.
type Verb string

// The verbs.
const (
	VerbStatus     Verb = "status"
	VerbTerminate  Verb = "terminate"
	VerbKill       Verb = "kill" // stop without waiting for blocks in flight
	VerbPause      Verb = "pause"
	VerbResume     Verb = "resume"
	VerbCheckpoint Verb = "checkpoint"
	VerbRate       Verb = "rate"
	VerbPeriod     Verb = "periodicity"
	VerbCatchUp    Verb = "catchup"
)

// Request is a command to a running job.
type Request struct {
	Verb Verb `json:"verb"`
	// N is the new rate (0 for unlimited) or periodicity.
	N int64 `json:"n,omitempty"`
	// Vars is the absolute path of the variables file to swap to.
	Vars string `json:"vars,omitempty"`
}
