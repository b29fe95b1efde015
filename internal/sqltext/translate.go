package sqltext

import (
	"fmt"
	"slices"
)

// A translation changes only what PostgreSQL could not run as it stands. What
// both dialects accept with different meanings is settled by a reading.
type reading struct {
	// teradata means that some other part of the statement is Teradata's alone.
	teradata bool
	// keywords takes DATE, TIME and (INTEGER) for Teradata's even where they could be columns.
	keywords bool
	// columns are the words that the statement itself shows to be columns.
	columns wordSet
}

// A translation may repeat an expression. Nested repeats multiply, so its size is bounded.
const (
	maxGrowth = 64
	spareSize = 4096
)

// rewriter translates one statement.
type rewriter struct {
	reading
	source tokens
	limit  int

	// first is the statement; more are those that must follow it, of moreSize in all.
	first    tokens
	more     []tokens
	moreSize int
	// verb overrides the verb of a statement that PostgreSQL has none for, and schema is a Database's.
	verb   Verb
	schema string
	notes  []Note
	noted  map[string]bool
	// changed means that the statement has something of Teradata's.
	changed bool
	// doubtful are the words left alone because they could be columns, and where each first stands.
	doubtful map[string]int
	tooBig   bool
}

func translate(ts tokens, how reading) *rewriter {
	r := &rewriter{reading: how, source: ts, limit: maxGrowth*ts.size() + spareSize}
	r.first = r.statement(ts)
	r.refuseCatalogs(ts)
	for _, word := range []string{"date", "time"} {
		if pos, ok := r.doubtful[word]; ok && r.teradata && !r.columns[word] {
			r.note(pos, "%q is read as a column if there is one of that name, and otherwise as the current %[2]s", word, word)
		}
	}
	slices.SortStableFunc(r.notes, func(a, b Note) int { return a.Offset - b.Offset })
	return r
}

func (r *rewriter) statements() ([]Statement, error) {
	offset := r.source[0].pos
	if !r.fits(r.first) {
		return nil, errorAt(offset, "translating this statement would make it more than %d times as long; nest fewer FORMAT casts and aliases", maxGrowth)
	}
	statements := make([]Statement, 1+len(r.more))
	for i, ts := range append([]tokens{r.first}, r.more...) {
		var err error
		if statements[i], err = describe(ts, offset); err != nil {
			return nil, err
		}
	}
	if r.source.is(0, "copy") && r.source.has("from", "stdin") {
		r.refuse(offset, "COPY FROM STDIN would wait for data that nothing sends; load the data from a file, with $FILE_READER")
	}
	first := &statements[0]
	first.Notes = r.notes
	first.Drops = first.Drops || r.source.is(0, "drop") // it may have become a DO block
	if r.verb != Other {
		*first = Statement{Text: first.Text, Fields: first.Fields, Offset: offset, Notes: r.notes, Verb: r.verb, Table: r.schema}
	}
	return statements, nil
}

func (r *rewriter) fits(ts tokens) bool {
	r.tooBig = r.tooBig || ts.size() > r.limit
	return !r.tooBig
}

// follow adds a statement after the first.
func (r *rewriter) follow(ts tokens) {
	r.more, r.moreSize = append(r.more, ts), r.moreSize+ts.size()
	r.tooBig = r.tooBig || r.moreSize > r.limit
}

func (r *rewriter) hasOtherReading() bool {
	for word := range r.doubtful {
		if !r.columns[word] {
			return true
		}
	}
	return false
}

// keyword reports whether a word that could be a column is to be read as Teradata's.
func (r *rewriter) keyword(t *token) bool {
	if r.keywords {
		return !r.columns[t.key]
	}
	if r.doubtful == nil {
		r.doubtful = map[string]int{}
	}
	if _, seen := r.doubtful[t.key]; !seen {
		r.doubtful[t.key] = t.pos
	}
	return false
}

// isColumn records that the statement uses the word as a column's name.
func (r *rewriter) isColumn(t *token) {
	if r.columns == nil {
		r.columns = wordSet{}
	}
	r.columns[t.name()] = true
}

// note remarks on the statement, once for each message.
func (r *rewriter) note(pos int, format string, args ...any) {
	r.remark(Note{Offset: pos, Message: fmt.Sprintf(format, args...)})
}

// refuse says why the statement cannot run.
func (r *rewriter) refuse(pos int, format string, args ...any) {
	r.remark(Note{Offset: pos, Message: fmt.Sprintf(format, args...), Fatal: true})
}

func (r *rewriter) remark(n Note) {
	if r.noted[n.Message] {
		return
	}
	if r.noted == nil {
		r.noted = map[string]bool{}
	}
	r.noted[n.Message] = true
	n.Offset = max(n.Offset, r.source[0].pos)
	r.notes = append(r.notes, n)
}

// refuseCatalogs finds Teradata's own databases. A quoted lower-case name, or an alias, is the user's own.
func (r *rewriter) refuseCatalogs(ts tokens) {
	for _, catalog := range []struct{ name, instead string }{
		{"dbc", "query information_schema or pg_catalog instead"},
		{"sys_calendar", "use generate_series and EXTRACT instead"},
	} {
		named := func(t *token) bool {
			return t.key == catalog.name || t.kind == kindQuoted && t.name() != catalog.name && fold(t.name()) == catalog.name
		}
		use := ts.deep(func(ts tokens, i int) bool { return named(ts[i]) && ts.is(i+1, ".") })
		if use != nil && ts.deep(func(ts tokens, i int) bool { return named(ts[i]) && !ts.is(i+1, ".") }) == nil {
			r.refuse(use.pos, "Teradata's catalog views in %s are not supported; %s", use.text, catalog.instead)
		}
	}
}
