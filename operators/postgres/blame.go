package postgres

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"loader/operators"
)

// An error of the server's is the record's fault unless its SQLSTATE begins
// with one of these. The lists are of the exceptions, because triggers invent codes.
var (
	// theServers are never a record's fault.
	theServers = []string{"08", "2200H", "25", "40", codeNoPrivilege, "53", "55006", codeLockTimeout, "57", "58", "72", "F0", "HV", "XX001", "XX002"}
	// theJobs usually mean that the SQL is wrong for every record. See blame.
	theJobs = []string{"0A", "0B", "0L", "0P", "24", "26", "28", "2B", "2D", "2F", "34", "38", "39", "3B", "3D", "3F", "42", "55", "XX"}
)

// ofValues are those of theJobs by which functions also refuse a value: to_tsquery
// has a syntax error, PostGIS an internal one, and PL/Python an exception.
var ofValues = []string{"0A000", "38000", codeSyntax, "42602", "42622", "XX000"}

func among(code string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

// refusedRow reports whether the server's error may be some row's fault.
func refusedRow(err error) bool {
	var transient *operators.Transient
	code := sqlState(err)
	// Row security has the code of a missing privilege.
	return code != "" && !errors.As(err, &transient) && (code == codeNoPrivilege || !among(code, theServers))
}

// blame tells whether an error that ended the careful loop is a record's fault
// after all: a function raised it on purpose, or it came from a value and not
// from SQL. The loop cannot see that, so it is told to reject the records that
// meet this error at this place, and runs again. An error that does not come
// back rejects nothing.
func blame(err error) (place string, ofRecord bool) {
	var server *pgconn.PgError
	if !errors.As(err, &server) || !among(server.Code, theJobs) || among(server.Code, theServers) {
		return "", false
	}
	innermost, _, _ := strings.Cut(server.Where, "\n")
	inSQL := server.InternalPosition > 0 || server.Position > 0
	return server.Code + innermost, server.Routine == "exec_stmt_raise" || slices.Contains(ofValues, server.Code) && !inSQL
}
