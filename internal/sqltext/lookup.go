package sqltext

import (
	"slices"
	"strconv"
	"strings"
)

// Lookup is the query of an INSERT … SELECT … FROM that reads tables. When such
// a statement stores nothing, either the tables lack the row that it looks for,
// or it has a filter that left the record out. Missed tells which.
type Lookup struct {
	statement Statement
	// with holds the WITH clauses that the selects can see, outermost first.
	with    []tokens
	selects []selection
	// inner are the conditions of joins, and of the queries in FROM and WITH.
	inner []tokens
	// own names the queries of a WITH that are made of the record alone.
	own map[string]bool
	// filtered means that something besides a condition can leave out a row that was found.
	filtered bool
}

// selection is one SELECT's FROM and the terms of its WHERE.
type selection struct {
	from  tokens
	terms []tokens
}

// Lookup returns nil unless the statement is an INSERT, and no other change,
// whose query reads a table.
func (s Statement) Lookup() *Lookup {
	ts, err := scan(s.Text)
	if err != nil {
		return nil
	}
	l := &Lookup{statement: s, own: map[string]bool{}}
	if ts = l.readWith(ts); !ts.is(0, "insert") {
		return nil
	}
	i := readTarget(ts, ts.past(1, "into")).end
	if ts.is(i, "(") && !isQuery(ts[i].inner) {
		i++
	}
	i = ts.past(ts.past(i, "overriding", "system", "value"), "overriding", "user", "value")
	end := ts.seek(i, func(j int) bool {
		return ts.is(j, "on", "conflict") && ts.among(j+2, "(", "on", "do") || ts.is(j, "returning")
	})
	l.filtered = ts.is(end, "on")
	if l.readQuery(ts[min(i, end):end]); l.selects == nil || slices.ContainsFunc(l.with, changesData) {
		return nil
	}
	return l
}

// readWith returns what follows a leading WITH.
func (l *Lookup) readWith(ts tokens) tokens {
	ctes, rest := splitWith(ts)
	if ctes != nil {
		l.with = append(l.with, ts[:len(ts)-len(rest)])
	}
	for _, c := range ctes {
		if l.own[c.name] = l.ofRecord(c.query); !l.own[c.name] {
			l.readInner(c.query)
		}
	}
	return rest
}

func (l *Lookup) readQuery(ts tokens) {
	ts = l.readWith(ts.bare())
	for len(ts) > 0 {
		end := ts.find(0, "union", "except", "intersect")
		if branch := ts[:end]; branch.is(0, "(") {
			l.filtered = l.filtered || len(branch) > 1
			l.readQuery(branch[0].inner)
		} else if sel := selectionOf(branch); sel.from != nil && !l.allOfRecord(sel.from) {
			l.selects = append(l.selects, sel)
			l.filtered = l.filtered || branch.find(0, "having", "limit", "offset", "fetch", "for") < len(branch) || callsSetReturning(branch)
			l.readItems(sel.from)
		}
		if !ts.is(end, "union") {
			l.filtered = l.filtered || end < len(ts)
			return
		}
		l.filtered, ts = true, ts.from(ts.past(ts.past(end+1, "all"), "distinct"))
	}
}

func callsSetReturning(ts tokens) bool {
	return nil != ts.deep(func(ts tokens, i int) bool { return setReturning[ts[i].key] && ts.is(i+1, "(") })
}

func (l *Lookup) readItems(from tokens) {
	for on := from.find(0, "on"); on < len(from); on = from.find(on+1, "on") {
		l.inner = append(l.inner, termsOf(from[on+1:itemEnd(from, on+1)])...)
	}
	for _, item := range sources(from) {
		if item.is(0, "(") && isQuery(item[0].inner) && !l.itemOfRecord(item) {
			l.readInner(item[0].inner)
		}
	}
}

// readInner leaves a UNION alone, since there a condition may only choose the branch.
func (l *Lookup) readInner(query tokens) {
	if query = query.bare(); !query.has("union") {
		sel := selectionOf(query)
		l.inner = append(l.inner, sel.terms...)
		l.readItems(sel.from)
	}
}

func selectionOf(ts tokens) (sel selection) {
	clauseEnd := func(i int) int {
		return ts.seek(i, func(j int) bool {
			return ts.among(j, "where", "having", "window", "order", "limit", "offset", "fetch", "for", "union", "except", "intersect") || ts.is(j, "group", "by")
		})
	}
	from := ts.seek(0, func(i int) bool { return ts.is(i, "from") && !ts.is(i-1, "distinct") })
	if from == len(ts) {
		return sel
	}
	where := clauseEnd(from)
	if sel.from = ts[from+1 : where]; ts.is(where, "where") {
		sel.terms = termsOf(ts[where+1 : clauseEnd(where+1)])
	}
	return sel
}

// termsOf cuts a condition at every AND that it can.
func termsOf(condition tokens) (terms []tokens) {
	parts := conjuncts(condition.bare())
	if len(parts) < 2 {
		return []tokens{condition}
	}
	for _, part := range parts {
		terms = append(terms, termsOf(part)...)
	}
	return terms
}

// sources lists the tables, queries and calls of a FROM, with their aliases.
func sources(from tokens) (items []tokens) {
	for i := 0; i < len(from); i = from.find(i, ",", "join") + 1 {
		start := from.past(i, "lateral")
		if item := from[start:itemEnd(from, start)]; len(item) == 1 && item.is(0, "(") && !isQuery(item[0].inner) {
			items = append(items, sources(item[0].inner)...)
		} else if len(item) > 0 {
			items = append(items, item)
		}
	}
	return items
}

// itemEnd finds where an item of a FROM ends, or the condition that joins it.
func itemEnd(from tokens, start int) int {
	return from.seek(start, func(i int) bool {
		return from.among(i, ",", "join", "on", "using", "natural", "inner", "cross", "full") || from.among(i, "left", "right") && !from.is(i+1, "(")
	})
}

func (l *Lookup) allOfRecord(from tokens) bool {
	return !slices.ContainsFunc(sources(from), func(item tokens) bool { return !l.itemOfRecord(item) })
}

// itemOfRecord reports whether a FROM item makes its rows of the record's fields.
func (l *Lookup) itemOfRecord(item tokens) bool {
	switch {
	case item.is(0, "("):
		return l.ofRecord(item[0].inner)
	case item.is(1, "("):
		return setReturning[item.key(0)] && item[1].inner.findOfKind(kindField) != nil && selfContained(item[1].inner)
	}
	return !item.is(1, ".") && l.own[item[0].name()]
}

func (l *Lookup) ofRecord(query tokens) bool {
	if query = query.bare(); !query.among(0, "select", "values") {
		return false
	}
	own := query.findOfKind(kindField) != nil
	for i := range query {
		if from := selectionOf(query[i:query.find(i+1, "select")]).from; query.is(i, "select") && from != nil {
			if own = l.allOfRecord(from); !own {
				return false
			}
		}
	}
	return own
}

// excludes reports whether a term leaves out rows because some other row is
// there: NOT EXISTS, NOT IN a query, or the IS NULL of an outer join.
func excludes(term, from tokens) bool {
	term = term.bare()
	last := len(term) - 1
	switch {
	case term.is(0, "not"):
		rest := term[1:].bare()
		return rest.is(0, "exists") || rest.is(len(rest)-2, "in", "(") && isQuery(rest[len(rest)-1].inner)
	case term.is(last-2, "not", "in", "("):
		return isQuery(term[last].inner)
	case term.is(last-1, "is", "null") && term.nameEnd(0) == last-1:
		for i := range from {
			if from.is(i, "left") && from.among(i+1, "join", "outer") {
				joined := sources(from.from(from.find(i, "join") + 1))
				if last == 2 || len(joined) > 0 && slices.ContainsFunc(joined[0], func(t *token) bool { return t.isName() && t.name() == term[last-4].name() }) {
					return true
				}
			}
		}
	}
	return false
}

// seeks reports whether a term is a lookup of its own: EXISTS, IN or = ANY, of a query that reads a table.
func (l *Lookup) seeks(term tokens) bool {
	term = term.bare()
	last := len(term) - 1
	if !term.is(last, "(") || !isQuery(term[last].inner) || term.has("or") || term.has("not") {
		return false
	}
	asks := term.is(0, "exists") && last == 1 || term.is(last-1, "in") || term.is(last-2, "=") && term.among(last-1, "any", "some")
	return asks && l.readsTable(term[last].inner)
}

func (l *Lookup) readsTable(query tokens) bool {
	query = query.bare()
	from := selectionOf(query).from
	return query.is(0, "table") || from != nil && !l.allOfRecord(from)
}

// Missed returns an SQL condition that, after the statement has stored nothing,
// is true if its lookup found no row and no condition on the record alone has
// left it out. valid says whether the server can make sense of a query, which is
// how a term is known to need no table. Unless a trigger may skip the row, the
// condition can be a constant.
func (l *Lookup) Missed(triggers bool, valid func(query Fragment) (bool, error)) (Fragment, error) {
	var failure error
	standsAlone := func(query string) bool {
		ok, err := valid(Fragment(l.seeing(query, nil)))
		if err != nil {
			failure = err
		}
		return ok
	}
	var filters []tokens
	for _, term := range l.inner {
		if excludes(term, nil) || !l.seeks(term) && standsAlone("SELECT WHERE "+l.text(term, nil)) {
			filters = append(filters, term)
		}
	}
	var misses []string
	plain := !triggers && !l.filtered && len(filters) == 0
	for _, sel := range l.selects {
		var own []string
		for _, item := range sources(sel.from) {
			if l.itemOfRecord(item) {
				own = append(own, l.text(item, nil))
			}
		}
		record := "SELECT FROM " + strings.Join(own, ", ") + " WHERE true"
		if plain = plain && own == nil; own == nil || !standsAlone(record) {
			record = "SELECT WHERE true"
		}
		wanted, found := record, "SELECT FROM "+l.text(sel.from, filters)+" WHERE true"
		for _, term := range sel.terms {
			and := " AND (" + l.text(term, nil) + ")"
			if !l.seeks(term) && standsAlone(record+and) {
				wanted, plain = wanted+and, false
			}
			if excludes(term, sel.from) {
				plain = false
			} else {
				found += and
			}
		}
		misses = append(misses, "EXISTS ("+l.seeing(wanted, nil)+") AND NOT EXISTS ("+l.seeing(found, filters)+")")
	}
	if plain {
		return "true", failure
	}
	return Fragment(strings.Join(misses, " OR ")), failure
}

// seeing puts a query under the WITH clauses.
func (l *Lookup) seeing(query string, without []tokens) string {
	for _, with := range slices.Backward(l.with) {
		query = l.text(with, without) + " SELECT FROM (" + query + ") loader_lookup"
	}
	return query
}

// text spells tokens as part of a Fragment, and true in place of some terms.
func (l *Lookup) text(ts tokens, without []tokens) string {
	if len(ts) == 0 {
		return ""
	}
	var b strings.Builder
	start, end := ts[0].pos, ts[len(ts)-1].end
	without = slices.DeleteFunc(slices.Clone(without), func(term tokens) bool { return len(term) == 0 })
	slices.SortFunc(without, func(a, b tokens) int { return a[0].pos - b[0].pos })
	for _, term := range without {
		if start <= term[0].pos && term[0].pos < end {
			l.statement.bind(&b, start, term[0].pos, fieldMark)
			writeApart(&b, "true")
			start = term[len(term)-1].end
		}
	}
	l.statement.bind(&b, start, end, fieldMark)
	return b.String()
}

// Fragment is SQL made from parts of a statement. Each field stands in it as
// its index in Fields between two NULs, which no statement holds.
type Fragment string

func fieldMark(field int) string { return "\x00" + strconv.Itoa(field) + "\x00" }

// Bind is like Statement.Bind.
func (f Fragment) Bind(value func(field int) string) string {
	var b strings.Builder
	for i, part := range strings.Split(string(f), "\x00") {
		if field, err := strconv.Atoi(part); i%2 == 1 && err == nil {
			part = value(field)
		}
		writeApart(&b, part)
	}
	return b.String()
}
