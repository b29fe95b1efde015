package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"loader/checkpoint"
)

// reply answers a Request.
type reply struct {
	Message string  `json:"message,omitempty"`
	Refusal string  `json:"refusal,omitempty"`
	Status  *Status `json:"status,omitempty"`
}

const (
	tick = 250 * time.Millisecond
	// journalLag is how far the journal's copy of the positions may fall behind.
	journalLag = time.Second
)

// serve answers requests and watches the job until the returned function is called.
func (r *Runner) serve(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() {
		err := r.lease.Serve(ctx, func(request []byte) []byte {
			answer, _ := json.Marshal(r.answer(ctx, request)) // plain data
			return answer
		})
		if errors.Is(err, checkpoint.ErrLeaseLost) {
			r.kill(err)
			r.stop(err)
		} else if err != nil && ctx.Err() == nil {
			r.opts.Log.Warn(fmt.Sprintf("The job no longer takes commands: %v", err))
		}
	})
	background.Go(func() { r.watch(ctx) })
	return func() {
		cancel()
		background.Wait()
	}
}

func (r *Runner) watch(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var saved time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := time.Now()
		var stale, warn bool
		var left float64
		r.edit(func() {
			for _, a := range r.active {
				a.sample(now)
				_, own := a.pace()
				left = max(left, own)
			}
			stale = r.dirty && r.begun && len(r.active) > 0
			if left > 0 && !r.opts.Deadline.IsZero() {
				r.late = left > r.opts.Deadline.Sub(now).Seconds()
				warn, r.warnedLate = r.late && !r.warnedLate, r.warnedLate || r.late
			}
		})
		if warn {
			r.opts.Log.Warn(fmt.Sprintf("At this rate the job will miss its deadline: it needs %s more, and has %s.",
				time.Duration(left*float64(time.Second)).Round(time.Second), r.opts.Deadline.Sub(now).Round(time.Second)))
		}
		_ = r.considerCatchUp(nil) // the step hears of a swap by itself
		if stale && now.Sub(saved) >= journalLag {
			saved = now
			_ = r.save(ctx) // only status reads this copy, and the next write that matters reports the failure
		}
	}
}

func (r *Runner) answer(ctx context.Context, encoded []byte) reply {
	var request Request
	if err := json.Unmarshal(encoded, &request); err != nil {
		return reply{Refusal: "the request cannot be read"}
	}
	if request.Verb == VerbStatus {
		return reply{Status: new(r.Status())}
	}
	message, err := r.obey(ctx, request)
	if err != nil {
		return reply{Refusal: r.opts.Mask(err.Error())}
	}
	return reply{Message: message}
}

func (r *Runner) obey(ctx context.Context, request Request) (string, error) {
	switch request.Verb {
	case VerbKill:
		r.kill(&stopped{"on request"})
		fallthrough
	case VerbTerminate:
		r.Stop("on request")
		return "The job has stopped; resubmit it to go on.", nil
	case VerbPause:
		return r.pause(ctx)
	case VerbResume:
		r.gate.update(func() { r.gate.paused = false })
		r.logf("Resumed.")
		return "The job is running.", nil
	case VerbCheckpoint:
		return r.checkpoint(ctx)
	case VerbRate:
		r.gate.update(func() { r.gate.rate = &request.N })
		message := fmt.Sprintf("The rate is now %d records a minute.", request.N)
		if request.N <= 0 {
			message = "The rate is now unlimited."
		}
		r.logf("%s", message)
		return message, nil
	case VerbPeriod:
		if request.N < 1 || request.N > 600 {
			return "", errors.New("the periodicity is from 1 to 600")
		}
		r.gate.update(func() { r.gate.periodicity = &request.N })
		return fmt.Sprintf("The rate is now dealt in %d slices a minute.", request.N), nil
	case VerbCatchUp:
		return "The job goes on with the variables in " + request.Vars + ".", r.catchUp(ctx, request.Vars)
	}
	return "", fmt.Errorf("the running job does not know the command %q", request.Verb)
}

// settle waits for the blocks in flight, and with pause lets no more go. It returns
// a description of what keeps a transaction open regardless, or "".
func (r *Runner) settle(ctx context.Context, pause bool) (busy string, err error) {
	var single string
	r.edit(func() {
		for name, a := range r.active {
			if a.single {
				single = name
			} else if !a.flowing && a.stage != "preparing" {
				busy = "step " + name + " has finished its present statement or command"
			}
		}
	})
	if single != "" {
		return "", fmt.Errorf("step %s is one transaction, which cannot be checkpointed or left open; wait for it, or terminate the job", single)
	}
	r.gate.update(func() { r.gate.paused = r.gate.paused || pause })
	return busy, r.gate.drain(ctx)
}

func (r *Runner) pause(ctx context.Context) (string, error) {
	busy, err := r.settle(ctx, true)
	if err != nil {
		return "", err
	}
	if !r.gate.isPaused() {
		return "The job was resumed before it had paused.", nil
	}
	r.logf("Paused.")
	if busy != "" {
		return "The job pauses once " + busy + ".", nil
	}
	return "The job is paused.", r.saveIfBegun(ctx)
}

func (r *Runner) checkpoint(ctx context.Context) (string, error) {
	_, err := r.settle(ctx, false)
	if err == nil {
		err = r.saveIfBegun(ctx)
	}
	return fmt.Sprintf("Checkpoint taken after %s.", english.Plural(int(r.Status().Read), "record", "")), err
}

func (r *Runner) saveIfBegun(ctx context.Context) error {
	var working bool
	r.edit(func() { working = r.begun && len(r.active) > 0 })
	if !working {
		return nil
	}
	return r.save(ctx)
}
