package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"loader/internal/pgsetup"
	"loader/operators"
)

// bookTables are the loader's own tables. %[1]s is their schema.
var bookTables = []string{
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_owner (
	   job_name text PRIMARY KEY, format int NOT NULL, ledger_id text NOT NULL, run_id text NOT NULL,
	   token text NOT NULL, finished boolean NOT NULL, memo json, updated_at timestamptz NOT NULL)`,
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_restart_log (
	   job_name text, step text, target int, format int NOT NULL, run_id text NOT NULL, serial bigint NOT NULL,
	   position json NOT NULL, updated_at timestamptz NOT NULL, PRIMARY KEY (job_name, step, target))`,
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_staged (
	   job_name text, step text, target int, block bigint, data bytea NOT NULL, PRIMARY KEY (job_name, step, target, block))`,
	`ALTER TABLE %[1]s.loader_staged ALTER data SET STORAGE EXTERNAL`,
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_reject_source (
	   table_name text, job_name text, run_id text, step text, error_table text, source_file text,
	   frame json, noted_at timestamptz NOT NULL, PRIMARY KEY (table_name, job_name, run_id, step, error_table, source_file))`,
	`CREATE UNLOGGED TABLE IF NOT EXISTS %[1]s.loader_canary (job_name text PRIMARY KEY)`,
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_table (
	   table_id text PRIMARY KEY, format int NOT NULL, table_name text NOT NULL, table_oid bigint NOT NULL, home text NOT NULL,
	   serial bigint NOT NULL, since bigint NOT NULL, doubted bigint NOT NULL, cleared_by text NOT NULL, cleared int NOT NULL,
	   mark json NOT NULL, earlier json)`,
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_history (
	   table_id text, run_id text, step text, input int, job_name text NOT NULL, verbs text NOT NULL, selection text, work text,
	   serial bigint NOT NULL, revision bigint NOT NULL,
	   source_file text COLLATE "C" NOT NULL, content text COLLATE "C", modified timestamptz, consumed json NOT NULL,
	   loaded_at timestamptz NOT NULL, PRIMARY KEY (table_id, run_id, step, input))`,
	`CREATE INDEX IF NOT EXISTS loader_history_serial ON %[1]s.loader_history (table_id, serial)`,
	`CREATE INDEX IF NOT EXISTS loader_history_file ON %[1]s.loader_history (table_id, source_file, serial)`,
	`CREATE INDEX IF NOT EXISTS loader_history_content ON %[1]s.loader_history (table_id, content, source_file, serial)`,
}

const creatableSchemaSQL = `
SELECT to_json(quote_ident(nspname)) FROM pg_namespace n
WHERE has_schema_privilege(oid, 'CREATE') AND has_schema_privilege(oid, 'USAGE') AND nspname !~ '^(pg_|information_schema$)'
  AND NOT EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'loader_owner')
ORDER BY array_position(current_schemas(false), nspname), nspname <> $1, nspname LIMIT 1`

// shelf is what one schema has of the loader's tables.
type shelf struct {
	// schema is quoted.
	schema string
	Exists bool
	// Tables says of each that exists whether the role may read and change it.
	Tables map[string]bool
	// Publication takes in any table of the schema.
	Publication string
}

const shelfSQL = `
SELECT json_build_object('Exists', true, 'Publication', ` + pgsetup.Published + `, 'Tables', (
  SELECT json_object_agg(relname, has_table_privilege(oid, 'SELECT') AND has_table_privilege(oid, 'INSERT')
    AND has_table_privilege(oid, 'UPDATE') AND has_table_privilege(oid, 'DELETE'))
  FROM pg_class WHERE relnamespace = n.oid AND relname = ANY (string_to_array($2, ',')::name[])))
FROM pg_namespace n WHERE oid = to_regnamespace($1)`

func shelfOf(ctx context.Context, c *conn, schema string, tables []string) (shelf, error) {
	s := shelf{schema: schema}
	err := c.scan(ctx, &s, q(shelfSQL, schema, strings.Join(tables, ",")))
	return s, err
}

func (s shelf) has(table string) bool {
	_, there := s.Tables[table]
	return there
}

func (s shelf) lacks(ddl []string) []string { return slices.DeleteFunc(pgsetup.Names(ddl), s.has) }

// shareSQL gives new tables the owner and the grants of loader_owner beside them.
// Whoever may not give a table away grants its rights to that owner instead.
const shareSQL = `DECLARE
  model regclass := %s;
  made regclass;
  statement text;
BEGIN
  FOREACH made IN ARRAY %s::regclass[] LOOP
    BEGIN
      EXECUTE (SELECT format('ALTER TABLE %%s OWNER TO %%s', made, relowner::regrole) FROM pg_class WHERE oid = model);
    EXCEPTION WHEN insufficient_privilege THEN NULL;
    END;
    FOR statement IN
      SELECT format('GRANT %%s ON %%s TO %%s', privilege_type, made, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END
      FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = model
    LOOP
      EXECUTE statement;
    END LOOP;
  END LOOP;
END`

// share lets the roles that use the schema's older tables use those that it lacked.
func (s shelf) share(lacked []string) []string {
	if !s.has("loader_owner") || len(lacked) == 0 {
		return nil
	}
	var names []string
	for _, table := range lacked {
		names = append(names, dollarQuoted(s.schema+"."+table))
	}
	return []string{"DO " + dollarQuoted(fmt.Sprintf(shareSQL, dollarQuoted(s.schema+".loader_owner"), "ARRAY["+strings.Join(names, ", ")+"]"))}
}

// dollarQuoted is a string constant that means the same under any setting.
func dollarQuoted(text string) string {
	tag := "$$"
	for strings.Contains(text+"$", tag) {
		tag = "$x" + tag[1:]
	}
	return tag + text + tag
}

// beginMaking starts a transaction in which no one else makes the loader's tables.
func beginMaking(ctx context.Context, c *conn) error {
	return c.exec(ctx, q(beginSQL), q("SET LOCAL idle_in_transaction_session_timeout = '10s'"), lockName("loader_owner"))
}

func commitAfter(ctx context.Context, c *conn, statements []string) error {
	var queries []query
	for _, statement := range statements {
		queries = append(queries, q(statement))
	}
	return c.exec(ctx, append(queries, q(commitSQL))...)
}

// ensureBook returns the book with all of its tables there.
func ensureBook(ctx context.Context, c *conn, found book) (book, error) {
	if found.schema != "" {
		if s, err := usableShelf(ctx, c, found.schema); err != nil || len(s.lacks(bookTables)) == 0 {
			return found, err
		}
	}
	if err := beginMaking(ctx, c); err != nil {
		return found, err
	}
	b, err := completeBook(ctx, c, found.run)
	return b, cmp.Or(err, c.rollback(ctx))
}

// completeBook makes the tables that are missing, unless another job got there first, and commits.
func completeBook(ctx context.Context, c *conn, run operators.Run) (book, error) {
	b, err := findBook(ctx, c, run)
	if err == nil && b.schema == "" {
		err = c.scan(ctx, &b.schema, q(creatableSchemaSQL, c.link.schema))
	}
	if err != nil {
		return b, err
	}
	if b.schema == "" {
		// Tables that another role makes are trusted only on the search path.
		var first shelf
		if err := c.scan(ctx, &first.schema, q("SELECT to_json(quote_ident(coalesce(current_schema(), 'public')))")); err != nil {
			return b, err
		}
		return b, needsSetup(c, first, "the role needs CREATE on some schema, or SELECT, INSERT, UPDATE and DELETE on the existing loader_* tables")
	}
	s, err := usableShelf(ctx, c, b.schema)
	if err != nil {
		return b, err
	}
	lacked := s.lacks(bookTables)
	err = commitAfter(ctx, c, append(pgsetup.Making(bookTables, s.schema, lacked), s.share(lacked)...))
	if refusedRow(err) { // for want of a right, or by an event trigger
		return b, needsSetup(c, s, fmt.Sprintf("schema %s lacks %s, which the role may not create: %v", s.schema, strings.Join(lacked, " and "), err))
	}
	return b, err
}

// usableShelf refuses tables that the role may not use, or whose use could halt a subscriber.
func usableShelf(ctx context.Context, c *conn, schema string) (shelf, error) {
	tables := append(pgsetup.Names(bookTables), pgsetup.RejectTable)
	s, err := shelfOf(ctx, c, schema, tables)
	if err != nil {
		return s, err
	}
	if s.Publication != "" && len(s.Tables) < len(tables) {
		return s, refusePublished(c, s)
	}
	if closed := slices.DeleteFunc(tables, func(table string) bool { return !s.has(table) || s.Tables[table] }); len(closed) > 0 {
		return s, needsSetup(c, s, "the role needs SELECT, INSERT, UPDATE and DELETE on "+strings.Join(closed, ", ")+" in schema "+schema)
	}
	return s, nil
}

func refusePublished(c *conn, s shelf) error {
	setup, who := setupCommand(c, s), "this job's logon or an administrator's"
	if !s.has("loader_owner") { // setup then chooses the schema as the job did
		setup, who = "loader setup -d "+pgsetup.ShellWord(c.link.config.Database), "this job's logon"
	}
	return operators.Refuse("%w (%s): %s.\nOn each subscriber, run the SQL from: %s --print\nThen, with %s, run: %[4]s",
		operators.ErrNoLedger, c.link.where, pgsetup.Halting(s.Publication, s.schema), setup, who)
}

func needsSetup(c *conn, s shelf, why string) error {
	return operators.Refuse("%w (%s): %s.\nHave an administrator run this, or the SQL that it gives with --print: %s",
		operators.ErrNoLedger, c.link.where, why, setupCommand(c, s))
}

// setupCommand serves this logon's role and tables, whoever runs it.
func setupCommand(c *conn, s shelf) string {
	command := "loader setup -d " + pgsetup.ShellWord(c.link.config.Database) + " --schema " + pgsetup.ShellWord(s.schema)
	if c.pg.ParameterStatus("is_superuser") != "on" {
		command += " --grant " + pgsetup.ShellWord(c.link.config.User)
	}
	return command
}
