package cassandra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"loader/checkpoint"
	"loader/internal/cassandratest"
	"loader/operators"
)

func TestNullsDeleteOrAreUnset(t *testing.T) {
	keyspace := newTable(t, "k int PRIMARY KEY, a text, b text")
	s := newStep(t, keyspace, "k a b")
	s.load("1|a|b", "1||``")
	s.expect("* FROM t", "{k: 1, a: null, b: }")

	s = newStep(t, keyspace, "k a b")
	s.attrs["Nulls"] = []string{"Unset"}
	s.load("1|a|b", "1||new")
	s.expect("* FROM t", "{k: 1, a: a, b: new}")

	s = newStep(t, keyspace, "k a b")
	s.columns[1].Absent = true
	s.load("1||newer")
	s.expect("* FROM t", "{k: 1, a: a, b: newer}")

	s = newStep(t, keyspace, "k a b")
	s.columns[1].Optional, s.columns[2].Optional, s.shaper = true, true, lacking{false, true, false}
	s.load("1||")
	s.expect("* FROM t", "{k: 1, a: a, b: null}")
}

// lacking marks the same fields as missing in every row.
type lacking []bool

func (l lacking) Shape(row *operators.Row) { row.Missing = l }

func TestOnlyKeysThatCassandraRefusesAreRejected(t *testing.T) {
	s := newStep(t, newTable(t, "k text, c text, PRIMARY KEY (k, c)"), "k c")
	s.load("a|``", "``|b", "|b", "a|", strings.Repeat("k", 70_000)+"|b")
	s.expect("* FROM t", "{k: a, c: }")
	s.expect("source_line, error_column, error_code FROM t_et",
		"{source_line: 2, error_column: k, error_code: 23502}", "{source_line: 3, error_column: k, error_code: 23502}",
		"{source_line: 4, error_column: c, error_code: 23502}", "{source_line: 5, error_column: k, error_code: 54000}")

	s = newStep(t, newTable(t, "k text, c text, PRIMARY KEY ((k, c))"), "k c")
	s.load("``|``", "``|b")
	s.expect("* FROM t", "{k: , c: b}", "{k: , c: }")
}

func TestARejectKeepsItsRecord(t *testing.T) {
	s := newStep(t, newTable(t, "k int PRIMARY KEY, v text"), "k v")
	s.attrs["ErrorTable"], s.attrs["MaxWriteBytes"] = []string{`"Bad"`}, []string{"100000"}
	s.load("1|a", "x|a", "2|"+strings.Repeat("v", 100_000), "3|a|extra")
	s.expect(`job_name, run_id, step, source_file, source_line, raw_record, error_column, error_code FROM "Bad" LIMIT 1`,
		"{job_name: job, run_id: run, step: step, source_file: in.txt, source_line: 2, raw_record: 0x787c61, error_column: k, error_code: 22P02}")
	s.expect(`error_code FROM "Bad"`, "{error_code: 22P02}", "{error_code: 22P04}", "{error_code: 54000}")
	if tables := s.journal.position().ErrorTables; !slices.Equal(tables, []string{s.Config.Keyspace + ".Bad"}) {
		t.Errorf("the position names the error tables %q", tables)
	}
}

func TestARejectsReasonIsKeptWithoutSecrets(t *testing.T) {
	s := newStep(t, newTable(t, "k int PRIMARY KEY, v text"), "k v")
	s.load("1|a", secret+"|a")
	for place, kept := range map[string]string{"error table": fmt.Sprint(s.rows("error_message FROM t_et")), "journal": string(s.journal.stored)} {
		if strings.Contains(kept, secret) || !strings.Contains(kept, "****") {
			t.Errorf("the %s has %s", place, kept)
		}
	}
}

func TestTheServersRefusalCostsOneRecordOfABatch(t *testing.T) {
	s := newStep(t, newTable(t, "k int, c int, m map<int, int>, PRIMARY KEY (k, c)"), "k c v", "UPDATE t SET m[:v] = 0 WHERE k = :k AND c = :c")
	counts := s.load("1|1|5", "1|2|", "1|1|6", "1|x|7")
	s.expect("c, m FROM t", "{c: 1, m: {5: 0, 6: 0}}")
	s.expect("source_line, error_code FROM t_et", "{source_line: 2, error_code: 22000}", "{source_line: 4, error_code: 22P02}")
	if counts.Updated != 2 || counts.Rejected != 2 {
		t.Errorf("the counts are %+v", counts)
	}

	s.journal, s.guard.Limit = journal{}, 1
	if _, ok := errors.AsType[*operators.LimitError](s.attempt("1|1|5", "1|2|", "1|1|6")); !ok || s.journal.position().Cursor.Total != 1 {
		t.Errorf("the position is %s, want a stop before the second record", s.journal.stored)
	}
}

func TestATableDroppedInMidLoadRejectsNothing(t *testing.T) {
	s := newStep(t, newTable(t, "k int PRIMARY KEY"), "k")
	s.journal.crash = func(p checkpoint.Position) bool {
		if p.Ahead != nil {
			s.Exec("DROP TABLE IF EXISTS t")
		}
		return false
	}
	if err := s.attempt("1", "2"); err == nil || !strings.Contains(err.Error(), "dropped") || s.journal.position().Counts.Read != 0 {
		t.Errorf("got %v and the position %s", err, s.journal.stored)
	}
}

func TestErrorLimitStopsBeforeItsRecord(t *testing.T) {
	for _, size := range []int{1, 3, 100} {
		s := newStep(t, newTable(t, "k int PRIMARY KEY"), "k")
		s.blockSize, s.guard.Limit = size, 2
		if _, ok := errors.AsType[*operators.LimitError](s.attempt("1", "x", "3", "y", "5")); !ok || s.journal.position().Consumed().Total != 3 {
			t.Errorf("the position is %s, want a stop with three records consumed", s.journal.stored)
		}
		s.expect("k FROM t", "{k: 1}", "{k: 3}")
		s.load("1", "x", "3", "4", "5")
		s.expect("k FROM t", "{k: 1}", "{k: 3}", "{k: 4}", "{k: 5}")
		s.expect("source_line FROM t_et", "{source_line: 2}")
	}
}

func TestAStepThatRejectsEverythingStartsOver(t *testing.T) {
	s := newStep(t, newTable(t, "k int PRIMARY KEY, v int"), "k v")
	s.guard.Probation = true
	for _, n := range []int{5, 1500} {
		err := s.attempt(slices.Repeat([]string{"1,2"}, n)...)
		if _, ok := errors.AsType[*operators.AllRejectedError](err); !ok || s.journal.position().Consumed() != (checkpoint.Cursor{}) {
			t.Errorf("got %v and the position %s", err, s.journal.stored)
		}
		s.expect("source_line FROM t_et")
	}
	s.load("x|2", "1|2")
	s.expect("source_line FROM t_et", "{source_line: 1}")
}

func TestPlainCQL(t *testing.T) {
	keyspace := newTable(t, `k int PRIMARY KEY, "Note" text, m map<text, int>, batch_id int, l list<int>`)
	s := newStep(t, keyspace, "k NOTE ttl doc",
		`/* ; */ insert into t (k, "Note", m, batch_id) values (:k, :note, {':k':1, 'b':2}, :batch_id) using ttl :ttl -- ; :x`,
		`UPDATE t USING TTL 5000 SET m[:note] = 7 WHERE k IN (:k); DELETE m['b'] FROM t WHERE k = :k; INSERT INTO t JSON :doc`)
	s.saved = map[string]*string{"batch_id": new("42")}
	counts := s.load(`1|n|1000|{"k": 2, "l": [1]}`, `3|n|-1|{"k": 4}`)
	s.expect(`k, m, batch_id, l FROM t`, "{k: 1, m: {:k: 1, n: 7}, batch_id: 42, l: null}", "{k: 2, m: null, batch_id: null, l: [1]}")
	if counts.Inserted != 2 || counts.Updated != 1 || counts.Deleted != 1 || counts.Rejected != 1 {
		t.Errorf("the counts are %+v", counts)
	}
}

func TestWhatCannotBeReplayedIsRefused(t *testing.T) {
	keyspace := newTable(t, "k int PRIMARY KEY, l list<int>, p tuple<int, int>")
	keyspace.Exec("CREATE TABLE hits (k int PRIMARY KEY, n counter)")
	for statement, want := range map[string]string{
		"UPDATE hits SET n = n + :v WHERE k = :k":    "counters",
		"DELETE FROM hits WHERE k = :k":              "counters",
		"UPDATE t SET l = l + [:v] WHERE k = :k":     "list l",
		`UPDATE t SET l = [:v] + "l" WHERE k = :k`:   "list l",
		"UPDATE t SET L += [:v] WHERE k = :k":        "list l",
		"UPDATE t SET l -= [:v] WHERE k = :k":        "list l",
		"UPDATE t SET l[0] = :v WHERE k = :k":        "list l",
		"DELETE l[0] FROM t WHERE k = :k":            "list l",
		"UPDATE t SET nothing = :v WHERE k = :k":     "Undefined column name nothing",
		"INSERT INTO t (k, p) VALUES (:k, :v)":       "cannot be left unset",
		"INSERT INTO t (k, l) VALUES (:k, :missing)": ":missing is neither",
	} {
		s := newStep(t, keyspace, "k v", statement)
		s.attrs["Nulls"] = []string{"Unset"}
		wantRefusal(t, s.attempt("1|1"), want)
	}
	wantRefusal(t, newStep(t, keyspace, "k ll").attempt("1|1"), "did you mean l?")
	wantRefusal(t, newStep(t, keyspace, "l").attempt("[1]"), "no field for k")

	s := newStep(t, keyspace, "k")
	s.attrs["ErrorTable"] = []string{"hits"}
	wantRefusal(t, s.attempt("1"), "no error table")
	s.expect("k FROM t")
}

func TestMissingThingsAreNamed(t *testing.T) {
	s := newStep(t, newTable(t, "k int PRIMARY KEY"), "k")
	s.attrs["TargetTable"] = []string{"tt"}
	if err := s.attempt("1"); !errors.Is(err, operators.ErrNoTable) || !strings.Contains(err.Error(), "did you mean t?") {
		t.Errorf("a missing table gave %v", err)
	}
	s.attrs["WorkingDatabase"] = []string{"nowhere"}
	if err := s.attempt("1"); !errors.Is(err, operators.ErrNoDatabase) {
		t.Errorf("a missing keyspace gave %v", err)
	}
}

func TestColumnsAreKeyFirst(t *testing.T) {
	consumer, err := newStep(t, newTable(t, "z int, b text, a text, y text, x int, PRIMARY KEY ((z, y), x)"), "").open()
	must(t, err)
	columns, err := consumer.Columns(t.Context(), "")
	must(t, errors.Join(err, consumer.Close()))
	var got []string
	for _, column := range columns {
		got = append(got, column.Name+":"+column.Type.Name)
	}
	if want := []string{"z:INTEGER", "y:", "x:INTEGER", "a:", "b:"}; !slices.Equal(got, want) {
		t.Errorf("the columns are %q, want %q", got, want)
	}
}

func TestBatchesHoldOnePartitionAndAreBounded(t *testing.T) {
	s := newStep(t, newTable(t, "k int, c int, v text, PRIMARY KEY (k, c)"), "k c v")
	opened, err := s.open()
	must(t, err)
	c, _ := opened.(*consumer)
	p, err := c.compile(t.Context(), s.columns)
	must(t, errors.Join(err, c.Close()))
	var lines []string
	for i := range 200 {
		lines = append(lines, fmt.Sprintf("1|%d|small", i), fmt.Sprintf("2|%d|%s", i, strings.Repeat("v", 400)))
	}
	s.blockSize = len(lines)
	var sizes []int
	for _, r := range c.encoder.encode(<-s.cut(checkpoint.Cursor{}, lines, new(atomic.Int64)), p).requests {
		sizes = append(sizes, len(r.writes))
	}
	if want := []int{128, 78, 78, 72, 44}; !slices.Equal(sizes, want) {
		t.Errorf("the requests hold %d writes, want %d", sizes, want)
	}
}

func TestTheWindowHalvesOnceForAnOverloadAndGrowsBack(t *testing.T) {
	w := newWindow(8)
	room := func() (n int) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for w.enter(ended) == nil {
			n++
		}
		for range n {
			w.leave()
		}
		return n
	}
	sent := time.Now().Add(-time.Second)
	w.shrink(sent)
	w.shrink(sent)
	var sizes []int
	for range 8 {
		sizes = append(sizes, room())
	}
	if sizes[0] != 4 || !slices.IsSorted(sizes) || sizes[7] != 8 {
		t.Errorf("the window went through the sizes %d, want a rise from 4 to 8", sizes)
	}
}

func TestATaskRepeatsOnlyItsUnfinishedGroup(t *testing.T) {
	keyspace := cassandratest.NewKeyspace(t)
	s := newStep(t, keyspace, "", "CREATE TABLE t (k int PRIMARY KEY)", "INSERT INTO u (k) VALUES (:n)")
	s.saved = map[string]*string{"n": new("7")}
	attempt := func() error {
		return execute(t.Context(), operators.Task{
			Run: s.run(), Target: s.target(specs[1]), Report: &s.journal,
			Proceed: func(context.Context) error { return nil }, Digest: func(g int) string { return fmt.Sprint(g) },
		})
	}
	if err := attempt(); err == nil || !strings.Contains(err.Error(), "table u does not exist") {
		t.Fatalf("the first attempt gave %v", err)
	}
	s.groups[1].SQL = []string{"BEGIN BATCH INSERT INTO t (k) VALUES (:n); INSERT INTO t (k) VALUES (8); APPLY BATCH; DELETE FROM t WHERE k = 8"}
	must(t, attempt())
	s.expect("k FROM t", "{k: 7}")
	if position := s.journal.position(); !position.Ended || !slices.Equal(position.Groups, []string{"0", "1"}) {
		t.Errorf("the position is %s", s.journal.stored)
	}
}
