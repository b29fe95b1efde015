package restart

import (
	"slices"
	"testing"

	"loader/internal/pgtest"
)

func TestAFinishedRecoveryIDRefusesOtherWork(t *testing.T) {
	j := newJob(t)
	id := []string{"--recovery-id", "monday"}
	j.Write("other.txt", records(101, 110))
	j.run(id...).Exits(0)
	other := pgtest.NewDatabase(t)
	other.Exec(tables)
	j.refuses(slices.Concat(id, set("Database='"+other.Name+"'")), "the databases or schemas", "a recovery id of its own")
	for range 2 { // the second time only the target knows the id
		j.run(slices.Concat(id, set("Consumer='$UPDATE',StreamPack=3"))...).Exits(0).Says("has finished before")
		j.run(slices.Concat(id, set("Input='other.txt'"))...).Exits(8).Says("the input of step fill")
		j.run(slices.Concat(id, []string{"-s", "fill"})...).Exits(8).Says("the start step")
		j.run(slices.Concat(id, set("WorkingDatabase='public'"))...).Exits(8).Says("the databases or schemas")
		j.script(prepare, fill, sqlStep("report", "SELECT 1;"))
		j.run(id...).Exits(8).Says("the script")
		j.script(prepare, fill, report)
		j.StateDir = t.TempDir()
	}
	j.run("--recovery-id", "monday-other", "-u", "Input='other.txt'").Exits(0)
	j.hasItems(110)
}

func TestAnUnfinishedRecoveryIDRefusesOtherWork(t *testing.T) {
	j := newJob(t)
	j.Write("other.txt", records(101, 110))
	j.run("--recovery-id", "monday", "--stop-after", "prepare").Exits(16)
	j.refuses([]string{"--recovery-id", "monday", "-u", "Input='other.txt'"}, "the input of step fill", abandonHint)
	j.script(prepare, dataStep("fill", "INSERT INTO audit VALUES (:note);", "@Input"), report)
	j.refuses([]string{"--recovery-id", "monday"}, "the tables of step fill")
	j.script(prepare, fill, report)
	j.run("--recovery-id", "monday").Exits(0)
	j.isFinished(100)
}

func TestARunThatLackedItsFileIsNotTakenOverOnceThatHasCome(t *testing.T) {
	j := newJob(t)
	j.run(set("Input='mno.txt'")...).Exits(12).Says("no file matches")
	j.run(set("Input='mon.txt'")...).Exits(12)
	j.run(set("Input='tue.txt'")...).Exits(12)
	j.Write("mon.txt", records(1, 50))
	j.Write("tue.txt", records(51, 100))
	j.refuses(set("Input='tue.txt'"), "mon.txt is there now", abandonHint)
	j.run(set("Input='mon.txt'")...).Exits(0)
	j.run(set("Input='teu.txt'")...).Exits(12)
	j.run(set("Input='tue.txt'")...).Exits(0)
	j.hasItems(100)
}

func TestAStartStepOnAResumeIsObeyedOrRefused(t *testing.T) {
	t.Parallel()
	t.Run("a step that was left out", func(t *testing.T) {
		j := newJob(t)
		j.run("-s", "fill", "-u", "Input='none'").Exits(12)
		j.run("-s", "prepare").Exits(0)
		j.isFinished(100)
	})
	t.Run("one that later steps have run without", func(t *testing.T) {
		j := newJob(t)
		j.killAt(51, "-s", "fill")
		j.refuses([]string{"-s", "prepare"}, "-s prepare cannot apply", "step fill has begun", abandonHint)
		j.killAt("report", "-s", "fill")
		j.run("-s", "fill").Exits(0)
		j.expect("SELECT * FROM audit", "report|100")
	})
	t.Run("one that is finished", func(t *testing.T) {
		j := newJob(t)
		j.killAt(51)
		j.refuses([]string{"-s", "prepare"}, "has finished that step", "Leave -s out")
		j.killAt("report", "-s", "fill")
		j.run("-s", "fill").Exits(0)
		j.isFinished(100)
	})
}
