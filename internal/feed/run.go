package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"loader/checkpoint"
	"loader/operators"
)

// Run deals blocks until the input ends. It does not close the outlets.
func (f *Feed) Run(ctx context.Context, options Options) error {
	d := &dealer{Options: options, feed: f, records: math.MaxInt, memory: semaphore.NewWeighted(flightBytes)}
	c := &cutter{Feed: f, dealer: d, size: defaultBlock, shapes: map[string]*operators.Shape{}}
	from, spares, ordered := options.Outlets[0].From, 2, false
	for _, outlet := range options.Outlets {
		if outlet.From.Compare(from) < 0 {
			from = outlet.From
		}
		c.size, d.records = min(c.size, cmp.Or(outlet.Bytes, c.size)), min(d.records, cmp.Or(outlet.Records, d.records))
		spares, ordered = spares+outlet.Intake.Blocks, ordered || outlet.Ordered
	}
	c.spare = make(chan *buffer, spares)
	f.mu.Lock()
	f.released, f.spent.inputs, f.spent.bytes = from, 0, 0
	f.mu.Unlock()
	if err := cmp.Or(c.rotate(ctx), c.recheck(ctx, min(from.Input, len(f.inputs)))); err != nil {
		return err
	}
	scanCtx, stopScan := context.WithCancel(ctx)
	var scans errgroup.Group
	scans.Go(func() error { return f.scan(scanCtx) })
	err := c.cutAll(ctx, from, ordered, scans.Wait)
	stopScan()
	_ = scans.Wait() // cutAll has its error, if it mattered
	if errors.As(err, new(stopHere)) {
		err = cmp.Or(c.flush(ctx), err)
	}
	if errors.Is(err, errLimit) {
		return nil
	}
	return err
}

func (c *cutter) cutAll(ctx context.Context, from checkpoint.Cursor, ordered bool, scanned func() error) error {
	c.at = from
	for index := from.Input; ; index++ {
		in, err := c.next(ctx, index)
		if err != nil {
			return err
		}
		if in == nil {
			break
		}
		if ordered && in.overtakenBy != "" {
			return stopHere{operators.Refuse("%s is late: it sorts before %s, which is already applied, so it could overwrite newer data. Remove or rename it, or set AcceptLateFiles = 'Yes'", in.Name, in.overtakenBy)}
		}
		rewind := c.bookmark()
		if err := c.cutInput(ctx, in, from); err != nil {
			if ctx.Err() != nil || errors.As(err, new(stopHere)) {
				return err
			}
			// Earlier inputs are whole, and need not wait for this one.
			rewind()
			return stopHere{err}
		}
		c.finished = index + 1
		from = checkpoint.Cursor{Total: c.at.Total, Omitted: c.at.Omitted}
	}
	if err := scanned(); err != nil {
		return stopHere{err}
	}
	// The last block is held back if the count is wrong, so that a short input that fits one block loads nothing.
	if err := c.checkCounts(); err != nil {
		return err
	}
	return c.flush(ctx)
}

// next returns the input at an index, waiting for a scan if need be, or nil at the end.
func (c *cutter) next(ctx context.Context, index int) (*input, error) {
	for {
		c.mu.Lock()
		in, scanning := c.admit(index), c.scanning
		c.mu.Unlock()
		if in != nil || !scanning {
			return in, nil
		}
		if err := c.flush(ctx); err != nil {
			return nil, err
		}
		select {
		case <-c.grew:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *cutter) checkCounts() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s, source := range c.Sources {
		var records int64
		for _, in := range c.inputs {
			if in.Source == s && in.End != nil {
				records += in.End.Record
			}
		}
		if expected := source.Policy.ExpectedRows; expected >= 0 && records != expected {
			return fmt.Errorf("the row count does not match: %s holds %d records, and the job expects %d. If the input was cut short, supply it whole and resubmit",
				source.Policy.Wanted, records, expected)
		}
	}
	return nil
}
