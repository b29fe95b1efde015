package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"loader/checkpoint"
	"loader/internal/record"
	"loader/operators"
)

// stopHere is a failure of the input that leaves what precedes it good.
type stopHere struct{ error }

func (s stopHere) Unwrap() error { return s.error }

// cutInput reads one input to its end, from a cursor in it.
func (c *cutter) cutInput(ctx context.Context, in *input, from checkpoint.Cursor) error {
	if (in.path == "" || in.Moved) && from.AtEnd && (in.End == nil || in.End.Record == from.Record) {
		c.at = from
		return nil
	}
	if in.passedOver() && !in.unfinished && from.Record <= in.From.Record && (in.path == "" || in.now.Stamp == in.From.Stamp) {
		return c.passOver(ctx, in, from)
	}
	if in.path == "" {
		return operators.Refuse("step %s must read %s again, because a target does not have all of it, and it is gone. Put it back; or, to start afresh, run: loader abandon %s", c.Step, in.Name, c.Job)
	}
	if err := c.awaitWriter(ctx, in); err != nil {
		return err
	}
	r, err := c.open(ctx, in)
	if errors.Is(err, fs.ErrNotExist) && c.follow(in, from) {
		return c.cutInput(ctx, in, from)
	}
	if err != nil {
		return err
	}
	defer r.close()
	if err := c.testUnpacking(ctx, in, r, from); err != nil {
		return err
	}
	c.limit = c.Sources[in.Source].Policy.MaxRecordBytes
	layout, start, err := c.position(ctx, in, r, from)
	if err != nil {
		return err
	}
	way, err := c.beginReading(ctx, in, layout, record.Clues(start.Clues))
	if err != nil {
		return err
	}
	c.at = start
	// An input is read from its start until it has had a record, but the rows left out before that count once.
	if from.Record == 0 && from.Offset > start.Offset {
		counted, _ := layout.Cut(c.pending()[:min(int64(len(c.pending())), from.Offset-start.Offset)], true, 1) // cutRecords reports it
		c.at.Blank -= min(int64(counted.Blank), c.at.Blank)
		c.at.Asides -= min(int64(counted.Asides), c.at.Asides)
	}
	c.note(in, r, nil)
	if err := c.cutRecords(ctx, in, r, &way); err != nil {
		return err
	}
	if rest := c.pending(); !start.AtEnd || c.at.Offset+int64(len(rest)) > start.Offset {
		if err := layout.End(rest, c.at.Record); err != nil {
			return fmt.Errorf("%s: %w", in.Name, err)
		}
	}
	// Even with no trailer to pass over, a block must carry the cursor to the end.
	if err := c.take(way.shape, way.layout, record.Extent{Bytes: len(c.pending())}); err != nil {
		return err
	}
	if err := c.checkAgainstFaster(in); err != nil {
		return err
	}
	if err := c.checkStill(ctx, in, r); err != nil {
		return err
	}
	if c.at.Offset == 0 && !c.Sources[in.Source].Policy.Query {
		c.Log.Warn(in.spoken() + " is empty.")
	}
	c.at.AtEnd = true
	c.note(in, r, new(c.at))
	return nil
}

// passOver moves the cursor over an input that the targets have, without opening it.
func (c *cutter) passOver(ctx context.Context, in *input, from checkpoint.Cursor) error {
	if len(c.notes) >= maxInputs {
		if err := c.flush(ctx); err != nil {
			return err
		}
	}
	c.at = *in.From
	c.at.Input, c.at.Name, c.at.Total, c.at.Omitted = in.Index, in.Name, from.Total, from.Omitted
	c.note(in, &reel{Input: in.now}, new(c.at))
	return c.take(c.Sources[in.Source].Shape, nil, record.Extent{})
}

// reading is how an input's records are being read.
type reading struct {
	layout record.Layout
	shape  *operators.Shape
}

// beginReading deals the block if the records to come cannot join it.
func (c *cutter) beginReading(ctx context.Context, in *input, layout record.Layout, clues record.Clues) (reading, error) {
	if finder, ok := layout.(record.MarkFinder); ok && clues&record.SawComma != 0 {
		layout = finder.InDoubt()
	}
	shape, err := c.shape(in.Source, layout)
	if err != nil {
		return reading{}, fmt.Errorf("%s: %w", in.Name, err)
	}
	if c.block != nil && (c.block.Shape != shape || len(c.notes) >= maxInputs) {
		err = c.flush(ctx)
	}
	return reading{layout, shape}, err
}

// follow deals with a file that went after the survey, as when a predecessor
// that was frozen just before it archived the file wakes and moves it. It
// reports whether reading can go on.
func (c *cutter) follow(in *input, from checkpoint.Cursor) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case in.Archive != "" && in.path != in.Archive:
		in.path, in.Moved = in.Archive, true
	case from.AtEnd: // wholly consumed, so it is not needed
		in.path = ""
		c.unclaim(in)
	default:
		return false
	}
	return true
}

// testUnpacking unpacks a compressed file once before any of it is used. Its
// checksum comes last, and damage before that unpacks to records that look sound.
func (c *cutter) testUnpacking(ctx context.Context, in *input, r *reel, from checkpoint.Cursor) error {
	_, plain := r.stream.(io.Seeker)
	if plain || r.stream == nil || r.Stamp == from.Stamp || r.Stamp == in.whole.Stamp || c.Sources[in.Source].Policy.Query {
		return nil
	}
	_, err := c.whole(ctx, in.Source, operators.Input{Name: in.path})
	return err
}

func (c *cutter) cutRecords(ctx context.Context, in *input, r *reel, way *reading) error {
	for {
		c.measure(in, r)
		extent, more, failure := c.nextExtent(way.layout, r.atEOF)
		read := r.offset
		switch before, err := c.heedMarks(ctx, in, r, way, extent); {
		case errors.Is(err, errLateComma):
			extent, failure = way.layout.Prefix(c.pending()[:extent.Bytes], before), err
		case err != nil:
			return err
		case r.offset > read:
			more = true
		}
		if extent.Bytes > 0 {
			// Only a buffer that grew for a long record holds more than a block.
			if c.bytes > 0 && c.bytes+extent.Bytes > c.size {
				if err := c.flush(ctx); err != nil {
					return err
				}
			}
			if err := c.take(way.shape, way.layout, extent); err != nil {
				return err
			}
		}
		switch {
		case failure != nil:
			// The sound records before it are committed first.
			return stopHere{fmt.Errorf("%s:%d: %w", in.Name, c.at.Line+1, failure)}
		case extent.Bytes > 0 && len(c.pending()) > 0 && (more || r.atEOF):
		case extent.Bytes == 0 && len(c.pending()) > c.limit:
			return stopHere{c.tooLong(in.Name, c.at.Line)}
		case r.atEOF:
			return nil
		default:
			if err := c.fill(ctx, r); err != nil {
				return err
			}
		}
	}
}

// nextExtent measures the pending records that fit a block, or else the first
// alone. more means that some pending bytes were not looked at.
func (c *cutter) nextExtent(layout record.Layout, atEOF bool) (extent record.Extent, more bool, err error) {
	// A record is measured through a window of the limit, so that the limit does not depend on block size.
	pending := c.pending()
	window := pending[:min(len(pending), c.limit+1)]
	whole := len(window) == len(pending)
	if len(window) <= c.size {
		extent, err = layout.Cut(window, atEOF && whole, math.MaxInt32)
		return extent, !whole, err
	}
	if extent, err = layout.Cut(window[:c.size], false, math.MaxInt32); extent.Bytes == 0 && err == nil {
		extent, err = layout.Cut(window, atEOF && whole, 1)
	}
	return extent, true, err
}

func (c *cutter) tooLong(name string, line int64) error {
	return fmt.Errorf("%s:%d: the record that begins here is longer than %s. If a quote is not closed or the line ends are not the expected ones, mend that; otherwise raise MaxRecordBytes",
		name, line+1, humanize.IBytes(uint64(c.limit)))
}

// checkAgainstFaster refuses an input, just read to its end, that is not as a
// faster target had it. Targets are told apart by their count of records, so
// not even Trust accepts another count.
func (c *cutter) checkAgainstFaster(in *input) error {
	far := c.Consumed
	switch {
	case in.Index == far.Input && c.at.Record < far.Record:
		return c.refuseChange(in.Name, shorter, far)
	case in.Index >= far.Input || in.End == nil:
	case c.at.Record != in.End.Record:
		return operators.Refuse("%s has %d records, and had %d when another target of step %s consumed it. Put it back as it was; or, to start afresh, run: loader abandon %s",
			in.Name, c.at.Record, in.End.Record, c.Step, c.Job)
	case c.at.Sum != in.End.Sum && !c.Trust:
		return c.refuseChange(in.Name, differs, *in.End)
	}
	return nil
}

// checkStill fails if a file was written to while it was read, unless whole
// records were added. What was read may be parts of two versions, or end in half a record.
func (c *cutter) checkStill(ctx context.Context, in *input, r *reel) error {
	source := c.Sources[in.Source]
	if r.stream == nil || source.Policy.Query {
		return nil
	}
	stream, err := source.Producer.Open(ctx, in.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it was put away, which does not change what is open
	}
	if err != nil {
		return err
	}
	now := stream.Input()
	_ = stream.Close() // it was not even read
	if c.at.Unterminated && !in.Moved && c.writing(in.Source, in.path) {
		return stillWritten(in.Name)
	}
	change, err := c.compare(ctx, in.Source, now, c.at)
	if err == nil && (change > longer || c.at.Unterminated && now.Size != r.Size) {
		return fmt.Errorf("%s changed while it was being read. Resubmit once it is whole; write files under another name and rename them when they are", in.Name)
	}
	return err
}

// shape returns the one Shape for a source's rows with these columns.
func (c *cutter) shape(source int, layout record.Layout) (*operators.Shape, error) {
	columns := layout.Columns()
	key := fmt.Append(nil, source, ":")
	for _, column := range columns {
		key = strconv.AppendBool(key, column.Absent)
		key = strconv.AppendBool(key, column.Spelling.PointMayGroup)
	}
	if c.shapes[string(key)] == nil {
		shape, err := c.Sources[source].Bind(slices.Clone(columns))
		if err != nil {
			return nil, err
		}
		c.shapes[string(key)] = shape
	}
	return c.shapes[string(key)], nil
}

// measure learns how far a compressed input expands, for Progress.
func (c *cutter) measure(in *input, r *reel) {
	if r.stream == nil {
		return
	}
	if stored := r.stream.Stored(); stored > 0 {
		c.Memory.setRatio(in.Name, float64(max(r.offset, 1))/float64(stored))
	}
}
