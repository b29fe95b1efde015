package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"loader/internal/loadertest"
	"loader/internal/pgtest"
)

func TestTheFlowSampleSurvivesACrashAtEveryDurableOperation(t *testing.T) {
	sweep{folder: "../samples/flow", args: []string{"-v", "vars.toml", "--recovery-id", "night-1"}, shows: []string{
		"flow_batches: (1,flow-1,night-1,\"O'Malley & Daughters\",7,52.95)",
		"flow_orders_et: orders|in/2_evening.csv|3|6,tea,a few|22P02",
		`file out/notice_1.txt: "O'Malley & Daughters took 7 orders, worth 52.95.\n"`,
		`file out/sales_1.csv: "product,quantity\ncocoa,5\ncoffee,6\ntea,3\n"`,
	}}.run(t)
}

func TestEveryWayOfCommittingSurvivesACrashAtEveryDurableOperation(t *testing.T) {
	sweep{folder: "testdata/commits", shows: []string{
		"index: CREATE INDEX parts_by_name ON public.parts USING btree (name)",
		"parts_et: bulk|in/parts_2.txt|1|2|double|23505",
		"moves_et: staged|in/moves_1.txt|2|x|bad|22P02",
		"stock: (1,adf)",
		`file done/stock_2.txt: "2|e\n1|f\n"`,
	}}.run(t)
}

func TestExportsAndThePostgresStoreSurviveACrashAtEveryDurableOperation(t *testing.T) {
	// The PG* variables complete the store's address.
	sweep{folder: "testdata/exports", args: []string{"--store", "postgres://", "--recovery-id", "once"}, shows: []string{
		`file out/all.txt: "0|earlier\n1|new\n3|new\n"`,
		`file out/new.txt: "1|new\n3|new\n"`,
	}}.run(t)
}

// sweep kills a job at its Nth durable operation, for every N, and submits it again.
type sweep struct {
	folder string
	args   []string
	// shows are some lines of the right outcome, so that the undisturbed run is checked too.
	shows []string
}

const sweepers = 3

var crashPoint = regexp.MustCompile(`crash point \d+: .*`)

func (s sweep) run(t *testing.T) {
	t.Parallel()
	db := pgtest.NewDatabase(t)
	calm := s.site(t, db)
	s.submit(calm).Exits(4)
	want := outcome(calm, db)
	for _, line := range s.shows {
		if !slices.Contains(want, line) {
			t.Fatalf("the undisturbed run lacks %s in:\n%s", line, strings.Join(want, "\n"))
		}
	}
	// Every point takes longer than go test allows by default, so CI asks for it.
	stride := int64(7)
	if testing.Short() {
		stride = 23
	} else if os.Getenv("LOADER_TEST_SWEEP") == "all" {
		stride = 1
	}
	var next, crashes atomic.Int64
	t.Cleanup(func() {
		if t.Logf("%d crashes", crashes.Load()); crashes.Load()*stride < 20 {
			t.Error("the job has too few crash points for the hooks to be at work")
		}
	})
	for range sweepers {
		t.Run("sweeper", func(t *testing.T) {
			t.Parallel()
			db := pgtest.NewDatabase(t)
			// Steps side by side make the number of operations vary, so go on until a run gets through.
			for s.crashAt(t, db, next.Add(stride), want) {
				crashes.Add(1)
				db.Exec("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
			}
		})
	}
}

// crashAt reports whether the job has an nth operation.
func (s sweep) crashAt(t *testing.T, db *pgtest.Database, n int64, want []string) bool {
	site := s.site(t, db)
	crashing := *site
	crashing.Env = append(slices.Clone(site.Env), fmt.Sprint("LOADER_CRASH_AT=", n))
	given := files(site)
	first := s.submit(&crashing)
	point := crashPoint.FindString(first.Output())
	if point == "" {
		first.Exits(4)
		return false
	}
	for _, file := range without(files(site), slices.Concat(given, want)) {
		if strings.HasPrefix(file, "file out/") && !strings.HasPrefix(file, "file out/.") {
			t.Errorf("%s shows an unfinished %s", point, file)
		}
	}
	// Once the summary is out and the journal gone, only a recovery id tells a resubmission from the next run.
	journals, _ := filepath.Glob(filepath.Join(site.StateDir, "*", "head"))
	last := first
	if len(journals) > 0 || !strings.Contains(first.Output(), "exit 4") || slices.Contains(s.args, "--recovery-id") {
		if last = s.submit(site); last.Wait() != 4 {
			t.Errorf("after %s the job exited with %d:\n%s\n%s", point, last.Wait(), first.Output(), last.Output())
			return true
		}
	}
	if got := outcome(site, db); !slices.Equal(got, want) {
		t.Errorf("after %s the outcome lacks %q and has %q:\n%s\n%s", point, without(want, got), without(got, want), first.Output(), last.Output())
	}
	return true
}

func (s sweep) site(t *testing.T, db *pgtest.Database) *loadertest.Site {
	site := loadertest.NewSite(t, db)
	site.Faults = true
	must(t, os.CopyFS(site.Dir, os.DirFS(s.folder)))
	return site
}

func (s sweep) submit(site *loadertest.Site) *loadertest.Process {
	return site.Run(append([]string{"run", "-f", "job.tpt"}, s.args...)...)
}

// outcome is all that a job left behind, as sorted lines.
func outcome(site *loadertest.Site, db *pgtest.Database) []string {
	queries := []string{`SELECT 'index: ' || indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename NOT LIKE 'loader\_%'`}
	for _, table := range db.Lines("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^loader_(owner|reject_source|table|store_)'") {
		row := "t::text"
		if strings.HasSuffix(table, "_et") {
			row = `concat_ws('|', step, regexp_replace(source_file, '.*/in/', 'in/'), source_line, btrim(encode(raw_record, 'escape'), E'\n'), error_code)`
		} else if table == "loader_history" {
			row = `concat_ws('|', step, regexp_replace(source_file, '.*/in/', 'in/'), verbs, content, consumed->>'record')`
		}
		queries = append(queries, fmt.Sprintf("SELECT '%s: ' || %s FROM %[1]s t", table, row))
	}
	lines := append(db.Lines(strings.Join(queries, " UNION ALL ")), files(site)...)
	for _, pattern := range []string{"*/head", "*/*/*/*/*/result.zst*"} {
		leftovers, _ := filepath.Glob(filepath.Join(site.StateDir, pattern))
		lines = append(lines, leftovers...)
	}
	slices.Sort(lines)
	return lines
}

// files lists a site's files with their content. A resumed gzip file has other bytes for the same content.
func files(site *loadertest.Site) (lines []string) {
	must(site.T, fs.WalkDir(os.DirFS(site.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		raw, err := os.ReadFile(site.Path(name))
		if os.IsNotExist(err) {
			return nil // the command of a job that was just killed removed it
		}
		if strings.HasSuffix(name, ".gz") && !strings.HasPrefix(entry.Name(), ".") {
			unpacked, err := gzip.NewReader(strings.NewReader(string(raw)))
			must(site.T, err)
			raw, err = io.ReadAll(unpacked)
			must(site.T, err)
		}
		lines = append(lines, fmt.Sprintf("file %s: %q", name, raw))
		return err
	}))
	return lines
}

// without removes one of lines for each of others, so that a doubled line shows.
func without(lines, others []string) []string {
	lines = slices.Clone(lines)
	for _, other := range others {
		if i := slices.Index(lines, other); i >= 0 {
			lines = slices.Delete(lines, i, i+1)
		}
	}
	return lines
}
