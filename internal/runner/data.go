package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/operators"
	"loader/script"
)

// dataStep is one stint of a step with records.
type dataStep struct {
	*pass
	*activity
	job     *script.Job
	index   int
	sources []*feed.Source
	crews   []*crew
	// whole means that a query's result is written to its end, and stays at end-of-data.
	whole bool
}

// runData runs a step with records. When ctx ends, it takes a checkpoint and returns.
func (p *pass) runData(ctx context.Context, job *script.Job, index int, a *activity) error {
	d := &dataStep{pass: p, activity: a, job: job, index: index}
	err := d.runOnce(ctx, false)
	// A step that has applied nothing can read a changed input from its start.
	var again *readAgain
	if errors.As(err, &again) {
		p.logf("Step %s has applied nothing yet, and its input, settings or tables have changed, so it starts again.", a.step.Name)
		err = d.runOnce(ctx, true)
	}
	return explainCancel(ctx, err)
}

// explainCancel gives the cause in place of a bare cancellation, which would turn a swap into a failure.
func explainCancel(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) {
		return cmp.Or(context.Cause(ctx), err)
	}
	return err
}

type readAgain struct{ error }

func (d *dataStep) runOnce(ctx context.Context, afresh bool) (err error) {
	step, state := d.step, d.state
	rules, names := d.rulesOf(d.stable.Steps[d.index])
	afresh = afresh || !begun(state) || !hasEffect(state) && len(differences(state.Rules, rules)) > 0
	var closeSources func()
	resuming := !afresh && hasProgress(state) && !startsAgain(step)
	if d.sources, closeSources, err = d.openSources(ctx, step, resuming); err != nil {
		return err
	}
	defer closeSources()
	// A file that a query fills is written anew, unless it is whole and so may be in place already.
	if startsAgain(step) && readsQuery(d.sources) {
		d.whole = !afresh && state.State == checkpoint.EndOfData && furthest(state).Total > 0
		afresh = !d.whole
	}
	targets, err := d.settleTargets(ctx, afresh)
	if err != nil {
		return err
	}
	defer d.dismiss()
	if err := d.muster(ctx, targets, afresh); err != nil {
		return err
	}
	columns, inferred, err := d.bindSources(ctx, !afresh)
	if err != nil {
		return err
	}
	if inferred != nil {
		rules[columnsRule] = d.digest(inferred)
	}
	if !afresh && inferred != nil && state.Rules[columnsRule] != rules[columnsRule] {
		return d.orAgain(d.refuseRules(step.Name, []string{columnsRule}))
	}
	histories, err := d.histories(ctx, columns)
	if err != nil {
		return err
	}
	// What it has passed over may be what a table has lost since.
	cleared := slices.ContainsFunc(histories, func(h operators.History) bool { return h.Cleared != operators.NotCleared })
	if cleared && !afresh && !hasEffect(state) && d.passedOver(state) {
		return &readAgain{errors.New("a table was cleared")}
	}
	source, err := d.survey(ctx, afresh, histories)
	if err != nil {
		d.noteMissing(err)
		return d.orAgain(err)
	}
	// A swap back comes before the start and a swap to catch up after it, so
	// that a step begins under its own operator: Load would want an empty table.
	if d.swapVars == d.opts.CatchUpVars {
		if err := d.considerCatchUp(source); err != nil {
			return err
		}
	}
	if err := d.start(ctx, source, targets, columns, rules, names); err != nil {
		return err
	}
	if err := d.considerCatchUp(source); err != nil {
		return err
	}
	if err := d.pump(ctx, source); err != nil {
		return err
	}
	return d.finish(source)
}

func (d *dataStep) orAgain(err error) error {
	if ExitCode(err) == ExitRefused && begun(d.state) && (hasProgress(d.state) || feed.Touched(furthest(d.state)) > 0) && !hasEffect(d.state) {
		return &readAgain{err}
	}
	return err
}

// settleTargets claims the targets' databases and returns their journal entries.
func (d *dataStep) settleTargets(ctx context.Context, afresh bool) ([]checkpoint.Target, error) {
	var entries []checkpoint.Target
	hasLedger := slices.ContainsFunc(d.step.Targets, func(target script.Target) bool { return target.Config.Spec.OpenLedger != nil })
	for i, target := range d.configs() {
		s, err := d.sites.take(ctx, target.Config)
		if err != nil {
			return nil, err
		}
		entry := entryFor(target.Config, s)
		entry.Aside, entry.Draft = i >= len(d.step.Targets), hasLedger && target.Config.Spec.Rewrites
		if !afresh && i < len(d.state.Targets) {
			if entry.Ledger != d.state.Targets[i].Ledger {
				return nil, d.refuseStranger(d.step, s)
			}
			entry.Position = d.state.Targets[i].Position
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// survey works out what is left to read.
func (d *dataStep) survey(ctx context.Context, afresh bool, histories []operators.History) (*feed.Feed, error) {
	config, err := d.feedConfig(d.job, d.index, d.sources)
	if err != nil {
		return nil, err
	}
	if config.History = histories; afresh {
		config.Consumed, config.Applied = checkpoint.Cursor{}, checkpoint.Cursor{}
	}
	d.edit(func() { d.stage = "preparing" })
	return feed.Survey(ctx, config)
}

// start takes the start-of-data checkpoint.
func (d *dataStep) start(ctx context.Context, source *feed.Feed, targets []checkpoint.Target, columns []operators.Column, rules, names map[string]string) error {
	state, at := d.state, source.Consumed
	// A step that has passed over inputs and archived them has been let through before.
	if feed.Touched(at) == 0 {
		if err := d.refuseRepeat(ctx, source); err != nil {
			return err
		}
	}
	for _, remark := range source.Remarks() {
		d.note("%s", remark)
	}
	if at.Total == 0 {
		d.logf("Starting step %s (%s).", d.step.Name, state.Operator)
	} else {
		d.logf("Resuming step %s (%s) after record %d, at line %d of %s.", d.step.Name, state.Operator, at.Total, at.Line+1, at.Name)
	}
	d.edit(func() {
		// Until every target has a position, the step counts as not begun.
		if at.Total == 0 {
			state.State = checkpoint.Pending
		}
		state.Again, state.RepeatsFrom, state.Missing = source.Again, source.RepeatsFrom, nil
		state.Targets, d.feed, d.durable, d.committed = targets, source, nil, make(chan struct{})
		for _, target := range targets {
			d.durable = append(d.durable, target.Position)
		}
	})
	for _, c := range d.crews {
		if c.ended() {
			continue
		}
		var err error
		if c.intake, err = c.consumer.Start(ctx, columns); err != nil {
			return err
		}
	}
	return d.change(ctx, func() {
		if state.Rules, state.Sources, state.Failure = rules, names, ""; !d.whole {
			state.State = checkpoint.StartOfData
		}
	})
}
