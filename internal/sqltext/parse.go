package sqltext

import "slices"

// MaxLength is the most bytes that Parse takes at once.
const MaxLength = 8 << 20

// Parse splits sql at its semicolons and describes each statement. Text that
// holds only comments gives no statements. The error is an *Error.
func Parse(sql string) ([]Statement, error) {
	if len(sql) > MaxLength {
		return nil, errorAt(0, "this SQL is longer than %d MiB; split it, or load its data from a file", MaxLength>>20)
	}
	all, err := scan(sql)
	if err != nil {
		return nil, err
	}
	var statements []Statement
	for len(all) > 0 {
		end, err := statementEnd(all)
		if err != nil {
			return nil, err
		}
		if ts := all[:end]; end > 0 {
			if err := checkParameters(ts); err != nil {
				return nil, err
			}
			described, err := read(ts)
			if err != nil {
				return nil, err
			}
			statements = append(statements, described...)
		}
		all = all[min(end+1, len(all)):]
	}
	return statements, nil
}

// statementEnd finds the semicolon that ends the first statement.
func statementEnd(ts tokens) (int, error) {
	if !definesRoutine(ts) {
		return ts.find(0, ";"), nil
	}
	begin := ts.seek(0, func(i int) bool { return ts.is(i, ";") || ts.is(i, "begin", "atomic") })
	if !ts.is(begin, "begin") {
		return begin, nil
	}
	// Only the body's own END can stand where a statement would start.
	end := ts.seek(begin+2, func(i int) bool { return ts.is(i, "end") && (i == begin+2 || ts.is(i-1, ";")) })
	if end == len(ts) {
		return 0, errorAt(ts[begin].pos, "this BEGIN ATOMIC has no END; each statement in it needs a semicolon")
	}
	return ts.find(end, ";"), nil
}

func definesRoutine(ts tokens) bool {
	return ts.is(0, "create") && ts.among(ts.past(1, "or", "replace"), "function", "procedure")
}

func checkParameters(ts tokens) error {
	if definesRoutine(ts) || ts.is(0, "prepare") {
		return nil
	}
	if t := ts.findOfKind(kindParam); t != nil {
		return errorAt(t.pos, "nothing supplies the parameter %s; name a field instead, as in :amount", t.text)
	}
	return nil
}

// read translates and describes one statement of the source, which may become several.
func read(ts tokens) ([]Statement, error) {
	r := translate(ts, reading{})
	if r.changed {
		r = translate(ts, reading{teradata: true})
	}
	statements, err := r.statements()
	if err != nil || !r.hasOtherReading() {
		return statements, err
	}
	others, err := translate(ts, reading{teradata: r.teradata, keywords: true, columns: r.columns}).statements()
	if err != nil {
		return nil, err
	}
	first, other := &statements[0], others[0]
	sameField := func(a, b Field) bool { return a.Offset == b.Offset && a.DateFormat == b.DateFormat }
	if other.Text != first.Text && slices.EqualFunc(first.Fields, other.Fields, sameField) {
		first.alternative = &other
	}
	return statements, nil
}

// describe builds the Statement for tokens in PostgreSQL's dialect.
func describe(ts tokens, offset int) (Statement, error) {
	var w writer
	w.write(ts, false)
	s := Statement{Text: w.String(), Fields: w.fields, Offset: offset}
	// Scanning again gives a tree without phrases, whose positions are places in Text.
	ts, err := scan(s.Text)
	if err != nil {
		return s, errorAt(offset, "once translated, %v", err)
	}
	s.Verb, s.Alone = verbOf(ts), runsAlone(ts)
	s.MayBeAlone = !s.Alone && mayRunAlone(ts)
	s.Drops, s.Configures = drops(ts), configures(ts)
	s.describeDML(ts)
	return s, nil
}
