package record

import "bytes"

// lineDecoder reads a format in which each record is one line.
type lineDecoder struct {
	layout   *textLayout
	rest     []byte
	line     int64
	verbatim bool
	decoded  []byte
	// parse fills rec.Fields from the line as UTF-8.
	parse func(text []byte, rec *Record) *Fault
}

func (l *textLayout) decodeLines(piece []byte, line int64, parse func([]byte, *Record) *Fault) Decoder {
	return &lineDecoder{layout: l, rest: piece, line: line, verbatim: l.set.verbatim(piece), parse: parse}
}

func (d *lineDecoder) Next(rec *Record) bool {
	rows, set := d.layout.rows, d.layout.set
	for len(d.rest) > 0 {
		r := row{lines: 1}
		if r.lineEnd, _ = rows.endOfLine(d.rest, 0, true); rows.continued {
			r, _ = rows.continueRow(r, d.rest, true)
		}
		text, line := d.rest[:r.text], d.line+1
		d.rest, d.line = d.rest[r.next:], d.line+int64(r.lines)
		if rows.blank(text) || rows.continued && string(text) == endOfCopy {
			continue
		}
		*rec = Record{Raw: text, Line: line}
		switch kind := d.layout.options.Kind; {
		case !bytes.HasPrefix(text, []byte(byteOrderMark)):
		case kind == JSONLines && set.encoding == nil: // where it cannot be data
			text = text[len(byteOrderMark):]
		case kind == JSONLines || kind == Text:
			rec.Fault = laterMarkFault()
			return true
		}
		if !d.verbatim && !set.verbatim(text) {
			d.decoded, rec.Fault = set.toText(d.decoded[:0], text, "")
			text = d.decoded
		}
		if rec.Fault == nil {
			rec.Fault = d.parse(text, rec)
		}
		return true
	}
	return false
}
