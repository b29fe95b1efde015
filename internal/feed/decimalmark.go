package feed

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"loader/internal/record"
)

// Whether 1.500 is in doubt depends on the input's other numbers, which may
// come long after it. What they have shown so far travels with the cursor.

var errLateComma = errors.New("this record has a decimal comma, and earlier ones have numbers such as 1.500, which were loaded with the point as " +
	"the decimal mark, as what followed could not be seen yet. If that is wrong, remove them and load again with DecimalMark = ','; otherwise mend this record")

// heedMarks changes the way of reading if the pending extent calls for that.
// With errLateComma it counts the records before the one at fault.
func (c *cutter) heedMarks(ctx context.Context, in *input, r *reel, way *reading, extent record.Extent) (before int, err error) {
	finder, ok := way.layout.(record.MarkFinder)
	if !ok || extent.Records == 0 {
		return 0, nil
	}
	known, end := record.Clues(c.at.Clues), c.at.Offset+int64(extent.Bytes)
	clues, before := finder.FindClues(c.pending()[:extent.Bytes], c.at.Offset, known)
	news, last := clues&^known, r.atEOF && extent.Bytes == len(c.pending())
	switch {
	case news&record.SawComma != 0 && known&record.SawEither != 0:
		return before, errLateComma
	case news&record.SawEither == 0 || last || finder.Settled(end, clues):
	case r.tape != nil:
		ahead, err := c.cluesAhead(ctx, r, finder, extent.Bytes, clues)
		if err != nil {
			return 0, err
		}
		clues |= ahead & record.SawComma
	default:
		comma, err := c.hasDecimalComma(ctx, in)
		if err != nil {
			return 0, err
		}
		if clues |= record.SawPoint; comma {
			clues |= record.SawComma
		}
	}
	if clues&^known&record.SawComma != 0 {
		*way, err = c.beginReading(ctx, in, way.layout, clues)
	}
	c.at.Clues = uint8(clues)
	return 0, err
}

// pipePatience is how long a pipe's records are held back for what may follow them.
const pipePatience = 2 * time.Second

// cluesAhead reads on in a pipe, from a place in the pending bytes, as far as a record's memory and patience allow.
func (c *cutter) cluesAhead(ctx context.Context, r *reel, finder record.MarkFinder, at int, clues record.Clues) (record.Clues, error) {
	for patience, idle := time.After(pipePatience), false; ; {
		rest := c.pending()[at:]
		extent, stop := finder.Cut(rest, r.atEOF, math.MaxInt)
		clues, _ = finder.FindClues(rest[:extent.Bytes], c.at.Offset+int64(at), clues)
		if at += extent.Bytes; stop != nil || idle || r.atEOF || len(c.pending()) >= c.limit || finder.Settled(c.at.Offset+int64(at), clues) {
			return clues, nil
		}
		if c.buffer.full() {
			if err := c.rotate(ctx); err != nil {
				return clues, err
			}
		}
		err := c.buffer.read(ctx, r, patience)
		if idle = errors.Is(err, errIdle); err != nil && !idle {
			return clues, err
		}
	}
}

// hasDecimalComma reads a file from its start until that is settled. It leaves the file's faults to the load.
func (c *cutter) hasDecimalComma(ctx context.Context, in *input) (bool, error) {
	var clues record.Clues
	err := c.read(ctx, in.Source, in.path, func(r io.Reader) error {
		var finder record.MarkFinder
		var offset int64
		data := make([]byte, 0, 2*record.SampleBytes)
		for len(data) <= c.limit && (finder == nil || !finder.Settled(offset, clues)) {
			if len(data) > cap(data)/2 {
				data = append(make([]byte, 0, 2*cap(data)), data...)
			}
			n, err := io.ReadFull(r, data[len(data):cap(data)])
			atEOF := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
			if err != nil && !atEOF || ctx.Err() != nil {
				return errors.Join(err, context.Cause(ctx))
			}
			data = data[:len(data)+n]
			rest := data
			if finder == nil {
				layout, head, err := c.Sources[in.Source].Format.Begin(data, atEOF, in.first)
				if errors.Is(err, record.ErrShort) {
					continue
				} else if finder, _ = layout.(record.MarkFinder); finder == nil {
					return err
				}
				rest, offset = data[head.Bytes:], int64(head.Bytes)
			}
			extent, stop := finder.Cut(rest, atEOF, math.MaxInt)
			if clues, _ = finder.FindClues(rest[:extent.Bytes], offset, clues); stop != nil || atEOF {
				break
			}
			data, offset = data[:copy(data, rest[extent.Bytes:])], offset+int64(extent.Bytes)
		}
		return nil
	})
	return clues&record.SawComma != 0, err
}
