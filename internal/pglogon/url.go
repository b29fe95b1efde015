package pglogon

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// ErrMalformed never says where, since that may be in the middle of a password.
var ErrMalformed = errors.New("the URL is malformed: write it as postgres://user:password@host:port/database, " +
	"with special characters percent-encoded (@ as %40, / as %2F, ? as %3F)")

// These follow libpq, whose URLs net/url cannot read: they may list hosts, and name a socket as one.
// A second @ before the query is refused, as it puts part of a password where messages show it.
var (
	urlShape  = regexp.MustCompile(`(?s)^postgres(?:ql)?://(?:([^:@/]*)(?::([^@/]*))?@)?([^@/?]*)(?:/([^@?]*))?(?:\?(.*))?$`)
	hostShape = regexp.MustCompile(`^(?:\[([^\]]+)\]|([^:\[]*))(?::([^:]*))?$`)
)

func fromURL(address string) (settings, error) {
	parts := urlShape.FindStringSubmatch(address)
	if parts == nil {
		return nil, ErrMalformed
	}
	var hosts, ports []string
	for host := range strings.SplitSeq(parts[3], ",") {
		match := hostShape.FindStringSubmatch(host)
		if match == nil {
			return nil, ErrMalformed
		}
		hosts, ports = append(hosts, match[1]+match[2]), append(ports, match[3])
	}
	var pairs [][2]string
	for name, value := range map[string]string{
		"user": parts[1], "password": parts[2], "host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "dbname": parts[4],
	} {
		if value != "" {
			pairs = append(pairs, [2]string{name, value})
		}
	}
	for pair := range strings.FieldsFuncSeq(parts[5], func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		if strings.Count(pair, "=") != 1 {
			return nil, ErrMalformed
		}
		pairs = append(pairs, [2]string{name, value})
	}
	s := settings{}
	for _, pair := range pairs {
		name, badName := url.PathUnescape(strings.Trim(pair[0], " "))
		value, badValue := url.PathUnescape(strings.Trim(pair[1], " "))
		if badName != nil || badValue != nil || strings.ContainsRune(name+value, 0) {
			return nil, ErrMalformed
		}
		s.set(name, value)
	}
	return s, nil
}
