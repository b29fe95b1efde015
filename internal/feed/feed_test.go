package feed_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"loader/checkpoint"
	"loader/internal/record"
	"loader/operators"
)

var ab = []string{"a", "b"}

func put(name, content string) { check(os.WriteFile(name, []byte(content), 0o600)) }

// watched calls a function each time that an input is about to be opened.
type watched struct {
	operators.Producer
	opening func(name string)
}

func (w watched) Open(ctx context.Context, name string) (operators.Stream, error) {
	w.opening(name)
	return w.Producer.Open(ctx, name)
}

func TestFileWrittenToWhileItIsReadFails(t *testing.T) {
	const line = "1|aaaaaaaaaaaaa\n"
	const lines = 2 * record.SampleBytes / len(line) // so that the first read does not take it all
	whole := strings.Repeat(line, lines)
	for name, c := range map[string]struct {
		now     string
		records int // 0 if it fails
	}{
		"rewritten":             {now: strings.ReplaceAll(whole, "a", "b")},
		"cut short":             {now: line},
		"half a record added":   {now: whole + "2|b"},
		"whole records added":   {now: whole + line, records: lines + 1},
		"written with the same": {now: whole, records: lines},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			put("in", whole)
			records := 0
			f := must(newJob(reader(ab, "FileName=in")).survey(checkpoint.Cursor{}))
			err := run(t.Context(), f, []operators.Intake{{Bytes: 32}}, func(_ int, block *operators.Block) {
				if records == 0 {
					// Emptying it first would let the read, which goes on, meet an end that is neither version's.
					w := must(os.OpenFile("in", os.O_WRONLY, 0))
					must(w.WriteString(c.now))
					check(errors.Join(w.Truncate(int64(len(c.now))), w.Close()))
					check(os.Chtimes("in", time.Time{}, time.Unix(1, 0)))
				}
				records += block.Records
			})
			if c.records == 0 && (err == nil || !strings.Contains(err.Error(), "changed while")) || c.records > 0 && (err != nil || records != c.records) {
				t.Errorf("got %d records and %v", records, err)
			}
		})
	}
}

func TestArchiverWaitsForAResumedCutter(t *testing.T) {
	t.Chdir(t.TempDir())
	put("in", "1|a\n")
	source := reader(ab, "FileName=in", "ArchiveDirectoryPath=done")
	j := newJob(source)
	_, end, err := j.drain(checkpoint.Cursor{})
	check(err)

	f := must(j.survey(end))
	stop, stopped := make(chan struct{}), make(chan error)
	go func() { stopped <- f.KeepArchiving(t.Context(), stop) }()
	f.Committed(end)
	source.Producer = watched{source.Producer, func(string) { time.Sleep(20 * time.Millisecond) }} // a head start for the archiver
	if err := run(t.Context(), f, []operators.Intake{{From: end}}, func(int, *operators.Block) {}); err != nil {
		t.Fatal(err)
	}
	for !j.known()[0].Moved {
		time.Sleep(time.Millisecond)
	}
	close(stop)
	check(<-stopped)
	if place := j.known()[0].Archive; place != "done/in" {
		t.Errorf("the journal has the file at %q", place)
	}
}

func TestFileThatAPredecessorArchivesLateIsFollowed(t *testing.T) {
	t.Chdir(t.TempDir())
	put("in", "1|a\n")
	j := newJob(reader(ab, "FileName=in", "ArchiveDirectoryPath=done"))
	_, end, err := j.drain(checkpoint.Cursor{})
	check(err)
	first := must(j.survey(end))
	entry := j.known()[0]
	entry.Archive = "done"
	check(first.Note(t.Context(), []checkpoint.Input{entry}))

	second := must(j.survey(end))
	check(os.Rename("in", "done"))
	check(run(t.Context(), second, []operators.Intake{{From: end}}, func(_ int, block *operators.Block) {
		if block.Records > 0 {
			t.Errorf("read %q again", raw(block))
		}
	}))
	check(second.Archive(t.Context(), end))
	if !j.known()[0].Moved {
		t.Error("the journal does not have the move")
	}
}

func TestConsumedFileMayGoAfterTheSurvey(t *testing.T) {
	t.Chdir(t.TempDir())
	put("in", "1|a\n")
	j := newJob(reader(ab, "FileName=in", "ArchiveDirectoryPath=done"))
	_, end, err := j.drain(checkpoint.Cursor{})
	check(err)
	f := must(j.survey(end))
	check(os.Remove("in"))
	if err := run(t.Context(), f, []operators.Intake{{From: end}}, func(int, *operators.Block) {}); err != nil {
		t.Error(err)
	}
}

func TestLostCommitsAreReadAgainFromTheArchive(t *testing.T) {
	t.Chdir(t.TempDir())
	put("1.txt", "1|a\n")
	put("2.txt", "2|b\n")
	j := newJob(reader(ab, "FileName=*.txt", "ArchiveDirectoryPath=done"))
	_, end, err := j.drain(checkpoint.Cursor{})
	check(err)
	check(must(j.survey(end)).Archive(t.Context(), end))
	put("2.txt", "3|c\n")
	if got, _, err := j.drain(checkpoint.Cursor{}); err != nil || !slices.Equal(got, []string{"1|a", "2|b", "3|c"}) {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestFileThatOvertakesWaitingOnesIsNotLate(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"1", "3"} {
		put(name, name+"|a\n")
	}
	source := reader(ab, "FileName=*", "VigilWaitTime=1ms", "VigilSettleTime=0")
	f := must(newJob(source).survey(checkpoint.Cursor{}))
	var opened []string
	ctx, cancel := context.WithCancel(t.Context())
	source.Producer = watched{source.Producer, func(name string) {
		if opened = append(opened, name); len(opened) == 1 {
			put(".2", "2|a\n")
			check(os.Rename(".2", "2"))
			for total := int64(0); total < 12; total, _ = f.Progress() {
				time.Sleep(time.Millisecond)
			}
		}
	}}
	var got []string
	err := run(ctx, f, []operators.Intake{{Ordered: true}}, func(_ int, block *operators.Block) {
		if got = append(got, raw(block)...); len(got) == 3 {
			cancel()
		}
	})
	cancel()
	if !slices.Equal(got, []string{"1|a", "2|a", "3|a"}) {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestFilesThatAreGoneCostOneReadOfEachNewOne(t *testing.T) {
	t.Chdir(t.TempDir())
	const files = 100
	for i := range files {
		put(fmt.Sprintf("a%03d", i), fmt.Sprintf("%03d|a\n", i))
	}
	source := reader(ab, "FileName=*")
	j := newJob(source)
	_, end, err := j.drain(checkpoint.Cursor{})
	check(err)
	for i := range files {
		check(os.Remove(fmt.Sprintf("a%03d", i)))
		put(fmt.Sprintf("b%03d", i), fmt.Sprintf("%03d|b\n", i))
	}
	var opens atomic.Int32
	source.Producer = watched{source.Producer, func(string) { opens.Add(1) }}
	if must(j.survey(end)); opens.Load() > files {
		t.Errorf("the survey opened files %d times", opens.Load())
	}
	if got, _, err := j.drain(end); err != nil || len(got) != files {
		t.Errorf("got %d records and %v", len(got), err)
	}
}

func TestBlocksAfterALongRecordKeepTheirSize(t *testing.T) {
	t.Chdir(t.TempDir())
	put("in", "1|"+strings.Repeat("x", 5000)+"\n"+strings.Repeat("2|b\n", 2000))
	f := must(newJob(reader(ab, "FileName=in")).survey(checkpoint.Cursor{}))
	var before int64
	check(run(t.Context(), f, []operators.Intake{{Bytes: 100}}, func(_ int, block *operators.Block) {
		if size := block.End.Offset - before; size > 100 && block.Records > 1 {
			t.Errorf("a block has %d records in %d bytes", block.Records, size)
		}
		before = block.End.Offset
	}))
}

func TestTrustNeverPutsTargetsOutOfStep(t *testing.T) {
	t.Chdir(t.TempDir())
	put("1", "1|a\n")
	put("2", "2|b\n")
	j := newJob(reader(ab, "FileName=*"))
	_, end, err := j.drain(checkpoint.Cursor{})
	check(err)
	put("1", "0|z\n1|a\n")
	j.trust = true
	err = run(t.Context(), must(j.survey(end)), []operators.Intake{{}, {From: end}}, func(outlet int, block *operators.Block) {
		if outlet == 1 && block.Records > 0 {
			t.Errorf("the faster target got %q again", raw(block))
		}
	})
	if err == nil || !strings.Contains(err.Error(), "another target") {
		t.Errorf("got %v", err)
	}
}

func TestPipeIsReadAgainFromAnyCommittedCursor(t *testing.T) {
	t.Chdir(t.TempDir())
	const records = 8000 // several of the tape's chunks
	put("in", "a,b\n"+strings.Repeat("1,"+strings.Repeat("x", 97)+"\n", records))
	source := reader(ab, "FileName=in", "Format=CSV")
	opens := 0
	source.Producer = watched{piped{Producer: source.Producer}, func(string) { opens++ }}
	j := newJob(source)
	defer j.memory.Close()
	// Each stint reads to the end, and commits only its first block.
	var from checkpoint.Cursor
	for !from.AtEnd {
		f, start := must(j.survey(from)), from
		f.Committed(from)
		got := start.Total
		check(run(t.Context(), f, []operators.Intake{{From: start, Records: 1500}}, func(_ int, block *operators.Block) {
			if got += int64(len(raw(block))); from == start {
				from = block.End
			}
		}))
		if got != records {
			t.Fatalf("from record %d, the stint ended at %d", start.Total, got)
		}
	}
	if opens != 1 {
		t.Errorf("the pipe was opened %d times", opens)
	}
}

// The place was noted, and another step took it before the move.
func TestAPlaceInTheArchiveThatIsTakenIsGivenUp(t *testing.T) {
	t.Chdir(t.TempDir())
	check(os.WriteFile("a", []byte("1\n"), 0o600))
	j := newJob(reader([]string{"n"}, "FileName=a", "ArchiveDirectoryPath=done"))
	_, end, err := j.drain(checkpoint.Cursor{})
	check(err)
	j.inputs["step"][0].Archive = "done/a"
	check(os.Mkdir("done", 0o700))
	check(os.WriteFile("done/a", []byte("other\n"), 0o600))
	check(must(j.survey(end)).Archive(t.Context(), end))
	if got := string(must(os.ReadFile("done/a"))) + string(must(os.ReadFile("done/a.1"))); got != "other\n1\n" || j.known()[0].Archive != "done/a.1" {
		t.Errorf("the archive holds %q, and the journal says %+v", got, j.known()[0])
	}
}
