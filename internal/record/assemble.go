package record

import (
	"bytes"
	"fmt"

	"github.com/dustin/go-humanize/english"
)

// convert reads a row that is not UTF-8 as it stands. It is split only after
// decoding, as part of a character may look like a delimiter.
func (d *delimitedDecoder) convert(rec *Record) (fault *Fault) {
	d.decoded, fault = d.set.toText(d.decoded[:0], rec.Raw, "")
	d.cells = d.cells[:0]
	text := d.decoded
	d.decoded = append(d.decoded, "\r\n"...)
	r, _ := d.text.scanFields(d.decoded, true, false, &d.cells)
	if fault != nil {
		for i, cell := range d.cells {
			if !(Charset{}).verbatim(cell) || d.set.encoding != nil && bytes.Contains(cell, []byte("\uFFFD")) {
				fault.Column = d.name(i)
				break
			}
		}
		return fault
	}
	if r.text < len(text) {
		r.broken, r.lines = max(r.broken, 1), int(d.line-rec.Line)+1
	}
	return d.assemble(rec, r, text)
}

// column returns the index of the column that field i fills, or -1.
func (f *delimited) column(i int) int {
	switch {
	case i >= f.rows.width:
		return -1
	case f.header != nil:
		return f.header.columns[i]
	}
	return i
}

func (f *delimited) name(field int) string {
	if column := f.column(field); column >= 0 {
		return f.columns[column].Name
	}
	return ""
}

// assemble turns the cells into fields.
func (d *delimitedDecoder) assemble(rec *Record, r row, text []byte) *Fault {
	if r.broken > 0 || r.merged {
		return d.quoteFault(r, rec.Line)
	}
	clear(d.fields)
	d.scratch = d.scratch[:0]
	for i := range d.rows.width {
		cell := empty
		if i < len(d.cells) {
			cell = d.cells[i]
		}
		value, quoted, ok := d.text.unquote(cell, &d.scratch)
		if ok && !quoted {
			value = bytes.Trim(value, "\r") // what is left of a line end, as when a column was added after it
		}
		column := d.column(i)
		switch {
		case !ok:
			r.broken = i + 1
			return d.quoteFault(r, rec.Line)
		case column < 0 && d.header.mayIgnore(i, value):
			continue
		case column < 0:
			if d.rows.excess < ExcessFlagged {
				return faultf("", codeMalformed, "field %d holds %s but has no name in the header; name it, or set AcceptExcessColumns to drop it", i+1, Show(value))
			}
			rec.Flagged = rec.Flagged || d.rows.excess == ExcessFlagged
			continue
		case quoted:
			value = d.quoted(column, value)
		default:
			value = d.unquoted(column, value)
			if d.markers[column] == nil && string(value) == usualNull {
				return faultf(d.name(i), codeBadValue, `\N is how many programs write NULL; to load it as NULL set NullValue = '\N', or as text NullValue = ''`)
			}
			if len(value) > 0 && d.options.Quoting == QuoteAlways {
				return faultf(d.name(i), codeMalformed, "%s is not quoted, and QuotedData is 'Yes'; set it to 'Optional'", Show(value))
			}
		}
		d.fields[column] = value
	}
	if !d.rows.fits(r.fields, r.filled) {
		return d.countFault(r, text, rec.Line)
	}
	rec.Flagged = rec.Flagged || r.filled > d.rows.width && d.rows.excess == ExcessFlagged
	return d.finish(d.fields)
}

func (f *delimited) quoteFault(r row, line int64) *Fault {
	const either = "set QuotedData = 'No' if quote marks are data, or 'Optional' if fields hold line ends"
	problem := "has text after its closing quote mark; double each quote mark that is data"
	switch {
	case r.broken == 0:
		return faultf("", codeMalformed, "a quoted field runs over lines that look like records; %s%s", either, span(r, line))
	case r.unclosed && f.rows.wary:
		return faultf(f.name(r.broken-1), codeMalformed, "field %d opens a quote that is not closed before the next record; %s", r.broken, either)
	case r.unclosed:
		problem = "opens a quote that is not closed; close it"
	}
	return faultf(f.name(r.broken-1), codeMalformed, "field %d %s, or set QuotedData = 'No' if the file has no quoting%s", r.broken, problem, span(r, line))
}

func span(r row, line int64) string {
	if r.lines < 2 {
		return ""
	}
	return fmt.Sprintf(" (the record takes up lines %d to %d)", line, line+int64(r.lines)-1)
}

func (f *delimited) countFault(r row, text []byte, line int64) *Fault {
	return faultf("", codeMalformed, "the record has %s, not %d; %s%s", english.Plural(r.fields, "field", ""), f.rows.width+f.rows.trailing, f.countCause(r, text, line), span(r, line))
}

// countCause guesses why a row has the wrong number of fields.
func (f *delimited) countCause(r row, text []byte, line int64) string {
	splits := func(delimiter, open, closing string) bool {
		o := f.options
		o.OpenQuote, o.CloseQuote = open, closing
		o.Delimiter, o.Quoting, o.Excess, o.AcceptMissing = delimiter, QuoteOptional, ExcessIfEmpty, false
		return bytes.Contains(text, []byte(delimiter)) && newDialect(o, Charset{}, false, f.rows.width).resembles(text) == wholeRecord
	}
	for _, other := range separators {
		if other != f.options.Delimiter && f.rows.width > 1 && splits(other, f.options.OpenQuote, f.options.CloseQuote) {
			return fmt.Sprintf("the delimiter is %s, but it would have %d with TextDelimiter = %s", spellDelimiter(f.options.Delimiter), f.rows.width, spellDelimiter(other))
		}
	}
	switch {
	case r.fields > f.rows.width+f.rows.trailing && r.filled <= f.rows.width && f.rows.excess == ExcessIfRule:
		return "that is not the file's rule for trailing delimiters, so look for a delimiter in unquoted text, " +
			"or set AcceptTrailingDelimiter = 'Always' to ignore empty fields at the end"
	case r.fields >= f.rows.width && r.fields < f.rows.width+f.rows.trailing:
		return "the file's other rows end in more delimiters, so look for a missing one, or set AcceptTrailingDelimiter = 'Always'"
	case f.options.Quoting == QuoteNever && splits(f.options.Delimiter, f.options.OpenQuote, f.options.CloseQuote):
		return "it would fit with QuotedData = 'Optional'"
	case bytes.IndexByte(text, '\'') >= 0 && splits(f.options.Delimiter, "'", "'"):
		return "its " + inSingleQuotes
	case !f.rows.loneCR && bytes.IndexByte(text, '\r') >= 0 && r.lines == 1:
		return "it holds a lone CR, and the file's lines end in LF; give the file one kind of line end"
	case line == 1:
		return "if it is a title or header, set SkipRows; otherwise check TextDelimiter and the schema"
	case r.fields < f.rows.width:
		return "look for a missing delimiter or an unquoted line end, or set AcceptMissingColumns = 'Yes'"
	}
	return "look for a delimiter in unquoted text, or set AcceptExcessColumns to drop the surplus"
}

func spellDelimiter(delimiter string) string {
	if delimiter == "\t" {
		return "'TAB'"
	}
	quoted := Show([]byte(delimiter))
	return "'" + quoted[1:len(quoted)-1] + "'"
}
