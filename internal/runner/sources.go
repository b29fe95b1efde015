package runner

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/operators"
	"loader/script"
)

// openSources opens a step's producers.
func (r *Runner) openSources(ctx context.Context, step *script.Step, resuming bool) (sources []*feed.Source, closeAll func(), err error) {
	closeAll = func() {
		for _, source := range sources {
			_ = source.Producer.Close() // they only read
		}
	}
	for i, source := range step.Sources {
		producer, err := source.Config.Spec.OpenProducer(ctx, operators.Source{
			Config: source.Config, Run: r.run(), Keep: !startsAgain(step), Resuming: resuming,
			Scratch: filepath.Join(r.scratchOf(step.Name), strconv.Itoa(i)),
		})
		if err != nil {
			closeAll()
			return nil, nil, err
		}
		sources = append(sources, &feed.Source{Producer: producer, Policy: producer.Policy()})
	}
	return sources, closeAll, nil
}

// withFiles opens a step's sources for a check, unless one is a query, whose result cannot be looked at first.
func (r *Runner) withFiles(ctx context.Context, step *script.Step, resuming bool, check func([]*feed.Source) error) error {
	sources, closeSources, err := r.openSources(ctx, step, resuming)
	if err != nil {
		return err
	}
	defer closeSources()
	if readsQuery(sources) {
		return nil
	}
	return check(sources)
}

// startsAgain reports whether all of a step's targets can simply be written anew.
func startsAgain(step *script.Step) bool {
	return !slices.ContainsFunc(step.Targets, func(target script.Target) bool { return !target.Config.Spec.Rewrites })
}

func (r *Runner) scratchOf(step string) string {
	return filepath.Join(r.opts.Scratch, r.journal.RunID, r.digest(step))
}

func (r *Runner) removeScratch() {
	if r.opts.Scratch == "" {
		return
	}
	if err := os.RemoveAll(r.opts.Scratch); err != nil {
		r.opts.Log.Warn(fmt.Sprintf("Could not remove the saved query results: %v", err))
	}
}

// furthest is the most that any of a step's targets has consumed.
func furthest(step *checkpoint.Step) (far checkpoint.Cursor) {
	for _, target := range step.Targets {
		at := target.Position.Consumed()
		if order := at.Compare(far); order > 0 || order == 0 && at.Offset >= far.Offset && at.Name != "" {
			far = at
		}
	}
	return far
}

// least is what all of a step's targets have committed.
func least(step *checkpoint.Step) checkpoint.Cursor {
	if len(step.Targets) == 0 {
		return checkpoint.Cursor{}
	}
	return slices.MinFunc(step.Targets, func(a, b checkpoint.Target) int { return a.Position.Cursor.Compare(b.Position.Cursor) }).Position.Cursor
}

func (p *pass) feedConfig(job *script.Job, index int, sources []*feed.Source) (config feed.Config, err error) {
	step := job.Steps[index]
	state := p.state(step.Name)
	config = feed.Config{Job: p.opts.Job, RunID: p.journal.RunID, Step: step.Name, Sources: sources, Trust: p.opts.TrustInput, Memory: p.memory, Log: p.opts.Log}
	config.Note = func(ctx context.Context, inputs []checkpoint.Input) error {
		if err := p.logMoves(sources, inputs); err != nil {
			return err
		}
		return p.noteInputs(ctx, inputs)
	}
	_, names := p.rulesOf(p.stable.Steps[index])
	p.edit(func() {
		config.Known, config.Consumed, config.Applied = slices.Clone(p.inputs[step.Name]), furthest(state), least(state)
		config.Renamed = state.Sources != nil && !maps.Equal(state.Sources, names)
		config.Again = p.opts.Again || state.Again && (!config.Renamed || hasProgress(state))
		if hasEffect(state) {
			config.RepeatsFrom = state.RepeatsFrom
		}
	})
	_, config.OnlyNew = p.lastRun(step)
	config.Known, err = p.withLoggedMoves(step.Name, sources, config.Known, feed.Touched(config.Consumed))
	return config, err
}

// listInputs returns the names of the inputs that are there now.
func listInputs(ctx context.Context, sources []*feed.Source) (map[string]bool, error) {
	names := map[string]bool{}
	for _, source := range sources {
		inputs, err := source.Producer.List(ctx)
		if err != nil {
			return nil, err
		}
		for _, input := range inputs {
			names[input.Name] = true
		}
	}
	return names, nil
}

func readsQuery(sources []*feed.Source) bool {
	return slices.ContainsFunc(sources, func(source *feed.Source) bool { return source.Policy.Query })
}
