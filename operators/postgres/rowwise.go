package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"loader/checkpoint"
	"loader/internal/faults"
	"loader/internal/record"
	"loader/internal/sqltext"
)

// The row-by-row path is the definition of what a block does. The rows go to
// the server as a cursor over bound arrays, and an anonymous PL/pgSQL block
// (loop.go) runs the statements for each in turn. That costs one round trip for
// the block however many rows fail, and no value is ever part of the SQL.

// The SQLSTATEs by which the loop undoes a row.
const (
	signalMissing   = "LDR01"
	signalExtra     = "LDR02"
	signalLateFault = "LDR03"
)

// verdict is the loop's report on one rejected unit.
type verdict struct {
	Unit, Statement, Param        int
	Code, Column, Message, Detail string
	Constraint                    string
}

// tally is the loop's report: five counts for each target, and the rejects.
type tally struct {
	Counts   []int64
	Verdicts []verdict
}

// The places of a target's counts in tally.Counts.
const (
	countApplied = iota
	countFiltered
	countInserted
	countUpdated
	countDeleted
	countKinds
)

func countKind(verb sqltext.Verb) int {
	switch verb {
	case sqltext.Insert:
		return countInserted
	case sqltext.Delete:
		return countDeleted
	default:
		return countUpdated
	}
}

func countOf(counts *checkpoint.Counts, kind int) *int64 {
	return [...]*int64{&counts.Applied, &counts.Filtered, &counts.Inserted, &counts.Updated, &counts.Deleted}[kind]
}

func rowCount(counts *checkpoint.Counts, verb sqltext.Verb) *int64 {
	return countOf(counts, countKind(verb))
}

// care is how the loop meets errors.
type care struct {
	// careful gives every row a subtransaction. That is slower, for the
	// server's other sessions too; but without it the first error ends the loop.
	careful bool
	// blamed are more errors that reject a row; see blame.
	blamed []string
}

// mostColumns is the server's limit on a select list.
const mostColumns = 1664

// rowByRow applies the units in order.
func (b *batch) rowByRow(ctx context.Context, c *conn, units []unit, how care, done *outcome) error {
	loop := loop{batch: b, care: how, asBytes: c.narrow(), cursorOf: map[string]int{}}
	cursors := make([]query, 1)
	actions, stops := intArray(len(units)), byteaArray(len(units))
	used := make([]bool, len(b.program.actions))
	for _, u := range units {
		used[u.action] = true
		actions.addInt(u.action)
		stops.addBytes(b.stops(u))
	}
	items := [][]string{{cursors[0].unnest(actions, "action"), cursors[0].unnest(stops, "stop")}}
	for _, a := range b.program.actions {
		if !used[a.id] {
			continue
		}
		loop.actions = append(loop.actions, a)
		// Values that one cursor has no room for go in another, which is read in step with it.
		for next := 0; next < len(a.params); {
			if len(items[len(items)-1]) == mostColumns {
				cursors, items = append(cursors, query{}), append(items, nil)
			}
			n := len(cursors) - 1
			var params []int
			for ; next < len(a.params) && len(items[n])+len(params) < mostColumns; next++ {
				params, loop.cursorOf[paramName(a, next)] = append(params, next), n
			}
			items[n] = append(items[n], b.unnestParams(&cursors[n], a, params, units, loop.asBytes)...)
		}
	}
	for n := range cursors {
		cursors[n].sql = "DECLARE loader_rows" + strconv.Itoa(n) + " NO SCROLL CURSOR FOR SELECT " + strings.Join(items[n], ", ")
	}
	if loop.cursors = len(cursors); how.blamed != nil {
		cursors = append(cursors, q("SELECT pg_catalog.set_config('loader.blamed', $1, true)", c.json(how.blamed)))
	}
	var report tally
	faults.Point("before send")
	if err := c.scan(ctx, &report, append(cursors, q(loop.sql()), q("SELECT pg_catalog.current_setting('loader.tally')"))...); err != nil {
		return err
	}
	for i, n := range report.Counts {
		*countOf(&done.counts[i/countKinds], i%countKinds) += n
	}
	for _, v := range report.Verdicts {
		u := units[v.Unit]
		a := b.program.actions[u.action]
		done.reject(a, u.row, b.faultOf(a, u, v))
		if v.Code == codeForeignKey && !slices.Contains(done.broken, v.Constraint) {
			done.broken = append(done.broken, v.Constraint)
		}
	}
	return nil
}

// stops is empty, or has for each statement a byte that is 1 if the unit has a late fault there.
func (b *batch) stops(u unit) []byte {
	if u.fault == 0 {
		return nil
	}
	stops := make([]byte, len(b.faults[u.fault-1]))
	for i, fault := range b.faults[u.fault-1] {
		if fault != nil {
			stops[i] = 1
		}
	}
	return stops
}

func (b *batch) faultOf(a *action, u unit, v verdict) record.Fault {
	s := a.statements[v.Statement]
	switch {
	case v.Code == signalLateFault:
		return *b.faults[u.fault-1][v.Statement]
	case v.Code == signalMissing:
		return missingFault(s)
	case v.Code == signalExtra:
		return record.Fault{Code: codeExtraRows, Message: "extra rows: the " + verbName(s.Verb) + " matched more than one row of " + s.table.Name}
	case v.Code == codeUnique && s.table != nil && !s.table.Opaque && len(s.table.Uniques) > 0:
		return duplicateFault(s.table)
	case v.Param >= 0:
		v.Column = a.params[v.Param].name
	}
	return record.Fault{Column: v.Column, Code: v.Code, Message: sentences(v.Message, v.Detail)}
}
