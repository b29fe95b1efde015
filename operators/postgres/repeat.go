package postgres

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"loader/internal/sqltext"
	"loader/operators"
)

// effect sums up what a step does to a table with an input.
type effect struct {
	repeat operators.Repeat
	// verbs has I, U and D for inserting, updating and deleting.
	verbs string
	// selection is a digest of which records it takes and which columns it updates; work adds
	// what it makes of them. Each is empty for a load of every record as it stands.
	selection, work string
}

// unknownSelection is that of a step that ran before there was a load history.
const unknownSelection = "?"

// effectOn takes nil for the target of a program that names no table.
func (p *program) effectOn(t *table, sink operators.Sink) (e effect) {
	var letters, selection, work []string
	for _, a := range p.actions {
		for i, s := range a.statements {
			// A call may do anything, to any table.
			if s.table != t && s.table != nil {
				continue
			}
			e.repeat, letters = max(e.repeat, a.repeat(i)), append(letters, strings.Split(s.verbs(), "")...)
			selection, work = append(selection, sink.Targets[a.target].Filter), append(work, sink.Targets[a.target].Projection)
			if s.copiesFields() {
				continue
			}
			work = append(work, sink.Run.Mask(s.Canonical()))
			for _, value := range s.Values() {
				if s.Verb == sqltext.Update {
					selection = append(selection, value.Column)
				}
			}
		}
	}
	slices.Sort(letters)
	e.verbs, e.selection, e.work = strings.Join(slices.Compact(letters), ""), digestOf(selection), digestOf(append(work, selection...))
	return e
}

// digestOf goes by the set of the texts that are not empty.
func digestOf(texts []string) string {
	texts = slices.Compact(slices.Sorted(slices.Values(append(texts, ""))))[1:]
	if len(texts) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:8])
}

// copiesFields reports whether it only stores each field in the column of its name.
func (s *statement) copiesFields() bool {
	return s.pairs != nil || s.Verb == sqltext.Insert && s.Simple != nil && !slices.ContainsFunc(s.Values(), func(value sqltext.Value) bool {
		col := s.table.receiver(value)
		return col == nil || !strings.EqualFold(s.Text[value.Start:value.End], ":"+col.Name)
	})
}

func (s *statement) verbs() string {
	switch {
	case s.Overwrites, s.Verb == sqltext.Merge:
		return "IU"
	case s.Verb == sqltext.Insert:
		return "I"
	case s.Verb == sqltext.Update:
		return "U"
	case s.Verb == sqltext.Delete:
		return "D"
	}
	return anyVerb
}

const anyVerb = "DIU"

// repeat judges one of the action's statements.
func (a *action) repeat(i int) operators.Repeat {
	s := a.statements[i]
	if s.Verb != sqltext.Insert || s.Overwrites {
		// A generated upsert names a column only to keep it for a record that lacks the field.
		if s.pairs == nil && s.Accumulates() {
			return operators.Doubles
		}
		return operators.Overwrites
	}
	replaces := func(earlier *statement) bool {
		return earlier.table == s.table && (earlier.upserts || earlier.Verb == sqltext.Delete)
	}
	if slices.ContainsFunc(a.statements[:i], replaces) {
		return operators.Overwrites
	}
	skips := s.duplicate == operators.Ignore || s.Simple != nil && s.Simple.Conflict != nil
	if skips && s.givesKey() {
		return operators.Harmless
	}
	return operators.Doubles
}

// givesKey reports whether an INSERT takes a unique key from the record, so that a second one clashes.
func (s *statement) givesKey() bool {
	var given []string
	for _, value := range s.Values() {
		fromRecord := slices.ContainsFunc(s.Fields, func(field sqltext.Field) bool { return value.Holds(field.Start) })
		if col := s.table.receiver(value); col != nil && fromRecord {
			given = append(given, col.Name)
		}
	}
	return slices.ContainsFunc(s.table.Uniques, func(u unique) bool { return subset(u.Columns, given) })
}
