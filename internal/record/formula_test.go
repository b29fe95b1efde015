package record

import "testing"

func TestWhatASpreadsheetWouldRun(t *testing.T) {
	for want, values := range map[bool][]string{
		true: {
			"=1+1", "=A1", "=x", "@SUM(A1)", "@sum (1)", "+cmd|' /C calc'!A0", "-2+3", "+1+1", "+1-1", "-2-3", "-2*3", "-(5)", "--5", "-A1", "+$b$2", "@A1", "@5",
			"-2+3+cmd|' /C calc'!A0", `+HYPERLINK("http://h.invalid")`, `- see hyperlink ("x")`, "-Sheet2!A1", "+'[b.xlsx]s'!A1", "-x+y", `+"a"&"b"`,
			"\t=1+1", "\r=1+1", " =1+1", `"=1+1"`, "＝1+1", "＠SUM（A1）", "+1 555 123 4567+A1", "-1e3+1", "- 2 + 3", "-2 +\nnow()",
		},
		false: {
			"", "=", "-", "+", "@", "--", "+/-", "5", "-5", "+5", "-0.5", "-.5", "-1,234.50", "-1 234,5", "-1.5e-07", "-1E+30", "-5%", "-$5.00", "-Infinity", "-5 °C",
			"+1 (555) 123-4567", "+1-555-123-4567", "+44 20 7946 0958", "+49 (0)30/123456", "+1.555.123.4567", "+1 555 123 4567 ext. 12", "+1(555)1234567 x12",
			"-1 days +02:00:00", "-02:00:00", "-1 years -2 mons", "+05:30", "@alice", "@bob12", "@Bob-Smith thanks!", "- buy milk (2 l)", "-- a remark", "-n/a", "-rf",
			"a=1+1", "1+1", "a@b.example", "'=1+1", " a", `"a"`, "ａ",
		},
	} {
		for _, value := range values {
			if isFormula([]byte(value)) != want {
				t.Errorf("%q: want %v", value, want)
			}
		}
	}
}

func TestEscapingCountsWhatItWritesAndLeavesTheFieldsAlone(t *testing.T) {
	e, err := NewEscaping([]Column{{Name: "=a"}, {Name: "b"}}, Options{Kind: CSV, ColumnNulls: map[string]string{"=A": "none"}})
	if err != nil {
		t.Fatal(err)
	}
	out, shared := e.Head(), [][]byte{[]byte("=1,2"), []byte("@f()")}
	for _, fields := range [][][]byte{shared, {nil, []byte("-1")}, {[]byte("=1"), []byte("\x00")}} {
		out, _ = e.Append(out, fields)
	}
	if got := string(out); got != "'=a,b\n\"'=1,2\",'@f()\nnone,-1\n" || e.InHead != 1 || e.InRecords != 2 || string(shared[0]) != "=1,2" {
		t.Errorf("wrote %q, counted %d and %d, left %q", got, e.InHead, e.InRecords, shared)
	}
}
