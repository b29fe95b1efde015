package restart

import (
	"syscall"
	"testing"

	"loader/internal/loadertest"
)

func TestASecondLaunchIsRefused(t *testing.T) {
	j := newJob(t)
	g := j.gate(51)
	first := g.holds(j.start())
	j.run().Exits(8).Says("already running", "loader status nightly")
	other := *j.Site
	other.StateDir = t.TempDir()
	(&job{&other, j.db}).run().Exits(8).Says("holds an unfinished run")
	g.open()
	first.Exits(0)
	j.isFinished(100)
}

// freezeAt leaves the job frozen in a transaction that has inserted rows and holds their locks.
func (j *job) freezeAt(name any) *loadertest.Process {
	j.T.Helper()
	g := j.gate(name)
	p := g.holds(j.start())
	p.Signal(syscall.SIGSTOP)
	g.open()
	return p
}

func TestAFrozenOwnerCommitsNothingOnceReplaced(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]any{"in a data step": 55, "in an SQL step": "prepare"} {
		t.Run(name+", thawed while its successor works", func(t *testing.T) {
			j := newJob(t)
			j.db.Exec("CREATE UNIQUE INDEX ON items (n)")
			frozen := j.freezeAt(at)
			g, successor := j.gate(81), j.elsewhere()
			p := g.holds(successor.start())
			frozen.Signal(syscall.SIGCONT)
			frozen.Exits(12).Says("another process has taken the job over")
			j.hasItems(80)
			g.open()
			p.Exits(0)
			successor.isFinished(100)
		})
		t.Run(name+", thawed after its successor has finished", func(t *testing.T) {
			j := newJob(t)
			frozen := j.freezeAt(at)
			j.elsewhere().run().Exits(0)
			frozen.Signal(syscall.SIGCONT)
			frozen.Exits(12).Says("another process has taken the job over")
			j.run().Exits(0).Says("has finished before")
			j.isFinished(100)
		})
	}
}

func TestAnOldCopyOfTheJournalNeverRepeatsWork(t *testing.T) {
	thorough(t)
	t.Parallel()
	t.Run("from earlier in the same step", func(t *testing.T) {
		j := newJob(t)
		j.killAt(21)
		old := j.elsewhere()
		j.killAt(71)
		old.run().Exits(0).Says("after record 70")
		old.isFinished(100)
	})
	t.Run("from before an SQL step", func(t *testing.T) {
		j := newJob(t)
		j.run("--stop-after", "fill").Exits(16)
		old := j.elsewhere()
		j.run("--stop-after", "report").Exits(16)
		old.run().Exits(0)
		old.isFinished(100)
	})
	t.Run("from before a data step", func(t *testing.T) {
		j := newJob(t)
		j.run("--stop-after", "prepare").Exits(16)
		old := j.elsewhere()
		j.killAt(51)
		old.refuses(nil, "applied 50 records", "old copy", abandonHint)
	})
	t.Run("of a run before the last", func(t *testing.T) {
		j := newJob(t)
		j.killAt(51)
		old := j.elsewhere()
		j.run().Exits(0)
		j.run("--again").Exits(0)
		old.refuses(nil, "old copy", abandonHint)
	})
}

func TestAStaleJournalDoesNotSwallowTheNextRun(t *testing.T) {
	j := newJob(t)
	j.killAt(51)
	j.elsewhere().run().Exits(0)
	j.Write("in/a.txt", records(101, 200))
	j.run().Exits(16).Says("old copy", "waits for a new run")
	j.run().Exits(0)
	j.hasItems(200)
}
