package record

import (
	"bytes"
	"fmt"
	"slices"
)

// Writer encodes records so that a Format with the same options reads the same
// values back. It serves one goroutine.
type Writer interface {
	// Head is what a file begins with: a byte order mark, a header, or nothing.
	Head() []byte
	// LineEnd is what a file of text must end in before it is added to.
	LineEnd() []byte
	// Append adds one record to dst. If the record would not read back as it
	// is, Append adds nothing and says why.
	Append(dst []byte, fields [][]byte) ([]byte, *Fault)
}

// NewWriter returns the writer for records with these columns.
func NewWriter(columns []Column, o Options) (Writer, error) {
	if o.Kind == CSV && o.Delimiter == "" {
		o.Delimiter = ","
	}
	o, err := o.settle(columns)
	if err != nil {
		return nil, err
	}
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].Type.Deferred = false // the reader has put the value in place of the name
	}
	if !o.Kind.IsText() {
		return newBinaryWriter(columns, o)
	}
	w := &textWriter{columns: columns, options: o, rows: newDialect(o, Charset{}, false, len(columns))}
	switch names := Names(columns); o.Kind {
	case Text:
		fixed, err := newFixed(columns, o)
		if err != nil {
			return nil, err
		}
		w.appendRow = fixed.appendRow
	case JSONLines:
		if slices.Sort(names); len(slices.Compact(names)) < len(columns) {
			return nil, fmt.Errorf("two columns have one name, which %s cannot tell apart; rename one with AS", o.Kind)
		}
		w.appendRow = newJSONWriter(columns).appendRow
	default:
		delimited, err := newDelimitedWriter(columns, o)
		if err != nil {
			return nil, err
		}
		w.appendRow = delimited.appendRow
		if o.Kind == CSV {
			w.head = append(slices.Clone(delimited.header), '\n')
		}
	}
	if o.Charset.wide {
		w.head = append([]byte(byteOrderMark), w.head...)
	}
	var ok bool
	if w.head, ok = o.Charset.encode(nil, w.head); !ok {
		return nil, fmt.Errorf("the columns' names cannot be written in CharacterSet %s", o.Charset)
	}
	return w, nil
}

// textWriter does what all the formats of lines have in common.
type textWriter struct {
	columns []Column
	options Options
	rows    *dialect
	head    []byte
	// appendRow adds a record as UTF-8, without its line end.
	appendRow func(dst []byte, fields [][]byte) ([]byte, *Fault)
	line      []byte
}

func (w *textWriter) Head() []byte { return w.head }

func (w *textWriter) LineEnd() []byte {
	end, _ := w.options.Charset.encode(nil, []byte("\n"))
	return end
}

func (w *textWriter) Append(dst []byte, fields [][]byte) ([]byte, *Fault) {
	start, set := len(dst), w.options.Charset
	dst, fault := w.appendRow(dst, fields)
	line := dst[start:]
	switch {
	case fault != nil:
		return dst[:start], fault
	case w.rows.blank(line):
		return dst[:start], faultf("", codeUnwritable, `the record would be a blank row, which is no record on reading; `+
			`set NullValue, such as '\N', if its fields are all NULL, and otherwise QuotedData = 'Optional'`)
	case bytes.HasPrefix(line, []byte(byteOrderMark)):
		return dst[:start], unwritable(w.columns[0], "it begins with U+FEFF, which would be taken for a byte order mark")
	}
	dst = append(dst, '\n')
	ok := (Charset{}).verbatim(line) && (w.options.Kind != JSONLines || !slices.ContainsFunc(fields, holdsNUL))
	size := len(line)
	if ok && !set.verbatim(line) {
		w.line = append(w.line[:0], dst[start:]...)
		if dst, ok = set.encode(dst[:start], w.line); !set.wide {
			size = len(dst) - start - 1
		}
	}
	switch {
	case !ok:
		return dst[:start], blameCharacters(w.columns, fields, set)
	case size > w.options.MaxRecordBytes:
		return dst[:start], faultf("", codeTooLong, "%v", tooLong(w.options.MaxRecordBytes))
	}
	return dst, nil
}

func holdsNUL(value []byte) bool { return bytes.IndexByte(value, 0) >= 0 }

func blameCharacters(columns []Column, fields [][]byte, set Charset) *Fault {
	var column Column
	for i, value := range fields {
		if _, ok := set.encode(nil, value); !ok || holdsNUL(value) {
			column = columns[i]
			break
		}
	}
	return unwritable(column, "it has a NUL, or a character that CharacterSet %s lacks", set)
}

func unwritable(column Column, format string, args ...any) *Fault {
	return faultf(column.Name, codeUnwritable, "the value cannot be written: "+format, args...)
}

func noWayToWriteNull(column Column) *Fault {
	return unwritable(column, "it is NULL, and with NullColumns = 'No' that needs a NullValue")
}
