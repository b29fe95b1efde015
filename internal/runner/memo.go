package runner

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/operators"
	"loader/script"
)

// memo is what a finished run leaves in each of its databases, for a launch that has no history of it.
type memo struct {
	Format     int               `json:"format"`
	RunID      string            `json:"run_id"`
	JobID      string            `json:"job_id"`
	RecoveryID string            `json:"recovery_id,omitempty"`
	Request    map[string]string `json:"request,omitempty"`
	Exit       int               `json:"exit"`
	// Loads has an entry for each data step that finished.
	Loads map[string]memoEntry `json:"loads,omitempty"`
}

type memoEntry struct {
	// PassedOn means that later statements wrote rows, perhaps from this step's.
	PassedOn bool `json:"passed_on,omitempty"`
}

func (s *site) memo() (m memo) {
	if json.Unmarshal(s.account.Memo, &m) != nil {
		return memo{}
	}
	return m
}

// sequence is the run's number.
func (m memo) sequence() int {
	n, _ := strconv.Atoi(m.JobID[strings.LastIndexByte(m.JobID, '-')+1:]) // 0 if there is no memo
	return n
}

func memoOf(journal *checkpoint.Journal) []byte {
	m := memo{
		Format: checkpoint.Format, RunID: journal.RunID, JobID: journal.JobID, RecoveryID: journal.RecoveryID,
		Request: journal.Request, Exit: journal.Exit, Loads: map[string]memoEntry{},
	}
	passedOn := false
	for _, step := range slices.Backward(journal.Steps) {
		if counts := totalOf(step); step.Rules == nil {
			passedOn = passedOn || counts.Inserted+counts.Updated > 0
		} else if step.State == checkpoint.Done {
			m.Loads[step.Name] = memoEntry{passedOn}
		}
	}
	encoded, _ := json.Marshal(m) // plain data
	return encoded
}

// lastRun returns the memo of the run before this one in a step's first
// database, and whether that run ended with new input waiting.
func (p *pass) lastRun(step *script.Step) (last memo, leftWaiting bool) {
	for _, target := range step.Targets {
		if s := p.sites.visited(target.Config); s != nil {
			p.sites.mu.Lock()
			defer p.sites.mu.Unlock()
			last = s.memo()
			break
		}
	}
	return last, last.Exit == ExitStopped && last.RunID != p.journal.RunID
}

// recall finds out from the memos whether the run has finished elsewhere.
func (p *pass) recall(ctx context.Context, job *script.Job) error {
	for _, s := range p.sites.all {
		last := s.memo()
		stale, named := p.finishedAt(s) && !p.journal.Complete, p.opts.RecoveryID != "" && last.RecoveryID == p.opts.RecoveryID
		if !stale && (p.stored || !named) {
			continue
		}
		repeat := &repeated{stale: stale, run: checkpoint.Journal{
			Job: p.opts.Job, RunID: last.RunID, JobID: last.JobID, RecoveryID: last.RecoveryID, Request: last.Request, Complete: true, Exit: last.Exit,
		}}
		if named {
			return p.sameRequest(repeat)
		}
		// Without a recovery id this launch may be meant as the next run.
		for i, step := range job.Steps {
			if _, loaded := last.Loads[step.Name]; loaded && repeat.waiting == "" {
				var err error
				if repeat.waiting, err = p.otherInput(ctx, job, i); err != nil {
					return err
				}
			}
		}
		return repeat
	}
	return nil
}

// otherInput names an input of a step that its tables were never given, or "".
func (p *pass) otherInput(ctx context.Context, job *script.Job, index int) (other string, err error) {
	if step := job.Steps[index]; step.Err != nil || len(step.Sources) == 0 {
		return "", nil //nolint:nilerr // its file is named by a value that only the finished run had
	}
	err = p.rehearseStart(ctx, job, index, func(d *dataStep, histories []operators.History) error {
		config := feed.Config{Job: p.opts.Job, Step: d.step.Name, Sources: d.sources, Memory: p.memory, Log: p.opts.Log}
		other, err = feed.Unseen(ctx, config, histories)
		return err
	})
	if errors.Is(err, operators.ErrNoTable) { // a later step has dropped it
		return "", nil
	}
	return other, err
}
