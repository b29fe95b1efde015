package record

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// delimited is how one input's fields become columns.
type delimited struct {
	*values
	set Charset
	// rows is the syntax of the input's bytes, and text is that of the same as UTF-8.
	rows, text *dialect
	// header is nil if fields stand in the columns' order.
	header *header
	// asWritten means that a row of unquoted fields needs no work beyond splitting.
	asWritten bool
}

func beginDelimited(l *textLayout, p *preamble) error {
	f := &delimited{set: l.set}
	var top *header
	var err error
	stated := l.options.Delimiter != ""
	if l.options.Kind == CSV {
		f.header, err = readHeader(l, p)
		top = f.header
	} else {
		top, err = readSkippedHeader(l, p)
	}
	if err != nil {
		return err
	}
	l.rows.asides = newAsides(l, top)
	if err := l.readFirstRows(*p, top); err != nil {
		return err
	}
	// Spreadsheets separate by semicolons where the comma is the decimal mark. A
	// stated separator says nothing of that: the writer's own files have one.
	if l.options.Delimiter == ";" && !stated {
		l.columns = withPointsInDoubt(l.columns)
	}
	if l.options.Quoting != QuoteNever {
		l.columns = withQuotedNulls(l.columns, l.options)
	}
	f.values = newValues(l.columns, l.options)
	f.rows, f.text = l.rows, l.rows
	if l.set.encoding != nil {
		f.text = l.textDialect()
		f.text.trailing = l.rows.trailing
	}
	f.asWritten = f.literal && l.options.Quoting != QuoteAlways
	l.decoder = f.decoder
	return nil
}

// readSkippedHeader returns the last skipped row if it is a header. It fails if that shows that the
// file's fields are not in the schema's order: columns of one type would swap their values unnoticed.
func readSkippedHeader(l *textLayout, p *preamble) (*header, error) {
	if len(p.skipped) == 0 {
		return nil, nil
	}
	text, _ := l.set.decode(nil, p.skipped)
	h, names := &header{raw: p.skipped, cells: l.textDialect().split(text), line: p.skippedLine}, l.names
	var misplaced []string
	for i, name := range withoutTrailing(h.cells) {
		column := names.find(name)
		if h.columns = append(h.columns, i); column == i {
			h.matched++
		} else if column >= 0 {
			misplaced = append(misplaced, fmt.Sprintf("%s as field %d, not %d", names.names[column], i+1, column+1))
		}
	}
	switch {
	case len(misplaced) > 1: // one may be a word in a title
		return nil, fmt.Errorf("the skipped header does not follow the schema: it has %s, and %s. "+
			"Mend the schema, or match fields by name with Format = 'CSV' and no SkipRows", misplaced[0], misplaced[1])
	case h.matched < min(2, len(l.columns)) || len(h.columns) != len(l.columns):
		return nil, nil
	}
	return h, nil
}

// spareFields is how many trailing delimiters a row may have and still be read the quick way.
const spareFields = 8

func (f *delimited) decoder(piece []byte, line int64) Decoder {
	d := &delimitedDecoder{
		delimited: f, piece: piece, line: line,
		simple: f.rows.simple(),
		ends:   make([]int, f.rows.width+spareFields+slack),
		cells:  make([][]byte, f.rows.width),
		fields: make([][]byte, len(f.columns)),
	}
	if d.simple {
		d.marks.reset(f.rows, piece)
	}
	return d
}

type delimitedDecoder struct {
	*delimited
	piece   []byte
	at      int
	line    int64
	simple  bool
	stretch stretch
	marks   marks
	scanned row
	gridder
	// Space that is used again for each record.
	ends             []int
	cells, fields    [][]byte
	scratch, decoded []byte
}

func (d *delimitedDecoder) Next(rec *Record) bool {
	for d.at < len(d.piece) {
		start, p := d.at, plain{lf: -1}
		rec.Line, rec.Fields, rec.Fault, rec.Flagged = d.line+1, d.fields, nil, false
		if d.simple {
			p = d.marks.row(start, d.ends)
		}
		if p.lf >= 0 {
			end := beforeCRs(d.piece, start, p.lf)
			rec.Raw, d.ends[p.delimiters] = d.piece[start:end], end
			d.at, d.line = p.lf+1, d.line+int64(p.lines)
		} else {
			r := d.scan(start)
			rec.Raw = d.piece[start : start+r.text]
			d.at, d.line = start+r.next, d.line+int64(r.lines)
		}
		if d.rows.blankStart[d.piece[start]] && d.rows.blank(rec.Raw) {
			continue
		}
		kind := recordRow
		if d.rows.asides.suspect(rec.Raw) {
			kind = d.rows.asides.judge(rec.Raw)
		}
		switch {
		case kind == asideRow:
			continue
		case kind == markedRow:
			rec.Fault = laterMarkFault()
		case kind == nameRow:
			rec.Fault = faultf("", codeMalformed, "the row spells the header, so it may be that of a file that was joined on; "+
				"remove it or, if it is data, put it in quotes under a header without them")
		case !d.isVerbatim(start, start+len(rec.Raw)):
			rec.Fault = d.convert(rec)
		case p.lf < 0:
			rec.Fault = d.assemble(rec, d.scanned, rec.Raw)
		case !d.needsCare(rec.Raw) && d.slice(start, d.ends[:p.delimiters+1], p.quotes):
			rec.Fault = d.finish(d.fields)
		default:
			rec.Fault = d.assemble(rec, d.scan(start), rec.Raw)
		}
		if rec.Line <= headerSearch && d.header == nil && kind == recordRow && (rec.Fault == nil || rec.Fault.Code == codeTooLong) && spellNames(d.fields, d.columns) {
			rec.Fault = unskippedHeaderFault(rec.Line)
		}
		return true
	}
	return false
}

func unskippedHeaderFault(line int64) *Fault {
	return faultf("", codeMalformed, "the row is a header, as it spells the columns' names; "+
		"set SkipRows = %d and, for several files, SkipRowsEveryFile = 'Yes'", line)
}

// stretch is a run of whole characters, and whether all of it is verbatim.
type stretch struct {
	start, end int
	verbatim   bool
	// backslash and cr mean that it has such a byte.
	backslash, cr bool
}

// stretchBytes are checked at a time, so that they are still in the processor's cache when they are split.
const stretchBytes = 8 << 10

// isVerbatim is Charset.verbatim for whole lines of the piece.
func (d *delimitedDecoder) isVerbatim(start, end int) bool {
	if s := &d.stretch; start < s.start || end > s.end {
		s.start, s.end = start, max(end, min(start+stretchBytes, len(d.piece)))
		for s.end > end && s.end < len(d.piece) && !utf8.RuneStart(d.piece[s.end]) {
			s.end--
		}
		text := d.piece[start:s.end]
		s.verbatim, s.backslash, s.cr = d.set.verbatim(text), bytes.IndexByte(text, '\\') >= 0, bytes.IndexByte(text, '\r') >= 0
	}
	return d.stretch.verbatim || d.set.verbatim(d.piece[start:end])
}

// needsCare reports whether a row of the stretch may hold a \N or a stray CR, which only assemble deals with.
func (d *delimitedDecoder) needsCare(row []byte) bool {
	return d.stretch.backslash && d.holdsUsualNull(row) || d.stretch.cr && d.holdsStrayCR(row)
}

func (d *delimitedDecoder) holdsUsualNull(row []byte) bool {
	return d.options.Null == "" && bytes.Contains(row, []byte(usualNull))
}

func (d *delimitedDecoder) holdsStrayCR(row []byte) bool {
	for at := 0; ; at++ {
		i := bytes.IndexByte(row[at:], '\r')
		if i < 0 {
			return false
		}
		if at += i; at == 0 || row[at-1] == d.marks.delimiter || at+1 < len(row) && row[at+1] == d.marks.delimiter {
			return true
		}
	}
}

func (d *delimitedDecoder) scan(start int) row {
	d.cells = d.cells[:0]
	d.scanned, _ = d.rows.scan(d.piece[start:], true, &d.cells)
	return d.scanned
}

// slice fills the fields of a plain row, given where they end. It fails unless
// the row is sound, and leaves it to assemble to say what is wrong.
func (d *delimitedDecoder) slice(start int, ends []int, quotes int) bool {
	width := d.rows.width
	if len(ends) < width {
		return false
	}
	last := start
	if width > 1 {
		last = ends[width-2] + 1
	}
	if !d.rows.fitsWith(len(ends)-width, ends[len(ends)-1]-ends[width-1], ends[width-1]-last) {
		return false
	}
	ends = ends[:width]
	reordered := d.header != nil && !d.header.inOrder
	out := d.fields
	if reordered {
		out = d.cells[:width]
	}
	if quotes == 0 {
		sliceUnquoted(out, d.piece, start, ends)
	} else if !d.sliceQuoted(out, start, ends, quotes) {
		return false
	}
	if !d.asWritten && !d.interpret(out, start, ends, quotes) {
		return false
	}
	if reordered {
		clear(d.fields)
		for i, column := range d.header.columns {
			if column >= 0 {
				d.fields[column] = out[i]
			} else if !d.header.mayIgnore(i, out[i]) && d.rows.excess != ExcessDropped {
				return false
			}
		}
	}
	return true
}

// sliceUnquoted is kept apart so that its loop has the registers to itself.
//
//go:noinline
func sliceUnquoted(out [][]byte, piece []byte, start int, ends []int) {
	out = out[:len(ends)]
	for i, end := range ends {
		var field []byte
		if end > start {
			field = piece[start:end]
		}
		out[i], start = field, end+1
	}
}

func (d *delimitedDecoder) sliceQuoted(out [][]byte, start int, ends []int, quotes int) bool {
	piece, quote := d.piece, d.marks.quote
	out = out[:len(ends)]
	for i, end := range ends {
		var field []byte
		if end > start {
			if field = piece[start:end]; field[0] == quote {
				if len(field) < 2 || field[len(field)-1] != quote {
					return false
				}
				field, quotes = field[1:len(field)-1], quotes-2
			}
		}
		out[i], start = field, end+1
	}
	// Any other marks must be doubled ones. Free text tends to come last.
	d.scratch = d.scratch[:0]
	for i := len(out) - 1; quotes > 0 && i >= 0; i-- {
		rest, from := out[i], len(d.scratch)
		for at := bytes.IndexByte(rest, quote); at >= 0; at = bytes.IndexByte(rest, quote) {
			if at+1 == len(rest) || rest[at+1] != quote {
				return false
			}
			d.scratch, rest, quotes = append(d.scratch, rest[:at+1]...), rest[at+2:], quotes-2
		}
		if len(d.scratch) > from {
			d.scratch = append(d.scratch, rest...)
			out[i] = d.scratch[from:]
		}
	}
	return true
}

// interpret applies the settings for NULLs and for unquoted fields.
func (d *delimitedDecoder) interpret(out [][]byte, start int, ends []int, quotes int) bool {
	for i, end := range ends {
		switch column := d.column(i); {
		case column < 0:
		case quotes > 0 && d.piece[start] == d.marks.quote:
			out[i] = d.quoted(column, out[i])
		default:
			if out[i] = d.unquoted(column, out[i]); len(out[i]) > 0 && d.options.Quoting == QuoteAlways {
				return false
			}
		}
		start = end + 1
	}
	return true
}
