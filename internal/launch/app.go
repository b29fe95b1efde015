// Package launch is what `loader` and the Teradata PT fronts share: finding
// the checkpoint store, compiling a job from its files, and running it with a
// log, signals and metrics.
package launch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"loader/internal/console"
	"loader/internal/runner"
	"loader/jobvars"
)

// App is one invocation of the program.
type App struct {
	Version string
	Out     *console.Console

	secrets            *jobvars.Secrets
	stateDir, storeURL string
}

// NewApp returns an App on the process's standard streams.
func NewApp(version string) *App {
	secrets := new(jobvars.Secrets)
	secrets.Add(os.Getenv("PGPASSWORD"))
	secrets.AddShown(os.Getenv("PGSSLPASSWORD"))
	return &App{Version: version, Out: console.New(os.Stdout, os.Stderr, secrets.Mask), secrets: secrets}
}

// Exit is the error of a command that has said all there is to say.
type Exit int

func (e Exit) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// UsageError is a fault in the command line that only the command itself can see.
type UsageError struct{ error }

// Usage formats a UsageError.
func Usage(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Execute runs a command line and returns the exit code.
func (a *App) Execute(root *cobra.Command, args []string) int {
	root.SetArgs(args)
	for _, arg := range args {
		if strings.Contains(arg, "@") || strings.Contains(arg, "://") {
			a.secrets.AddGuessed(arg)
		}
	}
	root.SetFlagErrorFunc(withoutValue)
	root.SilenceErrors, root.SilenceUsage = true, true
	// Whatever fails before a command's own code begins is a fault of usage.
	began := false
	noteBeginning(root, &began)
	command, err := root.ExecuteContextC(context.Background())
	var exit Exit
	switch {
	case errors.As(err, &exit):
		return int(exit)
	case err != nil && (!began || errors.As(err, new(UsageError))):
		a.Out.Say(slog.LevelError, err.Error())
		a.Out.Complain("Try: " + command.CommandPath() + " --help")
		return runner.ExitRefused
	case err == nil && a.Out.Err() == nil:
		return runner.ExitClean
	case err == nil:
		err = a.Out.Err()
	}
	a.Out.Say(slog.LevelError, err.Error())
	return runner.ExitCode(err)
}

// withoutValue leaves out what follows an unknown one-letter flag, as in -pSECRET.
func withoutValue(_ *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		return fmt.Errorf("unknown shorthand flag: -%s", unknown.GetSpecifiedName())
	}
	return err
}

func noteBeginning(command *cobra.Command, began *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(cmd *cobra.Command, args []string) error {
			*began = true
			return run(cmd, args)
		}
	}
	for _, child := range command.Commands() {
		noteBeginning(child, began)
	}
}
