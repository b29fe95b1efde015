package postgres

import (
	"slices"
	"strings"

	"loader/internal/sqltext"
	"loader/operators"
)

// writes sums up what a program does to a table, which is nil for one that names none.
// verbs has I, U and D for inserting, updating and deleting.
func (p *program) writes(t *table) (repeat operators.Repeat, verbs string) {
	var letters []string
	for _, a := range p.actions {
		for i, s := range a.statements {
			// A call may do anything, to any table.
			if s.table == t || s.table == nil {
				repeat, letters = max(repeat, a.repeat(i)), append(letters, strings.Split(s.verbs(), "")...)
			}
		}
	}
	slices.Sort(letters)
	return repeat, strings.Join(slices.Compact(letters), "")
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
