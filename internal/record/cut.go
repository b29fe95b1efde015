package record

import (
	"bytes"
	"math/bits"
)

// cut is Layout.Cut for rows of text.
func (d *dialect) cut(data []byte, final bool, maxRecords int) (e Extent, err error) {
	e = d.cutPlain(data, maxRecords)
	var m marks
	// Without quotes, finding line feeds is all there is to do.
	// Looking for one first pays only if all of the data is to be cut.
	unquoted := len(d.open) == 0 || d.simple() && maxRecords >= len(data) && bytes.IndexByte(data[e.Bytes:], d.open[0]) < 0
	marked := d.simple() && !unquoted
	if marked {
		m.reset(d, data)
	}
	for e.Bytes < len(data) && e.Records < maxRecords {
		rest := data[e.Bytes:]
		text, lines := -1, 1
		if marked {
			r := m.row(e.Bytes, nil)
			text, lines = r.lf-e.Bytes, r.lines
		} else if unquoted && !d.loneCR && !d.continued {
			text = bytes.IndexByte(rest, '\n')
		}
		next := text + 1
		if text < 0 || text > d.limit {
			r, ok := d.scan(rest, final, nil)
			if err = r.err; !ok || err != nil {
				break
			}
			text, next, lines = r.text, r.next, r.lines
		}
		if !d.keepCR {
			text = beforeCRs(rest, 0, text)
		}
		switch row := rest[:text]; {
		case d.blankStart[rest[0]] && d.blank(row):
			if text > 0 || rest[0] != dosEOF {
				e.Blank++
			}
		case d.continued && string(row) == endOfCopy:
		case d.asides == nil || !d.asides.suspect(row):
			e.Records++
		default:
			kind := d.asides.judge(row)
			if err = d.asides.stopsAt(kind, row); err != nil {
				return e, err
			}
			if kind == asideRow {
				e.Asides++
			} else {
				e.Records++
			}
		}
		e.Bytes += next
		e.Lines += lines
	}
	e.Unterminated = e.Bytes > 0 && !d.terminated(data[:e.Bytes])
	return e, err
}

// countedBytes are looked at together by cutPlain.
const countedBytes = 4 << 10

// cutPlain measures the first lines without going from one to the next, for as
// long as none can be blank, quoted, too long or an aside.
func (d *dialect) cutPlain(data []byte, maxRecords int) (e Extent) {
	if !vectors || d.loneCR || d.continued || d.limit < 2*countedBytes || len(data) == 0 || d.blankStart[data[0]] {
		return e
	}
	for counted := 0; counted+countedBytes < len(data); counted += countedBytes {
		lines, plain := countLines((*[countedBytes + 1]byte)(data[counted:]), lead(d.delimiter), lead(d.open))
		if !plain || lines == 0 || e.Lines+lines > maxRecords {
			break
		}
		if d.asides != nil && d.asides.suspectAny(data, e.Bytes, counted) {
			break
		}
		e.Lines, e.Bytes = e.Lines+lines, bytes.LastIndexByte(data[:counted+countedBytes], '\n')+1
	}
	e.Records = e.Lines
	return e
}

// suspectAny is suspect for the lines that end in the countedBytes from data[at] on. The first begins at start.
func (a *asides) suspectAny(data []byte, start, at int) bool {
	var words [countedBytes / 64]word
	classify(words[:], data[at:], '\n', '\n')
	for i := range words {
		for feeds := words[i].lf; feeds != 0; feeds &= feeds - 1 {
			lf := at + i<<6 + bits.TrailingZeros64(feeds)
			if a.suspect(data[start:beforeCRs(data, start, lf)]) {
				return true
			}
			start = lf + 1
		}
	}
	return false
}

// lead is a mark's first byte. For no mark it is a line feed, which no line has inside.
func lead(mark []byte) byte {
	if len(mark) == 0 {
		return '\n'
	}
	return mark[0]
}
