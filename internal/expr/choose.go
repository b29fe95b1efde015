package expr

import (
	"cmp"
	"slices"

	"loader/internal/datefmt"
	"loader/internal/record"
)

// Choice gives the index, in Node.Results, of the branch that a record takes.
type Choice func(*Env) int

// Choice compiles the conditions of a Case or Switch.
func (c *Compiler) Choice(n *Node) Choice {
	choice, _ := c.choice(n)
	return choice
}

func (c *Compiler) choice(n *Node) (choice Choice, weight int) {
	var subject term
	if n.Op == Switch {
		subject = c.terms(n.Args[:1])[0]
	}
	var tests []Test
	for branch := range slices.Chunk(n.branches(), 2) {
		if n.Op == Switch {
			candidate := c.terms(branch[:1])[0]
			tests, weight = append(tests, c.comparison(Equal, subject, candidate)), weight+weigh(subject, candidate)
		} else {
			test, w := c.weighedCondition(branch[0])
			tests, weight = append(tests, test), weight+w
		}
	}
	return func(e *Env) int {
		for i, test := range tests {
			if test(e) == yes {
				return i
			}
		}
		return len(tests)
	}, weight
}

// choose compiles a CASE that gives a value. The value is a number or a date
// if all of its results are, and otherwise text.
func (c *Compiler) choose(n *Node) (o Operand) {
	choice, weight := c.choice(n)
	results := c.terms(n.Results())
	only := func(k kind) bool {
		return slices.ContainsFunc(results, func(t term) bool { return t.kind == k }) &&
			!slices.ContainsFunc(results, func(t term) bool { return t.kind != k && t.kind != nullKind })
	}
	spelling := spellingOf(results)
	switch {
	case only(numberKind):
		o = numeric(pick(choice, results, c.numberOf))
	case only(momentKind):
		moment := pick(choice, results, func(t term) momentFunc { return c.momentOf(t, "") })
		o = temporal(moment, nil, record.Column{Spelling: spelling})
	default:
		o = chooseText(choice, results, spelling)
	}
	o.weight = weight + weigh(results...)
	return o
}

func pick[T decimal | datefmt.Value, F ~func(*Env) (T, bool)](choice Choice, results []term, convert func(term) F) F {
	branches := make([]F, len(results))
	for i, result := range results {
		branches[i] = convert(result)
	}
	return func(e *Env) (T, bool) { return branches[choice(e)](e) }
}

func chooseText(choice Choice, results []term, spelling record.Spelling) Operand {
	// The column has one spelling, so what is worked out here must follow that of the fields.
	for _, result := range results {
		if result.moment == nil && result.column.Spelling.DateFormat != "" {
			spelling.DateFormat = result.column.Spelling.DateFormat
			break
		}
	}
	for i, result := range results {
		switch {
		case result.number != nil:
			results[i].text = spellNumber(result.number, cmp.Or(spelling.DecimalMark, '.'))
		case result.column.Spelling.DateFormat == spelling.DateFormat || result.kind == nullKind:
		case result.moment != nil:
			results[i].text = temporal(result.moment, nil, result.column).text
		case !result.constant || !isReadersFormat(results, spelling.DateFormat):
			results[i].text, results[i].field = amongDates(result.Operand, spelling.DateFormat), 0
		}
	}
	return Operand{kind: textKind, column: record.Column{Spelling: spelling}, text: func(e *Env) []byte { return results[choice(e)].Text(e) }}
}

// isReadersFormat reports whether a field is written in the format, and not only some FORMATOUT.
func isReadersFormat(results []term, format string) bool {
	return slices.ContainsFunc(results, func(t term) bool { return t.field > 0 && t.column.Spelling.DateFormat == format })
}

// amongDates gives o's text for a column whose dates have another format. That
// must not lend it a meaning which it does not have by itself.
func amongDates(o Operand, format string) textFunc {
	theirs, err := datefmt.NewParser(format, false)
	own, ownErr := datefmt.NewParser(o.column.Spelling.DateFormat, false)
	if err != nil || ownErr != nil { // a FORMATOUT that reads nothing
		return o.Text
	}
	return func(e *Env) []byte {
		text := o.Text(e)
		lent, problem := theirs.Parse(text)
		if problem != datefmt.OK {
			return text
		}
		v, problem := own.Parse(text)
		switch {
		case problem != datefmt.OK:
			e.fail(o.column.Name, problem.Code(), record.Show(text)+" "+own.Explain(problem))
		case !v.Equal(&lent):
			start := len(e.made)
			e.made = v.AppendISO(e.made)
			return e.since(start)
		}
		return text
	}
}
