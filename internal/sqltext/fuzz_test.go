package sqltext_test

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"loader/internal/sqltext"
)

func FuzzParse(f *testing.F) {
	for text := range strings.SplitSeq(teradataCases, "\n\n") {
		sql, _ := readCase(text)
		f.Add(sql)
	}
	for line := range strings.Lines(postgresCases) {
		f.Add(strings.ReplaceAll(line, "§", "date"))
	}
	f.Fuzz(func(t *testing.T, sql string) { checkParse(t, sql) })
}

// Cutting and splicing whole words reaches corners of the grammar that changing bytes seldom does.
func TestParseMangledStatements(t *testing.T) {
	var cases [][]string
	for text := range strings.SplitSeq(teradataCases, "\n\n") {
		sql, _ := readCase(text)
		if pieces := strings.Fields(strings.NewReplacer("(", " ( ", ")", " ) ", ",", " , ", ";", " ; ").Replace(sql)); len(pieces) > 0 {
			cases = append(cases, pieces)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SampledFrom(cases).Draw(t, "case")
		donor := rapid.SampledFrom(rapid.SampledFrom(cases).Draw(t, "donor"))
		var sql strings.Builder
		for _, piece := range pieces {
			switch choice := rapid.IntRange(0, 9).Draw(t, "choice"); {
			case choice < 8 || piece == "(" || piece == ")":
				sql.WriteString(piece + " ")
			case choice == 8:
				sql.WriteString(strings.Trim(donor.Draw(t, "piece"), "()") + " ")
			}
		}
		checkParse(t, sql.String())
	})
}

func checkParse(t rapid.TB, sql string) {
	statements, err := sqltext.Parse(sql)
	if err != nil {
		var e *sqltext.Error
		if !errors.As(err, &e) || e.Offset < 0 || e.Offset > len(sql) {
			t.Fatalf("%q: bad error %#v", sql, err)
		}
		return
	}
	for _, s := range statements {
		checkStatement(t, sql, s)
		if other, ok := s.Alternative(); ok {
			checkStatement(t, sql, other)
		}
	}
}

func checkStatement(t rapid.TB, sql string, s sqltext.Statement) {
	for _, f := range s.Fields {
		if ref := s.Text[f.Start:f.End]; ref[0] != ':' || !strings.HasPrefix(sql[f.Offset:], ref) {
			t.Fatalf("%q: %+v is misplaced in %q", sql, f, s.Text)
		}
	}
	for _, n := range s.Notes {
		if n.Offset < s.Offset || n.Offset >= len(sql) {
			t.Fatalf("%q: %+v is misplaced", sql, n)
		}
	}
	if s.Text == "" || s.Canonical() == "" {
		t.Fatalf("%q gave an empty statement", sql)
	}
	null := func(int) string { return "NULL" }
	s.Writes()
	if l := s.Lookup(); l != nil {
		if _, err := l.Missed(false, func(query sqltext.Fragment) (bool, error) { return len(query.Bind(null))%2 == 0, nil }); err != nil {
			t.Fatalf("%q: %v", sql, err)
		}
	}
	for _, text := range []string{s.Bind(null), s.OverRows("source", null)} {
		// What a caller appends must land outside any string or comment.
		again, err := sqltext.Parse(text + "; appended")
		if err == nil && again[len(again)-1].Text != "appended" {
			t.Fatalf("%q: %q swallows what follows", sql, text)
		}
	}
}
