package datefmt

import "loader/internal/ascii"

// This file reads the spellings that need no format.

// order says which of day and month a format puts first.
type order uint8

const (
	anyOrder order = iota
	dayFirst
	monthFirst
)

const longestYear = 7

// freeTimestamp reads a date and whatever follows it.
func (s *scanner) freeTimestamp(expected order) bool {
	if !ascii.IsDigit(s.peek(0)) {
		s.freeWeekday()
	}
	s.HasDate = true
	if ascii.IsDigit(s.peek(0)) {
		return s.dateFromNumber(expected) && s.afterDate()
	}
	return s.dateFromMonth() && s.afterDate()
}

func (s *scanner) freeWeekday() {
	if s.namedWeekday = s.name(weekdayNames, true, true); s.namedWeekday != 0 {
		s.takeWord("s", "r", "rs") // Tues, Thur, Thurs
		s.take('.')
		s.take(',')
		s.blanks()
	}
}

func (s *scanner) freeMonth() bool {
	if s.Month = s.name(monthNames, true, true); s.Month == 9 {
		s.takeWord("t")
	}
	return s.Month != 0
}

// gap takes what may stand between a month's name and a number.
func (s *scanner) gap() {
	_ = s.take('-') || s.take('/') || s.take('.')
	s.take(',')
	s.blanks()
}

func (s *scanner) freeDay() bool {
	var width int
	s.Day, width = s.number(2)
	return width > 0 && !ascii.IsDigit(s.peek(0))
}

func (s *scanner) freeYear() bool {
	var width int
	if s.Year, width = s.number(longestYear); width < 4 {
		s.doubt = ShortYear
	}
	return width > 0 && !ascii.IsDigit(s.peek(0))
}

func (s *scanner) ordinalSuffix() { s.takeWord("st", "nd", "rd", "th") }

// dateFromMonth reads March 4, 2026 and Mar 4 10:11:12 UTC 2026.
func (s *scanner) dateFromMonth() bool {
	if !s.freeMonth() {
		return false
	}
	s.gap()
	if !s.freeDay() {
		return false
	}
	s.ordinalSuffix()
	s.gap()
	return s.clockBeforeYear() && s.freeYear()
}

func (s *scanner) clockBeforeYear() bool {
	if s.peek(1) != ':' && s.peek(2) != ':' || s.digitsAhead() > 2 {
		return true
	}
	if !s.clock(true) {
		return false
	}
	s.blanks()
	s.zone()
	s.blanks()
	return true
}

func (s *scanner) dateFromNumber(expected order) bool {
	start := s.at
	first, width := s.number(8)
	switch {
	case width == 8:
		s.Year, s.Month, s.Day = first/10000, first/100%100, first%100
		if digits := s.digitsAhead(); digits > 0 {
			return digits == 6 && s.clock(true)
		}
		return true
	case width == 6 && s.done():
		s.doubt = ShortYear
		return true
	case width >= 4:
		s.Year = first
		return s.dateAfterYear()
	case width == 3:
		return false
	}
	if mark := s.peek(0); ascii.IsDigit(s.peek(1)) && (mark == '/' || mark == '.' || mark == '-' || mark == ' ') {
		s.at++
		second, _ := s.number(2)
		s.dayAndMonth(first, second, expected)
		return s.take(mark) && s.freeYear()
	}
	s.at = start
	s.freeDay()
	s.ordinalSuffix()
	s.gap()
	if s.takeWord("of") {
		s.blanks()
	}
	if !s.freeMonth() {
		return false
	}
	s.gap()
	return s.clockBeforeYear() && s.freeYear()
}

// dateAfterYear reads the rest of 2026-03-04, 2026-Mar-04 or 2026-063.
func (s *scanner) dateAfterYear() bool {
	mark := s.peek(0)
	if !ascii.IsDigit(s.peek(1)) || mark != '-' && mark != '/' && mark != '.' && mark != ' ' {
		s.gap()
		if !s.freeMonth() {
			return false
		}
		s.gap()
		return s.freeDay()
	}
	s.at++
	n, width := s.number(3)
	if width == 3 {
		s.dayOfYear, s.byDayOfYear = n, true
		return mark == '-' && !ascii.IsDigit(s.peek(0))
	}
	s.Month = n
	return s.take(mark) && s.freeDay()
}

// dayAndMonth takes two numbers in the one order that makes sense. If that is
// not the order of the file's format, one of the two is wrong.
func (s *scanner) dayAndMonth(first, second int, expected order) {
	found := expected
	switch {
	case first > 12:
		found = dayFirst
	case second > 12:
		found = monthFirst
	case first != second && first != 0 && second != 0:
		s.doubt = Ambiguous
	}
	if expected != anyOrder && found != expected {
		s.doubt = Mismatch
	}
	s.Day, s.Month = first, second
	if found == monthFirst {
		s.Day, s.Month = second, first
	}
}

// afterDate reads the time, zone and era that may follow a date.
func (s *scanner) afterDate() bool {
	if s.done() {
		return true
	}
	if s.HasTime {
		return s.afterClock()
	}
	c := s.peek(0)
	switch {
	case (c|0x20 == 't' || c == ':' || c == '_') && ascii.IsDigit(s.peek(1)),
		c == '-' && s.peek(3) == '.': // Db2: 2026-03-04-10.11.12
		s.at++
	case c == '-':
		return false // a time or an offset?
	default:
		s.take(',')
		s.blanks()
		if !ascii.IsDigit(s.peek(0)) && s.takeWord("at") {
			s.blanks()
		}
	}
	if ascii.IsDigit(s.peek(0)) && !s.clock(true) {
		return false
	}
	return s.afterClock()
}

// clock reads 10:11, 10:11:12.5, 10.11.12, 101112, 1011 or 10 PM. A lone time
// cannot have dots, since 10.11.12 may as well be a date.
func (s *scanner) clock(dots bool) bool {
	n, width := s.number(6)
	s.HasTime = true
	hasSeconds := false
	switch mark := s.peek(0); {
	case width == 6:
		s.Hour, s.Minute, s.Second, hasSeconds = n/10000, n/100%100, n%100, true
	case width == 4:
		s.Hour, s.Minute = n/100, n%100
	case width == 0 || width > 2:
		return false
	case mark == ':' || mark == '.' && dots:
		s.at++
		s.Hour = n
		if s.Minute, width = s.number(2); width == 0 {
			return false
		}
		if hasSeconds = s.take(mark); hasSeconds {
			s.Second, width = s.number(2)
		}
		if width == 0 || mark == '.' && !hasSeconds {
			return false
		}
	default:
		s.Hour = n
		s.blanks()
		return s.takeMeridiem()
	}
	if hasSeconds && (s.take('.') || ascii.IsDigit(s.peek(1)) && s.take(',')) {
		s.fraction(anyDigits)
	} else if hasSeconds && s.peek(0) == ':' { // SQL Server's thousandths
		s.at++
		if s.fraction(3); s.Digits != 3 {
			return false
		}
	}
	if ascii.IsDigit(s.peek(0)) {
		return false
	}
	s.blanks()
	s.takeMeridiem()
	return true
}

func (s *scanner) afterClock() bool {
	if s.done() {
		return true
	}
	s.blanks()
	era := s.era()
	if !s.HasOffset && s.Zone == nil && s.zone() {
		// In "+0100 CET", JavaScript's "+0100 (CET)" and Java's "+01:00[Europe/Oslo]" the name adds nothing.
		apart := s.blanks()
		if rest := s.text[s.at:]; s.HasOffset && (isEnclosed(rest) || apart && (isAbbreviation(rest) || ascii.Is(rest, "utc") && s.Offset == 0)) {
			return true
		}
	}
	if !era {
		s.era()
	}
	return s.done()
}

// isEnclosed reports whether text is one remark in parentheses or brackets.
func isEnclosed(text []byte) bool {
	last := len(text) - 1
	return last > 1 && (text[0] == '(' && text[last] == ')' || text[0] == '[' && text[last] == ']')
}

func (s *scanner) era() bool {
	if !s.HasDate || !ascii.IsLetter(s.peek(0)) {
		return false
	}
	s.beforeChrist = s.takeWord("bc")
	found := s.beforeChrist || s.takeWord("ad")
	s.blanks()
	return found
}

// freeTime reads a time of day that stands alone.
func (s *scanner) freeTime() bool {
	if s.digitsAhead() == 4 && s.peek(4) == '-' {
		return false // 2026-03 is a month
	}
	_ = s.take('T') || s.take('t')
	return s.clock(false) && s.afterClock()
}

func isRelative(text []byte) bool {
	s := scanner{text: text}
	return s.takeWord("now", "today", "tomorrow", "yesterday")
}
