package launch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"loader/checkpoint"
	"loader/checkpoint/cassandrastore"
	"loader/checkpoint/filestore"
	"loader/checkpoint/pgstore"
	"loader/operators"
)

// StateFlags adds the flags that say where journals are kept. Their defaults
// are read later, so that help never shows a password from the environment.
func (a *App) StateFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&a.stateDir, "state-dir", "r", "", "checkpoint `DIR` (default $LOADER_STATE_DIR, else ~/.local/state/loader)")
	flags.StringVar(&a.storeURL, "store", "", "keep journals at this postgres:// or cassandra:// `URL`, not in files (default $LOADER_STORE)")
}

// stateDirectory is the checkpoint directory. It holds logs and scratch files
// whichever store holds the journals.
func (a *App) stateDirectory() (string, error) {
	if dir := cmp.Or(a.stateDir, os.Getenv("LOADER_STATE_DIR")); dir != "" {
		return filepath.Abs(dir)
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "loader"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", operators.Refuse("there is no home directory to keep checkpoints in; give -r DIR or set LOADER_STATE_DIR")
	}
	return filepath.Join(home, ".local", "state", "loader"), nil
}

// WithStore opens the checkpoint store for the length of use.
func (a *App) WithStore(ctx context.Context, use func(checkpoint.Store) error) error {
	store, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	return use(store)
}

// StoreWork is the body of a command that works on the checkpoint store.
type StoreWork func(ctx context.Context, store checkpoint.Store, args []string) error

// OnStore gives a command the flags for the store, and work as its body.
func (a *App) OnStore(command *cobra.Command, work StoreWork) *cobra.Command {
	a.StateFlags(command.Flags())
	command.RunE = func(cmd *cobra.Command, args []string) error {
		return a.WithStore(cmd.Context(), func(store checkpoint.Store) error { return work(cmd.Context(), store, args) })
	}
	return command
}

func (a *App) openStore(ctx context.Context) (checkpoint.Store, error) {
	url := cmp.Or(a.storeURL, os.Getenv("LOADER_STORE"))
	a.secrets.AddEmbedded(url)
	switch scheme, _, _ := strings.Cut(url, "://"); {
	case url == "":
		dir, err := a.stateDirectory()
		if err != nil {
			return nil, err
		}
		return filestore.Open(dir)
	case scheme == "postgres" || scheme == "postgresql":
		store, err := pgstore.Open(ctx, url)
		return postgresStore{store}, storeRefusal(err)
	case scheme == "cassandra":
		return cassandrastore.Open(ctx, url)
	default:
		return nil, operators.Refuse("--store and LOADER_STORE take a postgres:// or cassandra:// URL; for a directory, use -r")
	}
}

// postgresStore gives the store's refusals their exit code.
type postgresStore struct{ *pgstore.Store }

func (s postgresStore) Acquire(ctx context.Context, job string) (checkpoint.Lease, error) {
	lease, err := s.Store.Acquire(ctx, job)
	return lease, storeRefusal(err)
}

func storeRefusal(err error) error {
	if errors.As(err, new(pgstore.Refusal)) {
		return refusal(err)
	}
	return err
}

// LogFile is the place of a run's log. An empty dir is the default one.
func (a *App) LogFile(dir, jobID string) (string, error) {
	if dir == "" {
		state, err := a.stateDirectory()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(state, "logs")
	}
	return filepath.Abs(filepath.Join(dir, fileName(jobID)+".out"))
}

func (a *App) scratch(job string) (string, error) {
	state, err := a.stateDirectory()
	return filepath.Join(state, "scratch", fileName(job)), err
}

var unfitForFileName = regexp.MustCompile(`^[.-]|[^\w.-]`)

// fileName turns a job's name or id into a file name that no other has.
func fileName(name string) string {
	fit := unfitForFileName.ReplaceAllString(name, "_")
	if fit == name {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s~%x", fit, digest[:6])
}
