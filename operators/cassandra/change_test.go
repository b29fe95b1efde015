package cassandra

import (
	"errors"
	"strings"
	"testing"

	"loader/checkpoint"
	"loader/operators"
)

const changing = "k int PRIMARY KEY, v text, other text"

// changeAt runs statements once, when the position first fits.
func (s *step) changeAt(fits func(checkpoint.Position) bool, statements ...string) {
	s.journal.crash = func(p checkpoint.Position) bool {
		if fits(p) {
			for _, text := range statements {
				s.Exec(text)
			}
			statements = nil
		}
		return false
	}
}

func TestTableThatLosesRowsUnderALoadFailsIt(t *testing.T) {
	for cause, change := range map[string][]string{
		"was truncated": {"TRUNCATE t"},
		"was dropped":   {"DROP TABLE t", "CREATE TABLE t (" + changing + ")"},
		"column v":      {"ALTER TABLE t DROP v", "ALTER TABLE t ADD v text"},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := newStep(t, newTable(t, changing), "k v")
			s.blockSize = 1
			s.changeAt(afterSending, change...)
			lines := strings.Fields("1|a 2|b 3|c 4|d 5|e 6|f 7|g 8|h 9|i")
			err := s.attempt(lines...)
			if _, refused := errors.AsType[*operators.Refusal](err); err == nil || refused || !strings.Contains(err.Error(), cause) {
				t.Fatalf("the attempt ended with %v", err)
			}
			wantRefusal(t, s.attempt(lines...), "loader abandon")
			s.journal = journal{}
			s.load(lines...)
			s.expect("count(v) AS n FROM t", "{n: 9}")
		})
	}
}

func TestChangeAfterTheLastBlockIsSeen(t *testing.T) {
	s := newStep(t, newTable(t, changing), "k v")
	s.changeAt(afterSending, "TRUNCATE t")
	if err := s.attempt("1|a"); err == nil || s.journal.position().Ended {
		t.Fatalf("the attempt ended with %v", err)
	}
}

func TestColumnsThatTheStepDoesNotWriteMayChange(t *testing.T) {
	s := newStep(t, newTable(t, changing), "k v")
	s.blockSize = 1
	s.changeAt(afterSending, "ALTER TABLE t DROP other", "ALTER TABLE t ADD more int")
	must(t, s.attempt("1|a", "2|b"))
	s.expect("k, v FROM t", "{k: 1, v: a}", "{k: 2, v: b}")
}

func TestReplayAfterAColumnWasAddedAgainIsNotHidden(t *testing.T) {
	s := newStep(t, newTable(t, changing), "k v")
	s.crash(afterSending, "1|a")
	s.Exec("ALTER TABLE t DROP v")
	s.Exec("ALTER TABLE t ADD v text")
	s.load("1|a")
	s.expect("k, v FROM t", "{k: 1, v: a}")
}
