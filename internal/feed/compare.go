package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"loader/checkpoint"
	"loader/internal/faults"
	"loader/internal/record"
	"loader/operators"
)

// change is how an input differs from what was consumed of it.
type change int

const (
	same change = iota
	// longer has more after the consumed bytes; extended has more in the last consumed record.
	longer
	extended
	shorter
	differs
)

var sumBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// checksum adds up to limit bytes to a sum.
func checksum(ctx context.Context, r io.Reader, sum checkpoint.Sum, limit int64) (_ checkpoint.Sum, size int64, err error) {
	pooled := sumBuffers.Get().(*[256 << 10]byte)
	defer sumBuffers.Put(pooled)
	buffer := pooled[:]
	for size < limit && err == nil {
		if ctx.Err() != nil {
			return 0, 0, context.Cause(ctx)
		}
		var n int
		n, err = r.Read(buffer[:min(int64(len(buffer)), limit-size)])
		sum, size = sum.Add(buffer[:n]), size+int64(n)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return sum, size, err
}

// read gives an input to use, and ends a blocked read when ctx does.
func (f *Feed) read(ctx context.Context, source int, name string, use func(io.Reader) error) error {
	stream, err := f.Sources[source].Producer.Open(ctx, name)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	if err := use(stream); err != nil && ctx.Err() == nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return context.Cause(ctx)
}

// compare checks an input against a cursor. An unchanged stamp needs no reading.
func (f *Feed) compare(ctx context.Context, source int, now operators.Input, end checkpoint.Cursor) (result change, err error) {
	if now.Stamp != "" && now.Stamp == end.Stamp || faults.Broken("checksum") {
		return same, nil
	}
	if known, ok := f.Memory.recall(now, end); ok {
		return known, nil
	}
	err = f.read(ctx, source, now.Name, func(r io.Reader) error {
		sum, size, err := checksum(ctx, r, 0, end.Offset)
		if err != nil {
			return err
		}
		next, err := io.ReadAll(io.LimitReader(r, 1))
		result = judge(end, sum, size, next)
		return err
	})
	if err == nil && now.Stamp != "" {
		f.Memory.remember(now, end, result)
	}
	return result, err
}

// judge compares a cursor with the sum and size of the same stretch now, and what follows it.
func judge(end checkpoint.Cursor, sum checkpoint.Sum, size int64, next []byte) change {
	switch {
	case size < end.Offset:
		return shorter
	case sum != end.Sum && !faults.Broken("checksum"):
		return differs
	case len(next) == 0:
		return same
	case end.Unterminated && next[0] != '\n' && next[0] != '\r':
		return extended
	}
	return longer
}

// whole returns the cursor at the end of an input, as far as bytes alone tell.
func (f *Feed) whole(ctx context.Context, source int, now operators.Input) (end checkpoint.Cursor, err error) {
	end.Stamp = now.Stamp
	err = f.read(ctx, source, now.Name, func(r io.Reader) (err error) {
		end.Sum, end.Offset, err = checksum(ctx, r, 0, math.MaxInt64)
		return err
	})
	return end, err
}

// Peek opens an input and, if the source has its Format, reads the header.
func Peek(ctx context.Context, source *Source, name string, first bool) error {
	f := Feed{Config: Config{Sources: []*Source{source}}}
	return f.read(ctx, 0, name, func(r io.Reader) error {
		var head []byte
		for want := 64 << 10; source.Format != nil && len(head) <= source.Policy.MaxRecordBytes; want *= 2 {
			more, err := io.ReadAll(io.LimitReader(r, int64(want)))
			if err != nil {
				return err
			}
			head = append(head, more...)
			if _, _, err := source.Format.Begin(head, len(more) < want, first); !errors.Is(err, record.ErrShort) {
				return err
			}
		}
		return nil
	})
}
