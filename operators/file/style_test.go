package file

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loader/internal/record"
)

func TestTheNameHasItsSayInTheFormat(t *testing.T) {
	const pipes, escaped = "1|=2\n", "1,'=2\n"
	head := strings.Join(record.Names(twoColumns), ",") + "\n"
	object := `{"` + twoColumns[0].Name + `":"1","` + twoColumns[1].Name + `":"=2"}` + "\n"
	for attrs, want := range map[string]string{
		"o.txt": pipes, "o.dat": pipes, "o": pipes, "o.gz": pipes, "o.csv.20300101": pipes,
		"o.csv": head + escaped, "O.CSV.gz": head + escaped, "o.txt Format=CSV": head + escaped,
		"o.csv TextDelimiter=,": escaped, "o.csv Format=Delimited": pipes, "o.txt EscapeFormulas=Yes": "1|'=2\n",
		"o.csv EscapeFormulas=No": head + "1,=2\n",
		"o.tsv":                   strings.ReplaceAll(head+escaped, ",", "\t"), "o.tsv Format=Delimited TextDelimiter=TAB": "1\t=2\n",
		"o.jsonl": object, "o.ndjson.zst": object, "o.json Format=JSON": object,

		"o.parquet": "", "o.xlsx Format=CSV": "", "o.xml": "", "o.json": "", "o.json Format=CSV": "", "o.jsonl Format=Delimited": "",
		"o.csv Format=JSONLines": "", "o.tsv TextDelimiter=,": "", "o.tsv Format=Delimited": "",
		"o.csv.bz2": "", "o.tar.gz": "", "o.zip.gz": "", "o.gz.zst": "",
	} {
		t.Run(attrs, func(t *testing.T) {
			words := strings.Fields(attrs)
			name := filepath.Join(t.TempDir(), words[0])
			j := newJob(t, "1,=2\n", append(words[1:], "FileName="+name)...)
			s := settings{Config: j.config}
			if s.writing(twoColumns); (s.err() != nil) != (want == "") {
				t.Fatalf("the check gave %v", s.err())
			}
			if want != "" {
				check(j.run())
				if got := unpackedContent(t, name); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		})
	}
}

func TestOneColumnMayBeAnyText(t *testing.T) {
	for _, c := range []struct {
		attrs, column string
		want          record.Kind
	}{
		{"FileName=o.jsonl", "JSON", record.Delimited}, {"FileName=o.jsonl", "VARCHAR", record.JSONLines},
		{"FileName=o.json Format=Delimited", "VARCHAR", record.Delimited}, {"FileName=o.csv Format=Text", "CHAR", record.Text},
		{"FileName=o.xml", "VARCHAR", record.Delimited},
	} {
		s := settings{Config: configure(t, Specs()[1], strings.Fields(c.attrs)...)}
		if st, err := s.styleFor(s.format(), []record.Column{{Name: "a", Type: record.Type{Name: c.column}}}); err != nil || st.Kind != c.want {
			t.Errorf("%s of %s gave %s, %v", c.attrs, c.column, st.Kind, err)
		}
	}
}

func TestAFileBegunWithoutAStyleEndsAsItBegan(t *testing.T) {
	name := filepath.Join(t.TempDir(), "o.csv")
	j := newJob(t, "1,=2\n", "FileName="+name, "Format=Delimited")
	j.interrupt()
	var stored detail
	check(json.Unmarshal(j.position.Detail, &stored))
	stored.Style = nil
	j.position.Detail = must(json.Marshal(stored))

	j.config, j.input = configure(t, Specs()[1], "FileName="+name), j.input+"3,=4\n"
	check(j.run())
	if got := unpackedContent(t, name); got != "1|=2\n3|=4\n" || !strings.Contains(j.log.String(), "as it was begun") {
		t.Errorf("wrote %q, and said %q", got, j.log.String())
	}
}

func TestEscapedValuesAreCountedOnceWhereverTheJobDies(t *testing.T) {
	for crashAt := 1; ; crashAt++ {
		name := filepath.Join(t.TempDir(), "o.csv")
		j := newJob(t, strings.Repeat("=1,@f()\nskip,=1\n", 4), "FileName="+name)
		j.crashAt = crashAt
		finished := j.run() == nil
		j.crashAt = 0
		check(j.run())
		if got := unpackedContent(t, name); strings.Count(got, "'") != 8 || j.position.Counts.Escaped != 8 {
			t.Fatalf("after crash %d, counted %d in %q", crashAt, j.position.Counts.Escaped, got)
		}
		if finished {
			return
		}
	}
}

func TestObjectsAreNotAddedToAnotherFormat(t *testing.T) {
	name := filepath.Join(t.TempDir(), "o.jsonl")
	check(os.WriteFile(name, []byte("1|2\n"), 0o600))
	if err := newJob(t, "3,4\n", "FileName="+name, "OpenMode=WriteAppend").run(); err == nil || !strings.Contains(err.Error(), "JSON object") {
		t.Errorf("got %v", err)
	}
}
