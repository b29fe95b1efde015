package cassandra

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"loader/checkpoint"
	"loader/internal/cassandratest"
	"loader/internal/record"
	"loader/operators"
)

func TestMain(m *testing.M) { os.Exit(cassandratest.Main(m)) }

// secret is what the steps mask.
const secret = "hunter2"

var errCrash = errors.New("crashed")

// journal stands for the runner's. It keeps the position as stored text, and can crash.
type journal struct {
	stored []byte
	// crash says whether storing this position fails.
	crash func(checkpoint.Position) bool
}

func (j *journal) Committed(_ context.Context, _ int, position checkpoint.Position) (err error) {
	if j.crash != nil && j.crash(position) {
		return errCrash
	}
	j.stored, err = json.Marshal(position)
	return err
}

func (*journal) Phase(string)   {}
func (*journal) Waiting(string) {}

func (j *journal) position() *checkpoint.Position {
	var position *checkpoint.Position
	_ = json.Unmarshal(j.stored, &position) // nothing stored leaves it nil
	return position
}

// afterSending crashes once records were acknowledged, before the position moves over them.
func afterSending(p checkpoint.Position) bool { return p.Cursor.Total > 0 }

// step drives a consumer as the runner does, with lines whose fields are separated by |.
type step struct {
	*cassandratest.Keyspace
	t       *testing.T
	columns []operators.Column
	groups  []operators.Group
	attrs   map[string][]string
	guard   operators.Guard
	saved   map[string]*string
	shaper  operators.Shaper
	// blockSize defaults to 100 records.
	blockSize int
	journal   journal
}

func newStep(t *testing.T, keyspace *cassandratest.Keyspace, fields string, statements ...string) *step {
	s := &step{Keyspace: keyspace, t: t, attrs: map[string][]string{
		"TdpId": keyspace.Config.Hosts, "WorkingDatabase": {keyspace.Config.Keyspace}, "TargetTable": {"t"},
	}}
	for name := range strings.FieldsSeq(fields) {
		s.columns = append(s.columns, operators.Column{Name: name})
	}
	for _, text := range statements {
		s.groups = append(s.groups, operators.Group{SQL: []string{text}})
	}
	if len(statements) == 0 {
		s.groups = []operators.Group{{Generate: operators.GenerateInsert}}
	}
	return s
}

// newTable makes a keyspace with the table t.
func newTable(t *testing.T, columns string) *cassandratest.Keyspace {
	keyspace := cassandratest.NewKeyspace(t)
	keyspace.Exec("CREATE TABLE t (" + columns + ")")
	return keyspace
}

func (s *step) run() operators.Run {
	return operators.Run{Job: "job", RunID: "run", Saved: s.saved, Log: slog.New(slog.DiscardHandler),
		Mask: strings.NewReplacer(secret, "****").Replace}
}

func (s *step) target(spec *operators.Spec) operators.Target {
	return operators.Target{Config: operators.Config{Spec: spec, Values: s.attrs}, Groups: s.groups, Position: s.journal.position()}
}

func (s *step) open() (operators.Consumer, error) {
	return openConsumer(s.t.Context(), operators.Sink{
		Run: s.run(), Step: "step", Targets: []operators.Target{s.target(specs[0])}, Guard: s.guard, Report: &s.journal,
	})
}

// attempt loads the lines from where the journal stands.
func (s *step) attempt(lines ...string) error {
	ctx := s.t.Context()
	consumer, err := s.open()
	if err != nil {
		return err
	}
	defer func() { must(s.t, consumer.Close()) }()
	intake, err := consumer.Start(ctx, s.columns)
	if err != nil {
		return err
	}
	var unreleased atomic.Int64
	blocks := s.cut(intake.From, lines, &unreleased)
	err = consumer.Consume(ctx, blocks)
	if held := unreleased.Load() - int64(len(blocks)); held != 0 {
		s.t.Errorf("%d blocks were taken and not released", held)
	}
	if err != nil {
		return err
	}
	return consumer.Finish(ctx)
}

func (s *step) cut(cursor checkpoint.Cursor, lines []string, unreleased *atomic.Int64) chan *operators.Block {
	format, err := record.New(s.columns, record.Options{Kind: record.Delimited, Quoting: record.QuoteOptional, OpenQuote: "`"})
	must(s.t, err)
	layout, _, err := format.Begin([]byte(lines[0]+"\n"), true, true)
	must(s.t, err)
	shape := &operators.Shape{Columns: s.columns}
	if s.shaper != nil {
		shape.NewShaper = func() operators.Shaper { return s.shaper }
	}
	cursor.Name = "in.txt"
	blocks := make(chan *operators.Block, len(lines))
	for piece := range slices.Chunk(lines[cursor.Total:], cmp.Or(s.blockSize, 100)) {
		data := []byte(strings.Join(piece, "\n") + "\n")
		part := operators.Part{Layout: layout, Data: data, Records: len(piece), Start: cursor}
		cursor = operators.Advance(cursor, data, layout.Prefix(data, len(piece)))
		unreleased.Add(1)
		blocks <- &operators.Block{
			Shape: shape, Parts: []operators.Part{part}, End: cursor, Records: len(piece), Targets: 1,
			Release: func() { unreleased.Add(-1) },
		}
	}
	close(blocks)
	return blocks
}

func (s *step) load(lines ...string) checkpoint.Counts {
	s.t.Helper()
	s.journal.crash = nil
	must(s.t, s.attempt(lines...))
	position := s.journal.position()
	if !position.Ended || position.Ahead != nil || !position.Counts.Balanced() || position.Counts.Read != int64(len(lines)) {
		s.t.Errorf("after %d records the position is %s", len(lines), s.journal.stored)
	}
	return position.Counts
}

func (s *step) crash(when func(checkpoint.Position) bool, lines ...string) {
	s.t.Helper()
	s.journal.crash = when
	if err := s.attempt(lines...); !errors.Is(err, errCrash) {
		s.t.Fatalf("the attempt ended with %v, want the crash", err)
	}
	s.journal.crash = nil
}

// rows returns the sorted result of a SELECT, as JSON without its double quotes.
func (s *step) rows(query string) []string {
	s.t.Helper()
	rows := s.Texts("SELECT JSON " + query)
	for i := range rows {
		rows[i] = strings.ReplaceAll(rows[i], `"`, "")
	}
	slices.Sort(rows)
	return rows
}

func (s *step) expect(query string, want ...string) {
	s.t.Helper()
	if got := s.rows(query); !slices.Equal(got, want) {
		s.t.Errorf("SELECT %s gives\n%s\nwant\n%s", query, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if _, ok := errors.AsType[*operators.Refusal](err); !ok || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want a refusal about %q", err, cause)
	}
}
