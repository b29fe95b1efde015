package cassandra

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"loader/checkpoint"
	"loader/internal/wait"
	"loader/operators"
)

// Cassandra keeps, for each cell, the write with the highest timestamp, in
// whatever order writes arrive and however often. So a load is exact if:
//
//  1. No record is sent before its timestamps, and the input up to it, are
//     journalled. A replay then writes the same values at the same time.
//  2. Timestamps rise with the record's number, and within a record with the
//     statement's place, so the last one wins.
//  3. A record's timestamps are no earlier than when it was first read, and no
//     later than when it is first sent. It overwrites what others wrote before,
//     and never what they write afterwards.
//  4. The cursor moves only over records that were acknowledged or rejected.
//
// A process that lost the job can journal nothing more, so all that it can
// still send is a replay.
//
// Lists are the exception to "however often": each sending gives the elements
// new cells. Setting a list also deletes what is a microsecond older, so every
// statement gets several timestamps, and each sending uses the next.

const (
	detailFormat = 1
	// listSendings is how often one record that sets a list can be sent. It
	// slows such loads to at most a million records a second divided by it.
	listSendings = 16
	// maxSkew is the longest wait for this machine's clock to reach the journal's.
	maxSkew = time.Minute
)

// detail is Position.Detail. Times are in microseconds since 1970.
type detail struct {
	Format int         `json:"format"`
	Tables []tableMark `json:"tables,omitempty"`
	// Clock is later than every timestamp given out.
	Clock int64 `json:"clock"`
	// Spans cover the records from Position.Cursor to Position.Ahead, in order.
	Spans []span `json:"spans,omitempty"`
}

// span holds the timestamps of the records numbered from From up to To.
type span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	Base int64 `json:"base"`
	pace
	// Sending counts the earlier times that it was sent, if that matters.
	Sending int64 `json:"sending,omitempty"`
	// mine means that Sending is this consumer's to use.
	mine bool
}

// pace is how many timestamps a record takes: Sendings for each of its Statements.
type pace struct {
	Statements int64 `json:"statements"`
	Sendings   int64 `json:"sendings"`
}

func paceOf(p *program) pace {
	if p.writesList() {
		return pace{int64(len(p.all)), listSendings}
	}
	return pace{int64(len(p.all)), 1}
}

func (s span) timestamp(number int64, place int) int64 {
	return s.Base + ((number-s.From)*s.Statements+int64(place))*s.Sendings + s.Sending
}

// progress is a target's position, and the way into the journal. It is safe for concurrent use.
type progress struct {
	report operators.Reporter
	target int

	mu       sync.Mutex
	position checkpoint.Position
	detail   detail
}

func newProgress(report operators.Reporter, target operators.Target) (*progress, error) {
	p := &progress{report: report, target: target.Index, detail: detail{Format: detailFormat}}
	if target.Position == nil {
		return p, nil
	}
	p.position = *target.Position
	if len(p.position.Detail) == 0 && p.position.Counts.Applied == 0 {
		return p, nil
	}
	var stored detail
	if err := json.Unmarshal(p.position.Detail, &stored); err != nil || stored.Format != detailFormat {
		return nil, operators.Refuse("the step's position was written for another kind of target, or by a newer loader. "+
			"Put the target back, or upgrade. %s", waysOut)
	}
	p.detail = stored
	return p, nil
}

// update changes the position and journals it.
func (p *progress) update(ctx context.Context, change func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := change(); err != nil {
		return err
	}
	encoded, err := json.Marshal(p.detail)
	if err != nil {
		return err
	}
	p.position.Detail = encoded
	return p.report.Committed(ctx, p.target, p.position)
}

func (p *progress) snapshot() (position checkpoint.Position, clock int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.position, p.detail.Clock
}

func (p *progress) marks() []tableMark {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.detail.Tables)
}

// take gives out n timestamps and returns the first. The caller holds mu.
func (p *progress) take(n int64) int64 {
	first := max(time.Now().UnixMicro(), p.detail.Clock)
	p.detail.Clock = first + n
	return first
}

// stamp journals the block's timestamps, fills them in, and waits until the clock has passed them.
func (p *progress) stamp(ctx context.Context, b *encoded) error {
	end := b.block.End
	first := end.Total - int64(b.block.Records)
	var spans []span
	err := p.update(ctx, func() error {
		err := p.cover(end, paceOf(b.program))
		spans = slices.Clone(p.detail.Spans)
		return err
	})
	if err != nil {
		return err
	}
	var latest int64
	for _, r := range b.requests {
		for _, w := range r.writes {
			number := first + int64(w.row)
			covering := spans[slices.IndexFunc(spans, func(s span) bool { return number < s.To })]
			timestamp := covering.timestamp(number, w.statement.place)
			binary.BigEndian.PutUint64(*w.value(w.statement.stamp), uint64(timestamp))
			latest = max(latest, timestamp)
		}
	}
	return awaitClock(ctx, latest)
}

// cover makes the spans reach end, and claims a sending of those that an earlier attempt made.
func (p *progress) cover(end checkpoint.Cursor, now pace) error {
	spans := p.detail.Spans
	if len(spans) > 0 && spans[0].pace != now {
		spans = nil // the statements were mended before any record was applied, so these are new writes
	}
	from := p.position.Cursor.Total
	for i := range spans {
		s := &spans[i]
		if from = s.To; s.mine || s.From >= end.Total {
			continue
		}
		if s.Sendings > 1 && s.Sending+1 == s.Sendings {
			return operators.Refuse("the same records were interrupted %d times, and sending their lists once more could double them. %s",
				s.Sendings, waysOut)
		}
		s.mine, s.Sending = true, min(s.Sending+1, s.Sendings-1)
	}
	if from < end.Total {
		base := p.take((end.Total - from) * now.Statements * now.Sendings)
		spans = append(spans, span{From: from, To: end.Total, Base: base, pace: now, mine: true})
	}
	if p.detail.Spans = spans; p.position.Ahead == nil || p.position.Ahead.Total <= end.Total {
		p.position.Ahead = &end
	}
	return nil
}

func awaitClock(ctx context.Context, timestamp int64) error {
	pause := time.Until(time.UnixMicro(timestamp + 1))
	if pause > maxSkew {
		return fmt.Errorf("this machine's clock is %s behind the timestamps that the job has used; set the clock right, or wait, and resubmit",
			pause.Round(time.Second))
	}
	return wait.For(ctx, pause)
}

// commit moves the cursor over records that are settled.
func (p *progress) commit(ctx context.Context, end checkpoint.Cursor, counts checkpoint.Counts, filled []*table, errorTable tableName) error {
	return p.update(ctx, func() error {
		p.position.Cursor, p.position.Counts = end, p.position.Counts.Plus(counts)
		p.detail.Spans = slices.DeleteFunc(p.detail.Spans, func(s span) bool { return s.To <= end.Total })
		if ahead := p.position.Ahead; ahead != nil && ahead.Total <= end.Total {
			p.position.Ahead = nil
		}
		for i := range p.detail.Tables {
			mark := &p.detail.Tables[i]
			mark.Filled = mark.Filled || slices.ContainsFunc(filled, func(t *table) bool { return t.id == mark.ID })
		}
		if name := errorTable.String(); counts.Rejected > 0 && !slices.Contains(p.position.ErrorTables, name) {
			p.position.ErrorTables = append(slices.Clone(p.position.ErrorTables), name)
		}
		return nil
	})
}
