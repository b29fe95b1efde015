package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
)

// Remember writes the run's history entry: the journal without what only a restart needs.
func Remember(ctx context.Context, lease Lease, journal Journal) error {
	steps := make([]*Step, len(journal.Steps))
	for i, step := range journal.Steps {
		short := *step
		short.Rules, short.Sources, short.Targets, short.Before, short.Missing = nil, nil, nil, nil, nil
		for _, target := range step.Targets {
			target.Position.Detail, target.Position.Groups, target.Position.Saved = nil, nil, nil
			short.Targets = append(short.Targets, target)
		}
		steps[i] = &short
	}
	journal.Steps, journal.Saved, journal.Discards = steps, nil, nil
	data, err := seal(journal)
	if err != nil {
		return err
	}
	return lease.AddHistory(ctx, fmt.Sprintf("%010d", journal.Sequence), data)
}

// LastSequence returns the number of a job's latest ended run, or 0. That is
// its entry's id, so a damaged entry counts too.
func LastSequence(ctx context.Context, store Store, job string) (last int, err error) {
	err = store.History(ctx, job, func(id string, _ []byte) bool {
		n, notNumber := strconv.Atoi(id)
		last = n
		return notNumber != nil
	})
	return last, err
}

// LoadHistory returns a job's ended runs, oldest first.
func LoadHistory(ctx context.Context, store Store, job string) (runs []Journal, err error) {
	err = eachRun(ctx, store, job, nil, func(run *Journal) bool {
		runs = append(runs, *run)
		return true
	})
	slices.Reverse(runs)
	return runs, err
}

// LastRun returns a job's latest ended run, or nil.
func LastRun(ctx context.Context, store Store, job string) (last *Journal, err error) {
	err = eachRun(ctx, store, job, nil, func(run *Journal) bool {
		last = run
		return false
	})
	return last, err
}

// FinishedRun returns the complete run with a recovery id, or nil.
func FinishedRun(ctx context.Context, store Store, job, recoveryID string) (found *Journal, err error) {
	spelled, _ := json.Marshal(recoveryID) // plain data
	err = eachRun(ctx, store, job, spelled, func(run *Journal) bool {
		if run.Complete && run.RecoveryID == recoveryID {
			found = run
		}
		return found == nil
	})
	return found, err
}

// eachRun visits, latest first, the runs whose entries hold some text, until
// visit returns false. The other entries are only checked for damage.
func eachRun(ctx context.Context, store Store, job string, text []byte, visit func(*Journal) bool) error {
	var unreadable error
	err := store.History(ctx, job, func(id string, entry []byte) bool {
		what := "entry " + id + " in the history of job " + job
		if !bytes.Contains(entry, text) {
			_, unreadable = bodyOf(what, entry)
			return unreadable == nil
		}
		run := new(Journal)
		unreadable = unseal(what, entry, run)
		return unreadable == nil && visit(run)
	})
	return cmp.Or(err, unreadable)
}
