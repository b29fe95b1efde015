// Package datefmt reads and writes dates, times and timestamps. It reads by a
// Format or, without one, any spelling that has a single meaning, and it does
// not allocate.
package datefmt

import (
	"bytes"
	"time"
)

// Value is a civil date, a time of day or both, in the proleptic Gregorian calendar.
type Value struct {
	// Year is astronomical: 0 is 1 BC.
	Year, Month, Day int
	// Hour may be 24 at the very end of a day, and Second 60 in a leap second.
	Hour, Minute, Second, Nanosecond int
	// Digits is the number of digits that the second's fraction had, at most 9.
	Digits int
	// Offset is in seconds east of Greenwich.
	Offset int
	// Zone is a zone's name or abbreviation, given in place of an offset. It is
	// a part of the parsed text, and has not been looked up.
	Zone []byte

	HasDate, HasTime, HasOffset bool
}

const secondsPerDay = 24 * 60 * 60

// FromDays returns the date that lies the given number of days after 1970-01-01.
func FromDays(days int64) Value {
	year, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	return Value{Year: year, Month: int(month), Day: day, HasDate: true}
}

// Equal reports whether two Values have the same date, time and zone. A missing time is midnight.
func (v *Value) Equal(other *Value) bool {
	return v.HasDate == other.HasDate && (!v.HasDate || v.Days() == other.Days()) && v.Seconds() == other.Seconds() && v.Nanosecond == other.Nanosecond &&
		v.HasOffset == other.HasOffset && v.Offset == other.Offset && bytes.Equal(v.Zone, other.Zone)
}

// Days counts the days from 1970-01-01 to the date.
func (v *Value) Days() int64 { return days(v.Year, v.Month, v.Day) }

// Seconds counts the whole seconds since midnight.
func (v *Value) Seconds() int { return v.Hour*3600 + v.Minute*60 + v.Second }

// Time returns the instant at the Value's own offset or, if it has none, in
// the given location, by the rule of OffsetIn. It ignores Zone.
func (v *Value) Time(location *time.Location) time.Time {
	wall, offset := v.Days()*secondsPerDay+int64(v.Seconds()), v.Offset
	if v.HasOffset {
		location = time.UTC
	} else {
		offset = OffsetIn(location, wall)
	}
	return time.Unix(wall-int64(offset), int64(v.Nanosecond)).In(location)
}

// OffsetIn returns a location's offset when its clocks show wall, in seconds
// since 1970. A skipped time has the offset before the change, and a repeated
// one the offset after it; time.Date promises neither.
func OffsetIn(location *time.Location, wall int64) int {
	offsetAt := func(instant int64) int {
		_, offset := time.Unix(instant, 0).In(location).Zone()
		return offset
	}
	after := offsetAt(wall + secondsPerDay)
	if offsetAt(wall-int64(after)) == after {
		return after
	}
	return offsetAt(wall - secondsPerDay)
}

// AppendISO appends the parts that the Value has, as in 2026-03-04 10:11:12.5+01:00.
// A year before 1 is written with BC at the end.
func (v *Value) AppendISO(dst []byte) []byte {
	if v.HasDate {
		dst = appendPadded(dst, max(v.Year, 1-v.Year), 4)
		dst = appendPadded(append(dst, '-'), v.Month, 2)
		dst = appendPadded(append(dst, '-'), v.Day, 2)
		if v.HasTime {
			dst = append(dst, ' ')
		}
	}
	if v.HasTime {
		dst = appendPadded(dst, v.Hour, 2)
		dst = appendPadded(append(dst, ':'), v.Minute, 2)
		dst = appendPadded(append(dst, ':'), v.Second, 2)
		if digits := v.fractionDigits(); digits > 0 {
			dst = appendFraction(append(dst, '.'), v.Nanosecond, digits)
		}
		if v.HasOffset {
			dst = appendOffset(dst, v.Offset)
		} else if v.Zone != nil {
			dst = append(append(dst, ' '), v.Zone...)
		}
	}
	if v.HasDate && v.Year < 1 {
		dst = append(dst, " BC"...)
	}
	return dst
}

// fractionDigits is Digits, or more if the fraction needs more.
func (v *Value) fractionDigits() int {
	digits := v.Digits
	for v.Nanosecond%powersOfTen[9-digits] != 0 {
		digits++
	}
	return digits
}

var powersOfTen = [...]int{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

func appendPadded(dst []byte, n, width int) []byte {
	var digits [20]byte
	i := len(digits)
	for n > 0 || len(digits)-i < width {
		i--
		digits[i] = byte('0' + n%10)
		n /= 10
	}
	return append(dst, digits[i:]...)
}

func appendFraction(dst []byte, nanosecond, digits int) []byte {
	return appendPadded(dst, nanosecond/powersOfTen[9-digits], digits)
}

func appendOffset(dst []byte, offset int) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	dst = appendPadded(append(dst, sign), offset/3600, 2)
	dst = appendPadded(append(dst, ':'), offset/60%60, 2)
	if offset%60 != 0 {
		dst = appendPadded(append(dst, ':'), offset%60, 2)
	}
	return dst
}
