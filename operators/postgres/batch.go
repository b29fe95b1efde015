package postgres

import (
	"cmp"
	"encoding/binary"
	"slices"

	"loader/checkpoint"
	"loader/internal/pgvalue"
	"loader/internal/record"
	"loader/operators"
)

// rows is a block, or a block read back from staging.
type rows interface {
	Rows(visit func(*operators.Row) bool)
}

// unit is one row's action on one target.
type unit struct {
	action int32
	// row is the row's index in the block; start and end are its bytes in the action's sheet.
	row, start, end int32
	// fault, counted from 1, indexes batch.faults.
	fault int32
	// hasNull is set if any of its values is NULL.
	hasNull bool
	// held means that an uncommitted earlier block has its key.
	held bool
	key  uint64
}

// lateFaults has, for each statement of an action, the fault that rejects the
// row if it gets that far, or nil. The INSERT of an upsert may never run.
type lateFaults []*record.Fault

// sheet holds the values of one action's units, as the rows of a binary COPY.
// A value there is also laid out as an element of a binary array.
type sheet struct {
	data []byte
	// textual marks the params whose values are text, for the server to convert.
	textual []bool
	// quick means that none is, and the action has a quick encoder.
	quick bool
}

// batch is a block encoded for a program. A worker reuses one for all its blocks.
type batch struct {
	program *program
	source  rows
	// units are in the order in which they must seem to happen.
	units  []unit
	sheets []sheet
	faults []lateFaults
	// settled is what needed no server: filtered rows, and values that do not convert.
	settled outcome
	// unkeyed means that some key could not be hashed, so that any rows may overlap.
	unkeyed bool
	// clashes is set before encoding if duplicates are likely, and stays set if
	// every unit of a lone insert got a key. Without keys, a duplicate of a row
	// in a block still in flight would cost all the work done ahead.
	clashes bool
	// indexes gives each target's place in Row.Routes.
	indexes []int
	// spelledOut means that what the server may refuse to read is sent as text.
	spelledOut bool
	// barred holds the faults that were found after encoding.
	barred map[rowAction]lateFaults
	// widest is the size of the largest unit.
	widest  int
	scratch []byte
	slots   pgvalue.Slots
}

type rowAction struct{ row, action int32 }

// outcome is what became of rows.
type outcome struct {
	// counts has an entry for each of the consumer's targets, without the rejects.
	counts  []checkpoint.Counts
	rejects []reject
	// broken names the foreign keys that rejected some.
	broken []string
}

// reject has its File, Line and Raw only once it is located.
type reject struct {
	operators.Reject
	// action is nil for a record that could not be read.
	action *action
	frame  func() record.Frame
}

func (b *batch) newOutcome() outcome {
	return outcome{counts: make([]checkpoint.Counts, len(b.program.routes))}
}

func (o *outcome) reject(a *action, row int32, fault record.Fault) {
	conflict := slices.Contains([]string{codeUnique, codeExclusion, codeMissingRow, codeExtraRows}, fault.Code)
	o.rejects = append(o.rejects, reject{Reject: operators.Reject{Fault: fault, Target: a.target, Index: int(row), Conflict: conflict}, action: a})
}

func located(row *operators.Row, target int, a *action, fault record.Fault) reject {
	return reject{operators.NewReject(row, target, fault), a, row.Part.Layout.Frame}
}

// encode converts the rows. indexes gives each target's place in Row.Routes.
func (b *batch) encode(p *program, source rows, indexes []int) {
	if b.program != p {
		b.program, b.sheets = p, make([]sheet, len(p.actions))
	}
	b.source, b.indexes, b.spelledOut, b.barred = source, indexes, false, nil
	b.reserve()
	b.fill()
}

// spellOut encodes the rows again with the values that the server may refuse,
// such as JSON, as text. In binary they are read with the whole block, where
// one of them fails it all. It reports whether that changes anything.
func (b *batch) spellOut() bool {
	for _, a := range b.program.actions {
		for i, param := range a.params {
			if !param.encoder.Certain() && !b.sheets[a.id].textual[i] {
				b.spelledOut = true
				b.fill()
				return true
			}
		}
	}
	return false
}

func (b *batch) fill() {
	p := b.program
	b.clashes = b.clashes && p.lanes != nil && len(p.actions) == 1 && p.actions[0].clashKey != nil
	for i, a := range p.actions {
		b.sheets[i].textual, b.sheets[i].quick = b.sheets[i].textual[:0], a.quick != nil && !b.spelledOut && b.barred == nil
		for _, param := range a.params {
			b.sheets[i].textual = append(b.sheets[i].textual, param.encoder.Wire() == 0 || b.spelledOut && !param.encoder.Certain())
		}
	}
	// A value that only the server can read turns its param textual, and the block is encoded again.
	for again := true; again; {
		again = false
		b.units, b.faults, b.settled, b.unkeyed, b.widest = b.units[:0], b.faults[:0], b.newOutcome(), false, 0
		for i := range b.sheets {
			b.sheets[i].data = b.sheets[i].data[:0]
		}
		b.sweep(func(row *operators.Row) bool {
			for target, index := range b.indexes {
				b.settled.counts[target].Read++
				switch route := row.Routes[index]; {
				case row.Fault != nil:
					b.settled.rejects = append(b.settled.rejects, located(row, target, nil, *row.Fault))
				case route == operators.Filtered:
					b.settled.counts[target].Filtered++
				default:
					again = !b.add(p.routes[target][max(route, 0)], row) || again
				}
			}
			return true
		})
	}
}

var nullCell = []byte{0xff, 0xff, 0xff, 0xff}

// add encodes one unit. It returns false if it had to turn a param textual.
func (b *batch) add(a *action, row *operators.Row) (decided bool) {
	s := &b.sheets[a.id]
	u := unit{action: int32(a.id), row: int32(row.Index), start: int32(len(s.data))}
	var sound bool
	if s.quick {
		s.data, u.hasNull, sound = a.quick.Append(s.data, row.Fields)
	}
	if decided = true; !sound {
		if sound, decided = b.addWithCare(a, row, &u); !sound {
			return decided
		}
	}
	u.end = int32(len(s.data))
	b.widest = max(b.widest, int(u.end-u.start))
	if b.ordersByKey(a) {
		var sure bool
		u.key, sure = b.hashKey(a, a.key, row)
		b.unkeyed = b.unkeyed || !sure
	} else if b.clashes {
		u.key, b.clashes = b.hashKey(a, a.clashKey, row)
	}
	b.units = append(b.units, u)
	return decided
}

// ordersByKey reports whether the action's units need their keys, to be scheduled.
func (b *batch) ordersByKey(a *action) bool { return len(a.key) > 0 && b.program.lanes != nil }

// addWithCare encodes any row, or rejects it.
func (b *batch) addWithCare(a *action, row *operators.Row, u *unit) (kept, decided bool) {
	s := &b.sheets[a.id]
	data := binary.BigEndian.AppendUint16(s.data, uint16(len(a.params)))
	var unconverted []*record.Fault // by param
	lacking := false
	decided = true
	for i, p := range a.params {
		text := p.text(row)
		data = append(data, nullCell...)
		if text == nil {
			u.hasNull, lacking = true, lacking || p.required
			continue
		}
		var fault *record.Fault
		start := len(data)
		if s.textual[i] {
			data, fault = p.encoder.Text(data, text)
		} else {
			data, fault = p.encoder.Binary(data, text)
		}
		switch fault {
		case nil:
			binary.BigEndian.PutUint32(data[start-4:], uint32(len(data)-start))
		case pgvalue.Undecided:
			s.textual[i], s.quick, decided = true, false, false
		default:
			if unconverted == nil {
				unconverted = make([]*record.Fault, len(a.params))
			}
			unconverted[i] = &record.Fault{Column: p.name, Code: fault.Code, Message: p.typ.Explain(text, fault)}
		}
	}
	if barred := b.barred[rowAction{u.row, u.action}]; lacking || unconverted != nil || barred != nil {
		late := a.faultsOf(row, unconverted)
		for i, fault := range barred {
			late[i] = cmp.Or(late[i], fault)
		}
		if late[0] != nil {
			s.data = data[:u.start]
			b.settled.rejects = append(b.settled.rejects, located(row, a.target, a, *late[0]))
			return false, decided
		}
		b.faults = append(b.faults, late)
		u.fault = int32(len(b.faults))
	}
	s.data = data
	return true, decided
}

// faultsOf finds each statement's first fault. As on the server, values are
// converted before any is found to be NULL.
func (a *action) faultsOf(row *operators.Row, unconverted []*record.Fault) lateFaults {
	late := make(lateFaults, len(a.statements))
	for i, s := range a.statements {
		if n := slices.IndexFunc(s.params, func(param int) bool { return unconverted != nil && unconverted[param] != nil }); n >= 0 {
			late[i] = unconverted[s.params[n]]
		} else if n := slices.IndexFunc(s.required, func(param int) bool { return a.params[param].text(row) == nil }); n >= 0 {
			late[i] = &record.Fault{Column: a.params[s.required[n]].name, Code: codeNotNull, Message: "the field is empty, and the column is NOT NULL"}
		}
	}
	return late
}

// keptBytes bounds what a batch holds on to between blocks, so that one huge record's memory is given back.
const keptBytes = 4 * largestBlock

// release lets go of the block, and of buffers that ordinary blocks do not need.
func (b *batch) release() {
	b.source, b.settled = nil, outcome{}
	kept := 0
	for i := range b.sheets {
		if kept += cap(b.sheets[i].data); kept > keptBytes {
			b.sheets[i].data = nil
		}
	}
	if cap(b.scratch) > largestBlock {
		b.scratch = nil
	}
}

// cells appends each of a unit's values, with its length, to into.
func (b *batch) cells(into [][]byte, u unit) [][]byte {
	for data := b.sheets[u.action].data[u.start+2 : u.end]; len(data) > 0; {
		size := 4 + max(int(int32(binary.BigEndian.Uint32(data))), 0)
		into, data = append(into, data[:size]), data[size:]
	}
	return into
}

// complete joins what the server did to what was settled before, and locates the server's rejects.
func (b *batch) complete(done outcome) outcome {
	for target, counts := range b.settled.counts {
		done.counts[target] = done.counts[target].Plus(counts)
	}
	inOrder := func(x, y reject) int { return cmp.Or(x.Index-y.Index, x.Target-y.Target) }
	slices.SortFunc(done.rejects, inOrder)
	if lost := done.rejects; len(lost) > 0 {
		b.source.Rows(func(row *operators.Row) bool {
			for ; len(lost) > 0 && lost[0].Index == row.Index; lost = lost[1:] {
				found := located(row, lost[0].Target, lost[0].action, lost[0].Fault)
				found.Conflict = lost[0].Conflict
				lost[0] = found
			}
			return len(lost) > 0
		})
	}
	done.rejects = append(done.rejects, b.settled.rejects...)
	slices.SortFunc(done.rejects, inOrder)
	return done
}
