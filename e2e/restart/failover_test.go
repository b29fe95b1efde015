package restart

import (
	"os"
	"testing"

	"loader/internal/loadertest"
	"loader/internal/pgtest"
)

// standby is a copy of the job's database that has stopped following it.
type standby struct {
	*job
	proxy *pgtest.Proxy
}

// alone runs a statement that needs the database to itself, and leaves the job cut off until the proxy thaws.
func (s standby) alone(sql string) {
	s.T.Helper()
	s.proxy.Freeze()
	must(s.T, s.db.Server.Exec("postgres", "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '"+s.db.Name+"' AND application_name LIKE 'loader%'"))
	must(s.T, s.db.Server.Exec("postgres", "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '"+s.db.Name+"'"))
	must(s.T, s.db.Server.Exec("postgres", sql))
}

func (s standby) copy() {
	s.alone("CREATE DATABASE " + s.db.Name + "_standby TEMPLATE " + s.db.Name)
}

func (s standby) promote() {
	s.alone("DROP DATABASE " + s.db.Name)
	must(s.T, s.db.Server.Exec("postgres", "ALTER DATABASE "+s.db.Name+"_standby RENAME TO "+s.db.Name))
	s.proxy.Thaw()
}

// lagging runs the job as far as its report, with a standby that has only the first 30 records.
func (j *job) lagging() (standby, *loadertest.Process) {
	j.Write("in/a.txt", records(1, 20))
	j.Write("in/b.txt", records(21, 60))
	j.Write("in/c.txt", records(61, 100))
	s := standby{j, j.viaProxy()}
	p := j.gate(31).holds(j.start("--json"))
	s.copy()
	g := j.gate("report")
	s.proxy.Thaw()
	return s, g.holds(p)
}

func TestAFailoverRewindsAFinishedStep(t *testing.T) {
	thorough(t)
	t.Parallel()
	t.Run("while the job runs", func(t *testing.T) {
		j := newJob(t)
		s, p := j.lagging()
		s.promote()
		j.recovers(p)
		p.Says("has lost commits of step fill")
	})
	t.Run("from the archive, at the next launch", func(t *testing.T) {
		j := newJob(t)
		j.Write("vars.toml", variables+"FileReaderArchiveDirectoryPath = 'done'\n")
		must(t, os.Mkdir(j.Path("done"), 0o700))
		s, p := j.lagging()
		p.Kill()
		j.Read("done/c.txt")
		s.promote()
		j.hasItems(30)
		j.run().Exits(0).Says("has lost commits of step fill", "after record 30")
		j.isFinished(100)
	})
}

func TestAFailoverThatCannotBeRewoundIsRefused(t *testing.T) {
	thorough(t)
	t.Parallel()
	t.Run("a command has acted on the rows", func(t *testing.T) {
		j := newJob(t, prepare, fill, commandStep("announce", "true"), report)
		s, p := j.lagging()
		s.promote()
		p.Exits(8).Says("step announce has already acted")
		j.refuses(nil, "step announce has already acted", abandonHint)
	})
	t.Run("a file is gone", func(t *testing.T) {
		j := newJob(t)
		s, p := j.lagging()
		must(t, os.Remove(j.Path("in/c.txt")))
		s.promote()
		p.Exits(8).Says("c.txt is no longer there")
		j.Write("in/c.txt", records(61, 100))
		j.run().Exits(0)
		j.isFinished(100)
	})
}

// failOver runs the job as far as its report, over three files that it archives, and
// fails over to a copy that was made at a record. At 0 the copy is from before the run.
func (j *job) failOver(record int, kill bool, args ...string) (p *loadertest.Process) {
	j.Write("vars.toml", variables+"FileReaderArchiveDirectoryPath = 'done'\n")
	j.Write("in/a.txt", records(1, 20))
	j.Write("in/b.txt", records(21, 60))
	j.Write("in/c.txt", records(61, 100))
	s := standby{j, j.viaProxy()}
	if record > 0 {
		p = j.gate(record).holds(j.start(args...))
	}
	s.copy()
	g := j.gate("report")
	if s.proxy.Thaw(); record == 0 {
		p = j.start(args...)
	}
	if g.holds(p); kill {
		p.Kill()
	}
	j.Read("done/c.txt")
	s.promote()
	return p
}

func TestAFailoverThatTakesTheJournalBackTooReadsTheArchiveAgain(t *testing.T) {
	thorough(t)
	t.Parallel()
	for name, record := range map[string]int{"in mid-step": 31, "before the run": 0} {
		t.Run(name, func(t *testing.T) {
			j, store := newJob(t), []string{"--store", "postgres://"}
			j.failOver(record, true, store...)
			j.Write("in/d.txt", records(101, 110))
			j.killAt(81, store...)
			j.run(store...).Exits(0)
			j.hasItems(110)
			j.expect("SELECT * FROM audit ORDER BY what", "prepare|NULL\nreport|110")
			if archive, err := os.ReadDir(j.Path("done")); err != nil || len(archive) != 4 {
				t.Errorf("the archive holds %v: %v", archive, err)
			}
		})
	}
}

func TestARunThatAFailoverLostWholeStartsAgain(t *testing.T) {
	thorough(t)
	t.Parallel()
	t.Run("while the job runs", func(t *testing.T) {
		j := newJob(t)
		j.failOver(0, false).Exits(0).Says("has lost commits")
		j.isFinished(100)
	})
	t.Run("at the next launch", func(t *testing.T) {
		j := newJob(t)
		j.run().Exits(0)
		j.db.Exec("TRUNCATE items, audit")
		j.failOver(0, true)
		j.run().Exits(0).Says("has lost commits")
		j.isFinished(100)
	})
}
