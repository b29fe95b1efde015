package feed

import (
	"context"
	"fmt"
	"time"

	"loader/checkpoint"
	"loader/operators"
)

// sighting is since when a file has looked the same.
type sighting struct {
	stamp string
	since time.Time
}

// watch is the state of one source's scan.
type watch struct {
	// closing is the time of the first look after the stop time.
	closing time.Time
	over    bool
	// held is the last file that was found to be open for writing.
	held string
}

// scan adds new files until the last vigil is over.
func (f *Feed) scan(ctx context.Context) error {
	defer f.announce(func() { f.scanning, f.unsettled = false, 0 })
	watches := make([]watch, len(f.Sources))
	for {
		now := time.Now()
		var wake time.Time
		var unsettled int64
		for s, source := range f.Sources {
			w := &watches[s]
			if source.Policy.Vigil == nil || w.over {
				continue
			}
			next, waiting, err := f.look(ctx, s, w, now)
			if err != nil {
				return err
			}
			unsettled += waiting
			if w.over = next.IsZero(); !w.over && (wake.IsZero() || next.Before(wake)) {
				wake = next
			}
		}
		if wake.IsZero() {
			return nil
		}
		f.announce(func() { f.unsettled = unsettled })
		select {
		case <-time.After(time.Until(wake)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (f *Feed) announce(change func()) {
	f.mu.Lock()
	change()
	f.mu.Unlock()
	signal(f.grew)
}

func (f *Feed) stopTime(vigil *operators.Vigil) time.Time {
	if vigil.Elapsed == 0 || !vigil.Stop.IsZero() {
		return vigil.Stop
	}
	if vigil.Start.After(f.Memory.Began) {
		return vigil.Start.Add(vigil.Elapsed)
	}
	return f.Memory.Began.Add(vigil.Elapsed)
}

// look scans one source. It returns when to look again, which is zero if the
// vigil is over, and the size of what it saw and left.
func (f *Feed) look(ctx context.Context, source int, w *watch, now time.Time) (next time.Time, waiting int64, err error) {
	vigil := f.Sources[source].Policy.Vigil
	if now.Before(vigil.Start) {
		return vigil.Start, 0, nil
	}
	f.moving.Lock()
	defer f.moving.Unlock()
	listed, err := f.Sources[source].Producer.List(ctx)
	if err != nil {
		return next, 0, err
	}
	if err := f.checkUnchanged(ctx, source, listed); err != nil {
		return next, 0, err
	}
	f.mu.Lock()
	found := f.unclaimed(source, listed)
	f.mu.Unlock()
	next = now.Add(vigil.Wait)
	// A file that is still changing holds back those after it.
	ready, changing := 0, false
	for i, since := range f.Memory.sight(f.Step, source, found, now) {
		settles := since.Add(vigil.Settle)
		if ready == i && !settles.After(now) && f.writing(source, found[i].Name) {
			if settles = next; w.held != found[i].Name {
				w.held = found[i].Name
				f.Log.Info(fmt.Sprintf("Waiting for %s, which is still being written.", w.held))
			}
		}
		if ready == i && !settles.After(now) && (vigil.MaxFiles == 0 || ready < vigil.MaxFiles) {
			ready++
			continue
		}
		if waiting += found[i].Size; ready == i {
			if changing = settles.After(now); settles.Before(next) {
				next = settles
			}
		}
	}
	if err := f.enlist(ctx, source, found[:ready]); err != nil {
		return next, 0, err
	}
	stop := f.stopTime(vigil)
	switch {
	case stop.IsZero():
	case now.Before(stop):
		if stop.Before(next) {
			next = stop
		}
	// What was there at the stop time still gets its time to settle.
	case ready == len(found):
		next = time.Time{}
	case w.closing.IsZero():
		w.closing = now
	case changing && now.After(w.closing.Add(2*vigil.Settle)):
		f.Log.Warn(fmt.Sprintf("%s was still changing when the scan ended; the next run takes it.", found[ready].Name))
		next = time.Time{}
	}
	return next, waiting, nil
}

// checkUnchanged fails if a file that was read, and stays in place, holds more or other records now.
func (f *Feed) checkUnchanged(ctx context.Context, source int, listed []operators.Input) error {
	for _, now := range listed {
		f.mu.Lock()
		in := f.claimed[claim{source, now.Name}]
		var end *checkpoint.Cursor
		if in != nil && in.Index < f.through {
			end = in.End
		}
		f.mu.Unlock()
		if end == nil {
			continue
		}
		change, err := f.compare(ctx, source, now, *end)
		if err != nil {
			return err
		}
		if change != same {
			return changedAfterReading(now.Name)
		}
	}
	return nil
}

func changedAfterReading(name string) error {
	return fmt.Errorf("%s changed after it was read, so it stays where it is. If records were only added to it and no later file is applied, resubmit to load them. Write files under another name and rename them when they are whole", name)
}

// sight returns since when each file has had its stamp.
func (m *Memory) sight(step string, source int, found []operators.Input, now time.Time) []time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := slot{step, source}
	before, seen := m.sightings[key], map[string]sighting{}
	times := make([]time.Time, len(found))
	for i, file := range found {
		s, known := before[file.Name]
		if !known || s.stamp != file.Stamp {
			s = sighting{file.Stamp, now}
		}
		seen[file.Name], times[i] = s, s.since
	}
	m.sightings[key] = seen
	return times
}
