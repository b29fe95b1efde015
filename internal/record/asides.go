package record

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"
)

// asides tells the rows of a delimited input that are neither blank nor records:
// later headers, and what query tools print around their results. A row is
// judged by itself and by the input's head, so that it does not matter where
// blocks are cut or where a run resumes.
type asides struct {
	set Charset
	// rows is the syntax of the input's bytes, and text is that of the same as UTF-8.
	rows, text *dialect
	names      *matcher
	// top is the input's header. It may be nil.
	top *header
	// ruled means that a row of dashes follows the header.
	ruled bool
	// typed says of each field under top whether its column cannot hold a name.
	typed []bool
	// starts holds the bytes that a row can begin with if filter is to pass it, or a ruler.
	starts [256]bool
	filter *nameFilter
}

// rowKind is what a row that is not blank turns out to be.
type rowKind int

const (
	recordRow rowKind = iota
	asideRow          // passed over
	// These two are rejected.
	markedRow // a record behind a byte order mark
	nameRow   // a header, or values that spell it
	// The rows after these two would be misread.
	otherHeaderRow
	otherCharsetRow
)

func newAsides(l *textLayout, top *header) *asides {
	a := &asides{set: l.set, rows: l.rows, text: l.textDialect(), top: top}
	if top != nil {
		a.names, a.filter = l.names, l.filter
		for _, column := range top.columns {
			a.typed = append(a.typed, column >= 0 && !takesAnyText(l.columns[column].Type))
		}
		if l.set.encoding != l.options.Charset.stream().encoding || slices.ContainsFunc(top.cells, a.isUnfiltered) {
			names := Names(l.columns)
			for _, cell := range top.cells {
				names = append(names, string(cell))
			}
			a.filter = newNameFilter(names, l.set)
		}
		for b := range a.starts {
			a.starts[b] = a.filter.mayBeginWith(byte(b)) || byte(b) == lead(l.rows.delimiter)
		}
	}
	a.starts[byteOrderMark[0]] = true
	return a
}

// isUnfiltered reports whether the filter of the columns' names would miss a name of the header.
func (a *asides) isUnfiltered(name []byte) bool {
	spelled, _ := a.set.encode(nil, name) // it was decoded from this set
	return len(name) > 0 && !a.filter.knows(spelled)
}

// suspect clears nearly all records at little cost. Only the other rows are judged. row is not empty.
func (a *asides) suspect(row []byte) bool {
	return (a.starts[row[0]] || rowCountEnds[row[len(row)-1]]) && a.resemblesAside(row)
}

func (a *asides) resemblesAside(row []byte) bool {
	return a.starts[row[0]] && (a.top != nil && a.filter.passes(row, a.rows) || isMarked(row) || a.ruled && row[0] == '-') || isRowCount(row)
}

func isMarked(row []byte) bool { return bytes.HasPrefix(row, []byte(byteOrderMark)) }

// rowCount matches the last line of sqlcmd, psql and SQL*Plus.
var rowCount = regexp.MustCompile(`^(\(\d+ row(s|\(s\))?( affected)?\)|\d+ rows? selected\.|no rows selected)$`)

var rowCountEnds = [256]bool{')': true, '.': true, 'd': true}

func isRowCount(row []byte) bool {
	const longest = 40
	return len(row) <= longest && rowCountEnds[row[len(row)-1]] && bytes.Contains(row, []byte(" row")) && rowCount.Match(row)
}

// judge says what a suspect row is.
func (a *asides) judge(row []byte) rowKind {
	kind := recordRow
	for row = bytes.TrimLeft(row, "\x1a"); isMarked(row); kind = markedRow {
		row = row[len(byteOrderMark):]
	}
	text, _ := a.set.decode(nil, row)
	switch {
	case kind == markedRow && a.set.encoding != nil:
		return otherCharsetRow
	case a.text.blank(text), isRowCount(text) && (a.ruled || a.text.width > 1 && !bytes.Contains(text, a.text.delimiter)):
		return asideRow
	case a.top == nil:
		return kind
	}
	if a.ruled && a.isRuler(text) {
		return asideRow
	}
	return a.judgeNames(text, kind)
}

// judgeNames says whether a row is a header, and otherwise that it is of the given kind.
func (a *asides) judgeNames(text []byte, kind rowKind) rowKind {
	cells := a.text.split(text)
	names := withoutTrailing(cells)
	same, misfit, known, unknown := a.compare(names)
	// One name could well be data, and so could very short ones in another letter case, as grades are.
	likeData := len(a.top.columns) == 1 && !a.ruled || len(bytes.Join(names, nil)) <= 2*len(names) && slices.ContainsFunc(names, a.isRespelled)
	switch sure := kind == markedRow || misfit; {
	case same && (sure || !likeData && !slices.ContainsFunc(names, a.isPunctuated)):
		return asideRow
	case same && len(names) == 1 && a.isPunctuated(names[0]):
	case same && (!hasMark(text, a.text.open) || hasMark(a.top.raw, a.text.open)):
		return nameRow
	case same:
	case sure && known >= max(unknown, 1) && (known > 1 || kind == markedRow),
		!likeData && known > 1 && unknown == 0 && (known >= len(cells) || known >= a.top.matched),
		!likeData && unknown > 0 && known > unknown && a.reorders(names):
		return otherHeaderRow
	}
	return kind
}

// reorders reports whether cells begin with the names of two of the header's columns, and not as the header does.
func (a *asides) reorders(cells [][]byte) bool {
	first, second := slices.Index(a.top.columns, a.names.find(cells[0])), slices.Index(a.top.columns, a.names.find(cells[1]))
	return min(first, second) >= 0 && min(a.top.columns[first], a.top.columns[second]) >= 0 && first != second && (first != 0 || second != 1)
}

func (a *asides) isRespelled(name []byte) bool {
	return !slices.ContainsFunc(a.top.cells, func(cell []byte) bool { return bytes.Equal(cell, name) }) && !slices.Contains(a.names.names, string(name))
}

// isPunctuated reports whether a name has marks that neither the header nor its column has, as {name} and --name do.
func (a *asides) isPunctuated(name []byte) bool {
	if slices.ContainsFunc(a.top.cells, func(cell []byte) bool { return bytes.EqualFold(cell, name) }) {
		return false
	}
	column := a.names.find(name)
	return column < 0 || len(bytes.Trim(name, "-_")) < len(name) && !bytes.EqualFold(name, []byte(a.names.names[column]))
}

// compare reads cells as names. It reports whether they are the header's, in its order, and whether
// one stands where no text can. It counts the different names that the header or the columns have, and the other texts.
func (a *asides) compare(cells [][]byte) (same, misfit bool, known, unknown int) {
	same = len(cells) == len(a.top.columns)
	columns := a.names.findAll(cells)
	for i, cell := range cells {
		name := fold(string(cell))
		spells := func(other []byte) bool { return fold(string(other)) == name }
		if same && (columns[i] < 0 || columns[i] != a.top.columns[i]) {
			same = spells(a.top.cells[i]) && (columns[i] < 0 || bytes.Equal(cell, a.top.cells[i]))
		}
		switch {
		case len(cell) == 0:
		case columns[i] >= 0 && !slices.Contains(columns[:i], columns[i]),
			columns[i] < 0 && name != "" && slices.ContainsFunc(a.top.cells, spells):
			known, misfit = known+1, misfit || i < len(a.typed) && a.typed[i]
		default:
			unknown++
		}
	}
	return same, misfit, known, unknown
}

// isRuler reports whether a row, as UTF-8, underlines each of the header's names.
// A single dash in each field more likely stands for a missing value.
func (a *asides) isRuler(text []byte) bool {
	if a.top == nil || !bytes.HasPrefix(text, []byte("-")) || !bytes.Contains(text, []byte("--")) {
		return false
	}
	names := a.top.cells[:len(a.top.columns)]
	return slices.EqualFunc(withoutTrailing(a.text.split(text)), names, func(dashes, name []byte) bool {
		return len(dashes) >= utf8.RuneCount(name) && len(bytes.Trim(dashes, "-")) == 0
	})
}

// stopsAt returns the reason why reading cannot go on past a row, or nil.
func (a *asides) stopsAt(kind rowKind, row []byte) error {
	const remedy = "as if files were joined; give the parts as files of their own"
	switch kind {
	case otherHeaderRow:
		text, _ := a.set.decode(nil, row)
		return &CutError{fmt.Sprintf("%s is a header whose columns are not those of line %d in their order, %s. "+
			"If it is a record, remove the header and set Format = 'Delimited'", Show(text), a.top.line, remedy)}
	case otherCharsetRow:
		return &CutError{fmt.Sprintf("a byte order mark says that UTF-8 begins here, and CharacterSet is %s, %s", a.set, remedy)}
	default:
		return nil
	}
}

func laterMarkFault() *Fault {
	return faultf("", codeMalformed, `the row begins with a byte order mark (\ufeff), as if files were joined; remove the mark, or give the parts as files of their own`)
}
