package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/operators"
	"loader/script"
)

// This file holds a run to what it was asked to do.

// The keys of Journal.Request. A step's name follows inputOf and tablesOf.
const (
	inputOf      = "the input of step "
	tablesOf     = "the tables of step "
	theScript    = "the script or its variables"
	theStart     = "the start step"
	theServers   = "the servers"
	theDatabases = "the databases or schemas"
)

// request is what an attempt was asked to do.
type request struct {
	steps   []string
	digests map[string]string
}

// requestOf digests a job's script, and its inputs and targets as the command
// names them. Operators, tuning and credentials are no part of it.
func (r *Runner) requestOf(ctx context.Context, job *script.Job) request {
	asked := request{digests: map[string]string{}}
	var work []any
	addresses := map[string][2]string{} // by the attributes that give them, since working one out reads files
	var servers, databases []string
	visit := func(config operators.Config) {
		key := fmt.Sprint(config.Spec.OpenLedger != nil, config.Values["TdpId"], config.Values["Database"], config.Values["WorkingDatabase"])
		if _, known := addresses[key]; !known {
			addresses[key] = address(ctx, config)
		}
		servers, databases = append(servers, addresses[key][0]), append(databases, addresses[key][1])
	}
	for _, step := range job.Steps {
		rules, sources := r.rulesOf(step)
		asked.steps, work = append(asked.steps, step.Name), append(work, step.Name, step.Bypass, rules)
		for _, target := range step.Targets {
			work = append(work, r.taskDigests(target))
			visit(target.Config)
		}
		for _, source := range step.Sources {
			asked.digests[inputOf+step.Name], asked.digests[tablesOf+step.Name] = r.digest(sources), r.tablesDigest(step)
			visit(source.Config)
		}
	}
	asked.digests[theScript], asked.digests[theStart] = r.digest(work...), r.digest(r.opts.StartStep)
	asked.digests[theServers], asked.digests[theDatabases] = r.digest(slices.Compact(servers)), r.digest(slices.Compact(databases))
	return asked
}

// address names the server that an operator works on, and the database and schema there.
func address(ctx context.Context, config operators.Config) [2]string {
	if config.Spec.OpenLedger != nil {
		if ledger, err := config.Spec.OpenLedger(ctx, config, operators.Run{}); err == nil { // otherwise the job is refused
			server, database := ledger.Address()
			return [2]string{server, database}
		}
	}
	return [2]string{fmt.Sprint(config.Values["TdpId"]), fmt.Sprint(config.Values["WorkingDatabase"])}
}

// tablesDigest goes by the tables' names as a step's targets spell them.
func (r *Runner) tablesDigest(step *script.Step) string {
	var names []string
	for _, target := range step.Targets {
		if tables := target.Config.Spec.Tables; tables != nil {
			names = append(names, tables(operators.Target{Config: target.Config, Groups: target.Groups})...)
		} else {
			names = append(names, target.Config.Values["TargetTable"]...)
		}
	}
	return r.digest(strings.ToLower(fmt.Sprint(slices.Compact(names))))
}

// sameRequest returns the repeat, or a refusal if its run was asked to do something else.
func (r *Runner) sameRequest(repeat *repeated) error {
	run := repeat.run
	var changed []string
	if run.Request != nil {
		changed = differences(run.Request, r.request.digests)
	}
	for _, step := range run.Steps { // all that format 1 kept
		if run.Request == nil && !slices.Contains(r.request.steps, step.Name) {
			changed = []string{theScript}
		}
	}
	if len(changed) == 0 {
		return repeat
	}
	return operators.Refuse("recovery id %q belongs to run %s, which has finished, and this command differs from that run's in %s. Nothing was done; give this work a recovery id of its own",
		run.RecoveryID, run.JobID, strings.Join(changed[:min(len(changed), 4)], ", "))
}

// vetRequest refuses other input for a run that is waiting for its own, and other work for one that a recovery id ties to its own.
func (p *pass) vetRequest(ctx context.Context, job *script.Job) error {
	var tied []string
	// Once there are positions, they tell whether a database under another name is the same.
	if !slices.ContainsFunc(p.journal.Steps, hasEffect) {
		tied = append(tied, theDatabases)
	}
	for _, step := range job.Steps {
		state := p.state(step.Name)
		if len(step.Sources) == 0 || step.Bypass || step.Err != nil || state.State == checkpoint.Skipped {
			continue
		}
		if tied = append(tied, tablesOf+step.Name); len(state.Missing) == 0 {
			tied = append(tied, inputOf+step.Name)
		} else if err := p.vetMissing(ctx, step, state.Missing); err != nil {
			return err
		}
	}
	for _, key := range tied {
		if then, known := p.journal.Request[key]; p.opts.RecoveryID != "" && known && then != p.request.digests[key] {
			return operators.Refuse("recovery id %q belongs to the unfinished run %s, and this command differs from that run's in %s. "+
				"Resubmit that run's command, and give this work a recovery id of its own; or, %s", p.opts.RecoveryID, p.journal.JobID, key, p.abandonHint())
		}
	}
	return nil
}

// inputName is what names a step's input in this attempt.
func (r *Runner) inputName(step *script.Step) (name checkpoint.InputName) {
	for _, source := range step.Sources {
		values := map[string][]string{}
		for _, attr := range source.Config.Spec.Attrs {
			for _, value := range source.Config.Values[attr.Name] {
				if attr.Class == operators.Naming {
					values[attr.Name] = append(values[attr.Name], r.opts.Mask(value))
				}
			}
		}
		name = append(name, values)
	}
	return name
}

func indexOf(names []checkpoint.InputName, name checkpoint.InputName) int {
	return slices.IndexFunc(names, func(other checkpoint.InputName) bool { return reflect.DeepEqual(other, name) })
}

// noteMissing remembers an input that was not there.
func (d *dataStep) noteMissing(failure error) {
	if name := d.inputName(d.step); errors.Is(failure, fs.ErrNotExist) && indexOf(d.state.Missing, name) < 0 {
		d.edit(func() { d.state.Missing = append(d.state.Missing, name) })
	}
}

// vetMissing refuses another name for a missing input once that input has come.
// While it has not, the name may have been mistyped.
func (p *pass) vetMissing(ctx context.Context, step *script.Step, missing []checkpoint.InputName) error {
	if own := indexOf(missing, p.inputName(step)); own >= 0 {
		missing = missing[:own] // the oldest can always run
	}
	if len(missing) == 0 {
		return nil
	}
	now := p.filesOf(ctx, step)
	for _, name := range missing {
		then := *step
		then.Sources = nil
		for i, source := range step.Sources[:min(len(step.Sources), len(name))] {
			named := *source
			named.Config.Values = maps.Clone(source.Config.Values)
			maps.DeleteFunc(named.Config.Values, func(attr string, _ []string) bool {
				declared, _ := source.Config.Spec.Attr(attr)
				return declared.Class == operators.Naming
			})
			maps.Copy(named.Config.Values, name[i])
			then.Sources = append(then.Sources, &named)
		}
		left := slices.DeleteFunc(slices.Sorted(maps.Keys(p.filesOf(ctx, &then))), func(file string) bool { return now[file] })
		if len(left) > 0 {
			return operators.Refuse("run %s failed because the input of step %s was missing. %s is there now, and this command would finish the run without it. Resubmit that run with its own variables first; or, %s",
				p.journal.JobID, step.Name, strings.Join(left[:min(len(left), 3)], ", "), p.abandonHint())
		}
	}
	return nil
}

// filesOf returns the names of a step's files, or none unless all that it names are there.
func (r *Runner) filesOf(ctx context.Context, step *script.Step) (names map[string]bool) {
	_ = r.withFiles(ctx, step, false, func(sources []*feed.Source) (err error) {
		names, err = listInputs(ctx, sources)
		return err
	})
	return names
}

// reopenStart carries out a -s that goes back to steps which an earlier -s left out.
// Naming the run's own start step again is a plain resubmission.
func (p *pass) reopenStart(job *script.Job) error {
	name := p.opts.StartStep
	start := slices.IndexFunc(job.Steps, func(step *script.Step) bool { return step.Name == name })
	if start < 0 || name == p.journal.StartStep {
		return nil
	}
	steps := p.journal.Steps
	if steps[start].State == checkpoint.Done && (start == 0 || steps[start-1].State != checkpoint.Skipped) {
		return operators.Refuse("-s %s cannot apply: run %s has finished that step. Leave -s out to go on with the run; or, %s", name, p.journal.JobID, p.abandonHint())
	}
	var skipped []*checkpoint.Step
	for i, state := range steps[start:] {
		beside := job.Steps[start].Parallel != 0 && job.Steps[start+i].Parallel == job.Steps[start].Parallel
		if state.State == checkpoint.Skipped {
			skipped = append(skipped, state)
		} else if len(skipped) > 0 && !beside && mayHaveActed(state) {
			return operators.Refuse("-s %s cannot apply: run %s has left out step %s, and step %s has begun since. Leave -s out to go on with the run; or, %s",
				name, p.journal.JobID, skipped[0].Name, state.Name, p.abandonHint())
		}
	}
	p.edit(func() {
		for _, state := range skipped {
			if state.State = checkpoint.Pending; hasProgress(state) {
				state.State = checkpoint.StartOfData
			}
		}
	})
	return nil
}
