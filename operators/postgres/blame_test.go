package postgres

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"loader/internal/sqltext"
)

func TestBlame(t *testing.T) {
	const raise = "exec_stmt_raise"
	for _, c := range []struct {
		err      pgconn.PgError
		ofRecord bool
	}{
		{pgconn.PgError{Code: "55000", Routine: raise}, true},
		{pgconn.PgError{Code: "XX000"}, true},
		{pgconn.PgError{Code: "42601"}, true},
		{pgconn.PgError{Code: "42601", InternalPosition: 3}, false},
		{pgconn.PgError{Code: "42P01"}, false},
		{pgconn.PgError{Code: "55000"}, false},
		{pgconn.PgError{Code: "42501", Routine: raise}, false},
		{pgconn.PgError{Code: "55P03", Routine: raise}, false},
		{pgconn.PgError{Code: "XX001"}, false},
	} {
		if _, got := blame(serverError{&c.err}); got != c.ofRecord {
			t.Errorf("%s from %q at %d: got %t", c.err.Code, c.err.Routine, c.err.InternalPosition, got)
		}
	}
}

func TestErrorListCovers(t *testing.T) {
	for _, c := range []struct {
		list, code    string
		drops, covers bool
	}{
		{"3807", "42P01", false, true},
		{"3807", "42883", false, false},
		{"3807", "42883", true, true},
		{"3916, 3526", "42704", false, false},
		{"42883", "42883", false, true},
		{"3706 42601", "42601", true, false},
		{"2580", "42P01", true, false},
	} {
		list, err := parseErrorList([]string{c.list})
		if got := list.covers(sqltext.Statement{Drops: c.drops}, &pgconn.PgError{Code: c.code}); err != nil || got != c.covers {
			t.Errorf("%+v: got %t, %v", c, got, err)
		}
	}
}
