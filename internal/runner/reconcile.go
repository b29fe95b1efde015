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

// pass is one go at whatever is left of the job.
type pass struct {
	*Runner
	sites    *sites
	swapVars string
	// stable is the plan as compiled without the run's own values.
	stable *script.Job
	// failing ends when a step has failed, and those beside it must stop.
	failing context.Context
	fail    context.CancelCauseFunc
}

func (r *Runner) pass(ctx context.Context) (err error) {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	p := &pass{Runner: r, sites: &sites{runner: r}}
	p.failing, p.fail = context.WithCancelCause(r.stopping)
	defer p.fail(nil)
	r.edit(func() { r.interrupt, p.swapVars = interrupt, r.swap.vars() })
	if p.stable, err = r.compile(p.swapVars, script.Runtime{}); err != nil {
		return err
	}
	if err := p.renoteInputs(ctx); err != nil {
		return err
	}
	if err := p.reconcile(p.failing); err != nil {
		return err
	}
	// A complete run only clears up, even if a WHEN would now hold.
	if !p.journal.Complete {
		if err := p.runSteps(ctx); err != nil {
			if p.refresh(); ownFault(err) || ExitCode(err) == ExitStopped {
				p.noteDeletes(context.WithoutCancel(ctx), p.stable)
			}
			return err
		}
	}
	return p.complete(p.failing)
}

// plan compiles the job with the values saved so far.
func (p *pass) plan() (*script.Job, error) { return p.compile(p.swapVars, runtimeOf(p.run())) }

// reconcile makes the journal agree with the targets. It refuses, having
// touched nothing, what may not change between attempts; then it takes the job.
func (p *pass) reconcile(ctx context.Context) error {
	job, err := p.plan()
	if err != nil {
		return err
	}
	if err := p.align(job); err != nil {
		return err
	}
	if err := p.reopenStart(job); err != nil {
		return err
	}
	if err := p.visit(ctx, job); err != nil {
		return err
	}
	p.edit(func() { p.contacted = true })
	if err := p.recall(ctx, job); err != nil {
		return err
	}
	if err := p.adopt(ctx, job); err != nil {
		return err
	}
	if err := p.vet(ctx, job); err != nil {
		return err
	}
	p.skipToStart(job)
	if err := p.snapshotTables(ctx, job); err != nil {
		return err
	}
	if p.stored && p.journal.Request == nil {
		p.upgradeFormat1(job)
	}
	if !p.journal.Complete {
		p.edit(func() { p.journal.Request = p.request.digests })
	}
	if !p.stored { // an abandoned run's files, or those of one that was killed as it ended
		p.removeScratch()
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	for _, s := range slices.Clone(p.sites.all) {
		if p.claimsAtOnce(s) {
			if err := p.sites.claim(ctx, s); err != nil {
				return err
			}
		}
	}
	if slices.Contains(p.journal.Discards, anyRun) {
		p.edit(func() {
			p.journal.Discards = slices.DeleteFunc(p.journal.Discards, func(id string) bool { return id == anyRun })
		})
	}
	// A predecessor could commit until the claim.
	if err := p.adopt(ctx, job); err != nil {
		return err
	}
	return p.vetScript()
}

// claimsAtOnce is false for a database that the run has not used yet, which is claimed when a step needs it.
func (p *pass) claimsAtOnce(s *site) bool {
	if p.finishedAt(s) {
		return len(p.waiting) > 0 // its memo must then say so
	}
	return s.account.RunID == p.journal.RunID || len(s.account.Positions) > 0 || p.wrote(s)
}

// wrote reports whether the journal has positions in a site.
func (p *pass) wrote(s *site) bool {
	return s.account.ID != "" && slices.ContainsFunc(p.journal.Steps, func(step *checkpoint.Step) bool {
		return slices.ContainsFunc(step.Targets, func(target checkpoint.Target) bool { return target.Ledger == s.account.ID })
	})
}

func (p *pass) finishedAt(s *site) bool {
	return s.account.Finished && s.account.RunID == p.journal.RunID
}

// visit logs on to every database that the job may write to.
func (p *pass) visit(ctx context.Context, job *script.Job) error {
	mayBeCreated := false
	for _, step := range job.Steps {
		state := p.state(step.Name)
		if step.Bypass && !begun(state) {
			continue
		}
		for _, target := range step.Targets {
			_, err := p.sites.of(ctx, target.Config)
			if err != nil && (!mayBeCreated || begun(state) || !errors.Is(err, operators.ErrNoDatabase)) {
				return err
			}
		}
		mayBeCreated = mayBeCreated || len(step.Sources) == 0 && state.State != checkpoint.Done
	}
	return nil
}

// vet checks the script, the tables and the inputs against what the run has done.
func (p *pass) vet(ctx context.Context, job *script.Job) error {
	if err := p.vetScript(); err != nil {
		return err
	}
	if err := p.verifyTables(ctx, job); err != nil {
		return err
	}
	if p.begun { // each step looks at its own input again when it starts
		return nil
	}
	if err := p.vetRequest(ctx, job); err != nil {
		return err
	}
	for i, step := range job.Steps {
		if state := p.state(step.Name); len(step.Sources) > 0 && step.Err == nil {
			if err := p.vetInput(ctx, job, i, state); err != nil {
				return err
			}
		}
	}
	return p.vetRepeats(ctx, job)
}

func (p *pass) vetScript() error {
	for _, step := range p.stable.Steps {
		if state := p.state(step.Name); state.State != checkpoint.Skipped {
			if err := p.vetStep(step, state); err != nil {
				return err
			}
		}
	}
	return nil
}

// verifyTables refuses if a table has lost the rows that a position counts.
func (p *pass) verifyTables(ctx context.Context, job *script.Job) error {
	var steps []string
	for _, step := range job.Steps {
		state := p.state(step.Name)
		if len(step.Sources) == 0 && begun(state) && state.Targets[0].Ledger == "" {
			// A command may have done anything to the tables of finished steps.
			steps = slices.DeleteFunc(steps, func(name string) bool { return p.state(name).State == checkpoint.Done })
		}
		if len(step.Sources) > 0 && state.State != checkpoint.Skipped &&
			slices.ContainsFunc(state.Targets, func(target checkpoint.Target) bool { return target.Position.Counts.Applied > 0 }) {
			steps = append(steps, step.Name)
		}
	}
	if len(steps) == 0 {
		return nil
	}
	return p.sites.each(func(s *site) error {
		if s.account.RunID != p.journal.RunID || s.account.Finished {
			return nil
		}
		return s.ledger.Verify(ctx, steps)
	})
}

// vetInput refuses changes to consumed input, and finds new input of finished steps.
func (p *pass) vetInput(ctx context.Context, job *script.Job, index int, state *checkpoint.Step) error {
	if !hasEffect(state) || state.State == checkpoint.Skipped {
		return nil
	}
	step := job.Steps[index]
	return p.withFiles(ctx, step, true, func(sources []*feed.Source) error {
		config, err := p.feedConfig(job, index, sources)
		if err != nil {
			return err
		}
		if state.State != checkpoint.Done {
			_, err := feed.Survey(ctx, config)
			return err
		}
		name, err := feed.Waiting(ctx, config)
		if name != "" && err == nil {
			p.newInputWaits(step.Name, name)
		}
		return err
	})
}

func (r *Runner) newInputWaits(step, name string) {
	r.note("New input waits: step %s had finished before %s appeared or changed.", step, name)
	r.edit(func() { r.waiting[step] = true })
}

// skipToStart leaves out the steps before the one that -s names.
func (p *pass) skipToStart(job *script.Job) {
	p.edit(func() { p.journal.StartStep = cmp.Or(p.opts.StartStep, p.journal.StartStep) })
	start := slices.IndexFunc(job.Steps, func(step *script.Step) bool { return step.Name == p.opts.StartStep })
	for _, step := range job.Steps[:max(start, 0)] {
		state := p.state(step.Name)
		if state.State == checkpoint.Done || state.State == checkpoint.Skipped {
			continue
		}
		if hasProgress(state) {
			p.note("Step %s was left unfinished, as -s asks.", step.Name)
		}
		p.edit(func() { state.State, state.Failure = checkpoint.Skipped, "" })
	}
}
