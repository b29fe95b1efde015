package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"loader/internal/sqltext"
)

// teradataCodes maps Teradata's error codes to the SQLSTATEs of the same meaning.
var teradataCodes = map[string][]string{
	"2631": {"40P01"},
	"2652": {"55006"},
	"2679": {"22P02"},
	"2801": {"23505"},
	"2802": {"23505"},
	"3523": {"42501"},
	"3534": {"42P07"},
	"3802": {"3F000", "3D000"},
	"3803": {"42P07"},
	"3804": {"42P07"},
	"3807": {"42P01"},
	"5612": {"42P06", "42P04", "42710"},
}

// teradataDropCodes hold only in a DROP. Elsewhere these SQLSTATEs mean a misspelt type or function.
var teradataDropCodes = map[string][]string{
	"3526": {"42704"},
	"3807": {"42704", "42883"},
	"3916": {"42704"},
}

// errorList is the SQLSTATEs that an ErrorList names.
type errorList struct {
	anywhere, inDrop map[string]bool
	// syntax means that it names a syntax error, in vain.
	syntax bool
}

// parseErrorList lets a Teradata code with no counterpart match nothing.
func parseErrorList(items []string) (errorList, error) {
	list := errorList{anywhere: map[string]bool{}, inDrop: map[string]bool{}}
	for _, item := range items {
		for _, code := range strings.FieldsFunc(strings.ToUpper(item), func(r rune) bool { return r == ',' || r == ' ' }) {
			switch {
			case code == codeSyntax || code == "3706" || code == "3707":
				list.syntax = true
			case len(code) == 4 && strings.Trim(code, "0123456789") == "":
				for _, state := range teradataCodes[code] {
					list.anywhere[state] = true
				}
				for _, state := range teradataDropCodes[code] {
					list.inDrop[state] = true
				}
			case len(code) == 5 && strings.Trim(code, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "":
				list.anywhere[code] = true
			default:
				return list, fmt.Errorf("%q in ErrorList is neither a SQLSTATE, such as 42P01, nor a Teradata code, such as 3807", code)
			}
		}
	}
	return list, nil
}

// covers reports whether the list names a statement's failure.
func (l errorList) covers(s sqltext.Statement, err error) bool {
	var server *pgconn.PgError
	// A misspelt alias has the SQLSTATE of a missing table.
	if !errors.As(err, &server) || server.Routine == "errorMissingRTE" {
		return false
	}
	return l.anywhere[server.Code] || s.Drops && l.inDrop[server.Code]
}
