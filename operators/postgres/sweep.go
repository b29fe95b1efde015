package postgres

import (
	"loader/internal/record"
	"loader/operators"
)

// sweep visits the source's rows, but for those that it can encode by the grid:
// the sound ones of a lone action that needs no keys.
func (b *batch) sweep(visit func(*operators.Row) bool) {
	if block := b.loneBlock(); block != nil && b.sheets[0].quick && !b.clashes && !b.ordersByKey(b.program.actions[0]) {
		block.Sweep(b.addLines, visit)
	} else {
		b.source.Rows(visit)
	}
}

// loneBlock returns the source if it is a block and the program has one action, and otherwise nil.
func (b *batch) loneBlock() *operators.Block {
	if len(b.program.actions) != 1 || len(b.program.routes) != 1 {
		return nil
	}
	block, _ := b.source.(*operators.Block)
	return block
}

// reserve makes room for a block of a lone action. Growing into it would touch five times the memory.
func (b *batch) reserve() {
	block := b.loneBlock()
	if block == nil {
		return
	}
	size := block.Records * (2 + 4*len(b.program.actions[0].params))
	for _, part := range block.Parts {
		size += len(part.Data)
	}
	if cap(b.sheets[0].data) == 0 && size <= keptBytes {
		b.sheets[0].data = make([]byte, 0, size)
	}
	if cap(b.units) == 0 {
		b.units = make([]unit, 0, block.Records+block.Records/16)
	}
}

// addLines is the batch's GridTaker.
func (b *batch) addLines(g *record.Grid, line, index int) (taken int) {
	if line == 0 {
		b.program.actions[0].quick.Fill(&b.slots, g)
	}
	data, units, widest := b.sheets[0].data, b.units, b.widest
	taken = b.slots.Whole(line)
	for i := range taken {
		row, hasNull := b.slots.Row(line + i)
		// Set in place, as copying a fresh struct stalls the processor.
		units = append(units, unit{})
		u := &units[len(units)-1]
		u.row, u.start, u.end, u.hasNull = int32(index+i), int32(len(data)), int32(len(data)+len(row)), hasNull
		data, widest = append(data, row...), max(widest, len(row))
	}
	b.sheets[0].data, b.units, b.widest = data, units, widest
	b.settled.counts[0].Read += int64(taken)
	return taken
}
