package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"loader/checkpoint"
	"loader/internal/nearest"
	"loader/operators"
	"loader/script"
)

// repeated says that the run asked for has finished before.
type repeated struct {
	run checkpoint.Journal
	// stale means that the store's journal is a leftover of that run.
	stale bool
	// waiting names an input that the run did not load.
	waiting string
}

func (r *repeated) Error() string { return "the run has finished before" }

func (r *Runner) abandonHint() string { return "to start afresh, run: loader abandon " + r.opts.Job }

// open finds the run to resume, or starts one in memory.
func (r *Runner) open(ctx context.Context) error {
	store, job := r.opts.Store, r.opts.Job
	journal, err := checkpoint.Load(ctx, store, job)
	if err != nil {
		return r.explainUnreadable(err)
	}
	resuming, id := journal != nil && !journal.Abandoned, r.opts.RecoveryID
	if id != "" && (!resuming || id != journal.RecoveryID) {
		if err := r.refuseFinished(ctx, id); err != nil {
			return err
		}
	}
	inputs := checkpoint.Inputs{}
	switch {
	case !resuming:
		last, err := checkpoint.LastSequence(ctx, store, job)
		if err != nil {
			return err
		}
		journal = newJournal(r.opts, last, journal)
	case id != "" && id != journal.RecoveryID:
		own := "no recovery id"
		if journal.RecoveryID != "" {
			own = fmt.Sprintf("recovery id %q", journal.RecoveryID)
		}
		return operators.Refuse("job %s has an unfinished run with %s, and this is %q. Resubmit that run first; or, %s", job, own, id, r.abandonHint())
	default:
		if inputs, err = checkpoint.LoadInputs(ctx, store, job, journal.RunID); err != nil {
			return r.explainUnreadable(err)
		}
	}
	host, _ := os.Hostname() // only for people to read
	attempt := checkpoint.Attempt{Started: r.started, Host: host, PID: os.Getpid()}
	if r.opts.Begun != nil {
		attempt.LogFile = r.opts.Begun(journal.JobID)
	}
	if resuming {
		r.logf("Resuming run %s, attempt %d.", journal.JobID, len(journal.Attempts)+1)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	attempt.Restarts = r.attempt.Restarts
	r.journal, r.inputs, r.stored, r.attempt = journal, inputs, resuming, attempt
	return nil
}

func (r *Runner) explainUnreadable(err error) error {
	if !errors.Is(err, checkpoint.ErrUnreadable) {
		return err
	}
	return fmt.Errorf("%w. Restore it or use the loader that wrote it; or, to start afresh, run: %s", err, r.abandonAtOnce())
}

// abandonAtOnce is the command that cleans a job's targets without its journal.
func (r *Runner) abandonAtOnce() string {
	return "loader abandon " + r.opts.Job + " -f SCRIPT -v FILE (loader load writes its script with --print-script)"
}

// refuseFinished returns a *repeated if the history has a complete run with this recovery id.
func (r *Runner) refuseFinished(ctx context.Context, id string) error {
	run, err := checkpoint.FinishedRun(ctx, r.opts.Store, r.opts.Job, id)
	if errors.Is(err, checkpoint.ErrUnreadable) {
		return fmt.Errorf("%w, so there is no telling whether %s has finished before. Restore that entry, or delete it", err, id)
	}
	if run != nil {
		return r.sameRequest(&repeated{run: *run})
	}
	return err
}

// newJournal starts the run after the one with the last sequence number.
func newJournal(opts Options, last int, abandoned *checkpoint.Journal) *checkpoint.Journal {
	journal := &checkpoint.Journal{Job: opts.Job, RunID: strings.ToLower(rand.Text()), RecoveryID: opts.RecoveryID, Sequence: last + 1}
	if abandoned != nil {
		journal.Discards = append(slices.Clip(abandoned.Discards), abandoned.RunID)
		journal.Sequence = max(journal.Sequence, abandoned.Sequence+1)
	}
	journal.JobID = opts.Job + "-" + strconv.Itoa(journal.Sequence)
	return journal
}

// snapshot is the journal with this attempt. The caller holds r.mu.
func (r *Runner) snapshot() checkpoint.Journal {
	journal, attempt := *r.journal, r.attempt
	// If the process is killed, these are all that the history has of the steps at work.
	for _, name := range slices.Sorted(maps.Keys(r.active)) {
		attempt.Stints = append(slices.Clip(attempt.Stints), r.active[name].stint())
	}
	journal.Attempts = append(slices.Clip(journal.Attempts), attempt)
	return journal
}

// save writes the journal's head durably.
func (r *Runner) save(ctx context.Context) error {
	r.saving.Lock()
	defer r.saving.Unlock()
	if r.removed {
		return nil
	}
	r.mu.Lock()
	journal := r.snapshot()
	head, err := journal.Seal()
	r.dirty = false
	r.mu.Unlock()
	if err == nil {
		// A write that a stop cut short would leave in doubt what is quick to finish.
		err = r.lease.SaveHead(context.WithoutCancel(ctx), head)
	}
	if err != nil {
		return fmt.Errorf("writing the journal: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.begun { // only the first save writes these, so the pass reads them without the lock
		r.stored, r.begun = true, true
	}
	return nil
}

// change edits the journal and saves it.
func (r *Runner) change(ctx context.Context, edit func()) error {
	r.edit(edit)
	return r.save(ctx)
}

// edit holds the lock that guards the journal, for reading or writing.
func (r *Runner) edit(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *Runner) noteInputs(ctx context.Context, inputs []checkpoint.Input) error {
	if err := checkpoint.NoteInputs(context.WithoutCancel(ctx), r.lease, r.journal.RunID, inputs); err != nil {
		return fmt.Errorf("writing the journal: %w", err)
	}
	r.edit(func() { r.inputs.Note(inputs) })
	return nil
}

// state returns the journal's entry for a step of the plan.
func (r *Runner) state(name string) *checkpoint.Step {
	r.mu.Lock()
	defer r.mu.Unlock()
	return findStep(r.journal, name)
}

func findStep(journal *checkpoint.Journal, name string) *checkpoint.Step {
	for _, step := range journal.Steps {
		if step.Name == name {
			return step
		}
	}
	return nil
}

// stepNamed resolves a step's name, in any letter case, or its number from 1.
func stepNamed(job *script.Job, name string) (string, error) {
	var names []string
	for i, step := range job.Steps {
		if strings.EqualFold(step.Name, name) || strconv.Itoa(i+1) == name {
			return step.Name, nil
		}
		names = append(names, step.Name)
	}
	return "", fmt.Errorf("the job has no step %s%s", name, nearest.Hint(name, names))
}

// run describes the run to operators.
func (r *Runner) run() operators.Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return operators.Run{
		Job: r.opts.Job, RunID: r.journal.RunID, JobID: r.journal.JobID, RecoveryID: cmp.Or(r.journal.RecoveryID, r.journal.JobID),
		RestartCount: len(r.journal.Attempts), Token: r.token, Saved: maps.Clone(r.journal.Saved), Log: r.opts.Log, Mask: r.opts.Mask,
	}
}

func runtimeOf(run operators.Run) script.Runtime {
	return script.Runtime{JobID: run.JobID, RecoveryID: run.RecoveryID, RestartCount: run.RestartCount, Saved: run.Saved}
}

// moved reports whether a position has anything behind it.
func moved(position checkpoint.Position) bool {
	return position.Ended || len(position.Groups) > 0 || position.Consumed().Total > 0
}

// hasEffect reports whether a step has done what reading its input again would do twice.
func hasEffect(step *checkpoint.Step) bool {
	return slices.ContainsFunc(step.Targets, func(target checkpoint.Target) bool {
		position := target.Position
		wrote := position.Counts.Applied > 0 || position.Ahead != nil && target.Ledger == ""
		return !target.Aside && (position.Ended || len(position.Groups) > 0 || wrote && !target.Draft)
	})
}

// hasProgress reports whether a step has committed anything.
func hasProgress(step *checkpoint.Step) bool {
	return step.State == checkpoint.Done || slices.ContainsFunc(step.Targets, func(target checkpoint.Target) bool { return moved(target.Position) })
}

func begun(step *checkpoint.Step) bool {
	return step.State == checkpoint.StartOfData || step.State == checkpoint.EndOfData || step.State == checkpoint.Done
}
