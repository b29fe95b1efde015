package record

import (
	"bytes"
	"strconv"

	"github.com/dustin/go-humanize/english"
)

// CopyText returns the format of PostgreSQL's COPY TO in text mode and UTF-8.
// Every line is a record, and declared lengths are not checked.
func CopyText(columns []Column) Format {
	const longestRow = 1 << 30 // the server's own bound
	l := &textLayout{columns: columns, frame: Frame{LineEnd: []byte("\n")}, rows: &dialect{keepBlank: true, keepEmpty: true, limit: longestRow}}
	l.decoder = func(piece []byte, line int64) Decoder {
		p := &copyParser{width: len(columns), delimiter: '\t'}
		return l.decodeLines(piece, line, p.parse)
	}
	return headless{struct{ Layout }{l}} // the server's numbers need no MarkFinder
}

// headless is a format with nothing before its first record.
type headless struct{ layout Layout }

func (h headless) Begin([]byte, bool, bool) (Layout, Extent, error) { return h.layout, Extent{}, nil }

// endOfCopy is the line that follows a table's rows in a dump.
const endOfCopy = `\.`

// readCopyText fits the dialect to a file of COPY text, or of what MySQL writes.
// MySQL does not escape a CR, so one is data unless the first line ends in it.
func (d *dialect) readCopyText(lineEnd string) {
	d.continued, d.keepCR = true, lineEnd == "\n"
	d.loneCR, d.keepBlank, d.keepEmpty = false, true, d.width == 1
}

// continueRow extends a row over each line end that follows a backslash.
func (d *dialect) continueRow(r row, data []byte, final bool) (row, bool) {
	for start := 0; d.endsInEscape(data[start:r.text]) && data[r.next-1] == '\n' && (r.next < len(data) || !final); r.lines++ {
		var ok bool
		start = r.next
		if r.lineEnd, ok = d.endOfLine(data, start, final); !ok {
			return r, false
		}
	}
	return r, true
}

func (d *dialect) endsInEscape(line []byte) bool {
	if !bytes.HasSuffix(line, []byte{'\\'}) {
		return false
	}
	at := 0
	for at < len(line)-1 {
		if line[at] == '\\' {
			at++
		}
		at += d.characterSize(line[at:])
	}
	return at < len(line)
}

func beginCopy(l *textLayout, p *preamble) error {
	l.names = newMatcher(l.columns)
	if _, err := readSkippedHeader(l, p); err != nil {
		return err
	}
	o := l.options
	o.KeepEmpty = o.Null != "" || !o.NullStated // as with COPY's NULL ''
	v := newValues(l.columns, o)
	l.rows.leads = l.set.leads
	l.decoder = func(piece []byte, line int64) Decoder {
		p := &copyParser{values: v, width: len(l.columns), delimiter: o.Delimiter[0]}
		return l.decodeLines(piece, line, p.parse)
	}
	return nil
}

type copyParser struct {
	// values is nil for the server's own rows, to which no setting applies.
	*values
	width     int
	delimiter byte
	fields    [][]byte
	scratch   []byte
}

func (p *copyParser) parse(text []byte, rec *Record) *Fault {
	p.fields, p.scratch = p.fields[:0], p.scratch[:0]
	escapes := bytes.IndexByte(text, '\\') >= 0
	for rest, more := text, p.width > 0; more; {
		field := rest
		end := bytes.IndexByte(rest, p.delimiter)
		if escapes {
			if end = p.fieldEnd(rest); end > len(rest) {
				return faultf("", codeMalformed, "the row ends in a backslash, so it may be cut short")
			}
		}
		if more = end >= 0 && end < len(rest); more {
			field, rest = rest[:end], rest[end+1:]
		}
		switch {
		case len(p.fields) == p.width:
			if p.values == nil || p.options.Excess < ExcessFlagged {
				return faultf("", codeMalformed, "the row has more than %s; check the columns and TextDelimiter", english.Plural(p.width, "field", ""))
			}
			rec.Flagged, more = p.options.Excess == ExcessFlagged, false
			continue
		case !escapes || bytes.IndexByte(field, '\\') < 0:
			if p.values != nil {
				field = p.unquoted(len(p.fields), field)
			}
		case string(field) == usualNull || p.values != nil && p.isMarker(len(p.fields), field):
			field = nil
		default:
			start := len(p.scratch)
			p.scratch = appendUnescaped(p.scratch, field)
			if field = p.scratch[start:]; !(Charset{}).verbatim(field) {
				return faultf("", codeBadBytes, "the escapes in field %d spell a NUL, or what is not UTF-8 text", len(p.fields)+1)
			}
		}
		p.fields = append(p.fields, field)
	}
	if len(p.fields) < p.width && (p.values == nil || !p.options.AcceptMissing) {
		return faultf("", codeMalformed, "the row has %s, not %d; check the columns and TextDelimiter", english.Plural(len(p.fields), "field", ""), p.width)
	}
	for len(p.fields) < p.width {
		p.fields = append(p.fields, nil)
	}
	if rec.Fields = p.fields; p.values == nil {
		return nil
	}
	if rec.Line == 1 && spellNames(p.fields, p.columns) {
		return unskippedHeaderFault(rec.Line)
	}
	return p.finish(p.fields)
}

// fieldEnd finds the first delimiter that is not escaped, or the end. It is past the end if text stops within an escape.
func (p *copyParser) fieldEnd(text []byte) (at int) {
	for ; at < len(text) && text[at] != p.delimiter; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return at
}

// copyEscapes are PostgreSQL's, and MySQL's \Z.
var copyEscapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', 'Z': dosEOF}

func appendUnescaped(dst, field []byte) []byte {
	for {
		i := bytes.IndexByte(field, '\\')
		if i < 0 || i == len(field)-1 {
			return append(dst, field...)
		}
		dst, field = append(dst, field[:i]...), field[i+1:]
		b, size := field[0], 1
		if copyEscapes[b] != 0 {
			b = copyEscapes[b]
		} else if value, digits := leadingNumber(field, "01234567", 8, 3); digits > 0 {
			b, size = value, digits
		} else if value, digits := leadingNumber(field[1:], "0123456789abcdefABCDEF", 16, 2); b == 'x' && digits > 0 {
			b, size = value, 1+digits
		}
		dst, field = append(dst, b), field[size:]
	}
}

func leadingNumber(text []byte, alphabet string, base, most int) (value byte, digits int) {
	text = text[:min(len(text), most)]
	if digits = len(text) - len(bytes.TrimLeft(text, alphabet)); digits == 0 {
		return 0, 0
	}
	n, _ := strconv.ParseUint(string(text[:digits]), base, 16) // they are all digits
	return byte(n), digits
}
