package operators

import (
	"fmt"
	"slices"

	"loader/checkpoint"
	"loader/internal/record"
)

// Reject is a record that a target did not take.
type Reject struct {
	record.Fault
	// Target and Index say which target refused which of the block's rows.
	Target, Index int
	File          string
	Line          int64
	Raw           []byte
	// Conflict marks a duplicate, missing or extra row.
	Conflict bool
}

// NewReject rejects a row.
func NewReject(row *Row, target int, fault record.Fault) Reject {
	return Reject{Fault: fault, Target: target, Index: row.Index, File: row.Part.Start.Name, Line: row.Line, Raw: row.Raw}
}

// String says where the record is and why it was rejected.
func (r Reject) String() string { return describe(r.File, r.Line, r.Column, r.Message) }

// CountIn adds the reject to a target's counts.
func (r Reject) CountIn(counts *checkpoint.Counts) {
	counts.Rejected++
	if r.Conflict {
		counts.Conflicts++
	}
	counts.AddCause(checkpoint.Cause{Code: r.Code, Column: r.Column, Count: 1, Message: r.Message, File: r.File, Line: r.Line})
}

// probation is how many records, all rejected, show that the job is wrong and not the data.
const probation = 1000

// Guard decides when rejects must stop a step.
type Guard struct {
	// Limit is the step's ErrorLimit, or 0.
	Limit int64
	// Probation fails a step that rejects all of its first records.
	Probation bool
	// Shared means that the step has other consumers.
	Shared bool
	// Elsewhere counts the rejects of the step's other consumers. It may be nil.
	Elsewhere func() int64
}

// LimitError says that the record with this Index must not commit, nor any
// after it. The consumer commits those before it and returns the error.
type LimitError struct {
	Limit int64
	Index int
	cause string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("ErrorLimit %d reached at %s; mend that record or raise ErrorLimit, and resubmit", e.Limit, e.cause)
}

// AllRejectedError says that nothing loads. The consumer takes its targets
// back to the start, removing their rejects, so that the mended job or file
// is read from its first record; then it returns the error.
type AllRejectedError struct {
	Counts checkpoint.Counts
}

func (e *AllRejectedError) Error() string {
	top := slices.MaxFunc(e.Counts.Causes, func(a, b checkpoint.Cause) int { return int(a.Count - b.Count) })
	return fmt.Sprintf("every record so far was rejected (%d), so nothing was loaded. The likely cause, first at %s. "+
		"Mend the job or the file and resubmit, or set ErrorLimit to keep such records as rejects",
		e.Counts.Rejected, describe(top.File, top.Line, top.Column, top.Message))
}

func describe(file string, line int64, column, message string) string {
	if column != "" {
		message = "column " + column + ": " + message
	}
	return fmt.Sprintf("%s:%d: %s", file, line, message)
}

// Admit judges a block before it commits. before holds the counts of each of
// the consumer's targets, and rejects are in order of Index. The error is a
// *LimitError or an *AllRejectedError.
func (g Guard) Admit(before []checkpoint.Counts, rejects []Reject) error {
	total := sum(before)
	if g.Limit > 0 && len(rejects) > 0 {
		room := g.Limit - total.Rejected
		if g.Elsewhere != nil {
			room -= g.Elsewhere()
		}
		if int64(len(rejects)) >= room {
			last := rejects[max(room, 1)-1]
			return &LimitError{g.Limit, last.Index, last.String()}
		}
	}
	left := probation - int(before[0].Read)
	if !g.Probation || left <= 0 || total.Rejected != total.Read {
		return nil
	}
	// Each target rejects a record at most once, so this many rejects among
	// the first rows means that all targets rejected all of them.
	needed := left * len(before)
	if len(rejects) < needed || rejects[needed-1].Index != left-1 {
		return nil
	}
	for _, reject := range rejects[:needed] {
		reject.CountIn(&total)
	}
	return &AllRejectedError{total}
}

// AdmitEnd judges a whole input that was too short for Admit to.
func (g Guard) AdmitEnd(counts []checkpoint.Counts) error {
	if total := sum(counts); g.Probation && total.Read > 0 && total.Rejected == total.Read {
		return &AllRejectedError{total}
	}
	return nil
}

func sum(targets []checkpoint.Counts) (total checkpoint.Counts) {
	for _, counts := range targets {
		total = total.Plus(counts)
	}
	return total
}
