package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"loader/operators"
)

// mark is what is remembered of a table, to notice later that rows are gone.
type mark struct {
	Name string `json:"name"`
	// OID is 0 if there was no such table.
	OID    uint32 `json:"oid"`
	Filled bool   `json:"filled,omitempty"`
	// Unlogged tables are emptied by a crash, and so is the canary.
	Unlogged bool `json:"unlogged,omitempty"`
	// A new Node means TRUNCATE or a harmless rewrite. Definition and Inserted
	// help to tell the two apart, even after others have added rows.
	Node       uint32 `json:"node,omitempty"`
	Definition string `json:"definition,omitempty"`
	Inserted   int64  `json:"inserted,omitempty"`
	// Parts counts the table and all that holds its rows; Newest is their greatest OID.
	Parts  int    `json:"parts,omitempty"`
	Newest uint32 `json:"newest,omitempty"`
	// holder is the table, or the one under a view, if the role may read it.
	// Otherwise Filled only says whether it takes up any space.
	holder string
	// indirect marks a view or a foreign table; hidden means that row security may hide rows.
	indirect, hidden bool
	// witness is the ctid of the row that the last probe found. The next starts
	// there, so that a step that deletes does not pass its dead rows with every block.
	witness string
}

// definitionSQL sums up the definition of t, a row of pg_class.
const definitionSQL = `concat(t.relpersistence, t.relhastriggers, t.relhasrules, t.relrowsecurity, t.relchecks, ':', t.relam, ':', t.reltablespace, ':',
  (SELECT sum(xmin::text::bigint) FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0))`

// partsSQL is a FROM item p, with the rows of pg_class for t, its partitions and, if it is a view of one table, that table.
const partsSQL = `unnest(ARRAY(WITH RECURSIVE tree (id) AS (SELECT t.oid UNION SELECT below.* FROM tree, LATERAL (
    SELECT inhrelid FROM pg_inherits WHERE inhparent = id
    UNION ALL SELECT min(refobjid) FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
    WHERE ev_class = id AND ev_type = '1' AND refclassid = 'pg_class'::regclass AND refobjid <> id HAVING count(DISTINCT refobjid) = 1) below)
  TABLE tree)) WITH ORDINALITY part (id, n) JOIN pg_class p ON p.oid = part.id`

// nodeSQL, over partsSQL, is the latest storage that has replaced a part's first. Adding a partition leaves it as it is.
const nodeSQL = `coalesce(max(p.relfilenode) FILTER (WHERE p.relfilenode NOT IN (0, p.oid)), t.relfilenode)`

// withoutJIT is noJIT for use outside a transaction too.
var withoutJIT = q("SELECT set_config('jit', 'off', true)")

const probeSQL = `
SELECT json_build_object('oid', t.oid::bigint, 'unlogged', parts.unlogged, 'definition', ` + definitionSQL + `,
  'node', parts.node, 'parts', parts.count, 'newest', parts.newest, 'Indirect', t.relkind NOT IN ('r', 'p'),
  'Holder', CASE WHEN readable THEN format('%I.%I', nspname, h.relname) END, 'Whole', has_table_privilege(h.oid, 'SELECT'),
  'Occupied', (NOT readable OR row_security_active(h.oid)) AND (h.oid IS NULL OR EXISTS (SELECT FROM unnest(parts.ids) id WHERE pg_relation_size(id) > 0)))
FROM pg_class t CROSS JOIN LATERAL (
    SELECT ` + nodeSQL + `::bigint AS node, count(*), max(p.oid)::bigint AS newest, array_agg(p.oid) AS ids,
      bool_or(p.relpersistence = 'u' AND (p.oid = t.oid OR t.relkind = 'v')) AS unlogged,
      (array_agg(p.oid ORDER BY part.n) FILTER (WHERE p.relkind IN ('r', 'p')))[1] AS holder FROM ` + partsSQL + `) parts
  LEFT JOIN pg_class h ON h.oid = parts.holder LEFT JOIN pg_namespace n ON n.oid = h.relnamespace,
  LATERAL (SELECT coalesce(has_any_column_privilege(h.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'), false)) rights (readable)
WHERE t.oid = to_regclass($1)`

// probe marks the table that an earlier mark names, as it is now.
func probe(ctx context.Context, c *conn, earlier mark) (mark, error) {
	var found struct {
		mark
		Holder                    string
		Indirect, Whole, Occupied bool
	}
	err := c.scan(ctx, &found, withoutJIT, q(probeSQL, earlier.Name))
	name := found.Holder
	found.Name, found.holder, found.indirect = earlier.Name, name, found.Indirect
	if err != nil || name == "" {
		found.Filled = found.Occupied
		return found.mark, err
	}
	if found.hidden = found.Occupied; !found.Whole { // a right to some columns does not cover ctid
		err = c.scan(ctx, &found.Filled, q("SELECT 'true' FROM "+name+" LIMIT 1"))
		return found.mark, err
	}
	for _, from := range slices.Compact([]string{cmp.Or(earlier.witness, "(0,0)"), "(0,0)"}) {
		if err == nil && found.witness == "" {
			err = c.scan(ctx, &found.witness, q("SELECT to_json(ctid) FROM "+name+" WHERE ctid >= $1::tid LIMIT 1", from))
		}
	}
	found.Filled = found.witness != ""
	return found.mark, err
}

func probeAll(ctx context.Context, c *conn, marks []mark) ([]mark, error) {
	fresh := make([]mark, len(marks))
	for i, m := range marks {
		var err error
		if fresh[i], err = probe(ctx, c, m); err != nil {
			return nil, err
		}
	}
	return fresh, nil
}

// earlierTables lists the tables of other steps. A step that may empty or drop
// them marks them anew with each commit, so that the job's own doing is not
// taken for an accident.
func earlierTables(entries []entry, step string) []mark {
	var marks []mark
	for _, e := range entries {
		for _, m := range e.detail.Tables {
			if e.Step != step && !slices.ContainsFunc(marks, func(known mark) bool { return known.Name == m.Name }) {
				marks = append(marks, mark{Name: m.Name})
			}
		}
	}
	return marks
}

// canary returns the query, if any is needed, that lets a crash be noticed.
func (b book) canary(marks []mark) []query {
	if !slices.ContainsFunc(marks, func(m mark) bool { return m.Unlogged }) {
		return nil
	}
	return []query{b.q("INSERT INTO @.loader_canary VALUES ($1) ON CONFLICT DO NOTHING")}
}

// verify refuses if a table is no longer as a step marked it.
func (b book) verify(ctx context.Context, c *conn, step string, table mark) error {
	change, err := b.changed(ctx, c, table)
	if err != nil || change == "" {
		return err
	}
	return operators.Refuse("table %s %s since step %s wrote to it, so the rows that the checkpoint counts are gone. To load everything again, run: loader abandon %s",
		table.Name, change, step, b.run.Job)
}

// changed says what has happened to a table since it was marked, or "".
func (b book) changed(ctx context.Context, c *conn, then mark) (string, error) {
	if then.OID == 0 {
		return "", nil
	}
	now, err := probe(ctx, c, then)
	switch {
	case err != nil:
		return "", err
	case now.OID == 0:
		return "was dropped or renamed", nil
	case now.OID != then.OID:
		return "was recreated", nil
	}
	if then.Unlogged && (then.Filled || then.Inserted > 0) {
		var alive bool
		if err := c.scan(ctx, &alive, b.q("SELECT 'true' FROM @.loader_canary WHERE job_name = $1")); err != nil || !alive {
			return "is unlogged and was emptied by a server crash or failover", err
		}
	}
	if !then.Filled {
		return "", nil
	}
	if !now.Filled {
		return "was emptied", nil
	}
	if gone, err := truncated(ctx, c, then, now); err != nil || gone {
		return "was truncated", err
	}
	return "", nil
}

// truncated reports whether a table or a partition has new storage that lacks the old rows.
func truncated(ctx context.Context, c *conn, then, now mark) (bool, error) {
	if fresh, err := hasFreshPart(ctx, c, then, now); fresh || err != nil {
		return fresh, err
	}
	return hasShrunk(ctx, c, then, now)
}

// hasFreshPart goes by the count of rows in pg_class, which TRUNCATE leaves
// unknown until the next ANALYZE. VACUUM FULL and CLUSTER set it, and other
// rewrites change the definition.
func hasFreshPart(ctx context.Context, c *conn, then, now mark) (fresh bool, err error) {
	if now.Node == then.Node || now.Definition != then.Definition {
		return false, nil
	}
	err = c.scan(ctx, &fresh, withoutJIT, q(`SELECT 'true' FROM pg_class t WHERE t.oid = $1 AND EXISTS (SELECT FROM `+partsSQL+`
	  WHERE p.reltuples < 0 AND p.relfilenode NOT IN (0, p.oid) AND p.oid <= $2 AND (p.relfilenode > $3 OR p.oid = t.oid AND $4))`,
		now.OID, then.Newest, then.Node, now.Parts == 1))
	return fresh, err
}

// hasShrunk reports whether a table has new storage, with fewer rows than were inserted.
func hasShrunk(ctx context.Context, c *conn, then, now mark) (bool, error) {
	if now.Node == then.Node || then.Inserted == 0 || now.holder == "" {
		return false, nil
	}
	var rows int64
	err := c.scan(ctx, &rows, q("SELECT count(*) FROM (SELECT FROM "+now.holder+" LIMIT $1) some_rows", then.Inserted))
	return rows < then.Inserted, err
}

// unchanged returns a check that fails unless a table has the parts and storage
// of its mark, and the definition that the program was compiled for. It runs as a
// block commits, when the block's own locks keep the table as it is.
func (m mark) unchanged(t *table) (check []query) {
	node := "t.relfilenode"
	if m.Parts > 1 {
		check = []query{withoutJIT}
		node = fmt.Sprintf("(SELECT %s FROM %s HAVING count(*) FILTER (WHERE p.oid <= %d) >= %d)", nodeSQL, partsSQL, m.Newest, m.Parts)
	}
	return append(check, q("SELECT 1 / count(*) FROM pg_class t WHERE t.oid = $1 AND to_regclass($2) = $1 AND "+node+" = $3 AND "+definitionSQL+" = $4",
		t.OID, t.Name, m.Node, t.Definition))
}

// explainChange says why a check at a commit has failed.
func (k *consumer) explainChange(ctx context.Context, c *conn) error {
	var failure error = errMoved
	for i, e := range k.standing() {
		tables := k.whole.tables(i)
		for n, then := range e.detail.Tables[:min(len(tables), len(e.detail.Tables))] {
			if err := c.exec(ctx, then.unchanged(tables[n])...); sqlState(err) != codeDivisionByZero {
				continue
			}
			if change, err := k.book.changed(ctx, c, then); err == nil && change != "" && e.Position.Counts.Applied > 0 {
				return fmt.Errorf("table %s %s while the step was writing to it, so rows that it had applied are gone. To load everything again, run: loader abandon %s",
					then.Name, change, k.sink.Run.Job)
			}
			failure = &operators.Transient{Err: fmt.Errorf("table %s was altered, so its definition must be read again", then.Name)}
		}
	}
	return failure
}
