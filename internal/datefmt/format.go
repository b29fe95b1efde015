package datefmt

import (
	"fmt"
	"strings"

	"loader/internal/ascii"
)

// Format is a compiled format. It is safe for concurrent use.
type Format struct {
	source string
	items  []item
	has    [fieldCount]bool
}

// field is the part of a Value that an item stands for.
type field uint8

const (
	literalField field = iota
	blankField
	radixField
	yearField
	monthField
	dayField
	dayOfYearField
	weekdayField
	hourField
	minuteField
	secondField
	fractionField
	meridiemField
	zoneField
	fieldCount
)

func (f field) isFiller() bool { return f < yearField }
func (f field) isDate() bool   { return f >= yearField && f <= weekdayField }

type style uint8

const (
	padded    style = iota // a number with leading zeros
	unpadded               // a number of one digit or two
	twelve                 // an hour of the 12-hour clock
	nearYear               // a year that may lack its century, by Oracle's rule
	shortName              // Mar
	fullName               // March
)

type letterCase uint8

const (
	titleCase letterCase = iota
	upperCase
	lowerCase
)

type item struct {
	field   field
	style   style
	letters letterCase
	width   int
	text    string
}

// anyDigits is the width of a fraction of any length.
const anyDigits = 10

const longestFormat = 256

// words has each word before those that are its prefixes.
var words = []struct {
	word string
	item item
	// cased words are written in the letter case that they have in the format.
	cased bool
}{
	{word: "YYYY", item: item{field: yearField, width: 4}},
	{word: "RRRR", item: item{field: yearField, style: nearYear, width: 4}},
	{word: "Y4", item: item{field: yearField, width: 4}},
	{word: "YY", item: item{field: yearField, width: 2}},
	{word: "RR", item: item{field: yearField, style: nearYear, width: 2}},
	{word: "MONTH", item: item{field: monthField, style: fullName}, cased: true},
	{word: "MON", item: item{field: monthField, style: shortName}, cased: true},
	{word: "MMMM", item: item{field: monthField, style: fullName}},
	{word: "M4", item: item{field: monthField, style: fullName}},
	{word: "MMM", item: item{field: monthField, style: shortName}},
	{word: "M3", item: item{field: monthField, style: shortName}},
	{word: "MM", item: item{field: monthField, width: 2}},
	{word: "MI", item: item{field: minuteField, width: 2}},
	{word: "MS", item: item{field: fractionField, width: 3}},
	{word: "M", item: item{field: monthField, style: unpadded, width: 2}},
	{word: "DAY", item: item{field: weekdayField, style: fullName}, cased: true},
	{word: "DY", item: item{field: weekdayField, style: shortName}, cased: true},
	{word: "DDD", item: item{field: dayOfYearField, width: 3}},
	{word: "D3", item: item{field: dayOfYearField, width: 3}},
	{word: "DD", item: item{field: dayField, width: 2}},
	{word: "D", item: item{field: dayField, style: unpadded, width: 2}},
	{word: "EEEE", item: item{field: weekdayField, style: fullName}},
	{word: "E4", item: item{field: weekdayField, style: fullName}},
	{word: "EEE", item: item{field: weekdayField, style: shortName}},
	{word: "E3", item: item{field: weekdayField, style: shortName}},
	{word: "HH24", item: item{field: hourField, width: 2}},
	{word: "HH12", item: item{field: hourField, style: twelve, width: 2}},
	{word: "HH", item: item{field: hourField, width: 2}},
	{word: "H", item: item{field: hourField, style: unpadded, width: 2}},
	{word: "S(F)", item: item{field: fractionField, width: anyDigits}},
	{word: "SS", item: item{field: secondField, width: 2}},
	{word: "US", item: item{field: fractionField, width: 6}},
	{word: "FF", item: item{field: fractionField, width: anyDigits}},
	{word: "A.M.", item: item{field: meridiemField, style: fullName}, cased: true},
	{word: "P.M.", item: item{field: meridiemField, style: fullName}, cased: true},
	{word: "AM", item: item{field: meridiemField}, cased: true},
	{word: "PM", item: item{field: meridiemField}, cased: true},
	{word: "TZH:TZM", item: item{field: zoneField}},
	{word: "TZ", item: item{field: zoneField}},
	{word: "OF", item: item{field: zoneField}},
	{word: "Z", item: item{field: zoneField}},
	{word: "T", item: item{field: meridiemField, letters: upperCase}},
	{word: "B", item: item{field: blankField, text: " "}},
	{word: " ", item: item{field: blankField, text: " "}},
}

// Compile reads a format in Teradata's FORMAT language, with PostgreSQL's usual
// words besides.
func Compile(format string) (*Format, error) {
	if len(format) > longestFormat {
		return nil, fmt.Errorf("a date format of %d bytes is longer than the limit of %d", len(format), longestFormat)
	}
	f := &Format{source: format}
	for rest := strings.TrimSpace(format); rest != ""; {
		next, length := f.next(rest)
		if length == 0 {
			return nil, fmt.Errorf("date format %q cannot be read from %q on; use words such as YYYY, MM, MMM, DD, HH, MI and SS, and put other text in quotes", format, rest)
		}
		if !next.field.isFiller() && f.has[next.field] {
			return nil, fmt.Errorf("date format %q gives the same part twice, the second time as %q; MM is the month and MI the minute", format, rest[:length])
		}
		f.has[next.field] = true
		f.items = append(f.items, next)
		rest = rest[length:]
	}
	if f.lastField() == literalField {
		return nil, fmt.Errorf("date format %q has no part of a date or time; write one such as 'DD/MM/YYYY'", format)
	}
	// A dot before a fraction goes when the fraction does.
	for i := 1; i < len(f.items); i++ {
		if before := &f.items[i-1]; f.items[i].field == fractionField && (before.text == "." || before.text == ",") {
			before.field = radixField
		}
	}
	return f, nil
}

// lastField is the last part of a Value that the items so far name.
func (f *Format) lastField() field {
	for i := len(f.items) - 1; i >= 0; i-- {
		if !f.items[i].field.isFiller() {
			return f.items[i].field
		}
	}
	return literalField
}

// next returns the item at the start of rest and its length, or 0.
func (f *Format) next(rest string) (item, int) {
	if found, length := f.byContext(rest); length > 0 {
		return found, length
	}
	for _, w := range words {
		if ascii.HasPrefix([]byte(rest), w.word) {
			found := w.item
			if w.cased {
				found.letters = caseOf(rest[:len(w.word)])
			}
			return found, len(w.word)
		}
	}
	switch c := rest[0]; {
	case c == '\'' || c == '"':
		if text, _, closed := strings.Cut(rest[1:], rest[:1]); closed {
			return item{text: text}, len(text) + 2
		}
	case !ascii.IsLetter(c) && !ascii.IsDigit(c):
		return item{text: rest[:1]}, 1
	}
	return item{}, 0
}

// byContext reads the words that have a count, or whose meaning depends on
// their neighbours.
func (f *Format) byContext(rest string) (item, int) {
	s := scanner{text: []byte(rest)}
	last := f.lastField()
	switch {
	case s.takePrefix("S(") && ascii.IsDigit(s.peek(0)) && s.peek(1) == ')':
		return item{field: fractionField, width: int(s.peek(0) - '0')}, 4
	case s.at > 0:
		return item{}, 0
	case ascii.HasPrefix(s.text, "FF") && ascii.IsDigit(s.peek(2)):
		return item{field: fractionField, width: int(s.peek(2) - '0')}, 3
	case last == secondField && s.peek(0)|0x20 == 'd' && s.peek(1)|0x20 == 's':
		return item{field: radixField, text: "."}, 1
	case last == secondField && s.peek(0)|0x20 == 's': // SS.SSS
		width := min(len(rest)-len(strings.TrimLeft(rest, "Ss")), 9)
		return item{field: fractionField, width: width}, width
	case last == hourField && ascii.HasPrefix(s.text, "MM") && !ascii.HasPrefix(s.text, "MMM"): // HH:MM
		return item{field: minuteField, width: 2}, 2
	case last.isDate() && ascii.HasPrefix(s.text, "TH"): // the T of ISO 8601
		return item{text: "T"}, 1
	}
	return item{}, 0
}

func caseOf(word string) letterCase {
	switch word {
	case strings.ToUpper(word):
		return upperCase
	case strings.ToLower(word):
		return lowerCase
	}
	return titleCase
}

// String returns the format as it was written.
func (f *Format) String() string { return f.source }

// HasDate says whether the format has any part of a date.
func (f *Format) HasDate() bool {
	return f.has[yearField] || f.has[monthField] || f.has[dayField] || f.has[dayOfYearField] || f.has[weekdayField]
}

// HasTime says whether the format has any part of a time of day.
func (f *Format) HasTime() bool {
	return f.has[hourField] || f.has[minuteField] || f.has[secondField]
}

// HasZone says whether the format has a zone.
func (f *Format) HasZone() bool { return f.has[zoneField] }
