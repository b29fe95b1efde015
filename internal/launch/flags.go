package launch

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"loader/internal/runner"
)

// RunFlags are the settings of a run that do not bear on its script.
type RunFlags struct {
	Job string
	// Progress is the time between progress lines, or 0 for none.
	Progress time.Duration

	options             runner.Options
	logDir, metricsFile string
}

// Add adds the flags that every command that runs a job has.
func (f *RunFlags) Add(command *cobra.Command, app *App) {
	flags, options := command.Flags(), &f.options
	app.StateFlags(flags)
	f.Progress = 10 * time.Second
	flags.StringVarP(&f.logDir, "log-dir", "L", "", "write the run's log in `DIR` (default: logs, in the checkpoint directory)")
	flags.VarP((*Seconds)(&options.CheckpointEvery), "checkpoint-interval", "z", "longest time between checkpoints")
	flags.IntVarP(&options.Restarts, "restarts", "R", 5, "restart automatically up to `N` times without progress")
	flags.StringVar(&options.RecoveryID, "recovery-id", "", "name this run `ID`; resubmitting an id that has finished does nothing")
	flags.Var((*Deadline)(&options.Deadline), "deadline", "stop, restartably, at this clock time or timestamp, or after this duration")
	flags.BoolVar(&options.TrustInput, "trust-input", false, "resume at the same record number although consumed input has changed")
	flags.BoolVar(&options.Again, "again", false, "load input that the table was given before")
	flags.StringVar(&f.metricsFile, "metrics-file", "", "keep Prometheus metrics in `FILE`")
	flags.Var((*Seconds)(&f.Progress), "progress", "time between progress lines; 0 shows no progress")
}

// addStepFlags adds the flags that make sense only for a script of the user's own.
func (f *RunFlags) addStepFlags(command *cobra.Command) {
	flags, options := command.Flags(), &f.options
	flags.VarP((*Seconds)(&options.Latency), "latency", "l", "longest wait of a part-filled Stream pack")
	flags.StringVarP(&options.StartStep, "start-step", "s", "", "start at this `STEP`, by name or by number from 1")
	flags.BoolVarP(&options.KeepGoing, "keep-going", "n", false, "go on after a failed step")
	flags.StringVar(&options.StopAfter, "stop-after", "", "stop, restartably, once this `STEP` is done")
	flags.StringVar(&options.CatchUpVars, "catch-up-vars", "", "swap to this variables `FILE` while the backlog is above --catch-up-above")
	flags.Var((*Size)(&options.CatchUpAbove), "catch-up-above", "the backlog above which to catch up, such as 500MB")
	command.MarkFlagsRequiredTogether("catch-up-vars", "catch-up-above")
}

// AddJobFlag adds -j for the job's name.
func (f *RunFlags) AddJobFlag(command *cobra.Command, byDefault string) {
	command.Flags().StringVarP(&f.Job, "job", "j", "", "job `NAME` (default: "+byDefault+")")
}

// TakeJobName takes the job's name from the command's argument, if it has one.
func (f *RunFlags) TakeJobName(args []string) error {
	switch {
	case len(args) == 0:
	case strings.Contains(strings.Join(args, ""), "="):
		// It is not shown, since it may be a password.
		return Usage("an argument looks like a variable; put all the pairs of -u in one pair of double quotes")
	case len(args) > 1:
		return Usage("%s and %s cannot both be the job's name; quote a value that has spaces", args[0], args[1])
	case f.Job != "" && f.Job != args[0]:
		return Usage("the job is named twice, as %s and as %s", f.Job, args[0])
	default:
		f.Job = args[0]
	}
	return nil
}
