package datefmt

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A reading expects either want, in ISO form, or a Problem.
type reading struct {
	format, text string
	want         any
}

var withoutFormat = []reading{
	{"", "2026-03-04", "2026-03-04"},
	{"", " 2026/3/4\t", "2026-03-04"},
	{"", "2026.03.04", "2026-03-04"},
	{"", "20260304", "2026-03-04"},
	{"", "2026-063", "2026-03-04"},
	{"", "2026-Mar-04", "2026-03-04"},
	{"", "4 Mar 2026", "2026-03-04"},
	{"", "04-MAR-2026", "2026-03-04"},
	{"", "4. sept. 2026", "2026-09-04"},
	{"", "4th of March, 2026", "2026-03-04"},
	{"", "Wednesday, March 4th, 2026 at 1 PM", "2026-03-04 13:00:00"},
	{"", "Tues 3 March 2026", "2026-03-03"},
	{"", "25/03/2026", "2026-03-25"},
	{"", "3/25/2026 12:05\u202fAM", "2026-03-25 00:05:00"},
	{"", "03.03.2026", "2026-03-03"},
	{"", "0044-03-15 BC", "0044-03-15 BC"},
	{"", "2026-03-04T10:11:12.50Z", "2026-03-04 10:11:12.50+00:00"},
	{"", "2026-03-04 10:11:12,5-0330", "2026-03-04 10:11:12.5-03:30"},
	{"", "2026-03-04 10:11:12 +0100 CET", "2026-03-04 10:11:12+01:00"},
	{"", "2026-03-04 10:11 Europe/Oslo", "2026-03-04 10:11:00 Europe/Oslo"},
	{"", "2026-03-04-10.11.12.123456", "2026-03-04 10:11:12.123456"},
	{"", "20260304T101112Z", "2026-03-04 10:11:12+00:00"},
	{"", "20260304101112", "2026-03-04 10:11:12"},
	{"", "04MAR2026:10:11:12", "2026-03-04 10:11:12"},
	{"", "04/Mar/2026:10:11:12 +0000", "2026-03-04 10:11:12+00:00"},
	{"", "Wed, 04 Mar 2026 10:11:12 GMT", "2026-03-04 10:11:12+00:00"},
	{"", "Wed Mar  4 10:11:12 EST 2026", "2026-03-04 10:11:12 EST"},
	{"", "Mar  4 2026 12:11PM", "2026-03-04 12:11:00"},
	{"", "24:00", "24:00:00"},
	{"", "1:02:03.5 p.m. +05:30", "13:02:03.5+05:30"},
	{"", "03/04/2026", Ambiguous},
	{"", "03.04.2026 10:11", Ambiguous},
	{"", "3-4-2026", Ambiguous},
	{"", "25/03/26", ShortYear},
	{"", "26-03-04", ShortYear},
	{"", "04-MAR-26", ShortYear},
	{"", "10.11.12", ShortYear},
	{"", "260304", ShortYear},
	{"", "03042026", NoSuchDate},
	{"", "2026-25-03", NoSuchDate},
	{"", "2100-02-29", NoSuchDate},
	{"", "2026-366", NoSuchDate},
	{"", "0000-01-01", NoSuchDate},
	{"", "24:00:01", NoSuchTime},
	{"", "2026-03-04 13:00 PM", NoSuchTime},
	{"", "2026-03-04 10:00+16", NoSuchOffset},
	{"", "2026-03-04 10:00 UTC+3", SignedZone},
	{"", "Mon 4 Mar 2026", WrongWeekday},
	{"", "Tomorrow 10:00", Relative},
	{"", "2026-03-04 10:00 epoch", Unreadable},
	{"", "2026-03-04-05:00", Unreadable},
	{"", "March 2026", Unreadable},
	{"", "2026-03", Unreadable},
	{"", "2026", Unreadable},
	{"", "", Unreadable},
}

var lenient = []reading{
	{"DD/MM/YYYY", "03/04/2026", "2026-04-03"},
	{"DD/MM/YYYY", "3/4/2026 10:11:12", "2026-04-03 10:11:12"},
	{"DD/MM/YYYY", "2026-03-04", "2026-03-04"},
	{"DD/MM/YYYY", "25.03.2026", "2026-03-25"},
	{"DD/MM/YYYY", "10:11", "10:11:00"},
	{"MM/DD/YYYY HH:MI:SS", "03/04/2026", "2026-03-04"},
	{"MM/DD/YYYY HH:MI:SS", "03/04/2026 1:02 PM", "2026-03-04 13:02:00"},
	{"DD-MON-YY", "4-march-69", "2069-03-04"},
	{"DD-MON-YY", "04-MAR-2026", "2026-03-04"},
	{"YY-MM-DD", "2026-03-04", "2026-03-04"},
	{"YYYY-DD-MM", "2026-03-04 10:11", "2026-04-03 10:11:00"},
	{"DD/MM/YYYY", "03/25/2026", NoSuchDate},
	{"DD/MM/YYYY", "03-25-2026", Mismatch},
	{"DD/MM/YYYY", "03.04.2026", Mismatch},
	{"DD/MM/YYYY", "03/04/26", Mismatch},
	{"DD/MM/YY", "03/04/2026", Mismatch},
	{"DDMMYYYY", "1122026", Mismatch},
	{"DD/MM/YY HH", "03/04/2015", Mismatch},
	{"YYYYDDMM", "2026-03-04", "2026-03-04"},
}

var strict = []reading{
	{"yyyy-mm-dd", " 2026-03-04 ", "2026-03-04"},
	{"Y4/M3/DD", "2026/MAR/04", "2026-03-04"},
	{"E4,BMMMMBDD,BYYYY", "Wednesday, March 04, 2026", "2026-03-04"},
	{"YYDDD", "70063", "1970-03-04"},
	{"YYYYMM", "202603", "2026-03-01"},
	{"M/D/YYYY", "3/14/2026", "2026-03-14"},
	{"YYYY-MM-DDbHH:MI:SSDS(F)Z", "2026-03-04 10:11:12.123-08:00", "2026-03-04 10:11:12.123-08:00"},
	{"YYYY-MM-DDBHH:MI:SS.S(6)", "2026-03-04 10:11:12", "2026-03-04 10:11:12"},
	{"YYYYMMDDHHMISSS(3)", "20260304101112123", "2026-03-04 10:11:12.123"},
	{"yyyy-MM-dd'T'HH:mm:ss.SSS", "2026-03-04T10:11:12.123", "2026-03-04 10:11:12.123"},
	{"YYYY-MM-DDTHH24:MI:SS.US", "2026-03-04T10:11:12.5", "2026-03-04 10:11:12.5"},
	{"DD.MM.YYYY \"um\" HH12:MI AM", "04.03.2026 um 12:11 AM", "2026-03-04 00:11:00"},
	{"YYYY年MM月DD日", "2026年03月04日", "2026-03-04"},
	{"HH:MI:SSBT", "10:11:12 PM", "22:11:12"},
	{"DD/MM/YYYY", "2026-03-04", Mismatch},
	{"DD/MM/YYYY", "3/4/2026", Mismatch},
	{"DD/MM/YYYY", "03/04/2026 10:11", Mismatch},
	{"HH:MI:SS.S(2)", "10:11:12.123", Mismatch},
	{"DD/MM/YYYY", "31/04/2026", NoSuchDate},
}

func checkReadings(t *testing.T, readings []reading, exact bool) {
	for _, r := range readings {
		p, err := NewParser(r.format, exact)
		if err != nil {
			t.Errorf("%q: %v", r.format, err)
			continue
		}
		text := []byte(r.text)
		v, problem := p.Parse(text)
		var got any = problem
		if problem == OK {
			got = string(v.AppendISO(nil))
		}
		if got != r.want {
			t.Errorf("%q by %q = %v, want %v", r.text, r.format, got, r.want)
		}
		if n := testing.AllocsPerRun(5, func() { p.Parse(text) }); n > 0 {
			t.Errorf("%q by %q: %v allocations", r.text, r.format, n)
		}
	}
}

func TestWithoutFormat(t *testing.T) { checkReadings(t, withoutFormat, false) }
func TestLenientFormat(t *testing.T) { checkReadings(t, lenient, false) }
func TestStrictFormat(t *testing.T)  { checkReadings(t, strict, true) }

func TestAsProgramsPrintThem(t *testing.T) {
	checkReadings(t, []reading{
		{"", "Wed Mar 04 2026 10:11:12 GMT+0100 (Central European Standard Time)", "2026-03-04 10:11:12+01:00"},
		{"", "Wed Mar 04 2026 10:11:12 GMT-0700", "2026-03-04 10:11:12-07:00"},
		{"", "Wed Mar 04 10:11:12 GMT+05:30 2026", "2026-03-04 10:11:12+05:30"},
		{"", "2026-03-04T10:11:12.5+01:00[Europe/Oslo]", "2026-03-04 10:11:12.5+01:00"},
		{"", "Mar 4, 2026, 10:11:12 PM", "2026-03-04 22:11:12"},
		{"", "2026-03-04 10:11:12:050", "2026-03-04 10:11:12.050"},
		{"", "Mar  4 2026  3:11:12:123PM", "2026-03-04 15:11:12.123"},
		{"", "2026-03-04 10:11:12.1234567 +01:00", "2026-03-04 10:11:12.1234567+01:00"},
		{"", "2026-03-04 10:11:12:5", Unreadable},
		{"", "2026-03-04 10:11:12 (CET)", Unreadable},
		{"", "2026-03-04 10:11:12 GMT+01:00", SignedZone},
		{"", "Wed Mar 04 2026 10:11:12 GMT+1", SignedZone},
		{"", "0000-00-00", ZeroDate},
		{"", "00:00:00.000", "00:00:00.000"},
		{"DD/MM/YYYY", "0000-00-00 00:00:00", ZeroDate},
	}, false)
}

func TestCounts(t *testing.T) {
	checkReadings(t, []reading{
		{"epoch", "1772619072", "2026-03-04 10:11:12+00:00"},
		{"EPOCH", "-0.25", "1969-12-31 23:59:59.75+00:00"},
		{"epoch-ms", "1772619072123.5", "2026-03-04 10:11:12.1235+00:00"},
		{"epoch-us", "1772619072000001", "2026-03-04 10:11:12.000001+00:00"},
		{"epoch", "1772619072123", NoSuchDate},
		{"epoch", "99999999999999999999999", NoSuchDate},
		{"epoch", "1.7e9", Mismatch},
		{"epoch", "20260304", CountOrDate},
		{"epoch-ms", "20260304101112", CountOrDate},
		{"epoch", "20217600", "1970-08-23 00:00:00+00:00"},
		{"epoch", "2026-03-04", "2026-03-04"},
		{"excel", "46085", "2026-03-04"},
		{"excel", "46085,75", "2026-03-04 18:00:00"},
		{"excel", "46085.42444", "2026-03-04 10:11:12"},
		{"excel", "46085.424450231", "2026-03-04 10:11:12.5"},
		{"excel", "46085.999999999", "2026-03-05 00:00:00"},
		{"excel", "0.5", "12:00:00"},
		{"excel", "1", "1900-01-01"},
		{"excel", "60", NoSuchDate},
		{"excel", "61", "1900-03-01"},
		{"excel", "46,085", Mismatch},
		{"excel", "20260304", NoSuchDate},
	}, false)
}

func TestSeveralFormats(t *testing.T) {
	unlike, rivals := Join([]string{"DD/MM/YYYY", "DD-MON-YY", "epoch"}), Join([]string{"DD/MM/YYYY", "MM/DD/YYYY"})
	checkReadings(t, []reading{
		{unlike, "03/04/2026 10:11", "2026-04-03 10:11:00"},
		{unlike, "05-APR-26", "2026-04-05"},
		{unlike, "86400", "1970-01-02 00:00:00+00:00"},
		{unlike, "2026-03-04", "2026-03-04"},
		{unlike, "03.04.2026", Mismatch},
		{rivals, "03/25/2026", "2026-03-25"},
		{rivals, "25/03/2026", "2026-03-25"},
		{rivals, "03/03/2026", "2026-03-03"},
		{rivals, "03/04/2026", TwoReadings},
		{rivals, "30/02/2026", NoSuchDate},
	}, false)
}

func TestOraclesCenturies(t *testing.T) {
	defer func(year int) { thisYear = year }(thisYear)
	thisYear = 2049
	checkReadings(t, []reading{
		{"DD-MON-RR", "04-MAR-49", "2049-03-04"},
		{"DD-MON-RR", "04-MAR-50", "1950-03-04"},
		{"DD-MON-RR", "04-MAR-1949", "1949-03-04"},
		{"DD-MON-RRRR", "04-MAR-69", "1969-03-04"},
		{"DD/MM/RRRR", "04/03/2069", "2069-03-04"},
		{"RRMMDD", "550304", "1955-03-04"},
		{"DD-MON-YY", "04-MAR-69", "2069-03-04"},
	}, false)
	thisYear = 2050
	checkReadings(t, []reading{{"DD-MON-RR", "04-MAR-49", "2149-03-04"}, {"DD-MON-RR", "04-MAR-50", "2050-03-04"}}, true)
}

func TestBadFormats(t *testing.T) {
	for format, says := range map[string]string{
		"DD/MM/YYYY QQ":          `from "QQ" on`,
		"YYYY 'open":             "cannot be read",
		"YYYY-MM-MM":             "twice",
		"--":                     "no part",
		"DD/MM":                  "no year",
		"YYYY-MI-DD":             "no month",
		"YYYY-MM-DDD":            "day of the year",
		"MI:SS":                  "no hour",
		"HH12:MI":                "add AM",
		strings.Repeat("-", 999): "limit",
	} {
		if _, err := NewParser(format, false); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", format, err, says)
		}
	}
}

func TestAppend(t *testing.T) {
	v, _ := new(Parser).Date([]byte("2026-03-04 00:05:06.789-03:30"))
	for format, want := range map[string]string{
		"YY/MM/DD":                 "26/03/04",
		"E3,BM4BD":                 "Wed, March 4",
		"DD-MON-YYYY day":          "04-MAR-2026 wednesday",
		"YYYYDDD":                  "2026063",
		"HH:MI:SSDS(F)Z":           "00:05:06.789-03:30",
		"HH:MI:SS.S(2)BT":          "12:05:06.78 AM",
		"HH24:MI:SS.S(0)":          "00:05:06",
		"HH12:MI:SS.US a.m. 'now'": "12:05:06.789000 a.m. now",
	} {
		if f, err := Compile(format); err != nil {
			t.Errorf("%q: %v", format, err)
		} else if got := string(f.Append(nil, v)); got != want {
			t.Errorf("%q gave %q, want %q", format, got, want)
		}
	}
}

func TestAgreesWithPackageTime(t *testing.T) {
	layouts := [][2]string{
		{"YYYY-MM-DDTHH:MI:SS.S(9)Z", "2006-01-02T15:04:05.000000000-07:00"},
		{"E3,BDDBM3BY4BHH:MI:SS.S(9)BTBZ", "Mon, 02 Jan 2006 03:04:05.000000000 PM -07:00"},
		{"YYYY-DDD HH24:MI:SS.FF9OF", "2006-002 15:04:05.000000000-07:00"},
	}
	rapid.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", rapid.IntRange(-48, 56).Draw(t, "quarters")*900)
		want := time.Unix(rapid.Int64Range(-62e9, 253e9).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).In(zone)
		for _, layout := range layouts {
			text := want.Format(layout[1])
			byFormat, err := NewParser(layout[0], true)
			if err != nil {
				t.Fatal(err)
			}
			for _, p := range []*Parser{byFormat, {}} {
				v, problem := p.Date([]byte(text))
				if again := byFormat.Format().Append(nil, v); problem != OK || !v.Time(nil).Equal(want) || string(again) != text {
					t.Fatalf("%q read as %+v, %d and written as %q", text, v, problem, again)
				}
			}
		}
		days, ok := ISODays([]byte(want.Format(time.DateOnly)))
		if v := FromDays(days); !ok || string(v.AppendISO(nil)) != want.Format(time.DateOnly) {
			t.Fatalf("%v is day %d, %v", want, days, ok)
		}
	})
}

func TestISODaysChecksEveryByte(t *testing.T) {
	for i := range len(time.DateOnly) {
		for c := range 256 {
			text := []byte("2024-02-19")
			text[i] = byte(c)
			want, err := time.Parse(time.DateOnly, string(text))
			if days, ok := ISODays(text); ok != (err == nil) || ok && days*secondsPerDay != want.Unix() {
				t.Errorf("%q = %d, %v", text, days, ok)
			}
		}
	}
}

func TestISOStampAgreesWithParser(t *testing.T) {
	for _, sample := range []string{"2024-02-19 10:11:12", "2024-02-19T20:11:12.1Z", "2024-02-19 10:11:12+01", "2024-02-19 10:11:12.123456-11:30"} {
		for i := range len(sample) {
			for c := range 256 {
				text := []byte(sample)
				text[i] = byte(c)
				got, ok := ISOStamp(text)
				v, problem := new(Parser).Date(text)
				var want Stamp
				if problem == OK {
					want = Stamp{v.Days()*secondsPerDay + int64(v.Seconds()), v.Nanosecond / 1000, v.Offset, v.HasOffset}
				}
				if ok && (problem != OK || got != want) || !ok && string(text) == sample {
					t.Errorf("%q = %+v, %v; want %+v, %d", text, got, ok, want, problem)
				}
			}
		}
	}
}

func TestFixedDaysAgreesWithDate(t *testing.T) {
	for format, sample := range map[string]string{"DD/MM/YYYY": "19/02/2024", "MMDDYYYY": "02192024", "YYYYBM.D": "2024 12.19"} {
		p, err := NewParser(format, true)
		if err != nil {
			t.Fatal(err)
		}
		for i := range len(sample) {
			for c := range 256 {
				text := []byte(sample)
				text[i] = byte(c)
				got, ok := p.FixedDays(text)
				if v, problem := p.Date(text); ok && (problem != OK || got != v.Days()) || !ok && string(text) == sample {
					t.Errorf("%q by %q = %d, %v; Date gives %+v, %d", text, format, got, ok, v, problem)
				}
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, readings := range [][]reading{withoutFormat, lenient, strict} {
		for _, r := range readings {
			f.Add(r.format, r.text, false)
		}
	}
	f.Fuzz(func(t *testing.T, format, text string, exact bool) {
		p, err := NewParser(format, exact)
		if err != nil {
			return
		}
		v, problem := p.Parse([]byte(text))
		if problem != OK {
			return
		}
		if p.Format() != nil {
			p.Format().Append(nil, v)
		}
		iso := v.AppendISO(nil)
		if again, problem := new(Parser).Parse(iso); problem != OK || string(again.AppendISO(nil)) != string(iso) {
			t.Fatalf("%q by %q is %s, which reads as %+v, %d", text, format, iso, again, problem)
		}
	})
}
