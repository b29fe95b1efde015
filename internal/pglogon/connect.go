package pglogon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

func (l *Logon) dialer() (*net.Dialer, error) {
	numbers := map[string]int{"keepalives": 1}
	for _, name := range []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"} {
		if text := strings.TrimSpace(l.settings[name]); text != "" {
			n, err := strconv.Atoi(text)
			if err != nil {
				return nil, l.settings.fault(name, "it must be a whole number")
			}
			numbers[name] = n
		}
	}
	if numbers["keepalives"] == 0 {
		return &net.Dialer{KeepAlive: -1}, nil
	}
	return &net.Dialer{KeepAliveConfig: net.KeepAliveConfig{
		Enable:   true,
		Idle:     cmp.Or(time.Duration(numbers["keepalives_idle"])*time.Second, l.KeepAlive.Idle),
		Interval: cmp.Or(time.Duration(numbers["keepalives_interval"])*time.Second, l.KeepAlive.Interval),
		Count:    cmp.Or(numbers["keepalives_count"], l.KeepAlive.Count),
	}}, nil
}

const (
	wrongPassword = "28P01"
	fromPooler    = "08P01"
)

// final are the answers after which no other host is tried: a wrong password, no such database, no right to it.
var final = []string{wrongPassword, "3D000", "42501"}

// Connect tries the hosts in order. wrap, if not nil, sees each socket that is opened.
func (l *Logon) Connect(ctx context.Context, wrap func(net.Conn) net.Conn) (*pgconn.PgConn, error) {
	dialer, err := l.dialer()
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dialer.DialContext(ctx, network, address)
		if err != nil || wrap == nil {
			return socket, err
		}
		return wrap(socket), nil
	}
	wishes := []pgconn.ValidateConnectFunc{l.hosts[0].config.ValidateConnect}
	if l.settings["target_session_attrs"] == "prefer-standby" {
		wishes = []pgconn.ValidateConnectFunc{pgconn.ValidateConnectTargetSessionAttrsStandby, nil}
	}
	var failures []error
	for _, wish := range wishes {
		failures = nil
		for _, h := range l.hosts {
			config := h.config.Copy()
			config.DialFunc, config.ValidateConnect, config.ConnectTimeout = dial, wish, cmp.Or(config.ConnectTimeout, l.Timeout)
			config.RuntimeParams["application_name"] = l.Application
			conn, err := pgconn.ConnectConfig(ctx, config)
			if err == nil {
				return conn, nil
			}
			failure := l.failure(h, err)
			if server, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(final, server.Code) || ctx.Err() != nil {
				return nil, failure
			}
			failures = append(failures, failure)
		}
	}
	return nil, errors.Join(failures...)
}

// hostError says in one line why a host was not logged on to.
type hostError struct {
	error
	text string
}

func (e hostError) Error() string { return e.text }
func (e hostError) Unwrap() error { return e.error }

func (l *Logon) failure(h host, err error) error {
	last := cmp.Or(errors.Unwrap(err), err)
	// Under sslmode=prefer, the try with TLS may fail only for the next one to get further.
	if tries, ok := last.(interface{ Unwrap() []error }); ok {
		last = tries.Unwrap()[len(tries.Unwrap())-1]
	}
	why := last.Error()
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		why = server.Message
		for _, more := range []string{server.Detail, server.Hint} {
			if more != "" {
				why = strings.TrimSuffix(why, ".") + ". " + strings.TrimSuffix(more, ".")
			}
		}
		if why += " (SQLSTATE " + server.Code + ")"; l.unread != nil && (server.Code == wrongPassword || server.Code == fromPooler) {
			why += "; " + l.unread.Error()
		}
	} else if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		why = untrusted.Error()
	} else if dial, ok := errors.AsType[*net.OpError](err); ok {
		why = dial.Error()
	}
	return hostError{err, fmt.Sprintf("cannot connect to database %s at %s as %s: %s", l.Database, h, l.User, why)}
}
