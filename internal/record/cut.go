package record

import "bytes"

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
		} else if unquoted && !d.loneCR {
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
		if !d.blankStart[rest[0]] || !d.blank(rest[:text]) {
			e.Records++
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
// long as none can be blank, quoted or too long.
func (d *dialect) cutPlain(data []byte, maxRecords int) (e Extent) {
	if !vectors || d.loneCR || d.limit < 2*countedBytes || len(data) == 0 || d.blankStart[data[0]] {
		return e
	}
	counted := 0
	for ; counted+countedBytes < len(data); counted += countedBytes {
		lines, plain := countLines((*[countedBytes + 1]byte)(data[counted:]), lead(d.delimiter), lead(d.open))
		if !plain || lines == 0 || e.Lines+lines > maxRecords {
			break
		}
		e.Lines += lines
	}
	e.Records, e.Bytes = e.Lines, bytes.LastIndexByte(data[:counted], '\n')+1
	return e
}

// lead is a mark's first byte. For no mark it is a line feed, which no line has inside.
func lead(mark []byte) byte {
	if len(mark) == 0 {
		return '\n'
	}
	return mark[0]
}
