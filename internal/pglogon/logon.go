// Package pglogon connects to PostgreSQL as libpq would. It settles a logon from
// a URL, the service file, the PG* variables and .pgpass, and gives the driver
// one host at a time. Every parameter is honoured, refused by name, or known to
// be harmless: see keys.
package pglogon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Logon is a way to one database. Its fields may be set until it first connects.
type Logon struct {
	Database, User string
	// Application is the name that the server shows.
	Application string
	// Timeout bounds connecting to each address, unless connect_timeout does.
	Timeout time.Duration
	// KeepAlive holds where the keepalives parameters are silent.
	KeepAlive net.KeepAliveConfig

	settings settings
	hosts    []host
	// unread says why the password file does not count.
	unread error
}

type host struct {
	// name is looked up in .pgpass. It is dialled unless there is an address.
	name, address string
	config        *pgconn.Config
}

func isSocket(host string) bool { return strings.HasPrefix(host, "/") }

func (h host) dialled() string { return cmp.Or(h.address, h.config.Host) }

func (h host) String() string {
	return net.JoinHostPort(h.dialled(), strconv.Itoa(int(h.config.Port)))
}

// Parse settles a postgres:// URL. over has parameters that win over the URL's,
// unless they are empty. No error repeats the URL.
func Parse(address string, over map[string]string) (*Logon, error) {
	s, err := settle(address, over)
	if err != nil {
		return nil, err
	}
	l := &Logon{settings: s, KeepAlive: net.KeepAliveConfig{Enable: true}}
	if _, err := l.dialer(); err != nil {
		return nil, err
	}
	if l.hosts, err = s.hosts(); err != nil {
		return nil, err
	}
	l.User = l.hosts[0].config.User
	l.Database = cmp.Or(l.hosts[0].config.Database, l.User)
	var file passfile
	if s["password"] == "" {
		file, l.unread = readPassfile(s["passfile"])
	}
	for _, h := range l.hosts {
		h.config.Password = s["password"]
		for _, name := range passfileNames(h.name) {
			h.config.Password = cmp.Or(h.config.Password, file.find(name, strconv.Itoa(int(h.config.Port)), l.Database, l.User))
		}
	}
	return l, nil
}

func settle(address string, over map[string]string) (settings, error) {
	given, err := fromURL(address)
	if err != nil {
		return nil, err
	}
	for name, value := range over {
		if value != "" {
			given[name] = value
		}
	}
	s := fromEnvironment()
	if name := cmp.Or(given["service"], s["service"]); name != "" {
		service, err := fromService(name, cmp.Or(given["servicefile"], s["servicefile"]))
		if err != nil {
			return nil, err
		}
		maps.Copy(s, service)
		delete(given, "servicefile")
	}
	maps.Copy(s, given)
	s["sslmode"] = cmp.Or(s["sslmode"], "prefer")
	s.defaultFiles()
	return s, s.vet()
}

func (s settings) hosts() ([]host, error) {
	names, addresses, ports := strings.Split(s["host"], ","), strings.Split(s["hostaddr"], ","), strings.Split(s["port"], ",")
	switch {
	case s["hostaddr"] == "":
		addresses = make([]string, len(names))
	case s["host"] == "":
		names = make([]string, len(addresses))
	case len(names) != len(addresses):
		return nil, s.fault("hostaddr", "it must list one address for each of the %d hosts", len(names))
	}
	if len(ports) == 1 {
		ports = slices.Repeat(ports, len(names))
	} else if len(ports) != len(names) {
		return nil, s.fault("port", "it must be one port, or list one for each of the %d hosts", len(names))
	}
	hosts := make([]host, len(names))
	for i := range hosts {
		var err error
		if hosts[i], err = s.host(names[i], addresses[i], ports[i]); err != nil {
			return nil, err
		}
	}
	return hosts, nil
}

func (s settings) host(name, address, port string) (h host, err error) {
	if _, err := netip.ParseAddr(address); err != nil && address != "" {
		return h, s.fault("hostaddr", "it must be a numeric address; give a name as the host")
	}
	certified := name // the name that a certificate must bear
	if address != "" && (name == "" || isSocket(name)) {
		certified = address
	}
	if h.config, err = s.config(certified, port); err != nil {
		return h, err
	}
	h.name, h.address = cmp.Or(name, h.config.Host), address
	if address != "" {
		h.config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{address}, nil }
	}
	switch {
	case strings.HasPrefix(h.dialled(), "@"):
		return h, s.fault("host", "the loader cannot use a socket in the abstract namespace; name a directory or a host")
	case !isSocket(name) && strings.Contains(name, "@"): // a password would go to the name server
		return h, ErrMalformed
	case isSocket(h.dialled()) && s["requirepeer"] != "":
		return h, s.fault("requirepeer", "the loader cannot check who owns a socket; connect with sslmode=verify-full over TCP, or take it out")
	}
	for _, way := range ways(h.config) {
		if way.TLSConfig != nil {
			err = cmp.Or(err, s.secure(way.TLSConfig))
		}
	}
	return h, err
}

var quoter = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// config states each of the driver's keys, so that the driver's own look at the environment changes nothing.
func (s settings) config(host, port string) (*pgconn.Config, error) {
	stated := s.only(driver)
	stated["host"], stated["port"], stated["passfile"] = host, port, ""
	var text strings.Builder
	for name, value := range stated {
		fmt.Fprintf(&text, "%s='%s' ", name, quoter.Replace(value))
	}
	config, err := pgconn.ParseConfig(text.String())
	if invalid, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		invalid.ConnString = "" // it is masked only as best the driver can
		_, why, _ := strings.Cut(invalid.Error(), ": ")
		return nil, fmt.Errorf("wrong parameter or PG* variable: %s", why)
	}
	if err == nil {
		config.RuntimeParams = s.only(server)
		config.RuntimeParams["client_encoding"] = "UTF8"
	}
	return config, err
}

// ways are a host's, with and without TLS, in the order in which they are tried.
func ways(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

// Setting returns a parameter, wherever it came from.
func (l *Logon) Setting(name string) (value string, set bool) {
	value, set = l.settings[name]
	return value, set
}

// Where names the database for messages.
func (l *Logon) Where() string {
	var hosts []string
	for _, h := range l.hosts {
		hosts = append(hosts, h.String())
	}
	return "database " + l.Database + " at " + strings.Join(hosts, ",")
}

// Key is the same for logons that agree in every parameter, however each was given. It holds the password.
func (l *Logon) Key() string {
	rest := maps.Clone(l.settings)
	for _, settled := range []string{"host", "hostaddr", "port", "dbname", "user", "service", "servicefile"} {
		delete(rest, settled)
	}
	key := fmt.Sprintf("%q %q %q", l.Database, l.User, rest)
	for _, h := range l.hosts {
		key += fmt.Sprintf(" %q %q", h.name, h)
	}
	return key
}

// RequireTLS drops the ways that would send data over a network unencrypted, and reports whether any is left.
func (l *Logon) RequireTLS() bool {
	l.hosts = slices.DeleteFunc(l.hosts, func(h host) bool {
		if to := h.dialled(); isSocket(to) || to == "localhost" || net.ParseIP(to).IsLoopback() {
			return false
		}
		for _, way := range ways(h.config) {
			if way.TLSConfig != nil {
				h.config.TLSConfig, h.config.Fallbacks = way.TLSConfig, nil
				return false
			}
		}
		return true
	})
	return len(l.hosts) > 0
}
