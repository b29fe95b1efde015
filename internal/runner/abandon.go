package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"loader/checkpoint"
	"loader/operators"
	"loader/script"
)

// Abandon gives up a job's unfinished run. It never deletes loaded rows.
// Without a script it has no credentials, so it only marks the run, and the
// job's next run clears the targets.
func Abandon(ctx context.Context, opts Options) (Status, error) {
	r := New(opts)
	if err := r.acquire(ctx); errors.Is(err, checkpoint.ErrRunning) {
		return Status{}, fmt.Errorf("%w; stop it first, with: loader terminate %s", checkpoint.ErrRunning, opts.Job)
	} else if err != nil {
		return Status{}, err
	}
	defer func() { _ = r.lease.Release() }() // it ends with the process anyway
	known, err := r.loadForAbandon(ctx)
	if err != nil {
		return Status{}, err
	}
	if !known && opts.Compile == nil {
		return Status{}, operators.Refuse("job %s has no unfinished run in this checkpoint store. If its journal was lost, add -f SCRIPT and -v FILE to clear its targets", opts.Job)
	}
	var job *script.Job
	if opts.Compile != nil {
		if job, err = r.compile("", runtimeOf(r.run())); err != nil {
			return Status{}, err
		}
		if err := r.vetAbandon(ctx, job); err != nil {
			return Status{}, err
		}
	}
	r.journal.Abandoned = true
	r.inputs, _ = checkpoint.LoadInputs(ctx, opts.Store, opts.Job, r.journal.RunID) // only for the report
	if known {
		if err := r.markAbandoned(ctx); err != nil {
			return Status{}, err
		}
	}
	losses := map[checkpoint.Key]string{}
	if job != nil {
		r.noteDeletes(ctx, job)
		if err := r.clearTargets(ctx, job, losses); err != nil {
			return Status{}, err
		}
		if !known && len(r.journal.Steps) == 0 {
			return Status{}, operators.Refuse("job %s has no unfinished run, in this checkpoint store or in its targets", opts.Job)
		}
		if !known { // so that the next run knows what it follows
			if err := checkpoint.Remember(ctx, r.lease, *r.journal); err != nil {
				return Status{}, err
			}
		}
		r.removeLogsOfMoves(ctx, job)
		r.remove(ctx)
	}
	r.removeScratch()
	return r.abandoned(losses), nil
}

// vetAbandon refuses a run that belongs to another script, or that is alive with its journal elsewhere.
func (r *Runner) vetAbandon(ctx context.Context, job *script.Job) error {
	lacks := func(name string) bool {
		return !slices.ContainsFunc(job.Steps, func(step *script.Step) bool { return step.Name == name })
	}
	for _, step := range r.journal.Steps {
		if lacks(step.Name) && mayHaveActed(step) {
			return operators.Refuse("the unfinished run of job %s has a step %s, which is not in this script. Give that run's script, or leave -f out", r.opts.Job, step.Name)
		}
	}
	stable, err := r.compile("", script.Runtime{})
	if err != nil {
		return err
	}
	for _, step := range stable.Steps {
		then, known := r.journal.Request[tablesOf+step.Name]
		if state := findStep(r.journal, step.Name); known && state != nil && mayHaveActed(state) && then != r.tablesDigest(step) {
			return operators.Refuse("step %s of the unfinished run of job %s loads other tables than this script's. Give that run's script and variables, or leave -f out", step.Name, r.opts.Job)
		}
	}
	seen := map[string]bool{}
	for _, step := range job.Steps {
		for _, target := range step.Targets {
			config := target.Config
			if config.Spec.OpenLedger == nil || seen[config.Spec.Logon(config)] {
				continue
			}
			seen[config.Spec.Logon(config)] = true
			if err := r.vetStranger(ctx, config, lacks); err != nil && !errors.Is(err, operators.ErrNoDatabase) {
				return err
			}
		}
	}
	return nil
}

// vetStranger looks at a run in a database that is not the journal's own.
func (r *Runner) vetStranger(ctx context.Context, config operators.Config, lacks func(step string) bool) error {
	ledger, err := config.Spec.OpenLedger(ctx, config, r.run())
	if err != nil {
		return err
	}
	defer ledger.Close()
	account, err := ledger.Read(ctx)
	if err != nil || len(account.Positions) == 0 || account.RunID == r.journal.RunID || slices.Contains(r.journal.Discards, account.RunID) {
		return err
	}
	if running, err := ledger.Running(ctx); err != nil {
		return err
	} else if running {
		return operators.Refuse("job %s is running in %s, from another checkpoint directory or store. Stop it there first, with: loader terminate %[1]s. "+
			"If its process is out of reach, end its sessions in the database", r.opts.Job, account.Where)
	}
	for key := range account.Positions {
		if lacks(key.Step) {
			return operators.Refuse("the unfinished run of job %s in %s has a step %s, which is not in this script. Give that run's script", r.opts.Job, account.Where, key.Step)
		}
	}
	return nil
}

// loadForAbandon makes up a journal if there is none that can be read.
func (r *Runner) loadForAbandon(ctx context.Context) (known bool, err error) {
	r.journal, err = checkpoint.Load(ctx, r.opts.Store, r.opts.Job)
	damaged := errors.Is(err, checkpoint.ErrUnreadable)
	if err != nil && !damaged {
		return false, err
	}
	if r.journal != nil {
		return true, nil
	}
	last, err := checkpoint.LastSequence(ctx, r.opts.Store, r.opts.Job)
	if err != nil {
		return false, err
	}
	r.journal = newJournal(r.opts, last, nil)
	r.journal.Discards = []string{anyRun}
	return damaged, nil
}

func (r *Runner) markAbandoned(ctx context.Context) error {
	head, err := r.journal.Seal()
	if err != nil {
		return err
	}
	// The next run would append to a damaged list of inputs, and could not be resumed.
	if _, err = checkpoint.LoadInputs(ctx, r.opts.Store, r.opts.Job, r.journal.RunID); errors.Is(err, checkpoint.ErrUnreadable) {
		err = r.lease.Remove(ctx)
	}
	if err != nil {
		return err
	}
	if err := r.lease.SaveHead(ctx, head); err != nil {
		return err
	}
	entry := *r.journal
	entry.Abandoned = !entry.Complete // only its clearing up is given up
	return checkpoint.Remember(ctx, r.lease, entry)
}

// clearTargets also notes, for each target, what has become of the rows that it applied.
func (r *Runner) clearTargets(ctx context.Context, job *script.Job, losses map[checkpoint.Key]string) error {
	run := r.run()
	for _, step := range job.Steps {
		for i, target := range step.Targets {
			if err := r.clearTarget(ctx, run, step, i, losses); err != nil && !errors.Is(err, operators.ErrNoDatabase) {
				return fmt.Errorf("clearing %s of step %s: %w", target.Config.Name, step.Name, err)
			}
		}
	}
	return nil
}

func (r *Runner) clearTarget(ctx context.Context, run operators.Run, step *script.Step, i int, losses map[checkpoint.Key]string) error {
	target := step.Targets[i]
	spec := target.Config.Spec
	if spec.OpenLedger != nil {
		return r.clearLedger(ctx, run, target.Config, losses)
	}
	state := findStep(r.journal, step.Name)
	if len(step.Sources) == 0 || state == nil || i >= len(state.Targets) || state.Targets[i].Position.Ended {
		return nil
	}
	consumer, err := spec.OpenConsumer(ctx, operators.Sink{
		Run: run, Step: step.Name, Report: forgetful{&activity{runner: r, step: step}},
		Targets: []operators.Target{{Index: i, Config: target.Config, Groups: target.Groups, Position: &state.Targets[i].Position}},
	})
	if err != nil {
		return err
	}
	defer consumer.Close()
	if discarder, ok := consumer.(operators.Discarder); ok {
		return discarder.Discard(ctx)
	}
	return nil
}

func (r *Runner) clearLedger(ctx context.Context, run operators.Run, config operators.Config, losses map[checkpoint.Key]string) error {
	// Under the run's own id, a copy of its journal would take the missing positions for a failover's doing.
	run.RunID = "abandoned " + run.RunID
	ledger, err := config.Spec.OpenLedger(ctx, config, run)
	if err != nil {
		return err
	}
	defer ledger.Close()
	account, err := ledger.Read(ctx)
	if err != nil || len(account.Positions) == 0 {
		return err
	}
	if err := ledger.Claim(ctx, []string{account.Token}, ""); err != nil {
		return err
	}
	if account, err = ledger.Read(ctx); err != nil {
		return err
	}
	if len(r.journal.Attempts) == 0 { // the journal is made up
		r.journal.RunID = account.RunID
	}
	// The positions say exactly what stays.
	for key, position := range account.Positions {
		state := findStep(r.journal, key.Step)
		if state == nil {
			state = &checkpoint.Step{Name: key.Step, State: checkpoint.StartOfData}
			r.journal.Steps = append(r.journal.Steps, state)
		}
		state.Targets = append(state.Targets, make([]checkpoint.Target, max(key.Target+1-len(state.Targets), 0))...)
		position.Owed = nil
		state.Targets[key.Target].Ledger, state.Targets[key.Target].Position = account.ID, position
		if losses[key], err = ledger.Loss(ctx, key); err != nil {
			return err
		}
	}
	return ledger.Discard(ctx, account.RunID, r.loadsOf(ctx, account.RunID))
}

// abandoned says what stays.
func (r *Runner) abandoned(losses map[checkpoint.Key]string) Status {
	status := statusOf(*r.journal)
	status.Exit, status.Message = nil, "the run is abandoned; the job's next run starts afresh"
	note := func(format string, args ...any) { status.Notes = append(status.Notes, fmt.Sprintf(format, args...)) }
	looked := r.opts.Compile != nil
	about, unless := "", ""
	if attempts := r.journal.Attempts; !looked && (len(attempts) == 0 || attempts[len(attempts)-1].Ended.IsZero()) {
		about = "At least "
	}
	if !looked {
		unless = ", unless they have been removed since"
	}
	for _, step := range r.journal.Steps {
		for i, target := range step.Targets {
			position, applied := target.Position, int(target.Position.Counts.Applied)
			switch loss := losses[checkpoint.Key{Step: step.Name, Target: i}]; {
			case len(position.Tables) == 0 || applied == 0 && about == "" || target.Ledger == "" && !position.Ended && position.Ahead == nil:
			case loss != "":
				note("Step %s applied %s, and since then %s.", step.Name, english.Plural(applied, "record", ""), loss)
			default:
				note("%s%s that step %s applied %s in %s%s.", about, english.Plural(applied, "record", ""), step.Name,
					english.PluralWord(applied, "stays", "stay"), strings.Join(position.Tables, ", "), unless)
			}
			if len(position.Owed) > 0 {
				note("These indexes are missing until the targets are cleared: %s.", strings.Join(position.Owed, ", "))
			}
		}
		if places := archived(r.inputs[step.Name]); len(places) > 0 {
			const named = 20
			list := strings.Join(places[:min(len(places), named)], ", ")
			if len(places) > named {
				list += ", and so on up to " + places[len(places)-1]
			}
			note("Step %s has archived %s, which the next run reads only if you move them back: %s.", step.Name, english.Plural(len(places), "file", ""), list)
		}
	}
	if !looked && (len(r.journal.Steps) == 0 || slices.ContainsFunc(r.journal.Steps, begun)) {
		note("The job's next run clears its positions from the targets. To clear them now, add -f SCRIPT and -v FILE.")
	}
	return status
}

func archived(inputs []checkpoint.Input) (places []string) {
	for _, in := range inputs {
		if in.Archive != "" {
			places = append(places, in.Archive)
		}
	}
	return places
}
