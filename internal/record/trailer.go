package record

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// cutBeforeTrailer hands a record over only once something follows it.
func (l *textLayout) cutBeforeTrailer(data []byte, atEOF bool, maxRecords int) (Extent, error) {
	extent, err := l.rows.cut(data, atEOF, maxRecords)
	if err != nil || extent.Records == 0 {
		return extent, err
	}
	for at := extent.Bytes; at < len(data); {
		end, whole := l.rows.endOfLine(data, at, atEOF)
		line := data[at:end.text]
		if !whole { // it may stop within a delimiter
			line = bytes.TrimRight(line, string(l.rows.delimiter))
		}
		if !l.rows.blank(line) {
			return extent, nil
		}
		at = end.next
	}
	// The blank rows before it go too, so that their count does not depend on where data stops.
	held, _ := l.rows.cut(data, atEOF, extent.Records-1)
	for {
		end, _ := l.rows.endOfLine(data, held.Bytes, true)
		if !l.rows.blank(data[held.Bytes:end.text]) {
			return held, nil
		}
		held.Bytes, held.Lines, held.Blank = end.next, held.Lines+1, held.Blank+1
	}
}

func (l *textLayout) End(rest []byte, records int64) error {
	o := l.options
	if o.TrailerField == 0 {
		return nil
	}
	trailer, fields := l.readTrailer(rest)
	if trailer == nil {
		return errors.New("the trailer record is missing, so the file may be cut short")
	}
	stated := int64(-1)
	if len(fields) >= o.TrailerField {
		if n, err := strconv.ParseInt(string(bytes.TrimSpace(fields[o.TrailerField-1])), 10, 64); err == nil {
			stated = n
		}
	}
	switch prefix := []byte(o.TrailerPrefix); {
	case !bytes.HasPrefix(trailer, prefix) && !bytes.HasPrefix(bytes.TrimPrefix(trailer, []byte(o.OpenQuote)), prefix):
		return fmt.Errorf("the last row, %s, does not begin with TrailerPrefix %q, so the file may be cut short", Show(trailer), o.TrailerPrefix)
	case stated < 0:
		return fmt.Errorf("the last row, %s, is no trailer with a row count in field %d, so the file may be cut short", Show(trailer), o.TrailerField)
	case stated != records:
		return fmt.Errorf("the trailer, %s, gives a row count of %d, but %d records precede it", Show(trailer), stated, records)
	}
	return nil
}

// readTrailer returns the first row that is not blank, and its fields. In a
// format without delimiters those are its runs of digits.
func (l *textLayout) readTrailer(rest []byte) (trailer []byte, fields [][]byte) {
	rest, _ = l.set.decode(nil, rest)
	d := l.textDialect()
	for len(rest) > 0 {
		fields = make([][]byte, 0, l.options.TrailerField)
		r, _ := d.scan(rest, true, &fields)
		if trailer, rest = rest[:r.text], rest[r.next:]; d.blank(trailer) {
			continue
		}
		if len(d.delimiter) == 0 {
			return trailer, bytes.FieldsFunc(trailer, func(r rune) bool { return r < '0' || r > '9' })
		}
		for i := range fields {
			fields[i], _, _ = d.unquote(fields[i], new([]byte))
		}
		return trailer, fields
	}
	return nil, nil
}
