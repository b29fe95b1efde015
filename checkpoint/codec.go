package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Format is the version of the documents that this loader writes. Those of
// format 1 read as they are: format 2 only adds fields.
const Format = 2

// ErrUnreadable marks a journal that is damaged or is from a newer loader.
var ErrUnreadable = errors.New("cannot be read")

// envelope is how every document is stored.
type envelope struct {
	Format int             `json:"format"`
	Sum    Sum             `json:"sum,string"`
	Body   json.RawMessage `json:"body"`
}

func seal(document any) ([]byte, error) {
	body, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Format, Sum(0).Add(body), body})
}

// bodyOf checks a document's format and sum.
func bodyOf(what string, data []byte) ([]byte, error) {
	var sealed envelope
	err := json.Unmarshal(data, &sealed)
	if sealed.Format > Format {
		return nil, fmt.Errorf("%s %w: it has format %d, from a newer loader, and this one reads format %d", what, ErrUnreadable, sealed.Format, Format)
	}
	if err != nil || sealed.Format < 1 || sealed.Sum != Sum(0).Add(sealed.Body) {
		return nil, damaged(what)
	}
	return sealed.Body, nil
}

func damaged(what string) error { return fmt.Errorf("%s %w: it is damaged", what, ErrUnreadable) }

func unseal(what string, data []byte, document any) error {
	body, err := bodyOf(what, data)
	if err == nil && json.Unmarshal(body, document) != nil {
		return damaged(what)
	}
	return err
}

// Load returns a job's journal, or nil.
func Load(ctx context.Context, store Store, job string) (*Journal, error) {
	data, err := store.Head(ctx, job)
	if err != nil || data == nil {
		return nil, err
	}
	journal := new(Journal)
	if err := unseal("the journal of job "+job, data, journal); err != nil {
		return nil, err
	}
	return journal, nil
}

// Seal encodes the journal for Lease.SaveHead.
func (j *Journal) Seal() ([]byte, error) { return seal(j) }

// inputNotes is one append to a journal's inputs. A later note on an index
// replaces an earlier one.
type inputNotes struct {
	RunID  string  `json:"run_id"`
	Inputs []Input `json:"inputs"`
}

// NoteInputs adds to the lists of a run's inputs.
func NoteInputs(ctx context.Context, lease Lease, runID string, inputs []Input) error {
	data, err := seal(inputNotes{runID, inputs})
	if err != nil {
		return err
	}
	return lease.AppendInputs(ctx, data)
}

// Inputs are the lists of a run's inputs, by step.
type Inputs map[string][]Input

// Note puts each input in its place. It returns false if one would leave a gap.
func (lists Inputs) Note(inputs []Input) bool {
	for _, input := range inputs {
		switch list := lists[input.Step]; {
		case input.Index == len(list):
			lists[input.Step] = append(list, input)
		case input.Index >= 0 && input.Index < len(list):
			list[input.Index] = input
		default:
			return false
		}
	}
	return true
}

// LoadInputs returns a run's inputs.
func LoadInputs(ctx context.Context, store Store, job, runID string) (Inputs, error) {
	what := "the list of inputs of job " + job
	documents, err := store.Inputs(ctx, job)
	if errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
		return nil, cmp.Or(err, context.Cause(ctx))
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w: %w", what, ErrUnreadable, err)
	}
	// After a failover a gap may be filled only by a later note.
	latest := map[Key]Input{}
	for _, data := range documents {
		var notes inputNotes
		if err := unseal(what, data, &notes); err != nil {
			return nil, err
		}
		for _, input := range notes.Inputs {
			if notes.RunID == runID {
				latest[Key{input.Step, input.Index}] = input
			}
		}
	}
	lists := Inputs{}
	if !lists.Note(slices.SortedFunc(maps.Values(latest), func(a, b Input) int { return a.Index - b.Index })) {
		return nil, fmt.Errorf("%s %w: part of it is missing", what, ErrUnreadable)
	}
	return lists, nil
}
