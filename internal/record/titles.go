package record

import (
	"bytes"
	"fmt"
	"slices"

	"loader/internal/ascii"
	"loader/internal/datefmt"
	"loader/internal/numtext"
)

// checkTitles refuses to pass over the rows above the header if they may be records.
func (s *headerSearcher) checkTitles(h *header) error {
	// Rows of the right shape whose values do not suit the columns may be records with faults.
	several := 2
	if len(h.columns) == 1 {
		several = 3 // every title has that shape
	}
	var records, shaped []*header
	// earlier is a row that may be the real header, and under counts the rows of its shape after it.
	var earlier *header
	under := 0
	for _, row := range s.tried[:slices.Index(s.tried, h)] {
		if row.isLabel(h) {
			continue
		}
		if earlier != nil {
			if row.fills(earlier) {
				under++
			}
			if suits, unsuited := s.suit(row, earlier); !unsuited && (suits || under > 1) {
				return s.explainEarlier(earlier, h)
			}
		}
		switch suits, unsuited := s.suit(row, h); {
		case row.matched > 0 && len(row.columns) > 1 && !suits && earlier == nil && len(records) == 0:
			earlier = row
		case !unsuited && (suits || row.fills(h) && len(h.columns) > 1):
			records = append(records, row)
		case row.fills(h) && (len(h.columns) != 2 || slices.ContainsFunc(row.raw[:min(2, len(row.raw))], ascii.IsDigit)):
			shaped = append(shaped, row)
		}
	}
	if len(records) == 0 && len(shaped) >= several {
		records = shaped
	}
	if len(records) == 0 {
		return nil
	}
	first, last := records[0].line, records[len(records)-1].line
	if earlier != nil && earlier.line < first && len(earlier.columns) == len(h.columns) {
		return s.explainEarlier(earlier, h)
	}
	above := fmt.Sprintf("lines %d to %d above it look like records", first, last)
	if first == last {
		above = fmt.Sprintf("line %d above it looks like a record", first)
	}
	return fmt.Errorf("line %d looks like the header, but %s; move the header to the top or, "+
		"if what is above it is titles, pass over them with SkipRows = %d", h.line, above, h.line-1)
}

// explainEarlier is for a row with records under it that lost to a later header.
func (s *headerSearcher) explainEarlier(earlier, h *header) error {
	if !earlier.sound() {
		return s.explain(earlier)
	}
	return fmt.Errorf("lines %d and %d both look like headers, with records between them; "+
		"give the parts as files of their own, or pass over the first with SkipRows = %d", earlier.line, h.line, h.line-1)
}

// isLabel reports whether a row of two fields reads as a title does: "Date:,today" or, unless the header is spaced so, "Sales, 2026".
func (h *header) isLabel(top *header) bool {
	spaced := func(h *header) bool { return bytes.Contains(h.raw, []byte(h.delimiter+" ")) }
	return len(h.columns) == 2 && (bytes.HasSuffix(h.cells[0], []byte(":")) || spaced(h) && !spaced(top))
}

// fills reports whether a row has the fields of a header, and a value for each column.
func (h *header) fills(top *header) bool {
	return len(h.columns) == len(top.columns) && (h.delimiter == top.delimiter || len(top.columns) == 1) &&
		h.matched+len(h.unmatched)+len(h.dropped) >= top.matched
}

// suit reads a row as a record under a header. It reports whether some value
// is a number or a date where one belongs, and whether some is not.
func (s *headerSearcher) suit(row, h *header) (suits, unsuited bool) {
	if len(row.cells) < len(h.columns) || len(row.columns) > len(h.columns) || row.delimiter != h.delimiter && len(h.columns) > 1 {
		return false, false
	}
	filled := 0
	for i, column := range h.columns {
		value := row.cells[i]
		if len(value) > 0 {
			filled++
		}
		if column < 0 || len(value) == 0 || slices.Contains(s.layout.options.nullMarkers(s.layout.columns[column]), string(value)) {
			continue
		}
		switch t := s.layout.columns[column].Type; {
		case isAmount(t) && readsAsNumber(value), isMoment(t) && readsAsMoment(value):
			suits = true
		case isAmount(t) || isMoment(t):
			unsuited = true
		}
	}
	// A spreadsheet pads a title, which may be a year or a date, with empty fields.
	return suits && filled >= min(2, len(h.columns)), unsuited
}

func readsAsNumber(text []byte) bool {
	_, problem := numtext.Normalize(nil, text, 0)
	return problem != numtext.NotNumber
}

func readsAsMoment(text []byte) bool {
	_, problem := new(datefmt.Parser).Parse(text)
	return problem != datefmt.Unreadable && problem != datefmt.Relative
}

func isMoment(t Type) bool {
	return slices.Contains([]string{"ANSIDATE", "INTDATE", "VARDATE", "TIME", "TIMESTAMP"}, t.Name)
}
