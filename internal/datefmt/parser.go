package datefmt

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"loader/internal/ascii"
)

// Parser reads the values of one column. The zero Parser has no format, and
// reads only spellings with one meaning. It is safe for concurrent use.
type Parser struct {
	source   string
	matchers []matcher
	strict   bool
	// order is that of all formats that have one, unless they differ.
	order order
	fixed *fixedDate
}

// matcher is one format of a Parser. It has a format or a count.
type matcher struct {
	format *Format
	// date is the part of the format that gives the date, if it is in one piece.
	date  []item
	count *count
}

// separator stands between formats.
const separator = "\n"

// Join makes one text of several formats, for NewParser.
func Join(formats []string) string { return strings.Join(formats, separator) }

// NewParser returns a Parser for a format, which may be empty or come from Join.
// A value is read by whichever formats it fits, and they must agree.
//
// If strict, every value must fit a whole format. Otherwise the format only
// settles what is ambiguous: leading zeros may be missing, any time may follow
// the date, and spellings with one meaning are read too.
func NewParser(formats string, strict bool) (*Parser, error) {
	if formats == "" {
		return &Parser{}, nil
	}
	p := &Parser{source: formats, strict: strict}
	var orders []order
	for format := range strings.SplitSeq(formats, separator) {
		if c, ok := counts[strings.ToLower(strings.TrimSpace(format))]; ok {
			p.matchers = append(p.matchers, matcher{count: c})
			continue
		}
		f, err := Compile(format)
		if err != nil {
			return nil, err
		}
		if flaw := f.inputFlaw(); flaw != "" {
			return nil, fmt.Errorf("date format %q cannot be used to read values: %s", format, flaw)
		}
		p.matchers = append(p.matchers, matcher{format: f, date: f.datePart()})
		if day, month := f.index(dayField), f.index(monthField); day > month {
			orders = append(orders, monthFirst)
		} else if day >= 0 {
			orders = append(orders, dayFirst)
		}
	}
	if orders = slices.Compact(orders); len(orders) == 1 {
		p.order = orders[0]
	}
	if f := p.Format(); f != nil {
		p.fixed = newFixedDate(f.items)
	}
	return p, nil
}

func (f *Format) index(wanted field) int {
	return slices.IndexFunc(f.items, func(it item) bool { return it.field == wanted })
}

// inputFlaw says why the format leaves a value open, if it does.
func (f *Format) inputFlaw() string {
	switch has := &f.has; {
	case f.HasDate() && !has[yearField]:
		return "it has no year; add YYYY or YY"
	case has[dayField] && !has[monthField]:
		return "it has a day but no month; add MM or MMM"
	case has[dayOfYearField] && has[monthField]:
		return "it has both a month and DDD, the day of the year; the day of the month is DD"
	case !has[hourField] && (has[minuteField] || has[meridiemField] || !f.HasDate()):
		return "it has no hour; add HH"
	case has[secondField] && !has[minuteField]:
		return "it has seconds but no minutes; add MI"
	case has[fractionField] && !has[secondField]:
		return "it has a fraction but no seconds; add SS"
	case has[hourField] && f.items[f.index(hourField)].style == twelve && !has[meridiemField]:
		return "HH12 does not tell morning from afternoon; add AM, or use HH24"
	}
	return ""
}

func (f *Format) datePart() []item {
	first, last := -1, -1
	for i, it := range f.items {
		if it.field.isDate() {
			if last = i; first < 0 {
				first = i
			}
		}
	}
	if first < 0 || slices.ContainsFunc(f.items[first:last], func(it item) bool { return it.field >= hourField }) {
		return nil
	}
	return f.items[first : last+1]
}

// Format returns the Parser's format if it has just one, and that is made of words.
func (p *Parser) Format() *Format {
	if len(p.matchers) != 1 {
		return nil
	}
	return p.matchers[0].format
}

// ReadsISO says whether Date reads YYYY-MM-DD as ISODays does.
func (p *Parser) ReadsISO() bool {
	v, problem := p.Date([]byte("2001-02-03"))
	return problem == OK && v.Year == 2001 && v.Month == 2 && v.Day == 3
}

// ReadsISOStamps says whether Date reads all that ISOStamp does, and in the same way.
func (p *Parser) ReadsISOStamps() bool {
	v, problem := p.Date([]byte("2001-02-03 04:05:06"))
	return !p.strict && p.ReadsISO() && problem == OK && v.Day == 3 && v.Hour == 4 && v.Minute == 5
}

// Date reads a date, with the time and zone that may follow it.
func (p *Parser) Date(text []byte) (Value, Problem) {
	var s scanner
	problem := p.readDate(&s, ascii.Trim(text))
	return s.Value, problem
}

// Time reads a time of day, alone or after a date.
func (p *Parser) Time(text []byte) (Value, Problem) {
	var s scanner
	problem := p.readTime(&s, ascii.Trim(text))
	return s.Value, problem
}

// Parse reads a date, a time or both: whichever the text is.
func (p *Parser) Parse(text []byte) (Value, Problem) {
	v, problem := p.Date(text)
	// 2026 is a time only where one is expected.
	s := scanner{text: ascii.Trim(text)}
	maybeYear := s.digitsAhead() == 4 && !slices.ContainsFunc(p.matchers, func(r matcher) bool { return r.format != nil && r.format.HasTime() })
	if (problem == Unreadable || problem == Mismatch) && !maybeYear {
		if clock, other := p.Time(text); other != Unreadable && other != Mismatch {
			return clock, other
		}
	}
	return v, problem
}

func (p *Parser) readDate(s *scanner, text []byte) Problem {
	problem := p.readByFormats(s, text, false)
	if problem == Mismatch && !p.strict {
		problem = p.readFreely(s, text)
	}
	if problem != OK && isZeroDate(text) {
		return ZeroDate
	}
	return problem
}

func isZeroDate(text []byte) bool {
	date, _, _ := bytes.Cut(text, []byte(" "))
	return bytes.HasPrefix(text, []byte("0000-00-00")) || ascii.Is(date, "00000000", "00/00/0000", "00.00.0000")
}

func (p *Parser) readFreely(s *scanner, text []byte) Problem {
	*s = scanner{text: text}
	if !s.freeTimestamp(p.order) {
		return p.unreadable(text)
	}
	if p.source != "" && (s.doubt == Ambiguous || s.doubt == ShortYear) {
		return Mismatch
	}
	return s.finish()
}

func (p *Parser) readTime(s *scanner, text []byte) Problem {
	if problem := p.readByFormats(s, text, true); problem != Mismatch || p.strict {
		return problem
	}
	if *s = (scanner{text: text}); s.freeTime() {
		return s.finish()
	}
	problem := p.readDate(s, text)
	if !s.HasTime {
		return p.unreadable(text)
	}
	return problem
}

// readByFormats returns Mismatch if the text fits none. clock asks for a time in place of a date.
func (p *Parser) readByFormats(s *scanner, text []byte, clock bool) Problem {
	outcome := Mismatch
	var found Value
	for i := range p.matchers {
		*s = scanner{text: text}
		switch problem := p.matchers[i].read(s, clock, !p.strict); {
		case problem == CountOrDate:
			return problem
		case problem == OK && outcome == OK && !found.Equal(&s.Value):
			return TwoReadings
		case problem == OK || outcome == Mismatch:
			found, outcome = s.Value, problem
		}
	}
	s.Value = found
	return outcome
}

func (r *matcher) read(s *scanner, clock, loose bool) Problem {
	if r.count != nil {
		problem := r.count.read(s, clock)
		if problem == OK && loose && isCompactDate(s.text) {
			return CountOrDate
		}
		return problem
	}
	if (clock && r.format.HasTime() || !clock && r.format.has[yearField]) && s.match(r.format.items, loose) && s.done() {
		return s.finish()
	}
	*s = scanner{text: s.text}
	// A digit straight after the date belongs to a longer year.
	if loose && !clock && r.date != nil && s.match(r.date, true) && !ascii.IsDigit(s.peek(0)) && s.afterDate() {
		return s.finish()
	}
	return Mismatch
}

func (p *Parser) unreadable(text []byte) Problem {
	switch {
	case isRelative(text):
		return Relative
	case p.source != "":
		return Mismatch
	}
	return Unreadable
}
