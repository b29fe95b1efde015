package files_test

import (
	"fmt"
	"os"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"loader/internal/loadertest"
)

const (
	keyed    = "id int PRIMARY KEY, name text"
	archived = "FileName = 'in/*', ArchiveDirectoryPath = 'done'"
	scanned  = archived + ", VigilWaitTime = '20ms', VigilSettleTime = '0'"
)

func (d *desk) awaitArchive(p *loadertest.Process, names string) {
	d.T.Helper()
	p.Await("the archive held "+names, func() bool { return d.files("done") == names })
}

func (d *desk) terminate(p *loadertest.Process) {
	d.T.Helper()
	d.Run("terminate", "job").Exits(0)
	p.Exits(16)
}

func TestScanTakesFilesInOrderAndThoseThatCameWhileItWasDown(t *testing.T) {
	d := newDesk(t, keyed)
	d.script("('UPDATE t SET name = name || :name WHERE id = :id;', 'INSERT INTO t VALUES (:id, :name);') INSERT FOR MISSING UPDATE ROWS", stream, from(scanned))
	p := d.Start(job()...).AwaitOutput("Starting step")
	d.deliver("in/1", "1|a\n")
	d.awaitArchive(p, "1")
	d.deliver("in/2", "")
	d.deliver("in/3.gz", pack(".gz", "1|b\n"))
	d.awaitArchive(p, "1 2 3.gz")
	d.terminate(p)
	d.deliver("in/5", "1|d\n")
	d.deliver("in/4", "1|c")
	p = d.Start(job()...)
	d.awaitArchive(p, "1 2 3.gz 4 5")
	p.Kill()
	d.deliver("in/6", "1|e\n")
	d.awaitArchive(d.Start(job()...), "1 2 3.gz 4 5 6")
	d.holds("1|abcde")
}

func TestScanEndsOnTimeWithWhatWasThere(t *testing.T) {
	d := newDesk(t, pair)
	d.reads(stream, "", archived+", VigilElapsedTime = '1ms', VigilSettleTime = '50ms', VigilMaxFiles = 2")
	d.run().Exits(0)
	for id := 1; id <= 5; id++ {
		d.Write(fmt.Sprint("in/", id), lines(id, id))
	}
	d.run().Exits(0)
	d.holds(rows(1, 5))
	d.expect("the archive holds", d.files("done"), "1 2 3 4 5")
}

func TestFailingFileHoldsBackOnlyTheLaterOnes(t *testing.T) {
	each(t, map[string][2]string{
		"damaged":       {"in/2.gz", pack(".gz", "id|name\n"+lines(2, 2)+"T|1\n")[:40]},
		"wrong header":  {"in/2", "id|nme\n" + lines(2, 2) + "T|1\n"},
		"wrong trailer": {"in/2", "id|name\n2|wrong\nT|2\n"},
	}, func(t *testing.T, c [2]string) {
		d, name := newDesk(t, pair), c[0]
		file := func(id int) string { return "id|name\n" + lines(id, id) + "T|1\n" }
		d.Write("in/1", file(1))
		d.Write(name, c[1])
		d.Write("in/3", file(3))
		d.reads(stream, "", scanned+", Format = 'CSV', TrailerCountField = 2")
		d.run().Exits(12).Says(name)
		d.holds(rows(1, 1))
		d.Write(name, pack(name, file(2)))
		d.awaitArchive(d.Start(job()...), "1 "+name[3:]+" 3")
		d.holds(rows(1, 3))
	})
}

func TestAllBadFileDoesNotEndAScan(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("in/1", strings.Repeat("rubbish\n", 1100))
	d.reads(bulk, "", scanned+", RecordErrorFileName = 'bad.txt'")
	p := d.Start(job()...)
	d.awaitArchive(p, "1")
	d.deliver("in/2", lines(1, 2))
	d.awaitArchive(p, "1 2")
	d.terminate(p)
	d.holds(rows(1, 2))
	d.expect("the rejects", d.db.Text("SELECT count(*) FROM t_et"), "1100")
	d.expect("the record error file holds", d.Read("bad.txt"), d.Read("done/1"))
}

func TestLateFileStopsKeyedDMLUntilItIsAccepted(t *testing.T) {
	d := newDesk(t, keyed)
	d.Write("in/2", "1|new\n")
	d.script("$UPSERT", stream, from(scanned))
	p := d.Start(job()...)
	d.awaitArchive(p, "2")
	d.deliver("in/1", "1|old\n")
	p.Exits(8).Says("in/1 is late", "in/2", "AcceptLateFiles")
	d.deliver("in/3", "2|b\n")
	d.run().Exits(8).Says("in/1 is late")
	d.holds("1|new")
	d.script("$UPSERT", stream, from(scanned+", AcceptLateFiles = 'Yes'"))
	d.awaitArchive(d.Start(job()...), "1 2 3")
	d.holds("1|old; 2|b")
}

func TestLateFileIsJustLoadedByPlainInserts(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("in/2", lines(2, 2))
	d.reads(stream, "", scanned)
	p := d.Start(job()...)
	d.awaitArchive(p, "2")
	d.deliver("in/1", lines(1, 1))
	d.awaitRows(p, rows(1, 2))
}

func TestLateFileIsNoticedByTheNextRun(t *testing.T) {
	d := newDesk(t, keyed)
	d.script("$UPSERT", bulk, from(archived))
	for _, name := range []string{"old", "new"} { // names that come together each time are not late
		d.Write("in/east", "1|"+name+"\n")
		d.Write("in/west", "1|"+name+"er\n")
		d.run().Exits(0)
	}
	for _, late := range []string{"in/north", "in/east"} {
		d.Write(late, "1|stale\n")
		d.run().Exits(8).Says(late + " is late")
		d.remove(late)
	}
	d.holds("1|newer")
}

func TestLateFileIsNoticedInAListOfNames(t *testing.T) {
	d := newDesk(t, keyed)
	d.Write("1.csv", "id,name\n1,old\n")
	d.Write("2.csv", "id,name\n1,new\n")
	d.Write("3.csv", "wrong\n")
	d.load("2.csv", "3.csv", "--upsert").Exits(12)
	d.Write("3.csv", "id,name\n2,b\n")
	d.load("1.csv", "2.csv", "3.csv", "--upsert").Exits(8).Says("1.csv is late")
	d.load("2.csv", "3.csv", "--upsert").Exits(0)
	d.holds("1|new; 2|b")
}

func TestFilesMayApplyInOrderOfTime(t *testing.T) {
	d := newDesk(t, keyed)
	deliver := func(name, content string, age time.Duration) {
		d.Write("dated", content)
		loadertest.Must(t, os.Chtimes(d.Path("dated"), time.Time{}, time.Now().Add(-age)))
		d.rename("dated", name)
	}
	d.Write("in/a", "1|newest\n")
	deliver("in/b", "1|older\n", time.Hour)
	d.script("$UPSERT", stream, from(scanned+", VigilSortField = 'Time'"))
	p := d.Start(job()...)
	d.awaitArchive(p, "a b")
	deliver("in/c", "1|oldest\n", 2*time.Hour)
	p.Exits(8).Says("in/c is late")
	d.holds("1|newest")
}

func TestScansOfTwoSourcesInterleave(t *testing.T) {
	d := newDesk(t, keyed)
	d.script("$UPSERT", stream, from(scanned+", SkipRows = 1")+" UNION ALL "+from(strings.Replace(scanned, "in/", "other/", 1)+", SkipRows = 1"))
	p := d.Start(job()...)
	for i, name := range []string{"other/1", "in/2", "other/3", "in/4"} {
		title := map[bool]string{true: "title\n"}[i < 2]
		d.deliver(name, title+lines(i+1, i+1))
		d.awaitRows(p, rows(1, i+1))
	}
}

func TestUnsettledFileWaitsAndHoldsBackTheRest(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("in/1", "1|n")
	d.Write("in/2", lines(2, 2))
	d.reads(stream, "", archived+", VigilWaitTime = '20ms', VigilSettleTime = '1h'")
	p := d.Start(job()...).AwaitOutput("Starting step")
	d.appendTo("in/1", "1\n")
	p.Await("it saw the file grow", func() bool { return d.Status("job").Steps[0].Backlog == int64(len(lines(1, 2))) })
	d.terminate(p)
	d.holds("")
	d.reads(stream, "", scanned)
	d.awaitRows(d.Start(job()...), rows(1, 2))
}

func TestFileThatChangedIsNotArchived(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("in/1", lines(1, 2))
	d.reads(stream, "", archived)
	b := d.brakeAt(2)
	p := b.await(d.Start(job()...))
	d.appendTo("in/1", lines(3, 3))
	b.release()
	p.Exits(12).Says("in/1 changed after it was read")
	d.expect("the archive holds", d.files("done"), "")
	d.run().Exits(0)
	d.holds(rows(1, 3))
	d.expect("the archived file holds", d.Read("done/1"), lines(1, 3))
}

func TestNewFileUnderAnArchivedNameLoadsUnlessItIsTheSame(t *testing.T) {
	d := newDesk(t, pair)
	d.reads(stream, "", scanned)
	d.Write("in/a.txt", lines(1, 1))
	p := d.Start(job()...)
	d.awaitArchive(p, "a.txt")
	d.deliver("in/a.txt", lines(2, 2))
	d.awaitArchive(p, "a.1.txt a.txt")
	d.terminate(p)
	d.deliver("in/a.txt", lines(2, 2))
	d.awaitArchive(d.Start(job()...), "a.1.txt a.2.txt a.txt")
	d.holds(rows(1, 2))
	d.expect("the first file holds", d.Read("done/a.txt"), lines(1, 1))
}

func TestNewFileUnderTheNameOfOneThatVanishedIsNew(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("in/a", lines(1, 1))
	d.reads(stream, "", scanned)
	b := d.brakeAt(1)
	p := b.await(d.Start(job()...))
	d.remove("in/a")
	b.release()
	d.deliver("in/b", lines(2, 2))
	d.awaitArchive(p, "b")
	d.terminate(p)
	d.deliver("in/a", lines(3, 3))
	d.awaitRows(d.Start(job()...), rows(1, 3))
}

func TestCrashAroundArchivingNeitherReloadsNorLoses(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a second build and many runs")
	}
	d := newDesk(t, pair)
	d.Faults = true
	d.reads(stream, "", archived)
	env, crashes := d.Env, ""
	runs := 0
	// crashAt checks a crash and its restart, and reports whether a file had moved by then.
	crashAt := func(point int) bool {
		d.db.Exec("TRUNCATE t")
		loadertest.Must(t, os.RemoveAll(d.Path("done")))
		d.Write("in/a", lines(1, 2))
		d.Write("in/b", lines(3, 3))
		runs++
		d.Env = append(slices.Clone(env), fmt.Sprint("LOADER_CRASH_AT=", point))
		crashes += d.run("--recovery-id", fmt.Sprint(runs)).Output()
		d.Env = env
		moved := d.files("done")
		if strings.Contains(moved, "b") && d.table() != rows(1, 3) || moved != "" && d.table() == "" {
			t.Fatalf("%s was archived while the table held %s", moved, d.table())
		}
		d.run("--recovery-id", fmt.Sprint(runs)).Exits(0)
		d.holds(rows(1, 3))
		d.expect("the folders hold", d.files("in")+"/"+d.files("done"), "/a b")
		return moved != ""
	}
	// Other writes go on beside the move, so its number varies a little.
	move := sort.Search(256, crashAt)
	for point := move - 4; point < move+5; point++ {
		crashAt(point)
	}
	for _, side := range []string{"before archive input", "after archive input"} {
		for try := 0; !strings.Contains(crashes, side); try++ {
			if crashAt(move - 8 + try%16); try == 100 {
				t.Fatalf("no crash came %s", side)
			}
		}
	}
}
