package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"loader/checkpoint"
)

// ErrUnknownJob means that the store has neither journal nor history of a job.
var ErrUnknownJob = errors.New("no such job")

func unknownJob(job string) error { return fmt.Errorf("%w: %s", ErrUnknownJob, job) }

func stateOf(exit int) string {
	switch exit {
	case ExitRefused:
		return StateRefused
	case ExitFailed:
		return StateFailed
	case ExitStopped:
		return StateStopped
	}
	return StateFinished
}

// statusOf describes a run from its journal alone.
func statusOf(journal checkpoint.Journal) Status {
	status := Status{Job: journal.Job, JobID: journal.JobID, RunID: journal.RunID, RecoveryID: journal.RecoveryID, Attempt: len(journal.Attempts), State: StateKilled}
	if n := len(journal.Attempts); n > 0 {
		last := journal.Attempts[n-1]
		status.Host, status.PID, status.LogFile, status.Started = last.Host, last.PID, last.LogFile, last.Started
		status.Restarts, status.Message = last.Restarts, last.Message
		if !last.Ended.IsZero() {
			status.State, status.Exit, status.Seconds = stateOf(last.Exit), &last.Exit, last.Ended.Sub(last.Started).Seconds()
		}
	}
	switch {
	case journal.Abandoned:
		status.State = StateAbandoned
	case journal.Complete:
		status.State, status.Exit = StateFinished, &journal.Exit
	}
	status.Steps = []StepStatus{}
	for _, step := range journal.Steps {
		s := stepStatus(step)
		status.Read, status.Applied = status.Read+s.Read, status.Applied+s.Applied
		status.Filtered, status.Rejected = status.Filtered+s.Filtered, status.Rejected+s.Rejected
		status.Steps = append(status.Steps, s)
	}
	return status
}

func stepStatus(step *checkpoint.Step) StepStatus {
	s := StepStatus{Name: step.Name, State: step.State, Operator: step.Operator, Failure: step.Failure, Counts: totalOf(step), Backlog: step.Backlog}
	s.BlankRows, s.HeaderRows = furthest(step).Blank, furthest(step).Asides
	var slowest *checkpoint.Cursor
	for _, target := range step.Targets {
		position := target.Position
		if target.Aside {
			s.Targets[0].ErrorTables = slices.Concat(s.Targets[0].ErrorTables, position.ErrorTables)
			continue
		}
		s.Targets = append(s.Targets, TargetStatus{
			Operator: target.Operator, Type: target.Type, Counts: position.Counts, Staged: position.Consumed().Total - position.Cursor.Total,
			Tables: position.Tables, ErrorTables: position.ErrorTables, IndexesOwed: position.Owed,
		})
		if slowest == nil || position.Cursor.Compare(*slowest) < 0 {
			slowest, s.File, s.Line = &position.Cursor, position.Cursor.Name, position.Cursor.Line
		}
	}
	return s
}

// Status describes the attempt as it stands.
func (r *Runner) Status() Status {
	paused := r.gate.isPaused()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended != nil {
		return *r.ended
	}
	status := Status{Job: r.opts.Job, Steps: []StepStatus{}}
	if r.journal != nil {
		status = statusOf(r.snapshot())
	}
	status.State, status.Exit, status.Message = StateRunning, nil, ""
	if paused {
		status.State = StatePaused
	}
	status.Started, status.Seconds = r.started, time.Since(r.started).Seconds()
	status.Deadline, status.Late, status.Notes = r.opts.Deadline, r.late, slices.Clone(r.notes)
	for i := range status.Steps {
		s := &status.Steps[i]
		a := r.active[s.Name]
		if a == nil {
			continue
		}
		s.Active, s.Phase, s.WaitingFor = true, cmp.Or(a.phase, a.stage, "running"), a.waitingFor
		if a.feed != nil {
			s.Bytes, s.Backlog = a.feed.Progress()
		}
		if a.flowing && !paused {
			s.Rate, s.SecondsLeft = a.pace()
		}
	}
	return status
}

// statusPatience is how long a running job has to answer before its journal speaks for it.
const statusPatience = 3 * time.Second

// Inspect describes a job that is running, stopped or finished.
func Inspect(ctx context.Context, store checkpoint.Store, job string) (Status, error) {
	asking, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	answer, silence := ask(asking, store, job, Request{Verb: VerbStatus})
	if silence == nil && answer.Status != nil {
		return *answer.Status, nil
	}
	journal, err := checkpoint.Load(ctx, store, job)
	if err == nil && journal == nil {
		journal, err = checkpoint.LastRun(ctx, store, job)
	}
	if journal == nil {
		return Status{}, cmp.Or(err, unknownJob(job))
	}
	status := statusOf(*journal)
	if errors.Is(silence, context.DeadlineExceeded) {
		status.State, status.Exit, status.Message = StateRunning, nil, "the process holds the job but does not answer; it may be frozen"
	} else if status.State == StateKilled {
		status.Notes = []string{"The counts may be a second behind the target, from which a restart takes its position."}
	}
	return status, nil
}

// History returns a job's runs, oldest first; an unfinished one comes last.
func History(ctx context.Context, store checkpoint.Store, job string) ([]checkpoint.Journal, error) {
	runs, err := checkpoint.LoadHistory(ctx, store, job)
	if err != nil {
		return nil, err
	}
	journal, err := checkpoint.Load(ctx, store, job)
	if err != nil {
		return nil, err
	}
	if journal != nil && !slices.ContainsFunc(runs, func(run checkpoint.Journal) bool { return run.RunID == journal.RunID }) {
		journal.Saved = nil
		runs = append(runs, *journal)
	}
	if len(runs) == 0 {
		return nil, unknownJob(job)
	}
	return runs, nil
}
