package cassandra

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"loader/internal/cassandratest"
	"loader/internal/cql"
	"loader/internal/record"
)

// Each text must load as the same value as the CQL literal, or be rejected with the code.
var valueCases = []struct {
	cqlType string
	loads   map[string]string
	rejects map[string]string
}{
	{"text", map[string]string{" é ": "' é '", "``": "''", "it's; --": "'it''s; --'"}, nil},
	{"ascii", map[string]string{"a": "'a'"}, map[string]string{"é": codeBadBytes}},
	{"boolean", map[string]string{"Y": "true", "0": "false"}, map[string]string{"2": codeBadText}},
	{"tinyint", map[string]string{"-128": "-128", "  127  ": "127"}, map[string]string{"128": codeOutOfRange, "x": codeBadText}},
	{"smallint", map[string]string{"-32768": "-32768"}, map[string]string{"65535": codeOutOfRange}},
	{"int", map[string]string{"+7": "7"}, map[string]string{"4294967295": codeOutOfRange, "1.5": codeBadText, "1,500": codeBadText, "``": codeBadText}},
	{"bigint", map[string]string{"-9223372036854775808": "-9223372036854775808"}, map[string]string{"9223372036854775808": codeOutOfRange, "0x1F": codeBadText}},
	{"varint", map[string]string{"128": "128", "-129": "-129", "0": "0", "18446744073709551616": "18446744073709551616", "1e3": "1000", "(12.0)": "-12"}, map[string]string{"1e-3": codeBadText, "2.34567E+11": codeBadText}},
	{"decimal", map[string]string{"-1.50": "-1.50", "1e3": "1e3", ".5": "0.5"}, map[string]string{"1e9999999999": codeOutOfRange, "NaN": codeBadText}},
	{"float", map[string]string{"0.1": "0.1", "NaN": "NaN"}, map[string]string{"1e39": codeOutOfRange}},
	{"double", map[string]string{"-1e308": "-1e308", "-Infinity": "-Infinity"}, map[string]string{"1e309": codeOutOfRange}},
	{"uuid", map[string]string{"A0EEBC999C0B4EF8BB6D6BB9BD380A11": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, map[string]string{"a0": codeBadText}},
	{"timeuuid", map[string]string{"50554d6e-29bb-11e5-b345-feff819cdc9f": "50554d6e-29bb-11e5-b345-feff819cdc9f"}, map[string]string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11": codeBadText}},
	{"blob", map[string]string{"0xCAfe": "0xcafe", `\x00ff`: "0x00ff"}, map[string]string{"0xf": "22023", "ab": codeBadText}},
	{"inet", map[string]string{"192.0.2.1": "'192.0.2.1'", "2001:db8::1": "'2001:db8::1'"}, map[string]string{"example.org": codeBadText}},
	{
		"date", map[string]string{"0001-01-01": "'0001-01-01'", "1969-12-31 12:00": "'1969-12-31'", "4 Mar 2026": "'2026-03-04'"},
		map[string]string{"03/04/2026": codeBadTime, "2026-02-30": codeTimeRange, "``": codeBadTime},
	},
	{"time", map[string]string{"23:59:59.999999999": "'23:59:59.999999999'"}, map[string]string{"24:00": codeTimeRange}},
	{
		"timestamp", map[string]string{
			"1969-12-31 23:59:59.999": "-1", "0001-01-01": "-62135596800000", "1970-01-01T01:00:00.120000+01:00": "120",
			"1970-01-01 01:00 Europe/Paris": "0",
		},
		map[string]string{"2026-01-01 00:00:00.0001": codeTimeRange, "2026-01-01 10:00 IST": codeBadTime},
	},
	{
		"duration", map[string]string{"1y2mo3w4d5h6m7s8ms9us10ns": "1y2mo3w4d5h6m7s8ms9us10ns", "-P1DT0.5S": "-1d500ms", "9223372036854775807ns": "9223372036854775807ns"},
		map[string]string{"P": codeBadTime, "1 day": codeBadTime, "9999999999d": codeTimeRange},
	},
	{"list<int>", map[string]string{`[2, "1", 2]`: "[2, 1, 2]"}, map[string]string{"[null]": codeBadText, "[1e10]": codeOutOfRange, "[2.5]": codeBadText, "{1}": codeBadText, "[1] 2": codeBadText}},
	{"set<text>", map[string]string{`["b", "a", "b", ""]`: "{'', 'a', 'b'}"}, map[string]string{`{"a": 1}`: codeBadText}},
	{"map<int, date>", map[string]string{`{"10": "2026-01-02", "-1": "2026-01-03"}`: "{10: '2026-01-02', -1: '2026-01-03'}"}, map[string]string{`{"x": "2026-01-02"}`: codeBadText, `{"1": "2026-01-02", "01": "2026-01-03"}`: codeBadText}},
	{"map<frozen<list<int>>, boolean>", map[string]string{`{"[1, 2]": true}`: "{[1, 2]: true}"}, nil},
	{"address", map[string]string{`{"STREET": "Main", "floors": [3, -1]}`: "{street: 'Main', floors: {-1, 3}}"}, map[string]string{`{"stret": "x"}`: codeBadText}},
	{"frozen<address>", map[string]string{`{"street": null, "floors": [3, -1]}`: "{floors: {-1, 3}}"}, nil},
	{
		"tuple<int, timestamp, frozen<address>>", map[string]string{`[1, "1970-01-01 00:00:01", {"Street": "x"}]`: "(1, 1000, {street: 'x'})", `[null, "1969-12-31 23:59:59", null]`: "(null, -1000, null)", "": "null"},
		map[string]string{"[1]": codeBadText},
	},
	{"tuple<date, time>", map[string]string{`["20260102", "123000"]`: "('2026-01-02', '12:30:00')", `["1969-12-31", "00:00:01.5"]`: "('1969-12-31', '00:00:01.5')"}, nil},
	{
		"tuple<boolean, text, blob, decimal, float, double, varint, uuid, inet, duration>", map[string]string{
			`["yes", 7, "0x61", "-1.50", 0.1, "-Infinity", -300, "F0EEBC999C0B4EF8BB6D6BB9BD380A11", "::1", "1h"]`: "(true, '7', 0x61, -1.50, 0.1, -Infinity, -300, f0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11, '::1', 1h)",
			`[false, "", "0x", 1e3, "NaN", 1e300, 0, null, "10.0.0.1", "P1D"]`:                                     "(false, '', 0x, 1e3, NaN, 1e300, 0, null, '10.0.0.1', 1d)",
		}, nil,
	},
	{"tuple<map<frozen<list<date>>, int>, vector<float, 1>>", map[string]string{`[{"[\"20260102\"]": 1}, [2.5]]`: "({['2026-01-02']: 1}, [2.5])"}, nil},
	{"list<frozen<tuple<int, text>>>", map[string]string{`[[1, null]]`: "[(1, null)]"}, nil},
	{"vector<float, 2>", map[string]string{"[1.5, -2]": "[1.5, -2]"}, map[string]string{"[1]": codeBadText}},
}

func TestEveryTypeLoadsAsItsLiteralOrIsRejected(t *testing.T) {
	keyspace := cassandratest.NewKeyspace(t)
	keyspace.Exec("CREATE TYPE address (street text, floors frozen<set<int>>)")
	columns := "k text PRIMARY KEY"
	for i, c := range valueCases {
		columns += fmt.Sprintf(", v%d %s", i, c.cqlType)
	}
	keyspace.Exec("CREATE TABLE t (" + columns + ")")

	for i, c := range valueCases {
		t.Run(c.cqlType, func(t *testing.T) {
			column := fmt.Sprint("v", i)
			for text, literal := range c.loads {
				s := newStep(t, keyspace, "k "+column)
				if counts := s.load("loaded|" + text); counts.Applied != 1 {
					t.Errorf("%s was rejected: %v", text, counts.Causes)
					continue
				}
				keyspace.Exec(fmt.Sprintf("INSERT INTO t (k, %s) VALUES ('literal', %s)", column, literal))
				s.expect(column+" FROM t WHERE k = 'loaded'", s.rows(column+" FROM t WHERE k = 'literal'")...)
			}
			for text, code := range c.rejects {
				causes := newStep(t, keyspace, "k "+column).load("bad|" + text).Causes
				if len(causes) != 1 || causes[0].Code != code || causes[0].Column != column {
					t.Errorf("%s gave %v, want a reject with code %s", text, causes, code)
				}
			}
		})
	}
	newStep(t, keyspace, "").expect("k FROM t", "{k: literal}", "{k: loaded}")
}

func TestSpellingSettlesWhatIsAmbiguous(t *testing.T) {
	s := newStep(t, newTable(t, "k decimal PRIMARY KEY, at timestamp, many list<double>"), "k at many")
	for i := range s.columns {
		s.columns[i].Spelling = record.Spelling{DateFormat: "DD/MM/YYYY", DecimalMark: ',', TimeZone: "Europe/Paris"}
	}
	s.attrs["TruncateTimestamps"] = []string{"Yes"}
	s.load(`1.234,50|03/04/2026 10:00:00.123987|[1.500, "2,5"]`)
	s.expect("* FROM t", "{k: 1234.50, at: 2026-04-03 08:00:00.123Z, many: [1.5, 2.5]}")
}

func TestBytesCountsAndQuotedMarkersReadAsForPostgreSQL(t *testing.T) {
	s := newStep(t, newTable(t, "k text PRIMARY KEY, at timestamp, b blob, n int"), "k at b n")
	for i := range s.columns {
		s.columns[i].Spelling = record.Spelling{DateFormat: "epoch-ms", Binary: record.BinaryBase64, Nulls: "-9\n"}
	}
	s.load("-9|1500|yv4=|-9")
	s.expect("k, at, b, n FROM t", "{k: -9, at: 1970-01-01 00:00:01.500Z, b: 0xcafe, n: null}")
}

// A set inside a key must be in the server's order, or the row could not be found again.
func TestNestedSetsAreSortedAsTheServerSortsThem(t *testing.T) {
	keyspace := cassandratest.NewKeyspace(t)
	for i, c := range []struct {
		element string
		values  []any
	}{
		{"int", []any{256, -1, 0, 1, -256}},
		{"double", []any{1.5, -0.5, 0, -2, 1e9}},
		{"varint", []any{256, -1, 127, 128, -129}},
		{"decimal", []any{"1.5", "-1e2", "0.25", "1e1", "2"}},
		{"text", []any{"é", "b", "", "ab"}},
		{"date", []any{"2026-01-01", "1900-01-01"}},
		{"uuid", []any{"f0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "ffffffff-29bb-11e5-b345-feff819cdc9f", "00000000-29bc-11e5-b345-feff819cdc9f"}},
		{"timeuuid", []any{"00000000-29bc-11e5-b345-00ff819cdc9f", "00000000-29bc-11e5-b345-feff819cdc9f", "ffffffff-29bb-11e5-b345-feff819cdc9f"}},
		{"frozen<list<int>>", []any{[]int{1, 2}, []int{1}, []int{-1, 5}, []int{}}},
		{"frozen<tuple<int, text>>", []any{[]any{1, "a"}, []any{1, nil}, []any{-1, "z"}}},
	} {
		keyspace.Exec(fmt.Sprintf("CREATE TABLE t%d (k frozen<list<frozen<set<%s>>>> PRIMARY KEY)", i, c.element))
		key, err := json.Marshal([]any{c.values})
		must(t, err)
		newStep(t, keyspace, "k", fmt.Sprintf("INSERT INTO t%d (k) VALUES (:k)", i)).load(string(key))
		if found := keyspace.Texts(fmt.Sprintf("SELECT JSON k FROM t%d WHERE k = fromJson(?)", i), string(key)); len(found) != 1 {
			t.Errorf("the row with the key %s cannot be found", key)
		}
	}
}

func TestVarintsAreShortestAndExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := new(big.Int).Lsh(big.NewInt(rapid.Int64().Draw(t, "n")), uint(rapid.IntRange(0, 70).Draw(t, "shift")))
		encoded, fault := reading{}.appendVarint(nil, []byte(n.String()))
		if fault != nil || twosComplement(encoded).Cmp(n) != 0 || len(encoded) > 1 && twosComplement(encoded[1:]).Cmp(n) == 0 {
			t.Fatalf("%s became %x, %v", n, encoded, fault)
		}
	})
}

func FuzzConverters(f *testing.F) {
	scalars := strings.Fields("text ascii boolean tinyint int varint decimal double timeuuid blob inet date time timestamp duration")
	var converters []converter
	for _, name := range scalars {
		scalar := cql.Type{Name: name}
		entries := cql.Type{Name: "map", Elems: []cql.Type{scalar, scalar}}
		for _, t := range []cql.Type{scalar, {Name: "set", Elems: []cql.Type{scalar}}, {Name: "tuple", Elems: []cql.Type{scalar, entries}}} {
			convert, err := newConverter(cql.Marker{Type: t}, reading{})
			if err != nil {
				f.Fatal(err)
			}
			converters = append(converters, convert)
		}
	}
	for _, seed := range []string{"-1.5e3", `["1h", "P1D"]`, `["2026-01-01", {"2026-01-02": "2026-01-03"}]`, `[1, 2, ""]`, "."} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		prefix := []byte("kept")
		for i, convert := range converters {
			if out, fault := convert(slices.Clone(prefix), text); !bytes.HasPrefix(out, prefix) || fault != nil && fault.Code == "" {
				t.Errorf("converter %d made %q, %v of %q", i, out, fault, text)
			}
		}
	})
}
