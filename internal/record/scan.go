package record

import (
	"bytes"
	"cmp"
	"fmt"
)

// This file decides where a row ends. Cut sees beyond a piece and a Decoder
// does not, yet they must agree. So every rule that looks ahead ends the row
// early, at the same place, when the data stops at a line end before the rule
// is satisfied.

// row is the outcome of scanning one row.
type row struct {
	lineEnd
	// lines counts the row's lines.
	lines int
	// fields counts the row's fields, and filled does so up to the last that is not empty.
	fields, filled int
	// broken is the number, from 1, of the first field whose quote marks are not in order.
	broken int
	// unclosed means that this field's quote mark was taken for a stray one.
	unclosed bool
	// merged means that the lines of a quoted field may be rows of their own.
	merged bool
	// err is set if the row's end cannot be told.
	err error
}

// Evidence that a quote mark that is not closed within the limit is a stray
// one: so many lines follow it, and nine in ten are whole records.
const strayEvidence = 1000

// scan reads the row at the start of data, and fails if that takes more data. It
// needs no more than limit+1 bytes. It appends the first fields, as written, to cells if
// that has room for them.
func (d *dialect) scan(data []byte, final bool, cells *[][]byte) (row, bool) {
	bounded := len(data) > d.limit
	if bounded {
		data, final = data[:d.limit+1], false
	}
	r, ok := d.scanFields(data, final, bounded, cells)
	if r.err == nil && !ok && bounded {
		return row{lineEnd: lineEnd{len(data), len(data)}, lines: 1, err: tooLong(d.limit)}, true
	}
	return r, ok
}

// suspect is a quote mark whose field spans lines, and which may be a stray one.
type suspect struct {
	// row is what the row is if so. Its unclosed is false while there is no suspect.
	row
	// pinned keeps a later suspect from replacing this one.
	pinned bool
	// odd means that an unquoted field after it holds a quote mark.
	odd bool
}

func (d *dialect) scanFields(data []byte, final, bounded bool, cells *[][]byte) (r row, ok bool) {
	if r.lineEnd, ok = d.endOfLine(data, 0, final); !ok {
		return r, false
	}
	r.lines = 1
	if d.continued {
		return d.continueRow(r, data, final)
	}
	if len(d.open) == 0 && cells == nil {
		return r, true
	}
	var stray suspect
	for at := 0; ; at += len(d.delimiter) {
		start := at
		r.fields++
		if from := d.opening(data[:r.text], at); from < 0 {
			at = d.fieldEnd(data[:r.text], at)
			stray.odd = stray.odd || stray.unclosed && bytes.Contains(data[start:at], d.close)
		} else {
			if at = d.closing(data, from); at < 0 || at > r.text {
				if d.accuse(&stray, r, data); stray.pinned && r.fields > d.width {
					return stray.row, true
				}
				if !d.reach(&r, data, at, final) {
					return d.neverClosed(stray.row, data, final, bounded)
				}
				if d.wary && !d.quotesNeighbour(data[:r.text], start, at) {
					all, most := d.rowsInQuotes(data[bytes.LastIndexAny(data[:start], "\r\n")+1 : r.text])
					if r.merged = r.merged || most; all {
						return stray.row, true
					}
				}
			}
			if at = d.afterClosing(data[:r.text], at); !d.endsField(data[:r.text], at) {
				if r.broken = cmp.Or(r.broken, r.fields); stray.unclosed {
					break
				}
				at = d.fieldEnd(data[:r.text], at)
			}
		}
		if at > start {
			r.filled = r.fields
		}
		if cells != nil && len(*cells) < cap(*cells) {
			*cells = append(*cells, data[start:at])
		}
		if at == r.text {
			break
		}
	}
	if stray.unclosed && (r.broken > 0 || stray.odd || !d.fits(r.fields, r.filled)) && d.holdsRecord(data[stray.next:r.next]) {
		return d.strayUnlessLost(stray.row, data[:r.next]), true
	}
	if r.broken > 0 {
		return d.takeRemainder(r, data, final, bounded)
	}
	return r, true
}

// accuse makes the row's last field the suspect. An earlier suspect stays if the
// line that seemed to close it is a whole record by itself.
func (d *dialect) accuse(s *suspect, r row, data []byte) {
	if s.unclosed && !s.pinned && d.excess < ExcessFlagged {
		lines := data[:r.text]
		s.pinned = d.resembles(lines[bytes.LastIndexAny(lines, "\r\n")+1:]) == wholeRecord
	}
	if !s.pinned {
		*s = suspect{row: r}
		s.broken, s.unclosed = r.fields, true
	}
}

// reach extends the row to the end of the line that data[at] is in.
func (d *dialect) reach(r *row, data []byte, at int, final bool) (ok bool) {
	if at < 0 {
		return false
	}
	r.lines += d.countLineEnds(data[r.text:at])
	r.lineEnd, ok = d.endOfLine(data, at, final)
	return ok
}

// fits reports whether a row has an acceptable number of fields.
func (d *dialect) fits(fields, filled int) bool {
	switch {
	case fields < d.width:
		return d.short
	case d.excess >= ExcessFlagged:
		return true
	case filled > d.width:
		return false
	case d.excess == ExcessIfEmpty || fields == d.width+d.trailing:
		return true
	}
	// A row that ends in fewer delimiters than the others may lack one anywhere.
	return fields < d.width+d.trailing && (filled == fields || d.short)
}

// quotesNeighbour reports whether the row's first field other than that in
// row[start:end] is quoted, as it is when a program quotes them all.
func (d *dialect) quotesNeighbour(row []byte, start, end int) bool {
	if start == 0 {
		row = bytes.TrimPrefix(row[end:], d.delimiter)
	}
	return hasMark(row, d.open)
}

// rowsInQuotes judges the lines that a quoted field touches as if quote marks
// were data. If the first is then a record, it reports whether all the others
// are, and whether most may be. One that begins with a tab may be indented text.
func (d *dialect) rowsInQuotes(span []byte) (all, most bool) {
	lines, fitting, indented := 0, 0, false
	for at := 0; at < len(span); {
		end, _ := d.endOfLine(span, at, true)
		line := span[at:end.text]
		fields := bytes.Count(line, d.delimiter) + 1
		fits := fields >= d.width && d.fits(fields, bytes.Count(bytes.TrimRight(line, "\t"), d.delimiter)+1)
		switch {
		case at == 0 && !fits:
			return false, false
		case at == 0 || d.blank(line):
		case fits:
			lines, fitting, indented = lines+1, fitting+1, indented || hasMark(line, d.delimiter)
		default:
			lines++
		}
		at = end.next
	}
	return fitting > 0 && fitting == lines && !indented, fitting > 0 && 2*fitting >= lines
}

// neverClosed settles a row whose quoted field does not end within data.
func (d *dialect) neverClosed(stray row, data []byte, final, bounded bool) (row, bool) {
	if !bounded {
		return d.strayUnlessLost(stray, data), final
	}
	lines, whole := 0, 0
	for at := stray.next; ; lines++ {
		end, ok := d.endOfLine(data, at, false)
		if !ok {
			break
		}
		if d.blank(data[at:end.text]) {
			lines--
		} else if d.resembles(data[at:end.text]) == wholeRecord {
			whole++
		}
		at = end.next
	}
	if d.width < 2 || whole < strayEvidence || whole < lines/10*9 {
		stray.err = &CutError{fmt.Sprintf("the quote mark that opens field %d is not closed within MaxRecordBytes (%d), so the record's end "+
			"cannot be told; mend the quoting, set QuotedData = 'No' if quote marks are data, or raise MaxRecordBytes", stray.broken, d.limit)}
	}
	return stray, true
}

// strayUnlessLost gives up where quote after quote opens and none closes, since
// each would be searched to the same distant end.
func (d *dialect) strayUnlessLost(stray row, span []byte) row {
	if !bytes.Equal(d.open, d.close) && bytes.Count(span, d.open) > strayEvidence {
		stray.err = &CutError{fmt.Sprintf("field %d and many after it open with %s and are not closed by %s; check CloseQuoteMark",
			stray.broken, Show(d.open), Show(d.close))}
	}
	return stray
}

// takeRemainder extends a broken row that leaves a quote open over the lines
// that finish it, so that they do not pass for records of their own.
func (d *dialect) takeRemainder(r row, data []byte, final, bounded bool) (row, bool) {
	if !bytes.Equal(d.open, d.close) || bytes.Count(data[:r.text], d.close)%2 == 0 {
		return r, true
	}
	for longer := r; ; {
		end, ok := d.endOfLine(data, longer.next, final)
		if !ok || longer.next == len(data) {
			return r, final || bounded
		}
		line := data[longer.next:end.text]
		if d.resembles(line) != noRecord {
			return r, true
		}
		longer.lineEnd = end
		longer.lines++
		if marks := bytes.Count(line, d.close); marks%2 == 1 {
			return longer, true
		} else if marks > 0 {
			return r, true
		}
	}
}

// holdsRecord reports whether any of the whole lines could start a record.
func (d *dialect) holdsRecord(lines []byte) bool {
	for at := 0; at < len(lines); {
		end, _ := d.endOfLine(lines, at, true)
		if d.resembles(lines[at:end.text]) != noRecord {
			return true
		}
		at = end.next
	}
	return false
}

type resemblance int

const (
	noRecord resemblance = iota
	startOfRecord
	wholeRecord
)

// resembles judges one line by itself. A quote mark in an unquoted field is
// data in a record, but here it suggests the tail of a quoted field.
func (d *dialect) resembles(line []byte) resemblance {
	if d.blank(line) {
		return noRecord
	}
	fields, filled := 0, 0
	for at := 0; ; at += len(d.delimiter) {
		start := at
		fields++
		if from := d.opening(line, at); from < 0 {
			if at = d.fieldEnd(line, at); bytes.Contains(line[start:at], d.close) {
				return noRecord
			}
		} else if at = d.closing(line, from); at < 0 {
			return startOfRecord
		} else if at = d.afterClosing(line, at); !d.endsField(line, at) {
			return noRecord
		}
		if at > start {
			filled = fields
		}
		if at == len(line) {
			break
		}
	}
	if d.fits(fields, filled) {
		return wholeRecord
	}
	return noRecord
}
