package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"loader/internal/launch"
	"loader/operators/postgres"
)

func setupCommand(app *launch.App) *cobra.Command {
	var (
		logon     postgres.Logon
		roles     []string
		printOnly bool
	)
	command := &cobra.Command{
		Use:   "setup",
		Short: "Make all of the loader's tables in a PostgreSQL database",
		Long: `Make all of the loader's tables in a PostgreSQL database, the checkpoint store's too.

A database needs this if a publication takes in every table of it or of the
loader's schema, or if the roles that load may create nothing. Afterwards no
load makes a table there. It is safe to repeat.`,
		Example: "  loader setup --print | psql -h subscriber\n  loader setup\n  loader setup -U postgres --grant etl",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if printOnly {
				script, err := postgres.SetupScript(cmd.Context(), logon, roles)
				if err == nil {
					app.Out.PrintMasked(script) // a password such as "loader" must not change the SQL
				}
				return err
			}
			setup, err := postgres.RunSetup(cmd.Context(), logon, roles)
			if err != nil {
				return err
			}
			for _, statement := range setup.Unowned {
				app.Out.Say(slog.LevelWarn, "Another role's error table has no replica identity. Have its owner run: "+statement)
			}
			app.Out.Printf("The loader's tables are in schema %s of %s.", setup.Schema, setup.Where)
			if setup.Publication != "" {
				app.Out.Printf("Publication %s takes them in. Before the next job, each subscriber needs the SQL that this command gives with --print.", setup.Publication)
			}
			return nil
		},
	}
	addLogonFlags(command, &logon)
	flags := command.Flags()
	flags.Lookup("schema").Usage = "make the tables in the schema `NAME` (default: where they are, or where a job would make them)"
	flags.StringArrayVar(&roles, "grant", nil, "let `ROLE` use the tables; may be repeated")
	flags.BoolVar(&printOnly, "print", false, "print the SQL, for a subscriber or an administrator, and change nothing")
	return command
}
