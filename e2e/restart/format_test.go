package restart

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loader/internal/loadertest"
	"loader/internal/pgtest"
)

// The fixture is a job's second run, stopped in its third step with records
// staged. It was written by the first release and must never be regenerated.
func format1Job(t *testing.T) *job {
	t.Parallel()
	db := pgtest.NewDatabase(t)
	j := &job{loadertest.NewSite(t, db), db}
	must(t, os.CopyFS(j.Dir, os.DirFS("testdata/format1")))
	j.StateDir = j.Path("state")
	must(t, filepath.WalkDir(j.StateDir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) }))
	db.Exec(j.Read("database.sql"))
	return j
}

func TestWhatAnAbandonedRunOfFormat1LoadedIsRemembered(t *testing.T) {
	for name, abandon := range map[string][]string{"by name": nil, "with the script": {"-f", "job.tpt", "-v", "vars.toml"}} {
		t.Run(name, func(t *testing.T) {
			j := format1Job(t)
			j.Run(append([]string{"abandon", "nightly"}, abandon...)...).Exits(0)
			j.run().Exits(4).Says("Passing over in/a.txt")
			j.hasItems(15)
		})
	}
}

func TestARunStoredInFormat1Resumes(t *testing.T) {
	j := format1Job(t)
	j.run("--recovery-id", "monday").Exits(4).Says("has finished before")
	summary := j.run("--recovery-id", "tuesday", "--json").Exits(4).Says("Skipping step fill", "Resuming step more").Summary()
	if summary.JobID != "nightly-2" || summary.Attempt != 2 || summary.Read != 14 || summary.Rejected != 2 {
		t.Errorf("the summary is %+v", summary)
	}
	j.hasItems(15)
	j.expect("SELECT what FROM audit", "prepare\nprepare")
	j.expect("SELECT convert_from(raw_record, 'UTF8') LIKE 'bad|%', count(*), count(DISTINCT run_id) FROM items_et GROUP BY 1", "t|4|2")
	j.Run("rejects", "-t", "items", "--raw").Exits(0).Says("bad|applied", "bad|staged")
	j.Run("history", "nightly").Exits(0).Says("nightly-1", "monday", "nightly-2")

	// The step that finished in format 1 and the one that was resumed are both in the load history.
	j.run("-j", "next", "-s", "more").Exits(8).Says("already has more.txt")
	j.run("-j", "other").Exits(8).Says("already has in/a.txt")
}

func (j *job) rewrite(name, old, text string) {
	j.T.Helper()
	content, err := os.ReadFile(j.stored(name))
	must(j.T, err)
	if !strings.Contains(string(content), old) {
		j.T.Fatalf("%s lacks %s", name, old)
	}
	must(j.T, os.WriteFile(j.stored(name), []byte(strings.Replace(string(content), old, text, 1)), 0o600))
}

func TestDamagedAndNewerStateIsRefused(t *testing.T) {
	thorough(t)
	t.Parallel()
	exec := func(sql string) func(*job) { return func(j *job) { j.db.Exec(sql) } }
	for name, c := range map[string]struct {
		change func(*job)
		says   []string
	}{
		"an edited journal":  {func(j *job) { j.rewrite("head", `"start-of-data"`, `"done"`) }, []string{"journal of job nightly", "damaged", abandonHint}},
		"an empty journal":   {func(j *job) { must(j.T, os.Truncate(j.stored("head"), 0)) }, []string{"damaged", abandonHint}},
		"a newer journal":    {func(j *job) { j.rewrite("head", `"format":2`, `"format":3`) }, []string{"format 3", "newer loader"}},
		"no list of inputs":  {func(j *job) { must(j.T, os.Remove(j.stored("inputs"))) }, []string{"does not list the input", abandonHint}},
		"a damaged position": {exec("UPDATE loader_restart_log SET position = '[1]' WHERE step = 'fill'"), []string{"position of step fill", "damaged"}},
		"a newer position":   {exec("UPDATE loader_restart_log SET format = 3"), []string{"format 3"}},
		"a newer owner":      {exec("UPDATE loader_owner SET format = 3"), []string{"format 3"}},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			j.killAt(51)
			c.change(j)
			j.refuses(nil, c.says...)
		})
	}
}

func TestDamagedHistoryStopsOnlyARunWithARecoveryID(t *testing.T) {
	thorough(t)
	j := newJob(t)
	j.run("--recovery-id", "monday").Exits(0)
	entries, err := os.ReadDir(j.stored("history"))
	must(t, err)
	j.rewrite("history/"+entries[0].Name(), "monday", "sunday")
	j.refuses([]string{"--recovery-id", "monday"}, "history of job nightly", "damaged", "delete it")
	j.Write("in/a.txt", records(101, 110))
	j.run().Exits(0).Says("nightly-2")
}
