package datefmt

import (
	"time"

	"loader/internal/ascii"
)

// centuryBreak is the first two-digit year of the 1900s.
const centuryBreak = 70

// match reads the text by items. If loose, a number that stands apart may lack
// its leading zero, and a name may be short or full.
func (s *scanner) match(items []item, loose bool) bool {
	s.Month, s.Day = 1, 1
	for i := range items {
		it := &items[i]
		// Where numbers touch, only their widths tell them apart.
		apart := (i == 0 || items[i-1].width == 0) && (i+1 == len(items) || items[i+1].width == 0)
		if !s.matchItem(it, loose, loose && apart) {
			return false
		}
	}
	return true
}

func (s *scanner) matchItem(it *item, loose, short bool) bool {
	switch it.field {
	case blankField:
		if loose {
			return s.blanks() || !ascii.IsDigit(s.peek(0))
		}
		return s.take(' ')
	case radixField:
		return s.take(it.text[0]) || !ascii.IsDigit(s.peek(0))
	case yearField:
		s.HasDate = true
		return s.matchYear(it, short)
	case monthField:
		if it.width > 0 {
			return s.matchNumber(&s.Month, it, short)
		}
		s.Month = s.name(monthNames, loose || it.style == fullName, loose || it.style == shortName)
		return s.Month != 0
	case dayField:
		return s.matchNumber(&s.Day, it, short)
	case dayOfYearField:
		s.byDayOfYear = true
		return s.matchNumber(&s.dayOfYear, it, short)
	case weekdayField:
		s.namedWeekday = s.name(weekdayNames, loose || it.style == fullName, loose || it.style == shortName)
		return s.namedWeekday != 0
	case hourField:
		s.HasTime = true
		return s.matchNumber(&s.Hour, it, short)
	case minuteField:
		return s.matchNumber(&s.Minute, it, short)
	case secondField:
		return s.matchNumber(&s.Second, it, short)
	case fractionField:
		s.fraction(it.width)
		return true
	case meridiemField:
		return s.takeMeridiem()
	case zoneField:
		return s.zone()
	default:
		return s.takePrefix(it.text)
	}
}

// matchYear lets RRRR have two digits and, if it stands apart, RR four, as Oracle does.
func (s *scanner) matchYear(it *item, apart bool) bool {
	wanted := it.width
	if it.style == nearYear {
		if digits := s.digitsAhead(); digits == 2 || digits == 4 && apart {
			wanted = digits
		}
	}
	var width int
	switch s.Year, width = s.number(wanted); {
	case wanted == 4:
	case it.style == nearYear:
		s.Year = nearestYear(s.Year, thisYear)
	default:
		s.Year = 1900 + centuryBreak + (s.Year+100-centuryBreak)%100
	}
	return width == wanted
}

var thisYear = time.Now().Year()

// nearestYear is Oracle's RR: from 1950 to 2049 a year of two digits lies within those, and so on for each century.
func nearestYear(year, now int) int {
	first := (now+50)/100*100 - 50
	return first + (year+50)%100
}

func (s *scanner) matchNumber(n *int, it *item, short bool) bool {
	var width int
	*n, width = s.number(it.width)
	return width == it.width || width > 0 && (short || it.style == unpadded)
}
