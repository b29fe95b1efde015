package numtext

import (
	"regexp"
	"testing"
)

var cases = []struct {
	text    string
	mark    byte
	want    string
	problem Problem
}{
	{"1.5", 0, "1.5", OK},
	{" +1.50E+3\t", 0, "1.50e3", OK},
	{"-.5", 0, "-0.5", OK},
	{"007.", 0, "007", OK},
	{"1e-2", ',', "1e-2", OK},
	{"1,5", 0, "", NeedsMark},
	{",5", 0, "", NeedsMark},
	{"1,500", 0, "", NeedsMark},
	{"1,234.56", 0, "", NeedsMark},
	{"1.234,56", 0, "", NeedsMark},
	{"1.234.567", 0, "", NeedsMark},
	{"1 234", 0, "", NeedsMark},
	{"1,500", ',', "1.500", OK},
	{"1,500", '.', "1500", OK},
	{"-1.234.567,89", ',', "-1234567.89", OK},
	{"1\u202f234,5", ',', "1234.5", OK},
	{"1'234.5", '.', "1234.5", OK},
	{"12,34,567.5", '.', "1234567.5", OK},
	{"1.5", ',', "", Misgrouped},
	{".5", ',', "", Misgrouped},
	{"0.500", ',', "", Misgrouped},
	{"1234.567", ',', "", Misgrouped},
	{"1,234.56", ',', "", Misgrouped},
	{"1,5", '.', "", Misgrouped},
	{"1,2345", '.', "", Misgrouped},
	{"123,45,678", '.', "", Misgrouped},
	{"1,234 567", '.', "", Misgrouped},
	{"(7.25)", 0, "-7.25", OK},
	{" 8.00- ", 0, "-8.00", OK},
	{"( 1.234,50 )", ',', "-1234.50", OK},
	{"\u22127.25", 0, "-7.25", OK},
	{"(-1)", 0, "", NotNumber},
	{"-1-", 0, "", NotNumber},
	{"(1)-", 0, "", NotNumber},
	{"(1", 0, "", NotNumber},
	{"()", 0, "", NotNumber},
	{"", 0, "", NotNumber},
	{".", 0, "", NotNumber},
	{"-", 0, "", NotNumber},
	{"- 1", 0, "", NotNumber},
	{"1 2", 0, "", NotNumber},
	{"1e", 0, "", NotNumber},
	{"1_000", 0, "", NotNumber},
	{"NaN", 0, "", NotNumber},
}

func TestNormalize(t *testing.T) {
	dst := append(make([]byte, 0, 64), '>')
	for _, c := range cases {
		text := []byte(c.text)
		if got, problem := Normalize(dst, text, c.mark); string(got) != ">"+c.want || problem != c.problem {
			t.Errorf("%q with mark %q = %q, %d; want %q, %d", c.text, c.mark, got, problem, c.want, c.problem)
		}
		if n := testing.AllocsPerRun(10, func() { Normalize(dst, text, c.mark) }); n > 0 {
			t.Errorf("%q: %v allocations", c.text, n)
		}
	}
}

func TestWhole(t *testing.T) {
	for text, want := range map[string]any{
		"12.0": "12", "-12.000": "-12", "007": "7", "-0.0": "0", "0e999999999999": "0", "3-": "-3", "1e+06": "1000000", "1.3E+3": "1300", "120e-1": "12",
		"0.05e2": "5", "9.87654E+10": "98765400000", "2.34567890123E+11": "234567890123", "234567000000.0": "234567000000",
		"2.5": Fraction, "1e-01": Fraction, "1.25e1": Fraction, "1e-999999999999": Fraction,
		"2.34567E+11": Rounded, "1e12": Rounded, "1e999999999999": Rounded, "1,000": NeedsMark, "x": NotNumber,
	} {
		out, problem := Whole([]byte(">"), []byte(text), 0)
		var got any = problem
		if problem == OK {
			got = string(out[1:])
		}
		if got != want || out[0] != '>' {
			t.Errorf("%q = %q, %d; want %v", text, out, problem, want)
		}
	}
}

func TestPointCouldGroupWhateverTheSign(t *testing.T) {
	for text, want := range map[string]bool{"1.500": true, "-1.500": true, "(1.500)": true, "1.500-": true, "0.500": false, "1.50": false, "1234.500": false} {
		if PointCouldGroup([]byte(text)) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func FuzzNormalize(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text)
	}
	normal, other := regexp.MustCompile(`^-?\d+(\.\d+)?(e-?\d+)?$`), regexp.MustCompile(`^[\D0]+|\D`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, mark := range []byte{0, '.', ','} {
			got, problem := Normalize(nil, []byte(text), mark)
			if problem == OK && (!normal.Match(got) || string(other.ReplaceAll(got, nil)) != other.ReplaceAllString(text, "")) {
				t.Fatalf("%q with mark %q became %q", text, mark, got)
			}
		}
	})
}
