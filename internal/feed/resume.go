package feed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"

	"loader/checkpoint"
	"loader/internal/record"
	"loader/operators"
)

// position reads an input's head, and then passes over what was consumed of
// it. It returns the cursor from which the pending bytes go on.
func (c *cutter) position(ctx context.Context, in *input, r *reel, from checkpoint.Cursor) (record.Layout, checkpoint.Cursor, error) {
	start := checkpoint.Cursor{Input: in.Index, Name: in.Name, Stamp: r.Stamp, Total: from.Total, Omitted: from.Omitted}
	if in.From != nil && from.Record == 0 {
		from = *in.From
		from.Input, from.Total, from.Omitted = start.Input, start.Total, start.Omitted
	}
	// gone is what an earlier stint of this process has used up of a pipe.
	var gone checkpoint.Cursor
	if r.tape != nil {
		gone = r.tape.earliest()
		r.offset = gone.Offset
	}
	layout, head, err := c.begin(ctx, in, r)
	if err != nil {
		return nil, start, err
	}
	if found := layout.Found(); found != c.found && found != "" {
		c.found = found
		c.Log.Info(fmt.Sprintf("Reading %s: %s.", in.spoken(), found))
	}
	change, known := c.Memory.recall(r.Input, from)
	intact := r.Stamp != "" && (r.Stamp == from.Stamp || known && change <= longer)
	from.Name, from.Stamp = in.Name, r.Stamp
	switch {
	case gone.Offset > from.Offset:
		err = goneBy(in.Name)
	case gone.Offset > 0:
		err = c.skipBytes(ctx, r, gone, from)
	case from.Record == 0:
		return layout, c.pass(start, head), nil
	case intact && r.jump(from.Offset):
		c.buffer.data = c.buffer.data[:c.cut]
	case c.Trust && !intact:
		from, err = c.skipRecords(ctx, r, layout, c.pass(start, head), from)
	default:
		err = c.skipBytes(ctx, r, gone, from)
	}
	if err != nil {
		return nil, start, err
	}
	from, err = c.endLine(ctx, r, from)
	return layout, from, err
}

// begin reads what precedes the first record, and leaves it pending.
func (c *cutter) begin(ctx context.Context, in *input, r *reel) (record.Layout, record.Extent, error) {
	format := c.Sources[in.Source].Format
	if r.offset > 0 {
		return format.Begin(r.tape.head, r.tape.headIsAll, in.first)
	}
	for r.tape == nil && !r.atEOF && len(c.pending()) < min(record.SampleBytes, c.limit) {
		if err := c.fill(ctx, r); err != nil {
			return nil, record.Extent{}, err
		}
	}
	for {
		layout, head, err := format.Begin(c.pending(), r.atEOF, in.first)
		switch {
		case err == nil:
			if r.tape != nil {
				r.tape.head, r.tape.headIsAll = bytes.Clone(c.pending()), r.atEOF
			}
			return layout, head, nil
		case !errors.Is(err, record.ErrShort):
			return nil, head, fmt.Errorf("%s: %w", in.Name, err)
		case len(c.pending()) > c.limit:
			return nil, head, c.tooLong(in.Name, 0)
		}
		if err := c.fill(ctx, r); err != nil {
			return nil, head, err
		}
	}
}

// skipBytes reads from one cursor to another, and refuses unless the bytes are those that the second covers.
func (c *cutter) skipBytes(ctx context.Context, r *reel, at, to checkpoint.Cursor) error {
	for {
		at = c.pass(at, record.Extent{Bytes: int(min(int64(len(c.pending())), to.Offset-at.Offset))})
		if at.Offset == to.Offset || r.atEOF {
			break
		}
		if r.tape != nil {
			r.tape.forget(at.Offset)
		}
		if err := c.fill(ctx, r); err != nil {
			return err
		}
	}
	if change := judge(to, at.Sum, at.Offset, nil); change != same {
		return c.refuseChange(to.Name, change, to)
	}
	return nil
}

// skipRecords passes over as many records as a cursor counts, whatever they hold now.
func (c *cutter) skipRecords(ctx context.Context, r *reel, layout record.Layout, at, to checkpoint.Cursor) (checkpoint.Cursor, error) {
	for at.Record < to.Record {
		extent, err := layout.Cut(c.pending(), r.atEOF, int(min(to.Record-at.Record, math.MaxInt32)))
		if err != nil {
			return at, fmt.Errorf("%s:%d: %w", at.Name, at.Line+int64(extent.Lines)+1, err)
		}
		if at = c.pass(at, extent); extent.Bytes > 0 {
			continue
		}
		if len(c.pending()) > c.limit {
			return at, c.tooLong(at.Name, at.Line)
		}
		if r.atEOF {
			return at, operators.Refuse("%s has %d records, fewer than the %d that step %s has consumed, so there is no same record to go on at. To start afresh, run: loader abandon %s",
				at.Name, at.Record, to.Record, c.Step, c.Job)
		}
		if err := c.fill(ctx, r); err != nil {
			return at, err
		}
	}
	c.Log.Warn(fmt.Sprintf("Trusting %s: going on after its record %d, whatever those before it hold now.", at.Name, at.Record))
	at.Total, at.Omitted = to.Total, to.Omitted
	return at, nil
}

// endLine takes the line end that a last record has gained, which is no change to the record.
func (c *cutter) endLine(ctx context.Context, r *reel, at checkpoint.Cursor) (checkpoint.Cursor, error) {
	if !at.Unterminated {
		return at, nil
	}
	for len(c.pending()) < 2 && !r.atEOF {
		if err := c.fill(ctx, r); err != nil {
			return at, err
		}
	}
	if judge(at, at.Sum, at.Offset, c.pending()) == extended {
		return at, c.refuseChange(at.Name, extended, at)
	}
	extent := record.Extent{Bytes: min(len(c.pending()), 1)}
	if bytes.HasPrefix(c.pending(), []byte("\r\n")) {
		extent.Bytes = 2
	}
	return c.pass(at, extent), nil
}

// recheck deals with the inputs that every target has consumed whole. Pipes
// are read and compared; trusted files get their new checksums noted.
func (c *cutter) recheck(ctx context.Context, before int) error {
	for _, in := range c.inputs[:before] {
		if in.path == "" || in.Moved || in.End == nil || in.now.Stamp != "" && in.now.Stamp == in.End.Stamp {
			continue
		}
		if c.Memory.hasRead(slot{c.Step, in.Index}) {
			continue
		}
		change, err := c.compare(ctx, in.Source, in.now, *in.End)
		if err != nil {
			return err
		}
		if change != same && !c.Trust {
			return c.refuseChange(in.Name, change, *in.End)
		}
		if in.now.Stamp == "" {
			c.Memory.noteRead(slot{c.Step, in.Index})
			continue
		}
		end := *in.End
		if change != same {
			now, err := c.whole(ctx, in.Source, in.now)
			if err != nil {
				return err
			}
			end.Offset, end.Sum = now.Offset, now.Sum
		}
		end.Stamp = in.now.Stamp
		c.note(in, &reel{Input: in.now}, &end)
	}
	c.finished = before
	return c.record(ctx)
}
