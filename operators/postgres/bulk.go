package postgres

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"loader/internal/faults"
	"loader/internal/record"
	"loader/internal/sqltext"
	"loader/operators"
)

// bulk applies units a set at a time. After an error its transaction must be rolled back.
type bulk struct {
	conn  *conn
	batch *batch
	// sift expects duplicates: inserts skip them, at some cost in speed, instead of failing.
	sift bool
	done outcome
	// duplicates means that sifting found some.
	duplicates bool
}

// statementRows keeps a statement's arrays, which the driver and the server
// each copy, small enough to stay in the processor's cache.
const statementRows = 4096

func (k *bulk) sifts(a *action, s *statement) bool {
	return k.sift && a.lane.sifts && s.Simple.Conflict == nil
}

func (k *bulk) copies(a *action, s *statement) bool {
	return s.copySQL != "" && !k.sifts(a, s) && !slices.ContainsFunc(s.params, func(param int) bool { return k.batch.sheets[a.id].textual[param] })
}

func (k *bulk) apply(ctx context.Context, plan schedule, chosen func(unit) bool) error {
	rounds, tail, skipped := k.batch.rounds(plan, chosen)
	for _, round := range rounds {
		for id, units := range round {
			a, most := k.batch.program.actions[id], statementRows
			units, err := k.copyNewcomers(ctx, a, units)
			if err != nil {
				return err
			}
			// Without an index each statement reads the whole table, so the fewer the better.
			if k.copies(a, a.statements[0]) || !a.lane.indexed() {
				most = max(len(units), 1)
			}
			for some := range slices.Chunk(units, most) {
				faults.Point("before send")
				if err := k.act(ctx, a, some); err != nil {
					return err
				}
			}
		}
	}
	for _, u := range skipped {
		a := k.batch.program.actions[u.action]
		counts := &k.done.counts[a.target]
		counts.Applied++
		*rowCount(counts, a.statements[0].Verb)++
	}
	if len(tail) == 0 {
		return nil
	}
	return k.batch.rowByRow(ctx, k.conn, tail, care{}, &k.done)
}

func (k *bulk) act(ctx context.Context, a *action, units []unit) error {
	s := a.statements[0]
	if err := k.convertAll(ctx, a, s, units); err != nil {
		return err
	}
	if s.Verb == sqltext.Insert {
		return k.insertOrRefuse(ctx, a, s, units)
	}
	// What an upsert's INSERT finds there may be another session's, newer than the UPDATE.
	for try := 0; try < raceTries && len(units) > 0; try++ {
		var err error
		if units, err = k.update(ctx, a, units); err != nil {
			return err
		}
	}
	if len(units) > 0 {
		k.conflict(a, units, a.statements[1].duplicate, duplicateFault(s.table))
	}
	return nil
}

// update runs an UPDATE, a DELETE or an upsert. It returns the units that the upsert's INSERT found to be duplicates.
func (k *bulk) update(ctx context.Context, a *action, units []unit) (duplicates []unit, err error) {
	s, counts := a.statements[0], &k.done.counts[a.target]
	missed, rows, err := k.updateExisting(ctx, a, units)
	if err != nil {
		return nil, err
	}
	counts.Applied += int64(len(units) - len(missed))
	*rowCount(counts, s.Verb) += rows
	if !s.upserts {
		k.conflict(a, missed, s.missing, missingFault(s))
		return nil, nil
	}
	missed = slices.DeleteFunc(missed, func(u unit) bool {
		if u.fault != 0 {
			k.done.reject(a, u.row, *k.batch.faults[u.fault-1][1])
		}
		return u.fault != 0
	})
	if len(missed) == 0 {
		return nil, nil
	}
	if err := k.convertAll(ctx, a, a.statements[1], missed); err != nil {
		return nil, err
	}
	return k.insert(ctx, a, a.statements[1], missed)
}

// convertAll has the server read the values that only it can, where the
// statement might not: those of a row that matches nothing, or in a branch not
// taken. One at a time they would be converted first, and fail.
func (k *bulk) convertAll(ctx context.Context, a *action, s *statement, units []unit) error {
	var unsure []int
	for field, param := range s.params {
		stored := s.Verb == sqltext.Insert && slices.ContainsFunc(s.Simple.Assignments, func(v sqltext.Assignment) bool { return v.Field == field })
		if k.batch.sheets[a.id].textual[param] && !stored && !slices.Contains(unsure, param) {
			unsure = append(unsure, param)
		}
	}
	if len(unsure) == 0 {
		return nil
	}
	var check query
	var counts []string
	for _, param := range unsure {
		counts = append(counts, "pg_catalog.count("+k.batch.typed(a, param, paramName(a, param))+")")
	}
	source := strings.Join(k.batch.unnestParams(&check, a, unsure, units, false), ", ")
	check.sql = "SELECT " + strings.Join(counts, ", ") + " FROM (SELECT " + source + ") loader_in"
	return k.conn.exec(ctx, check)
}

// unmatched runs a statement that returns a unit's number for each row that it touches.
func (k *bulk) unmatched(ctx context.Context, over query, returning string, units []unit) (missed []unit, rows int64, err error) {
	over.sql = "WITH loader_hit (n) AS (" + over.sql + returning + ") SELECT pg_catalog.json_agg(n) FROM loader_hit"
	var hits []int32
	if err := k.conn.scan(ctx, &hits, over); err != nil {
		return nil, 0, err
	}
	_, missed = partition(units, hits)
	return missed, int64(len(hits)), nil
}

// partition returns the units whose numbers are among the hits, and the others, each in order.
func partition(units []unit, hits []int32) (hit, missed []unit) {
	matched := make([]bool, len(units))
	for _, n := range hits {
		matched[n] = true
	}
	for i, u := range units {
		if matched[i] {
			hit = append(hit, u)
		} else {
			missed = append(missed, u)
		}
	}
	return hit, missed
}

func (k *bulk) conflict(a *action, units []unit, policy operators.Policy, fault record.Fault) {
	if policy == operators.Ignore {
		k.done.counts[a.target].Filtered += int64(len(units))
		return
	}
	for _, u := range units {
		k.done.reject(a, u.row, fault)
	}
}

func (k *bulk) insertOrRefuse(ctx context.Context, a *action, s *statement, units []unit) error {
	duplicates, err := k.insert(ctx, a, s, units)
	if len(duplicates) > 0 {
		k.conflict(a, duplicates, s.duplicate, duplicateFault(s.table))
	}
	return err
}

// insert returns the duplicates that it sifted out.
func (k *bulk) insert(ctx context.Context, a *action, s *statement, units []unit) (duplicates []unit, err error) {
	var rows int64
	counts := &k.done.counts[a.target]
	switch {
	case k.sifts(a, s):
		// RETURNING cannot name the source's columns. The server inserts each
		// row before it takes the next, so the setting holds that row's number.
		duplicates, rows, err = k.unmatched(ctx, k.batch.overRows(a, s, units, true),
			" ON CONFLICT DO NOTHING RETURNING pg_catalog.current_setting('loader.n')::int", units)
		k.duplicates = k.duplicates || len(duplicates) > 0
	case k.copies(a, s):
		data := k.batch.copyData(a, s, units)
		rows, err = k.conn.copyFrom(ctx, s.copySQL, io.MultiReader(bytes.NewReader(copyHeader), bytes.NewReader(data), bytes.NewReader(copyTrailer)))
	default:
		results, err := k.conn.run(ctx, k.batch.overRows(a, s, units, false))
		if err != nil {
			return nil, err
		}
		rows = results[0].CommandTag.RowsAffected()
		if s.Simple.Conflict != nil {
			counts.Filtered += int64(len(units)) - rows
		}
	}
	counts.Applied += rows
	counts.Inserted += rows
	return duplicates, err
}

// duplicateFault is worded without the server's help, so that every path gives the same reject.
func duplicateFault(t *table) record.Fault {
	var keys []string
	for _, u := range t.Uniques {
		if key := "(" + strings.Join(u.Columns, ", ") + ")"; len(u.Columns) > 0 && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	fault := record.Fault{Code: codeUnique, Message: "duplicate key: " + t.Name + " already has a row with the same "}
	if len(keys) < len(t.Uniques) {
		keys = append(keys, "value in a unique index")
	}
	fault.Message += strings.Join(keys, " or ")
	if len(t.Uniques) == 1 {
		fault.Column = strings.Join(t.Uniques[0].Columns, ", ")
	}
	return fault
}

func verbName(verb sqltext.Verb) string {
	if verb == sqltext.Delete {
		return "DELETE"
	}
	return "UPDATE"
}

func missingFault(s *statement) record.Fault {
	if s.looksUp {
		return record.Fault{Code: codeMissingRow, Message: "missing row: the SELECT of the INSERT found no row; IGNORE MISSING ROWS passes over this"}
	}
	verb := verbName(s.Verb)
	return record.Fault{Code: codeMissingRow, Message: "missing row: the " + verb + " matched no row of " + s.table.Name + "; IGNORE MISSING " + verb + " ROWS passes over this"}
}
