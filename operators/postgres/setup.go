package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"loader/checkpoint/pgstore"
	"loader/internal/pgsetup"
	"loader/internal/sqltext"
	"loader/operators"
)

// Setup is what `loader setup` finds in a database.
type Setup struct {
	// Where names the database, and Schema is the quoted schema of the tables that this logon's jobs use.
	Where, Schema string
	// Publication takes in some of the tables.
	Publication string
	// Unowned are the statements for error tables that the role may not alter.
	Unowned []string

	kits        []kit
	errorTables []errorTable
	// roles get the rights to the tables of own, which are this logon's.
	roles []string
	own   []kit
}

// kit is a schema's set of tables: the operators', or the checkpoint store's.
type kit struct {
	shelf
	ddl []string
}

func (k kit) qualified() []string {
	names := pgsetup.Names(k.ddl)
	for i, name := range names {
		names[i] = k.schema + "." + name
	}
	return names
}

type errorTable struct {
	Schema, Name, Columns string
	// Keyed and Full are the two kinds of replica identity.
	Keyed, Full, Owned bool
}

const errorTablesSQL = `
SELECT json_agg(json_build_object('Schema', quote_ident(nspname), 'Name', format('%I.%I', nspname, relname),
  'Columns', (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
              FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
  'Full', relreplident = 'f', 'Keyed', relreplident = 'i' OR relreplident = 'd' AND EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary),
  'Owned', pg_has_role(relowner, 'USAGE')) ORDER BY nspname, relname)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid IN (SELECT attrelid FROM pg_attribute WHERE attname = 'raw_record')
  AND relkind = 'r' AND relpersistence = 'p' AND relname <> $2 AND ` + errorShaped

// schemasWithSQL lists the schemas that have a table. With $2, only where this role may act for its owner.
const schemasWithSQL = `
SELECT json_agg(quote_ident(nspname) ORDER BY nspname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relname = $1 AND relkind = 'r' AND relpersistence = 'p'
  AND (NOT $2 OR pg_has_role(relowner, 'USAGE') AND has_schema_privilege(n.oid, 'CREATE'))`

// surveySetup takes in other roles' tables too: all of them to print, or those that this role can complete.
func surveySetup(ctx context.Context, c *conn, roles []string, printing bool) (*Setup, error) {
	var found struct {
		Named, Creatable, Current, Store string
		StoreUsable                      bool
		Books, Stores                    []string
	}
	err := c.scan(ctx, &found, q(`SELECT json_build_object(
	    'Named', quote_ident(nullif($4, '')), 'Creatable', (`+strings.ReplaceAll(creatableSchemaSQL, "$1", "$4")+`),
	    'Current', quote_ident(current_schema()), 'Store', `+pgstore.SchemaSQL+`,
	    'StoreUsable', to_regclass($3) IS NOT NULL OR has_schema_privilege(current_schema(), 'CREATE'),
	    'Books', (`+schemasWithSQL+`), 'Stores', (`+strings.ReplaceAll(schemasWithSQL, "$1", "$3")+`))`,
		"loader_owner", !printing, "loader_store_format", c.link.schema))
	if err != nil {
		return nil, err
	}
	trusted, err := bookSchemas(ctx, c)
	if err != nil {
		return nil, err
	}
	s := &Setup{Where: c.link.where, roles: roles}
	s.Schema = cmp.Or(slices.Concat([]string{found.Named}, trusted, []string{found.Creatable, found.Current, "public"})...)
	// A role that may create in its own schema only gets the store's tables there.
	var creates bool
	if err := c.scan(ctx, &creates, q("SELECT to_json(has_schema_privilege(to_regnamespace($1)::oid, 'CREATE'))", s.Schema)); err != nil {
		return nil, err
	}
	if found.Store == "" || !found.StoreUsable && creates {
		found.Store = s.Schema
	}
	for _, set := range []struct{ ddl, schemas []string }{
		{pgstore.Tables, append([]string{found.Store}, found.Stores...)},
		// The shared error table comes last: being there, it says that the rest is.
		{slices.Concat(bookTables, sharedErrorTable), slices.Concat([]string{s.Schema}, trusted, found.Books)},
	} {
		for i, schema := range set.schemas {
			if slices.Index(set.schemas, schema) < i {
				continue
			}
			there, err := shelfOf(ctx, c, schema, append(pgsetup.Names(set.ddl), "loader_owner"))
			if err != nil {
				return nil, err
			}
			s.Publication = cmp.Or(s.Publication, there.Publication)
			if s.kits = append(s.kits, kit{there, set.ddl}); i == 0 {
				s.own = append(s.own, kit{there, set.ddl})
			}
		}
	}
	if printing && len(roles) == 0 && found.Creatable == "" && len(trusted) == 0 {
		s.roles = []string{c.link.config.User} // it can only be asking an administrator
	}
	err = c.scan(ctx, &s.errorTables, q(errorTablesSQL, strings.Join(errorColumns, ","), pgsetup.RejectTable))
	return s, err
}

func (s *Setup) grants(role string) []string {
	var schemas, tables []string
	for _, k := range s.own {
		schemas, tables = append(schemas, k.schema), append(tables, k.qualified()...)
	}
	return []string{
		"GRANT USAGE ON SCHEMA " + strings.Join(slices.Compact(schemas), ", ") + " TO " + sqltext.QuoteName(role),
		"GRANT SELECT, INSERT, UPDATE, DELETE ON\n  " + strings.Join(tables, ",\n  ") + "\n  TO " + sqltext.QuoteName(role),
	}
}

// missing are the statements that the database still needs.
func (s *Setup) missing() (statements []string) {
	for _, k := range s.kits {
		if !k.Exists {
			statements = append(statements, "CREATE SCHEMA IF NOT EXISTS "+k.schema)
		}
		statements = slices.Concat(statements, pgsetup.Making(k.ddl, k.schema, k.lacks(k.ddl)), k.share(k.lacks(k.ddl)))
	}
	for _, t := range s.errorTables {
		switch {
		case t.Keyed || t.Full:
		case t.Owned:
			statements = append(statements, identify(t.Name))
		default:
			s.Unowned = append(s.Unowned, identify(t.Name))
		}
	}
	for _, role := range s.roles {
		statements = append(statements, s.grants(role)...)
	}
	return statements
}

// script gives any database the tables that this one has or would get.
func (s *Setup) script() string {
	var schemas, tables, grants []string
	for _, t := range s.errorTables {
		schemas, tables = append(schemas, t.Schema), append(tables, "CREATE TABLE IF NOT EXISTS "+t.Name+" (\n\t   "+t.Columns+")")
		if !t.Keyed {
			tables = append(tables, identify(t.Name))
		}
	}
	for _, k := range s.kits {
		schemas = append(schemas, k.schema)
		tables = slices.Concat(tables, pgsetup.Making(k.ddl, k.schema, pgsetup.Names(k.ddl)))
	}
	for _, k := range s.kits {
		tables = append(tables, k.share(k.lacks(k.ddl))...)
	}
	statements := []string{"BEGIN", "SET LOCAL client_min_messages = warning"}
	for _, schema := range slices.Compact(slices.Sorted(slices.Values(schemas))) {
		// IF NOT EXISTS would need CREATE on the database even where it exists.
		statements = append(statements, "DO "+dollarQuoted(fmt.Sprintf(
			"BEGIN IF to_regnamespace(%s) IS NULL THEN CREATE SCHEMA %s; END IF; END", dollarQuoted(schema), schema)))
	}
	for _, role := range s.roles {
		grants = append(grants, s.grants(role)...)
	}
	rights := joinStatements(grants)
	if rights == "" {
		rights = "-- " + strings.ReplaceAll(strings.TrimSpace(joinStatements(s.grants("ROLE"))), "\n", "\n-- ")
	}
	return "-- The loader's tables. Run this on each subscriber, and then on the database itself. It is safe to repeat.\n" +
		joinStatements(append(append(statements, tables...), "COMMIT")) +
		"\n-- A role that runs jobs and does not own the tables needs these rights. A subscriber needs none.\n" + rights
}

func joinStatements(statements []string) (text string) {
	for _, statement := range statements {
		text += strings.ReplaceAll(statement, "\n\t   ", "\n  ") + ";\n"
	}
	return text
}

// SetupScript returns the SQL that does what RunSetup does, here or on a subscriber. It changes nothing.
func SetupScript(ctx context.Context, logon Logon, roles []string) (string, error) {
	c, err := connectOnce(ctx, logon)
	if err != nil {
		return "", err
	}
	defer c.close()
	s, err := surveySetup(ctx, c, roles, true)
	if err != nil {
		return "", err
	}
	return s.script(), nil
}

// RunSetup makes all of the loader's tables in one transaction, and lets roles use them.
func RunSetup(ctx context.Context, logon Logon, roles []string) (*Setup, error) {
	c, err := connectOnce(ctx, logon)
	if err != nil {
		return nil, err
	}
	defer c.close()
	if err := cmp.Or(beginMaking(ctx, c), c.exec(ctx, q(pgstore.MakingLock))); err != nil {
		return nil, err
	}
	s, err := surveySetup(ctx, c, roles, false)
	if err != nil {
		return nil, err
	}
	switch err = commitAfter(ctx, c, s.missing()); sqlState(err) {
	case codeNoPrivilege:
		return nil, operators.Refuse("%w.\nAdd --print --grant %s, and have an administrator run the SQL", err, pgsetup.ShellWord(c.link.config.User))
	case codeNoSuchRole:
		return nil, operators.Refuse("%w; create the role first", err)
	}
	return s, err
}

const codeNoSuchRole = "42704"
