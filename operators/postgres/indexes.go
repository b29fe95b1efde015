package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"loader/internal/sqltext"
	"loader/operators"
)

// index is a dropped index, as the server described it.
type index struct {
	Name       string `json:"name"`
	Table      string `json:"table"`
	TableOID   uint32 `json:"table_oid"`
	Tablespace string `json:"tablespace,omitempty"`
	// Statements build it and give back its comment and the rest.
	Statements []string `json:"statements"`
	// Columns are the names in the definition, by their numbers in the table, which a RENAME keeps.
	Columns map[int]string `json:"columns,omitempty"`
	// Bounded means that no value is too wide for it.
	Bounded bool `json:"bounded,omitempty"`
}

// plainIndexesSQL finds the indexes that can refuse no row and that nothing
// depends on, if the role can build them again. An expression or predicate
// can fail, so those stay. So do those whose entries may be wider than the record
// sent, since outgrowsIndexes could not see it coming.
const plainIndexesSQL = `
SELECT json_agg(json_build_object('name', i.name, 'table', i.table_name, 'table_oid', indrelid::bigint,
  'tablespace', (SELECT spcname FROM pg_tablespace WHERE oid = x.reltablespace),
  'statements', array_remove(ARRAY[pg_get_indexdef(indexrelid),
    (SELECT format('COMMENT ON INDEX %s IS %L', i.name, d) FROM obj_description(indexrelid, 'pg_class') d WHERE d IS NOT NULL),
    CASE WHEN indisclustered THEN format('ALTER TABLE %s CLUSTER ON %I', i.table_name, x.relname) END], NULL),
  'columns', (SELECT json_object_agg(attnum, attname) FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey)),
  'bounded', bounded) ORDER BY indexrelid)
FROM pg_index JOIN pg_class x ON x.oid = indexrelid JOIN pg_class t ON t.oid = indrelid JOIN pg_namespace n ON n.oid = t.relnamespace,
  LATERAL (SELECT format('%I.%I', nspname, x.relname) AS name, format('%I.%I', nspname, t.relname) AS table_name) i,
  LATERAL (SELECT sum(CASE WHEN attlen > 0 THEN attlen + 8
      WHEN atttypmod > 0 AND atttypid IN ('varchar'::regtype, 'bpchar'::regtype) THEN 4::bigint * atttypmod
      WHEN atttypmod > 0 AND atttypid = 'numeric'::regtype THEN (atttypmod >> 16) + 16 ELSE $2::int END) < $2::int AS bounded,
      count(*) > count(DISTINCT attnum) OR bool_or(attlen < 0 AND attgenerated <> '') AS swells
    FROM unnest(indkey) k (attnum) JOIN pg_attribute USING (attnum) WHERE attrelid = indrelid) width
WHERE indrelid = $1 AND t.relkind = 'r' AND indisvalid AND NOT indisunique AND NOT indisexclusion AND indexprs IS NULL AND indpred IS NULL
  AND NOT x.relispartition AND x.relam IN (SELECT oid FROM pg_am WHERE amname IN ('btree', 'hash', 'gin', 'brin')) AND (bounded OR NOT swells)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = indexrelid)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND deptype = 'x') -- DEPENDS ON EXTENSION
  AND pg_has_role(t.relowner, 'USAGE') AND has_schema_privilege(n.oid, 'CREATE')
  AND (x.reltablespace = 0 OR has_tablespace_privilege(x.reltablespace, 'CREATE'))`

// dropIndexes defers an empty table's plain indexes, in the transaction that
// writes the entry. If it cannot, the load just keeps them up.
func (k *consumer) dropIndexes(ctx context.Context, table mark, e *entry) error {
	if k.whole.lanes == nil {
		return nil
	}
	c := k.conn
	var found []index
	err := c.attempt(ctx, func() error {
		// With an empty path the definitions name everything in full.
		if err := c.scan(ctx, &found, q("SELECT set_config('loader.path', current_setting('search_path'), true), set_config('search_path', '', true)"),
			q(plainIndexesSQL, table.OID, indexRowLimit)); err != nil {
			return err
		}
		// What an expression or a default makes of a row cannot be measured here.
		if !k.whole.every(func(s *statement) bool { return s.copySQL != "" }) {
			found = slices.DeleteFunc(found, func(i index) bool { return !i.Bounded })
		}
		queries := []query{q("SELECT set_config('search_path', current_setting('loader.path'), true)"), q("SET LOCAL lock_timeout = '500ms'")}
		for _, i := range found {
			queries = append(queries, q("DROP INDEX "+i.Name))
		}
		// An event trigger that would refuse to build them says so now, while the table is empty.
		var guarded bool
		if err := c.scan(ctx, &guarded, append(queries, q("SELECT 'true' FROM pg_event_trigger WHERE evtenabled <> 'D' LIMIT 1"))...); err != nil {
			return err
		}
		queries = nil
		for _, i := range found {
			if guarded {
				queries = slices.Concat(queries, []query{q("SAVEPOINT loader_trial")}, i.queries(), []query{q("ROLLBACK TO loader_trial"), q("RELEASE loader_trial")})
			}
		}
		return c.exec(ctx, append(queries, q("SET LOCAL lock_timeout TO DEFAULT"), c.link.local(nil))...)
	})
	if code := sqlState(err); code != "" && !retryable(code) {
		k.sink.Run.Log.Info(fmt.Sprintf("Loading %s with its indexes in place, since they cannot be dropped and built again just now.", table.Name))
		return nil
	}
	if err != nil {
		return err
	}
	for _, i := range found {
		k.sink.Run.Log.Info(fmt.Sprintf("Deferring index %s until the end of the load.", i.Name))
		e.detail.Owed = append(slices.DeleteFunc(e.detail.Owed, func(owed index) bool { return owed.Name == i.Name }), i)
	}
	return nil
}

// outgrowsIndexes reports whether a batch has a row that an owed index might
// refuse. The indexes are then rebuilt first, so that the row is rejected
// instead of making the rebuild fail.
func (k *consumer) outgrowsIndexes(b *batch) bool {
	return b.widest > indexRowLimit && k.narrowIndexes.Load()
}

func (i index) queries() []query {
	queries := []query{q(`SELECT set_config('default_tablespace', $1, true),
	  set_config('maintenance_work_mem', greatest(setting::bigint, 262144)::text, true) FROM pg_settings WHERE name = 'maintenance_work_mem'`, i.Tablespace)}
	for _, sql := range i.Statements {
		queries = append(queries, q(sql))
	}
	return queries
}

// unbuiltError is the server's refusal to build an owed index.
type unbuiltError struct {
	index index
	err   error
}

func (e *unbuiltError) Error() string {
	return fmt.Sprintf("rebuilding index %s: %v", e.index.Name, e.err)
}
func (e *unbuiltError) Unwrap() error { return e.err }

func (i index) giveUp(log *slog.Logger, why string) {
	log.Warn(fmt.Sprintf("Index %s is not rebuilt, because %s. To build it, adapt and run: %s;", i.Name, why, strings.Join(i.Statements, "; ")))
}

// $1 is the table's OID, $2 the name that it had, and $3 the index's.
const owedSQL = `
SELECT json_build_object('Table', oid::regclass::text, 'Moved', to_regclass($2) IS DISTINCT FROM oid, 'Taken', to_regclass($3) IS NOT NULL,
  'Built', EXISTS (SELECT FROM pg_index WHERE indrelid = t.oid AND indisvalid
    AND indexrelid IN (to_regclass($3), to_regclass(format('%s.%I', relnamespace::regnamespace, (parse_ident($3))[2])))),
  'Columns', (SELECT json_object_agg(attnum, attname) FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped))
FROM pg_class t WHERE oid = $1`

// build builds the index in the caller's transaction, on its columns as they
// are now named. It gives up one that cannot be had any more, and says so.
// After an unbuiltError the transaction can go on.
func (i index) build(ctx context.Context, c *conn, log *slog.Logger) error {
	var now struct {
		Built, Moved, Taken bool
		Table               string
		Columns             map[int]string
	}
	err := c.scan(ctx, &now, q(noTimeLimit), q(owedSQL, i.TableOID, i.Table, i.Name))
	if err != nil || now.Table == "" || now.Built {
		return err
	}
	renamed := map[string]string{}
	for number, name := range i.Columns {
		if current := now.Columns[number]; current != "" && current != name {
			renamed[name] = current
		}
	}
	if len(renamed) > 0 {
		i.Statements = append([]string{sqltext.RenameIndexColumns(i.Statements[0], renamed)}, i.Statements[1:]...)
	}
	switch {
	case now.Moved:
		i.giveUp(log, "its table is now called "+now.Table)
		return nil
	case now.Taken:
		i.giveUp(log, "something else now has its name")
		return nil
	}
	log.Info("Rebuilding index " + i.Name + ".")
	err = c.attempt(ctx, func() error { return c.exec(ctx, i.queries()...) })
	var lost *operators.Transient
	switch {
	case sqlState(err) == "" || errors.As(err, &lost):
		return err
	case sqlState(err) == codeUndefinedColumn:
		// Dropping the column would have dropped the index too.
		i.giveUp(log, fmt.Sprintf("a column of it was dropped or renamed: %v", err))
		return nil
	}
	return &unbuiltError{i, err}
}

// rebuild is build for a run that is being ended, which nothing may keep from ending.
func (i index) rebuild(ctx context.Context, c *conn, log *slog.Logger) error {
	err := i.build(ctx, c, log)
	if unbuilt := (*unbuiltError)(nil); errors.As(err, &unbuilt) {
		unbuilt.index.giveUp(log, fmt.Sprintf("the server refuses it: %v", unbuilt.err))
		return nil
	}
	return err
}

// rebuildIndexes builds what is owed over up to so many connections. Each
// index commits with the position that no longer owes it.
func (k *consumer) rebuildIndexes(ctx context.Context, first *conn, sessions int) error {
	var owed []index
	for _, e := range k.standing() {
		owed = append(owed, e.detail.Owed...)
	}
	if len(owed) == 0 {
		return nil
	}
	k.sink.Report.Phase("building indexes")
	defer k.sink.Report.Phase("")
	queue := make(chan index, len(owed))
	for _, i := range owed {
		queue <- i
	}
	close(queue)
	var committing sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	build := func(c *conn, i index) error {
		c.session.sealed = false // an event trigger may run
		if err := k.book.begin(ctx, c, nil); err != nil {
			return err
		}
		err := i.build(ctx, c, k.sink.Run.Log)
		if unbuilt := (*unbuiltError)(nil); errors.As(err, &unbuilt) {
			return fmt.Errorf("%w. Remove the cause, or have someone who may do so run: %s; then resubmit. To end the run without the index: loader abandon %s -f SCRIPT",
				err, strings.Join(unbuilt.index.Statements, "; "), k.sink.Run.Job)
		}
		if err != nil {
			return err
		}
		committing.Lock()
		defer committing.Unlock()
		next := k.standing()
		for n := range next {
			next[n].detail.Owed = slices.DeleteFunc(next[n].detail.Owed, func(other index) bool { return other.Name == i.Name })
		}
		return k.commit(ctx, c, next)
	}
	for session := range min(sessions, len(owed)) {
		group.Go(func() error {
			c := first
			if session > 0 {
				var err error
				if c, err = k.link.connect(ctx); err != nil {
					return nil //nolint:nilerr // the first connection builds them all
				}
				defer c.close()
			}
			for i := range queue {
				if err := build(c, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
