package restart

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loader/internal/loadertest"
	"loader/internal/runner"
)

// trickle starts the job at one record a minute, and waits for the first.
func (j *job) trickle(args ...string) *loadertest.Process {
	j.T.Helper()
	j.Write("vars.toml", variables+"StreamRate = 1\n")
	return j.start(args...).Await("it loaded a record", func() bool { return j.consumed() > 0 })
}

func TestTerminateReturnsOnceTheJobHasExited(t *testing.T) {
	j := newJob(t)
	j.StateDir = filepath.Join(j.StateDir, strings.Repeat("a-very-long-folder-name/", 20))
	j.Run("terminate", "nightly").Exits(8).Says("knows no job nightly")
	p := j.trickle()
	j.Run("terminate", "nightly").Exits(0)
	// The job is free at once.
	j.run(set("StreamRate=0")...).Exits(0)
	p.Exits(16).Says("Stopped on request")
	j.isFinished(100)
	j.Run("terminate", "nightly").Exits(8).Says("not running")
}

func TestTerminateRollsBackALongStatement(t *testing.T) {
	j := newJob(t, sqlStep("prepare", "INSERT INTO audit VALUES ('prepare'); SELECT pg_sleep(3600);"), fill, report)
	const sleeping = "SELECT count(*) > 0 FROM " + backends + " AND wait_event = 'PgSleep'"
	p := j.start().Await("its statement ran", func() bool { return j.is(sleeping) })
	j.Run("terminate", "nightly").Exits(0)
	p.Exits(16)
	j.db.WaitFor("SELECT NOT (" + sleeping + ")")
	j.expect("SELECT count(*) FROM audit", "0")
}

func TestTerminateRollsBackAnInserter(t *testing.T) {
	j := newJob(t)
	g := j.gate(51)
	p := g.holds(j.start(set("Consumer='$INSERTER'")...))
	j.Run("pause", "nightly").Exits(8).Says("one transaction")
	j.Run("terminate", "nightly").Exits(0)
	p.Exits(16)
	g.open()
	j.hasItems(0)
	j.run().Exits(0)
	j.isFinished(100)
}

func TestPauseCheckpointRateAndResume(t *testing.T) {
	j := newJob(t)
	p := j.trickle(set("MaxSessions=3")...)
	j.Run("checkpoint", "nightly").Exits(0).Says("Checkpoint taken after")
	j.Run("pause", "nightly").Exits(0).Says("paused")
	j.Run("rate", "nightly", "unlimited").Exits(0)
	paused := j.consumed()
	j.Run("checkpoint", "nightly").Exits(0).Says(fmt.Sprintf("after %d record", paused))
	if status := j.Status("nightly"); status.State != runner.StatePaused || status.Applied != int64(paused) {
		t.Errorf("the status is %+v", status)
	}
	j.expect("SELECT count(*) FROM "+backends+" AND xact_start IS NOT NULL", "0")
	j.hasItems(paused)
	j.Run("resume", "nightly").Exits(0)
	p.Exits(0)
	j.isFinished(100)
}

func TestAPausedJobStartsNoStepAndCanBeTerminated(t *testing.T) {
	j := newJob(t)
	g := j.gate("prepare")
	p := g.holds(j.start())
	j.Run("pause", "nightly").Exits(0).Says("pauses once step prepare")
	g.open()
	p.AwaitOutput("Step prepare is done")
	j.Run("terminate", "nightly").Exits(0)
	p.Exits(16)
	j.hasItems(0)
}

func TestStatusNamesTheHolderOfALock(t *testing.T) {
	j := newJob(t)
	g := j.gate(51)
	holder := "process " + j.db.Text("SELECT pid FROM "+ownLocks+" AND locktype = 'advisory'")
	p := g.holds(j.start()).AwaitOutput("waiting for a lock held by " + holder)
	status := j.Status("nightly")
	step := status.Steps[1]
	if status.State != runner.StateRunning || status.Attempt != 1 || !step.Active || step.Phase == "" || step.Operator != "$STREAM" ||
		step.Applied != 50 || step.Backlog != int64(len(records(51, 100))) || !strings.HasPrefix(step.WaitingFor, holder) {
		t.Errorf("the status is %+v", status)
	}
	j.Run("status", "nightly").Exits(0).Says(holder)
	p.Kill()
	j.run(set("StreamLockTimeout=1")...).Exits(12).Says("lock timeout")
	j.hasItems(50)
}

func TestCatchupSwapsInsideTheRunningProcess(t *testing.T) {
	j := newJob(t)
	j.Write("load.toml", "Consumer = '$LOAD'\nInstances = 3\n")
	j.Write("delimiter.toml", "FileReaderTextDelimiter = ';'\n")
	j.Write("elsewhere.toml", "TargetDatabase = 'postgres'\n")
	p := j.trickle("--json")
	j.Run("catchup", "nightly", "-v", "missing.toml").Exits(8).Says("missing.toml")
	j.Run("catchup", "nightly", "-v", "delimiter.toml").Exits(8).Says("TextDelimiter")
	j.Run("catchup", "nightly", "-v", "elsewhere.toml").Exits(8).Says("its position is not in")
	j.Run("catchup", "nightly", "-v", "load.toml").Exits(0)
	if summary := p.Exits(0).Summary(); summary.Attempt != 1 || summary.Restarts != 0 || summary.Steps[1].Operator != "$LOAD" {
		t.Errorf("the summary is %+v", summary)
	}
	j.isFinished(100)
}

func TestASwapOfAnUpdateToLoadIsRefused(t *testing.T) {
	upsert := strings.Replace(fill, quote("INSERT INTO items VALUES (:n, :note);"), "$UPSERT 'items'", 1)
	j := newJob(t, upsert)
	j.db.Exec("ALTER TABLE items ADD PRIMARY KEY (n)")
	j.Write("load.toml", "Consumer = '$LOAD'\n")
	j.run("--catch-up-vars", "load.toml", "--catch-up-above", "1MB").Exits(8).Says("Load")
	p := j.trickle()
	j.Run("catchup", "nightly", "-v", "load.toml").Exits(8).Says("Load")
	j.Run("terminate", "nightly").Exits(0)
	p.Exits(16)
	j.refuses([]string{"-v", "load.toml"}, "Load")
}

func TestABacklogSwapsThereAndBackOnce(t *testing.T) {
	j := newJob(t, fill)
	j.db.Exec("INSERT INTO items VALUES (1)")
	j.Write("in/a.txt", records(2, 300))
	j.Write("load.toml", "Consumer = '$LOAD'\n")
	j.Write("vars.toml", variables+"FileReaderVigilWaitTime = '50ms'\nFileReaderVigilSettleTime = '50ms'\n")
	p := j.start("--catch-up-vars", "load.toml", "--catch-up-above", "2kB")
	deliver := func(name string, from, to int) {
		j.Write("delivery", records(from, to))
		must(t, os.Rename(j.Path("delivery"), j.Path(name)))
	}
	trickles := func(items, swaps int) {
		t.Helper()
		p.Await("it caught up", func() bool { return j.consumed() == items && strings.Count(p.Output(), "swapping back") >= swaps })
		p.Await("it trickled", func() bool { return j.Status("nightly").Steps[0].Operator == "$STREAM" })
		if output := p.Output(); strings.Count(output, "catching up") != swaps || strings.Count(output, "swapping back") != swaps {
			t.Fatalf("it did not swap %d times:\n%s", swaps, output)
		}
	}
	trickles(300, 1)
	deliver("in/b.txt", 301, 320)
	trickles(320, 1)
	g := j.gate(331)
	deliver("in/c.txt", 321, 700)
	p.Await("it fell behind", func() bool { return strings.Count(p.Output(), "catching up") == 2 })
	g.open()
	trickles(700, 2)
	j.Run("terminate", "nightly").Exits(0)
	p.Exits(16)
	j.hasItems(700)
}

func TestOverlappingCheckpointsLeaveTheJobRunning(t *testing.T) {
	j := newJob(t)
	g := j.gate(51)
	p := g.holds(j.start())
	first, second := j.Start("checkpoint", "nightly"), j.Start("checkpoint", "nightly")
	// Each status takes as long to be answered as a checkpoint takes to be heard.
	for range 5 {
		if state := j.Status("nightly").State; state != runner.StateRunning {
			t.Errorf("the job is %s", state)
		}
	}
	g.open()
	first.Wait()
	second.Wait()
	p.Exits(0)
	j.isFinished(100)
}
