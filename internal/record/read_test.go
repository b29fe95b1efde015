package record

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// reading is all that comes of reading an input.
type reading struct {
	layout  Layout
	records []Record
	blank   int
	err     error
}

func named(names ...string) []Column {
	columns := make([]Column, len(names))
	for i, name := range names {
		columns[i].Name = name
	}
	return columns
}

func mustFormat(t failer, columns []Column, o Options) Format {
	t.Helper()
	format, err := New(columns, o)
	if err != nil {
		t.Fatalf("New: %v", err)
	}
	return format
}

func mustCharset(t failer, name string) Charset {
	t.Helper()
	set, err := LookupCharset(name)
	if err != nil {
		t.Fatalf("LookupCharset: %v", err)
	}
	return set
}

func readAll(t failer, format Format, data string) reading {
	t.Helper()
	return readInSteps(t, format, []byte(data), len(data)+1, math.MaxInt)
}

// readInSteps reads as the runner does, given step more bytes whenever it needs them.
func readInSteps(t failer, format Format, data []byte, step, maxRecords int) (r reading) {
	t.Helper()
	var extent Extent
	have := 0
	for r.err = ErrShort; errors.Is(r.err, ErrShort); {
		if have > len(data) {
			t.Fatalf("Begin asks for more than the whole input")
		}
		have += step
		r.layout, extent, r.err = format.Begin(data[:min(have, len(data))], have > len(data), true)
	}
	for at, line := extent.Bytes, int64(extent.Lines); r.err == nil; {
		atEOF := have > len(data)
		extent, r.err = r.layout.Cut(data[at:min(have, len(data))], atEOF, maxRecords)
		if extent.Records > maxRecords {
			t.Fatalf("Cut gave %d records, more than %d", extent.Records, maxRecords)
		}
		r.records = append(r.records, decodePiece(t, r.layout, slices.Clone(data[at:at+extent.Bytes]), line, extent.Records)...)
		at, line, r.blank = at+extent.Bytes, line+int64(extent.Lines), r.blank+extent.Blank
		switch {
		case r.err != nil || extent.Bytes > 0:
		case atEOF:
			r.err = r.layout.End(data[at:], int64(len(r.records)))
			return r
		default:
			have += step
		}
	}
	return r
}

// decodePiece also checks that the piece reads the same when split, as a block may be.
func decodePiece(t failer, layout Layout, piece []byte, line int64, count int) []Record {
	t.Helper()
	records := decode(t, layout, piece, line)
	if len(records) != count {
		t.Fatalf("Cut counted %d records in %q, and the decoder %d", count, piece, len(records))
	}
	for n := 0; n <= count; n += 1 + count/8 {
		head := layout.Prefix(piece, n)
		halves := append(decode(t, layout, piece[:head.Bytes], line), decode(t, layout, piece[head.Bytes:], line+int64(head.Lines))...)
		if head.Records != n || describe(halves, true) != describe(records, true) {
			t.Fatalf("%q split before record %d reads as\n%s\nnot\n%s", piece, n, describe(halves, true), describe(records, true))
		}
	}
	return records
}

func decode(t failer, layout Layout, piece []byte, line int64) (records []Record) {
	t.Helper()
	var rec Record
	for decoder := layout.Decoder(piece, line); decoder.Next(&rec); {
		kept := rec
		kept.Fields = nil
		if rec.Fault != nil {
			if m := rec.Fault.Message; !utf8.ValidString(m) || strings.Contains(m, "\x00") {
				t.Fatalf("the message %q is not clean text", m)
			}
		} else {
			for _, field := range rec.Fields {
				if !(Charset{}).verbatim(field) {
					t.Fatalf("the field %q is not clean text", field)
				}
				kept.Fields = append(kept.Fields, slices.Clone(field))
			}
		}
		records = append(records, kept)
	}
	return records
}

// describe spells records as `[a|NULL] !3`: the fields of each, or the line of a reject.
func describe(records []Record, fully bool) string {
	var out []string
	for _, rec := range records {
		var fields []string
		for _, field := range rec.Fields {
			if field == nil {
				field = []byte("NULL")
			}
			fields = append(fields, string(field))
		}
		text := "[" + strings.Join(fields, "|") + "]"
		if rec.Fault != nil {
			text = fmt.Sprintf("!%d", rec.Line)
		} else if rec.Flagged {
			text += "*"
		}
		if fully {
			text += fmt.Sprintf("@%d %q %v\n", rec.Line, rec.Raw, rec.Fault)
		}
		out = append(out, text)
	}
	return strings.Join(out, " ")
}

// example is an input and how it must read, whatever the size of the steps.
type example struct {
	name    string
	columns []Column
	options Options
	input   string
	want    string
	// says is part of the error, or else of the first fault, or else of what was found.
	says  string
	fails bool
}

func (r reading) message() string {
	if r.err != nil {
		return r.err.Error()
	}
	for _, rec := range r.records {
		if rec.Fault != nil {
			return rec.Fault.Column + ": " + rec.Fault.Message
		}
	}
	return r.layout.Found()
}

// runExamples fills in the kind and columns that an example leaves out.
func runExamples(t *testing.T, kind Kind, columns []Column, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			if e.options.Kind == "" {
				e.options.Kind = kind
			}
			if e.columns == nil {
				e.columns = columns
			}
			format := mustFormat(t, e.columns, e.options)
			for _, r := range []reading{readAll(t, format, e.input), readInSteps(t, format, []byte(e.input), 1+len(e.input)/200, 1)} {
				if got := describe(r.records, false); got != e.want {
					t.Errorf("read %q, want %q (%s)", got, e.want, r.message())
				}
				if (r.err != nil) != e.fails || !strings.Contains(r.message(), e.says) {
					t.Errorf("error %v and message %q; want failure %v and %q", r.err, r.message(), e.fails, e.says)
				}
			}
		})
	}
}
