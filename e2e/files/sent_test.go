package files_test

import (
	"fmt"
	"strings"
	"testing"
)

const triple = "id int, name text, town text"

func TestNoRowIsMisreadInSilence(t *testing.T) {
	each(t, map[string]outcome{
		"a comma in the first row": {columns: triple, file: "id,name,town\n2,Lee, Jo,\n1,a,\n", rows: "1|a|NULL", rejects: "2:2,Lee, Jo,", says: says("AcceptTrailingDelimiter")},
		"any trailing delimiters":  {file: "id,name\n1,a\n2,b,,\n", flags: "--reader AcceptTrailingDelimiter=always", rows: ab},
		"stray quotes among tabs":  {file: "id\tname\n9\t\"so\n1\ta\n2\t12\"\n", rows: `1|a; 2|12"`, rejects: "2:9\t\"so", says: says("QuotedData = 'No'")},
		"joined in another order":  {columns: "id int, n int", file: "id,n\n1,5\nN,ID\n6,2\n", rows: "1|5", exit: 12, says: says("in.txt:3", "header")},
		"records above a gap":      {file: "1,a\n\nid,name\n2,b\n", exit: 12, says: says("--skip-rows")},
		"blank rows":               {file: "id,name\n1,a\n\n,\n2,b\n", rows: ab, says: says("2 blank rows")},
		"a repeated header":        {file: "id,name\n1,a\nID,Name\n2,b\n", rows: ab, says: says("1 row as a repeated header")},
		"sqlcmd":                   {file: "id,name\r\n--,----\r\n1,a\r\r\n2, \"b\"\r\n\r\n(2 rows affected)\r\n\x1a", flags: "--row-count 2", rows: ab},
		"single quotes":            {file: "id,name\n1,'a'\n2,'b'\n", exit: 12, says: says("single quotes", "--reader OpenQuoteMark")},
		"single quotes stated":     {file: "'id','name'\n1,'a'\n2,'b'\n", flags: "--reader OpenQuoteMark='", rows: ab},
		"ISO8859-1":                {file: "id,name\n1,\x80\n", flags: "--charset ISO8859-1", rows: "1|\u0080"},
		"bytes":                    {columns: "id int, b bytea", file: "id,b\n1,0xCAFE\n2,CAFE\n", rows: `1|\xcafe`, rejects: "3:2,CAFE", says: says("--reader BinaryFormat")},
		"zero date":                {columns: "id int, d date", file: "id,d\n1,\n2,0000-00-00\n", rows: "1|NULL", rejects: "3:2,0000-00-00", says: says("zero date", "--null")},
	}, byLoad)
}

func TestOrdinaryFilesLoad(t *testing.T) {
	each(t, map[string]outcome{
		"COPY text":      {columns: triple, file: "1\ta\\tb\t\\N\n2\tc\\\nd\t\n", flags: "--format copy", rows: "1|a\tb|NULL; 2|c\nd|"},
		"JSON array":     {file: "[\n {\"id\": 1, \"name\": \"a\"},\n {\"id\":\n\"x\"}, {\"id\": 2, \"name\": \"b\"}]", flags: "--format json", rows: ab, rejects: `3:{"id": "x"}`},
		"pandas":         {columns: "id int, weight_kg int", file: ",ID,Weight [kg]\n0,1.0,1e+06\n1,2.0,(7)\n", rows: "1|1000000; 2|-7", says: says("row index")},
		"base64":         {columns: "id int, b bytea", file: "id,b\n1,yv4=\n", flags: "--reader BinaryFormat=base64", rows: `1|\xcafe`},
		"\\N as text":    {file: "id,name\n1,\\N\n", flags: "--null=", rows: `1|\N`},
		"quoted markers": {columns: "id int, n int, u uuid, name text NOT NULL", file: "id,n,u,name\n1,\"-9\",\"NA\",\"NA\"\n2,NA,-9,b\n", flags: "--null NA --null -9", rows: "1|NULL|NULL|NA; 2|NULL|NULL|b"},
		"several formats": {columns: "a date, b date, c timestamp", file: "a,b,c\n03/04/2026,05-APR-55,86400000\n",
			flags: "--date-format DD/MM/YYYY --date-format DD-MON-RR --date-format epoch-ms", rows: "2026-04-03|1955-04-05|1970-01-02 00:00:00"},
	}, byLoad)
}

func TestTextFieldsHeedTheReaderOnTheirWayToOtherTypes(t *testing.T) {
	const schema = "id VARCHAR(9), v VARCHAR(9)"
	type use struct{ column, value, attrs, file, rows string }
	each(t, map[string]use{
		"quoted markers":       {"int", ":v", "NullValue = ['NA', '-9']", "1,\"NA\"\n2,\"-9\"\n", "1|NULL; 2|NULL"},
		"a marker of no value": {"int", ":v", "NullValue = 'NA'", "1,\"NA\"\n", "1|NULL"},
		"1.500, worked on":     {"numeric", "lower(:v)", "NullValue = 'NA'", "1;1.500\n2;0.500\n", "2|0.500"},
		"bytes, worked on":     {"bytea", "lower(:v)", "NullValue = 'NA'", "1,0xCAFE\n2,CAFE\n3,NA\n", `1|\xcafe; 3|NULL`},
		"hex, worked on":       {"bytea", "lower(:v)", "BinaryFormat = 'Hex'", "1,0xCA\n2,FE\n", `1|\xca; 2|\xfe`},
		"base64, worked on":    {"bytea", ":v || '='", "BinaryFormat = 'Base64'", "1,yv4\n", `1|\xcafe`},
		"raw, worked on":       {"bytea", "lower(:v)", "BinaryFormat = 'Raw'", "1,\\X\n", `1|\x5c78`},
	}, func(t *testing.T, c use) {
		d := newDesk(t, "id int, v "+c.column)
		separator := c.file[1:2]
		d.Write("in.txt", "id"+separator+"v\n"+c.file)
		d.scriptWith("DEFINE SCHEMA s ("+schema+");", "'INSERT INTO t VALUES (:id, "+strings.ReplaceAll(c.value, "'", "''")+");'", bulk,
			"SELECT * FROM OPERATOR ($FILE_READER(s) ATTR (FileName = 'in.txt', Format = 'CSV', "+c.attrs+"))")
		d.run()
		d.holds(c.rows)
	})
}

func TestJSONIsToldByItsName(t *testing.T) {
	d := newDesk(t, pair)
	d.Write("a.json.gz", pack(".gz", `[{"id":1,"name":"a"}]`))
	d.Write("b.json", `{"id":2,"name":"b"}`)
	d.load("a.json.gz", "b.json").Exits(0)
	d.holds(ab)
}

func TestAJSONArrayOnOneLineResumes(t *testing.T) {
	d := newDesk(t, pair)
	var objects []string
	for id := 1; id <= 9; id++ {
		objects = append(objects, fmt.Sprintf(`{"id":%d,"name":"n%[1]d"}`, id))
	}
	d.Write("in.json", "["+strings.Join(objects, ",")+"]")
	d.reads(stream, "", "FileName = 'in.json', Format = 'JSON'")
	d.killAt(6)
	d.holds(rows(1, 4))
	d.run().Exits(0)
	d.holds(rows(1, 9))
}

func TestLateDecimalCommasPutAnEarlyNumberInDoubt(t *testing.T) {
	d := newDesk(t, "id int, n numeric")
	d.Write("in.txt", "id\tn\n1\t1.500\n"+strings.Repeat("0\t7\n", 20_000)+"2\t2,5\n3\t1.500\n")
	d.load("in.txt").Exits(4).Says("--decimal-mark")
	d.rejected("2:1\t1.500; 20003:2\t2,5; 20004:3\t1.500")
}
