package tpt

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"loader/checkpoint"
	"loader/internal/launch"
	"loader/internal/report"
	"loader/internal/runner"
	"loader/operators"
)

// onStore accepts -L, by which Teradata's control commands find a job.
func onStore(app *launch.App, command *cobra.Command, work launch.StoreWork) *cobra.Command {
	acceptValues(command, map[string]string{"L": "log-dir"})
	return app.OnStore(command, work)
}

var sequenceNumber = regexp.MustCompile(`-\d+$`)

// find looks a job up by the id of its latest run, or by its name. The id of
// an earlier run finds nothing, so it cannot stop a later one.
func find(ctx context.Context, store checkpoint.Store, id string) (runner.Status, error) {
	latest, missing := runner.Inspect(ctx, store, sequenceNumber.ReplaceAllString(id, ""))
	if missing == nil && latest.JobID == id {
		return latest, nil
	}
	status, err := runner.Inspect(ctx, store, id)
	if missing == nil && errors.Is(err, runner.ErrUnknownJob) {
		err = operators.Refuse("run %s is not running; the latest run of job %s is %s", id, latest.Job, latest.JobID)
	}
	return status, err
}

func isLive(status runner.Status) bool {
	return status.State == runner.StateRunning || status.State == runner.StatePaused
}

// ask passes a request to the run with this id.
func ask(ctx context.Context, app *launch.App, store checkpoint.Store, id string, request runner.Request) error {
	status, err := find(ctx, store, id)
	if err != nil {
		return launch.AboutJob(ctx, store, id, err)
	}
	if request.Verb == runner.VerbStatus {
		app.Out.Print(report.Status(status))
		return nil
	}
	return launch.AboutJob(ctx, store, status.Job, app.Ask(ctx, store, status.Job, request))
}

func twbcmd(app *launch.App) *cobra.Command {
	var request runner.Request
	return onStore(app, &cobra.Command{
		Use:     "twbcmd JOBID {JOB {STATUS|PAUSE|RESUME|CHECKPOINT|TERMINATE} | OPERATOR {RATE=n|PERIODICITY=n}}",
		Short:   "Control a running job",
		Example: "  twbcmd nightly-12 JOB TERMINATE\n  twbcmd nightly-12 stream1 RATE=unlimited",
		Args:    cobra.MinimumNArgs(2),
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			request, err = parseRequest(strings.Join(args[1:], " "))
			return err
		},
	}, func(ctx context.Context, store checkpoint.Store, args []string) error {
		return ask(ctx, app, store, args[0], request)
	})
}

var (
	jobCommand      = regexp.MustCompile(`^job\s+(status|pause|resume|checkpoint|terminate)$`)
	operatorCommand = regexp.MustCompile(`^\S+\s+(rate|periodicity)\s*=\s*(\S+)$`)
)

func parseRequest(words string) (runner.Request, error) {
	lower := strings.ToLower(strings.TrimSpace(words))
	if match := jobCommand.FindStringSubmatch(lower); match != nil {
		return runner.Request{Verb: runner.Verb(match[1])}, nil
	}
	match := operatorCommand.FindStringSubmatch(lower)
	if match == nil {
		return runner.Request{}, launch.Usage("%q is no command; give JOB and one of STATUS, PAUSE, RESUME, CHECKPOINT and TERMINATE, "+
			"or an operator's id and RATE=n or PERIODICITY=n", words)
	}
	if match[1] == "rate" {
		n, err := launch.ParseRate(match[2])
		return runner.Request{Verb: runner.VerbRate, N: n}, err
	}
	n, err := strconv.ParseInt(match[2], 10, 64)
	if err != nil || n < 1 || n > 600 {
		return runner.Request{}, launch.Usage("PERIODICITY is a number from 1 to 600, and not %s", match[2])
	}
	return runner.Request{Verb: runner.VerbPeriod, N: n}, nil
}

func twbkill(app *launch.App) *cobra.Command {
	return onStore(app, &cobra.Command{
		Use:   "twbkill JOBID...",
		Short: "Stop running jobs without waiting for the work in flight",
		Args:  cobra.MinimumNArgs(1),
	}, func(ctx context.Context, store checkpoint.Store, ids []string) (err error) {
		for _, id := range ids {
			err = errors.Join(err, ask(ctx, app, store, id, runner.Request{Verb: runner.VerbKill}))
		}
		return err
	})
}

func twbstat(app *launch.App) *cobra.Command {
	return onStore(app, &cobra.Command{
		Use:   "twbstat",
		Short: "List the ids of the running jobs",
		Args:  cobra.NoArgs,
	}, func(ctx context.Context, store checkpoint.Store, _ []string) error {
		ids, err := launch.EachJob(ctx, store, func(job string) ([]string, error) {
			if held, err := store.Held(ctx, job); !held {
				return nil, err
			}
			status, err := runner.Inspect(ctx, store, job)
			if !isLive(status) {
				return nil, err
			}
			return []string{cmp.Or(status.JobID, job)}, nil
		})
		app.Out.Printf("Jobs running: %d\n\n%s", len(ids), strings.Join(ids, "\n"))
		return err
	})
}

func twbrmcp(app *launch.App) *cobra.Command {
	return onStore(app, &cobra.Command{
		Use:   "twbrmcp JOB",
		Short: "Abandon a job's unfinished run, so that the next starts afresh",
		Args:  cobra.ExactArgs(1),
	}, func(ctx context.Context, store checkpoint.Store, args []string) error {
		status, err := find(ctx, store, args[0])
		// Wrappers call this before every run, so nothing to remove is no fault.
		if errors.Is(err, runner.ErrUnknownJob) || status.State == runner.StateFinished || status.State == runner.StateAbandoned {
			app.Out.Printf("Job %s has no checkpoint to remove.", args[0])
			return nil
		}
		if err != nil {
			return err
		}
		if step, found := partlyUpdated(status); found && !isLive(status) {
			return operators.Refuse("the checkpoint is kept: step %s has applied %s, which a fresh run could apply again. "+
				"Resubmit the job to resume it, or remove the checkpoint all the same with: loader abandon %s",
				step.Name, report.Count(step.Applied, "record"), report.ShellWord(status.Job))
		}
		return app.Abandon(ctx, store, status.Job, nil)
	})
}

// partlyUpdated finds an Update step that stopped half way. Teradata's Update
// has applied nothing by then, so wrappers take it to be safe to start afresh.
func partlyUpdated(status runner.Status) (runner.StepStatus, bool) {
	for _, step := range status.Steps {
		for _, target := range step.Targets {
			if step.State == checkpoint.StartOfData && target.Type == "UPDATE" && target.Applied > 0 {
				return step, true
			}
		}
	}
	return runner.StepStatus{}, false
}
