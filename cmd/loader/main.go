// Command loader runs restartable load jobs. Under the name of a Teradata PT
// command it stands in for that command.
package main

import (
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"

	"loader/internal/launch"
	"loader/internal/runner"
	"loader/internal/tpt"
)

// version is set by the linker.
var version = "dev"

func main() {
	// The heap is mostly large buffers without pointers, which are cheap to collect.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	app := launch.NewApp(version)
	command := tpt.Command(app, filepath.Base(os.Args[0]))
	if command == nil {
		command = rootCommand(app)
	}
	os.Exit(app.Execute(command, os.Args[1:]))
}

func rootCommand(app *launch.App) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "loader",
		Short: "Fast, restartable batch loads into PostgreSQL and Cassandra",
		Long: `Fast, restartable batch loads into PostgreSQL and Cassandra.

There is no restart flag: the same command resumes a job that failed or was stopped.

Exit codes:

    0   finished
    4   finished, with rejected records
    8   wrong script, variables or usage; restart refused; job already running
    12  failed; resubmit to resume
    16  stopped on request, at the deadline, or with new input waiting; resubmit to go on`,
		Version:           app.Version,
		DisableAutoGenTag: true,
		// An empty command line in a wrapper must not pass for a finished job.
		RunE: func(cmd *cobra.Command, _ []string) error {
			app.Out.Complain(cmd.UsageString())
			return launch.Exit(runner.ExitRefused)
		},
	}
	root.Flags().Bool("version", false, "print the version")
	root.SetVersionTemplate("loader {{.Version}}\n")
	addGroup(root, "Run jobs:", runCommand(app), loadCommand(app), checkCommand(app))
	addGroup(root, "Look at jobs:", statusCommand(app), historyCommand(app), rejectsCommand(app))
	addGroup(root, "Control jobs:", terminateCommand(app), pauseCommand(app), resumeCommand(app), checkpointCommand(app),
		catchupCommand(app), rateCommand(app), abandonCommand(app))
	root.AddCommand(initCommand(app), setupCommand(app), operatorsCommand(app), linkTPTCommand(app), manCommand(app))
	root.InitDefaultCompletionCmd()
	// By itself it would print its help, and exit 0, for a shell that it does not know.
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(*cobra.Command, []string) error {
			return launch.Usage("name a shell: bash, zsh, fish or powershell")
		}
	}
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}
