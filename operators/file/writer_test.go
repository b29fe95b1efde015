package file

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loader/checkpoint"
	"loader/internal/record"
	"loader/operators"
)

var errCrash = errors.New("crash")

// job drives a consumer as the runner does, and is its journal.
type job struct {
	t        *testing.T
	config   operators.Config
	step     string
	input    string
	guard    operators.Guard
	endless  bool
	position *checkpoint.Position
	// crashAt counts down the instants just before and just after a position is stored.
	crashAt int
	log     strings.Builder
}

func newJob(t *testing.T, input string, attrs ...string) *job {
	t.Helper()
	return &job{t: t, config: configure(t, Specs()[1], attrs...), input: input}
}

func (j *job) Phase(string)   {}
func (j *job) Waiting(string) {}

func (j *job) Committed(_ context.Context, _ int, position checkpoint.Position) error {
	if j.crashAt--; j.crashAt == 0 {
		return errCrash
	}
	j.position = &position
	if j.crashAt--; j.crashAt == 0 {
		return errCrash
	}
	return nil
}

// skipMarked filters the rows whose first field is "skip".
type skipMarked struct{}

func (skipMarked) Shape(row *operators.Row) {
	if string(row.Fields[0]) == "skip" {
		row.Routes[0] = operators.Filtered
	}
}

func (j *job) open() operators.Consumer {
	return must(j.config.Spec.OpenConsumer(j.t.Context(), operators.Sink{
		Run: operators.Run{Job: "job", Mask: strings.Clone, Log: slog.New(slog.NewTextHandler(&j.log, nil))}, Step: j.step, Guard: j.guard, Report: j, Endless: j.endless,
		Targets: []operators.Target{{Config: j.config, Position: j.position}},
	}))
}

// feed gives the consumer the rest of the input, with a checkpoint after every three records.
func (j *job) feed(c operators.Consumer) error {
	intake, err := c.Start(j.t.Context(), twoColumns)
	format := must(record.New(twoColumns, record.Options{Kind: record.Delimited, Delimiter: ",", Excess: record.ExcessFlagged}))
	layout, _, _ := format.Begin(nil, true, true)
	shape := &operators.Shape{Columns: twoColumns, NewShaper: func() operators.Shaper { return skipMarked{} }}
	for at := intake.From; err == nil && int(at.Offset) < len(j.input); {
		data := []byte(j.input[at.Offset:])
		extent := must(layout.Cut(data, true, 3))
		part := operators.Part{Layout: layout, Data: data[:extent.Bytes], Records: extent.Records, Start: at}
		at = operators.Advance(at, data, extent)
		blocks := make(chan *operators.Block, 1)
		blocks <- &operators.Block{Shape: shape, Parts: []operators.Part{part}, End: at, Records: extent.Records, Targets: 1, Release: func() {}}
		close(blocks)
		err = c.Consume(j.t.Context(), blocks)
	}
	return err
}

func (j *job) run() error {
	c := j.open()
	defer c.Close()
	if err := j.feed(c); err != nil {
		return err
	}
	return c.Finish(j.t.Context())
}

// interrupt consumes the input and stops before Finish.
func (j *job) interrupt() {
	c := j.open()
	check(j.feed(c))
	check(c.Close())
}

func (j *job) counts() string {
	c := j.position.Counts
	return fmt.Sprintf("%d=%d+%d+%d", c.Read, c.Applied, c.Filtered, c.Rejected)
}

func unpackedContent(t *testing.T, name string) string {
	t.Helper()
	text, err := content(t.Context(), reader(t), name)
	if err != nil {
		return err.Error()
	}
	return text
}

func drafts() []string { return must(filepath.Glob(".*" + unfinishedSuffix)) }

const mixed = "1,x\nskip,y\nbad\n2,\"a,b\"\n3,\n,\"\"\n\"worse\"!,z\n4,z,extra\n"

// sweepCrashes crashes before and after each position is stored, and resubmits.
func sweepCrashes(t *testing.T, prepare func() *job, verify func(j *job, finished bool)) {
	t.Helper()
	for n := 1; ; n++ {
		j := prepare()
		j.crashAt = n
		err := j.run()
		if err != nil && !errors.Is(err, errCrash) {
			t.Fatal(err)
		}
		verify(j, false)
		j.crashAt = 0
		for range 2 {
			check(j.run())
			if verify(j, true); len(drafts()) > 0 || !j.position.Ended {
				t.Fatalf("crash %d leaves %q, at %+v", n, drafts(), j.position)
			}
		}
		if err == nil {
			return
		}
	}
}

func TestWriterResumesExactly(t *testing.T) {
	const records = "1,x\n2,\"a,b\"\n3,\n,\"\"\n4,z\n"
	for _, e := range []struct{ name, mode, before, want string }{
		{"out.csv", "Write", "old\n", "a,b\n" + records},
		{"out.csv.zst", "Write", "", "a,b\n" + records},
		{"out.csv", "WriteAppend", "a,b\r\n0,w", "a,b\r\n0,w\n" + records},
		{"out.csv.gz", "WriteAppend", gzipOf("a,b\n0,w\n"), "a,b\n0,w\n" + records},
	} {
		t.Run(e.name+e.mode, func(t *testing.T) {
			sweepCrashes(t, func() *job {
				inFolder(t, e.name+"="+e.before)
				return newJob(t, mixed, "FileName="+e.name, "Format=CSV", "OpenMode="+e.mode)
			}, func(j *job, finished bool) {
				if !finished && string(must(os.ReadFile(e.name))) == e.before {
					return
				}
				got, rejects := unpackedContent(t, e.name), unpackedContent(t, e.name+rejectsSuffix)
				if got != e.want || rejects != "bad\n\"worse\"!,z\n" || j.counts() != "8=5+1+2" {
					t.Fatalf("wrote %q, rejected %q, counted %s", got, rejects, j.counts())
				}
				if mode := must(os.Stat(e.name)).Mode(); mode != 0o600 {
					t.Fatalf("a private file became %v", mode)
				}
			})
		})
	}
}

func TestErrorFileGetsEachRecordOnce(t *testing.T) {
	for _, endless := range []bool{false, true} {
		sweepCrashes(t, func() *job {
			inFolder(t, "errors=earlier\n")
			j := newJob(t, mixed)
			j.config, j.endless = *reader(t, "RecordErrorFileName=errors").Policy().ErrorFile, endless
			return j
		}, func(j *job, finished bool) {
			if got := unpackedContent(t, "errors"); finished && (got != "earlier\nbad\n\"worse\"!,z\n4,z,extra\n" || j.counts() != "8=0+8+0") {
				t.Fatalf("collected %q, counted %s", got, j.counts())
			}
		})
	}
}

func TestEmptyOutput(t *testing.T) {
	inFolder(t, "out.gz.rejects=stale")
	for _, name := range []string{"out.gz", "new/out.zst", "out"} {
		check(newJob(t, "", "FileName="+name).run())
		if got := unpackedContent(t, name); got != "" {
			t.Errorf("%s: %s", name, got)
		}
	}
	if _, err := os.Stat("out.gz.rejects"); err == nil {
		t.Error("an earlier file's rejects are still there")
	}
}

func TestDamagedDraftIsRefused(t *testing.T) {
	for says, damage := range map[string]func(*job){
		"is gone":      func(*job) { check(os.Remove(drafts()[0])) },
		"fewer than":   func(*job) { check(os.Truncate(drafts()[0], 1)) },
		"newer loader": func(j *job) { j.position.Detail = []byte(`{"format":2}`) },
	} {
		inFolder(t, "out=an earlier file")
		j := newJob(t, "1,x\n", "FileName=out")
		j.interrupt()
		damage(j)
		err := j.run()
		if _, refused := errors.AsType[*operators.Refusal](err); !refused {
			t.Errorf("%v is no refusal", err)
		}
		wantError(t, err, says)
	}
}

func TestUnfinishedWorkIsRemoved(t *testing.T) {
	inFolder(t)
	j := newJob(t, "1,x\nbad\n", "FileName=out")
	j.interrupt()
	check(j.open().(operators.Discarder).Discard(t.Context()))
	if got := tree(); got != "" {
		t.Errorf("Discard leaves %s", got)
	}
	j.position = nil
	j.interrupt()
	j.position, j.input = nil, "2,y\n"
	if check(j.run()); tree() != "out=2|y\n" {
		t.Errorf("starting afresh leaves %s", tree())
	}
}

func TestInputGrowsAfterPublishing(t *testing.T) {
	inFolder(t)
	j := newJob(t, "1,x\n", "FileName=out", "Format=CSV")
	check(j.run())
	j.input += "2,y\n"
	if check(j.run()); tree() != "out=a,b\n1,x\n2,y\n" {
		t.Errorf("the files are %s", tree())
	}
}

func TestStepsAddToOneFile(t *testing.T) {
	inFolder(t)
	first, second := newJob(t, "1,x\n", "FileName=out", "Format=CSV", "OpenMode=WriteAppend"), newJob(t, "2,y\n")
	second.config, second.step = first.config, "second"
	first.interrupt()
	check(second.run())
	if check(first.run()); tree() != "out=a,b\n2,y\n1,x\n" {
		t.Errorf("the files are %s", tree())
	}
	wantError(t, newJob(t, "", "FileName=out", "Format=CSV", "OpenMode=WriteAppend", "TextDelimiter=;").run(), "header")
	wantError(t, newJob(t, "", "FileName=.").run(), "only a plain file")
}

func TestFrozenPredecessorCannotSpoilTheFile(t *testing.T) {
	inFolder(t)
	j := newJob(t, "1,x\n", "FileName=out")
	frozen := j.open()
	defer frozen.Close()
	check(j.feed(frozen))
	j.input += "2,y\n"
	check(j.run())
	must(frozen.(*writer).out.file.WriteString("late"))
	if err := frozen.Finish(t.Context()); err == nil || tree() != "out=1|x\n2|y\n" {
		t.Errorf("the predecessor ends in %v, leaving %s", err, tree())
	}
}

func TestGuard(t *testing.T) {
	inFolder(t)
	j := newJob(t, "1,x\nbad\n2,y\n3,z\nworse\n4,w\n", "FileName=out")
	j.guard.Limit = 2
	if wantError(t, j.run(), "ErrorLimit 2"); j.counts() != "4=3+0+1" {
		t.Errorf("stopped at %s", j.counts())
	}
	j.input = strings.Replace(j.input, "worse", "5,v", 1)
	if check(j.run()); tree() != "out=1|x\n2|y\n3|z\n5|v\n4|w\n out.rejects=bad\n" {
		t.Errorf("the files are %s", tree())
	}

	inFolder(t)
	j = newJob(t, "1;x\n2;y\n", "FileName=out")
	j.guard.Probation = true
	wantError(t, j.run(), "every record")
	j.input = "1,x\n"
	if check(j.run()); tree() != "out=1|x\n" {
		t.Errorf("the files are %s", tree())
	}
}

func TestLullBringsACheckpoint(t *testing.T) {
	inFolder(t)
	ctx, cancel := context.WithCancel(t.Context())
	j := newJob(t, "", "FileName=out")
	w := j.open().(*writer)
	defer w.Close()
	blocks := make(chan *operators.Block, 1)
	blocks <- &operators.Block{Release: func() {}}
	err := w.consume(ctx, blocks, w.apply, func(context.Context) error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("Consume ends in %v", err)
	}
}
