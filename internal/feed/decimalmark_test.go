package feed_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/internal/record"
	"loader/operators"
)

// amountReader reads one file whose only column is a number.
func amountReader(t *testing.T, content string, pipe bool, attrs ...string) *feed.Source {
	name := filepath.Join(t.TempDir(), "in")
	check(os.WriteFile(name, []byte(content), 0o600))
	source := reader([]string{"n"}, append(attrs, "FileName="+name)...)
	source.Format = must(source.Producer.Format([]operators.Column{{Name: "n", Type: record.Type{Name: "NUMBER"}}}))
	if pipe {
		source.Producer = piped{Producer: source.Producer}
	}
	return source
}

// doubts says of each 1.500 from a cursor on whether it is in doubt, and returns where blocks end.
func doubts(j *job, from checkpoint.Cursor, blockBytes int) (got string, ends []checkpoint.Cursor, err error) {
	j.memory = feed.NewMemory()
	defer j.memory.Close()
	err = run(context.Background(), must(j.survey(from)), []operators.Intake{{From: from, Bytes: blockBytes}}, func(_ int, block *operators.Block) {
		for _, text := range raw(block) {
			if text == "1.500" {
				got += fmt.Sprint(block.Shape.Columns[0].Spelling.PointMayGroup, " ")
			}
		}
		ends = append(ends, block.End)
	})
	return got, ends, err
}

var wholeNumbers = strings.Repeat("7777777\n", record.SampleBytes/7)

func TestDoubtDependsOnNeitherBlocksNorPipesNorRestarts(t *testing.T) {
	for _, e := range []struct{ content, want string }{
		{"1.500\n" + wholeNumbers + "2,5\n" + wholeNumbers + "1.500\n", "true true "},
		{wholeNumbers + "2,5\n" + wholeNumbers + "1.500\n", "true "},
		{"1.500\n" + wholeNumbers + "1.500\n", "false false "},
		{"1.500\n" + wholeNumbers + "0.25\n" + wholeNumbers + "2,5\n1.500\n", "false false "},
		{"0.25\n1.500\n" + wholeNumbers[:40_000] + "2,5\n", "true "},
	} {
		for _, pipe := range []bool{false, true} {
			for _, blockBytes := range []int{20_000, 1 << 20} {
				j := newJob(amountReader(t, e.content, pipe))
				got, ends, err := doubts(j, checkpoint.Cursor{}, blockBytes)
				if got != e.want || err != nil {
					t.Fatalf("%.12q, pipe %v, by %d: %q (%v), want %q", e.content, pipe, blockBytes, got, err, e.want)
				}
				for _, from := range ends {
					left := strings.Count(e.content[from.Offset:], "1.500")
					if got, _, err := doubts(j, from, blockBytes); len(strings.Fields(got)) != left || !strings.HasSuffix(e.want, got) || err != nil {
						t.Fatalf("%.12q, pipe %v, from %+v: %q (%v)", e.content, pipe, from, got, err)
					}
				}
			}
		}
	}
}

func TestAPipeStopsAtADecimalCommaThatCameTooLate(t *testing.T) {
	j := newJob(amountReader(t, "1.500\n"+wholeNumbers+"2,5\n1.500\n", true, "MaxRecordBytes=100"))
	var from checkpoint.Cursor
	for range 2 {
		_, ends, err := doubts(j, from, 4096)
		if len(ends) > 0 {
			from = ends[len(ends)-1]
		}
		if line := strings.Count(wholeNumbers, "\n") + 2; err == nil || !strings.Contains(err.Error(), fmt.Sprintf("in:%d: this record has a decimal comma", line)) || from.Record != int64(line-1) {
			t.Fatalf("stopped after %d records with %v", from.Record, err)
		}
	}
}
