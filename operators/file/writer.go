package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"loader/checkpoint"
	"loader/internal/durable"
	"loader/internal/record"
	"loader/operators"
)

// rejectsSuffix is added to a file's name for the records that could not be written to it.
const rejectsSuffix = ".rejects"

type writer struct {
	*target
	settings settings
	options  record.Options
	encoder  record.Writer
	// escaping is the encoder if that escapes formulas, and otherwise counts none.
	escaping     *record.Escaping
	out, rejects *draft
	buffer       []byte
}

var _ operators.Discarder = (*writer)(nil)

// writing is format with the checks that only the writer needs.
func (s *settings) writing(columns []operators.Column) record.Options {
	o := s.format()
	if err := o.Check(); err != nil {
		s.fault("", "%v", err)
	}
	switch name := s.Text("FileName"); {
	case name == standardInput || name == "":
		s.fault("FileName", "FileName must name a file; standard output cannot be resumed")
	case packingByName(name) == zipped:
		s.fault("FileName", "a zip archive cannot be resumed; end FileName in .gz or .zst")
	default:
		if _, err := s.styleFor(o, columns); err != nil {
			s.fault("FileName", "%v", err)
		}
	}
	return o
}

func checkWriter(use operators.Use) []operators.Finding {
	s := settings{Config: use.Config}
	if o := s.writing(use.Columns); len(s.findings) == 0 && use.Columns != nil {
		st, _ := s.styleFor(o, use.Columns) // writing found no fault
		if _, err := record.NewWriter(use.Columns, st.applyTo(o)); err != nil {
			s.fault("", "%v", err)
		}
	}
	for _, group := range use.Groups {
		if len(group.SQL) > 0 || group.Generate != "" {
			s.findings = append(s.findings, operators.Finding{Warning: true, Message: "the file writer runs no SQL; it writes the records as they are"})
			break
		}
	}
	return s.findings
}

func openWriter(_ context.Context, sink operators.Sink) (operators.Consumer, error) {
	s := settings{Config: sink.Targets[0].Config}
	w := &writer{target: newTarget(sink), settings: s, options: s.writing(nil), escaping: new(record.Escaping)}
	if err := s.err(); err != nil {
		return nil, err
	}
	name, appending := s.path(s.Text("FileName")), s.Text("OpenMode") == "WriteAppend"
	w.out, w.rejects = w.newDraft(name, appending), w.newDraft(name+rejectsSuffix, appending)
	w.label = func(position *checkpoint.Position) {
		position.Tables, position.ErrorTables = []string{name}, w.rejects.location()
	}
	return w, nil
}

func (w *writer) Check(_ context.Context, columns []operators.Column) error {
	if err := w.prepare(columns); err != nil {
		return err
	}
	return w.checkNames()
}

func (w *writer) prepare(columns []operators.Column) error {
	st, err := w.settings.styleFor(w.options, columns)
	if err == nil {
		err = w.adopt(st, columns)
	}
	if err != nil {
		return operators.Refuse("cannot write %s: %w", w.out.final, err)
	}
	return nil
}

func (w *writer) adopt(st style, columns []operators.Column) (err error) {
	if w.escaping = new(record.Escaping); st.Escapes {
		w.escaping, err = record.NewEscaping(columns, st.applyTo(w.options))
		w.encoder = w.escaping
	} else {
		w.encoder, err = record.NewWriter(columns, st.applyTo(w.options))
	}
	if err != nil {
		return err
	}
	w.style, w.out.head, w.out.lineEnd, w.out.objects = &st, w.encoder.Head(), w.encoder.LineEnd(), st.Kind == record.JSONLines
	return nil
}

func (w *writer) Start(ctx context.Context, columns []operators.Column) (operators.Intake, error) {
	err := w.prepare(columns)
	if err == nil {
		err = w.resumeInStyle(columns)
	}
	if err == nil && !w.out.state.Published {
		err = w.openOutput()
	}
	if err != nil {
		return operators.Intake{}, err
	}
	return w.start(ctx)
}

// resumeInStyle goes on in the style of the records that the draft has.
func (w *writer) resumeInStyle(columns []operators.Column) error {
	wanted := w.style
	if err := w.resume(); err != nil {
		return err
	}
	if w.position.Cursor.Total == 0 && !w.out.state.Published {
		w.style, w.position.Counts.Escaped = wanted, w.escaping.InHead
		return w.out.forget() // it holds only a head, perhaps of another style
	}
	begun := cmp.Or(w.style, &style{Kind: w.options.Kind, Delimiter: w.options.Delimiter})
	if *begun != *wanted && !w.out.state.Published {
		w.sink.Run.Log.Warn(fmt.Sprintf("%s is finished as it was begun: in Format %s, with EscapeFormulas = '%s'. The next run writes it by the present rules.",
			w.out.final, begun.Kind, map[bool]string{true: yes, false: no}[begun.Escapes]))
	}
	return w.adopt(*begun, columns)
}

// openOutput finds out now, not after the last record, whether the file can be written.
func (w *writer) openOutput() error {
	if w.out.appending {
		if existing, err := os.Open(w.out.final); err == nil {
			_, err = w.out.examine(existing)
			if err = errors.Join(err, existing.Close()); err != nil {
				return err
			}
		}
	}
	return w.out.open()
}

func (w *writer) Consume(ctx context.Context, blocks <-chan *operators.Block) error {
	return w.settle(ctx, w.consume(ctx, blocks, w.apply, w.store))
}

// settle leaves the position as the Guard's verdict asks.
func (w *writer) settle(ctx context.Context, verdict error) error {
	if _, ok := errors.AsType[*operators.AllRejectedError](verdict); ok {
		w.position, w.head = checkpoint.Position{}, 0
		if err := errors.Join(w.out.forget(), w.rejects.forget()); err != nil {
			return err
		}
		if _, err := w.start(ctx); err != nil {
			return err
		}
	} else if _, ok := errors.AsType[*operators.LimitError](verdict); ok {
		if err := w.store(ctx); err != nil {
			return err
		}
	}
	return verdict
}

func (w *writer) apply(block *operators.Block) error {
	var counts checkpoint.Counts
	var rejects []operators.Reject
	var frames []record.Frame
	w.buffer, w.escaping.InRecords = w.buffer[:0], 0
	block.Rows(func(row *operators.Row) bool {
		counts.Read++
		fault := row.Fault
		if fault == nil && row.Routes[w.index] == operators.Filtered {
			counts.Filtered++
			return true
		}
		if fault == nil {
			w.buffer, fault = w.encoder.Append(w.buffer, row.Fields)
		}
		if fault == nil {
			counts.Applied++
			return true
		}
		reject := operators.NewReject(row, w.index, *fault)
		reject.Message = w.sink.Run.Mask(reject.Message) // the journal keeps it
		reject.CountIn(&counts)
		rejects, frames = append(rejects, reject), append(frames, row.Part.Layout.Frame())
		return true
	})
	if verdict := w.sink.Guard.Admit([]checkpoint.Counts{w.position.Counts}, rejects); verdict != nil {
		if limit, ok := errors.AsType[*operators.LimitError](verdict); ok && limit.Index > 0 {
			before, _ := block.Split(limit.Index)
			if err := w.apply(before); err != nil {
				return err
			}
		}
		return verdict
	}
	if err := errors.Join(w.out.add(w.buffer), w.rejects.add(w.frame(rejects, frames))); err != nil {
		return err
	}
	counts.Escaped = w.escaping.InRecords
	w.advance(block, counts)
	return nil
}

// frame lays rejects out as their input did, so that they load again once mended.
func (w *writer) frame(rejects []operators.Reject, frames []record.Frame) (raw []byte) {
	for i, reject := range rejects {
		if head := checkpoint.Sum(0).Add(frames[i].Head); head != w.head {
			raw, w.head = append(raw, frames[i].Head...), head
		}
		raw = append(append(raw, reject.Raw...), frames[i].LineEnd...)
	}
	return raw
}

func (w *writer) Finish(ctx context.Context) error {
	if w.position.Ended {
		return w.store(ctx)
	}
	if verdict := w.sink.Guard.AdmitEnd([]checkpoint.Counts{w.position.Counts}); verdict != nil {
		return w.settle(ctx, verdict)
	}
	if w.position.Counts.Rejected == 0 && !w.rejects.appending {
		// Rejects beside a file that is being replaced would pass for the new one's.
		if err := durable.Do("remove old rejects", func() error { return removeIfThere(w.rejects.final) }); err != nil {
			return err
		}
	}
	return w.publish(ctx, true)
}
