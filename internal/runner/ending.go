package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"loader/checkpoint"
	"loader/operators"
)

// complete ends a run whose steps are all done, up to removing the journal.
func (p *pass) complete(ctx context.Context) error {
	if err := p.checkStanding(ctx); err != nil {
		return err
	}
	var journal checkpoint.Journal
	exit := p.finalExit()
	if err := p.change(ctx, func() {
		p.journal.Complete, p.journal.Exit = true, max(exit, p.journal.Exit)
		p.attempt.Ended, p.attempt.Exit = time.Now(), p.journal.Exit
		journal = p.snapshot()
	}); err != nil {
		return err
	}
	// From here on a stop gains nothing.
	ctx = context.WithoutCancel(ctx)
	if err := checkpoint.Remember(ctx, p.lease, journal); err != nil {
		return fmt.Errorf("writing the history: %w", err)
	}
	var finished []string
	if job, err := p.plan(); err == nil {
		p.removeLogsOfMoves(ctx, job)
	}
	return p.sites.each(func(s *site) error {
		if !s.claimed || slices.Contains(finished, s.account.ID) {
			return nil
		}
		finished = append(finished, s.account.ID)
		return s.ledger.Finish(ctx, memoOf(&journal), func(step string, to checkpoint.Cursor) []operators.Load { return p.loads(step, nil, 0, to) })
	})
}

func (r *Runner) finalExit() int {
	exit := ExitClean
	for _, step := range r.journal.Steps {
		if totalOf(step).Rejected > 0 {
			exit = ExitRejects
		}
		if len(step.RanWithout) > 0 && step.State == checkpoint.Done {
			r.note("Step %s finished late: these steps ran without it, and were not run again: %s.", step.Name, strings.Join(step.RanWithout, ", "))
			exit = ExitRejects
		}
	}
	if len(r.waiting) > 0 {
		return ExitStopped
	}
	return exit
}

// remove takes away the journal of a run that has ended. If it cannot, the
// next launch finds the run complete and tries again.
func (r *Runner) remove(ctx context.Context) {
	r.removeScratch()
	r.saving.Lock()
	defer r.saving.Unlock()
	r.removed = true
	if err := r.lease.Remove(ctx); err != nil {
		r.opts.Log.Warn(fmt.Sprintf("Could not remove the journal: %v", err))
	}
}

// suspend records why an unfinished attempt ended.
func (r *Runner) suspend(ctx context.Context, failure error) error {
	if !r.begun || lostJob(failure) {
		return failure
	}
	exit := ExitCode(failure)
	// A refusal before anything has begun leaves no run behind.
	if exit == ExitRefused && len(r.journal.Attempts) == 0 && len(r.journal.Discards) == 0 && !slices.ContainsFunc(r.journal.Steps, leftTraces) {
		r.remove(ctx)
		return failure
	}
	err := r.change(ctx, func() {
		r.attempt.Ended, r.attempt.Exit, r.attempt.Message = time.Now(), exit, r.message(failure)
	})
	if err != nil {
		r.opts.Log.Warn(fmt.Sprintf("Could not note the end of this attempt, which a restart does not need: %v", err))
	}
	return failure
}

func leftTraces(step *checkpoint.Step) bool {
	return begun(step) || slices.ContainsFunc(step.Targets, func(target checkpoint.Target) bool { return target.Position.Detail != nil })
}

func (r *Runner) message(failure error) string {
	var stop *stopped
	if errors.As(failure, &stop) {
		return "stopped " + stop.reason
	}
	if lostJob(failure) {
		failure = operators.ErrFenced
	}
	return r.opts.Mask(failure.Error())
}

// report hands over the summary and returns the exit code.
func (r *Runner) report(failure error, summarize func(Status)) int {
	status := r.Status()
	exit := ExitCode(failure)
	switch {
	case failure != nil:
		status.State, status.Message = stateOf(exit), r.message(failure)
	case r.journal.Exit == ExitStopped:
		exit, status.State, status.Message = ExitStopped, StateStopped, "the interrupted run is finished, and new input waits"
	default:
		exit, status.State = r.journal.Exit, StateFinished
	}
	status.Exit, status.Late = &exit, false
	r.edit(func() { r.ended = &status })
	summarize(status)
	return exit
}

func (r *Runner) reportRepeat(ctx context.Context, repeat *repeated, summarize func(Status)) int {
	status := statusOf(repeat.run)
	status.Notes = []string{fmt.Sprintf("Run %s has finished before, so nothing was loaded now.", repeat.run.JobID)}
	switch {
	case repeat.waiting != "":
		status.State, status.Exit = StateStopped, new(ExitStopped)
		status.Message = "the journal was an old copy, and is removed now; " + repeat.waiting + " waits for a new run"
	case repeat.run.Exit == ExitStopped && !repeat.stale:
		status.Notes = append(status.Notes, "It left new input waiting. To load that, give another recovery id.")
	}
	r.edit(func() { r.ended = &status })
	summarize(status)
	if repeat.stale {
		r.remove(ctx)
	}
	return *status.Exit
}
