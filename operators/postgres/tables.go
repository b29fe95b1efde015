package postgres

import (
	"context"
	"errors"
	"fmt"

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
	   serial bigint NOT NULL, since bigint NOT NULL, cleared_by text NOT NULL, cleared int NOT NULL, mark json NOT NULL, earlier json)`,
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_history (
	   table_id text, run_id text, step text, input int, job_name text NOT NULL, verbs text NOT NULL, serial bigint NOT NULL, revision bigint NOT NULL,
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

// createBook makes the tables, unless another job gets there first.
func createBook(ctx context.Context, c *conn, run operators.Run) (book, error) {
	if err := c.exec(ctx, q("BEGIN ISOLATION LEVEL READ COMMITTED"),
		q("SET LOCAL idle_in_transaction_session_timeout = '10s'"), lockName("loader_owner")); err != nil {
		return book{}, err
	}
	b, err := findBook(ctx, c, run)
	if err != nil {
		return b, err
	}
	var queries []query
	if b.schema == "" {
		if err := c.scan(ctx, &b.schema, q(creatableSchemaSQL, c.link.schema)); err != nil {
			return b, err
		}
		if b.schema == "" {
			return b, errors.Join(c.rollback(ctx), operators.Refuse(
				"%w (%s): role %s needs CREATE on some schema, or SELECT, INSERT, UPDATE and DELETE on the existing loader_* tables",
				operators.ErrNoLedger, c.link.where, c.link.config.User))
		}
		for _, table := range bookTables {
			queries = append(queries, q(fmt.Sprintf(table, b.schema)))
		}
	}
	return b, c.exec(ctx, append(queries, q("COMMIT"))...)
}

// ensureBook returns the book with all of its tables there.
func ensureBook(ctx context.Context, c *conn, found book) (book, error) {
	if found.schema != "" {
		return found, nil
	}
	return createBook(ctx, c, found.run)
}
