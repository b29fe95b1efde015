package restart

import (
	"os"
	"strings"
	"testing"
)

// leaveWaiting finishes a run of 100 records while 30 more wait in a new file.
func (j *job) leaveWaiting() {
	j.T.Helper()
	j.run("--stop-after", "fill").Exits(16)
	j.Write("in/b.txt", records(101, 130))
	j.run().Exits(16).Says("New input waits", "b.txt")
	j.hasItems(100)
}

func TestWaitingInputIsLoadedOnceByTheNextResubmission(t *testing.T) {
	thorough(t)
	t.Parallel()
	truncate := sqlStep("clear", "TRUNCATE items;")
	for name, steps := range map[string][]string{
		"a load alone":              {fill},
		"statements around it":      {prepare, fill, report},
		"a command before it":       {commandStep("fetch", "true"), fill},
		"a table that is emptied":   {truncate, fill},
		"a table that is recreated": {sqlStep("clear", "DROP TABLE items;", "CREATE TABLE items (n int CHECK (pass(n::text)), note text);"), fill},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, steps...)
			j.leaveWaiting()
			j.killAt(111)
			j.run().Exits(0)
			j.hasItems(130)
		})
	}
}

func TestAReloadThatIsKilledStaysAReload(t *testing.T) {
	thorough(t)
	j := newJob(t, sqlStep("clear", "TRUNCATE items;"), fill, dataStep("more", "INSERT INTO items VALUES (:n, :note);", "'more.txt'"))
	j.Write("in/a.txt", records(1, 50))
	j.Write("in/b.txt", records(51, 100))
	j.Write("more.txt", records(111, 120))
	j.run("--stop-after", "more").Exits(16)
	j.Write("in/c.txt", records(101, 110))
	j.run().Exits(16)
	j.killAt(21)
	j.run().Exits(0)
	j.hasItems(120)
}

func TestOnlyTheNewPartOfAGrownFileWaits(t *testing.T) {
	j := newJob(t)
	j.killAt("report")
	j.Write("in/a.txt", records(1, 110))
	j.run().Exits(16).Says("New input waits", "a.txt")
	j.isFinished(100)
	j.run().Exits(0)
	j.hasItems(110)
}

func TestInputMayWaitTwiceRunning(t *testing.T) {
	thorough(t)
	j := newJob(t, fill)
	j.leaveWaiting()
	j.run("--stop-after", "fill").Exits(16)
	j.Write("in/c.txt", records(131, 140))
	j.run().Exits(16).Says("c.txt")
	j.run().Exits(0)
	j.hasItems(140)
	j.run().Exits(8).Says("--again")
}

func TestWaitingInputIsRefusedWhereEitherAnswerCouldBeWrong(t *testing.T) {
	thorough(t)
	t.Parallel()
	t.Run("a staging table", func(t *testing.T) {
		j := newJob(t, sqlStep("clear", "TRUNCATE items;"), fill, sqlStep("post", "INSERT INTO posted TABLE items;"))
		j.db.Exec("CREATE TABLE posted (LIKE items)")
		j.leaveWaiting()
		j.run().Exits(8).Says("a.txt", "move away", "--again")
		must(t, os.Remove(j.Path("in/a.txt")))
		j.run().Exits(0)
		j.expect("SELECT count(*), count(DISTINCT n) FROM posted", "130|130")
	})
	t.Run("a partial delete", func(t *testing.T) {
		j := newJob(t, sqlStep("clear", "DELETE FROM items WHERE n > 0;"), fill)
		j.run("--stop-after", "fill").Exits(16)
		j.db.Exec("INSERT INTO items VALUES (0)")
		j.Write("in/b.txt", records(101, 130))
		j.run().Exits(16)
		j.run().Exits(8).Says("deleted rows", "--again")
		j.run("--again").Exits(0)
		j.expect("SELECT count(*), count(DISTINCT n) FROM items", "131|131")
	})
}

func TestLoadingTwiceIsRefusedUnlessMeant(t *testing.T) {
	thorough(t)
	j := newJob(t, fill)
	j.run().Exits(0)
	j.Write("in/a.txt", records(1, 100))
	j.run().Exits(8).Says("the very same input", "items", "--again")
	j.hasItems(100)
	j.killAt(51, "--again")
	j.run().Exits(0)
	j.expect("SELECT count(*) FROM items", "200")
	j.db.Exec("TRUNCATE items")
	j.run().Exits(0)
	j.Write("in/a.txt", records(101, 200))
	j.run().Exits(0)
	j.hasItems(200)
}

func TestANewFileDoesNotHideOneThatWasLoaded(t *testing.T) {
	j := newJob(t, dataStep("fill", "INSERT INTO audit VALUES (:note, :n);", "'part*.txt'"))
	j.Write("part1.txt", records(1, 3))
	j.run().Exits(0)
	j.Write("part2.txt", records(4, 6))
	j.run().Exits(0).Says("Passing over part1.txt")
	j.Write("part1.txt", records(1, 3))
	j.run().Exits(8).Says("part1.txt", "--again")
	j.Write("part1.txt", records(7, 9))
	j.run().Exits(0)
	j.expect("SELECT count(*) FROM audit", "9")
}

func TestLoadingTwiceIsRefusedBeforeTheFirstStep(t *testing.T) {
	j := newJob(t, dataStep("first", "INSERT INTO audit VALUES (:note, :n);", "'first.txt'"), fill)
	j.Write("first.txt", records(1, 3))
	j.run().Exits(0)
	j.Write("first.txt", records(4, 6))
	j.refuses(nil, "step fill", "--again")
}

func TestTheSameInputIsAcceptedWhereItCannotBeAMistake(t *testing.T) {
	thorough(t)
	t.Parallel()
	for name, steps := range map[string][]string{
		"after statements": {sqlStep("clear", "DELETE FROM items WHERE n > 0;"), fill},
		"after a delete":   {dataStep("clear", "DELETE FROM items WHERE n = :n;", "@Input"), fill},
		"as an update":     {strings.Replace(fill, "INSERT INTO items VALUES (:n, :note)", "UPDATE items SET note = :note WHERE n = :n", 1)},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, steps...)
			j.db.Exec("INSERT INTO items SELECT generate_series(1, 100)")
			j.run().Exits(0)
			j.run().Exits(0)
			j.hasItems(100)
		})
	}
}

func TestARecoveryIDLoadsOnceAndRepeatsItsExitCode(t *testing.T) {
	j := newJob(t)
	j.Write("in/a.txt", records(1, 100)+"bad|record\n")
	j.killAt(51, "--recovery-id", "monday")
	j.refuses([]string{"--recovery-id", "tuesday"}, `"monday"`, abandonHint)
	j.run("--recovery-id", "monday").Exits(4)
	j.run("--recovery-id", "monday").Exits(4).Says("has finished before")
	j.isFinished(100)
	j.StateDir = t.TempDir()
	j.run("--recovery-id", "monday").Exits(4).Says("has finished before")
	j.hasItems(100)
}
