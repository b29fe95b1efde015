package record

import (
	"bytes"
	"errors"
	"slices"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"loader/internal/ascii"
)

// sampledRows settle what the first record leaves in doubt. An ordinary first
// record leaves none, so that a slow pipe is not kept waiting.
const sampledRows = 10

const inSingleQuotes = "fields are in single quotes; set OpenQuoteMark to '"

// readFirstRows fits the layout to the habits that the input's first rows show. top may be nil.
func (l *textLayout) readFirstRows(p preamble, top *header) error {
	tolerant := *l.rows
	if tolerant.excess == ExcessIfRule {
		tolerant.excess = ExcessIfEmpty
	}
	asides, tally := l.rows.asides, newTrailingTally(l, top)
	rows, singleQuoted := 0, l.options.quotingAssumed
	err := p.sample(&tolerant, func(raw []byte, r row) bool {
		text, _ := l.set.decode(nil, raw)
		if rows == 0 && !asides.ruled && asides.isRuler(text) {
			asides.ruled = true
			l.note("dashes under the header are passed over")
		}
		if asides.suspect(raw) && asides.judge(raw) == asideRow {
			return true
		}
		rows++
		tally.add(r)
		// Only a first record without text ends the search, so as not to keep a pipe of numbers waiting.
		singleQuoted = singleQuoted && (l.hasSingleQuotedText(text) || rows > 1 && !l.hasText(text))
		return rows < sampledRows && (singleQuoted || !tally.settled)
	})
	switch {
	case err != nil:
		return err
	case singleQuoted && rows > 0:
		return errors.New("the text " + inSingleQuotes + " or, if the marks are data, QuotedData = 'Optional'")
	}
	if l.rows.trailing = tally.rule(); l.rows.trailing > 0 {
		l.note("rows end in %s", english.Plural(l.rows.trailing, "trailing delimiter", ""))
	}
	return nil
}

// sample visits the rows that come next, other than blank ones, until visit
// returns false. It looks at no more of an input than its first MaxRecordBytes.
func (p preamble) sample(d *dialect, visit func(raw []byte, r row) bool) error {
	rest, final := p.rest, p.atEOF
	room := max(d.limit-p.passed, 0)
	bounded := len(rest) > room || p.passed > d.limit
	if bounded {
		rest, final = rest[:room], false
	}
	var cells [][]byte // only so that fields are counted
	for len(rest) > 0 || !final {
		r, ok := d.scan(rest, final, &cells)
		if !ok && !bounded {
			return ErrShort
		}
		if !ok || r.err != nil || !d.blank(rest[:r.text]) && !visit(rest[:r.text], r) {
			break // Cut reports the error
		}
		rest = rest[r.next:]
	}
	return nil
}

// trailingTally finds how many empty fields an input's rows end in as a rule, beyond their columns.
type trailingTally struct {
	width int
	// stated is the number that the header has.
	stated int
	// surplus has that of each row with no other fault.
	surplus []int
	// fewest is the number of rows that make a rule.
	fewest  int
	settled bool
}

func newTrailingTally(l *textLayout, top *header) *trailingTally {
	t := &trailingTally{width: l.rows.width, fewest: 2, settled: l.rows.excess != ExcessIfRule}
	if top != nil {
		t.stated = len(top.cells) - len(top.columns)
	} else if delimiter := l.options.Delimiter; delimiter != "," && delimiter != ";" {
		t.fewest = 1 // it is unlikely to be part of a value
	}
	return t
}

func (t *trailingTally) add(r row) {
	if t.settled {
		return
	}
	if r.broken == 0 && r.fields >= t.width && r.filled <= t.width {
		t.surplus = append(t.surplus, r.fields-t.width)
	}
	if len(t.surplus) == 1 && t.surplus[0] == t.stated {
		t.settled, t.fewest = true, 1
	}
}

// rule is the commonest surplus, if three in four rows have at least that many.
func (t *trailingTally) rule() (rule int) {
	slices.Sort(t.surplus)
	most, fewer := 0, 0
	for i := 0; i < len(t.surplus); {
		next, _ := slices.BinarySearch(t.surplus, t.surplus[i]+1)
		if next-i > most {
			rule, most, fewer = t.surplus[i], next-i, i
		}
		i = next
	}
	if most < t.fewest || 4*fewer > len(t.surplus) {
		return 0
	}
	return rule
}

// hasSingleQuotedText reports whether a row has fields in single quotes, and no words outside them.
func (l *textLayout) hasSingleQuotedText(text []byte) bool {
	// An apostrophe in a word opens nothing.
	at := bytes.IndexByte(text, '\'')
	if at < 0 || at > 0 && isAlphanumeric(text[at-1]) || hasMark(text, l.rows.open) {
		return false
	}
	o := l.options
	o.OpenQuote, o.CloseQuote, o.EscapeQuote = "'", "'", `\`
	d := newDialect(o, Charset{}, l.rows.loneCR, l.rows.width)
	cells := make([][]byte, 0, l.rows.width)
	if r, _ := d.scanFields(text, true, false, &cells); r.broken > 0 {
		return false
	}
	found := false
	for _, cell := range cells {
		if d.opening(cell, 0) >= 0 {
			found = true
		} else if isWording(cell) {
			return false
		}
	}
	return found
}

func (l *textLayout) hasText(row []byte) bool {
	return slices.ContainsFunc(bytes.Split(row, []byte(l.options.Delimiter)), isWording)
}

// isWording reports whether a program that quotes its text would have quoted a field.
func isWording(cell []byte) bool {
	return bytes.ContainsFunc(cell, unicode.IsLetter) && !ascii.Is(ascii.Trim(cell), "null", "true", "false", usualNull) || bytes.IndexByte(cell, '"') >= 0
}

func allInSingleQuotes(names [][]byte) bool {
	names = withoutTrailing(names)
	return len(names) > 0 && !slices.ContainsFunc(names, func(name []byte) bool {
		return len(name) < 2 || name[0] != '\'' || name[len(name)-1] != '\''
	})
}
