package datefmt

import "strings"

// Problem is the reason why a text was not read. Parser.Explain words it.
type Problem uint8

// The Problems. OK means none.
const (
	OK           Problem = iota
	Unreadable           // no known spelling
	Mismatch             // does not fit the format
	Ambiguous            // day and month could be swapped
	ShortYear            // a year without its century
	Relative             // now, today and the like
	NoSuchDate           // 30 February
	NoSuchTime           // 25:00
	NoSuchOffset         // +16:00
	SignedZone           // UTC+3, which is east to some and west to others
	WrongWeekday         // the weekday contradicts the date
	ZeroDate             // 0000-00-00
	TwoReadings          // formats that disagree
	CountOrDate          // 20260304 by the format epoch
)

// Code returns the standard SQLSTATE for the Problem.
func (p Problem) Code() string {
	switch p {
	case NoSuchDate, NoSuchTime, ZeroDate:
		return "22008"
	case NoSuchOffset:
		return "22009"
	default:
		return "22007"
	}
}

// Explain gives the cause of a Problem and what to do about it, as the rest of
// a sentence that begins with the value.
func (p *Parser) Explain(problem Problem) string {
	byFormat, remedy := "", "set DateFormat if the year is not first"
	if p.source != "" {
		byFormat, remedy = " by the format '"+strings.ReplaceAll(p.source, separator, "' or '")+"'", "correct the format"
	}
	switch problem {
	case Mismatch:
		return "cannot be read" + byFormat + "; correct the value or the format"
	case Ambiguous:
		return "could have the day or the month first; set DateFormat to a format such as 'DD/MM/YYYY' or 'MM/DD/YYYY', or declare the column as VARDATE"
	case ShortYear:
		return "has no four-digit year; set DateFormat to a format such as 'DD/MM/YY', or declare the column as VARDATE"
	case Relative:
		return "depends on when it is loaded, so a restart would change it; write out the date or time"
	case NoSuchDate:
		return "is not a day of the calendar" + byFormat + "; correct the value, or " + remedy
	case NoSuchTime:
		return "is not a time of day" + byFormat + "; correct the hour, minute or second"
	case NoSuchOffset:
		return "has an impossible zone offset; write one between -15:59 and +15:59"
	case SignedZone:
		return "has a zone that means east of Greenwich to some programs and west to others; write the offset alone, as in +03:00"
	case ZeroDate:
		return "is MySQL's zero date, which is no day of the calendar; to load it as NULL, give it as a NullValue"
	case TwoReadings:
		return "has more than one meaning" + byFormat + "; leave out one of them, or declare the column as VARDATE with its own"
	case CountOrDate:
		return "could be a date with its year first, or a count since 1970; declare the column as VARDATE with its own format"
	case WrongWeekday:
		return "names a weekday on which that date does not fall; correct one of them"
	default:
		return "is not a date or time in a known spelling; write it as in 2026-03-04 10:11:12, set DateFormat, or declare the column as VARDATE"
	}
}
