package operators

import (
	"context"
	"slices"

	"loader/checkpoint"
	"loader/internal/record"
)

// Column describes one field of a row.
type Column = record.Column

// Shape is the columns of a block's rows. Blocks with the same columns share
// one *Shape, so a consumer may key what it prepares by the pointer.
type Shape struct {
	Columns []Column
	// NewShaper applies the step's SELECT list, WHERE and CASE. It is nil if
	// rows are the records as read and all run EveryGroup.
	NewShaper func() Shaper
}

// Shaper turns a decoded record into the row that targets receive. It may
// replace Fields, set Fault, and change Routes. It serves one goroutine.
type Shaper interface {
	Shape(*Row)
}

// The routes that are not the index of a group.
const (
	// Filtered rows are left out by WHERE or CASE.
	Filtered = -1
	// EveryGroup rows run all of the target's groups, in order, as one unit.
	EveryGroup = -2
)

// Row is a record on its way to the targets.
type Row struct {
	record.Record
	// Part is the piece of input that the row came from.
	Part *Part
	// Index counts the block's rows from 0.
	Index int
	// Routes has, for each target of the step, the index of the group that the
	// row runs, or Filtered, or EveryGroup. A row with a Fault is rejected by
	// every target whatever its routes.
	Routes []int
}

// Part is a run of whole records from one input.
type Part struct {
	Layout  record.Layout
	Data    []byte
	Records int
	// Start is the place before Data; Start.Name names the input.
	Start checkpoint.Cursor
}

// Block is a run of records that commits as one. It may span inputs, and may
// have no records at all if it only moves the cursor.
type Block struct {
	Shape *Shape
	Parts []Part
	// End is the place after the block.
	End     checkpoint.Cursor
	Records int
	// Targets is the number of targets in the step.
	Targets int
	// Release hands the block's memory back. A consumer calls it once.
	Release func()
}

// Rows calls visit with each row in order, until visit returns false. The row
// and its bytes are valid only during the call, except Raw, which lasts until
// Release. Rows may be called again, and by several goroutines.
func (b *Block) Rows(visit func(*Row) bool) { b.Sweep(nil, visit) }

// GridTaker takes as many Plain lines as it likes, from the given one on, and
// counts them. They run EveryGroup, and the first is the block's row index.
// Line 0 of each Grid is offered first, even if it is not Plain.
type GridTaker func(g *record.Grid, line, index int) (taken int)

// Sweep is Rows for a consumer that is faster by the Grid. It visits only the
// rows that take, which may be nil, does not get.
func (b *Block) Sweep(take GridTaker, visit func(*Row) bool) {
	var shaper Shaper
	if b.Shape != nil && b.Shape.NewShaper != nil {
		shaper, take = b.Shape.NewShaper(), nil
	}
	row := Row{Routes: make([]int, b.Targets)}
	var decoded [][]byte
	for i := range b.Parts {
		row.Part = &b.Parts[i]
		decoder := row.Part.Layout.Decoder(row.Part.Data, row.Part.Start.Line)
		grids, _ := decoder.(record.GridDecoder)
		for {
			if grids != nil && take != nil {
				row.Index = take.from(grids, row.Index)
			}
			if !decoder.Next(&row.Record) {
				break
			}
			decoded = row.Fields
			for target := range row.Routes {
				row.Routes[target] = EveryGroup
			}
			if shaper != nil && row.Fault == nil {
				shaper.Shape(&row)
			}
			if !visit(&row) {
				return
			}
			row.Fields = decoded
			row.Index++
		}
	}
}

// from offers Grids until a line is left, and returns the index of the next row.
func (take GridTaker) from(decoder record.GridDecoder, index int) int {
	for {
		g, line := decoder.Peek()
		if g == nil {
			return index
		}
		taken := take(g, line, index)
		decoder.Skip(taken)
		if index += taken; line+taken < g.Rows {
			return index
		}
	}
}

// Split cuts the block before its row n, where 0 < n < Records. Both halves
// share the block's memory and have no Release of their own.
func (b *Block) Split(n int) (head, tail *Block) {
	head = &Block{Shape: b.Shape, Records: n, Targets: b.Targets}
	tail = &Block{Shape: b.Shape, Records: b.Records - n, Targets: b.Targets, End: b.End}
	i := 0
	for ; n >= b.Parts[i].Records; i++ {
		n -= b.Parts[i].Records
	}
	part := b.Parts[i]
	extent := part.Layout.Prefix(part.Data, n)
	head.End = Advance(part.Start, part.Data, extent)
	head.Parts = slices.Concat(b.Parts[:i], []Part{{part.Layout, part.Data[:extent.Bytes], n, part.Start}})
	tail.Parts = append([]Part{{part.Layout, part.Data[extent.Bytes:], part.Records - n, head.End}}, b.Parts[i+1:]...)
	return head, tail
}

// Advance moves a cursor over the extent at the start of data.
func Advance(c checkpoint.Cursor, data []byte, extent record.Extent) checkpoint.Cursor {
	c.Sum = c.Sum.Add(data[:extent.Bytes])
	c.Offset += int64(extent.Bytes)
	c.Line += int64(extent.Lines)
	c.Record += int64(extent.Records)
	c.Total += int64(extent.Records)
	c.Blank += int64(extent.Blank)
	c.Asides += int64(extent.Asides)
	if extent.Bytes > 0 {
		c.Unterminated, c.AtEnd = extent.Unterminated, false
	}
	return c
}

// Next takes a block from the channel. It returns nil when the channel is
// closed, and also, with the cause, when ctx ends.
func Next(ctx context.Context, blocks <-chan *Block) (*Block, error) {
	select {
	case block := <-blocks:
		return block, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
