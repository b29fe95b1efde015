// Package runner runs a job's steps under the protocol that package checkpoint
// describes. It knows no SQL and no driver.
//
// An attempt is a series of passes. Each pass asks the targets where things
// stand (reconcile.go, adopt.go) and then runs what is left (steps.go). A passing
// failure or a swap of operator ends the pass and starts another, so an
// automatic restart is the same code as a resubmission.
package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/operators"
	"loader/script"
)

// Runner is one attempt at a job.
type Runner struct {
	opts    Options
	token   string
	started time.Time
	memory  *feed.Memory
	gate    *gate
	lease   checkpoint.Lease
	request request

	// stopping ends, with a *stopped, when the job is asked to stop; killing when it may not linger.
	stopping, killing context.Context
	stop, kill        context.CancelCauseFunc

	// saving keeps the journal's writes in the order of their contents.
	saving sync.Mutex
	// removed means that the journal is gone, and must not be written again.
	removed bool
	// progress counts the commits that moved a position.
	progress atomic.Int64
	// contacted means that this attempt has reached its databases.
	contacted bool
	// seen holds, by logon, the token that this process may take the job from.
	seen map[string][]string
	// claimed holds, by logon, the id of the ledger in which this process has taken the job.
	claimed map[string]string

	mu      sync.Mutex
	journal *checkpoint.Journal
	inputs  checkpoint.Inputs
	// stored means that the journal exists in the store; begun that it has this attempt.
	stored, begun, dirty bool
	attempt              checkpoint.Attempt
	active               map[string]*activity
	notes                []string
	// reached are the steps that this attempt has finished or bypassed; explained those it has said it skips.
	reached, explained []string
	// waiting are the finished steps that have new input.
	waiting map[string]bool
	swap    swap
	// interrupt ends the pass under way.
	interrupt        context.CancelCauseFunc
	late, warnedLate bool
	ended            *Status
}

// New prepares an attempt.
func New(opts Options) *Runner {
	r := &Runner{
		opts: opts, token: rand.Text(), started: time.Now(), memory: feed.NewMemory(), gate: newGate(),
		seen: map[string][]string{}, claimed: map[string]string{}, active: map[string]*activity{}, waiting: map[string]bool{},
	}
	r.stopping, r.stop = context.WithCancelCause(context.Background())
	r.killing, r.kill = context.WithCancelCause(context.Background())
	return r
}

// stopped is the cause of a stop that resubmitting goes on from.
type stopped struct{ reason string }

func (s *stopped) Error() string { return s.reason }

// Stop takes a checkpoint and ends the run. The reason is a phrase such as "on SIGTERM".
func (r *Runner) Stop(reason string) { r.stop(&stopped{reason}) }

// ExitCode classifies an error.
func ExitCode(err error) int {
	switch {
	case err == nil:
		return ExitClean
	case errors.As(err, new(*stopped)), errors.Is(err, operators.ErrHeld):
		return ExitStopped
	case errors.As(err, new(*operators.Refusal)), errors.Is(err, checkpoint.ErrRunning), errors.Is(err, checkpoint.ErrUnreadable):
		return ExitRefused
	}
	return ExitFailed
}

func (r *Runner) logf(format string, args ...any) { r.opts.Log.Info(fmt.Sprintf(format, args...)) }

// note adds a sentence to the summary, once.
func (r *Runner) note(format string, args ...any) {
	text := r.opts.Mask(fmt.Sprintf(format, args...))
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

// Run runs the job, and calls summarize once before it lets go of the journal.
func (r *Runner) Run(ctx context.Context, summarize func(Status)) int {
	defer r.memory.Close()
	defer context.AfterFunc(ctx, func() { r.Stop("on request") })()
	ctx = context.WithoutCancel(ctx)
	if !r.opts.Deadline.IsZero() {
		defer time.AfterFunc(time.Until(r.opts.Deadline), func() { r.Stop("at the deadline") }).Stop()
	}
	err := r.vetOptions(ctx)
	if err == nil {
		err = r.persist(r.acquire)
	}
	if err != nil {
		return r.report(err, summarize)
	}
	defer func() { _ = r.lease.Release() }() // it ends with the process anyway
	defer r.serve(ctx)()

	var repeat *repeated
	if err = r.persist(r.open); err == nil {
		err = r.persist(r.pass)
	}
	switch {
	case errors.As(err, &repeat):
		return r.reportRepeat(ctx, repeat, summarize)
	case err != nil:
		return r.report(r.suspend(ctx, err), summarize)
	}
	exit := r.report(nil, summarize)
	r.remove(ctx)
	return exit
}

// safeID holds for text that can stand in SQL, a command or a file name as it is.
var safeID = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.:+@=,-]*$`)

const maxRecoveryID = 200

// vetOptions checks all that needs neither the store nor a server.
func (r *Runner) vetOptions(ctx context.Context) error {
	if id := r.opts.RecoveryID; id != "" && (!safeID.MatchString(id) || utf8.RuneCountInString(id) > maxRecoveryID) {
		return operators.Refuse("a recovery id is up to %d letters, digits and the marks _ . : + @ = , - and does not start with a mark other than _", maxRecoveryID)
	}
	if len(r.opts.Job) == 0 || len(r.opts.Job) > checkpoint.MaxJobName {
		return operators.Refuse("a job name has 1 to %d bytes", checkpoint.MaxJobName)
	}
	job, err := r.compile("", script.Runtime{})
	if err != nil {
		return err
	}
	for flag, name := range map[string]*string{"-s": &r.opts.StartStep, "--stop-after": &r.opts.StopAfter} {
		if *name == "" {
			continue
		}
		if *name, err = stepNamed(job, *name); err != nil {
			return operators.Refuse("%s: %w", flag, err)
		}
	}
	r.request = r.requestOf(ctx, job)
	r.opts.CheckpointEvery = cmp.Or(r.opts.CheckpointEvery, job.CheckpointEvery)
	if r.opts.CatchUpVars != "" {
		return r.vetSwap(ctx, "", r.opts.CatchUpVars)
	}
	return nil
}

func (r *Runner) compile(swapVars string, runtime script.Runtime) (*script.Job, error) {
	job, err := r.opts.Compile(swapVars, runtime)
	if err != nil {
		return nil, &operators.Refusal{Err: err}
	}
	return job, nil
}

func (r *Runner) acquire(ctx context.Context) (err error) {
	r.lease, err = r.opts.Store.Acquire(ctx, r.opts.Job)
	if errors.Is(err, checkpoint.ErrRunning) {
		return fmt.Errorf("%w; see it with: loader status %s", err, r.opts.Job)
	}
	return err
}
