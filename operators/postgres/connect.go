package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"loader/operators"
)

// classifyConnect turns a failure to connect into what the runner acts on.
func (l *link) classifyConnect(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var (
		server  *pgconn.PgError
		network net.Error
		lookup  *net.DNSError
		dial    *net.OpError
	)
	cause := err
	if errors.As(err, &server) {
		cause = serverError{server}
	} else if errors.As(err, &dial) {
		cause = dial
	}
	failure := fmt.Errorf("cannot connect to %s as %s: %w", l.where, l.config.User, cause)
	away := &operators.Transient{Err: failure, Patience: l.timeouts.tenacity, Asked: l.timeouts.tenacityAsked, LongestSleep: l.timeouts.longestSleep}
	switch code := sqlState(err); {
	case code == codeNoDatabase:
		return fmt.Errorf("%w%.0w", failure, operators.ErrNoDatabase) // the server has said it in words
	case code == codeTooManySessions || code == "08P01":
		// PgBouncer gives 08P01 for a full pool and for a wrong password alike.
		if strings.Contains(server.Message, "authentication failed") {
			return failure
		}
		return &operators.Transient{Err: failure}
	case retryable(code):
		return away
	case code != "":
		return failure
	case errors.As(err, &lookup) && lookup.IsNotFound:
		return &operators.Transient{Err: failure}
	case errors.As(err, &network), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, pgconn.ErrReadOnlyConnection), errors.Is(err, pgconn.ErrStandbyConnection):
		return away
	}
	return failure
}
