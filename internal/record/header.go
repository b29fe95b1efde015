package record

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"loader/internal/ascii"
)

// separators are the delimiters that a CSV header is tried with.
var separators = []string{",", ";", "\t", "|"}

const (
	// headerSearch is how many lines are searched for the header.
	headerSearch = 100
	// headerSearchBytes ends the search early in a file of very long lines.
	headerSearchBytes = 1 << 20
	// mostHeaderFields is the number of columns in a spreadsheet.
	mostHeaderFields = 1 << 14
)

// jsonStart matches the first line of JSON Lines, and of an array or object that may be indented.
var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?(\{\s*"|[\[{]\s*$)`)

// header is a row read as column names.
type header struct {
	delimiter string
	raw       []byte
	// cells has the text of each field, with the empty ones at the end.
	cells [][]byte
	// columns has the column of each field, or -1 for a field without one.
	columns []int
	// inOrder means that the fields are all the columns, in their order.
	inOrder bool
	matched int
	// unmatched holds the names that fit no column, and doubled one that is there twice.
	unmatched [][]byte
	// dropped holds such names instead, where the options allow excess fields.
	dropped []string
	doubled string
	line    int
	after   preamble
}

func (h *header) sound() bool { return h.matched > 0 && len(h.unmatched) == 0 && h.doubled == "" }

// indexed reports whether the first field has no name, as where pandas and R number the rows.
func (h *header) indexed() bool { return len(h.cells[0]) == 0 }

// mayIgnore reports whether nothing is lost with the value of a field that has no column.
func (h *header) mayIgnore(field int, value []byte) bool {
	return len(value) == 0 || field == 0 && h.indexed() && !slices.ContainsFunc(value, func(b byte) bool { return !ascii.IsDigit(b) })
}

// readHeader passes over a CSV file's titles and header, and fits the layout to them.
func readHeader(l *textLayout, p *preamble) (*header, error) {
	candidates, err := candidateDelimiters(l, p)
	if err != nil {
		return nil, err
	}
	s := headerSearcher{layout: l, names: l.names, candidates: candidates}
	h, err := s.search(*p)
	if err != nil {
		return nil, err
	}
	if h == nil { // nothing but blank rows
		l.options.Delimiter = candidates[0]
		l.rows = newDialect(l.options, l.set, l.rows.loneCR, len(l.columns))
		*p = s.end
		return nil, nil
	}
	if first := s.tried[0]; jsonStart.Match(first.raw) && (h == first || !h.sound() || len(h.columns) == 1) {
		return nil, fmt.Errorf("no header: line %d looks like JSON Lines or a JSON array; set Format = 'JSON'", first.line)
	}
	if l.options.OpenQuote != "'" && allInSingleQuotes(h.cells) {
		return nil, fmt.Errorf("line %d: the %s", h.line, inSingleQuotes)
	}
	if !h.sound() {
		return nil, s.explain(h)
	}
	if err := s.checkTitles(h); err != nil {
		return nil, err
	}
	l.found = fmt.Sprintf("header on line %d, separator %s", h.line, spellDelimiter(h.delimiter))
	if above := h.line - 1 - p.lines; above > 0 {
		l.found += fmt.Sprintf(", %s above it passed over", english.Plural(above, "line", ""))
	}
	if bytes.Count(h.raw, []byte(h.delimiter+" ")) == max(len(h.columns)-1, 1) && !l.options.TrimLeading {
		l.note("blanks follow the separators, and stay in unquoted text unless TrimColumns is set")
	}
	*p = h.after
	h.after, h.raw = preamble{}, bytes.Clone(h.raw)
	l.columns, l.options.Delimiter = slices.Clone(l.columns), h.delimiter
	l.rows = newDialect(l.options, l.set, l.rows.loneCR, len(h.columns))
	var absent []string
	for i := range l.columns {
		if l.columns[i].Absent = !slices.Contains(h.columns, i); l.columns[i].Absent && !l.columns[i].Computed {
			absent = append(absent, l.columns[i].Name)
		}
	}
	if h.indexed() {
		l.note("the unnamed first column is passed over as a row index")
	}
	if len(absent) > 0 {
		l.note("not in the file: %s", strings.Join(absent, ", "))
	}
	if len(h.dropped) > 0 {
		l.note("dropped: %s", strings.Join(h.dropped, ", "))
	}
	h.inOrder = h.matched == len(l.columns) && len(h.columns) == len(l.columns) && slices.IsSorted(h.columns)
	return h, nil
}

// candidateDelimiters passes over Excel's "sep=" line, if there is one.
func candidateDelimiters(l *textLayout, p *preamble) ([]string, error) {
	candidates := separators
	r, err := p.peek(&dialect{loneCR: l.rows.loneCR, limit: l.rows.limit})
	if err != nil {
		return nil, err
	}
	if line := bytes.Trim(p.rest[:r.text], `"`); len(line) == len("sep=,") && bytes.EqualFold(line[:4], []byte("sep=")) {
		stated := l.options
		if stated.Delimiter = string(line[4:]); stated.checkMarks() == nil {
			candidates = []string{stated.Delimiter}
			p.pass(r)
		}
	}
	if l.options.Delimiter != "" {
		return []string{l.options.Delimiter}, nil
	}
	return candidates, nil
}

type headerSearcher struct {
	layout     *textLayout
	names      *matcher
	candidates []string
	// end is where the search stopped.
	end preamble
	// tried holds the best reading of each row that is not blank.
	tried []*header
}

// search returns the row that names the most columns. It stops at the first
// that is beyond doubt. A title may happen to be the name of one column.
func (s *headerSearcher) search(p preamble) (best *header, err error) {
	lines := &dialect{loneCR: s.layout.rows.loneCR, limit: s.layout.rows.limit}
	for tried, size := 0, 0; tried < headerSearch && size < headerSearchBytes || best == nil; tried++ {
		line, err := p.peek(lines)
		if errors.Is(err, ErrShort) || err != nil && best == nil {
			return nil, err
		}
		if err != nil || line.lines == 0 {
			break
		}
		if len(bytes.Trim(p.rest[:line.text], " \t\r\x1a"+strings.Join(s.candidates, ""))) > 0 {
			h, err := s.bestReading(p, line)
			if err != nil {
				return nil, err
			}
			if s.tried = append(s.tried, h); best == nil || s.beats(h, best) {
				best = h
			}
			if best.sound() && best.matched >= min(2, len(s.names.names)) {
				break
			}
		}
		p.pass(line)
		if size += line.next; best == nil && size > lines.limit {
			return nil, errors.New("the file begins with more than MaxRecordBytes of blank rows, and no header")
		}
	}
	s.end = p
	return best, nil
}

// beats reports whether a later row is more likely the header than an earlier one.
func (s *headerSearcher) beats(later, earlier *header) bool {
	if later.matched == 0 && earlier.matched == 0 {
		return s.typos(later) > s.typos(earlier)
	}
	// Taking a second header for the first, mistyped one would pass over the records between.
	mistyped := len(earlier.unmatched) > 0 && earlier.matched > 0 &&
		len(earlier.columns) == len(later.columns) && s.typos(earlier) == len(earlier.unmatched)
	if mistyped {
		return false
	}
	return later.matched > earlier.matched || later.matched == earlier.matched && later.matched > 1 && later.sound()
}

func (s *headerSearcher) typos(h *header) (n int) {
	for _, name := range h.unmatched[:min(len(h.unmatched), mostExplained)] {
		if _, likely := s.names.nearest(name, h.columns); likely {
			n++
		}
	}
	return n
}

// bestReading tries the row with each delimiter.
func (s *headerSearcher) bestReading(p preamble, line row) (best *header, err error) {
	for _, delimiter := range s.candidates {
		if best != nil && !bytes.Contains(p.rest[:line.text], []byte(delimiter)) && !bytes.Contains(p.rest[:line.text], s.layout.rows.open) {
			continue
		}
		h, err := s.read(p, line, delimiter)
		switch {
		case err != nil:
			return nil, err
		case best == nil:
			best = h
		case h.sound() && best.sound():
			if !slices.Equal(h.columns, best.columns) && h.matched+best.matched > 2 {
				return nil, fmt.Errorf("the header on line %d is ambiguous: it names columns whether the separator is %s or %s; set TextDelimiter",
					h.line, spellDelimiter(best.delimiter), spellDelimiter(delimiter))
			}
		case h.sound(), !best.sound() && (h.matched > best.matched || h.matched == best.matched && len(h.columns) > len(best.columns)):
			best = h
		}
	}
	return best, nil
}

// read takes the next row as a header with this delimiter.
func (s *headerSearcher) read(p preamble, line row, delimiter string) (*header, error) {
	l := s.layout
	o := l.options
	o.Delimiter, o.TrimChar, o.TrimLeading, o.TrimTrailing = delimiter, " ", true, true
	// A name may wrap over lines, but a title's stray quote must not send the search through the file.
	o.MaxRecordBytes = min(o.MaxRecordBytes, line.next+longestName*4)
	r, err := p.peek(newDialect(o, l.set, l.rows.loneCR, len(l.columns)))
	if errors.Is(err, ErrShort) {
		return nil, err
	}
	if err != nil || r.broken > 0 {
		r = line
	}
	h := &header{delimiter: delimiter, raw: p.rest[:r.text], line: p.lines + 1, after: p}
	h.after.pass(r)

	text, _ := l.set.decode(nil, h.raw)
	h.cells = newDialect(o, Charset{}, l.rows.loneCR, len(l.columns)).split(text)
	h.columns = s.names.findAll(withoutTrailing(h.cells))
	for i, column := range h.columns {
		switch {
		case column >= 0 && slices.Contains(h.columns[:i], column):
			h.doubled = s.names.names[column]
		case column >= 0:
			h.matched++
		case len(h.cells[i]) > 0:
			h.unmatched = append(h.unmatched, h.cells[i])
		}
	}
	if o.Excess >= ExcessFlagged && h.matched >= min(2, len(s.names.names)) {
		s.dropExcess(h)
	}
	return h, nil
}

// dropExcess still holds a name against the header if it seems a typo of a column that is missing.
func (s *headerSearcher) dropExcess(h *header) {
	h.unmatched = slices.DeleteFunc(h.unmatched, func(name []byte) bool {
		if _, likely := s.names.nearest(name, h.columns); likely || len(s.names.alike(name)) > 0 {
			return false
		}
		h.dropped = append(h.dropped, Show(name))
		return true
	})
}

// mostExplained bounds how many names one message goes into.
const mostExplained = 5

func (s *headerSearcher) explain(h *header) error {
	l := s.layout
	if _, fault := l.set.toText(nil, h.raw, ""); fault != nil {
		return fmt.Errorf("line %d: %s", h.line, fault.Message)
	}
	if len(h.unmatched) == 0 && h.doubled != "" {
		return fmt.Errorf("the header on line %d names column %s twice; rename or remove one", h.line, h.doubled)
	}
	var problems []string
	for _, name := range h.unmatched[:min(len(h.unmatched), mostExplained)] {
		problems = append(problems, s.names.explain(name, h.columns))
	}
	if more := len(h.unmatched) - len(problems); more > 0 {
		problems = append(problems, fmt.Sprintf("%d more match none", more))
	}
	detail := strings.Join(problems, ". ")
	if h.matched > 0 {
		return fmt.Errorf("the header on line %d does not fit the columns: %s. Mend the header, add the column, or set AcceptExcessColumns to drop it", h.line, detail)
	}
	var tried []string
	for _, delimiter := range s.candidates {
		tried = append(tried, spellDelimiter(delimiter))
	}
	advice := "Add a header, set TextDelimiter, or read a file without a header with Format = 'Delimited' or, if it is a database's dump, 'Copy'"
	if l.options.SkipRows > 0 {
		advice = "Format 'CSV' finds the header itself, so SkipRows must not skip it"
	}
	return fmt.Errorf("no header: none of the first %d lines names a column, with the separator %s. On line %d, %s. %s",
		headerSearch, strings.Join(tried, " or "), h.line, detail, advice)
}
