package main

import (
	"fmt"
	"math"
	"runtime"
	"syscall"
	"time"

	"loader/checkpoint"
	"loader/internal/pgvalue"
	"loader/internal/record"
	"loader/operators"
)

const blockBytes = 1 << 20

// cpuCase measures the client's two stages by themselves, in memory, on one core.
func (b *bench) cpuCase() {
	rows := b.scaled(1_000_000)
	var columns []record.Column
	var cells []pgvalue.Cell
	for i, c := range lineitem {
		columns = append(columns, record.Column{Name: c.name})
		cells = append(cells, pgvalue.Cell{Field: i, Encoder: must(pgvalue.New(c.Type, record.Spelling{}))})
	}
	format := must(record.New(columns, record.Options{Kind: record.Delimited, Delimiter: ","}))

	fmt.Printf("\nThe client alone: %s rows in memory, by CPU time, best run\n", count(rows))
	for _, kind := range []struct {
		name   string
		lineAt lineFunc
	}{{"plain", plainLine}, {"quoted", quotedLine}} {
		var data []byte
		for i := range rows {
			data = kind.lineAt(data, i)
		}
		layout, _, err := format.Begin(data, true, true)
		check(err)
		var blocks [][]byte
		reading, _ := b.speed(len(data), func() { blocks = cutBlocks(layout, data) })
		encoding, allocations := b.speed(len(data), func() {
			if encoded := encodeBlocks(layout, pgvalue.NewRow(cells), blocks); encoded != rows {
				check(fmt.Errorf("encoded %d rows of %d", encoded, rows))
			}
		})
		fmt.Printf("  %-52s %7.0f MB/s\n", kind.name+": the serial reader (copy, cut, checksum)", reading)
		fmt.Printf("  %-52s %7.0f MB/s\n", kind.name+": parsing and encoding", encoding)
		if kind.name == "plain" {
			b.atLeast("parsing and encoding, one core", encoding, 400, " MB/s")
			b.atMost("parsing and encoding: allocations for each record", float64(allocations)/float64(rows), 0.01, "")
			b.atLeast("the serial reader", reading, readerTarget, " MB/s")
		}
	}
}

// readerTarget is what 32 cores can load if each takes 64 MB/s, about the
// floor's rate on a two-core machine.
const readerTarget = 32 * 64

func (b *bench) speed(bytes int, work func()) (megabytesPerSecond float64, allocations uint64) {
	for range b.repeats {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		start := cpuTime()
		work()
		megabytesPerSecond = max(megabytesPerSecond, float64(bytes)/1e6/(cpuTime()-start).Seconds())
		runtime.ReadMemStats(&after)
		allocations = after.Mallocs - before.Mallocs
	}
	return megabytesPerSecond, allocations
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// cutBlocks does what only one goroutine can. The copy stands for a read from the page cache.
func cutBlocks(layout record.Layout, data []byte) (blocks [][]byte) {
	buffer := make([]byte, blockBytes)
	var sum checkpoint.Sum
	for len(data) > 0 {
		n := copy(buffer, data)
		extent := must(layout.Cut(buffer[:n], n == len(data), math.MaxInt32))
		sum = sum.Add(buffer[:extent.Bytes])
		blocks, data = append(blocks, data[:extent.Bytes]), data[extent.Bytes:]
	}
	return blocks
}

// encodeBlocks turns blocks into binary COPY rows, as Load does, and counts them.
func encodeBlocks(layout record.Layout, encoder *pgvalue.Row, blocks [][]byte) (rows int) {
	var out []byte
	var slots pgvalue.Slots
	take := func(g *record.Grid, line, _ int) (taken int) {
		if line == 0 {
			encoder.Fill(&slots, g)
		}
		taken = slots.Whole(line)
		for i := range taken {
			row, _ := slots.Row(line + i)
			out = append(out, row...)
		}
		rows += taken
		return taken
	}
	visit := func(row *operators.Row) (ok bool) {
		if row.Fault == nil {
			out, _, ok = encoder.Append(out, row.Fields)
		}
		if ok {
			rows++
		}
		return ok
	}
	for _, data := range blocks {
		out = out[:0]
		block := operators.Block{Parts: []operators.Part{{Layout: layout, Data: data, Start: checkpoint.Cursor{Line: int64(rows)}}}}
		block.Sweep(take, visit)
	}
	return rows
}
