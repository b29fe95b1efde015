// Package pgsetup is what the PostgreSQL operators, the PostgreSQL checkpoint
// store and `loader setup` share about making the loader's tables.
package pgsetup

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// RejectTable takes the rejects that have no error table. Only `loader setup`
// makes it, so it also shows that setup has been run.
const RejectTable = "loader_reject_record"

// Published is SQL that names a publication which takes in every table made in
// the schema n, a row of pg_namespace, or is NULL. It goes by pg_depend because
// servers before 15 have no pg_publication_namespace.
const Published = `(SELECT min(pubname) FROM pg_publication p WHERE puballtables OR EXISTS (
  SELECT FROM pg_depend publication JOIN pg_depend schema USING (classid, objid)
  WHERE classid = to_regclass('pg_catalog.pg_publication_namespace')
    AND publication.refclassid = p.tableoid AND publication.refobjid = p.oid AND schema.refclassid = n.tableoid AND schema.refobjid = n.oid))`

// Halting says why a publication stands in the way.
func Halting(publication, schema string) string {
	return fmt.Sprintf("publication %s takes in the loader's tables in schema %s, and a subscriber that lacks them would halt", publication, schema)
}

// In a list of DDL, %[1]s stands for the schema, and a statement belongs to the first table that it names.
var tableOf = regexp.MustCompile(`%\[1\]s\.(\w+)`)

// Names lists the tables that a list of DDL makes.
func Names(ddl []string) (tables []string) {
	for _, statement := range ddl {
		if table := tableOf.FindStringSubmatch(statement)[1]; !slices.Contains(tables, table) {
			tables = append(tables, table)
		}
	}
	return tables
}

// Making picks the statements that make some of the tables, in a quoted schema.
// The others are left out because even IF NOT EXISTS needs their ownership.
func Making(ddl []string, schema string, tables []string) (statements []string) {
	for _, statement := range ddl {
		if slices.Contains(tables, tableOf.FindStringSubmatch(statement)[1]) {
			statements = append(statements, fmt.Sprintf(statement, schema))
		}
	}
	return statements
}

var plainWord = regexp.MustCompile(`^\w+$`)

// ShellWord quotes a word of a `loader setup` that the user may copy.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
