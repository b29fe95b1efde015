package sqltext

import (
	"regexp"
	"strconv"
	"strings"

	"loader/internal/ascii"
)

// layout is a Teradata date or time format in PostgreSQL's terms.
type layout struct {
	// pattern is for to_char and to_date; shape is a regular expression for the text.
	pattern, shape              string
	date, time, zone, shortYear bool
}

func (l layout) typeName() string {
	switch {
	case !l.time:
		return "DATE"
	case !l.date:
		return "TIME"
	case l.zone:
		return "TIMESTAMP WITH TIME ZONE"
	}
	return "TIMESTAMP"
}

func (l layout) fits(text string) bool {
	return regexp.MustCompile("^" + l.shape + "$").MatchString(text)
}

// layoutParts has each spelling before any that it starts with.
var layoutParts = []struct {
	teradata string
	layout
}{
	{"yyyy", layout{pattern: "YYYY", shape: "[0-9]{4}", date: true}},
	{"yy", layout{pattern: "YY", shape: "[0-9]{2}", date: true, shortYear: true}},
	{"mmmm", layout{pattern: "FMMonth", shape: "[A-Za-z]+", date: true}},
	{"mmm", layout{pattern: "Mon", shape: "[A-Za-z]{3}", date: true}},
	{"mm", layout{pattern: "MM", shape: "[0-9]{2}", date: true}},
	{"ddd", layout{pattern: "DDD", shape: "[0-9]{3}", date: true}},
	{"dd", layout{pattern: "DD", shape: "[0-9]{2}", date: true}},
	{"eeee", layout{pattern: "FMDay", shape: "[A-Za-z]+", date: true}},
	{"eee", layout{pattern: "Dy", shape: "[A-Za-z]{3}", date: true}},
	{"hh", layout{pattern: "HH24", shape: "[0-9]{2}", time: true}},
	{"mi", layout{pattern: "MI", shape: "[0-9]{2}", time: true}},
	{"ss", layout{pattern: "SS", shape: "[0-9]{2}", time: true}},
	{"s(1)", layout{pattern: "FF1", shape: "[0-9]"}},
	{"s(2)", layout{pattern: "FF2", shape: "[0-9]{1,2}"}},
	{"s(3)", layout{pattern: "FF3", shape: "[0-9]{1,3}"}},
	{"s(4)", layout{pattern: "FF4", shape: "[0-9]{1,4}"}},
	{"s(5)", layout{pattern: "FF5", shape: "[0-9]{1,5}"}},
	{"s(6)", layout{pattern: "FF6", shape: "[0-9]{1,6}"}},
	{"t", layout{pattern: "AM", shape: "[AaPp][Mm]"}},
	{"z", layout{pattern: "TZH:TZM", shape: "[-+][0-9]{2}:[0-9]{2}", zone: true}},
	{"d", layout{pattern: ".", shape: "[.]"}},
	{".", layout{pattern: ".", shape: "[.]"}},
	{"b", layout{pattern: " ", shape: " "}},
	{"h", layout{pattern: `"h"`, shape: "h"}},
	{"m", layout{pattern: `"m"`, shape: "m"}},
	{"s", layout{pattern: `"s"`, shape: "s"}},
}

var layoutSynonyms = strings.NewReplacer("y4", "yyyy", "m4", "mmmm", "m3", "mmm", "d3", "ddd", "e4", "eeee", "e3", "eee",
	"s(f)", "s(6)", ".s(0)", "", "ds(0)", "")

// maxFormat is well past the longest FORMAT that Teradata takes.
const maxFormat = 100

func readLayout(format string) (layout, bool) {
	var l layout
	if len(format) > maxFormat {
		return l, false
	}
	for rest := layoutSynonyms.Replace(fold(format)); rest != ""; {
		part, n := layoutPart(rest)
		if n == 0 {
			return l, false
		}
		l = layout{
			l.pattern + part.pattern, l.shape + part.shape,
			l.date || part.date, l.time || part.time, l.zone || part.zone, l.shortYear || part.shortYear,
		}
		rest = rest[n:]
	}
	if strings.Contains(l.pattern, "AM") {
		l.pattern = strings.ReplaceAll(l.pattern, "HH24", "HH12")
	}
	return l, l.date || l.time
}

func layoutPart(format string) (part layout, length int) {
	for _, p := range layoutParts {
		if strings.HasPrefix(format, p.teradata) {
			return p.layout, len(p.teradata)
		}
	}
	if strings.IndexByte(" /-:,'_", format[0]) >= 0 {
		return layout{pattern: format[:1], shape: format[:1]}, 1
	}
	return layout{}, 0
}

// fractionDigits is the most digits of a second that a Teradata format can read.
func fractionDigits(format string) int {
	_, rest, found := strings.Cut(fold(format), "s(")
	switch {
	case !found:
		return 0
	case ascii.IsDigit(byteAt(rest, 0)):
		return int(rest[0] - '0')
	}
	return allFractionDigits
}

const allFractionDigits = 6

var (
	repeated = regexp.MustCompile(`.\((\d\d?|i)\)`)
	// numberFormat has the sign, the digits that may be blank, those that may not, and the fraction.
	numberFormat = regexp.MustCompile(`^([-+]?)([-+z,g]*)([9,g]*)(?:[.d]([9z]+))?$`)
)

// numberPattern turns a format such as -(9)9.99 into to_char's. padded means that Teradata would write leading blanks.
func numberPattern(format string) (pattern string, padded, ok bool) {
	if len(format) > maxFormat {
		return "", false, false
	}
	const mostDigits = 38
	expanded := repeated.ReplaceAllStringFunc(fold(format), func(s string) string {
		n, err := strconv.Atoi(s[2 : len(s)-1])
		if err != nil { // (I): as many as the type has
			n = mostDigits
		}
		return strings.Repeat(s[:1], n)
	})
	m := numberFormat.FindStringSubmatch(expanded)
	if m == nil || m[2]+m[3] == "" || strings.Contains(fold(format), "9(i)") {
		return "", false, false
	}
	pattern = "FM"
	if m[1] == "+" {
		pattern += "S"
	}
	pattern += strings.NewReplacer("-", "9", "+", "9", "z", "9", "9", "0", "g", ",").Replace(m[2] + m[3])
	if m[4] != "" {
		pattern += "." + strings.Repeat("0", len(m[4]))
	}
	return pattern, m[1] == "-" || m[2] != "", true
}
