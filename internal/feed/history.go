package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"loader/checkpoint"
	"loader/operators"
)

// This file decides, by the targets' load histories, what to read of each input.

// ErrTwice marks a refusal to load what a table has already.
var ErrTwice = errors.New("this would load it twice")

// lookable leaves out pipes, which cannot be looked at first, and empty files.
func lookable(inputs []*input) []*input {
	return slices.DeleteFunc(slices.Clone(inputs), func(in *input) bool { return in.now.Stamp == "" || in.now.Size == 0 })
}

func loadedBy(load *operators.Load) string {
	if load.Job == "" {
		return "an earlier run"
	}
	return fmt.Sprintf("job %s (%s)", load.Job, load.At.Local().Format(time.DateTime))
}

// claimOn is what one table's history asks for an input.
type claimOn struct {
	match
	table string
	// either means that loading it again would do no harm.
	either bool
	// doubles means that the DML would add its rows or amounts again.
	doubles bool
}

func (c claimOn) offset() int64 {
	if c.had() {
		return c.load.End.Offset
	}
	return 0
}

// consult sets where reading begins in each of a source's new inputs.
func (f *Feed) consult(ctx context.Context, source int, inputs []*input) error {
	matters := slices.ContainsFunc(f.History, func(history operators.History) bool { return history.Repeat != operators.Harmless })
	if inputs = lookable(inputs); f.Again || !matters || len(inputs) == 0 {
		return nil
	}
	claims := make([][]claimOn, len(inputs))
	for _, history := range f.History {
		matches, err := f.match(ctx, inputs, history.Current)
		if err != nil {
			return err
		}
		judges := []func(context.Context, operators.History, []*input, []match) ([]claimOn, error){
			operators.Harmless: judgeHarmless, operators.Overwrites: f.judgeOverwriting, operators.Doubles: f.judgeDoubling,
		}
		own, err := judges[history.Repeat](ctx, history, inputs, matches)
		if err != nil {
			return err
		}
		for i := range inputs {
			claims[i] = append(claims[i], own[i])
		}
	}
	for i, in := range inputs {
		if err := f.settle(in, claims[i]); err != nil {
			return err
		}
	}
	if f.Sources[source].Policy.Vigil != nil {
		for _, remark := range remarks(inputs) {
			f.Log.Info(remark)
		}
	}
	return nil
}

// judgeHarmless is for DML that may be given anything again. Its table must still get what it lacks.
func judgeHarmless(_ context.Context, history operators.History, _ []*input, matches []match) ([]claimOn, error) {
	claims := make([]claimOn, len(matches))
	for i, m := range matches {
		claims[i] = claimOn{match: m, table: history.Table, either: m.had()}
	}
	return claims, nil
}

// doubt returns a refusal if an input was loaded, and yet passing it over could lose records.
func (m match) doubt(in *input, table string) error {
	if !m.had() || m.load.Doubt == operators.NoDoubt {
		return nil
	}
	why := "with other statements or another selection than this step's"
	if m.load.Doubt == operators.MayBeGone {
		why = "and since then the table has lost rows, which may be this file's"
	}
	return operators.Refuse("%s loaded %s into %s, %s. If the table has what it should of that file, move the file away; if not, add --again%.0w",
		loadedBy(m.load), in.Name, table, why, ErrTwice)
}

// judgeDoubling is for DML that may never be given a record twice.
func (f *Feed) judgeDoubling(ctx context.Context, history operators.History, inputs []*input, matches []match) ([]claimOn, error) {
	claims := make([]claimOn, len(inputs))
	for i, m := range matches {
		claims[i] = claimOn{match: m, table: history.Table, doubles: true}
		if err := m.doubt(inputs[i], history.Table); err != nil {
			return nil, err
		}
		if m.likeness == mended {
			return nil, operators.Refuse("%s stopped after %s of %s in %s, and the file has changed before that point, so for the rest of them %w. "+
				"Put that part back as it was; or remove those rows and add --again, which is also the way for a new file of the same name",
				loadedBy(m.load), english.Plural(int(m.load.End.Record), "record", ""), inputs[i].Name, history.Table, ErrTwice)
		}
		if m.likeness == cutOff {
			return nil, operators.Refuse("%s had no line end after its last record when %s loaded it into %s, and that record has grown. "+
				"Mend that row, and load the records after it from a file of their own; or, to load the whole file although %w, add --again",
				inputs[i].Name, loadedBy(m.load), history.Table, ErrTwice)
		}
		if m.likeness != grown || m.load.End.AtEnd || m.load.RunID == f.RunID {
			continue
		}
		running, err := history.Current.Running(ctx, m.load)
		if err != nil {
			return nil, err
		}
		// It may have gone further before it ended.
		latest, _, err := history.Current.ByName(ctx, f.asLoads(inputs[i:i+1]))
		if err != nil {
			return nil, err
		}
		if running || latest[0] != nil && latest[0].End.Record != m.load.End.Record {
			return nil, operators.Refuse("job %s is loading %s into %s now, so %w. Let it finish, or stop it with: loader terminate %[1]s",
				m.load.Job, inputs[i].Name, history.Table, ErrTwice)
		}
	}
	return claims, nil
}

// judgeOverwriting is for DML that may repeat its latest inputs, but not go back to older ones.
func (f *Feed) judgeOverwriting(ctx context.Context, history operators.History, inputs []*input, matches []match) ([]claimOn, error) {
	policy := f.Sources[inputs[0].Source].Policy
	var oldest *operators.Load
	var given []string
	for i, m := range matches {
		if !m.had() || policy.Query {
			matches[i] = match{}
		} else if given = append(given, m.load.Name); oldest == nil || m.load.Serial < oldest.Serial {
			oldest = m.load
		}
		if f.repeats() {
			given = append(given, f.historyName(inputs[i]))
		}
	}
	var newest *operators.Load
	if oldest != nil {
		var err error
		if newest, err = history.Current.Newest(ctx, oldest.Serial, given); err != nil {
			return nil, err
		}
	}
	claims := make([]claimOn, len(inputs))
	for i, m := range matches {
		claims[i] = claimOn{match: m, table: history.Table, either: m.latest && (newest == nil || newest.Serial < m.load.Serial)}
		switch in := inputs[i]; {
		case !m.had(), claims[i].either && f.repeats():
		// What the step has applied again may have overwritten it.
		case f.RepeatsFrom != nil && !m.load.At.Before(*f.RepeatsFrom):
			claims[i].either = true
		case m.load.Doubt != operators.NoDoubt && (claims[i].either || policy.AcceptLate):
			claims[i] = claimOn{table: history.Table}
		case m.load.Doubt != operators.NoDoubt:
			return nil, m.doubt(in, history.Table)
		case m.likeness != repeated, claims[i].either:
		case isPattern(policy) && m.load.End.Stamp == in.now.Stamp: // it has only stayed where it was
		case policy.AcceptLate:
			claims[i].match = match{}
		default:
			since := "other content under that name"
			if m.latest {
				since = spoken(newest.End.Name)
			}
			return nil, operators.Refuse("%s is late: %s loaded it into %s, which has been given %s since, so it could overwrite newer data. "+
				"Leave it out; or, if you mean to, add --again or set AcceptLateFiles = 'Yes'%.0w", in.Name, loadedBy(m.load), history.Table, since, ErrTwice)
		}
	}
	return claims, nil
}

func isPattern(policy operators.ReadPolicy) bool {
	return policy.Sorted && strings.ContainsAny(policy.Wanted, "*?[")
}

// repeats reports whether the step is meant to apply what it may apply again harmlessly.
func (f *Feed) repeats() bool { return !f.OnlyNew && !Endless(f.Sources) }

// settle makes one decision of what the tables ask, since they all get the same records.
func (f *Feed) settle(in *input, claims []claimOn) error {
	firm := slices.DeleteFunc(slices.Clone(claims), func(c claimOn) bool { return c.either })
	if len(firm) == 0 && f.repeats() {
		for _, c := range claims {
			if f.RepeatsFrom == nil || c.load.At.Before(*f.RepeatsFrom) {
				f.RepeatsFrom = &c.load.At
			}
		}
		return nil
	}
	if len(firm) == 0 {
		firm = claims
	}
	byOffset := func(a, b claimOn) int { return int(a.offset() - b.offset()) }
	least, most := slices.MinFunc(firm, byOffset), slices.MaxFunc(firm, byOffset)
	if least.offset() != most.offset() {
		return operators.Refuse("%s has records of %s that %s lacks, so for one of them %w. Empty both tables, or load the file into %[3]s alone; to load it into both, add --again",
			most.table, in.Name, least.table, ErrTwice)
	}
	most.doubles = slices.ContainsFunc(firm, func(c claimOn) bool { return c.doubles })
	if in.claim = most; most.offset() > 0 {
		in.From = new(most.load.End)
		if in.From.AtEnd = most.likeness == repeated; in.From.AtEnd {
			in.From.Stamp = in.now.Stamp
		}
	}
	return nil
}

// passedOver reports whether the targets had all of the input before the step began.
func (in *input) passedOver() bool { return in.From != nil && in.From.AtEnd }

// Remarks say what the load history has decided about the inputs that Survey found.
func (f *Feed) Remarks() []string { return remarks(f.inputs) }

func remarks(inputs []*input) (sentences []string) {
	const named = 3
	count := map[likeness]int{}
	for _, in := range inputs {
		c := in.claim
		if count[c.likeness]++; count[c.likeness] > named {
			continue
		}
		switch c.likeness {
		case repeated:
			sentences = append(sentences, fmt.Sprintf("Passing over %s, which %s loaded into %s.", in.Name, loadedBy(c.load), c.table))
		case grown:
			sentences = append(sentences, fmt.Sprintf("Passing over the first %s of %s, which %s loaded into %s.",
				english.Plural(int(c.load.End.Record), "record", ""), in.Name, loadedBy(c.load), c.table))
		case twin:
			sentences = append(sentences, fmt.Sprintf("Loading %s, although it is the same as %s, which %s loaded into %s.", in.Name, spoken(c.load.End.Name), loadedBy(c.load), c.table))
		default:
		}
	}
	for kind, text := range []string{repeated: "Passing over %s that were loaded before.", twin: "Loading %s with the content of earlier ones.", grown: "Passing over the start of %s."} {
		if more := count[likeness(kind)] - named; more > 0 && text != "" {
			sentences = append(sentences, fmt.Sprintf(text, english.Plural(more, "more file", "")))
		}
	}
	return sentences
}

// NothingNew returns a refusal if the tables have every input that Survey found,
// and the runs that loaded them. There are none if it has one only under another name.
func (f *Feed) NothingNew() (runIDs []string, refusal error) {
	var first *input
	for _, in := range f.inputs {
		switch kind := in.claim.likeness; {
		case kind != twin && kind != repeated, !in.claim.doubles, in.unfinished:
			if in.now.Size > 0 || in.unfinished || in.now.Stamp == "" {
				return nil, nil
			}
		case first == nil || kind == twin && first.claim.likeness != twin:
			first = in
			fallthrough
		default:
			runIDs = append(runIDs, in.claim.load.RunID)
		}
	}
	if first == nil || Endless(f.Sources) {
		return nil, nil
	}
	c, as, others, way := first.claim, "", "", "add --again"
	if c.likeness == twin {
		as, runIDs = " as "+spoken(c.load.End.Name), nil
	}
	if len(f.inputs) > 1 {
		others, way = ", and no other input is new", "move away the files that you do not mean, and add --again"
	}
	return runIDs, operators.Refuse("%s already has %s: %s loaded the very same input%s%s, so %w. If you mean to, as when a feed sends the same records every night, %s",
		c.table, first.Name, loadedBy(c.load), as, others, ErrTwice, way)
}

// LoadedBeforeClearing names an input that is to be loaded whole, and that a table had until it was cleared.
func (f *Feed) LoadedBeforeClearing(ctx context.Context) (name string, how operators.Cleared, err error) {
	inputs := slices.DeleteFunc(lookable(f.inputs), func(in *input) bool { return in.From != nil })
	for _, history := range f.History {
		if history.Cleared == operators.NotCleared {
			continue
		}
		matches, err := f.match(ctx, inputs, history.Past)
		if err != nil {
			return "", 0, err
		}
		if i := slices.IndexFunc(matches, match.had); i >= 0 {
			return inputs[i].Name, history.Cleared, nil
		}
	}
	return "", operators.NotCleared, nil
}

// Unseen names an input that none of the tables was ever given whole, or "".
func Unseen(ctx context.Context, config Config, histories []operators.History) (string, error) {
	f, _, err := unread(ctx, config)
	if f == nil {
		return "", err
	}
	inputs := slices.Clone(f.inputs)
	for _, history := range histories {
		files := lookable(inputs)
		matches, err := f.match(ctx, files, history.Past)
		if err != nil {
			return "", err
		}
		had := map[*input]bool{}
		for i, m := range matches {
			had[files[i]] = m.likeness == repeated || m.likeness == twin
		}
		inputs = slices.DeleteFunc(inputs, func(in *input) bool { return had[in] })
	}
	if len(inputs) == 0 {
		return "", nil
	}
	return spoken(inputs[0].Name), nil
}

// refuseTakenOver refuses to go on with an input that another run has loaded more of than this one has applied.
func (f *Feed) refuseTakenOver(ctx context.Context) error {
	end := Touched(f.Consumed)
	inputs := lookable(f.inputs[min(f.Applied.Input, end):end])
	for _, history := range f.History {
		if f.Again || history.Repeat != operators.Doubles || len(inputs) == 0 {
			continue
		}
		latest, _, err := history.Current.ByName(ctx, f.asLoads(inputs))
		if err != nil {
			return err
		}
		for i, load := range latest {
			in, own := inputs[i], checkpoint.Cursor{}
			if in.Index == f.Applied.Input && f.Applied.Record > 0 {
				own = f.Applied
			} else if in.From != nil {
				own = *in.From
			}
			if load == nil || load.RunID == f.RunID || load.End.Record <= own.Record || in.Moved {
				continue
			}
			if change, err := f.compare(ctx, in.Source, in.now, load.End); err != nil {
				return err
			} else if change <= extended {
				return operators.Refuse("since step %s stopped, %s has loaded more of %s into %s, so %w. To load only what is still missing, run: loader abandon %s, and resubmit",
					f.Step, loadedBy(load), in.Name, history.Table, ErrTwice, f.Job)
			}
		}
	}
	return nil
}
