package record

import (
	"bytes"
	"slices"
	"strings"
)

// dialect is the syntax of a text file's rows. A format without fields has no
// delimiter, and one without quoting has no open mark.
type dialect struct {
	delimiter, open, close       []byte
	escapeDelimiter, escapeQuote []byte
	// pad may stand between a quote mark and its delimiter.
	padBefore, padAfter []byte
	// loose holds the bytes that may stand there too, if the marks then enclose the whole field.
	loose string
	// wary means that the rows may well be written without quoting, whatever marks they hold.
	wary bool
	// continued means that a backslash makes a line end data, and keepCR that a CR before LF is data.
	continued, keepCR bool
	// loneCR means that CR ends a line by itself, beside LF and CRLF.
	loneCR bool
	// keepBlank means that a line of blanks and delimiters is a record, and keepEmpty that an empty one is.
	keepBlank, keepEmpty bool
	// asides is nil if every row that is not blank is a record.
	asides *asides
	// width is the number of fields that a row should have.
	width  int
	excess Excess
	// trailing is the number of empty fields that rows end in as a rule, beyond width.
	trailing int
	short    bool // rows may have fewer
	limit    int
	// leads is that of the character set.
	leads *[256]bool
	// blankStart holds the bytes that a blank row can begin with.
	blankStart [256]bool
}

// dosEOF is the mark that old programs put after a file's last line.
const dosEOF = 0x1A

func newDialect(o Options, set Charset, loneCR bool, width int) *dialect {
	spell := func(mark string) []byte {
		encoded, _ := set.encode(nil, []byte(mark)) // Options.checkMarks has tried
		return encoded
	}
	d := &dialect{
		delimiter: spell(o.Delimiter), escapeDelimiter: spell(o.EscapeDelimiter),
		loneCR: loneCR, width: width, excess: o.Excess, short: o.AcceptMissing, limit: o.MaxRecordBytes,
	}
	if o.Quoting != QuoteNever {
		d.open, d.close, d.escapeQuote = spell(o.OpenQuote), spell(o.CloseQuote), spell(o.EscapeQuote)
		d.wary = o.quotingAssumed && o.Delimiter == "\t" && width > 1
		if d.loose = "\r"; !strings.ContainsAny(o.Delimiter+o.OpenQuote+o.CloseQuote, " \t") {
			d.loose += " "
		}
	}
	if slices.ContainsFunc(slices.Concat(d.delimiter, d.escapeDelimiter, d.close, d.escapeQuote), func(b byte) bool { return b >= lowestTrail }) {
		d.leads = set.leads
	}
	if pad := spell(o.TrimChar); !bytes.Contains(d.delimiter, pad) && !bytes.Contains(d.open, pad) {
		if o.TrimLeading {
			d.padBefore = pad
		}
		if o.TrimTrailing {
			d.padAfter = pad
		}
	}
	for _, b := range append([]byte{' ', '\t', '\r', '\n', dosEOF}, d.delimiter[:min(1, len(d.delimiter))]...) {
		d.blankStart[b] = true
	}
	return d
}

// simple reports whether marks can stand in for scan on most rows.
func (d *dialect) simple() bool {
	return !d.loneCR && d.leads == nil && len(d.delimiter) == 1 && len(d.escapeDelimiter) == 0 &&
		len(d.open) <= 1 && bytes.Equal(d.open, d.close) && len(d.escapeQuote) == 0
}

// fitsWith is fits for a simple dialect's row with so many surplus fields, which
// take up size bytes with their delimiters. last is the size of the field before them.
func (d *dialect) fitsWith(surplus, size, last int) bool {
	return surplus|d.trailing == 0 || size == surplus && d.fits(d.width+surplus, d.width-1+min(last, 1))
}

// blank reports whether a row holds nothing but blanks and delimiters.
func (d *dialect) blank(text []byte) bool {
	if d.keepBlank || len(text) > 0 && !d.blankStart[text[0]] {
		return len(text) == 0 && !d.keepEmpty
	}
	for len(text) > 0 {
		switch b := text[0]; {
		case hasMark(text, d.delimiter):
			text = text[len(d.delimiter):]
		case b == ' ' || b == '\t' || b == '\r' || b == dosEOF:
			text = text[1:]
		default:
			return false
		}
	}
	return true
}

// lineEnd is where a line's text stops and where the next line starts.
type lineEnd struct{ text, next int }

// endOfLine finds the end of the line that data[from] is in. It fails if that takes more data.
func (d *dialect) endOfLine(data []byte, from int, final bool) (lineEnd, bool) {
	var i int
	if d.loneCR {
		i = indexCROrLF(data[from:])
	} else {
		i = bytes.IndexByte(data[from:], '\n')
	}
	end := lineEnd{from + i, from + i + 1}
	switch {
	case i < 0:
		end = lineEnd{len(data), len(data)}
		if !final {
			return end, false
		}
		for end.text > from && data[end.text-1] == dosEOF {
			end.text--
		}
	case data[end.text] == '\r':
		if end.next == len(data) {
			return end, final
		}
		if data[end.next] == '\n' {
			end.next++
		}
	}
	if !d.keepCR {
		end.text = beforeCRs(data, from, end.text)
	}
	return end, true
}

// beforeCRs backs up over the CRs of a line end. Each copy in text mode adds one.
func beforeCRs(data []byte, from, end int) int {
	for end > from && data[end-1] == '\r' {
		end--
	}
	return end
}

// indexCROrLF searches in short runs, as a file may lack either byte altogether.
func indexCROrLF(data []byte) int {
	const run = 256
	for at := 0; at < len(data); at += run {
		part := data[at:min(at+run, len(data))]
		cr := bytes.IndexByte(part, '\r')
		if cr >= 0 {
			part = part[:cr]
		}
		if lf := bytes.IndexByte(part, '\n'); lf >= 0 {
			return at + lf
		}
		if cr >= 0 {
			return at + cr
		}
	}
	return -1
}

func (d *dialect) countLineEnds(data []byte) int {
	n := bytes.Count(data, []byte{'\n'})
	if d.loneCR {
		n += bytes.Count(data, []byte{'\r'}) - bytes.Count(data, []byte("\r\n"))
	}
	return n
}

// terminated reports whether rows, which are not empty, stop at a line end.
func (d *dialect) terminated(rows []byte) bool {
	last := rows[len(rows)-1]
	return last == '\n' || d.loneCR && last == '\r'
}

// opening returns where the text starts if the field at line[at] is quoted, and otherwise -1.
func (d *dialect) opening(line []byte, at int) int {
	if at = skip(line, at, d.padBefore); hasMark(line[at:], d.open) {
		return at + len(d.open)
	}
	if at == len(line) || line[at] > ' ' {
		return -1
	}
	if at = d.skipLoose(line, at); !hasMark(line[at:], d.open) {
		return -1
	}
	if at += len(d.open); !bytes.Equal(d.open, d.close) { // the closing mark may be far off, field after field
		return at
	}
	if end := d.closing(line, at); end >= 0 && !d.endsField(line, d.afterClosing(line, end)) {
		return -1 // a quotation that text begins with
	}
	return at
}

// afterClosing passes over what may follow a closing mark.
func (d *dialect) afterClosing(line []byte, at int) int {
	if at = skip(line, at, d.padAfter); at < len(line) && line[at] <= ' ' {
		return d.skipLoose(line, at)
	}
	return at
}

func (d *dialect) skipLoose(line []byte, at int) int {
	for at < len(line) && strings.IndexByte(d.loose, line[at]) >= 0 {
		at++
	}
	return at
}

func (d *dialect) endsField(line []byte, at int) bool {
	return at == len(line) || hasMark(line[at:], d.delimiter)
}

// closing returns the place just past the mark that closes the quoted text at data[at], or -1.
func (d *dialect) closing(data []byte, at int) int {
	for at < len(data) {
		if len(d.escapeQuote) == 0 && d.leads == nil {
			i := bytes.Index(data[at:], d.close)
			if i < 0 {
				break
			}
			at += i
		} else if escaped := d.escaped(data[at:]); escaped != nil {
			at += len(d.escapeQuote) + len(escaped)
			continue
		} else if !hasMark(data[at:], d.close) {
			at += d.characterSize(data[at:])
			continue
		}
		at += len(d.close)
		if !hasMark(data[at:], d.close) {
			return at
		}
		at += len(d.close)
	}
	return -1
}

// lowestTrail is the least second byte of a two-byte character, in any set.
const lowestTrail = 0x40

// characterSize is how far to step so as not to find a mark inside a character.
func (d *dialect) characterSize(text []byte) int {
	if d.leads != nil && d.leads[text[0]] && len(text) > 1 && text[1] >= lowestTrail {
		return 2
	}
	return 1
}

// escaped returns the mark that an escape at the start of quoted text protects, or nil.
func (d *dialect) escaped(text []byte) []byte {
	if !hasMark(text, d.escapeQuote) {
		return nil
	}
	for _, mark := range [...][]byte{d.close, d.open, d.escapeQuote} {
		if hasMark(text[len(d.escapeQuote):], mark) {
			return mark
		}
	}
	return nil
}

// fieldEnd returns where the unquoted text at line[at] stops.
func (d *dialect) fieldEnd(line []byte, at int) int {
	for d.leads != nil && at < len(line) && !hasMark(line[at:], d.delimiter) {
		if rest := line[at:]; hasMark(rest, d.escapeDelimiter) && hasMark(rest[len(d.escapeDelimiter):], d.delimiter) {
			at += len(d.escapeDelimiter) + len(d.delimiter)
		} else {
			at += d.characterSize(rest)
		}
	}
	for len(d.delimiter) > 0 {
		i := bytes.Index(line[at:], d.delimiter)
		if i < 0 {
			break
		}
		if len(d.escapeDelimiter) == 0 || !bytes.HasSuffix(line[at:at+i], d.escapeDelimiter) {
			return at + i
		}
		at += i + len(d.delimiter)
	}
	return len(line)
}

// unquote returns a field's text, appended to scratch if it had to be changed.
// ok is false if its quote marks are not in order.
func (d *dialect) unquote(cell []byte, scratch *[]byte) (text []byte, quoted, ok bool) {
	from := d.opening(cell, 0)
	start := len(*scratch)
	if from < 0 {
		if len(d.escapeDelimiter) == 0 || !bytes.Contains(cell, d.delimiter) {
			return cell, false, true
		}
		for more := true; more; {
			if text, cell, more = bytes.Cut(cell, d.delimiter); more {
				*scratch = append(append(*scratch, bytes.TrimSuffix(text, d.escapeDelimiter)...), d.delimiter...)
			}
		}
		*scratch = append(*scratch, text...)
		return (*scratch)[start:], false, true
	}
	end := d.closing(cell, from)
	if end < 0 || d.afterClosing(cell, end) != len(cell) {
		return nil, true, false
	}
	text = cell[from : end-len(d.close)]
	if !bytes.Contains(text, d.close) && (len(d.escapeQuote) == 0 || !bytes.Contains(text, d.escapeQuote)) {
		return text, true, true
	}
	out := *scratch
	for len(text) > 0 {
		if escaped := d.escaped(text); escaped != nil {
			out, text = append(out, escaped...), text[len(d.escapeQuote)+len(escaped):]
		} else if hasMark(text, d.close) {
			out, text = append(out, d.close...), text[min(2*len(d.close), len(text)):]
		} else {
			out, text = append(out, text[0]), text[1:]
		}
	}
	*scratch = out
	return out[start:], true, true
}

// hasMark is bytes.HasPrefix, except that an unset mark matches nothing.
func hasMark(text, mark []byte) bool {
	return len(mark) > 0 && len(text) >= len(mark) && text[0] == mark[0] && (len(mark) == 1 || bytes.HasPrefix(text, mark))
}

func skip(text []byte, at int, pad []byte) int {
	for hasMark(text[at:], pad) {
		at += len(pad)
	}
	return at
}

// split returns the text of a row's fields, without the blanks around them. The row is UTF-8.
func (d *dialect) split(text []byte) [][]byte {
	cells := make([][]byte, 0, min(bytes.Count(text, d.delimiter)+1, mostHeaderFields))
	if d.scanFields(text, true, false, &cells); len(cells) == 0 {
		cells = append(cells, text)
	}
	for i, cell := range cells {
		if value, _, ok := d.unquote(cell, new([]byte)); ok {
			cell = value
		}
		cells[i] = bytes.TrimSpace(cell)
	}
	return cells
}

// withoutTrailing drops the empty cells at the end.
func withoutTrailing(cells [][]byte) [][]byte {
	for len(cells) > 0 && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	return cells
}
