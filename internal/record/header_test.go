package record

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestHeader(t *testing.T) {
	runExamples(t, CSV, named("id", "first_name", "city"), []example{
		{name: "plain", input: "id,first_name,city\n1,Al,Rome\n", want: "[1|Al|Rome]", says: "header on line 1, separator ','"},
		{name: "order, case, spaces, mark", input: "\uFEFF\"CITY\", First Name ,Id\r\nRome,\"Al\",1\r\n", want: "[1|Al|Rome]"},
		{name: "wrapped name", input: "id,\"First\nName\"\n1,Al\n", want: "[1|Al|NULL]"},
		{name: "semicolon", input: "\"id\";\"city\"\n1,5;Rome\n", want: "[1,5|NULL|Rome]", says: "not in the file: first_name"},
		{name: "tab", input: "id\tcity\n1\ta,b\n", want: "[1|NULL|a,b]", says: "'TAB'"},
		{name: "pipe is quoted too", input: "id|city\n1|\"a|b\"\n", want: "[1|NULL|a|b]"},
		{name: "titles", input: "Our \"best, 2026;;\n;;\nCity;Rome\n\nid;first name;city\n1;Al;Rome\n;;\n", want: "[1|Al|Rome]", says: "line 5"},
		{name: "title with an open quote", input: "\"Report\nid,city\n1,\"Rome\"\n", want: "[1|NULL|Rome]"},
		{name: "title is a column's name", input: "City\nid,city\n1,Rome\n", want: "[1|NULL|Rome]"},
		{name: "one column", input: "city\nRome\nid\n", want: "[NULL|NULL|Rome] [NULL|NULL|id]"},
		{name: "sep line", input: "sep=^\nid^city\n1^a,b\n", want: "[1|NULL|a,b]"},
		{name: "stated delimiter wins", options: Options{Delimiter: ";"}, input: "id,city\n1,Rome\n", says: "separator ';'", fails: true},
		{name: "empty names", input: "id,,city,,\n1,,Rome,,\n2,7,Oslo\n3,,Bern,x\n", want: "[1|NULL|Rome] !3 !4", says: "no name"},
		{name: "row index", input: ",id,city\n0,1,Rome\n\"1\",2,Oslo\n", want: "[1|NULL|Rome] [2|NULL|Oslo]", says: "row index"},
		{name: "an index that is data", input: ",id,city\n2026-03-04,1,Rome\n", want: "!2", says: "no name"},
		{name: "punctuation", columns: named("weight_kg", "no"), input: "No.,Weight [kg]\n1,2\n", want: "[2|1]"},
		{name: "punctuation fits two", columns: named("ab", "a.b"), input: "a/b\n", says: "could be column ab or a.b", fails: true},
		{name: "punctuation yields", options: Options{Excess: ExcessDropped}, input: "id#,id,city\n7,1,Rome\n", want: "[1|NULL|Rome]", says: `dropped: "id#"`},
		{name: "cut by PostgreSQL", columns: named(strings.Repeat("n", 63), strings.Repeat("é", 31)),
			input: strings.Repeat("É", 40) + "," + strings.Repeat("N", 70) + "\n1,2\n", want: "[2|1]"},
		{name: "longer than a name that was not cut", columns: named("id", strings.Repeat("n", 62)), input: "id," + strings.Repeat("n", 70) + "\n", says: "matches no column", fails: true},
		{name: "nothing is near", input: "id,zip\n", says: `"zip" matches no column. Mend`, fails: true},
		{name: "what is near is taken", input: "id,city,citys\n", says: `"citys" matches no column. Mend`, fails: true},
		{name: "single quotes", input: "'id','city'\n'1','Rome'\n", says: "OpenQuoteMark", fails: true},
		{name: "only a header", input: "id,city"},
		{name: "only blanks", input: "\n,,\n"},
		{name: "typo", input: "id,frist name\n1,Al\n", says: `"frist name" matches no column; the nearest is first_name`, fails: true},
		{name: "typo before a second header", input: "id,cty\n1,Rome\nid,city\n2,Oslo\n", says: `"cty"`, fails: true},
		{name: "unknown name before a second header", input: "id,town\n1,Rome\n2,Bern\nid,city\n2,Oslo\n", says: `"town"`, fails: true},
		{name: "records before a header", input: "1,Rome\n2,Bern\n3,Kiev\nid,city\n4,Oslo\n", says: "look like records", fails: true},
		{name: "unknown name", input: "Title\nid;city;salary\n1;Rome;5\n", says: `line 2 does not fit the columns: "salary"`, fails: true},
		{name: "twice", input: "id,city,ID\n", says: "id twice", fails: true},
		{name: "no header", input: "1,Al,Rome\n", says: "no header", fails: true},
		{name: "too far down", input: strings.Repeat("title\n", 100) + "id,city\n", says: "first 100 lines", fails: true},
		{name: "skipped by mistake", options: Options{SkipRows: 1}, input: "id,city\n1,Rome\n", says: "SkipRows", fails: true},
		{name: "UTF-16 without a mark", input: "i\x00d\x00\n\x00", says: "UTF-16", fails: true},
		{name: "Latin-1 name", columns: named("id", "café"), input: "id,caf\xe9\n", says: "CharacterSet", fails: true},
		{name: "ambiguous name", columns: named("a_b", "ab"), input: "ab,A B\n", says: "could be column a_b or ab", fails: true},
		{name: "exact names win", columns: named("a_b", "ab"), input: "ab,a_b\n1,2\n", want: "[2|1]"},
		{name: "case alone differs less", columns: named("a_b", "ab"), input: "AB,A_B\n1,2\n", want: "[2|1]"},
		{name: "ambiguous separator", columns: named("a", "b", "a;b"), input: "a;b\n", says: "set TextDelimiter", fails: true},
	})
}

func TestJoinedFiles(t *testing.T) {
	const first, both = "code,town\nA,Rome\n", "[A|Rome] [B|Oslo]"
	many := strings.Repeat("A,Rome\n", 3*countedBytes/7)
	runExamples(t, CSV, named("code", "town"), []example{
		{name: "the same header", input: first + "code,town\nB,Oslo\n", want: both},
		{name: "mark, quotes and case", input: first + "\x1a\uFEFF\"CODE\", \"Town\",\r\nB,Oslo\n", want: both},
		{name: "far down", input: "code,town\n" + many + "Code,Town\n" + many, want: strings.TrimSpace(strings.Repeat("[A|Rome] ", 2*len(many)/7))},
		{name: "an empty file with a mark", input: first + "\uFEFF\nB,Oslo\n", want: both},
		{name: "another order", input: first + "town,code\nOslo,B\n", want: "[A|Rome]", says: "not those of line 1", fails: true},
		{name: "another order is data without a header", options: Options{Kind: Delimited}, input: "A|Rome\ntown|code\n", want: "[A|Rome] [town|code]"},
		{name: "another order and a strange name", columns: named("code", "town", "note"), input: "code,town,note\ncode,town,x\ntown,code,remark\nOslo,B,y\n",
			want: "[code|town|x]", says: "is a header", fails: true},
		{name: "other columns", columns: named("code", "town", "land"), input: first + "code,land\nB,Peru\n", want: "[A|Rome|NULL]", says: "is a header", fails: true},
		{name: "a marked header with a strange name", input: first + "\uFEFFplace,code\nOslo,B\n", want: "[A|Rome]", says: "is a header", fails: true},
		{name: "a strange name beside names that cannot be values", columns: typed(Type{Name: "INTEGER"}, Type{Name: "INTEGER"}, Type{}),
			input: "a,b,c\nb,a,remark\n1,2,x\n", says: "is a header", fails: true},
		{name: "a mark before a record", input: first + "\uFEFFB,Oslo\n", want: "[A|Rome] !3", says: "byte order mark"},
		{name: "UTF-8 after Latin-1", options: Options{Charset: mustCharset(t, "latin1")}, input: first + "\uFEFFcode,town\nB,Köln\n", want: "[A|Rome]", says: "UTF-8 begins", fails: true},
		{name: "values that are names", input: first + "code,Oslo\ntown,town\ntown,\n", want: "[A|Rome] [code|Oslo] [town|town] [town|NULL]"},
		{name: "names with other marks", input: first + "{code},{town}\n--code,--town\n\"code:\",town\nB,Oslo\n", want: "[A|Rome] !3 !4 [code:|town] [B|Oslo]", says: "spells the header"},
		{name: "one name with other marks", input: "code\n#code\ncode.\n", want: "[#code|NULL] [code.|NULL]"},
		{name: "the header's own marks", input: "Code:,_town\nA,Rome\nCODE:,_TOWN\ncode,town\nB,Oslo\n", want: both},
		{name: "a header within quotes", input: first + "B,\"x\ncode,town\n\"\n", want: "[A|Rome] [B|x\ncode,town\n]"},
		{name: "a delimiter in a name", columns: named("size", "size_cm"), input: "\"Size, cm\",Size\n1,2\n\"SIZE, CM\",size\n", want: "[2|1]"},
		{name: "Cyrillic", columns: named("код", "город"), input: "код,город\nА,Рим\nКОД,Город\n", want: "[А|Рим]"},
		{name: "Latin-1", columns: named("été", "b"), options: Options{Charset: mustCharset(t, "latin1")}, input: "\xe9t\xe9,b\n1,2\n\xc9T\xc9,B\n", want: "[1|2]"},
		{name: "index and dropped names", options: Options{Excess: ExcessDropped}, input: ",x,code,town\n0,1,A,Rome\n,X,code,town\n0,1,B,Oslo\n", want: both},
		{name: "a skipped header", options: Options{Kind: Delimited, SkipRows: 1}, input: "code|town\nA|Rome\nCODE|TOWN\nB|Oslo\n", want: both},
		{name: "a skipped record", options: Options{Kind: Delimited, SkipRows: 1}, input: "B|Oslo\nA|Rome\nB|Oslo\n", want: both},
		{name: "names as short as grades", columns: named("a", "b"), input: "a,b\nB,A\nA,B\n\"A\",\"B\"\n\"a\",\"b\"\n", want: "[B|A] !3 [A|B]", says: "spells the header"},
		{name: "one column of numbers", columns: typed(Type{Name: "INTEGER"}), input: "a\n1\nA\n2\n", want: "[1] [2]"},
		{name: "one column of text", input: "code\nA\ncode\n\uFEFFcode\n\"code\"\n", want: "[A|NULL] !3 [code|NULL]", says: "spells the header"},
	})
}

// Judging a row costs as much as loading several.
func TestValuesThatResembleNamesAreNotJudged(t *testing.T) {
	asides := readAll(t, mustFormat(t, named("id", "user", "town"), Options{Kind: CSV}), "id,user,town\n").layout.(*textLayout).rows.asides
	for row, want := range map[string]bool{"id-7,user_7,Rome": false, "user,Al,Rome": false, `"id","7","town"`: false, "1,Al,St. Gall.": false, `"USER", id`: true} {
		if asides.suspect([]byte(row)) != want {
			t.Errorf("%s: want %v", row, want)
		}
	}
}

func TestOutputOfQueryTools(t *testing.T) {
	runExamples(t, CSV, named("id", "town"), []example{
		{name: "sqlcmd", input: "id,town\r\n--,----\r\n1,Rome\r\n\r\n(1 row affected)\r\n", want: "[1|Rome]", says: "dashes"},
		{name: "SQL*Plus in pages", input: "\n  ID,TOWN \n----,-----\n   1,Rome\n\n  ID,TOWN \n----,-----\n   2,Oslo\n\n2 rows selected.\n", want: "[   1|Rome] [   2|Oslo]"},
		{name: "psql", input: "id|town\n1|Rome\n(1 row)\n", want: "[1|Rome]"},
		{name: "one column", input: "town\n----\nRome\n\n(1 rows affected)\n", want: "[NULL|Rome]"},
		{name: "one column without dashes", input: "town\n(1 row)\n----\n", want: "[NULL|(1 row)] [NULL|----]"},
		{name: "dashes for missing values", input: "id,town\n--,--\n-,-\n", want: "[--|--] [-|-]"},
		{name: "a count in a field", input: "id,town\n1,2 rows selected.\n", want: "[1|2 rows selected.]"},
	})
}

func TestRowsAboveTheHeader(t *testing.T) {
	columns := []Column{{Name: "id", Type: Type{Name: "INTEGER"}}, {Name: "town"}, {Name: "day", Type: Type{Name: "ANSIDATE"}}}
	const rest, row = "id,town,day\n3,Bern,\n", "[3|Bern|NULL]"
	runExamples(t, CSV, columns, []example{
		{name: "records and a gap", input: "1,Rome,\n2,Oslo,2026-03-04\n\n" + rest, says: "lines 1 to 2 above it look like records", fails: true},
		{name: "one record under a title", input: "Towns\n1,Rome,\nPart two\n" + rest, says: "SkipRows = 3", fails: true},
		{name: "skipped as told", options: Options{SkipRows: 1}, input: "1,Rome,\n" + rest, want: row},
		{name: "under a mistyped header", input: "id,place,day\n1,Rome,\n\n" + rest, says: `line 1 does not fit the columns: "place"`, fails: true},
		{name: "under a shorter header", input: "id,place\n1,Rome\n" + rest, says: `"place"`, fails: true},
		{name: "titles", input: "2026,,\nMade by,Al,today\n,,2026-03-04\n" + rest, want: row},
		{name: "all text", columns: named("town", "land"), input: "Rome,Italy\ntown,land\n", says: "line 1 above it looks like a record", fails: true},
		{name: "text under a shorter header", columns: named("code", "town", "land"), input: "code,place\nA,Rome\nB,Oslo\ncode,town,land\n", says: `"place"`, fails: true},
		{name: "labels of numbers", columns: typed(Type{}, Type{Name: "INTEGER"}), input: "Sales, 2026\nRows:,1\na,b\nx,1\n", want: "[x|1]"},
		{name: "labels", columns: named("town", "land"), input: "Towns, by land\nFrom:,Al\ntown,land\nRome,Italy\n", want: "[Rome|Italy]"},
		{name: "one column", columns: named("town"), input: "Rome\nOslo\nBern\ntown\nKiev\n", says: "look like records", fails: true},
	})
}

func TestAbsentColumns(t *testing.T) {
	columns := named("a", "b", "c")
	got := readAll(t, mustFormat(t, columns, Options{Kind: CSV}), "c,a\n").layout.Columns()
	if got[0].Absent || !got[1].Absent || got[2].Absent || columns[1].Absent {
		t.Fatalf("columns are %+v, and the format's %+v", got, columns)
	}
}

// TestCSVSpectrum uses the files of github.com/max-mapper/csv-spectrum, where they are at hand.
func TestCSVSpectrum(t *testing.T) {
	root := filepath.Join("..", "..", "..", "shared", "data", "csv-spectrum")
	files, _ := filepath.Glob(filepath.Join(root, "csvs", "*.csv"))
	if len(files) == 0 {
		t.Skip("csv-spectrum is not there")
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".csv")
		t.Run(name, func(t *testing.T) {
			var want []map[string]string
			if err := json.Unmarshal(mustRead(t, filepath.Join(root, "json", name+".json")), &want); err != nil {
				t.Fatal(err)
			}
			names := slices.Sorted(maps.Keys(want[0]))
			r := readInSteps(t, mustFormat(t, named(names...), Options{Kind: CSV}), mustRead(t, file), 3, 1)
			var got []map[string]string
			for _, rec := range r.records {
				row := map[string]string{}
				for i, field := range rec.Fields {
					if field != nil {
						row[names[i]] = string(field)
					}
				}
				got = append(got, row)
			}
			if r.err != nil || !slices.EqualFunc(got, want, maps.Equal) {
				t.Fatalf("read %q (%v), want %q", got, r.err, want)
			}
		})
	}
}

func mustRead(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
