package record

import (
	"bytes"
	"errors"
)

// jsonFormat reads JSON Lines or, if an input begins as they do, an array of
// objects or a series of indented ones.
type jsonFormat struct{ lines *textFormat }

func (f jsonFormat) Begin(head []byte, atEOF, first bool) (Layout, Extent, error) {
	o := f.lines.options
	window := head[:min(len(head), o.MaxRecordBytes+1)]
	body, marked := bytes.CutPrefix(window, []byte(byteOrderMark))
	start := bytes.TrimLeft(body, " \t\r\n")
	var after []byte
	if len(start) > 0 {
		after = bytes.TrimLeft(start[1:], " \t")
	}
	switch {
	case o.SkipRows > 0 || o.TrailerField > 0:
	case len(after) == 0 && !atEOF && len(window) <= o.MaxRecordBytes:
		return nil, Extent{}, ErrShort
	case len(after) == 0:
	case start[0] == '[' && bytes.IndexByte([]byte("{]\r\n"), after[0]) >= 0, start[0] == '{' && (after[0] == '\r' || after[0] == '\n'):
		l := &jsonValues{set: o.Charset.stream(), limit: o.MaxRecordBytes, array: start[0] == '['}
		if marked {
			l.set = Charset{}
		}
		l.columns, l.newParser = jsonColumns(f.lines.columns, o)
		size := len(window) - len(start)
		if l.frame = (Frame{LineEnd: []byte("\n")}); marked {
			l.frame.Head = []byte(byteOrderMark)
		}
		if l.array {
			size++
		}
		return l, Extent{Bytes: size, Lines: bytes.Count(head[:size], []byte("\n"))}, nil
	}
	return f.lines.Begin(head, atEOF, first)
}

// jsonValues is the Layout of JSON whose records do not go by lines. Cutting
// keeps no state: it leaves the array's closing bracket for End to find. Each
// Raw is put on one line, so that rejects load again as JSON Lines.
type jsonValues struct {
	columns   []Column
	newParser func() *jsonParser
	set       Charset
	frame     Frame
	limit     int
	array     bool
}

func (l *jsonValues) Columns() []Column { return l.columns }
func (l *jsonValues) Frame() Frame      { return l.frame }

func (l *jsonValues) Found() string {
	if l.array {
		return "a JSON array"
	}
	return "indented JSON objects"
}

// jsonFiller may stand between records, and after the last.
const jsonFiller = " \t\r\n,\x1a" + byteOrderMark

// skipFiller returns where the next value starts, or the bracket that may be the last.
func (l *jsonValues) skipFiller(data []byte, at int) int {
	for {
		at = len(data) - len(bytes.TrimLeft(data[at:], jsonFiller))
		if !l.array || at == len(data) || data[at] != ']' {
			return at
		}
		joined := bytes.TrimLeft(data[at+1:], jsonFiller)
		if len(joined) == 0 || joined[0] != '[' {
			return at
		}
		at = len(data) - len(joined) + 1
	}
}

var errLineEndInString = &CutError{"a string of the JSON record that begins here is not closed on its line, so the record's end cannot be told; mend its quote marks"}

// measure returns the length of the value that data begins with, or 0 if it does not end there.
// Whether the value is sound is left to the parser.
func (l *jsonValues) measure(data []byte) (int, error) {
	depth, quoted := 0, false
	for at := 0; at < len(data); at++ {
		switch b := data[at]; {
		case b >= 0x80 && l.set.leads != nil && l.set.leads[b]:
			at++
		case quoted && b == '\\':
			at++
		case quoted && b == '\n':
			return 0, errLineEndInString
		case b == '"':
			quoted = !quoted
		case quoted:
		case depth == 0 && at > 0 && (b == ',' || b == ']' || b == '{' || b <= ' '):
			return at, nil
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			if depth--; depth <= 0 {
				return at + 1, nil
			}
		}
	}
	return 0, nil
}

func (l *jsonValues) Cut(data []byte, atEOF bool, maxRecords int) (e Extent, err error) {
	for err == nil && e.Records < maxRecords {
		e.Bytes = l.skipFiller(data, e.Bytes)
		rest := data[e.Bytes:]
		// A byte order mark may be cut in two.
		if len(rest) == 0 || !atEOF && bytes.HasPrefix([]byte(byteOrderMark), rest) {
			break
		}
		if l.array && rest[0] == ']' {
			if after := bytes.TrimLeft(rest[1:], jsonFiller); len(after) > 0 && (atEOF || !bytes.HasPrefix([]byte(byteOrderMark), after)) {
				err = &CutError{"text follows the bracket that closes the JSON array; remove one or the other"}
			}
			break
		}
		var size int
		switch size, err = l.measure(rest[:min(len(rest), l.limit+1)]); {
		case err != nil:
		case size > l.limit || size == 0 && len(rest) > l.limit:
			err = tooLong(l.limit)
		case size == 0 && atEOF:
			err = &CutError{"the file ends within the JSON record that begins here, so it may be cut short"}
		case size == 0:
			maxRecords = 0
		default:
			e.Bytes, e.Records = e.Bytes+size, e.Records+1
		}
	}
	e.Lines = bytes.Count(data[:e.Bytes], []byte("\n"))
	return e, err
}

// next finds the record at or after piece[at]. At the piece's end it is empty.
func (l *jsonValues) next(piece []byte, at int) (start, end int) {
	start = l.skipFiller(piece, at)
	if size, _ := l.measure(piece[start:]); size > 0 { // Cut has found its end
		return start, start + size
	}
	return start, len(piece)
}

func (l *jsonValues) Prefix(piece []byte, n int) (e Extent) {
	for e.Records < n {
		start, end := l.next(piece, e.Bytes)
		if start == end {
			break
		}
		e.Bytes, e.Records = end, e.Records+1
	}
	e.Lines = bytes.Count(piece[:e.Bytes], []byte("\n"))
	return e
}

func (l *jsonValues) End(rest []byte, _ int64) error {
	if l.array && len(rest) == 0 {
		return errors.New("the JSON array is not closed, so the file may be cut short")
	}
	return nil
}

func (l *jsonValues) Decoder(piece []byte, line int64) Decoder {
	return &jsonValueDecoder{jsonValues: l, parser: l.newParser(), piece: piece, line: line, verbatim: l.set.verbatim(piece)}
}

type jsonValueDecoder struct {
	*jsonValues
	parser   *jsonParser
	piece    []byte
	at       int
	line     int64
	verbatim bool
	// flat is the piece with blanks for line ends, once a record has needed it.
	flat, decoded []byte
}

func (d *jsonValueDecoder) Next(rec *Record) bool {
	start, end := d.next(d.piece, d.at)
	if start == end {
		return false
	}
	text := d.piece[start:end]
	d.line += int64(bytes.Count(d.piece[d.at:start], []byte("\n")))
	*rec = Record{Raw: text, Line: d.line + 1}
	if lines := bytes.Count(text, []byte("\n")); lines > 0 {
		d.line, rec.Raw = d.line+int64(lines), d.flatten(start, end)
	}
	if d.at = end; !d.verbatim && !d.set.verbatim(text) {
		d.decoded, rec.Fault = d.set.toText(d.decoded[:0], text, "")
		text = d.decoded
	}
	if rec.Fault == nil {
		rec.Fault = d.parser.parse(text, rec)
	}
	return true
}

func (d *jsonValueDecoder) flatten(start, end int) []byte {
	if d.flat == nil {
		d.flat = make([]byte, len(d.piece))
	}
	for i, b := range d.piece[start:end] {
		if b == '\n' || b == '\r' {
			b = ' '
		}
		d.flat[start+i] = b
	}
	return d.flat[start:end]
}
