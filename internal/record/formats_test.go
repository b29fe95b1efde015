package record

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func typed(types ...Type) []Column {
	columns := make([]Column, len(types))
	for i, t := range types {
		columns[i] = Column{Name: string(rune('a' + i)), Type: t}
	}
	return columns
}

func TestFixedWidth(t *testing.T) {
	runExamples(t, Text, typed(Type{Name: "CHAR", Length: 3}, Type{Name: "CHAR", Length: 4}), []example{
		{name: "padded", input: "1  ab  \r\n 2     \n\n       \n", want: "[1|ab] [ 2|NULL]"},
		{name: "widths in bytes", input: "é abcd\n", want: "[é|abcd]"},
		{name: "widths in characters", input: "é  ab  \n", want: "[é|ab]"},
		{name: "neither", input: "éé abcd  \n12éabc\n", want: "!1 !2"},
		{name: "Latin-1", options: Options{Charset: mustCharset(t, "latin1")}, input: "\xe9\xe9\xe9abcd\n", want: "[ééé|abcd]"},
		{name: "UTF-16", columns: typed(Type{Name: "CHAR", Length: 4}, Type{Name: "CHAR", Length: 2}), options: Options{Charset: mustCharset(t, "UTF16")}, input: "\uFEFFé x\n", want: "[é|x]"},
		{name: "short", input: "1  ab\n", want: "!1", says: "5 bytes, not the 7"},
		{name: "short accepted", options: Options{AcceptMissing: true}, input: "1  ab\n2\n", want: "[1|ab] [2|NULL]"},
		{name: "long", input: "1  abcd  \n2  abcde\n", want: "[1|abcd] !2", says: "AcceptExcessColumns"},
		{name: "long flagged", options: Options{Excess: ExcessFlagged}, input: "2  abcde\n", want: "[2|abcd]*"},
		{name: "date and number", columns: typed(Type{Name: "ANSIDATE"}, Type{Name: "SMALLINT"}), input: "2026-01-02    42", want: "[2026-01-02|42]"},
		{name: "trailer", options: Options{TrailerField: 1}, input: "1  abcd\nTRL0001\n", want: "[1|abcd]"},
	})
}

func TestJSONLines(t *testing.T) {
	runExamples(t, JSONLines, named("id", "first_name"), []example{
		{name: "keys", input: "\uFEFF" + `{"First Name":"Al","ID":1.50}` + "\r\n\n" + ` { "id" : true } `, want: "[1.50|Al] [true|NULL]"},
		{name: "NULL and empty", input: `{"id":null,"first_name":""}` + "\n{}", want: "[NULL|] [NULL|NULL]"},
		{name: "escapes", input: `{"i\u0064":"a\"\\\n\u00e9\ud83d\ude00"}`, want: "[a\"\\\né😀|NULL]"},
		{name: "nested", input: `{"id":{"a":[1, "}\""]},"first_name":[]}`, want: `[{"a":[1, "}\""]}|[]]`},
		{name: "string into JSON", columns: typed(Type{Name: "JSON"}), input: `{"a":"x\n"}`, want: `["x\n"]`},
		{name: "unknown key", input: `{"frist_name":1}` + "\n" + `{"id":2}`, want: "!1 [2|NULL]", says: "nearest is first_name"},
		{name: "unknown key flagged", options: Options{Excess: ExcessFlagged}, input: `{"id":1,"x":2}`, want: "[1|NULL]*"},
		{name: "key twice", input: `{"id":1,"ID":2}`, want: "!1", says: "id: two keys"},
		{name: "NUL", input: `{"id":"a\u0000"}`, want: "!1", says: `id: the string holds \u0000`},
		{name: "half a pair", input: `{"id":"\ud83d"}` + "\n" + `{"id":"\ud83d\u0041"}`, want: "!1 !2"},
		{name: "cut off", input: `{"id":1` + "\n" + `{"id":2}{"id":3}`, want: "!1 !2", says: "not one whole JSON object"},
		{name: "a line that is an array", input: "[1]\n" + `{"id":2}`, want: "!1 [2|NULL]", says: "not a JSON object"},
		{name: "joined, with marks", input: "\uFEFF" + `{"id":1}` + "\n\uFEFF" + `{"id":2}`, want: "[1|NULL] [2|NULL]"},
		{name: "punctuation", input: `{"@id":1}`, want: "[1|NULL]"},
		{name: "punctuation among unknown keys", options: Options{Excess: ExcessDropped}, input: `{"@id":1,"id":2}`, want: "[2|NULL]"},
		{name: "NULL marker", columns: typed(Type{Name: "INTEGER"}, Type{}), options: Options{Null: "NA"}, input: `{"a":"NA","b":"NA"}`, want: "[NULL|NA]"},
		{name: "too deep", input: `{"id":` + strings.Repeat("[", 20000) + strings.Repeat("]", 20000) + "}", want: "!1", says: "depth"},
	})
}

func TestJSONArrays(t *testing.T) {
	runExamples(t, JSONLines, named("a", "b"), []example{
		{name: "one line", input: `[{"a":1,"b":"]\"},"},{"a":[{}]}]`, want: `[1|]"},] [[{}]|NULL]`, says: "array"},
		{name: "indented", input: "\uFEFF\r\n[\r\n {\r\n  \"a\": 1\r\n },\r\n {\r\n  \"c\": 2\r\n },\r\n {}\r\n]\r\n", want: "[1|NULL] !6 [NULL|NULL]"},
		{name: "empty", input: " [ ] "},
		{name: "joined", input: `[{"a":1}]` + "\n\uFEFF[]" + `[{"a":2}]`, want: "[1|NULL] [2|NULL]"},
		{name: "other elements", input: `[{"a":1},null,"x]",[2],{"a":},7]`, want: "[1|NULL] !1 !1 !1 !1 !1", says: "not a JSON object"},
		{name: "indented objects", input: "{\n \"a\": 1\n}\n{\n \"a\": 2\n}", want: "[1|NULL] [2|NULL]"},
		{name: "cut between records", input: `[{"a":1},`, want: "[1|NULL]", says: "not closed", fails: true},
		{name: "cut within one", input: `[{"a":1},{"a":2`, want: "[1|NULL]", says: "cut short", fails: true},
		{name: "text after it", input: `[{"a":1}] {"a":2}`, want: "[1|NULL]", says: "text follows", fails: true},
		{name: "a stray quote", input: "[{\"a\":\"5\"\"},\n{\"a\":2}]", says: "quote marks", fails: true},
		{name: "the limit is a record's", options: Options{MaxRecordBytes: 7}, input: `[{"a":1},{"a":2},{"a":33}]`, want: "[1|NULL] [2|NULL]", says: "MaxRecordBytes", fails: true},
		{name: "half a character is an escape", options: Options{Charset: mustCharset(t, "sjis")}, input: "[{\"a\":\"\x83\x5c\"},{}]", want: "[ソ|NULL] [NULL|NULL]"},
	})
}

func TestCopyFiles(t *testing.T) {
	runExamples(t, Copy, named("a", "b"), []example{
		{name: "PostgreSQL", input: "x\\ty\t\\N\n\"q\t\\\\N\n\t\n\\.\n", want: "[x\ty|NULL] [\"q|\\N] [|]"},
		{name: "MySQL", input: "x\\\ty\t1\\\n\\\n2\r\nz\\\\\t\\Z\\\\\n3\n", want: "[x\ty|1\n\n2\r] [z\\|\x1a\\] !5"},
		{name: "CRLF", input: "1\tx\r\n2\ty\\\r\nz\r\n", want: "[1|x] [2|y\r\nz]"},
		{name: "a header", columns: named("code", "town"), input: "code\ttown\nA\tRome\ncode\ttown\n", want: "!1 [A|Rome] [code|town]", says: "SkipRows = 1"},
		{name: "NUL", input: "1\tx\\0\n", want: "!1", says: "NUL"},
		{name: "cut after a backslash", input: "1\tx\n2\ty\\\n", want: "[1|x] !2", says: "cut short"},
		{name: "one column", columns: named("a"), input: "x\n\n \n", want: "[x] [] [ ]"},
		{name: "settings", options: Options{Delimiter: ",", Null: "NULL", SkipRows: 1, Excess: ExcessFlagged, AcceptMissing: true}, input: "a,b\nx\\,y,NULL,z\n1\n", want: "[x,y|NULL]* [1|NULL]"},
		{name: "half a character is an escape", options: Options{Charset: mustCharset(t, "sjis")}, input: "1\t\x83\x5c\n2\ty\n", want: "[1|ソ] [2|y]"},
	})
}

func TestCopyText(t *testing.T) {
	for _, e := range []struct {
		columns     []Column
		input, want string
	}{
		{named("a", "b"), "\\N\t\n\\\\N\ta\\tb\\r\\n\\101\\x41\\.\n\t\n1\n1\t2\t3\n", "[NULL|] [\\N|a\tb\r\nAA.] [|] !4 !5"},
		{named("a"), "\n \n\uFEFFx\n\\N\n", "[] [ ] [\uFEFFx] [NULL]"},
		{typed(Type{Name: "CHAR", Length: 1}), "é\n", "[é]"},
	} {
		if got := describe(readInSteps(t, CopyText(e.columns), []byte(e.input), 2, 2).records, false); got != e.want {
			t.Errorf("%q reads as %q, want %q", e.input, got, e.want)
		}
	}
}

func TestBinaryFraming(t *testing.T) {
	const body = "\x07\x00\x02\x00hi"
	runExamples(t, Formatted, typed(Type{Name: "SMALLINT"}, Type{Name: "VARCHAR", Length: 9}), []example{
		{name: "Formatted", input: "\x06\x00" + body + "\n\x06\x00" + body + "\r\n\x06\x00" + body, want: "[7|hi] [7|hi] [7|hi]"},
		{name: "Formatted4", options: Options{Kind: Formatted4}, input: "\x06\x00\x00\x00" + body + "\n", want: "[7|hi]"},
		{name: "Binary", options: Options{Kind: Binary}, input: "\x06\x00" + body + "\x04\x00\x0a\x0a\x00\x00", want: "[7|hi] [2570|]"},
		{name: "Binary4", options: Options{Kind: Binary4}, input: "\x06\x00\x00\x00" + body, want: "[7|hi]"},
		{name: "Unformatted", options: Options{Kind: Unformatted, Indicators: true}, input: "\x80" + body + "\x40\x01\x00\x00\x00", want: "[NULL|hi] [1|NULL]"},
		{name: "indicators not expected", input: "\x07\x00\x00" + body + "\n\x06\x00" + body + "\n", want: "!1 [7|hi]", says: "IndicatorMode"},
		{name: "cut off", input: "\x06\x00" + body + "\n\x06\x00\x07", want: "[7|hi]", says: "middle of the record", fails: true},
		{name: "no marker", input: "\x06\x00" + body + "\x06\x00" + body, says: "end-of-record", fails: true},
		{name: "text", options: Options{Kind: Binary4}, input: "1|some text\n", says: "MaxRecordBytes", fails: true},
	})
}

func TestBinaryTypes(t *testing.T) {
	for _, e := range []struct {
		of          Type
		bytes, text string
	}{
		{Type{Name: "BYTEINT"}, "\x80", "-128"},
		{Type{Name: "INTEGER"}, "\x00\x00\x01\x00", "65536"},
		{Type{Name: "BIGINT"}, "\x00\x00\x00\x00\x00\x00\x00\x80", "-9223372036854775808"},
		{Type{Name: "DECIMAL", Length: 3, Scale: 2}, "\x38\xff", "-2.00"},
		{Type{Name: "DECIMAL", Length: 2, Scale: 2}, "\xfb", "-0.05"},
		{Type{Name: "DECIMAL", Length: 20, Scale: 1}, strings.Repeat("\xff", 16), "-0.1"},
		{Type{Name: "DECIMAL", Length: 38}, "\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00", "18446744073709551616"},
		{Type{Name: "NUMBER"}, "\x04\x02\x00\x9f\xdd", "-88.01"},
		{Type{Name: "FLOAT"}, "\x00\x00\x00\x00\x00\x00\xf8\x3f", "1.5"},
		{Type{Name: "INTDATE"}, "\x07\xb2\x01\x00", "1911-11-11"},
		{Type{Name: "INTDATE"}, "\xbf\xdd\xff\xff", "1899-12-31"},
		{Type{Name: "ANSIDATE"}, "2026-01-02", "2026-01-02"},
		{Type{Name: "TIME", Length: 3, Zoned: true}, "19:20:21.789+05:00", "19:20:21.789+05:00"},
		{Type{Name: "TIMESTAMP"}, "2017-09-09 23:59:59", "2017-09-09 23:59:59"},
		{Type{Name: "CHAR", Length: 6}, " é   ", " é"},
		{Type{Name: "BYTE", Length: 2}, "\x00\xff", `\x00ff`},
		{Type{Name: "VARBYTE"}, "\x00\x00", `\x`},
		{Type{Name: "CLOB"}, "\x02\x00\x00\x00\x00\x00\x00\x00hi", "hi"},
	} {
		o := Options{Kind: Unformatted}
		if r := readAll(t, mustFormat(t, typed(e.of), o), e.bytes); describe(r.records, false) != "["+e.text+"]" {
			t.Errorf("%+v: %q reads as %s (%s), want %s", e.of, e.bytes, describe(r.records, false), r.message(), e.text)
		}
		if got, fault := mustWriter(t, typed(e.of), o).Append(nil, [][]byte{[]byte(e.text)}); string(got) != e.bytes {
			t.Errorf("%+v: %s is written as %q (%v), want %q", e.of, e.text, got, fault, e.bytes)
		}
	}
}

func TestInferredColumns(t *testing.T) {
	columns := typed(Type{Name: "CHAR", Length: 1}, Type{Name: "ANSIDATE"})
	columns[0].Inferred, columns[1].Inferred = true, true
	runExamples(t, Unformatted, columns, []example{
		{name: "integer date", input: "a\x07\xb2\x01\x00", want: "[a|1911-11-11]"},
		{name: "UTF8 and ansiDate", options: Options{Charset: mustCharset(t, "UTF8"), ANSIDates: true}, input: "é 1911-11-11", want: "[é|1911-11-11]"},
		{name: "the table checks lengths", options: Options{Kind: Delimited}, input: "éé|", want: "[éé|NULL]"},
		{name: "truncated by characters", options: Options{Kind: Delimited, Truncate: true}, input: "éé|", want: "[é|NULL]"},
	})
}

func TestTranscode(t *testing.T) {
	for _, e := range []struct{ set, input, want string }{
		{"", "\xff\xfea\x00\x3d\xd8\x00\xde\xfd\xff", "\uFEFFa😀\uFFFD"},
		{"latin1", "\xfe\xff\x00a", "\uFEFFa"},
		{"UTF16", "a\x00b\x00", "\uFEFFab"},
		{"UTF-16BE", "\x00a\x00b", "\uFEFFab"},
		{"", "\xff\xfe\x3d\xd8\n\x00\x00\xdea\x00b", "\uFEFF\xff\n\xffa\xff"},
	} {
		text := mustCharset(t, e.set).Transcode([]byte(e.input[:3]), iotest.OneByteReader(strings.NewReader(e.input)))
		if got, err := io.ReadAll(text); string(got) != e.want || err != nil {
			t.Errorf("%q as %q is %q (%v), want %q", e.input, e.set, got, err, e.want)
		}
	}
	if mustCharset(t, "UTF16").Transcode([]byte(byteOrderMark), bytes.NewReader(nil)) != nil {
		t.Error("UTF-8 with a byte order mark is taken for UTF-16")
	}
}
