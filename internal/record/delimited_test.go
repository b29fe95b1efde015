package record

import (
	"errors"
	"math"
	"strings"
	"testing"
)

var comma = Options{Delimiter: ","}

func TestLines(t *testing.T) {
	runExamples(t, Delimited, named("a", "b"), []example{
		{name: "LF", input: "1|x\n2|y\n", want: "[1|x] [2|y]"},
		{name: "CRLF", input: "1|x\r\n2|\r\n", want: "[1|x] [2|NULL]"},
		{name: "CR", input: "1|x\r2|y\r", want: "[1|x] [2|y]"},
		{name: "one line and CR", input: "1|x\r", want: "[1|x]"},
		{name: "LF and CRLF", input: "1|x\n2|y\r\n3|z\n", want: "[1|x] [2|y] [3|z]"},
		{name: "CRLF written twice over", input: "1|x\r\r\n2|y\r\r\n", want: "[1|x] [2|y]"},
		{name: "only the rows' CRLF is", input: "1|x\r\n2|y\r\r\r\n3\n", want: "[1|x] [2|y] !3"},
		{name: "lines are counted once", input: "1|x\r\r\n2\r\r\n", want: "[1|x] !2"},
		{name: "LF and then CR", options: comma, input: "1,x\n\r\"2\",y\n\r3,z\n\r", want: "[1|x] [2|y] [3|z]"},
		{name: "a column added after the CR", options: comma, input: "1\r,x\n\"2\"\r,y\n\"3\r\",z\n", want: "[1|x] [2|y] [3\r|z]"},
		{name: "Ctrl-Z after a value", input: "1|x\x1ay\r\n2|y\x1a\x1a", want: "[1|x\x1ay] [2|y]"},
		{name: "Ctrl-Z after a quote", options: comma, input: "1,\"x\"\x1a", want: "[1|x]"},
		{name: "CR as data", input: "1|x\n2|y\rz\n", want: "[1|x] [2|y\rz]"},
		{name: "CR as data in the first line", input: "1|y\rz\n2|x\n", want: "[1|y\rz] [2|x]"},
		{name: "CR file with a quoted LF", options: comma, input: "1,\"x\ny\"\r2,z\r", want: "[1|x\ny] [2|z]"},
		{name: "CR lines in an LF file", input: "1|x\n2|y\r3|z\n", want: "[1|x] !2", says: "lone CR"},
		{name: "no final line end", input: "1|x\n2|y", want: "[1|x] [2|y]"},
		{name: "blank rows", input: "\n1|x\n\r\n|\n | \t\n2\n||\n\x1a", want: "[1|x] !6"},
		{name: "empty file", input: ""},
		{name: "byte order mark", input: "\uFEFF1|x\n\uFEFF2|y\n", want: "[1|x] !2", says: "byte order mark"},
		{name: "skipped rows", options: Options{SkipRows: 3}, input: "title\n\na|b\n1|x\n", want: "[1|x]"},
		{name: "skipped quoted header", options: Options{Delimiter: ",", SkipRows: 1}, input: "a,\"b\nb\"\n1,x\n", want: "[1|x]"},
		{name: "nothing but skipped rows", options: Options{SkipRows: 3}, input: "a|b"},
		{name: "at the limit", options: Options{MaxRecordBytes: 5}, input: "1|xyz\n2|xyz", want: "[1|xyz] [2|xyz]"},
		{name: "past the limit", options: Options{MaxRecordBytes: 5}, input: "1|xyz\n2|wxyz\n3|x\n", want: "[1|xyz]", says: "MaxRecordBytes", fails: true},
	})
}

func TestFields(t *testing.T) {
	short := []Column{{Name: "a"}, {Name: "b", Type: Type{Name: "VARCHAR", Length: 3}}}
	runExamples(t, Delimited, named("a", "b"), []example{
		{name: "as written", options: comma, input: " 1 ,\\N\\ \n", want: "[ 1 |\\N\\ ]"},
		{name: "NULL and empty", options: comma, input: ",\"\"\n", want: "[NULL|]"},
		{name: "pipe has no quoting", input: "\"1\"|\"x\n", want: "[\"1\"|\"x]"},
		{name: "any trailing delimiters", options: Options{Excess: ExcessIfEmpty}, input: "1|x|\n2|y|||\n3|z||w\n", want: "[1|x] [2|y] !3", says: "4 fields, not 2"},
		{name: "trailing delimiter refused", options: Options{Excess: ExcessRejected}, input: "1|x|\n", want: "!1"},
		{name: "excess flagged", options: Options{Excess: ExcessFlagged}, input: "1|x|y\n2|x|\n", want: "[1|x]* [2|x]"},
		{name: "excess dropped", options: Options{Excess: ExcessDropped}, input: "1|x" + strings.Repeat("|y", 30), want: "[1|x]"},
		{name: "missing accepted", options: Options{AcceptMissing: true}, input: "1\n", want: "[1|NULL]"},
		{name: "another delimiter", input: "1;x\n", want: "!1", says: "TextDelimiter = ';'"},
		{name: "tab", input: "1\tx\n", want: "!1", says: "TextDelimiter = 'TAB'"},
		{name: "title", input: "Report\n1|x\n", want: "!1 [1|x]", says: "SkipRows"},
		{name: "header", columns: named("id", "first_name"), input: "ID|First Name\nid|first_name\n", want: "!1 !2", says: "SkipRows = 1"},
		{name: "quoting wanted", input: "1|\"x|y\"\n", want: "!1", says: "QuotedData"},
		{name: "long delimiter", options: Options{Delimiter: "~|~"}, input: "1~|~x|~\n~|~\n", want: "[1|x|~]"},
		{name: "escaped delimiter", options: Options{EscapeDelimiter: `\`}, input: `1\|2|x\y\|` + "\n", want: `[1|2|x\y|]`},
		{name: "escaped quote", options: Options{Delimiter: ",", EscapeQuote: `\`}, input: `"a\"b\\","c\d"`, want: `[a"b\|c\d]`},
		{name: "own quote marks", options: Options{Quoting: QuoteOptional, OpenQuote: "<<", CloseQuote: ">>"}, input: "<<1|>>>>2>>|<<\n>>", want: "[1|>>2|\n]"},
		{name: "always quoted", options: Options{Quoting: QuoteAlways}, input: "\"1\"|\n\"2\"|y\n", want: "[1|NULL] !2", says: "not quoted"},
		{name: "keep empty", options: Options{KeepEmpty: true}, input: "1|\n", want: "[1|]"},
		{name: "null value", options: Options{Delimiter: ",", Null: "null"}, input: "null,\"null\"\n", want: "[NULL|null]"},
		{name: "several markers", options: Options{Null: "NA", OtherNulls: []string{"-"}}, input: "NA|-\n\\N|na\n", want: "[NULL|NULL] [\\N|na]"},
		{name: "quoted marker", columns: typed(Type{Name: "INTEGER"}, Type{}), options: Options{Delimiter: ",", Null: "-9"}, input: "\"-9\",\"-9\"\n \"-9\",x", want: "[NULL|-9] [NULL|x]"},
		{name: "the usual marker unsaid", options: comma, input: "1,\\N\n2,\"\\N\"\n3,C:\\New\n", want: "!1 [2|\\N] [3|C:\\New]", says: `b: \N is how`},
		{name: "the usual marker as text", options: Options{NullStated: true}, input: "1|\\N\n", want: "[1|\\N]"},
		{name: "quotes after a blank", options: comma, input: "1, \"x, y\"\n \"2\" , \"y\nz\" \n3, z\n", want: "[1|x, y] [2|y\nz] [3| z]"},
		{name: "a quotation after a blank", options: comma, input: "1, \"Al\" said so\n", want: "[1| \"Al\" said so]"},
		{name: "single quotes", options: comma, input: "1,'x, y'\n2,'z'\nNULL,'it\\'s'\n", says: "OpenQuoteMark", fails: true},
		{name: "single quotes and a row without text", options: comma, input: "1,'x'\n2,\n3,NULL\n4,'z'\n", says: "OpenQuoteMark", fails: true},
		{name: "single quotes stated", options: Options{Delimiter: ",", OpenQuote: "'"}, input: "1,'x, y'\n", want: "[1|x, y]"},
		{name: "single quotes as data", options: comma, input: "1,'x'\n2,y\n3,'y,z'\n", want: "[1|'x'] [2|y] !3", says: "OpenQuoteMark"},
		{name: "null by column", options: Options{Null: "NA", ColumnNulls: map[string]string{"B": ""}}, input: "NA|NA\n", want: "[NULL|NA]"},
		{name: "trim", options: Options{Delimiter: ",", TrimLeading: true, TrimTrailing: true}, input: " 1 , \" x, \" \n2,  \n", want: "[1| x, ] [2|NULL]"},
		{name: "trim zeros", options: Options{TrimLeading: true, TrimChar: "0"}, input: "0010|x\n", want: "[10|x]"},
		{name: "too long", columns: short, input: "1|abc\n2|abé\n", want: "[1|abc] !2", says: "b: \"abé\" is longer"},
		{name: "truncated", columns: short, options: Options{Truncate: true}, input: "1|abcd\n2|abé\n", want: "[1|abc] [2|ab]"},
	})
}

func TestBrokenQuotesCostOneRecord(t *testing.T) {
	many := strings.Repeat("2,y\n", 3000)
	limited := Options{Delimiter: ",", MaxRecordBytes: 8000}
	runExamples(t, Delimited, named("a", "b"), []example{
		{name: "inches", options: comma, input: "1,5\" disk\n2,3\" disk\n", want: "[1|5\" disk] [2|3\" disk]"},
		{name: "text after the quote", options: comma, input: "1,x\n2,\"y\"z\n3,w\n", want: "[1|x] !2 [3|w]", says: "b: field 2 has text after"},
		{name: "never closed", options: comma, input: "1,\"x\n2,y\n3,z\n", want: "!1 [2|y] [3|z]", says: "not closed"},
		{name: "closed by a later record", options: comma, input: "1,\"x\n2,y\n3,\"z\"\n", want: "!1 [2|y] [3|z]"},
		{name: "before a record of two lines", options: comma, input: "1,\"x\n2,\"y\nz\"\n", want: "!1 [2|y\nz]"},
		{name: "before another bad record", options: comma, input: "1,\"x\n2,y,y\n3,z\n4,\"w\"\n", want: "!1 !2 [3|z] [4|w]"},
		{name: "all quoted", options: comma, input: "\"1\",\"x\n\"2\",\"y\"\n\"3,\"z\"\n\"4\",\"\"\n", want: "!1 [2|y] !3 [4|]"},
		{name: "two strays and the wrong count", options: comma, input: "\"1,x\n2,y\n3,z\"\n", want: "!1 [2|y] [3|z\"]"},
		{name: "broken on its last line", options: comma, input: "\"one\ntwo \"2\" x\",b\n3,z\n", want: "!1 [3|z]", says: "lines 1 to 2"},
		{name: "broken on its first line", options: comma, input: "\"one \"1\" x\ntwo\",b\n3,z\n", want: "!1 [3|z]", says: "lines 1 to 2"},
		{name: "records inside quotes", options: comma, input: "1,\"x\n2,y\n\"\n", want: "[1|x\n2,y\n]"},
		{name: "records beyond the limit", options: limited, input: "1,\"x\n" + many, want: "!1" + strings.Repeat(" [2|y]", 3000)},
		{name: "prose beyond the limit", options: limited, input: "0,w\n1,\"x\n" + strings.Repeat("word\n", 3000), want: "[0|w]", says: "cannot be told", fails: true},
		{name: "wrong closing mark", options: Options{Delimiter: ",", OpenQuote: "<", CloseQuote: ">"}, input: strings.Repeat("1,<x]\n", 2000), says: "CloseQuoteMark", fails: true},
	})
}

func TestCharacterSets(t *testing.T) {
	in := func(name string) Options { return Options{Charset: mustCharset(t, name)} }
	three := []Column{{Name: "a"}, {Name: "b", Type: Type{Name: "VARCHAR", Length: 3}}}
	runExamples(t, Delimited, named("a", "b"), []example{
		{name: "not UTF-8", input: "1|caf\xe9\n2|é\uFFFD\n", want: "!1 [2|é\uFFFD]", says: `b: byte E9 after "1|caf" is not valid UTF-8; set CharacterSet`},
		{name: "NUL", input: "1|a\x00b\n2|y\n", want: "!1 [2|y]", says: "b: a NUL byte"},
		{name: "Latin-1", options: in("LATIN1_0A"), input: "1|caf\xe9\n2|\n", want: "[1|café] [2|NULL]"},
		{name: "windows-1252", options: in("cp1252"), input: "1|\x80\n2|\x81\n", want: "[1|€] !2", says: "cp1252"},
		{name: "ASCII", options: in("ASCII"), input: "1|é\n", want: "!1", says: "CharacterSet"},
		{name: "a mark overrides", options: in("latin1"), input: "\uFEFF1|é\n", want: "[1|é]"},
		{name: "half a character is a pipe", options: in("KANJISJIS_0S"), input: "\x83\x7c|\x83\x7c\n1|\x83\n", want: "[ポ|ポ] !2"},
		{name: "half a character is an escape", options: Options{Charset: mustCharset(t, "sjis"), Delimiter: ",", EscapeQuote: `\`},
			input: "1,\"\x83\x5c\"\n\",\",2\n", want: "[1|ソ] [,|2]"},
		{name: "delimiter beyond ASCII", options: Options{Charset: mustCharset(t, "latin1"), Delimiter: "§"}, input: "1\xa7\xe9\n\xa7\n", want: "[1|é]"},
		{name: "lengths count the file's bytes", columns: three, options: in("latin1"), input: "1|\xe9\xe9\xe9\n2|\xe9\xe9\xe9\xe9\n", want: "[1|ééé] !2"},
	})
	for _, name := range []string{"klingon", "IBM037", "ISO-2022-JP"} {
		if _, err := LookupCharset(name); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
	for name := range charsetAliases {
		mustCharset(t, name)
	}
	for page := range codePages {
		mustCharset(t, "cp"+page)
	}
}

func TestNamesOfCharacterSets(t *testing.T) {
	for want, names := range map[string]string{
		"\u0080\u00a4": "ISO8859-1 iso_8859_1 iso88591 8859-1 ISO-8859-1 LATIN1 latin-1 WE8ISO8859P1 28591",
		"\uFFFD€":      "ISO8859-15 WE8ISO8859P15 latin9",
		"€¤":           "windows1252 1252 cp1252 WIN1252 WE8MSWIN1252 LATIN1252_3A0",
		"Çñ":           "cp850 IBM850 WE8PC850 437",
		"Ђ¤":           "CL8MSWIN1251 windows-1251",
	} {
		for name := range strings.FieldsSeq(names) {
			if got, _ := mustCharset(t, name).decode(nil, []byte("\x80\xa4")); string(got) != want {
				t.Errorf("%s reads %q, want %q", name, got, want)
			}
		}
	}
	for _, name := range []string{"utf8mb4", "utf8mb3", "AL32UTF8", "utf-8-sig", "65001", "cp65001"} {
		if mustCharset(t, name).encoding != nil {
			t.Errorf("%s is not UTF-8", name)
		}
	}
	if got, _ := mustCharset(t, "cp932").decode(nil, []byte("\x83\x7c")); string(got) != "ポ" {
		t.Errorf("cp932 reads %q", got)
	}
}

func TestTrailingDelimitersAsARule(t *testing.T) {
	const head = "id,name,town\n"
	runExamples(t, CSV, named("id", "name", "town"), []example{
		{name: "one row has one", input: head + "1,Al,Rome\n2,Lee, Jo,\n3,Bo,\n", want: "[1|Al|Rome] !3 [3|Bo|NULL]", says: "4 fields, not 3"},
		{name: "the first row", input: head + "2,Lee, Jo,\n1,Al,Rome\n", want: "!2 [1|Al|Rome]", says: "AcceptTrailingDelimiter"},
		{name: "the first two", input: head + "1,Lee, Jo,\n2,Wu, Li,\n3,Bo,\n", want: "!2 !3 [3|Bo|NULL]"},
		{name: "the only row", input: head + "2,Lee, Jo,\n", want: "!2"},
		{name: "the only row, and no header", options: Options{Kind: Delimited, Delimiter: ","}, input: "2,Lee, Jo,\n", want: "!1"},
		{name: "the only row of pipes", options: Options{Kind: Delimited}, input: "1|Al|Rome|\n", want: "[1|Al|Rome]"},
		{name: "all rows", input: head + "1,Al,Rome,\n2,Bo,,\n", want: "[1|Al|Rome] [2|Bo|NULL]", says: "1 trailing delimiter"},
		{name: "the header too", input: "id,name,town,,\n1,Al,Rome,,\n", want: "[1|Al|Rome]"},
		{name: "only the header", input: "id,name,town,\n1,Al,\n2,Bo,Rome\n", want: "[1|Al|NULL] [2|Bo|Rome]"},
		{name: "the first has one more", input: head + "1,Lee, Jo,,\n2,Al,Rome,\n3,Bo,,\n", want: "!2 [2|Al|Rome] [3|Bo|NULL]"},
		{name: "one has one less", input: "id,name,town,\n1,Al,Rome,\n2,Oslo,\n3,Bo,Bern\n", want: "[1|Al|Rome] !3 [3|Bo|Bern]", says: "missing one"},
		{name: "fields of several lines", input: head + "1,\"A\nl\",Rome,\n2,\"B\no\",,\n", want: "[1|A\nl|Rome] [2|B\no|NULL]"},
		{name: "late rows make none", input: head + "1,Al,Rome\n" + strings.Repeat("2,Lee, Jo,\n", 3), want: "[1|Al|Rome] !3 !4 !5"},
	})
}

func TestAnOrdinaryFirstRecordIsNotKeptWaiting(t *testing.T) {
	for _, start := range []string{"a,b\n1,\n", "a,b,\n1,x,\n"} {
		if _, _, err := mustFormat(t, named("a", "b"), Options{Kind: CSV}).Begin([]byte(start), false, true); err != nil {
			t.Errorf("%q: %v", start, err)
		}
	}
}

func TestStrayQuotesAmongTabs(t *testing.T) {
	tab := Options{Delimiter: "\t"}
	runExamples(t, Delimited, named("a", "b"), []example{
		{name: "two that pair up", options: tab, input: "1\t\"so\n2\ty\n\n3\t12\"\n4\tz\n", want: "!1 [2|y] [3|12\"] [4|z]", says: "QuotedData = 'No'"},
		{name: "in the first column", options: tab, input: "\"so\t1\n12\"\t2\n", want: "!1 [12\"|2]"},
		{name: "among faulty rows", options: tab, input: "1\t\"so\n2\n3\t12\"\n4\tz\n", want: "!1 [4|z]", says: "lines 1 to 3"},
		{name: "indented text may be rows", options: tab, input: "1\t\"if x:\n\ty\"\n", want: "!1", says: "'Optional'"},
		{name: "prose", options: tab, input: "1\t\"x\ny\"\n2\t\"x\ny\nz\tz\nw\"\n", want: "[1|x\ny] [2|x\ny\nz\tz\nw]"},
		{name: "all quoted", options: tab, input: "\"1\"\t\"x\n2\ty\"\n", want: "[1|x\n2\ty]"},
		{name: "quoting stated", options: Options{Delimiter: "\t", Quoting: QuoteOptional}, input: "1\t\"x\n2\ty\"\n", want: "[1|x\n2\ty]"},
		{name: "commas are trusted", options: comma, input: "1,\"x\n2,y\"\n", want: "[1|x\n2,y]"},
	})
}

func TestBlankRowsAreCounted(t *testing.T) {
	for _, e := range []struct {
		options Options
		input   string
		want    int
	}{
		{Options{Kind: CSV}, "\na,b\n\n1,\"x\n\n\"\n,\n \r\na,b\n2,y\n\n\x1a", 4},
		{Options{Kind: Delimited, TrailerField: 2}, "1|x\n\n|\nT|1\n\n", 2},
		{Options{Kind: JSONLines}, "{}\n\n{}\n", 1},
		{Options{Kind: Copy}, "1\tx\n\n\t\n\\.\n", 1},
	} {
		format := mustFormat(t, named("a", "b"), e.options)
		if r := checkAgreement(t, format, []byte(e.input), 1, 1); r.blank != e.want || r.err != nil {
			t.Errorf("%q has %d blank rows (%v), want %d", e.input, r.blank, r.err, e.want)
		}
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	tar := "in.csv" + strings.Repeat("\x00", 251) + "ustar\x0000" + strings.Repeat("\x00", 247) + "a,b\n1,x\n"
	runExamples(t, CSV, named("a", "b"), []example{
		{name: "tar", input: tar, says: "tar archive", fails: true},
		{name: "tar as Delimited", options: Options{Kind: Delimited}, input: tar, says: "tar -xf", fails: true},
		{name: "7-Zip", input: "7z\xbc\xaf\x27\x1c\x00", says: "7-Zip", fails: true},
		{name: "JSON Lines", input: `{"a":1,"b":2}`, says: "Format = 'JSON'", fails: true},
		{name: "JSON array", input: "[\n {\n  \"a\": 1,\n  \"b\": 2\n }\n]", says: "Format = 'JSON'", fails: true},
	})
}

func TestTrailer(t *testing.T) {
	counted := Options{TrailerField: 2}
	runExamples(t, Delimited, named("a", "b"), []example{
		{name: "right", options: counted, input: "1|x\n\n2|y\nT|002|more\n\n", want: "[1|x] [2|y]"},
		{name: "only a trailer", options: counted, input: "T|0"},
		{name: "wrong", options: counted, input: "1|x\nT|2\n", want: "[1|x]", says: "row count of 2, but 1", fails: true},
		{name: "cut off", options: counted, input: "1|x\n2|y\n", want: "[1|x]", says: "cut short", fails: true},
		{name: "empty", options: counted, says: "missing", fails: true},
		{name: "prefix", options: Options{TrailerField: 2, TrailerPrefix: "T"}, input: "1|x\n2|1\n", want: "[1|x]", says: "TrailerPrefix", fails: true},
		{name: "CSV", options: Options{Kind: CSV, TrailerField: 2, TrailerPrefix: "T"}, input: "a;b\n1;x\n\"T\";\"1\"\n", want: "[1|x]"},
		{name: "JSON", options: Options{Kind: JSONLines, TrailerField: 1}, input: "{\"a\":5}\n{\"count\":1}\n", want: "[5|NULL]"},
	})
}

func TestDeferred(t *testing.T) {
	columns := []Column{{Name: "a", Type: Type{Name: "JSON", Deferred: true, Length: 5}}, {Name: "b", Type: Type{Name: "BLOB", Deferred: true}}}
	o := Options{ReadDeferred: func(name string, _ int) ([]byte, error) {
		if content, ok := map[string]string{"doc.json": "{}", "long": "123456", "blob": "\x00\xff", "none": ""}[name]; ok {
			return []byte(content), nil
		}
		return nil, errors.New("no such file")
	}}
	runExamples(t, Delimited, columns, []example{
		{name: "read", options: o, input: "doc.json|blob\nnone|\n", want: `[{}|\x00ff] [|NULL]`},
		{name: "missing", options: o, input: "gone|blob\n", want: "!1", says: `a: cannot read the file "gone"`},
		{name: "too long", options: o, input: "long|\n", want: "!1", says: "6 bytes"},
		{name: "not text", options: o, input: "blob|\n", want: "!1", says: "NUL"},
	})
}

func TestHugeField(t *testing.T) {
	huge := strings.Repeat("x,\n", 1<<20)
	r := readInSteps(t, mustFormat(t, named("a", "b"), Options{Kind: Delimited, Delimiter: ","}), []byte("1,\""+huge+"\"\n2,y\n"), 1<<20, math.MaxInt)
	if describe(r.records, false) != "[1|"+huge+"] [2|y]" {
		t.Fatalf("read %d records: %v", len(r.records), r.err)
	}
}

func TestUnterminated(t *testing.T) {
	for input, want := range map[string]bool{"1|x\n": false, "1|x\n2|y": true, "1|x\n2|y\r": true, "1|x\r2|y\r": false, "1|x\n|": true} {
		layout := readAll(t, mustFormat(t, named("a", "b"), Options{Kind: Delimited}), input).layout
		if extent, _ := layout.Cut([]byte(input), true, 9); extent.Unterminated != want {
			t.Errorf("%q: Unterminated is %v", input, extent.Unterminated)
		}
	}
}

func TestFramedRecordsLoadAgain(t *testing.T) {
	for _, e := range []struct {
		options Options
		input   string
		first   bool
	}{
		{Options{Kind: CSV}, "\uFEFFtitle\r\nb;a\r\nx;1", true},
		{Options{Kind: Delimited, SkipRows: 1}, "a|b\n1|x\n", true},
		{Options{Kind: Delimited, SkipRows: 1}, "1|x\n", false},
	} {
		format := mustFormat(t, named("a", "b"), e.options)
		layout, head, err := format.Begin([]byte(e.input), true, e.first)
		if err != nil {
			t.Fatal(err)
		}
		raw, frame := decode(t, layout, []byte(e.input[head.Bytes:]), 0)[0].Raw, layout.Frame()
		if got := describe(readAll(t, format, string(frame.Head)+string(raw)+string(frame.LineEnd)).records, false); got != "[1|x]" {
			t.Errorf("%q loads again as %q", e.input, got)
		}
	}
}

func TestFaultyOptions(t *testing.T) {
	for says, o := range map[string]Options{
		"line end":        {Kind: Delimited, Delimiter: "\n"},
		"each other":      {Kind: CSV, Delimiter: `"`},
		"did you mean ab": {Kind: CSV, ColumnNulls: map[string]string{"ac": ""}},
		"no width":        {Kind: Text},
		"no trailer":      {Kind: Binary, TrailerField: 1},
		"CharacterSet":    {Kind: Delimited, Delimiter: "€", Charset: mustCharset(t, "latin1")},
	} {
		if _, err := New(named("ab"), o); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%+v: %v, want %q", o, err, says)
		}
	}
}
