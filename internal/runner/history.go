package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/operators"
	"loader/script"
)

// This file puts the targets' load histories to use. The feed decides for each
// input; what is left is whether the step as a whole should run.

// histories opens the load histories of the targets that have work left.
func (d *dataStep) histories(ctx context.Context, columns []operators.Column) (all []operators.History, err error) {
	for _, c := range d.crews {
		if historian, ok := c.consumer.(operators.Historian); ok && !c.ended() {
			own, err := historian.Histories(ctx, columns)
			if err != nil {
				return nil, err
			}
			all = append(all, own...)
		}
	}
	return all, nil
}

// loads lists, for a load history, what a step has consumed up to a cursor.
func (r *Runner) loads(step string, sources []*feed.Source, from int, to checkpoint.Cursor) []operators.Load {
	r.mu.Lock()
	defer r.mu.Unlock()
	return feed.Loads(r.inputs[step], sources, from, to)
}

// loadsOf is loads for any run whose list of inputs the store still has.
func (r *Runner) loadsOf(ctx context.Context, runID string) operators.StepLoads {
	return func(step string, to checkpoint.Cursor) []operators.Load {
		inputs, _ := checkpoint.LoadInputs(ctx, r.opts.Store, r.opts.Job, runID) // a damaged list is a reason to abandon
		return feed.Loads(inputs[step], nil, 0, to)
	}
}

// refuseRepeat keeps a step that has not begun from running for nothing, or from loading what may be there.
func (d *dataStep) refuseRepeat(ctx context.Context, source *feed.Feed) error {
	if source.Again {
		return nil
	}
	last, leftWaiting := d.lastRun(d.step)
	// An earlier step may have deleted by the keys of the new files only.
	var deleters []*checkpoint.Step
	d.edit(func() {
		deleters = slices.DeleteFunc(slices.Clone(d.journal.Steps[:d.index]), func(step *checkpoint.Step) bool { return totalOf(step).Deleted == 0 })
	})
	if leftWaiting || slices.ContainsFunc(deleters, d.passedOver) {
		if err := d.refuseDoubt(ctx, source, last); err != nil {
			return err
		}
	}
	runIDs, refusal := source.NothingNew()
	if refusal == nil {
		return nil
	}
	// The run that follows one with work left is there for that work, which may be another step's.
	previous, _ := checkpoint.LastRun(ctx, d.opts.Store, d.opts.Job) // without it the step is refused
	if leftWaiting && runIDs != nil || previous != nil && previous.Abandoned && slices.Contains(runIDs, previous.RunID) {
		return nil
	}
	var midRun bool
	if d.edit(func() { midRun = slices.ContainsFunc(d.journal.Steps[:d.index], begun) }); midRun {
		return fmt.Errorf("%w. Resubmitting goes on from this step; %s", refusal, d.abandonHint())
	}
	return refusal
}

// passedOver reports whether a step has left out input that its tables had.
func (r *Runner) passedOver(step *checkpoint.Step) (some bool) {
	r.edit(func() {
		some = slices.ContainsFunc(r.inputs[step.Name], func(in checkpoint.Input) bool { return in.From != nil })
	})
	return some
}

// refuseDoubt is for a run that is meant to load only new input.
// If a table has lost the older files' rows, loading them again or
// passing over them could each be wrong.
func (d *dataStep) refuseDoubt(ctx context.Context, source *feed.Feed, last memo) error {
	name, how, err := source.LoadedBeforeClearing(ctx)
	doubt := "its table has been emptied, but its rows may have been copied elsewhere"
	switch {
	case name == "" || err != nil:
		return err
	case how == operators.PartlyCleared:
		doubt = "earlier steps have deleted rows, perhaps its"
	case !last.Loads[d.step.Name].PassedOn && d.state.Before != nil: // the script fills the table anew
		return nil
	}
	return operators.Refuse("the last run loaded %s, and %s. To load only the new input, move away the files that were loaded; to load them all, add --again", name, doubt)
}

// vetRepeats asks before the first step what each data step would ask at its
// start, as far as no earlier step can change the answer.
func (p *pass) vetRepeats(ctx context.Context, job *script.Job) error {
	// A step that is alone asks for itself in time.
	if p.opts.Again || p.opts.StartStep != "" || p.stored || len(p.journal.Discards) > 0 || len(job.Steps) == 1 {
		return nil
	}
	var written []string
	for i, step := range job.Steps {
		if step.Bypass || len(step.Save) > 0 && step.Targets[0].Config.Spec.OpenLedger != nil {
			continue
		}
		// Statements may empty any table; a command or an export may write any file.
		if len(step.Sources) == 0 || step.Err != nil || slices.ContainsFunc(step.Targets, func(target script.Target) bool { return target.Config.Spec.OpenLedger == nil }) {
			return nil
		}
		looked := false
		err := p.rehearseStart(ctx, job, i, func(d *dataStep, histories []operators.History) error {
			independent := true
			looked = true
			for _, history := range histories {
				independent = independent && !slices.Contains(written, history.Table)
				written = append(written, history.Table)
			}
			if i == 0 || !independent {
				return nil
			}
			source, err := d.survey(ctx, true, histories)
			if err != nil {
				return err
			}
			return d.refuseRepeat(ctx, source)
		})
		if errors.Is(err, feed.ErrTwice) {
			return &stepFailure{step.Name, err}
		}
		if err != nil || !looked {
			return nil //nolint:nilerr // any other fault is the step's own, to report in its turn
		}
	}
	return nil
}

// rehearseStart opens a step that reads files as far as its load histories, and changes nothing.
func (p *pass) rehearseStart(ctx context.Context, job *script.Job, index int, look func(*dataStep, []operators.History) error) error {
	step := job.Steps[index]
	return p.withFiles(ctx, step, false, func(sources []*feed.Source) error {
		d, columns, err := p.rehearse(ctx, step, sources)
		defer d.dismiss()
		if err != nil {
			return err
		}
		d.job, d.index = job, index
		histories, err := d.histories(ctx, columns)
		if err != nil {
			return err
		}
		return look(d, histories)
	})
}

// snapshotTables notes how each data step's tables stand before any statement
// or command has run, so that the step can tell what those removed.
func (p *pass) snapshotTables(ctx context.Context, job *script.Job) error {
	defer p.sites.close()
	prepared := false
	for _, step := range job.Steps {
		state := p.state(step.Name)
		if len(step.Sources) == 0 {
			prepared = prepared || len(step.Save) == 0 && !step.Bypass && state.State != checkpoint.Skipped
		}
		if len(step.Sources) == 0 || !prepared || state.Before != nil || begun(state) {
			continue
		}
		before := make([]json.RawMessage, len(step.Targets))
		for i, target := range step.Targets {
			s := p.sites.visited(target.Config)
			if s == nil {
				continue
			}
			var err error
			if before[i], err = s.ledger.Snapshot(ctx, operators.Target{Config: target.Config, Groups: target.Groups}); err != nil {
				return err
			}
		}
		p.edit(func() { state.Before = before })
	}
	return nil
}

// ahead calls visit with each snapshot of a step that has yet to load.
func (r *Runner) ahead(job *script.Job, visit func(operators.Config, json.RawMessage)) {
	for _, step := range job.Steps {
		var before []json.RawMessage
		r.edit(func() {
			if state := findStep(r.journal, step.Name); state != nil && !step.Bypass && !begun(state) {
				before = state.Before
			}
		})
		for i, target := range step.Targets[:min(len(before), len(step.Targets))] {
			if target.Config.Spec.OpenLedger != nil {
				visit(target.Config, before[i])
			}
		}
	}
}

// noteDeletes is for a run that ends between a command and a load. Only this run knows that the command's deletes were its own.
func (r *Runner) noteDeletes(ctx context.Context, job *script.Job) {
	if !r.commandsRan() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	r.ahead(job, func(config operators.Config, before json.RawMessage) {
		ledger, err := config.Spec.OpenLedger(ctx, config, r.run())
		if err == nil {
			err = ledger.NoteDeletes(ctx, before)
			_ = ledger.Close()
		}
		if err != nil {
			r.opts.Log.Warn(fmt.Sprintf("Could not note in the load history what the run's commands have deleted: %v", err))
		}
	})
}

// commandsRan reports whether the run has begun a command, which may have deleted from any table.
func (r *Runner) commandsRan() (ran bool) {
	r.edit(func() {
		ran = slices.ContainsFunc(r.journal.Steps, func(step *checkpoint.Step) bool {
			return step.Rules == nil && begun(step) && step.Targets[0].Ledger == ""
		})
	})
	return ran
}

// upgradeFormat1 lets the steps that began before there was a load history go
// on without asking it: the journal does not say whether they were meant to load again.
func (p *pass) upgradeFormat1(job *script.Job) {
	for _, step := range job.Steps {
		state := p.state(step.Name)
		if _, leftWaiting := p.lastRun(step); !leftWaiting && hasProgress(state) {
			p.edit(func() { state.Again = true })
		}
	}
}
