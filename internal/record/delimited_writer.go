package record

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

type delimitedWriter struct {
	columns []Column
	options Options
	syntax  *dialect
	nulls   []string
	header  []byte
	// special holds the bytes that make a value worth a closer look.
	special [256]bool
	// reader is set if marks can run into each other, so that only reading a row proves it.
	reader Layout
	proofreader
}

func newDelimitedWriter(columns []Column, o Options) (*delimitedWriter, error) {
	d := newDialect(o, Charset{}, false, len(columns))
	w := &delimitedWriter{columns: columns, options: o, syntax: d, nulls: o.nulls(columns), proofreader: newProofreader(columns, o, nil)}
	for _, b := range slices.Concat([]byte("\r\n"), d.delimiter, d.open, d.close, d.escapeDelimiter) {
		w.special[b] = true
	}
	if o.Kind == CSV {
		names := *w
		names.nulls = make([]string, len(columns))
		fields := make([][]byte, len(columns))
		for i, column := range columns {
			fields[i] = []byte(column.Name)
		}
		var fault *Fault
		if w.header, fault = names.appendFields(nil, fields, o.Quoting == QuoteAlways); fault != nil {
			return nil, fmt.Errorf("the name of column %s: %s", fault.Column, fault.Message)
		}
		w.proofreader = newProofreader(columns, o, w.header)
	}
	if !d.simple() || w.hasSpecial([]byte(strings.Join(w.nulls, ""))) {
		plain := make([]Column, len(columns))
		for i, column := range columns {
			plain[i].Name = column.Name
		}
		o.Kind, o.Charset, o.Excess = Delimited, Charset{}, ExcessRejected
		var err error
		if w.reader, _, err = (&textFormat{plain, o, beginDelimited}).Begin(nil, true, true); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *delimitedWriter) hasSpecial(value []byte) bool {
	for _, b := range value {
		if w.special[b] {
			return true
		}
	}
	return false
}

func (w *delimitedWriter) appendRow(dst []byte, fields [][]byte) ([]byte, *Fault) {
	start := len(dst)
	dst, fault := w.appendFields(dst, fields, w.options.Quoting == QuoteAlways)
	if fault != nil {
		return dst, fault
	}
	misread := w.misreads(dst[start:])
	if row := dst[start:]; w.options.Quoting == QuoteOptional && (w.syntax.blank(row) || misread || bytes.HasPrefix(row, []byte(byteOrderMark))) {
		dst, fault = w.appendFields(dst[:start], fields, true)
		misread = w.misreads(dst[start:])
	}
	switch {
	case fault != nil || w.syntax.blank(dst[start:]):
	case misread:
		fault = faultf("", codeUnwritable, "the record cannot be written: it would be taken for a header or for several rows; use Format 'Delimited' with QuotedData = 'Optional'")
	case w.reader != nil && !w.readsBack(append(dst[start:], '\n'), fields):
		fault = faultf("", codeUnwritable, "the record cannot be written: its text runs into the delimiter, quote or escape marks; choose others")
	}
	return dst, fault
}

func (w *delimitedWriter) appendFields(dst []byte, fields [][]byte, quoteAll bool) ([]byte, *Fault) {
	d := w.syntax
	for i, value := range fields {
		if i > 0 {
			dst = append(dst, d.delimiter...)
		}
		if value == nil {
			if w.nulls[i] == "" && w.options.KeepEmpty {
				return dst, noWayToWriteNull(w.columns[i])
			}
			dst = append(dst, w.nulls[i]...)
			continue
		}
		likeNull, evenQuoted := w.readsAsNull(i, w.nulls[i], value)
		const advice = "; set QuotedData = 'Optional'"
		switch {
		case !quoteAll && !likeNull && !w.hasSpecial(value):
			dst = append(dst, value...)
		case evenQuoted:
			return dst, unwritable(w.columns[i], "%s would read back as NULL; choose another NullValue", Show(value))
		case len(d.open) > 0:
			dst = w.appendQuoted(dst, value)
		case likeNull:
			return dst, unwritable(w.columns[i], "%s would read back as NULL"+advice, Show(value))
		case bytes.ContainsAny(value, "\r\n"):
			return dst, unwritable(w.columns[i], "%s holds a line end"+advice, Show(value))
		case !bytes.Contains(value, d.delimiter):
			dst = append(dst, value...)
		case len(d.escapeDelimiter) > 0:
			dst = append(dst, bytes.ReplaceAll(value, d.delimiter, slices.Concat(d.escapeDelimiter, d.delimiter))...)
		default:
			return dst, unwritable(w.columns[i], "%s holds the delimiter"+advice+" or EscapeTextDelimiter", Show(value))
		}
	}
	return dst, nil
}

func (w *delimitedWriter) appendQuoted(dst, value []byte) []byte {
	d := w.syntax
	escape := d.close
	if len(d.escapeQuote) > 0 {
		escape = d.escapeQuote
		value = bytes.ReplaceAll(value, escape, slices.Concat(escape, escape))
	}
	dst = append(dst, d.open...)
	for {
		before, after, found := bytes.Cut(value, d.close)
		if dst = append(dst, before...); !found {
			return append(dst, d.close...)
		}
		dst, value = append(append(dst, escape...), d.close...), after
	}
}

func (w *delimitedWriter) readsBack(row []byte, fields [][]byte) bool {
	if len(row) > w.options.MaxRecordBytes+1 || !(Charset{}).verbatim(row) {
		return true // the caller has a better reason to give
	}
	if extent, err := w.reader.Cut(row, false, 1); err != nil || extent.Bytes != len(row) {
		return false
	}
	var rec Record
	return w.reader.Decoder(row, 0).Next(&rec) && rec.Fault == nil &&
		slices.EqualFunc(rec.Fields, fields, func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) })
}
