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

// crew is a consumer and the targets that it serves.
type crew struct {
	sink     operators.Sink
	consumer operators.Consumer
	intake   operators.Intake
}

func (c *crew) ended() bool {
	position := c.sink.Targets[0].Position
	return position != nil && position.Ended
}

func (c *crew) inLedger() bool { return c.sink.Targets[0].Config.Spec.OpenLedger != nil }

// configs are the step's targets, and then its record error files.
func (d *dataStep) configs() []operators.Target {
	var targets []operators.Target
	var filter, projection string
	for _, source := range d.step.Sources {
		if filter += source.Where; source.List != "*" {
			projection += source.List
		}
	}
	for i, target := range d.step.Targets {
		targets = append(targets, operators.Target{
			Index: i, Config: target.Config, Groups: target.Groups, Routed: target.Routing != "",
			Filter: d.opts.Mask(filter + target.Routing), Projection: d.opts.Mask(projection),
		})
	}
	for _, source := range d.sources {
		file := source.Policy.ErrorFile
		if file != nil && !slices.ContainsFunc(targets[len(d.step.Targets):], func(t operators.Target) bool { return fmt.Sprint(t.Config.Values) == fmt.Sprint(file.Values) }) {
			targets = append(targets, operators.Target{Index: len(targets), Config: *file})
		}
	}
	return targets
}

// muster opens a consumer for each group of targets that commit together.
func (d *dataStep) muster(ctx context.Context, entries []checkpoint.Target, afresh bool) error {
	shared := map[string]*crew{}
	d.crews = nil
	for i, target := range d.configs() {
		spec, position := target.Config.Spec, entries[i].Position
		// A position that holds nothing is made again, as if it had never been.
		if !afresh && (moved(position) || position.Detail != nil) {
			target.Position = &position
		}
		key := fmt.Sprint(i)
		if spec.Logon != nil {
			key = fmt.Sprint(spec.Logon(target.Config), position.Cursor, position.Consumed(), position.Ended)
		}
		if shared[key] == nil {
			shared[key] = &crew{sink: d.sink()}
			d.crews = append(d.crews, shared[key])
		}
		shared[key].sink.Targets = append(shared[key].sink.Targets, target)
		if i < len(d.state.Before) {
			shared[key].sink.Before = append(shared[key].sink.Before, d.state.Before[i])
		}
	}
	guard := operators.Guard{Limit: d.errorLimit(), Shared: len(d.crews) > 1}
	guard.Probation = guard.Limit == 0 && !feed.Endless(d.sources)
	d.edit(func() { d.probation = guard.Probation })
	for _, c := range d.crews {
		c.sink.Guard = guard
		c.sink.Guard.Elsewhere = func() int64 { return d.rejectsBeside(c) }
		var err error
		first := c.sink.Targets[0]
		if c.consumer, err = first.Config.Spec.OpenConsumer(ctx, c.sink); err != nil {
			c.consumer = nil
			return err
		}
	}
	return nil
}

func (d *dataStep) sink() operators.Sink {
	return operators.Sink{
		Run: d.run(), Step: d.step.Name, Report: d.activity, Endless: feed.Endless(d.sources), Commands: d.commandsRan(),
		Loads: func(from int, to checkpoint.Cursor) []operators.Load {
			return d.loads(d.step.Name, d.sources, from, to)
		},
		Again: func() bool { return d.feed.Again },
	}
}

// errorLimit is the lowest that a source or target sets, or 0.
func (d *dataStep) errorLimit() (least int64) {
	lower := func(limit int64) {
		if limit > 0 && (least == 0 || limit < least) {
			least = limit
		}
	}
	for _, source := range d.sources {
		lower(source.Policy.ErrorLimit)
	}
	for _, target := range d.step.Targets {
		if attr, ok := target.Config.Spec.Attr("ErrorLimit"); ok && attr.Class != operators.NoEffect {
			lower(target.Config.Int("ErrorLimit"))
		}
	}
	return least
}

// rehearse opens a step's consumers as if it had not begun, and finds the
// columns that they would receive. Even after an error, the caller dismisses them.
func (p *pass) rehearse(ctx context.Context, step *script.Step, sources []*feed.Source) (d *dataStep, columns []operators.Column, err error) {
	d = &dataStep{pass: p, activity: &activity{runner: p.Runner, step: step, state: &checkpoint.Step{}}, sources: sources}
	if err = d.muster(ctx, make([]checkpoint.Target, len(d.configs())), true); err == nil {
		columns, _, err = d.bindSources(ctx, false)
	}
	return d, columns, err
}

func (d *dataStep) dismiss() {
	for _, c := range d.crews {
		if c.consumer != nil {
			_ = c.consumer.Close() // what is not committed is meant to go
		}
	}
}

func (d *dataStep) rejectsBeside(c *crew) (rejected int64) {
	d.edit(func() {
		for i, target := range d.state.Targets {
			if !slices.ContainsFunc(c.sink.Targets, func(own operators.Target) bool { return own.Index == i }) {
				rejected += target.Position.Counts.Rejected
			}
		}
	})
	return rejected
}
