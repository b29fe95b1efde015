package record

import (
	"bytes"
	"math/bits"
	"slices"
)

const (
	// GridRows is the most lines in a Grid: one for each bit of a word.
	GridRows = 64
	// GridMargin is how many bytes of a Grid's Text follow its last line.
	GridMargin = 64
	// gridBytes keeps a Grid, and what is made of it, in the processor's cache.
	gridBytes = 32 << 10
	// After lines that make a poor Grid, none is tried for gridPause bytes.
	gridPause      = 4 * gridBytes
	fewestGridRows = 4
	// spanSlack is what splitLine may write for 64 bytes: eleven sixes, and the Start after them.
	spanSlack = 67
)

// Grid is a run of lines, split so that each column can be converted in a loop
// of its own. It is only a short cut: Decoder.Next defines what a line means.
type Grid struct {
	Text []byte
	Rows int
	// Starts has each line's place in Text, and then the end of the last.
	Starts [GridRows + 1]uint16
	// Plain has a bit for each line that is a sound record by itself, with
	// values that stand in Text just as they are. Loops in assembly go over the
	// other lines too, so their Spans must be empty or lie within the line.
	Plain uint64

	// spans has width fields for each line, and fields has each column's field, or -1.
	spans  []Span
	width  int
	fields []int
	// quote is a line feed if nothing is quoted.
	quote byte
}

// Span is where a value lies in a Grid's Text.
type Span struct{ Start, End uint16 }

var nowhere = []Span{{}}

// Column returns a column's values. That of line i is spans[i*stride].
func (g *Grid) Column(i int) (spans []Span, stride int) {
	if g.fields[i] < 0 {
		return nowhere, 0
	}
	return g.spans[g.fields[i]:], g.width
}

// Value is as in Record.Fields: nil for NULL.
func (g *Grid) Value(s Span) []byte {
	if s.Start == s.End && (s.Start == 0 || g.Text[s.End] != g.quote || g.quote == '\n') {
		return nil
	}
	return g.Text[s.Start:s.End]
}

// GridDecoder is a Decoder that can look at many records at once.
type GridDecoder interface {
	Decoder
	// Peek returns a Grid and the line of it that comes next, or nil. The line
	// is 0 exactly when the Grid is a new one. Next or Skip must follow.
	Peek() (g *Grid, line int)
	// Skip passes over n Plain lines, from the one that Peek returned.
	Skip(n int)
}

// gridder is the part of a delimitedDecoder that makes Grids.
type gridder struct {
	grid Grid
	// gridAt is the grid's place in the piece, and none of its lines before gridLine is still to come.
	gridAt, gridLine int
	// nextGrid is the place before which none is tried.
	nextGrid int
	// endingCRs counts the CRs of the grid's line ends.
	endingCRs int
}

func (d *delimitedDecoder) Peek() (*Grid, int) {
	g := &d.grid
	for ; d.gridLine < g.Rows; d.gridLine++ {
		if d.gridAt+int(g.Starts[d.gridLine]) == d.at {
			return g, d.gridLine
		}
	}
	// The first lines are searched for a header that was not skipped.
	if !vectors || !d.simple || !d.asWritten || len(d.deferred) > 0 || d.at < d.nextGrid || d.line < headerSearch && d.header == nil {
		return nil, 0
	}
	d.fillGrid()
	if plain := bits.OnesCount64(g.Plain); plain < max(fewestGridRows, g.Rows/2) {
		g.Rows, d.nextGrid = 0, d.at+gridPause
		return nil, 0
	}
	return g, 0
}

func (d *delimitedDecoder) Skip(n int) {
	d.gridLine += n
	d.at, d.line = d.gridAt+int(d.grid.Starts[d.gridLine]), d.line+int64(n)
}

func (d *delimitedDecoder) newGrid() Grid {
	g := Grid{width: d.rows.width, quote: lead(d.rows.open), fields: make([]int, len(d.columns))}
	g.spans = make([]Span, GridRows*g.width+spareFields+spanSlack)
	for column := range g.fields {
		if g.fields[column] = column; d.header != nil {
			g.fields[column] = slices.Index(d.header.columns, column)
		}
	}
	return g
}

func (d *delimitedDecoder) fillGrid() {
	g := &d.grid
	if g.spans == nil {
		*g = d.newGrid()
	}
	g.Text, g.Rows, g.Plain = d.piece[d.at:], 0, 0
	d.gridAt, d.gridLine, d.endingCRs = d.at, 0, 0
	text := g.Text[:max(min(len(g.Text)-GridMargin, gridBytes), 0)]
	for start := 0; g.Rows < GridRows; g.Rows++ {
		spans := g.spans[g.Rows*g.width:][:g.width+spareFields+spanSlack]
		fields, quotes := splitLine(spans, text, start, d.marks.delimiter, g.quote)
		if fields == 0 {
			break
		}
		next := spans[fields-1].End + 1
		if d.settleLine(spans[:fields], quotes) {
			g.Plain |= 1 << g.Rows
		} else {
			clear(spans[:g.width]) // some may be another line's
		}
		start, g.Starts[g.Rows+1] = int(next), next
	}
	d.vetValues()
}

// settleLine takes the CR and the quote marks off a line's spans, and reports
// whether the line then holds one value for each field.
func (d *delimitedDecoder) settleLine(spans []Span, quotes int) bool {
	text, last := d.grid.Text, &spans[len(spans)-1]
	for ; last.End > last.Start && text[last.End-1] == '\r'; last.End-- {
		d.endingCRs++
	}
	line, width := text[spans[0].Start:last.End], d.rows.width
	if len(spans) < width || !d.rows.fitsWith(len(spans)-width, int(last.End-spans[width-1].End), int(spans[width-1].End-spans[width-1].Start)) ||
		d.rows.blankStart[text[spans[0].Start]] && d.rows.blank(line) || d.rows.asides.suspect(line) {
		return false
	}
	// If every mark is one of a pair around a field, the marks' count told rightly what was quoted.
	for i, quote := len(spans)-1, d.grid.quote; quotes > 0 && i >= 0; i-- {
		if s := spans[i]; s.End-s.Start >= 2 && text[s.Start] == quote && text[s.End-1] == quote {
			spans[i], quotes = Span{s.Start + 1, s.End - 1}, quotes-2
		}
	}
	return quotes == 0
}

// vetValues leaves to Next the lines with a value that it might change or reject.
func (d *delimitedDecoder) vetValues() {
	g := &d.grid
	leaveLonger := func(spans []Span, stride, most int) {
		for i := range g.Rows {
			if s := spans[i*stride]; int(s.End-s.Start) > most {
				g.Plain &^= 1 << i
			}
		}
	}
	for _, b := range d.bounded {
		spans, stride := g.Column(b.column)
		leaveLonger(spans, stride, b.safe)
	}
	if d.header != nil && !d.header.inOrder && d.rows.excess != ExcessDropped {
		for field, column := range d.header.columns {
			for i := 0; column < 0 && i < g.Rows; i++ {
				if !d.header.mayIgnore(field, g.Value(g.spans[i*g.width+field])) {
					g.Plain &^= 1 << i
				}
			}
		}
	}
	if !d.isVerbatim(d.at, d.at+int(g.Starts[g.Rows])) {
		for i := range g.Rows {
			if !d.set.verbatim(g.Text[g.Starts[i]:g.Starts[i+1]]) {
				g.Plain &^= 1 << i
			}
		}
	}
	if d.stretch.backslash || d.stretch.cr && bytes.Count(g.Text[:g.Starts[g.Rows]], []byte{'\r'}) > d.endingCRs {
		for i := range g.Rows {
			if d.needsCare(bytes.TrimRight(g.Text[g.Starts[i]:g.Starts[i+1]], "\r\n")) {
				g.Plain &^= 1 << i
			}
		}
	}
}
