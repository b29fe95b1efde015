package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"loader/operators"
)

// codePooler is what PgBouncer gives for every failure, so that only its words tell them apart.
const codePooler = "08P01"

// poolerRefusals are those that no waiting cures. Any other means that the server is away or the pool is full.
var poolerRefusals = regexp.MustCompile(`no such (database|user)|does not exist|unsupported startup parameter|SSL required|not allowed|login rejected|pg_hba\.conf`)

// classifyConnect turns a failure to connect into what the runner acts on.
func (l *link) classifyConnect(ctx context.Context, failure error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var (
		server  *pgconn.PgError
		network net.Error
		lookup  *net.DNSError
	)
	if errors.As(failure, &server) && server.Code == codePooler && strings.Contains(server.Message, "no more connections allowed") {
		server.Code = codeTooManySessions // so that a load makes do with the connections that it has
	}
	away := &operators.Transient{Err: failure, Patience: l.timeouts.tenacity, Asked: l.timeouts.tenacityAsked, LongestSleep: l.timeouts.longestSleep}
	switch code := sqlState(failure); {
	case code == codeNoDatabase:
		return fmt.Errorf("%w%.0w", failure, operators.ErrNoDatabase) // the server has said it in words
	case code == codePooler && strings.Contains(server.Message, "authentication failed"):
		return failure
	case code == codeTooManySessions, code == codePooler && poolerRefusals.MatchString(server.Message):
		return &operators.Transient{Err: failure}
	case retryable(code):
		return away
	case code != "":
		return failure
	case errors.As(failure, &lookup) && lookup.IsNotFound:
		return &operators.Transient{Err: failure}
	case errors.As(failure, &network), errors.Is(failure, io.EOF), errors.Is(failure, io.ErrUnexpectedEOF),
		errors.Is(failure, pgconn.ErrReadOnlyConnection), errors.Is(failure, pgconn.ErrStandbyConnection):
		return away
	}
	return failure
}
