package pgstore

import (
	"context"
	"fmt"

	"loader/internal/pgsetup"
)

const format = "1"

// Tables make the store's tables, for `loader setup` too. %[1]s is their schema.
// They write no row, which would halt a subscriber that has it or lacks its table.
var Tables = []string{
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_store_format (version integer PRIMARY KEY)`,
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_store_lease (
	   job text COLLATE "C" PRIMARY KEY, token text NOT NULL, turn bigint NOT NULL, backend integer, expires timestamptz NOT NULL)`,
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_store_document (
	   job text COLLATE "C", kind text, key text COLLATE "C", body bytea NOT NULL, PRIMARY KEY (job, kind, key))`,
	`CREATE TABLE IF NOT EXISTS %[1]s.loader_store_request (
	   id text PRIMARY KEY, token text NOT NULL, request bytea NOT NULL, answer bytea, expires timestamptz NOT NULL)`,
}

// MakingLock comes before Tables: IF NOT EXISTS alone fails when two processes create at once.
const MakingLock = "SELECT pg_advisory_xact_lock(hashtext('loader_store_format'), 0)"

// SchemaSQL gives the quoted schema in which a logon has the store's tables, or would make them.
const SchemaSQL = `quote_ident(coalesce(
  (SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass('loader_store_format')), current_schema()))`

// The kinds of document.
const (
	headKind    = "head"
	inputsKind  = "inputs"
	historyKind = "history"
)

// hasTables reports whether the tables exist and a job has stamped them, and refuses another format.
func (s *Store) hasTables(ctx context.Context) (bool, error) {
	found, err := s.session.run(ctx, sql("SELECT WHERE to_regclass('loader_store_format') IS NOT NULL"))
	if err != nil || len(found) == 0 {
		return false, err
	}
	versions, err := s.session.run(ctx, sql("SELECT version::text FROM loader_store_format ORDER BY loader_store_format.version DESC"))
	if err != nil || len(versions) == 0 {
		return false, s.orNeedsSetup(err)
	}
	if version := string(versions[0][0]); version != format {
		return false, fmt.Errorf("the checkpoint store's table loader_store_format says format %s and this loader knows format %s: it is damaged, or from a newer loader", version, format)
	}
	return true, nil
}

const placeSQL = `
SELECT quote_ident(nspname), ` + pgsetup.Published + `, to_regclass('loader_store_format')::text, (SELECT min(relname) FROM pg_class WHERE relname = $1)
FROM pg_namespace n WHERE quote_ident(nspname) = ` + SchemaSQL

const setupCommand = `loader setup -H "$LOADER_STORE"`

func (s *Store) ensureTables(ctx context.Context) error {
	place, err := s.session.run(ctx, sql(placeSQL, pgsetup.RejectTable))
	if err != nil {
		return err
	}
	if len(place) == 0 {
		return refuse("no schema on the checkpoint store's search path exists for role %s; create one, or name one with search_path in the store's URL", s.session.logon.User)
	}
	schema, publication, exist, setUp := string(place[0][0]), string(place[0][1]), place[0][2] != nil, place[0][3] != nil
	if publication != "" && (!exist || !setUp) {
		return refuse("checkpoint store: %s.\nWith the store's URL in LOADER_STORE, run on each subscriber the SQL from: %s --print\nThen run: %[2]s",
			pgsetup.Halting(publication, schema), setupCommand)
	}
	if stamped, err := s.hasTables(ctx); err != nil || stamped {
		return err
	}
	statements := []statement{flushed, sql(MakingLock)}
	if !exist {
		for _, create := range pgsetup.Making(Tables, schema, pgsetup.Names(Tables)) {
			statements = append(statements, sql(create))
		}
	}
	stamp := sql("INSERT INTO loader_store_format SELECT " + format + " WHERE NOT EXISTS (SELECT FROM loader_store_format)")
	if _, err := s.session.run(ctx, append(statements, stamp)...); err != nil {
		return fmt.Errorf("create the tables loader_store_*: %w", s.orNeedsSetup(err))
	}
	return nil
}

func (s *Store) orNeedsSetup(err error) error {
	if sqlState(err) != noPrivilege {
		return err
	}
	return refuse("%w.\nWith the store's URL in LOADER_STORE, have an administrator run this, or the SQL that it gives with --print: %s -U ADMINISTRATOR --grant %s",
		err, setupCommand, pgsetup.ShellWord(s.session.logon.User))
}

// read runs a query, for which a store without tables is an empty one.
func (s *Store) read(ctx context.Context, query statement) (rows, error) {
	result, err := s.session.run(ctx, query)
	if sqlState(err) == undefinedTable {
		if found, checkErr := s.hasTables(ctx); checkErr != nil || !found {
			return nil, checkErr
		}
		return s.session.run(ctx, query) // just created, or damaged
	}
	return result, err
}
