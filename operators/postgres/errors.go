package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"loader/operators"
)

// The SQLSTATEs that the loader acts on.
const (
	codeMissingRow        = "02000"
	codeExtraRows         = "21000"
	codeDivisionByZero    = "22012"
	codeNotNull           = "23502"
	codeForeignKey        = "23503"
	codeUnique            = "23505"
	codeExclusion         = "23P01"
	codeInTransaction     = "25001"
	codeReadOnly          = "25006"
	codeEndsTransaction   = "2D000"
	codeNoDatabase        = "3D000"
	codeDeadlock          = "40P01"
	codeNoPrivilege       = "42501"
	codeSyntax            = "42601"
	codeUndefinedColumn   = "42703"
	codeAmbiguousFunction = "42725"
	codeUndefinedTable    = "42P01"
	codeTypeMismatch      = "42804"
	codeUndefinedFunction = "42883"
	codeUntypedParameter  = "42P18"
	codeTooManySessions   = "53300"
	codeLockTimeout       = "55P03"
)

// serverError shows a server's error with its detail and hint.
type serverError struct{ *pgconn.PgError }

func (e serverError) Unwrap() error { return e.PgError }

func (e serverError) Error() string {
	return fmt.Sprintf("%s (SQLSTATE %s)", sentences(e.Message, e.Detail, e.Hint), e.Code)
}

func sentences(parts ...string) string {
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	for i, part := range parts {
		parts[i] = strings.TrimSuffix(part, ".")
	}
	return strings.Join(parts, ". ")
}

// sqlState is the SQLSTATE in err, or "".
func sqlState(err error) string {
	var server *pgconn.PgError
	if errors.As(err, &server) {
		return server.Code
	}
	return ""
}

func retryable(code string) bool {
	return strings.HasPrefix(code, "08") || strings.HasPrefix(code, "57P") ||
		slices.Contains([]string{"40001", "40003", codeDeadlock, codeReadOnly, "25P03", codeTooManySessions}, code)
}

// classify turns the failure of a statement into what the runner acts on.
func (c *conn) classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var server *pgconn.PgError
	switch {
	case c.silenced.Load():
		return &operators.Transient{Err: fmt.Errorf("the connection to %s went silent", c.link.where)}
	case !errors.As(err, &server):
		if !c.pg.IsClosed() {
			return err
		}
		return &operators.Transient{Err: fmt.Errorf("lost the connection to %s: %w", c.link.where, err)}
	case retryable(server.Code) || c.pg.IsClosed():
		return &operators.Transient{Err: serverError{server}}
	case server.Code == codeLockTimeout && c.link.lastHolder() != "":
		return fmt.Errorf("%w; the lock is held by %s", serverError{server}, c.link.lastHolder())
	}
	return serverError{server}
}
