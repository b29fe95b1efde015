package record

import "bytes"

// proofreader tells a writer of delimited rows which of them a reader would not take for one plain record.
type proofreader struct {
	layout *textLayout
}

// newProofreader takes the header row as it is written, or nil.
func newProofreader(columns []Column, o Options, headerRow []byte) proofreader {
	l := &textLayout{columns: columns, options: o, rows: newDialect(o, Charset{}, false, len(columns))}
	var top *header
	if headerRow != nil {
		l.names, l.filter = newMatcher(columns), newNameFilter(Names(columns), Charset{})
		top = &header{raw: headerRow, matched: len(columns)}
		for i, column := range columns {
			top.cells, top.columns = append(top.cells, []byte(column.Name)), append(top.columns, i)
		}
	}
	l.rows.asides = newAsides(l, top)
	return proofreader{l}
}

// misreads is given a row as UTF-8, without its line end.
func (p proofreader) misreads(row []byte) bool {
	d := p.layout.rows
	if len(row) == 0 {
		return false
	}
	if d.asides.suspect(row) && d.asides.judge(row) != recordRow && !isMarked(row) || d.asides.isRuler(row) {
		return true
	}
	if d.wary && bytes.IndexByte(row, '\n') >= 0 {
		if r, _ := d.scanFields(row, true, false, nil); r.unclosed || r.merged {
			return true
		}
	}
	return p.layout.options.quotingAssumed && p.layout.hasSingleQuotedText(row)
}

// readsAsNull reports whether a value needs quote marks so as not to be taken
// for a NULL, and whether even they would not do.
func (p proofreader) readsAsNull(column int, null string, value []byte) (unquoted, quoted bool) {
	c, o := &p.layout.columns[column], &p.layout.options
	switch {
	case len(value) == 0:
		return !o.KeepEmpty, false
	case string(value) == null:
		return true, !takesAnyText(c.Type)
	}
	return string(value) == usualNull && o.nullMarkers(*c) == nil, false
}
