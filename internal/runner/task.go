package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"loader/checkpoint"
	"loader/operators"
	"loader/script"
)

// runTask runs a step that has no records. A swap does not interrupt it.
func (p *pass) runTask(step, stable *script.Step, a *activity) error {
	ctx, state, target := p.failing, a.state, step.Targets[0]
	if _, failed := p.unsaved(step); failed != "" && target.Config.Spec.Commands != "" {
		return fmt.Errorf("step %s has not saved its values, which any command may rely on", failed)
	}
	s, err := p.sites.take(ctx, target.Config)
	entry := entryFor(target.Config, s)
	// A value may be read where nothing can be written, as from a standby.
	readOnly := len(step.Save) > 0 && errors.Is(err, operators.ErrNoLedger)
	if readOnly {
		entry.Ledger, err = "", nil
	}
	if err != nil {
		return err
	}
	if begun(state) && state.Rules == nil {
		entry.Position = state.Targets[0].Position
		if step.Undo != nil && !entry.Position.Ended {
			entry.Position = checkpoint.Position{}
			if err := p.undo(ctx, step, a); err != nil {
				return err
			}
		}
	}
	if done := len(entry.Position.Groups); done > 0 {
		p.logf("Resuming step %s after its first %d statement groups or commands.", step.Name, done)
	} else {
		p.logf("Starting step %s (%s).", step.Name, state.Operator)
	}
	if err := p.change(ctx, func() {
		state.State, state.Targets, state.Failure, state.Rules, state.Sources = checkpoint.StartOfData, []checkpoint.Target{entry}, "", nil, nil
	}); err != nil {
		return err
	}
	if entry.Position.Ended {
		return nil
	}
	digests := p.taskDigests(stable.Targets[0])
	task := p.task(step, target, a)
	task.Values, task.Unrecorded, task.Digest = len(step.Save), readOnly, func(i int) string { return digests[i] }
	p.ahead(p.stable, func(config operators.Config, before json.RawMessage) {
		if other := p.sites.visited(config); s != nil && other != nil && other.where == s.where {
			task.Ahead = append(task.Ahead, before)
		}
	})
	if moved(entry.Position) {
		task.Target.Position = &entry.Position
	}
	if len(step.Save) > 0 {
		return target.Config.Spec.Save(ctx, task)
	}
	return target.Config.Spec.Execute(ctx, task)
}

func (p *pass) task(step *script.Step, target script.Target, report operators.Reporter) operators.Task {
	task := operators.Task{
		Run: p.run(), Step: step.Name, Report: report, Proceed: p.gate.proceed,
		Target: operators.Target{Config: target.Config, Groups: target.Groups},
	}
	task.Unsaved, _ = p.unsaved(step)
	if p.opts.Scratch != "" {
		task.Scratch = p.scratchOf(step.Name)
	}
	return task
}

// unsaved names the values that the steps before one have not saved, and a step that failed to, if one did.
func (p *pass) unsaved(step *script.Step) (names []string, failed string) {
	for _, earlier := range p.stable.Steps {
		if earlier.Name == step.Name || step.Parallel != 0 && earlier.Parallel == step.Parallel {
			break
		}
		if state := p.state(earlier.Name); len(earlier.Save) > 0 && state.State != checkpoint.Done {
			if names = append(names, earlier.Save...); state.Failure != "" {
				failed = earlier.Name
			}
		}
	}
	return names, failed
}

// undo runs a step's ON RESTART. The journal first forgets what the step did,
// so that a crash from here on undoes it again and then repeats all of it.
func (p *pass) undo(ctx context.Context, step *script.Step, a *activity) error {
	if err := p.change(ctx, func() { a.state.Targets[0].Position = checkpoint.Position{} }); err != nil {
		return err
	}
	p.logf("Undoing the unfinished work of step %s.", step.Name)
	task := p.task(step, *step.Undo, forgetful{a})
	task.Unrecorded, task.Digest = true, func(int) string { return "" }
	if err := step.Undo.Config.Spec.Execute(ctx, task); err != nil {
		return fmt.Errorf("ON RESTART: %w", err)
	}
	return nil
}

// forgetful keeps no position.
type forgetful struct{ operators.Reporter }

func (forgetful) Committed(context.Context, int, checkpoint.Position) error { return nil }
