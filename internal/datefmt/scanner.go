package datefmt

import "loader/internal/ascii"

// scanner holds a text and what has been read of it so far.
type scanner struct {
	Value
	text []byte
	at   int

	dayOfYear    int
	namedWeekday int // 1 for a Sunday, 0 if none
	meridiem     byte
	byDayOfYear  bool
	beforeChrist bool
	// doubt is reported only if the rest of the text has the right shape.
	doubt Problem
}

func (s *scanner) done() bool { return s.at == len(s.text) }

// peek returns 0 past the end.
func (s *scanner) peek(ahead int) byte {
	if i := s.at + ahead; i < len(s.text) {
		return s.text[i]
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek(0) != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) takePrefix(prefix string) bool {
	if !ascii.HasPrefix(s.text[s.at:], prefix) {
		return false
	}
	s.at += len(prefix)
	return true
}

// takeWord takes one of the words, unless it is only the start of a longer one.
func (s *scanner) takeWord(words ...string) bool {
	for _, word := range words {
		if ascii.HasPrefix(s.text[s.at:], word) && !ascii.IsLetter(s.peek(len(word))) {
			s.at += len(word)
			return true
		}
	}
	return false
}

// blanks also takes the no-break spaces that spreadsheets put before AM and PM.
func (s *scanner) blanks() bool {
	start := s.at
	for {
		if c := s.peek(0); ascii.IsBlank(c) {
			s.at++
		} else if c < 0x80 || !s.takePrefix("\u00a0") && !s.takePrefix("\u202f") {
			return s.at > start
		}
	}
}

// number takes at most limit digits, and says how many it took.
func (s *scanner) number(limit int) (n, width int) {
	for _, c := range s.text[s.at:min(len(s.text), s.at+limit)] {
		if !ascii.IsDigit(c) {
			break
		}
		n = n*10 + int(c-'0')
		width++
	}
	s.at += width
	return n, width
}

func (s *scanner) digitsAhead() int {
	n := 0
	for ascii.IsDigit(s.peek(n)) {
		n++
	}
	return n
}

// name takes one of names, in full or as its first three letters, and returns
// its number from 1, or 0.
func (s *scanner) name(names []string, full, short bool) int {
	if !ascii.IsLetter(s.peek(0)) {
		return 0
	}
	for i, name := range names {
		if full && s.takePrefix(name) || short && s.takePrefix(name[:3]) {
			return i + 1
		}
	}
	return 0
}

// fraction takes a second's fraction. A limit above 9 is none.
func (s *scanner) fraction(limit int) {
	s.Nanosecond, s.Digits = s.number(min(limit, 9))
	s.Nanosecond *= powersOfTen[9-s.Digits]
	for ; limit > 9 && ascii.IsDigit(s.peek(0)); s.at++ {
		// What is over half a microsecond must not come to look like a tie.
		if s.peek(0) != '0' && s.Nanosecond%1000 == 500 {
			s.Nanosecond++
		}
	}
}

func (s *scanner) takeMeridiem() bool {
	c := s.peek(0) | 0x20
	if c != 'a' && c != 'p' || !s.takeWord("am", "pm", "a.m.", "p.m.") {
		return false
	}
	s.meridiem = c
	return true
}

// offset takes +H, +HH, +HMM, +HHMM, +HH:MM or +HH:MM:SS.
func (s *scanner) offset() bool {
	sign := s.peek(0)
	if sign != '+' && sign != '-' || !ascii.IsDigit(s.peek(1)) {
		return false
	}
	s.at++
	hours, width := s.number(4)
	var minutes, seconds int
	if width > 2 {
		hours, minutes = hours/100, hours%100
	} else if minutes, width = s.colonPair(); width > 0 {
		seconds, _ = s.colonPair()
	}
	if hours > 15 || minutes > 59 || seconds > 59 {
		s.doubt = NoSuchOffset
	}
	s.Offset, s.HasOffset = hours*3600+minutes*60+seconds, true
	if sign == '-' {
		s.Offset = -s.Offset
	}
	return true
}

func (s *scanner) colonPair() (n, width int) {
	if !ascii.IsDigit(s.peek(1)) || !s.take(':') {
		return 0, 0
	}
	return s.number(2)
}

// zone takes an offset, a word for UTC or the name of a zone.
func (s *scanner) zone() bool {
	if !ascii.IsLetter(s.peek(0)) {
		return s.offset()
	}
	if s.takeWord("z", "utc", "gmt", "ut", "zulu") {
		// After a weekday, and with its minutes, it is JavaScript's or Java's, which are east.
		if start := s.at; s.offset() && s.Offset != 0 && (s.namedWeekday == 0 || s.at-start < len("+0100")) {
			s.doubt = SignedZone
		}
		s.HasOffset = true
		return true
	}
	n := 0
	for ascii.IsLetter(s.peek(n)) {
		n++
	}
	if s.peek(n) == '/' {
		for c := s.peek(n); ascii.IsLetter(c) || ascii.IsDigit(c) || c == '/' || c == '_' || c == '-' || c == '+'; c = s.peek(n) {
			n++
		}
	} else if !isAbbreviation(s.text[s.at : s.at+n]) {
		return false
	}
	s.Zone = s.text[s.at : s.at+n]
	s.at += n
	return true
}

// isAbbreviation goes by shape: nearly all end in T, for "time". The words that
// it rules out would mean something else to whoever looks the zone up.
func isAbbreviation(word []byte) bool {
	if len(word) < 3 || len(word) > 6 || ascii.Is(word, "sat", "oct", "sept", "august", "dst") {
		return false
	}
	return word[len(word)-1]|0x20 == 't' || ascii.Is(word, "msk", "msd", "mez", "mesz", "wib")
}

// finish settles and checks the fields, once the whole text is read.
func (s *scanner) finish() Problem {
	if s.doubt != OK {
		return s.doubt
	}
	if s.meridiem != 0 {
		if s.Hour > 12 {
			return NoSuchTime
		}
		s.Hour %= 12
		if s.meridiem == 'p' {
			s.Hour += 12
		}
	}
	if seconds := s.Seconds(); s.Minute > 59 || s.Second > 60 || seconds > secondsPerDay || seconds == secondsPerDay && s.Nanosecond > 500 {
		return NoSuchTime
	}
	if !s.HasDate {
		return OK
	}
	return s.finishDate()
}

func (s *scanner) finishDate() Problem {
	if s.Year == 0 {
		return NoSuchDate
	}
	if s.beforeChrist {
		s.Year = 1 - s.Year
	}
	if s.byDayOfYear {
		date := FromDays(days(s.Year, 1, s.dayOfYear))
		if date.Year != s.Year {
			return NoSuchDate
		}
		s.Month, s.Day = date.Month, date.Day
	}
	if !isDate(s.Year, s.Month, s.Day) {
		return NoSuchDate
	}
	if s.namedWeekday != 0 && s.namedWeekday-1 != s.weekday() {
		return WrongWeekday
	}
	return OK
}
