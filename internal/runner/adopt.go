package runner

import (
	"context"
	"fmt"
	"slices"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/operators"
	"loader/script"
)

// adopt copies the positions into the journal, and takes back steps whose commits were lost.
func (p *pass) adopt(ctx context.Context, job *script.Job) error {
	// The journal changes only if all can be adopted. Saved half rewound, it
	// would hide from the next attempt what this one refused.
	adopted := map[string]*checkpoint.Step{}
	var lost []*script.Step
	for _, step := range job.Steps {
		known := p.state(step.Name)
		if known.State == checkpoint.Skipped {
			continue
		}
		state, err := p.standing(ctx, step, *known)
		if err != nil {
			return err
		}
		kept := hasProgress(state) || begun(state) && len(step.Sources) == 0 && state.Targets[0].Ledger == ""
		if len(lost) > 0 && kept && (step.Parallel == 0 || step.Parallel != lost[0].Parallel) {
			return operators.Refuse("the database has lost commits of step %s, as in a failover, and step %s has already acted on them. The job cannot be rewound safely; %s",
				lost[0].Name, step.Name, p.abandonHint())
		}
		if err := p.vetRewind(ctx, step, known, state); err != nil {
			return err
		}
		if known.State == checkpoint.Done && state.State != checkpoint.Done {
			lost = append(lost, step)
		}
		adopted[step.Name] = state
	}
	for _, step := range lost {
		p.opts.Log.Warn(fmt.Sprintf("The database has lost commits of step %s, as in a failover; going back to its position there.", step.Name))
	}
	p.edit(func() {
		p.journal.Complete = p.journal.Complete && len(lost) == 0
		for _, step := range job.Steps {
			if state := adopted[step.Name]; state != nil {
				*findStep(p.journal, step.Name) = *state
				for _, target := range state.Targets {
					p.keepSaved(step, target.Position)
				}
			}
		}
	})
	return nil
}

// standing returns a step's journal entry as its databases would have it.
func (p *pass) standing(ctx context.Context, step *script.Step, state checkpoint.Step) (*checkpoint.Step, error) {
	state.Targets = slices.Clone(state.Targets)
	if !begun(&state) {
		if err := p.discover(step, &state); err != nil {
			return nil, err
		}
	}
	for i, target := range state.Targets {
		if target.Ledger == "" {
			continue
		}
		var s *site
		if i < len(step.Targets) {
			var err error
			if s, err = p.sites.of(ctx, step.Targets[i].Config); err != nil {
				return nil, err
			}
		}
		if s != nil && p.finishedAt(s) {
			continue
		}
		if p.estranged(s, &state, target) {
			if !begun(&state) || state.Failure != "" && !hasProgress(&state) { // it is known to have done nothing
				state.State, state.Targets = checkpoint.Pending, nil
				return &state, nil
			}
			return nil, p.refuseStranger(step, s)
		}
		state.Targets[i].Position = p.positionAt(s, step.Name, i)
		if state.State == checkpoint.Done && !state.Targets[i].Position.Ended {
			state.State = checkpoint.StartOfData
		}
	}
	return &state, nil
}

func (p *pass) positionAt(s *site, step string, target int) checkpoint.Position {
	if s.account.RunID != p.journal.RunID {
		return checkpoint.Position{}
	}
	return s.account.Positions[checkpoint.Key{Step: step, Target: target}]
}

// estranged reports whether a site cannot speak for a target of the journal.
// A database without the run is taken for a failover by a process that has just
// lost its connection, or if it has the same address and its last run is an
// earlier one. Otherwise someone may have deleted the positions and left the rows.
func (p *pass) estranged(s *site, state *checkpoint.Step, target checkpoint.Target) bool {
	if s == nil || s.account.ID != target.Ledger {
		return true
	}
	// A data step has a position from its start, other steps from their first commit.
	hadPosition := begun(state) && state.Rules != nil || moved(target.Position)
	atWork := s.again && len(p.claimed) > 0
	wentBack := s.account.Finished && s.memo().sequence() < p.journal.Sequence && p.journal.Request[theServers] == p.request.digests[theServers]
	return !atWork && !wentBack && !s.claimed && (s.account.RunID != p.journal.RunID || hadPosition && len(s.account.Positions) == 0)
}

// discover looks for work of a step that, by an old copy of the journal, has
// not begun. The position of statements is enough to go on from; that of
// records needs the journal's rules and list of inputs.
func (p *pass) discover(step *script.Step, state *checkpoint.Step) error {
	for i, target := range step.Targets {
		s := p.sites.visited(target.Config)
		if s == nil {
			continue
		}
		switch position := p.positionAt(s, step.Name, i); {
		case position.Counts.Applied > 0:
			return operators.Refuse("step %s has applied %d records in %s, and by the journal it has not begun, so the journal is an old copy. "+
				"Resubmit with the run's latest checkpoint directory or store (-r, --store); or, %s", step.Name, position.Counts.Applied, s.account.Where, p.abandonHint())
		case len(position.Groups) > 0:
			state.State, state.Operator = checkpoint.StartOfData, target.Config.Name
			state.Targets = []checkpoint.Target{entryFor(target.Config, s)}
		}
	}
	return nil
}

// vetRewind refuses if commits were lost of a file that has since been taken
// away, which the step would otherwise go on without.
func (p *pass) vetRewind(ctx context.Context, step *script.Step, known, now *checkpoint.Step) error {
	var lost []checkpoint.Input
	for i, target := range now.Targets[:min(len(now.Targets), len(known.Targets))] {
		from, was := target.Position.Cursor, known.Targets[i].Position
		if was.Counts.Applied > target.Position.Counts.Applied {
			inputs := p.inputs[step.Name]
			if from.AtEnd {
				from.Input++
			}
			end := min(was.Cursor.Input+1, len(inputs))
			lost = append(lost, inputs[min(from.Input, end):end]...)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return p.withFiles(ctx, step, true, func(sources []*feed.Source) error {
		present, err := listInputs(ctx, sources)
		if err != nil {
			return err
		}
		for _, input := range lost {
			if input.Archive == "" && !present[input.Name] {
				return operators.Refuse("the database has lost commits of step %s, as in a failover, and %s is no longer there to read again. Put it back; or, %s",
					step.Name, input.Name, p.abandonHint())
			}
		}
		return nil
	})
}

func (p *pass) refuseStranger(step *script.Step, s *site) error {
	where := "its target"
	if s != nil {
		where = s.account.Where
	}
	return operators.Refuse("the journal says that step %s has begun, but its position is not in %s. Either this is another database than the interrupted run used, "+
		"or the position was deleted, or the journal is an old copy. Point the job at that database; or, %s", step.Name, where, p.abandonHint())
}

// keepSaved takes a SAVE step's values from its position. The caller holds r.mu.
func (r *Runner) keepSaved(step *script.Step, position checkpoint.Position) {
	for i, value := range position.Saved {
		if i < len(step.Save) {
			if r.journal.Saved == nil {
				r.journal.Saved = map[string]*string{}
			}
			r.journal.Saved[step.Save[i]] = value
		}
	}
}
