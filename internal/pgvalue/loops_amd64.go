package pgvalue

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"time"

	"golang.org/x/sys/cpu"
)

// loopFor returns nil if every value is left to the Encoder.
func loopFor(encoder Encoder) columnLoop {
	if !cpu.X86.HasAVX2 {
		return nil
	}
	switch e := encoder.(type) {
	case *textEncoder:
		return func(c *column) uint64 { return textLoop(c, e.limit) }
	case *integerEncoder:
		digits := map[int]int{2: 4, 4: 9, 8: 16}[e.size]
		return func(c *column) uint64 { return integerLoop(c, e.size, digits) }
	case *numericEncoder:
		if e.limited && e.scale >= 0 && e.scale <= 8 && e.wholeLimit >= 1 {
			plan := planNumerics(e)
			return func(c *column) uint64 { return numericLoop(c, plan) }
		}
	case *dateEncoder:
		if e.readsISO {
			months := monthStarts()
			return func(c *column) uint64 { return dateLoop(c, months) }
		}
	}
	return nil
}

// textLoop takes values of 1 to limit bytes.
func textLoop(c *column, limit int) (left uint64)

// integerLoop takes 1 to so many digits, with no sign, for an integer of size bytes.
func integerLoop(c *column, size, digits int) (left uint64)

// numericLoop takes values with no sign and exactly as many decimals as the scale.
func numericLoop(c *column, plan *numericPlan) (left uint64)

// dateLoop takes YYYY-MM-DD in the years that months has.
func dateLoop(c *column, months *monthTable) (left uint64)

// shuffle says where each byte of a vector is to come from.
type shuffle [16]byte

// zeroByte in a shuffle gives a zero.
const zeroByte = 0x80

// numericPlan has all that depends on a numeric's precision and scale.
type numericPlan struct {
	// spread[n-1] lays out a value with n digits before its point as four digits of base 10,000.
	spread [16]shuffle
	// forms is by which of those four are zero, with the lowest bit for the first.
	forms [16]numericForm
	// wholeDigits is the most that may stand before the point; tail counts the point and what follows.
	wholeDigits, tail int
	point             byte
}

type numericForm struct {
	// head is the length and the header; pick takes the digits from four words of 32 bits.
	head [12]byte
	size uint32
	pick shuffle
}

func planNumerics(e *numericEncoder) *numericPlan {
	wholeGroups := 4 - (e.scale+3)/4
	point := 4 * wholeGroups
	tail := e.scale + min(e.scale, 1)
	p := &numericPlan{wholeDigits: min(e.wholeLimit, point, len(shuffle{})-tail), tail: tail, point: e.point}
	for n := 1; n <= p.wholeDigits; n++ {
		for to := range p.spread[n-1] {
			switch from := to - point + n; {
			case from < 0 || to >= point+e.scale:
				p.spread[n-1][to] = zeroByte
			case to < point:
				p.spread[n-1][to] = byte(from)
			default:
				p.spread[n-1][to] = byte(from + 1)
			}
		}
	}
	for zeros := range p.forms {
		form, count, weight := &p.forms[zeros], 0, 0
		if present := uint(zeros ^ 15); present != 0 {
			first := bits.TrailingZeros(present)
			count, weight = bits.Len(present)-first, wholeGroups-1-first
			for i := range count {
				form.pick[2*i], form.pick[2*i+1] = byte(4*(first+i)+1), byte(4*(first+i))
			}
		}
		form.size = uint32(4 + numericHeader + 2*count)
		binary.BigEndian.PutUint32(form.head[:], form.size-4)
		binary.BigEndian.PutUint64(form.head[4:], header(count, weight, 0, e.scale))
	}
	return p
}

const (
	firstTableYear = 1900
	tableYears     = 256
)

// monthTable has the first day of each month, as PostgreSQL counts days.
type monthTable [12*tableYears + 1]int32

var monthStarts = sync.OnceValue(func() *monthTable {
	var months monthTable
	for i := range months {
		first := time.Date(firstTableYear, time.Month(1+i), 1, 0, 0, 0, 0, time.UTC)
		months[i] = int32(first.Unix()/secondsPerDay - epochDays)
	}
	return &months
})
