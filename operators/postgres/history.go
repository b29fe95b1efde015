package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"loader/checkpoint"
	"loader/operators"
)

// The load history is a row of loader_table for each target, and a row of
// loader_history for each input that a step has given it. This file keeps them;
// loads.go looks them up, and cleared.go finds what has cleared a table.

// history is one table's row of loader_table.
type history struct {
	ID string
	// Home identifies the loader's tables. In a restored copy it differs, and so do all OIDs.
	Home string
	// Serial counts the writes. Loads up to Since came before the table was last
	// cleared, and those up to Doubted before it lost rows that may be theirs.
	Serial, Since, Doubted int64
	// ClearedBy is the run that found it Cleared.
	ClearedBy string
	Cleared   operators.Cleared
	// Mark is the table as the last load left it.
	Mark    mark
	Earlier []format1Note

	book book
	// now and home are as they stand; clears is what this step has found since Mark.
	now    mark
	home   string
	clears operators.Cleared
	// stored is false if the loader's tables are yet to be made.
	stored bool
	effect
}

// historySQL follows a table through a rename by its OID. By its name it finds
// one that was recreated or restored, and statements that name no table.
const historySQL = `
SELECT json_build_object('ID', table_id, 'Format', format, 'Home', home, 'Serial', serial, 'Since', since,
  'Doubted', doubted, 'ClearedBy', cleared_by, 'Cleared', cleared, 'Mark', mark, 'Earlier', earlier)
FROM %s.loader_table
WHERE home = $1 AND table_oid = $2 AND $2 <> 0
  OR table_name = $3 AND (home <> $1 OR NOT EXISTS (SELECT FROM pg_class WHERE oid::bigint = table_oid))
ORDER BY home = $1 DESC, table_oid = $2 DESC LIMIT 1`

// readHistory changes nothing. A table that has no history gets an empty one.
func (b book) readHistory(ctx context.Context, c *conn, now mark) (*history, error) {
	var found struct {
		history
		Format int
	}
	h := &found.history
	h.book, h.now = b, now
	if b.schema == "" {
		return h, nil
	}
	err := c.scan(ctx, &h.home, q("SELECT to_json(concat(oid, ':', xmin)) FROM pg_type WHERE typrelid = to_regclass($1)", b.schema+".loader_table"))
	if h.stored = h.home != ""; h.stored && err == nil {
		err = c.scan(ctx, &found, q(fmt.Sprintf(historySQL, b.schema), h.home, now.OID, c.storable(now.Name)))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the load history of %s: %w", now.Name, err)
	}
	if h.ID != "" {
		return h, checkFormat(found.Format, c)
	}
	h.ID, h.Home, h.Mark = fmt.Sprintf("%s:%d", h.home, cmp.Or(now.OID, lockKey(now.Name))), h.home, now
	return h, h.readFormat1(ctx, c)
}

// q writes the book's schema for "@", and binds the table's id as $1.
func (h *history) q(sql string, args ...any) query {
	return q(strings.ReplaceAll(sql, "@", h.book.schema), append([]any{h.ID}, args...)...)
}

func (k *consumer) Histories(ctx context.Context, columns []operators.Column) (histories []operators.History, err error) {
	p, err := k.wholeFor(ctx, columns)
	if err != nil {
		return nil, err
	}
	var tables []*table
	for target := range p.routes {
		tables = append(tables, slices.DeleteFunc(p.tables(target), func(t *table) bool { return slices.Contains(tables, t) })...)
	}
	if len(tables) == 0 {
		tables = []*table{nil}
	}
	k.histories = nil
	for _, t := range tables {
		now := mark{Name: "the target of " + brief(k.sink.Run.Mask(p.actions[0].statements[0].Canonical()))}
		if t != nil {
			if now, err = probe(ctx, k.conn, mark{Name: t.Name}); err != nil {
				return nil, err
			}
		}
		h, err := k.book.readHistory(ctx, k.conn, now)
		if err != nil {
			return nil, err
		}
		h.effect = p.effectOn(t, k.sink)
		k.histories = append(k.histories, h)
	}
	// Every job locks the rows in this order.
	slices.SortFunc(k.histories, func(a, b *history) int { return strings.Compare(a.ID, b.ID) })
	if err := k.findCleared(ctx); err != nil {
		return nil, err
	}
	// A scan looks files up while the other connections load.
	lookup := k.conn
	if k.sink.Endless {
		if k.lookup, err = k.link.connect(ctx); err != nil {
			return nil, fmt.Errorf("a scan needs a second connection, for the load history: %w", err)
		}
		lookup = k.lookup
	}
	for _, h := range k.histories {
		histories = append(histories, h.view(lookup, k.sink))
	}
	return histories, nil
}

func (h *history) view(c *conn, sink operators.Sink) operators.History {
	past := loads{history: h, conn: c, step: sink.Step, format1: h.format1()}
	current, cleared := past, h.clears
	current.watches = sink.Endless
	if current.since = h.Since; cleared != operators.NotCleared {
		current.since, current.format1 = h.Serial, nil
	} else if h.ClearedBy == h.book.run.RunID {
		cleared = h.Cleared
	}
	return operators.History{Table: h.now.Name, Repeat: h.repeat, Cleared: cleared, Current: &current, Past: &past}
}

// droppedSQL forgets the tables that are gone.
const droppedSQL = `
WITH gone AS (DELETE FROM @.loader_table WHERE table_id <> $1 AND home = $2 AND table_oid <> 0
  AND NOT EXISTS (SELECT FROM pg_class WHERE oid = table_oid::oid) RETURNING table_id)
DELETE FROM @.loader_history WHERE table_id = ANY (ARRAY(TABLE gone))`

// begin returns the queries that store the table's row, and start its history again if it was cleared.
func (h *history) begin(c *conn) []query {
	queries := []query{h.q(`
	  INSERT INTO @.loader_table AS t VALUES ($1, $2, $3, $4, $5, 0, 0, $8, '', 0, $6, $7)
	  ON CONFLICT (table_id) DO UPDATE SET table_name = $3, table_oid = $4, home = $5, mark = $6,
	    doubted = greatest(t.doubted, $8), earlier = CASE WHEN $8 <= t.doubted THEN t.earlier END`,
		format, c.storable(h.now.Name), h.now.OID, h.home, c.json(h.markOf(h.now)), c.json(h.Earlier), h.Doubted)}
	if h.Serial == 0 {
		queries = append(queries, h.q(droppedSQL, h.home))
	}
	if h.clears != operators.NotCleared {
		queries = append(queries, h.restart(h.book.run.RunID, h.clears)...)
	}
	return queries
}

// restart voids the loads that the table has lost. They stay until another run
// clears it, since each step of this one may ask what the table had before.
func (h *history) restart(runID string, how operators.Cleared) []query {
	return []query{
		h.q("DELETE FROM @.loader_history WHERE table_id = $1 AND serial <= (SELECT since FROM @.loader_table WHERE table_id = $1 AND cleared_by <> $2)", runID),
		// A delete is taken to make room for the run's own loads, so those still count.
		h.q(`UPDATE @.loader_table SET cleared_by = $2, cleared = $3, earlier = NULL, since = greatest(since, least($4::bigint,
		    (SELECT min(serial + 0) - 1 FROM @.loader_history WHERE table_id = $1 AND run_id = $2 AND $5))) WHERE table_id = $1`,
			runID, int(how), h.Serial, how == operators.PartlyCleared),
	}
}

// markOf keeps the last count of inserted rows until there is another.
func (h *history) markOf(now mark) mark {
	if now.Inserted == 0 && h.clears == operators.NotCleared {
		now.Inserted = h.Mark.Inserted
	}
	return now
}

// addSQL fails, by dividing by zero, if another run has loaded one of the files since this step read the history.
// It need not look while the serial is $6, which it is if nobody else has written.
const addSQL = `
INSERT INTO @.loader_history
SELECT $1, $2, $3, input, $4, $5, nullif($8, '` + unknownSelection + `'), $9, t.serial - back, t.serial, name, nullif(content, ''), nullif(modified, '')::timestamptz, consumed::json, clock_timestamp()
FROM @.loader_table t, (SELECT %s) given
WHERE t.table_id = $1 AND 1 = 1 / CASE WHEN t.serial <> nullif($6::bigint, -1) AND modified <> '' AND (SELECT run_id <> $2 AND revision > $7 FROM @.loader_history
  WHERE table_id = $1 AND source_file BETWEEN name AND name AND verbs ~ ('[' || $5 || ']') AND (selection IN ('', $8) OR $8 = '')
  ORDER BY source_file DESC, serial DESC LIMIT 1) THEN 0 ELSE 1 END
ON CONFLICT (table_id, run_id, step, input) DO UPDATE
SET revision = excluded.revision, content = excluded.content, consumed = excluded.consumed, loaded_at = excluded.loaded_at`

// anySerial lets add store loads whatever other runs have.
const anySerial = -1

// add returns the queries that store a step's loads. The first takes the lock under which the second looks.
func (h *history) add(c *conn, step string, loads []operators.Load, now mark, undisturbed int64) []query {
	n := len(loads)
	inputs, backs := intArray(n), intArray(n)
	names, contents, times, cursors := textArray(n), textArray(n), textArray(n), textArray(n)
	for i, load := range loads {
		var content, modified string
		if load.End.AtEnd {
			content = contentOf(load.End)
		}
		if load.End.Stamp != "" {
			modified = load.Modified.UTC().Format(time.RFC3339Nano)
		}
		inputs.addInt(int32(load.End.Input))
		backs.addInt(int32(n - 1 - i))
		names.addBytes([]byte(c.storable(load.Name)))
		contents.addBytes([]byte(content))
		times.addBytes([]byte(modified))
		cursors.addBytes([]byte(c.json(load.End)))
	}
	insert := h.q(addSQL, h.book.run.RunID, step, h.book.run.Job, h.verbs, undisturbed, h.Serial, h.selection, h.work)
	insert.sql = strings.Replace(insert.sql, "(SELECT %s)", "(SELECT "+strings.Join([]string{
		insert.unnest(inputs, "input"), insert.unnest(backs, "back"), insert.unnest(names, "name"),
		insert.unnest(contents, "content"), insert.unnest(times, "modified"), insert.unnest(cursors, "consumed"),
	}, ", ")+")", 1)
	return []query{h.q("UPDATE @.loader_table SET serial = serial + $2, mark = $3 WHERE table_id = $1", n, c.json(h.markOf(now))), insert}
}

// contentOf begins with the size, so that one index finds a content and a size.
func contentOf(end checkpoint.Cursor) string { return fmt.Sprintf("%d:%016x", end.Offset, end.Sum) }

// remember returns the queries that bring the histories up to the next
// positions. Until a record is applied there is nothing to load twice.
func (k *consumer) remember(c *conn, next []entry) (queries []query) {
	first, before := &next[0], k.standing()[0]
	to := first.Position.Cursor
	if !slices.ContainsFunc(next, func(e entry) bool { return e.Position.Counts.Applied > 0 }) || to == before.Position.Cursor && before.Format == format {
		return nil
	}
	loads := k.sink.Loads(first.detail.Remembered, to)
	if first.detail.Remembered = to.Input; len(loads) == 0 {
		return nil
	}
	// Once this stint has an input in the history, any other job finds it there, and nothing need be locked or checked.
	onlyGoesOn := len(loads) == 1 && !to.AtEnd && first.loading != nil && *first.loading == to.Input
	first.loading = &loads[len(loads)-1].End.Input
	if !onlyGoesOn {
		first.added += int64(len(loads))
	}
	for _, h := range k.histories {
		if onlyGoesOn {
			queries = append(queries, h.q("UPDATE @.loader_history SET consumed = $5, loaded_at = clock_timestamp() WHERE (table_id, run_id, step, input) = ($1, $2, $3, $4)",
				h.book.run.RunID, k.sink.Step, to.Input, c.json(to)))
			continue
		}
		now := h.now
		for _, e := range next {
			if i := slices.IndexFunc(e.detail.Tables, func(m mark) bool { return m.OID == now.OID }); i >= 0 {
				now = e.detail.Tables[i]
			}
		}
		undisturbed := h.Serial + first.added
		if h.repeat != operators.Doubles || k.sink.Again() {
			undisturbed = anySerial
		}
		queries = append(queries, h.add(c, k.sink.Step, loads, now, undisturbed)...)
	}
	return queries
}
