package pgvalue

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"pgregory.net/rapid"

	"loader/internal/pgtest"
	"loader/internal/record"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// oracle asks a server what it makes of values for one column.
type oracle struct {
	conn    *pgconn.PgConn
	sqlType string
	Type
}

// eachServer runs a test on the shared server and on the newest one.
func eachServer(t *testing.T, test func(*testing.T, *pgtest.Database)) {
	run := func(t *testing.T, db *pgtest.Database) {
		db.Exec("CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('sad', 'ok', 'Ok', 'très bien', '')")
		test(t, db)
	}
	t.Run("default", func(t *testing.T) { run(t, pgtest.NewDatabase(t)) })
	t.Run("newest", func(t *testing.T) {
		run(t, pgtest.NewServer(t, pgtest.Options{BinDir: pgtest.NewestBinDir(t)}).NewDatabase(t))
	})
}

func newOracle(t *testing.T, db *pgtest.Database, sqlType, zone, dateStyle string) *oracle {
	t.Helper()
	ctx, conn := t.Context(), db.Connect()
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	o := &oracle{conn: conn.PgConn(), sqlType: sqlType}
	setup := fmt.Sprintf("SET TimeZone = '%s'; SET DateStyle = '%s'; SET lc_monetary = 'C'; CREATE TEMP TABLE probe (v %s)", zone, dateStyle, sqlType)
	if _, err := conn.Exec(ctx, setup); err != nil {
		var refusal *pgconn.PgError
		if errors.As(err, &refusal) && (refusal.Code == "22023" || refusal.Code == "42704") && isNewerType(sqlType) {
			return nil
		}
		t.Fatal(err)
	}
	var element Type
	err := conn.QueryRow(ctx, `
		SELECT t.oid, t.typname, a.atttypmod, (SELECT array_agg(enumlabel::text) FROM pg_enum WHERE enumtypid = t.oid),
		       t.typelem, coalesce((SELECT typname FROM pg_type WHERE oid = t.typelem), '')
		FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
		WHERE a.attrelid = 'probe'::regclass AND a.attnum = 1`,
	).Scan(&o.OID, &o.Name, &o.Modifier, &o.Labels, &element.OID, &element.Name)
	if err != nil {
		t.Fatal(err)
	}
	if element.OID != 0 {
		element.Modifier = o.Modifier
		o.Element = &element
	}
	return o
}

// isNewerType says that version 13 lacks the type.
func isNewerType(sqlType string) bool {
	return strings.Contains(sqlType, "multirange") || sqlType == "numeric(3,-2)" || sqlType == "numeric(2,5)"
}

// store returns the column's value in binary, or the SQLSTATE of its refusal.
func (o *oracle) store(t rapid.TB, value []byte, format int16) (stored []byte, code string) {
	result := o.conn.ExecParams(context.Background(), "INSERT INTO probe VALUES ($1) RETURNING v",
		[][]byte{append([]byte{}, value...)}, []uint32{o.OID}, []int16{format}, []int16{pgtype.BinaryFormatCode}).Read()
	var refusal *pgconn.PgError
	if errors.As(result.Err, &refusal) {
		return nil, refusal.Code
	} else if result.Err != nil {
		t.Fatal(result.Err)
	}
	return result.Rows[0][0], ""
}

// equal says whether two values are equal, either as given or in the column.
func (o *oracle) equal(t rapid.TB, a, b []byte) bool {
	sql := fmt.Sprintf("SELECT $1 = $2 OR $1::%[1]s = $2::%[1]s", o.sqlType)
	result := o.conn.ExecParams(context.Background(), sql, [][]byte{append([]byte{}, a...), append([]byte{}, b...)}, []uint32{o.OID, o.OID}, nil, nil).Read()
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	return string(result.Rows[0][0]) == "t"
}

func mustNew(t rapid.TB, typ Type, spelling record.Spelling) Encoder {
	e, err := New(typ, spelling)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// call runs one of an Encoder's methods, and checks that it only appends.
func call(t rapid.TB, method func(dst, text []byte) ([]byte, *record.Fault), text string) ([]byte, *record.Fault) {
	const prefix = "kept"
	input := []byte(text)
	out, fault := method([]byte(prefix), input)
	if !bytes.HasPrefix(out, []byte(prefix)) || fault != nil && len(out) != len(prefix) || string(input) != text {
		t.Fatalf("%q: dst became %q and the input %q, with fault %v", text, out, input, fault)
	}
	return out[len(prefix):], fault
}

// strictness is how closely an Encoder must follow the server on a set of values.
type strictness int

const (
	// sameCode: it takes what the server takes, and refuses with the same SQLSTATE.
	sameCode strictness = iota
	// sameValue: it may refuse or take more, but if both take a value, it is the same one.
	sameValue
)

func (o *oracle) compare(t rapid.TB, e Encoder, text string, how strictness) {
	want, wantCode := o.store(t, []byte(o.inServersWords(t, text)), pgtype.TextFormatCode)
	binary, fault := call(t, e.Binary, text)
	rewritten, textFault := call(t, e.Text, text)

	if fault != nil && fault != Undecided {
		if textFault == nil || *textFault != *fault {
			t.Fatalf("%q: Binary says %v but Text says %v", text, fault, textFault)
		}
		if how == sameCode && !o.sameRefusal(fault.Code, wantCode) {
			t.Fatalf("%q: refused with %v, but the server says %q", text, fault, wantCode)
		}
		return
	}
	if textFault != nil {
		t.Fatalf("%q: Binary says %v but Text says %v", text, fault, textFault)
	}
	got, code := o.store(t, rewritten, pgtype.TextFormatCode)
	if (how == sameCode || wantCode == "") && (!bytes.Equal(got, want) || (code == "") != (wantCode == "")) {
		t.Fatalf("%q is %x %s, but as Text %q it is %x %s", text, want, wantCode, rewritten, got, code)
	}
	if fault == Undecided {
		return
	}
	loaded, binaryCode := o.store(t, binary, pgtype.BinaryFormatCode)
	if !bytes.Equal(loaded, got) || binaryCode != code || code != "" && e.Certain() {
		t.Fatalf("%q: Binary %x is stored as %x %s, Text %q as %x %s", text, binary, loaded, binaryCode, rewritten, got, code)
	}
	// The server pads char, and rewrites jsonb.
	if o.OID != pgtype.BPCharOID && o.OID != pgtype.JSONBOID && !bytes.Equal(binary, got) {
		t.Fatalf("%q: Binary is %x, the server's is %x", text, binary, got)
	}
}

var (
	trailingMinus = regexp.MustCompile(`^\s*([\d.][\d.eE+-]*)-\s*$`)
	plainNumber   = regexp.MustCompile(`^\s*([+-]?(\d+\.?\d*|\.\d+))([eE]([+-]?\d+))?\s*$`)
)

// inServersWords respells the numbers that only the loader reads: 8- and, for an integer, 12.0 and 1e6.
func (o *oracle) inServersWords(t rapid.TB, text string) string {
	if !slices.Contains(numberTypes, o.OID) {
		return text
	}
	if parts := trailingMinus.FindStringSubmatch(text); parts != nil && plainNumber.MatchString(parts[1]) {
		text = "-" + parts[1]
	}
	parts := plainNumber.FindStringSubmatch(text)
	if parts == nil || !strings.HasPrefix(o.sqlType, "int") {
		return text
	}
	mantissa, _ := new(big.Rat).SetString(parts[1])
	if mantissa.Sign() == 0 {
		return "0"
	}
	power, err := strconv.ParseInt(cmp.Or(parts[4], "0"), 10, 12)
	if err != nil {
		return text
	}
	value, ok := new(big.Rat).SetString(fmt.Sprint(parts[1], "e", power))
	if !ok {
		t.Fatalf("%q is no number", text)
	}
	_, fraction, _ := strings.Cut(parts[1], ".")
	if padded := int(power) > len(fraction); !value.IsInt() || padded && len(new(big.Int).Abs(value.Num()).String()) >= 12 {
		return text
	}
	return value.Num().String()
}

// sameRefusal allows for what the server finds first in a value with two
// faults, which differs between versions.
func (o *oracle) sameRefusal(ours, theirs string) bool {
	either := func(a, b string) bool { return ours == a && theirs == b || ours == b && theirs == a }
	return ours == theirs || o.OID == pgtype.JSONBOID && either(invalidText, untranslatable) ||
		(o.OID == pgtype.NumericOID || o.OID == pgtype.Float4OID || o.OID == pgtype.Float8OID) && ours == invalidText && theirs == outOfRange ||
		o.OID == pgtype.NumericOID && either(invalidText, outOfRange) && strings.HasPrefix(o.conn.ParameterStatus("server_version"), "13")
}

var columns = []struct {
	types  []string
	values *rapid.Generator[string]
	how    strictness
}{
	{[]string{"bool"}, booleans, sameCode},
	{[]string{"int2", "int4", "int8", "float4", "float8", "numeric", "numeric(15,2)", "numeric(4,4)", "numeric(5)", "numeric(38,10)", "numeric(3,-2)", "numeric(2,5)"}, numbers, sameCode},
	{[]string{"text", "varchar(3)", "char(3)", "bpchar", "citext", "mood"}, texts, sameCode},
	{[]string{"uuid"}, uuids, sameCode},
	{[]string{"bytea"}, byteStrings, sameCode},
	{[]string{"json", "jsonb"}, documents, sameCode},
	{[]string{"date", "timestamp", "timestamp(2)", "timestamptz", "timestamptz(0)"}, isoTimestamps, sameCode},
	{[]string{"time", "time(1)", "timetz"}, isoTimes, sameCode},
	{[]string{"date", "timestamp", "timestamptz", "time"}, looseTimestamps, sameValue},
	{[]string{"interval", "inet", "int4[]"}, rapid.SampledFrom([]string{"1 day", "10.0.0.1", "{1,2}", ""}), sameCode},
}

func TestAgreesWithServer(t *testing.T) {
	eachServer(t, func(t *testing.T, db *pgtest.Database) {
		for _, column := range columns {
			for _, sqlType := range column.types {
				t.Run(sqlType, func(t *testing.T) {
					const zone = "America/New_York"
					o := newOracle(t, db, sqlType, zone, "ISO, MDY")
					if o == nil {
						return
					}
					e := mustNew(t, o.Type, record.Spelling{TimeZone: zone, Binary: record.BinaryEscape})
					rapid.Check(t, func(t *rapid.T) { o.compare(t, e, column.values.Draw(t, "text"), column.how) })
				})
			}
		}
	})
}

// The hours around every change of the clocks, where a time may be skipped or repeated.
func TestZonesAgreeWithServer(t *testing.T) {
	db := pgtest.NewDatabase(t)
	for _, zone := range []string{"UTC", "Europe/Dublin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "Etc/GMT+5", "CET", "UTC+3", "EST5EDT"} {
		t.Run(zone, func(t *testing.T) {
			o := newOracle(t, db, "timestamptz", zone, "ISO, DMY")
			e := mustNew(t, o.Type, record.Spelling{TimeZone: zone})
			rapid.Check(t, func(t *rapid.T) { o.compare(t, e, nearClockChange(zone).Draw(t, "text"), sameCode) })
		})
	}
}

func TestEqualValuesHaveEqualKeys(t *testing.T) {
	numbers := []string{"0", "-0", "0.00", "0e5", "1", "+1", " 1 ", "01", "1.0", "1.00", "10e-1", "1.004", "0.995", "1.00000001", "-0.001", "NaN", "nan", "100000000", "1e8", "inf", "Infinity"}
	texts := []string{"", " ", "a", "A", "a ", "a  ", "a    ", "ab", "AB", "é", "É", "k", "\u212a"}
	times := []string{"2026-03-04", "20260304", "2026-03-04 00:00", "2026-03-04 00:00:00.4", "2026-03-03 24:00", "2026-03-04 01:00+01", "2026-03-04 00:00Z", "2026-03-03 19:00 EST", "infinity"}
	db := pgtest.NewDatabase(t)
	db.Exec("CREATE EXTENSION citext")
	for sqlType, values := range map[string][]string{
		"int4": numbers, "float4": numbers, "float8": numbers, "numeric": numbers, "numeric(15,2)": numbers,
		"text": texts, "varchar(2)": texts, "char(2)": texts, "bpchar": texts, "citext": texts,
		"date": times, "timestamp": times, "timestamptz(0)": times, "time(0)": times,
		"bool": {"t", "YES", "1", "off", "0"}, "bytea": {"A", `\x41`, `\101`, `\x4A`, `\x4a`},
	} {
		t.Run(sqlType, func(t *testing.T) {
			o := newOracle(t, db, sqlType, "UTC", "ISO, MDY")
			e := mustNew(t, o.Type, record.Spelling{TimeZone: "UTC", Binary: record.BinaryEscape})
			keys := map[string][]byte{}
			for _, value := range values {
				if key, sure := e.Key(nil, []byte(value)); sure {
					keys[value] = key
				}
			}
			if len(keys) < 4 {
				t.Fatalf("only %d values have a key", len(keys))
			}
			for a := range keys {
				for b := range keys {
					if a < b && o.equal(t, []byte(o.inServersWords(t, a)), []byte(o.inServersWords(t, b))) != bytes.Equal(keys[a], keys[b]) {
						t.Errorf("%q has key %x and %q has %x, against the server's verdict", a, keys[a], b, keys[b])
					}
				}
			}
		})
	}
}

// Each value must load as want does, whatever the DateStyle.
func TestContainersLeaveNothingToDateStyle(t *testing.T) {
	db := pgtest.NewDatabase(t)
	for _, c := range []struct{ sqlType, format, text, want string }{
		{"date[]", "", `{2026-03-04, NULL ,"4 Mar 2026",25/03/2026}`, `{2026-03-04,NULL,2026-03-04,2026-03-25}`},
		{"date[]", "", ` { } `, `{}`},
		{"date[]", "DD/MM/YYYY", `[0:1][1:1]={{03/04/2026},{ "3\/4/2026" }}`, `[0:1][1:1]={{2026-04-03},{2026-04-03}}`},
		{"timestamptz[]", "MM/DD/YYYY", `{03/04/2026 10:11,-infinity}`, `{"2026-03-04 10:11+01",-infinity}`},
		{"time[]", "", `{10:11 PM}`, `{22:11}`},
		{"daterange", "DD.MM.YYYY", `[03.04.2026,)`, `[2026-04-03,)`},
		{"daterange", "", ` EMPTY `, `empty`},
		{"tsrange", "", `("March 4, 2026",2026/03/05 10:00]`, `(2026-03-04,"2026-03-05 10:00"]`},
		{"daterange[]", "DD/MM/YYYY", `{"[03/04/2026,\"05/04/2026\")",empty,null}`, `{"[2026-04-03,2026-04-05)",empty,NULL}`},
		{"datemultirange", "DD/MM/YYYY", `{[03/04/2026,05/04/2026), empty, (,1/2/2026)}`, `{[2026-04-03,2026-04-05),(,2026-02-01)}`},
	} {
		for _, style := range []string{"ISO, MDY", "ISO, DMY"} {
			o := newOracle(t, db, c.sqlType, "Europe/Berlin", style)
			if o == nil {
				continue
			}
			text, fault := call(t, mustNew(t, o.Type, record.Spelling{DateFormat: c.format, TimeZone: "Europe/Berlin"}).Text, c.text)
			got, code := o.store(t, text, pgtype.TextFormatCode)
			want, _ := o.store(t, []byte(c.want), pgtype.TextFormatCode)
			if fault != nil || code != "" || !bytes.Equal(got, want) {
				t.Errorf("%s %s became %s (%v, %q), want %s", c.sqlType, c.text, text, fault, code, c.want)
			}
		}
	}
}
