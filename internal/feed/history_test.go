package feed_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/operators"
)

// table is a load history in memory, and the records that it counts.
type table struct {
	loads   []operators.Load
	records []string
}

func (t *table) latest(fits func(operators.Load) bool) *operators.Load {
	for _, load := range slices.Backward(t.loads) {
		if fits(load) {
			return &load
		}
	}
	return nil
}

func (t *table) ByName(_ context.Context, inputs []operators.Load) (latest []*operators.Load, sameSize []bool, _ error) {
	for _, in := range inputs {
		latest = append(latest, t.latest(func(load operators.Load) bool { return load.Name == in.Name }))
		sameSize = append(sameSize, t.latest(func(load operators.Load) bool { return load.End.Offset == in.End.Offset }) != nil)
	}
	return latest, sameSize, nil
}

func (t *table) ByContent(_ context.Context, inputs []operators.Load) (found []*operators.Load, _ error) {
	for _, in := range inputs {
		same := func(load operators.Load) bool { return load.End.Offset == in.End.Offset && load.End.Sum == in.End.Sum }
		load := t.latest(func(load operators.Load) bool { return same(load) && load.Name == in.Name })
		if load == nil {
			load = t.latest(same)
		}
		found = append(found, load)
	}
	return found, nil
}

func (t *table) Newest(_ context.Context, after int64, except []string) (*operators.Load, error) {
	return t.latest(func(load operators.Load) bool { return load.Serial > after && !slices.Contains(except, load.Name) }), nil
}

func (*table) Last(context.Context, string) (*operators.Load, error)  { return nil, nil }
func (*table) Running(context.Context, *operators.Load) (bool, error) { return false, nil }
func (*table) Format1() []json.RawMessage                             { return nil }

// load gives the table files, a record at a time, and gives the run up after so many.
func (t *table) load(repeat operators.Repeat, most int, attrs ...string) error {
	ctx, inputs := context.Background(), checkpoint.Inputs{}
	config := feed.Config{
		RunID: fmt.Sprint("run", len(t.loads)), Sources: []*feed.Source{reader([]string{"text"}, attrs...)}, Memory: feed.NewMemory(), Log: slog.New(slog.DiscardHandler),
		History: []operators.History{{Table: "t", Repeat: repeat, Current: t}},
		Note:    func(_ context.Context, notes []checkpoint.Input) error { inputs.Note(notes); return nil },
	}
	f, err := feed.Survey(ctx, config)
	if err != nil {
		return err
	}
	if _, err := f.NothingNew(); err != nil {
		return err
	}
	var at checkpoint.Cursor
	err = run(ctx, f, []operators.Intake{{Records: 1, Ordered: repeat == operators.Overwrites}}, func(_ int, block *operators.Block) {
		if block.End.Total <= int64(most) {
			t.records, at = append(t.records, raw(block)...), block.End
		}
	})
	for _, load := range feed.Loads(inputs[""], config.Sources, 0, at) {
		load.RunID, load.Serial = config.RunID, int64(len(t.loads)+1)
		t.loads = append(t.loads, load)
	}
	return err
}

// Files appear, grow, go and come back, and runs are given up at any record.
func TestNoRecordIsLoadedTwiceOrMissed(t *testing.T) {
	t.Chdir(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		check(os.RemoveAll("in"))
		check(os.Mkdir("in", 0o700))
		target, files, written := &table{}, map[string]string{}, 0
		load := func(most int) {
			if err := target.load(operators.Doubles, most, "FileName=in/*"); err != nil && !errors.Is(err, feed.ErrTwice) && !errors.Is(err, os.ErrNotExist) {
				t.Fatal(err)
			}
		}
		names := rapid.SampledFrom([]string{"in/a", "in/b", "in/c"})
		t.Repeat(map[string]func(*rapid.T){
			"grow": func(t *rapid.T) {
				name := names.Draw(t, "name")
				for range rapid.IntRange(0, 3).Draw(t, "records") {
					written++
					files[name] += fmt.Sprintln("record", written)
				}
				check(os.WriteFile(name, []byte(files[name]), 0o600))
			},
			"remove": func(t *rapid.T) { _ = os.Remove(names.Draw(t, "name")) },
			"load":   func(t *rapid.T) { load(rapid.IntRange(0, 5).Draw(t, "most")) },
		})
		for name, text := range files {
			check(os.WriteFile(name, []byte(text), 0o600))
		}
		load(written)
		want := slices.Sorted(strings.Lines(strings.Join(slices.Collect(maps.Values(files)), "")))
		got := slices.Clone(target.records)
		for i := range got {
			got[i] = strings.TrimSuffix(got[i], "\n") + "\n"
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("the table has %q, want %q", got, want)
		}
	})
}

func TestOverwritingDMLRepeatsOnlyItsLatestInputs(t *testing.T) {
	for _, c := range []struct {
		// Each load names files; "a=2" first gives a new content. The last one is judged.
		loads []string
		want  string
	}{
		{[]string{"a=1", "a"}, "1"},
		{[]string{"a=1 b=2", "a b"}, "1 2"},
		{[]string{"a=1", "b=2", "a b c=3"}, "1 2 3"},
		{[]string{"a=1", "b=2", "c=1"}, "1"},
		{[]string{"a=1", "b=2", "a"}, "late"},
		{[]string{"a=1", "b=2", "a c=3"}, "late"},
		{[]string{"a=1", "a=2", "a=1"}, "late"},
		{[]string{"xa=1", "b=2", "xc=3", "x*"}, "3"},
		{[]string{"xa=1", "b=2", "x*"}, ""},
	} {
		t.Chdir(t.TempDir())
		target, got := &table{}, ""
		for _, load := range c.loads {
			var attrs []string
			for file := range strings.FieldsSeq(load) {
				name, content, changes := strings.Cut(file, "=")
				if attrs = append(attrs, "FileName="+name); changes {
					check(os.WriteFile("new", []byte(content+"\n"), 0o600))
					check(os.Rename("new", name))
				}
			}
			target.records = nil
			err := target.load(operators.Overwrites, 9, attrs...)
			if got = strings.Join(strings.Fields(strings.Join(target.records, " ")), " "); errors.Is(err, feed.ErrTwice) {
				got = "late"
			} else {
				check(err)
			}
		}
		if got != c.want {
			t.Errorf("%q gives %q, want %q", c.loads, got, c.want)
		}
	}
}
