package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"loader/checkpoint"
	"loader/internal/feed"
	"loader/script"
)

// A journal in a database can go back in a failover, together with the target,
// and forget that files were archived. So with such a store each move is also
// logged in the archive, until the run ends.

// loggedMoves is one document of that log.
type loggedMoves struct {
	Format int `json:"format"`
	// Sequence is the run's number. A run that was lost whole has no lower one than the run that follows.
	Sequence int                `json:"sequence"`
	Inputs   []checkpoint.Input `json:"inputs"`
}

func (r *Runner) storeFailsOver() bool {
	_, ok := r.opts.Store.(checkpoint.FailingOver)
	return ok
}

// logMoves logs the entries that are about to move. They are all of one source.
func (r *Runner) logMoves(sources []*feed.Source, inputs []checkpoint.Input) error {
	inputs = slices.DeleteFunc(slices.Clone(inputs), func(in checkpoint.Input) bool { return in.Archive == "" || in.Moved })
	if len(inputs) == 0 || !r.storeFailsOver() || sources[inputs[0].Source].Policy.Archive == nil {
		return nil
	}
	document, _ := json.Marshal(loggedMoves{checkpoint.Format, r.journal.Sequence, inputs}) // plain data
	source := sources[inputs[0].Source]
	return source.Policy.Archive.Log(r.mover(source), document)
}

// mover tells apart jobs of one name, in two stores, that share an archive.
func (r *Runner) mover(source *feed.Source) string {
	folder, _ := filepath.Abs(filepath.Dir(source.Policy.Wanted)) // listing has worked
	return r.opts.Job + " " + folder
}

// withLoggedMoves adds to a step's list of inputs the archived files that it has forgotten.
func (r *Runner) withLoggedMoves(step string, sources []*feed.Source, known []checkpoint.Input, consumed int) ([]checkpoint.Input, error) {
	logged := map[int]checkpoint.Input{}
	for s, source := range sources {
		if source.Policy.Archive == nil || !r.storeFailsOver() {
			continue
		}
		documents, err := source.Policy.Archive.Logged(r.mover(source))
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			var moves loggedMoves
			if json.Unmarshal(document, &moves) != nil || moves.Sequence < r.journal.Sequence { // cut short before any move, or of a run that has ended
				continue
			}
			for _, in := range moves.Inputs {
				if in.Step == step && in.Source == s {
					logged[in.Index] = in
				}
			}
		}
	}
	next := min(consumed, len(known))
	for next < len(known) && known[next].Archive != "" {
		next++
	}
	places := map[string]bool{}
	for _, in := range known {
		places[in.Archive] = true
	}
	for _, index := range slices.Sorted(maps.Keys(logged)) {
		switch in := logged[index]; {
		case places[in.Archive]:
		case index < next && known[index].Name == in.Name:
			known[index].Archive, known[index].End, known[index].Size, known[index].Modified = in.Archive, in.End, in.Size, in.Modified
		default:
			in.Index = next
			known, next = append(known[:next], in), next+1
		}
	}
	return known, nil
}

// removeLogsOfMoves is for a run that has ended.
func (r *Runner) removeLogsOfMoves(ctx context.Context, job *script.Job) {
	for _, step := range job.Steps {
		if step.Err != nil || !r.storeFailsOver() {
			continue
		}
		_ = r.withFiles(ctx, step, false, func(sources []*feed.Source) error { // a step that cannot be opened has moved nothing
			for _, source := range sources {
				if archive := source.Policy.Archive; archive != nil {
					if err := archive.RemoveLog(r.mover(source)); err != nil {
						r.opts.Log.Warn(fmt.Sprintf("Could not remove the log of archived files: %v", err))
					}
				}
			}
			return nil
		})
	}
}

// renoteInputs writes the lists of inputs again after a restart, in case the store has lost part of them.
func (r *Runner) renoteInputs(ctx context.Context) error {
	var all []checkpoint.Input
	r.edit(func() {
		if r.begun && r.attempt.Restarts > 0 {
			all = slices.Concat(slices.Collect(maps.Values(r.inputs))...)
		}
	})
	if len(all) == 0 || !r.storeFailsOver() {
		return nil
	}
	return r.noteInputs(ctx, all)
}
