package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/pgsetup"
	"loader/internal/printable"
	"loader/internal/sqltext"
	"loader/operators"
)

var errorColumns = []string{
	"job_name text", "run_id text", "step text", "source_file text", "source_line bigint", "raw_record bytea",
	"error_column text", "error_code text", "error_message text", "rejected_at timestamp with time zone",
}

const errorColumnNames = "job_name, run_id, step, source_file, source_line, raw_record, error_column, error_code, error_message, rejected_at"

// sharedErrorTable makes the table that takes rejects after `loader setup`. It
// says whose each one is, and has a key so that a subscriber can delete quickly.
var sharedErrorTable = []string{
	"CREATE TABLE IF NOT EXISTS %[1]s." + pgsetup.RejectTable + " (\n\t   " + strings.Join(errorColumns, ", ") + `,
	   table_name text, target int, id uuid PRIMARY KEY DEFAULT gen_random_uuid())`,
	"CREATE INDEX IF NOT EXISTS loader_reject_record_run ON %[1]s." + pgsetup.RejectTable + " (run_id)",
}

// sharedIn is that table's name, as format('%I.%I') spells it.
func sharedIn(schema string) string { return schema + "." + pgsetup.RejectTable }

// maxName is the server's limit on a name, in bytes.
const maxName = 63

func withSuffix(name, suffix string) string {
	for len(name)+len(suffix) > maxName {
		_, size := utf8.DecodeLastRuneInString(name)
		name = name[:len(name)-size]
	}
	return name + suffix
}

// home is the table that a reject was meant for, or nil.
func (k *consumer) home(r reject) *table {
	if r.action != nil && r.action.statements[0].table != nil {
		return r.action.statements[0].table
	}
	if tables := k.whole.tables(r.Target); len(tables) > 0 {
		return tables[0]
	}
	return nil
}

// errorTableName gives the quoted schema and the bare name of the table that a reject should go to.
func (k *consumer) errorTableName(target int, home *table, conflict bool) (schema, name string, err error) {
	config, attr := k.sink.Targets[target].Config, "ErrorTable1"
	if conflict {
		attr = "ErrorTable2"
	}
	schema, name = k.book.schema, withSuffix(strings.ToLower(k.sink.Step), "_et")
	if home != nil {
		name = withSuffix(home.Bare, "_et")
		if home.SchemaCreatable {
			schema = sqltext.QuoteName(home.Schema)
		}
	}
	written := strings.TrimSpace(cmp.Or(config.Text(attr), config.Text("ErrorTable")))
	if written == "" {
		return schema, name, nil
	}
	parts, err := sqltext.SplitName(written)
	if err != nil {
		return "", "", operators.Refuse("the error table: %w", err)
	}
	if len(parts) > 1 {
		schema = sqltext.QuoteName(parts[len(parts)-2])
	} else if k.link.schema != "" {
		schema = sqltext.QuoteName(k.link.schema)
	}
	return schema, parts[len(parts)-1], nil
}

// errorTable finds or creates the error table. A table of that name with other
// columns, or that the role may not write to, is someone else's: a number is added.
func (k *consumer) errorTable(ctx context.Context, c *conn, target int, home *table, conflict bool) (string, error) {
	schema, name, err := k.errorTableName(target, home, conflict)
	if err != nil {
		return "", err
	}
	if home != nil && !home.SchemaCreatable && name == withSuffix(home.Bare, "_et") {
		// It may have been made for the role beforehand.
		if found, err := findErrorTable(ctx, c, sqltext.QuoteName(home.Schema), name); err != nil || found.Usable {
			return found.Name, err
		}
	}
	for n, bare := 1, name; ; {
		found, err := findErrorTable(ctx, c, schema, bare)
		if err == nil && found.Name == "" {
			var place string
			switch place, err = k.errorSchema(ctx, c, schema); {
			case err != nil:
			case place == "":
				return sharedIn(k.book.schema), nil
			case place != schema:
				schema, n, bare = place, 1, name
				continue
			default:
				found, err = createErrorTable(ctx, c, schema, bare)
			}
		}
		if err != nil || found.Usable {
			return found.Name, err
		}
		n++
		bare = withSuffix(name, strconv.Itoa(n))
	}
}

// errorSchema says where an error table that is wanted in a schema may be made:
// nowhere once setup has been run, and never where a subscriber would halt at it.
func (k *consumer) errorSchema(ctx context.Context, c *conn, wanted string) (string, error) {
	own, err := usableShelf(ctx, c, k.book.schema)
	if err != nil || own.has(pgsetup.RejectTable) {
		return "", err
	}
	if there, err := shelfOf(ctx, c, wanted, nil); err != nil || there.Publication == "" {
		return wanted, err
	}
	return own.schema, nil
}

// foundTable has no Name if there is no such table.
type foundTable struct {
	Name   string
	Usable bool
}

// errorShaped is true of a row c of pg_class that has an error table's columns, which are $1.
const errorShaped = `(SELECT array_agg(attname || ' ' || format_type(atttypid, NULL)) FROM pg_attribute WHERE attrelid = c.oid) @> string_to_array($1, ',')`

// findErrorTable reads pg_class itself, since to_regclass may miss a table made while the transaction waited.
func findErrorTable(ctx context.Context, c *conn, schema, bare string, first ...query) (found foundTable, err error) {
	err = c.scan(ctx, &found, append(first, q(`
	  SELECT json_build_object('Name', format('%I.%I', nspname, relname), 'Usable', has_table_privilege(c.oid, 'INSERT') AND `+errorShaped+`)
	  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE n.oid = to_regnamespace($2) AND relname = $3::name`,
		strings.Join(errorColumns, ","), schema, bare))...)
	return found, err
}

func createErrorTable(ctx context.Context, c *conn, schema, bare string) (foundTable, error) {
	name := schema + "." + sqltext.QuoteName(bare)
	// Another job may get there first.
	found, err := findErrorTable(ctx, c, schema, bare, lockName(name))
	if err == nil && found.Name == "" {
		found, err = findErrorTable(ctx, c, schema, bare,
			q("CREATE TABLE "+name+" ("+strings.Join(errorColumns, ", ")+")"), q(identify(name)),
			q(fmt.Sprintf("COMMENT ON TABLE %s IS 'Records rejected by loader, format %d'", name, format)))
	}
	if err != nil {
		return found, fmt.Errorf("creating the error table %s: %w; name one that the role may write to with ErrorTable, or have loader setup run", name, err)
	}
	return found, nil
}

// identify lets rows be deleted from an error table that is published.
func identify(errorTable string) string {
	return "ALTER TABLE " + errorTable + " REPLICA IDENTITY FULL"
}

// shown makes a reject's reason fit to keep: the server may quote a statement's secrets, or a record's control characters.
func (k *consumer) shown(message string) string {
	return printable.Text(k.sink.Run.Mask(message), "\t\n")
}

// destination groups rejects that go to one error table.
type destination struct {
	target   int
	home     *table
	conflict bool
}

// storeRejects writes rejects in the open transaction, in input order.
func (k *consumer) storeRejects(ctx context.Context, c *conn, next []entry, rejects []reject) error {
	tables := map[destination]string{}
	byTable := map[string][]reject{}
	type source struct{ home, errorTable, file string }
	noted := map[source]bool{}
	var queries []query
	for _, r := range rejects {
		to := destination{r.Target, k.home(r), r.Conflict}
		name := tables[to]
		if name == "" {
			var err error
			if name, err = k.errorTable(ctx, c, to.target, to.home, to.conflict); err != nil {
				return err
			}
			tables[to] = name
			if position := &next[r.Target].Position; !slices.Contains(position.ErrorTables, name) {
				position.ErrorTables = append(position.ErrorTables, name)
			}
		}
		byTable[name] = append(byTable[name], r)
		if to.home == nil {
			continue
		}
		if from := (source{to.home.Name, name, r.File}); !noted[from] {
			noted[from] = true
			queries = append(queries, k.noteSource(from.home, name, c.storable(r.File), c.json(r.frame())))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byTable)) {
		queries = append(queries, k.insertRejects(c, name, byTable[name]))
	}
	if len(queries) == 0 {
		return nil
	}
	var transaction uint32
	if err := c.scan(ctx, &transaction, append(queries, q("SELECT txid_current() % 4294967296"))...); err != nil {
		return fmt.Errorf("storing rejects: %w", err)
	}
	for i := range next {
		counts, e := next[i].Position.Counts, &next[i].detail
		if e.RejectedIn = append(slices.Clip(e.RejectedIn), transaction); !k.sink.Guard.Probation || counts.Rejected < counts.Read {
			e.RejectedIn = nil
		}
	}
	return nil
}

func (k *consumer) insertRejects(c *conn, table string, rejects []reject) query {
	n := len(rejects)
	files, lines, raws := textArray(n), newArray(pgtype.Int8OID, "pg_catalog.int8", n), byteaArray(n)
	columns, codes, messages := textArray(n), textArray(n), textArray(n)
	var line [8]byte
	for _, r := range rejects {
		binary.BigEndian.PutUint64(line[:], uint64(r.Line))
		files.addBytes([]byte(c.storable(r.File)))
		lines.addBytes(line[:])
		raws.addBytes(r.Raw)
		columns.addBytes([]byte(c.storable(r.Column)))
		codes.addBytes([]byte(r.Code))
		messages.addBytes([]byte(c.storable(r.Message)))
	}
	insert := q("", k.sink.Run.Job, k.sink.Run.RunID, k.sink.Step)
	items := []string{
		insert.unnest(files, "file"), insert.unnest(lines, "line"), insert.unnest(raws, "raw"),
		insert.unnest(columns, "col"), insert.unnest(codes, "code"), insert.unnest(messages, "message"),
	}
	names, values := errorColumnNames, "$1, $2, $3, file, line, raw, nullif(col, ''), code, message, clock_timestamp()"
	if table == sharedIn(k.book.schema) {
		homes, targets := textArray(n), textArray(n)
		for _, r := range rejects {
			var home string
			if t := k.home(r); t != nil {
				home = t.Name
			}
			homes.addBytes([]byte(home))
			targets.addBytes(strconv.AppendInt(nil, int64(k.sink.Targets[r.Target].Index), 10))
		}
		items = append(items, insert.unnest(homes, "home"), insert.unnest(targets, "target"))
		names, values = names+", table_name, target", values+", nullif(home, ''), target::int"
	}
	insert.sql = "INSERT INTO " + table + " (" + names + ") SELECT " + values + " FROM (SELECT " + strings.Join(items, ", ") + ") rejects"
	return insert
}

// noteSource records which error table has a file's rejects, and how to make a loadable file of them.
func (k *consumer) noteSource(table, errorTable, file, frame string) query {
	return k.book.q("INSERT INTO @.loader_reject_source VALUES ($2, $1, $3, $4, $5, $6, $7, clock_timestamp()) ON CONFLICT DO NOTHING",
		table, k.sink.Run.RunID, k.sink.Step, errorTable, file, frame)
}

// noteRun makes this run the table's latest even if it rejected nothing, and forgets the job's earlier ones.
func (k *consumer) noteRun(t *table) []query {
	return []query{
		k.noteSource(t.Name, "", "", "null"),
		k.book.q("DELETE FROM @.loader_reject_source WHERE job_name = $1 AND table_name = $2 AND run_id <> $3", t.Name, k.sink.Run.RunID),
	}
}

// forgetRejects returns the queries that remove what an entry's step has rejected in this run.
// With alone, another logon's target goes on, and may have rejects in the same error table.
func (k *consumer) forgetRejects(ctx context.Context, c *conn, e *entry, alone bool) ([]query, error) {
	run := k.sink.Run
	var queries []query
	for _, name := range e.Position.ErrorTables {
		if name == sharedIn(k.book.schema) {
			queries = append(queries,
				q("DELETE FROM "+name+" WHERE job_name = $1 AND run_id = $2 AND step = $3 AND target = $4", run.Job, run.RunID, e.Step, e.Target),
				k.book.q(`DELETE FROM @.loader_reject_source s WHERE job_name = $1 AND run_id = $2 AND step = $3 AND error_table = $4 AND NOT EXISTS (
				  SELECT FROM `+sharedIn("@")+` WHERE (run_id, step, table_name, source_file) = ($2, $3, s.table_name, s.source_file))`, run.RunID, e.Step, name))
			continue
		}
		var exists bool
		if err := c.scan(ctx, &exists, q("SELECT to_json(to_regclass($1) IS NOT NULL)", name)); err != nil {
			return nil, err
		}
		if exists && alone {
			queries = append(queries, q("DELETE FROM "+name+" WHERE job_name = $1 AND run_id = $2 AND step = $3 AND xmin::text::bigint = ANY ($4)",
				run.Job, run.RunID, e.Step, numberArray(e.detail.RejectedIn)))
			continue
		}
		if exists {
			queries = append(queries, q("DELETE FROM "+name+" WHERE job_name = $1 AND run_id = $2 AND step = $3", run.Job, run.RunID, e.Step))
		}
		queries = append(queries, k.book.q("DELETE FROM @.loader_reject_source WHERE job_name = $1 AND run_id = $2 AND step = $3 AND error_table = $4", run.RunID, e.Step, name))
	}
	return queries, nil
}
