package runner

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"loader/checkpoint"
	"loader/operators"
	"loader/script"
)

// The journal keeps digests of what decides a step's result, each under a name
// that a refusal can show. They are made from the plan as compiled without the
// run's own values, so $JOBID and the like change nothing.

// digest hashes values with their secrets masked, so that none can be guessed from it.
func (r *Runner) digest(values ...any) string {
	var text strings.Builder
	for _, value := range values {
		masked := r.opts.DigestMask(fmt.Sprint(value))
		fmt.Fprintf(&text, "%d:%s", len(masked), masked)
	}
	sum := sha256.Sum256([]byte(text.String()))
	return hex.EncodeToString(sum[:10])
}

func (r *Runner) groupDigest(spec *operators.Spec, group operators.Group) string {
	var sql string
	for _, text := range group.SQL {
		if text = r.opts.DigestMask(text); spec.Canonical != nil {
			text = spec.Canonical(text)
		}
		sql += text
	}
	return r.digest(sql, group.Generate, strings.ToLower(group.Table), group.Upsert, group.DuplicateInsert, group.DuplicateUpdate,
		group.MissingUpdate, group.MissingDelete, group.ExtraUpdate, group.ExtraDelete)
}

// taskDigests has one digest for each group or command of a step without records.
func (r *Runner) taskDigests(target script.Target) []string {
	var digests []string
	for _, group := range target.Groups {
		digests = append(digests, r.groupDigest(target.Config.Spec, group))
	}
	if len(digests) == 0 && target.Config.Spec.Commands != "" {
		for _, command := range target.Config.List(target.Config.Spec.Commands) {
			digests = append(digests, r.digest(command))
		}
	}
	return digests
}

// columnsRule is for an inferred schema, which is known only when the step runs.
const columnsRule = "the columns of the table that gives the schema"

// rulesOf returns what decides a data step's result, and what names its input.
func (r *Runner) rulesOf(step *script.Step) (rules, sources map[string]string) {
	rules, sources = map[string]string{}, map[string]string{}
	attributes := func(config operators.Config, of string) {
		for _, attr := range config.Spec.Attrs {
			// One left at its default is left out, so that a later version may add attributes.
			values := config.Values[attr.Name]
			if len(values) == 0 || len(values) == 1 && values[0] == attr.Default {
				continue
			}
			switch attr.Class {
			case operators.Rule, operators.Leniency:
				rules[attr.Name+of] = r.digest(strings.Join(values, "\x00"))
			case operators.Naming:
				sources[attr.Name+of] = r.digest(strings.Join(values, "\x00"))
			default:
			}
		}
	}
	which := func(kind string, i int) string {
		if i == 0 {
			return ""
		}
		return fmt.Sprintf(" of %s %d", kind, i+1)
	}
	for i, source := range step.Sources {
		of := which("SELECT", i)
		attributes(source.Config, of)
		var columns []any
		for _, column := range source.Schema.Columns {
			t := column.Type
			columns = append(columns, strings.ToLower(column.Name), t.Name, t.Length, t.Scale, t.Deferred, t.FormatIn, t.FormatOut)
		}
		rules["the schema"+of] = r.digest(append(columns, source.Schema.Table, source.Schema.Select)...)
		rules["the SELECT"+of] = r.digest(source.Query())
	}
	for i, target := range step.Targets {
		of := which("target", i)
		attributes(target.Config, " of the target"+of)
		dml := []any{target.Routing}
		for _, group := range target.Groups {
			dml = append(dml, r.groupDigest(target.Config.Spec, group))
			// TargetTable counts only where it stands for a table that the DML does not name.
			if tables := target.Config.Values["TargetTable"]; group.Generate != "" && group.Table == "" && len(tables) > 0 {
				rules["TargetTable"+of] = r.digest(strings.ToLower(tables[0]))
			}
		}
		rules["the DML"+of] = r.digest(dml...)
		rules["the kind of target"+of] = r.digest(target.Config.Spec.OpenLedger != nil)
	}
	return rules, sources
}

// differences names the entries that differ.
func differences(then, now map[string]string) []string {
	names := maps.Clone(now)
	maps.Copy(names, then)
	delete(names, columnsRule)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return then[name] == now[name] })
}

// vetStep refuses changes to what a step has done already.
func (r *Runner) vetStep(step *script.Step, state *checkpoint.Step) error {
	if !hasEffect(state) {
		return nil
	}
	done := state.State == checkpoint.Done
	if len(step.Sources) == 0 && state.Rules == nil {
		committed, digests := state.Targets[0].Position.Groups, r.taskDigests(step.Targets[0])
		if !done { // what has not run yet may change
			digests = digests[:min(len(digests), len(committed))]
		}
		if !done && step.Undo != nil || slices.Equal(digests, committed) {
			return nil
		}
		return operators.Refuse("step %s has run statements or commands that the script and variables now give differently. Resubmit with those of the interrupted run; or, %s", step.Name, r.abandonHint())
	}
	rules, sources := r.rulesOf(step)
	if changed := slices.DeleteFunc(differences(state.Rules, rules), func(name string) bool { return state.Rules[name] == "" && isLeniency(step, name) }); len(changed) > 0 {
		return r.refuseRules(step.Name, changed)
	}
	if changed := differences(state.Sources, sources); done && len(changed) > 0 {
		return operators.Refuse("step %s is finished, and now names other input (%s changed). Finish the interrupted run with its own variables first; or, %s",
			step.Name, strings.Join(changed, ", "), r.abandonHint())
	}
	return nil
}

// isLeniency reports whether a rule is an attribute of a source that only lets more records through.
func isLeniency(step *script.Step, rule string) bool {
	name, _, _ := strings.Cut(rule, " ")
	return slices.ContainsFunc(step.Sources, func(source *script.Source) bool {
		attr, _ := source.Config.Spec.Attr(name)
		return attr.Class == operators.Leniency
	})
}

func (r *Runner) refuseRules(step string, changed []string) error {
	return operators.Refuse("step %s has applied records, and this has changed since: %s. Put it back as it was; or, %s", step, strings.Join(changed, ", "), r.abandonHint())
}

// mayHaveActed allows for the journal of a killed job, which lags behind its positions.
func mayHaveActed(step *checkpoint.Step) bool {
	return hasProgress(step) || begun(step) && step.Failure == ""
}

// align puts the journal's steps in the plan's order, with new ones added.
func (r *Runner) align(job *script.Job) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var steps []*checkpoint.Step
	var newcomer *script.Step
	latest := -1
	for _, step := range job.Steps {
		at := slices.IndexFunc(r.journal.Steps, func(known *checkpoint.Step) bool { return known.Name == step.Name })
		if at < 0 {
			steps = append(steps, &checkpoint.Step{Name: step.Name, State: checkpoint.Pending})
			if newcomer == nil {
				newcomer = step
			}
			continue
		}
		state := r.journal.Steps[at]
		steps = append(steps, state)
		if !mayHaveActed(state) {
			continue
		}
		if newcomer != nil && (step.Parallel == 0 || step.Parallel != newcomer.Parallel) {
			return operators.Refuse("step %s is new, and comes before step %s, which has begun. Put it later or take it out; or, %s", newcomer.Name, step.Name, r.abandonHint())
		}
		if at < latest && step.Parallel == 0 {
			return operators.Refuse("step %s has begun, and has changed places with another. Put it back; or, %s", step.Name, r.abandonHint())
		}
		latest = max(latest, at)
	}
	for _, known := range r.journal.Steps {
		if !slices.Contains(steps, known) && mayHaveActed(known) {
			return operators.Refuse("job %s has an unfinished run whose step %s is not in this script. Resubmit that run's script, or name this job with -j; or, %s", r.opts.Job, known.Name, r.abandonHint())
		}
	}
	r.journal.Steps = steps
	return nil
}
