package record

import (
	"bytes"
	"fmt"
	"slices"

	"loader/internal/ascii"
)

// textFormat is any format whose records are lines.
type textFormat struct {
	columns []Column
	options Options
	// begin reads what the format has after the skipped rows, and completes the layout.
	begin func(*textLayout, *preamble) error
}

// textLayout cuts lines; how they are decoded is up to the format.
type textLayout struct {
	columns []Column
	options Options
	// set is that of the input's bytes, and rows is their syntax.
	set     Charset
	rows    *dialect
	found   string
	frame   Frame
	decoder func(piece []byte, line int64) Decoder
	// names and filter know the columns' names, for a format that may have a header.
	names  *matcher
	filter *nameFilter
}

// preamble is the part of an input that Begin has yet to read.
type preamble struct {
	rest  []byte
	atEOF bool
	// lines and passed count the lines and bytes before rest.
	lines, passed int
	// skipped is the last row that SkipRows passed over, other than a blank one.
	skipped     []byte
	skippedLine int
}

// peek scans the next row. At the end of the input the row has no lines.
func (p *preamble) peek(d *dialect) (row, error) {
	if len(p.rest) == 0 && p.atEOF {
		return row{}, nil
	}
	r, ok := d.scan(p.rest, p.atEOF, nil)
	if !ok {
		return r, ErrShort
	}
	return r, r.err
}

func (p *preamble) pass(r row) {
	p.rest, p.lines, p.passed = p.rest[r.next:], p.lines+r.lines, p.passed+r.next
}

func (f *textFormat) Begin(head []byte, atEOF, first bool) (Layout, Extent, error) {
	o := f.options
	l := &textLayout{columns: f.columns, options: o, set: o.Charset.stream()}
	if !atEOF && len(head) < len(byteOrderMark) && bytes.HasPrefix([]byte(byteOrderMark), head) {
		return nil, Extent{}, ErrShort
	}
	body, marked := bytes.CutPrefix(head, []byte(byteOrderMark))
	if marked && l.set.encoding != nil {
		l.set = Charset{}
	}
	lineEnd, err := findLineEnd(body, atEOF, o)
	if err != nil {
		return nil, Extent{}, err
	}
	if err := checkIsText(head[:min(len(head), o.MaxRecordBytes)]); err != nil {
		return nil, Extent{}, err
	}
	l.rows = newDialect(o, l.set, lineEnd == "\r", len(f.columns))
	if o.Kind == Copy {
		l.rows.readCopyText(lineEnd)
	}

	p := &preamble{rest: body, atEOF: atEOF, passed: len(head) - len(body)}
	skipped := 0
	for ; skipped < o.SkipRows && (first || o.SkipEveryFile); skipped++ {
		r, err := p.peek(l.rows)
		if err != nil {
			return nil, Extent{}, err
		}
		if r.lines == 0 {
			break
		}
		if text := p.rest[:r.text]; !l.rows.blank(text) {
			p.skipped, p.skippedLine = text, p.lines+1
		}
		p.pass(r)
	}
	afterSkipped := len(head) - len(p.rest)
	if err := f.begin(l, p); err != nil {
		return nil, Extent{}, err
	}

	extent := Extent{Bytes: len(head) - len(p.rest), Lines: p.lines}
	extent.Unterminated = p.lines > 0 && !l.rows.terminated(head[:extent.Bytes])
	// A file of rejects is read as a first input, so it needs rows to skip even where this one had none.
	var filler []byte
	if !first && !o.SkipEveryFile {
		filler = bytes.Repeat([]byte(lineEnd), o.SkipRows)
	}
	l.frame = Frame{Head: slices.Concat(head[:afterSkipped], filler, head[afterSkipped:extent.Bytes]), LineEnd: []byte(lineEnd)}
	return l, extent, nil
}

// longestFirstQuote keeps a stray quote in a title from sending findLineEnd through the file.
const longestFirstQuote = 1 << 20

// findLineEnd returns the first line end outside quotes. Only if that is CR does
// a lone CR end lines in this input; elsewhere it is data. A CR in the middle of
// a first line that ends in LF is data too.
func findLineEnd(data []byte, atEOF bool, o Options) (string, error) {
	if len(data) > o.MaxRecordBytes {
		data, atEOF = data[:o.MaxRecordBytes+1], true
	}
	quoting, quote := o.Quoting != QuoteNever && len(o.OpenQuote) == 1 && o.OpenQuote == o.CloseQuote, o.OpenQuote[0]
	inside, firstCR := false, -1
	for i, b := range data {
		if inside && i >= longestFirstQuote {
			data, atEOF = data[:i], true
			break
		}
		switch {
		case quoting && b == quote:
			inside = !inside && (i == 0 || !isAlphanumeric(data[i-1]))
		case inside:
		case b == '\n':
			return "\n", nil
		case b == '\r':
			rest := bytes.TrimLeft(data[i:], "\r")
			switch {
			case len(rest) == 0 && !atEOF:
				return "", ErrShort
			case len(rest) > 0 && rest[0] == '\n':
				return "\r\n", nil
			case firstCR >= 0 || len(rest) < len(data)-i-1:
				return "\r", nil
			}
			firstCR = i
		}
	}
	switch {
	case !atEOF:
		return "", ErrShort
	case firstCR >= 0, inside && bytes.IndexByte(data, '\n') < 0 && bytes.IndexByte(data, '\r') >= 0:
		return "\r", nil
	}
	return "\n", nil
}

func isAlphanumeric(b byte) bool {
	return ascii.IsDigit(b) || ascii.IsLetter(b)
}

// textDialect is the syntax of the rows once they are UTF-8.
func (l *textLayout) textDialect() *dialect {
	return newDialect(l.options, Charset{}, l.rows.loneCR, l.rows.width)
}

// note adds to what Found says.
func (l *textLayout) note(format string, args ...any) {
	if l.found != "" {
		l.found += "; "
	}
	l.found += fmt.Sprintf(format, args...)
}

func (l *textLayout) Columns() []Column { return l.columns }
func (l *textLayout) Found() string     { return l.found }
func (l *textLayout) Frame() Frame      { return l.frame }

func (l *textLayout) Decoder(piece []byte, line int64) Decoder { return l.decoder(piece, line) }

func (l *textLayout) Cut(data []byte, atEOF bool, maxRecords int) (Extent, error) {
	if l.options.TrailerField > 0 {
		return l.cutBeforeTrailer(data, atEOF, maxRecords)
	}
	return l.rows.cut(data, atEOF, maxRecords)
}

func (l *textLayout) Prefix(piece []byte, n int) Extent {
	extent, _ := l.rows.cut(piece, true, n) // Cut has found the ends of these records
	return extent
}
