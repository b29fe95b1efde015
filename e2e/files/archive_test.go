package files_test

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"loader/internal/loadertest"
)

func TestAFileIsNotTakenWhileItIsBeingWritten(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a file is open for writing")
	}
	each(t, map[string][2]string{
		"in mid-record, to be archived":   {archived, "2|n"},
		"between records, to be archived": {archived, "2|n2\n"},
		"in mid-record, to stay":          {"FileName = 'in/*'", "2|n"},
		"by a scan":                       {scanned + ", VigilElapsedTime = '1h'", "2|n2\n"},
	}, func(t *testing.T, c [2]string) {
		d := newDesk(t, pair)
		d.Write("in/1", lines(1, 1))
		d.reads(stream, "", c[0])
		d.Binary()
		writer := must(os.Create(d.Path("in/2")))
		write(t, writer, c[1])
		loadertest.Must(t, os.Chtimes(d.Path("in/2"), time.Time{}, time.Now().Add(-time.Hour)))
		p := d.Start(job()...).AwaitOutput("Waiting for in/2")
		write(t, writer, lines(2, 3)[len(c[1]):])
		loadertest.Must(t, writer.Close())
		d.awaitRows(p, rows(1, 3))
	})
}

func TestTheHistoryIsAskedOnceAFileIsWhole(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a file is open for writing")
	}
	d := newDesk(t, pair)
	d.Write("in/1", lines(1, 2))
	d.reads(stream, "", archived)
	d.run().Exits(0)
	writer := must(os.Create(d.Path("in/1")))
	p := d.Start(job()...).AwaitOutput("Waiting for in/1")
	write(t, writer, lines(1, 2))
	loadertest.Must(t, writer.Close())
	p.Exits(8).Says("already has in/1")
}

func TestAFileThatIsOpenedAfterItWasReadIsNotArchived(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a file is open for writing")
	}
	d := newDesk(t, pair)
	d.Write("in/1", lines(1, 2))
	d.reads(stream, "", archived)
	b := d.brakeAt(2)
	p := b.await(d.Start(job()...))
	writer := must(os.OpenFile(d.Path("in/1"), os.O_WRONLY|os.O_APPEND, 0))
	b.release()
	p.Exits(12).Says("in/1 is still being written")
	write(t, writer, lines(3, 3))
	loadertest.Must(t, writer.Close())
	d.run().Exits(0)
	d.holds(rows(1, 3))
	d.expect("the archive holds", d.Read("done/1"), lines(1, 3))
}

func TestParallelStepsShareAnArchive(t *testing.T) {
	d := newDesk(t, pair)
	const files = 200
	var steps string
	for i, folder := range []string{"x", "y"} {
		for n := 1; n <= files; n++ {
			d.Write(fmt.Sprint(folder, "/", n), lines(i*files+n, i*files+n))
		}
		steps += fmt.Sprintf("STEP %s (APPLY $INSERT TO OPERATOR (%s) %s;);", folder, bulk, from("FileName = '"+folder+"/*', ArchiveDirectoryPath = 'done'"))
	}
	d.Write("job.tpt", "DEFINE JOB job (PARALLEL ("+steps+"););")
	d.run().Exits(0)
	d.holds(rows(1, 2*files))
	d.expect("the files that are left and archived", fmt.Sprint(d.files("[xy]"), len(must(os.ReadDir(d.Path("done"))))), fmt.Sprint(2*files))
}

func TestNamesakesInTwoDatabasesShareAnArchive(t *testing.T) {
	archive := t.TempDir()
	first, second := newDesk(t, pair), anotherDesk(t, pair)
	for i, d := range []*desk{first, second} {
		d.Write("in/1", lines(i, i))
		d.reads(stream, "", "FileName = 'in/*', ArchiveDirectoryPath = '"+archive+"'")
	}
	first.run("--store", "postgres://", "--stop-after", "load").Exits(16)
	second.run("--store", "postgres://").Exits(0)
	second.holds(rows(1, 1))
}
