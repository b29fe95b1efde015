package record

import (
	"bytes"
	"encoding/hex"
	"slices"
)

// values applies the settings that bear on a field once its text is known.
type values struct {
	columns []Column
	options Options
	// nulls has the spelling of NULL that is written for each column, and markers all that are read.
	nulls   []string
	markers [][]string
	// literal means that an unquoted field's text is its value, and an empty one is NULL.
	literal bool
	// bounded and deferred list the columns with a length to check and with a file to read.
	bounded  []bound
	deferred []int
}

type bound struct {
	column, length int
	// safe is a number of UTF-8 bytes that always fits.
	safe int
}

func newValues(columns []Column, o Options) *values {
	v := &values{columns: columns, options: o, nulls: o.nulls(columns)}
	v.literal = !o.TrimLeading && !o.TrimTrailing && !o.KeepEmpty && o.OtherNulls == nil &&
		!slices.ContainsFunc(v.nulls, func(null string) bool { return null != "" })
	for i, column := range columns {
		v.markers = append(v.markers, o.nullMarkers(column))
		switch length := column.Type.Length; {
		case column.Type.Deferred:
			v.deferred = append(v.deferred, i)
		case length == 0 || !isText(column.Type) || column.Inferred && !o.Truncate:
		case o.Charset.encoding == nil || column.Inferred:
			v.bounded = append(v.bounded, bound{i, length, length})
		default:
			v.bounded = append(v.bounded, bound{i, length, length / 2})
		}
	}
	return v
}

func isText(t Type) bool {
	switch t.Name {
	case "", "VARCHAR", "CHAR", "VARDATE", "CLOB", "JSON", "XML":
		return true
	}
	return false
}

// takesAnyText reports whether a word that could stand for NULL may as well be a value of the type.
func takesAnyText(t Type) bool {
	return t.Deferred || isText(t) && t.Name != "VARDATE" && !t.Boolean && !t.Money
}

var empty = []byte{}

// usualNull is how PostgreSQL, MySQL and Hive write NULL.
const usualNull = `\N`

func (v *values) isMarker(column int, text []byte) bool {
	for _, marker := range v.markers[column] {
		if string(text) == marker {
			return true
		}
	}
	return false
}

// quoted returns the value of a field that stood between quote marks. Programs
// that quote every field quote their NULL marker too.
func (v *values) quoted(column int, text []byte) []byte {
	if len(text) > 0 && v.isMarker(column, text) && !takesAnyText(v.columns[column].Type) {
		return nil
	}
	return text
}

// unquoted returns the value of a field that stood without quote marks.
func (v *values) unquoted(column int, text []byte) []byte {
	o := &v.options
	if o.TrimLeading {
		text = bytes.TrimLeft(text, o.TrimChar)
	}
	if o.TrimTrailing {
		text = bytes.TrimRight(text, o.TrimChar)
	}
	switch {
	case len(text) == 0 && o.KeepEmpty:
		return empty
	case len(text) == 0 || v.isMarker(column, text):
		return nil
	}
	return text
}

// withQuotedNulls tells targets of the markers that quoted leaves as they are.
func withQuotedNulls(columns []Column, o Options) []Column {
	columns = slices.Clone(columns)
	for i := range columns {
		for _, marker := range o.nullMarkers(columns[i]) {
			if marker != "" && takesAnyText(columns[i].Type) && !columns[i].Type.Deferred {
				columns[i].Spelling.Nulls += marker + "\n"
			}
		}
	}
	return columns
}

// finish holds fields to their declared lengths and reads the deferred ones.
func (v *values) finish(fields [][]byte) *Fault {
	for _, b := range v.bounded {
		text := fields[b.column]
		if len(text) <= b.safe {
			continue
		}
		fitting := v.options.Charset.fitting(text, b.length)
		if v.columns[b.column].Inferred { // a table's lengths count characters
			fitting = leadingCharacters(text, b.length)
		}
		if fitting < len(text) && !v.options.Truncate {
			column := v.columns[b.column]
			return faultf(column.Name, codeTooLong, "%s is longer than the schema's %s(%d), which counts bytes; "+
				"lengthen the column in the schema, or set TruncateColumnData = 'Yes'", Show(text), column.Type.Name, b.length)
		}
		fields[b.column] = text[:fitting]
	}
	if len(v.deferred) > 0 {
		return v.readDeferred(fields)
	}
	return nil
}

func (v *values) readDeferred(fields [][]byte) *Fault {
	room := v.options.MaxRecordBytes
	for _, i := range v.deferred {
		column, name := v.columns[i], bytes.TrimSpace(fields[i])
		if len(name) == 0 {
			fields[i] = nil
			continue
		}
		content, err := v.options.ReadDeferred(string(name), room)
		if err != nil {
			return faultf(column.Name, codeMissingFile, "cannot read the file %s: %v", Show(name), err)
		}
		room -= len(content)
		if length := column.Type.Length; length > 0 && len(content) > length {
			return faultf(column.Name, codeTooLong, "the file %s has %d bytes, more than the schema's %s(%d)", Show(name), len(content), column.Type.Name, length)
		}
		if column.Type.Name == "BLOB" {
			fields[i] = appendBytes(nil, content)
			continue
		}
		var fault *Fault
		if fields[i], fault = v.options.Charset.toText([]byte{}, content, column.Name); fault != nil {
			return fault
		}
		fields[i] = bytes.TrimPrefix(fields[i], []byte(byteOrderMark))
	}
	return nil
}

// appendBytes spells binary data as text, the way PostgreSQL does.
func appendBytes(dst, data []byte) []byte {
	return hex.AppendEncode(append(dst, `\x`...), data)
}

func isNumeric(t Type) bool {
	switch t.Name {
	case "BYTEINT", "SMALLINT", "INTEGER", "BIGINT", "DECIMAL", "NUMBER", "FLOAT":
		return true
	}
	return false
}
