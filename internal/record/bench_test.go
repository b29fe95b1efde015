package record

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"
)

// sample is a megabyte of rows with 16 columns, about 128 bytes each before quoting.
type sample struct {
	name    string
	options Options
	// comment ends the last field.
	comment string
}

var samples = []sample{
	{"pipe", Options{Kind: Delimited}, ""},
	{"comma", Options{Kind: Delimited, Delimiter: ","}, ""},
	{"quoted", Options{Kind: Delimited, Delimiter: ",", Quoting: QuoteAlways}, ""},
	{"doubled quotes", Options{Kind: Delimited, Delimiter: ",", Quoting: QuoteAlways}, `"`},
	{"quoted line ends", Options{Kind: Delimited, Delimiter: ","}, "\n"},
	{"CR line ends", Options{Kind: Delimited}, ""},
	{"JSON", Options{Kind: JSONLines}, ""},
	{"Formatted", Options{Kind: Formatted}, ""},
}

func (s sample) make(tb testing.TB) (Layout, []byte) {
	tb.Helper()
	columns := typed(make([]Type, 16)...)
	w, random := mustWriter(tb, columns, s.options), rand.New(rand.NewPCG(1, 2))
	var data []byte
	for len(data) < 1<<20 {
		row := fmt.Sprintf("%d;%d;%d;3;%d.00;%d.25;0.04;0.02;N;O;1996-03-13;1996-02-12;1996-03-22;%s;%s;%s%s",
			random.IntN(750000), random.IntN(200000), random.IntN(10000), random.IntN(50), random.IntN(100000),
			"DELIVER IN PERSON"[random.IntN(12):], "REG AIR"[random.IntN(5):], strings.Repeat("c", 10+random.IntN(34)), s.comment)
		var fields [][]byte
		for field := range strings.SplitSeq(row, ";") {
			fields = append(fields, []byte(field))
		}
		data, _ = w.Append(data, fields)
	}
	if s.name == "CR line ends" {
		data = bytes.ReplaceAll(data, []byte("\n"), []byte("\r"))
	}
	if s.options.Quoting == QuoteAlways {
		s.options.Quoting = QuoteOptional
	}
	layout, _, err := mustFormat(tb, columns, s.options).Begin(data, true, true)
	if err != nil {
		tb.Fatal(err)
	}
	return layout, data
}

// benchmark also reports speed by processor time, which holds on a busy machine.
func benchmark(b *testing.B, work func(Layout, []byte)) {
	b.Helper()
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for _, s := range samples {
		b.Run(s.name, func(b *testing.B) {
			layout, data := s.make(b)
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			start := used()
			for b.Loop() {
				work(layout, data)
			}
			b.ReportMetric(float64(b.N*len(data))/1e6/(used()-start).Seconds(), "MB/cpu-s")
		})
	}
}

func drain(layout Layout, data []byte) {
	var rec Record
	for decoder := layout.Decoder(data, 0); decoder.Next(&rec); {
		if rec.Fault != nil {
			panic(rec.Fault.Message)
		}
	}
}

func BenchmarkCut(b *testing.B) {
	benchmark(b, func(layout Layout, data []byte) { _, _ = layout.Cut(data, false, math.MaxInt) })
}

func BenchmarkDecode(b *testing.B) { benchmark(b, drain) }

// BenchmarkHeader is the cost of each file in a load of many small ones.
func BenchmarkHeader(b *testing.B) {
	columns := typed(make([]Type, 16)...)
	for i := range columns {
		columns[i].Name = "l_column_" + columns[i].Name
	}
	format, head := mustFormat(b, columns, Options{Kind: CSV}), mustWriter(b, columns, Options{Kind: CSV}).Head()
	b.ReportAllocs()
	for b.Loop() {
		if _, _, err := format.Begin(head, true, false); err != nil {
			b.Fatal(err)
		}
	}
}

func TestNoAllocationPerRecord(t *testing.T) {
	for _, s := range samples {
		layout, data := s.make(t)
		// With the race detector, encoding/json's pool drops a quarter of what it is given.
		if allocations := testing.AllocsPerRun(1, func() { drain(layout, data) }); allocations > 50 && s.options.Kind != JSONLines {
			t.Errorf("%s: %v allocations for one piece", s.name, allocations)
		}
	}
}
