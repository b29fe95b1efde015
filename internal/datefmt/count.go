package datefmt

import "time"

// count is a format in which a number counts the time since a certain day.
type count struct {
	// perSecond is the number of units in a second since 1970, or 0 for a spreadsheet's days.
	perSecond int64
}

var counts = map[string]*count{"epoch": {1}, "epoch-ms": {1e3}, "epoch-us": {1e6}, "excel": {}}

// A count outside the years 1 to 9999 has the wrong unit.
const firstSecond, endOfSeconds = -62_135_596_800, 253_402_300_800

func (c *count) read(s *scanner, clock bool) Problem {
	negative := s.take('-')
	var whole int64
	width := s.digitsAhead()
	for _, digit := range s.text[s.at : s.at+min(width, 18)] {
		whole = whole*10 + int64(digit-'0')
	}
	s.at += width
	comma := s.take(',')
	if comma || s.take('.') {
		s.fraction(anyDigits)
	}
	switch {
	case width == 0 || !s.done(), comma && width <= 3 && s.Digits == 3 && whole > 0: // which may group thousands
		return Mismatch
	case width > 18:
		return NoSuchDate
	case c.perSecond == 0:
		return s.fromSerial(whole, negative, clock)
	}
	seconds, nanoseconds := whole/c.perSecond, (whole%c.perSecond*1e9+int64(s.Nanosecond))/c.perSecond
	if negative {
		seconds, nanoseconds = -seconds, -nanoseconds
	}
	problem := s.setInstant(seconds, nanoseconds)
	s.HasOffset = true
	return problem
}

// isCompactDate reports whether a number also spells a day of the years 1900 to 2099, as 20260304 and 20260304101112 do.
func isCompactDate(text []byte) bool {
	s := scanner{text: text}
	if width := s.digitsAhead(); width != len("YYYYMMDD") && width != len("YYYYMMDDHHMISS") {
		return false
	}
	return s.freeTimestamp(anyOrder) && s.finish() == OK && s.Year >= 1900 && s.Year < 2100
}

// fromSerial reads a spreadsheet's day, whose fraction is in Nanosecond.
func (s *scanner) fromSerial(day int64, negative, clock bool) Problem {
	// Day 60 is 29 February 1900, which only spreadsheets have.
	const dayOf1970, falseLeapDay = 25_569, 60
	switch {
	case negative || day == falseLeapDay || day > endOfSeconds/secondsPerDay+dayOf1970:
		return NoSuchDate
	case day == 0 && !clock:
		return Mismatch
	case day < falseLeapDay:
		day++
	}
	// A spreadsheet keeps milliseconds, but often writes too few digits to tell them.
	since, doubt := time.Duration(s.Nanosecond)*secondsPerDay, time.Duration(powersOfTen[9-s.Digits])*secondsPerDay/2
	unit := time.Millisecond
	if (since - since.Round(time.Second)).Abs() <= doubt {
		unit = time.Second
	}
	timed := s.Digits > 0
	problem := s.setInstant((day-dayOf1970)*secondsPerDay, int64(since.Round(unit)))
	s.HasDate, s.HasTime = day > 1, timed || clock
	return problem
}

func (s *scanner) setInstant(seconds, nanoseconds int64) Problem {
	if seconds <= firstSecond || seconds >= endOfSeconds {
		return NoSuchDate
	}
	t := time.Unix(seconds, nanoseconds).UTC()
	year, month, day := t.Date()
	s.Value = Value{Year: year, Month: int(month), Day: day, Nanosecond: t.Nanosecond(), HasDate: true, HasTime: true}
	s.Hour, s.Minute, s.Second = t.Clock()
	s.Digits = s.fractionDigits()
	return OK
}
