package dml_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"loader/internal/loadertest"
)

var (
	firstSeed = flag.Int("first-seed", 0, "the first seed of TestAnyMixOfOperatorsAndFaultsMatchesOneAtATime")
	seeds     = flag.Int("seeds", len(shapes), "how many seeds it runs")
)

func TestAnyMixOfOperatorsAndFaultsMatchesOneAtATime(t *testing.T) {
	t.Parallel()
	step := 1
	if testing.Short() {
		step = 8
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed += step {
		shape := shapes[seed%len(shapes)]
		t.Run(fmt.Sprint(seed, " ", shape.name), func(t *testing.T) {
			play(newRig(t, ""), shape, rand.New(rand.NewPCG(uint64(seed), 1)))
		})
	}
}

func play(r *rig, shape shape, random *rand.Rand) {
	if shape.keyType == "citext" {
		r.db.Exec("CREATE EXTENSION citext")
	}
	r.db.Exec(shape.ddl())
	targets, onlyInserts := shape.dml(random)
	o := &oracle{r: r, conn: r.db.Connect().PgConn(), fields: strings.Fields(scenarioFields), targets: targets, records: shape.records(random, 500)}
	o.exec("CREATE SCHEMA oracle; SET search_path = oracle, public;" + shape.ddl())
	var applies []string
	for _, t := range targets {
		applies = append(applies, "APPLY "+t.String()+" TO OPERATOR (@Op)")
	}
	r.Write("job.tpt", fmt.Sprintf("DEFINE JOB j (%s %s SELECT k, j, amt, note, day, span, ref FROM OPERATOR ($FILE_READER(s) ATTR (FileName = 'in.txt')););",
		schemaOf(scenarioFields), strings.Join(applies, ", ")))
	r.input(o.records...)
	r.t.Log(r.Read("job.tpt"))
	r.Faults = true
	env := slices.Clip(r.Env)
	for attempt := 0; ; attempt++ {
		last := attempt >= 4
		vars := settingsFor(random, onlyInserts, last)
		// In one transaction these keys are checked at the end. That has an oracle of its own, in parents_test.go.
		for shape.writesParents && (strings.Contains(vars, "End") || strings.Contains(vars, "INSERTER")) {
			vars = settingsFor(random, onlyInserts, last)
		}
		fault := pick(random, "crash", "crash", "terminate", "limit")
		r.Env = env
		switch {
		case last:
			fault = "none"
		case fault == "crash":
			r.Env = append(env, fmt.Sprint("LOADER_CRASH_AT=", 8+random.IntN(40))) //nolint:gocritic // env is clipped
		case fault == "limit":
			vars += fmt.Sprint(",ErrorLimit=", len(o.rejects)+1+random.IntN(30))
		}
		// The id keeps an attempt that follows a kill in the last instant from being a new run.
		p := r.Start("run", "-f", "job.tpt", "--json", "--recovery-id", "one", "-u", vars+",ErrorTable='rejects'")
		if fault == "terminate" {
			terminateAfter(r, p, o.read)
		}
		exit := p.Wait()
		r.t.Log(vars, fault, "exit", exit)
		r.db.WaitFor(gone)
		if exit == 8 || exit == 12 && !strings.Contains(p.Output(), "ErrorLimit") && !strings.Contains(p.Output(), "all or nothing") {
			r.t.Fatal(p.Output())
		}
		n := committed(r, len(o.records))
		if n < o.read {
			r.t.Fatalf("the position went back from %d to %d\n%s", o.read, n, p.Output())
		}
		r.t.Log("committed", n)
		o.advance(n)
		o.compare()
		if exit == 0 || exit == 4 {
			got := p.Summary()
			if want := [3]int{o.applied, o.filtered, len(o.rejects)}; n != len(o.records) || [3]int{int(got.Applied), int(got.Filtered), int(got.Rejected)} != want {
				r.t.Fatalf("after %d records, applied, filtered and rejected should be %v\n%s", n, want, p.Output())
			}
			return
		}
		if last {
			r.t.Fatal(p.Output())
		}
	}
}

func settingsFor(random *rand.Rand, onlyInserts, last bool) string {
	stream := fmt.Sprintf("Op='$STREAM',Pack=%d,MaxSessions=%d", pick(random, 7, 20, 60, 170), 1+random.IntN(4))
	bulk := "Op='$UPDATE'"
	if onlyInserts && random.IntN(2) == 0 {
		bulk = "Op='$LOAD'"
	}
	if last {
		return pick(random, stream, stream, bulk, bulk+",CommitMode='End'")
	}
	return pick(random, stream, stream, stream, stream, stream, bulk, bulk+",CommitMode='Row',MaxSessions=3", bulk+",CommitMode='End'", "Op='$INSERTER'")
}

// committed is the number of records that the database says it holds the effect of.
func committed(r *rig, all int) int {
	if r.db.Text("SELECT to_regclass('loader_owner') IS NULL") == "t" {
		return 0
	}
	n, err := strconv.Atoi(r.db.Text(`SELECT CASE WHEN (SELECT finished FROM loader_owner) THEN $1::int
	  ELSE coalesce((SELECT min((position -> 'counts' ->> 'read')::int) FROM loader_restart_log), 0) END`, all))
	loadertest.Must(r.t, err)
	return n
}

func terminateAfter(r *rig, p *loadertest.Process, records int) {
	for committed(r, 0) <= records {
		select {
		case <-p.Exited:
			return
		case <-time.After(5 * time.Millisecond):
		}
	}
	p.Signal(syscall.SIGTERM)
}

func (o *oracle) compare() {
	o.r.t.Helper()
	for _, table := range []string{"t", "u"} {
		rows := "SELECT x::text FROM %s." + table + " x"
		ours, theirs := fmt.Sprintf(rows, "public"), fmt.Sprintf(rows, "oracle")
		o.r.has(fmt.Sprintf("SELECT *, 'extra' FROM (%s EXCEPT ALL %s) a UNION ALL SELECT *, 'missing' FROM (%[2]s EXCEPT ALL %[1]s) b ORDER BY 1 LIMIT 20", ours, theirs))
	}
	var got []string
	if o.r.db.Text("SELECT to_regclass('rejects') IS NULL") == "f" {
		got = o.r.db.Lines("SELECT source_line, error_code FROM rejects")
	}
	slices.Sort(got)
	if want := slices.Sorted(slices.Values(o.rejects)); !slices.Equal(got, want) {
		only := func(a, b []string) []string {
			return slices.DeleteFunc(slices.Clone(a), func(reject string) bool { return slices.Contains(b, reject) })
		}
		o.r.t.Fatalf("%d rejects, want %d; only the loader's: %v; only the oracle's: %v", len(got), len(want), only(got, want), only(want, got))
	}
}
