package pgvalue

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/record"
)

func plain(oid uint32) Type          { return Type{OID: oid, Modifier: -1} }
func sized(oid uint32, n int32) Type { return Type{OID: oid, Modifier: n + modifierBase} }

var (
	int4Type      = plain(pgtype.Int4OID)
	floatType     = plain(pgtype.Float8OID)
	numericType   = plain(pgtype.NumericOID)
	priceType     = sized(pgtype.NumericOID, 15<<16|2)
	dateType      = plain(pgtype.DateOID)
	timeType      = plain(pgtype.TimeOID)
	timestampType = plain(pgtype.TimestampOID)
	instantType   = plain(pgtype.TimestamptzOID)
	moneyType     = plain(MoneyOID)
	datesType     = Type{OID: pgtype.DateArrayOID, Name: "_date", Modifier: -1, Element: &dateType}
	byteaType     = plain(pgtype.ByteaOID)
	byteasType    = Type{OID: pgtype.ByteaArrayOID, Name: "_bytea", Modifier: -1, Element: &byteaType}
	moodType      = Type{OID: 70000, Name: "mood", Modifier: -1, Labels: []string{"happy", "sad"}}
	citextType    = Type{OID: 70001, Name: "citext", Modifier: -1}

	comma    = record.Spelling{DecimalMark: ','}
	point    = record.Spelling{DecimalMark: '.'}
	dayFirst = record.Spelling{DateFormat: "DD/MM/YYYY"}
	exactly  = record.Spelling{DateFormat: "DD/MM/YYYY", StrictDate: true}
	berlin   = record.Spelling{TimeZone: "Europe/Berlin"}
	doubting = record.Spelling{PointMayGroup: true}
	none     = record.Spelling{}
)

// sound values, with the Text that each becomes.
var sound = []struct {
	typ        Type
	spelling   record.Spelling
	text, want string
}{
	{int4Type, none, " +12 ", "12"},
	{int4Type, comma, "1.500", "1500"},
	{int4Type, point, "-1,500,000", "-1500000"},
	{int4Type, none, "-12.0", "-12"},
	{int4Type, none, "1e+06", "1000000"},
	{int4Type, doubting, "3-", "-3"},
	{priceType, none, "(7.25)", "-7.25"},
	{floatType, comma, "8,00-", "-8.00"},
	{byteaType, none, "0XdeAD", `\xdead`},
	{byteaType, record.Spelling{Binary: record.BinaryHex}, "0A1B", `\x0a1b`},
	{byteaType, record.Spelling{Binary: record.BinaryHex}, "0x0A", `\x0a`},
	{byteaType, record.Spelling{Binary: record.BinaryBase64}, "AAEC\n/w==", `\x000102ff`},
	{byteaType, record.Spelling{Binary: record.BinaryBase64}, "0x_-", `\xd31ffe`},
	{byteaType, record.Spelling{Binary: record.BinaryRaw}, `\x41`, `\x5c783431`},
	{byteaType, record.Spelling{Binary: record.BinaryEscape}, `a\000`, `\x6100`},
	{byteasType, none, "{0x0A,NULL}", `{"\\x0a",NULL}`},
	{instantType, record.Spelling{DateFormat: "epoch", TimeZone: "Asia/Tokyo"}, "86400", "1970-01-02 00:00:00+00:00"},
	{priceType, comma, "1,5", "1.5"},
	{priceType, comma, "1.234,567", "1234.567"},
	{numericType, none, "123456789012345678901234567890.5e-3", "123456789012345678901234567890.5e-3"},
	{floatType, comma, "1 234,5E3", "1234.5e3"},
	{dateType, none, "2026-03-04", "2026-03-04"},
	{dateType, none, "25/03/2026", "2026-03-25"},
	{dateType, none, "2026-03-04 23:59:59-08", "2026-03-04"},
	{dateType, none, "+Infinity", "infinity"},
	{dateType, dayFirst, "3/4/2026", "2026-04-03"},
	{dateType, dayFirst, "2026-03-04", "2026-03-04"},
	{dateType, exactly, "03/04/2026", "2026-04-03"},
	{dateType, record.Spelling{DateFormat: "YYYY-DD-MM"}, "2026-03-04", "2026-04-03"},
	{timestampType, dayFirst, "03/04/2026 10:11:12", "2026-04-03 10:11:12"},
	{timeType, dayFirst, "10:11 pm", "22:11:00"},
	{instantType, berlin, "2026-03-29 02:30", "2026-03-29 02:30:00+01:00"},
	{instantType, berlin, "2026-10-25 02:30", "2026-10-25 02:30:00+01:00"},
	{instantType, berlin, "2026-07-01", "2026-07-01 00:00:00+02:00"},
	{sized(pgtype.VarcharOID, 2), none, "é語  ", "é語"},
	{moodType, none, "sad", "sad"},
	{citextType, none, "Abc", "Abc"},
	{plain(pgtype.BoolOID), none, "Yes", "Yes"},
	{plain(pgtype.ByteaOID), none, `\x00ff`, `\x00ff`},
	{plain(pgtype.UUIDOID), none, "a0eebc999c0b4ef8bb6d6bb9bd380a11", "a0eebc999c0b4ef8bb6d6bb9bd380a11"},
	{moneyType, none, "-$1,234.50", "-$1234.50"},
	{moneyType, comma, "1,5", "1.5"},
	{Type{OID: MoneyOID, MoneyComma: true}, none, "1234.50", "1234,50"},
	{Type{OID: MoneyOID, MoneyComma: true}, comma, "1.234,50 €", "1234,50 €"},
	{datesType, dayFirst, "{3/4/2026,NULL}", `{"2026-04-03",NULL}`},
}

func TestSpellings(t *testing.T) {
	for _, c := range sound {
		e, iso := mustNew(t, c.typ, c.spelling), mustNew(t, c.typ, none)
		if got, fault := call(t, e.Text, c.text); fault != nil || string(got) != c.want {
			t.Errorf("Text(%q) = %q, %v; want %q", c.text, got, fault, c.want)
		}
		got, fault := call(t, e.Binary, c.text)
		want, _ := call(t, iso.Binary, c.want)
		if !bytes.Equal(got, want) || (fault != nil) != (e.Wire() == 0) {
			t.Errorf("Binary(%q) = %x, %v; want %x", c.text, got, fault, want)
		}
	}
}

func TestSoundValuesDoNotAllocate(t *testing.T) {
	dst := make([]byte, 0, 256)
	for _, c := range sound {
		e, text := mustNew(t, c.typ, c.spelling), []byte(c.text)
		if n := testing.AllocsPerRun(10, func() { e.Binary(dst, text); e.Text(dst, text); e.Key(dst, text) }); n > 0 {
			t.Errorf("%q: %v allocations", c.text, n)
		}
	}
}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		typ              Type
		spelling         record.Spelling
		text, code, says string
	}{
		{int4Type, none, "1,500", "22P02", "DecimalMark"},
		{int4Type, none, "2.5", "22P02", "whole number"},
		{plain(pgtype.Int8OID), none, "2.34567E+11", "22P02", "spreadsheet"},
		{int4Type, none, "3e9", "22003", "out of range"},
		{int4Type, doubting, "1.000", "22P02", "DecimalMark"},
		{priceType, doubting, "(1.500)", "22P02", "DecimalMark"},
		{byteaType, none, "0A1B", "22P02", "BinaryFormat"},
		{byteaType, none, `a\000`, "22P02", "BinaryFormat"},
		{byteaType, record.Spelling{Binary: record.BinaryHex}, "0A1", "22023", "pairs"},
		{byteaType, record.Spelling{Binary: record.BinaryBase64}, "A", "22023", "base64"},
		{byteasType, none, "{AAEC}", "22P02", "BinaryFormat"},
		{dateType, none, "0000-00-00", "22008", "zero date"},
		{int4Type, none, "12x", "22P02", `"12x" is not a number of type integer`},
		{int4Type, none, "3000000000", "22003", "-2147483648 to 2147483647"},
		{priceType, none, "1,5", "22P02", "DecimalMark"},
		{priceType, comma, "1.5", "22P02", "DecimalMark ','"},
		{priceType, comma, "1_0.5", "22P02", "not a number"},
		{priceType, none, "9999999999999.995", "22003", "numeric(15,2)"},
		{numericType, none, "1e131072", "22003", "more digits"},
		{numericType, none, "1e-16384", "22003", "more digits"},
		{floatType, point, "1,5", "22P02", "DecimalMark '.'"},
		{moneyType, none, "1,5", "22P02", "DecimalMark"},
		{moneyType, none, "$1,5", "22P02", "DecimalMark"},
		{dateType, none, "03/04/2026", "22007", "set DateFormat"},
		{timestampType, none, "03.04.2026 10:00", "22007", "VARDATE"},
		{dateType, none, "04-MAR-26", "22007", "four-digit year"},
		{dateType, none, "today", "22007", "restart"},
		{timeType, none, "now", "22007", "restart"},
		{dateType, none, "2026-02-30", "22008", "calendar"},
		{dateType, exactly, "2026-03-04", "22007", "'DD/MM/YYYY'"},
		{dateType, exactly, "infinity", "22007", "'DD/MM/YYYY'"},
		{datesType, none, "{2026-03-04,03/04/2026}", "22007", `"03/04/2026" could have`},
		{datesType, none, `{"2026-03-04}`, "22P02", "not closed"},
		{datesType, none, "03/04/2026{}", "22P02", "not an array"},
		{plain(pgtype.TstzrangeOID), none, "[now,)", "22007", "restart"},
		{plain(pgtype.DaterangeOID), none, "[03/04/2026,)", "22007", "DateFormat"},
		{moodType, none, "hapy", "22P02", "did you mean happy?"},
		{sized(pgtype.BPCharOID, 2), none, "a\x1b\n", "22001", `"a\x1b\n" has 3 characters`},
		{sized(pgtype.VarcharOID, 2), none, "a" + strings.Repeat("é", 500), "22001", `é"... has 501 characters`},
		{plain(pgtype.JSONOID), none, "{a}", "22P02", "invalid character 'a'"},
	} {
		_, fault := call(t, mustNew(t, c.typ, c.spelling).Binary, c.text)
		if fault == nil || fault.Code != c.code || !strings.Contains(fault.Message, c.says) {
			t.Errorf("%q: got %v, want %s with %q", c.text, fault, c.code, c.says)
		}
	}
}

func TestUndecided(t *testing.T) {
	for _, c := range []struct {
		typ        Type
		zone, text string
	}{
		{int4Type, "", "1_000"},
		{int4Type, "", "0x1F"},
		{numericType, "", "1_000.5"},
		{numericType, "", "Infinity"},
		{floatType, "", "0x1p3"},
		{instantType, "UTC+3", "2026-03-04 10:00:00"},
		{instantType, "Europe/Amsterdam", "1930-03-04 10:00:00"},
		{instantType, "UTC", "2026-03-04 10:00:00 EST"},
		{plain(pgtype.IntervalOID), "", "1 day"},
	} {
		e := mustNew(t, c.typ, record.Spelling{TimeZone: c.zone})
		_, fault := call(t, e.Binary, c.text)
		text, _ := call(t, e.Text, c.text)
		if _, sure := e.Key(nil, []byte(c.text)); fault != Undecided || string(text) != c.text || sure {
			t.Errorf("%q: fault %v, Text %q, sure of its key: %v", c.text, fault, text, sure)
		}
	}
}

func TestNewRefusesUselessSpellings(t *testing.T) {
	for _, c := range []struct {
		typ      Type
		spelling record.Spelling
		says     string
	}{
		{int4Type, record.Spelling{DecimalMark: ';'}, "DecimalMark"},
		{datesType, record.Spelling{DateFormat: "DD/MM/QQ"}, `"QQ"`},
		{dateType, record.Spelling{DateFormat: "HH:MI", StrictDate: true}, "no date"},
		{timeType, exactly, "no time"},
	} {
		if _, err := New(c.typ, c.spelling); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v: got %v, want %q", c.spelling, err, c.says)
		}
	}
}

func FuzzEncoders(f *testing.F) {
	var encoders []Encoder
	for _, c := range sound {
		f.Add(c.text)
		encoders = append(encoders, mustNew(f, c.typ, c.spelling))
	}
	for _, oid := range []uint32{pgtype.JSONBOID, pgtype.TimetzOID, pgtype.TsrangeOID, pgtype.Int8OID, pgtype.Float4OID} {
		encoders = append(encoders, mustNew(f, plain(oid), none))
	}
	f.Add(`{"a": "\ud83d\ude00"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return
		}
		for _, e := range encoders {
			e.Key(nil, []byte(text))
			_, fault := call(t, e.Binary, text)
			_, textFault := call(t, e.Text, text)
			if certain := fault != nil && fault != Undecided; certain != (textFault != nil) {
				t.Fatalf("%T: Binary says %v but Text says %v", e, fault, textFault)
			}
			if textFault != nil && (len(textFault.Code) != 5 || !utf8.ValidString(textFault.Message)) {
				t.Fatalf("%T: malformed fault %v", e, textFault)
			}
		}
	})
}

type benchColumn struct {
	name     string
	typ      Type
	spelling record.Spelling
	value    func(*rand.Rand) string
}

func randomInt(below int) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return fmt.Sprint(r.IntN(below)) }
}

func randomPrice(cents int) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return fmt.Sprintf("%.2f", float64(r.IntN(cents))/100) }
}

func randomTime(layout string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return time.Unix(7e8+r.Int64N(2e8), r.Int64N(1e9)).UTC().Format(layout) }
}

func randomWord(words ...string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return words[r.IntN(len(words))] }
}

var (
	benchInt     = benchColumn{"integer", int4Type, none, randomInt(200_000)}
	benchPrice   = benchColumn{"numeric", priceType, none, randomPrice(1e7)}
	benchDate    = benchColumn{"date", dateType, none, randomTime(time.DateOnly)}
	benchComment = benchColumn{"varchar", sized(pgtype.VarcharOID, 44), none, func(r *rand.Rand) string { return strings.Repeat("x", 10+r.IntN(34)) }}
)

// benchRows encodes rows of the given columns, one row for each operation.
func benchRows(b *testing.B, columns ...benchColumn) {
	const rows = 4096
	r := rand.New(rand.NewPCG(1, 2))
	encoders := make([]Encoder, len(columns))
	for i, c := range columns {
		encoders[i] = mustNew(b, c.typ, c.spelling)
	}
	var input []byte
	for range rows {
		for _, c := range columns {
			input = append(append(input, c.value(r)...), '|')
		}
	}
	fields := bytes.Split(input, []byte("|"))
	b.SetBytes(int64(len(input) / rows))
	b.ReportAllocs()
	dst := make([]byte, 0, 1024)
	b.ResetTimer()
	for n := range b.N {
		row := n % rows
		dst = dst[:0]
		for i, field := range fields[row*len(encoders):][:len(encoders)] {
			var fault *record.Fault
			if dst, fault = encoders[i].Binary(dst, field); fault != nil {
				b.Fatal(fault)
			}
		}
	}
}

func BenchmarkValue(b *testing.B) {
	for _, c := range []benchColumn{
		benchInt, benchPrice, benchDate, benchComment,
		{"float8", floatType, none, randomPrice(1e7)},
		{"date_by_format", dateType, dayFirst, randomTime("02/01/2006")},
		{"timestamp", timestampType, none, randomTime(time.DateTime)},
		{"timestamptz_with_offset", instantType, none, randomTime("2006-01-02T15:04:05.000000-07:00")},
		{"timestamptz_in_zone", instantType, berlin, randomTime(time.DateTime)},
	} {
		b.Run(c.name, func(b *testing.B) { benchRows(b, c) })
	}
}

// BenchmarkLineitem encodes rows shaped like those of TPC-H's lineitem.
func BenchmarkLineitem(b *testing.B) {
	integer := func(oid uint32, below int) benchColumn { return benchColumn{typ: plain(oid), value: randomInt(below)} }
	price := func(cents int) benchColumn { return benchColumn{typ: priceType, value: randomPrice(cents)} }
	char := func(n int32, words ...string) benchColumn {
		return benchColumn{typ: sized(pgtype.BPCharOID, n), value: randomWord(words...)}
	}
	benchRows(b,
		integer(pgtype.Int8OID, 750_000), benchInt, integer(pgtype.Int4OID, 10_000), integer(pgtype.Int4OID, 5),
		price(5000), benchPrice, price(11), price(9), char(1, "A", "N", "R"), char(1, "O", "F"),
		benchDate, benchDate, benchDate,
		char(25, "DELIVER IN PERSON", "COLLECT COD", "NONE", "TAKE BACK RETURN"), char(10, "AIR", "RAIL", "TRUCK", "REG AIR"),
		benchComment,
	)
}
