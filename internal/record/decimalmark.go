package record

import (
	"bytes"
	"slices"

	"loader/internal/ascii"
	"loader/internal/numtext"
)

// SampleBytes is the part of an input in which a decimal comma counts even after a decimal point.
const SampleBytes = 64 << 10

// Clues are what an input's numbers have shown of its decimal mark. They are stored in cursors.
type Clues uint8

// The clues.
const (
	SawEither Clues = 1 << iota // a number such as 1.500
	SawPoint
	SawComma
)

// MarkFinder is a Layout whose input may have decimal commas although no
// DecimalMark says so. There, 1.500 must not load as 1.5.
type MarkFinder interface {
	Layout
	// Settled reports whether nothing from an offset in the input on can add to what is known.
	Settled(offset int64, known Clues) bool
	// FindClues adds what a piece at that offset shows. If that is SawComma, before counts the records before it.
	FindClues(piece []byte, offset int64, known Clues) (all Clues, before int)
	// InDoubt is the Layout for an input that has shown SawComma.
	InDoubt() Layout
}

func (l *textLayout) InDoubt() Layout {
	doubting := *l
	doubting.columns = withPointsInDoubt(l.columns)
	return &doubting
}

func withPointsInDoubt(columns []Column) []Column {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].Spelling.PointMayGroup = columns[i].Spelling.DecimalMark == 0
	}
	return columns
}

// isAmount reports whether a DecimalMark bears on the type's values.
func isAmount(t Type) bool { return isNumeric(t) || t.Money }

func isWhole(t Type) bool {
	return isNumeric(t) && t.Name != "NUMBER" && t.Name != "FLOAT" && (t.Name != "DECIMAL" || t.Length > 0 && t.Scale == 0)
}

func lacksMark(c Column) bool {
	return isAmount(c.Type) && !c.Absent && c.Spelling.DecimalMark == 0 && !c.Spelling.PointMayGroup
}

func (l *textLayout) Settled(offset int64, known Clues) bool {
	if known&SawComma != 0 || known&SawPoint != 0 && offset >= SampleBytes || l.options.Kind == JSONLines {
		return true
	}
	// Decoding a deferred column would read its files.
	return !slices.ContainsFunc(l.columns, lacksMark) || slices.ContainsFunc(l.columns, func(c Column) bool { return c.Type.Deferred })
}

func (l *textLayout) FindClues(piece []byte, offset int64, known Clues) (all Clues, before int) {
	// Whole numbers may never show a mark, so past the sample they are searched only for what could load wrong.
	whole := !slices.ContainsFunc(l.columns, func(c Column) bool { return lacksMark(c) && !isWhole(c.Type) })
	harmless := func(at int, data []byte) bool {
		return whole && offset+int64(at) >= SampleBytes && !bytes.Contains(data, evenThousand)
	}
	// worthReading reports whether the records from piece[at] on may add to what is known.
	worthReading := func(at int) bool {
		end, wanted := len(piece), SawEither|SawComma|SawPoint&^known
		if l.Settled(SampleBytes, known) {
			end = int(min(int64(end), SampleBytes-offset))
		}
		return at < end && !l.Settled(offset+int64(at), known) && !harmless(at, piece[at:end]) && l.mayShow(piece[at:end], wanted)
	}
	if !worthReading(0) {
		return known, 0
	}
	var rec Record
	var scratch []byte
	for records := l.decoder(piece, 0); records.Next(&rec); before++ {
		end, was := cap(piece)-cap(rec.Raw)+len(rec.Raw), known
		if offset+int64(end) >= SampleBytes && l.Settled(SampleBytes, known) {
			break
		}
		if rec.Fault == nil && !harmless(end, rec.Raw) {
			known = l.addClues(known, rec.Fields, &scratch)
		}
		if known != was && !worthReading(end) {
			break
		}
	}
	return known, before
}

// addClues adds what one record shows. Among whole numbers 1.000 may well be a
// thousand, so it counts as a decimal comma unless a decimal point has been seen.
func (l *textLayout) addClues(known Clues, fields [][]byte, scratch *[]byte) Clues {
	thousands := false
	for i := range l.columns {
		if c := &l.columns[i]; lacksMark(*c) {
			clue := clueOf(fields[i], isWhole(c.Type), scratch)
			known, thousands = known|clue, thousands || clue == SawEither && isWhole(c.Type)
		}
	}
	if thousands && known&SawPoint == 0 {
		known |= SawComma
	}
	return known
}

var evenThousand = []byte(".000")

// clueOf says what one value shows. whole means that its column has no fractions.
func clueOf(text []byte, whole bool, scratch *[]byte) Clues {
	if bytes.IndexByte(text, '.') < 0 && bytes.IndexByte(text, ',') < 0 {
		return 0
	}
	reads := func(mark byte) bool {
		var problem numtext.Problem
		*scratch, problem = numtext.Normalize((*scratch)[:0], text, mark)
		return problem == numtext.OK
	}
	switch point, comma := reads('.'), reads(','); {
	case numtext.PointCouldGroup(text) && (!whole || bytes.Contains(text, evenThousand)):
		return SawEither
	case comma:
		return SawComma
	case point:
		return SawPoint
	}
	return 0
}

func readsWithCommaMark(text []byte) bool {
	_, problem := numtext.Normalize(nil, text, ',')
	return problem == numtext.OK
}

// mayShow spares most inputs the decoding: it looks at what stands around each point and comma.
func (l *textLayout) mayShow(data []byte, wanted Clues) bool {
	var bounds [256]bool
	for _, b := range slices.Concat(l.rows.delimiter, l.rows.open, l.rows.close, l.rows.padBefore, l.rows.padAfter, []byte{'\r', '\n', dosEOF}) {
		bounds[b] = bounds[b] || b != ' ' || l.options.Delimiter == " "
	}
	found := func(mark byte) bool {
		var scratch []byte
		for at := 0; ; at++ {
			i := bytes.IndexByte(data[at:], mark)
			if i < 0 {
				return false
			}
			at += i
			if len(l.rows.delimiter) == 0 { // fixed-width fields may touch
				if at+1 < len(data) && ascii.IsDigit(data[at+1]) {
					return true
				}
			} else if clueOf(numberAround(data, at, &bounds), false, &scratch)&wanted != 0 {
				return true
			}
		}
	}
	if l.options.Delimiter != "," {
		return found('.') || found(',')
	}
	if found('.') {
		return true
	}
	// Where commas separate, only a quoted one counts.
	bounds[','] = false
	return len(l.rows.open) > 0 && bytes.IndexByte(data, l.rows.open[0]) >= 0 && l.quotesNumberWithComma(data, &bounds)
}

func (l *textLayout) quotesNumberWithComma(data []byte, bounds *[256]bool) bool {
	var scratch []byte
	for {
		_, after, found := bytes.Cut(data, l.rows.open)
		if data = after; !found || len(data) == 0 {
			return false
		}
		if text := numberAround(data, 0, bounds); len(text) > 1 && hasMark(data[len(text):], l.rows.close) && clueOf(text, false, &scratch) == SawComma {
			return true
		}
	}
}

// longestAmount bounds the work done on text that cannot be an amount.
const longestAmount = 64

// numberAround returns the text between the bounds on either side of data[at], or nil if that is plainly no number.
func numberAround(data []byte, at int, bounds *[256]bool) []byte {
	foreign := func(b byte) bool { return b == ':' || ascii.IsLetter(b) && b|0x20 != 'e' }
	start, end := at, at
	for ; start > 0 && !bounds[data[start-1]]; start-- {
		if foreign(data[start-1]) || at-start > longestAmount {
			return nil
		}
	}
	for ; end < len(data) && !bounds[data[end]]; end++ {
		if foreign(data[end]) || end-at > longestAmount {
			return nil
		}
	}
	return data[start:end]
}
