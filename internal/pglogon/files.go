package pglogon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// The driver's readers of these files differ from libpq's: in which of two entries
// wins, in escapes, and in trusting a password file that others can read.

func inHome(name string) string {
	home := os.Getenv("HOME")
	if home == "" {
		account, err := user.Current()
		if err != nil {
			return ""
		}
		home = account.HomeDir
	}
	return filepath.Join(home, name)
}

// defaultFiles are used where they exist.
func (s settings) defaultFiles() {
	use := func(name, file string) {
		if _, err := os.Stat(inHome(file)); err == nil && s[name] == "" {
			s[name] = inHome(file)
		}
	}
	use("passfile", ".pgpass")
	use("sslrootcert", ".postgresql/root.crt")
	if root := s["sslrootcert"]; s["sslcrldir"] == "" && root != "" && root != "system" {
		use("sslcrl", ".postgresql/root.crl")
	}
	certificate := s["sslcert"]
	if use("sslcert", ".postgresql/postgresql.crt"); s["sslcert"] != "" {
		use("sslkey", ".postgresql/postgresql.key")
	}
	if s["sslkey"] == "" {
		s["sslcert"] = certificate
	}
}

// systemDirs are where the usual builds of libpq look for pg_service.conf.
var systemDirs = []string{"/etc/postgresql-common", "/etc/sysconfig/pgsql", "/usr/local/pgsql/etc"}

// fromService looks in the user's service file, or the one named, and then in the system's.
func fromService(name, file string) (settings, error) {
	files, dirs := []string{file}, systemDirs
	if file == "" {
		files[0] = inHome(".pg_service.conf")
	}
	if dir := os.Getenv("PGSYSCONFDIR"); dir != "" {
		dirs = []string{dir}
	}
	for _, dir := range dirs {
		files = append(files, filepath.Join(dir, "pg_service.conf"))
	}
	for _, path := range files {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && (file == "" || path != file) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("the service file cannot be read: %w", err)
		}
		if s, err := section(string(text), name, path); s != nil || err != nil {
			return s, err
		}
	}
	return nil, fmt.Errorf("service %s is not defined in %s or the system's pg_service.conf", name, files[0])
}

// section is nil if the file lacks the service. The first section of a name counts, and the first line of a key.
func section(text, name, path string) (s settings, err error) {
	for number, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		key, value, isPair := strings.Cut(line, "=")
		switch key = strings.TrimSpace(key); {
		case strings.HasPrefix(line, "[") && s != nil:
			return s, nil
		case strings.HasPrefix(line, "["+name+"]"):
			s = settings{"servicefile": path}
		case s == nil || line == "" || line[0] == '#':
		case strings.HasPrefix(line, "ldap:"):
			return nil, fmt.Errorf("%s:%d: the loader cannot look a service up in LDAP; write its parameters in the file", path, number+1)
		case !isPair || key == "service":
			return nil, fmt.Errorf("%s:%d: a service's lines are key=value, and name no other service", path, number+1)
		default:
			later := settings{}
			later.set(key, strings.TrimSpace(value))
			for key, value := range later {
				if _, taken := s[key]; !taken {
					s[key] = value
				}
			}
		}
	}
	return s, nil
}

// passfile is the lines of a .pgpass.
type passfile []string

// readPassfile says why a file that is there does not count.
func readPassfile(path string) (passfile, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, nil //nolint:nilerr // as in libpq
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("the password file %s was not read, as it is not a plain file", path)
	case info.Mode().Perm()&0o077 != 0:
		return nil, fmt.Errorf("the password file %s was not read, as others have access to it; run chmod 600 on it", path)
	}
	text, err := os.ReadFile(path)
	return strings.Split(string(text), "\n"), err
}

// find returns the password of the first line that matches a host, port, database and user.
func (f passfile) find(wanted ...string) string {
	for _, line := range f {
		rest, matches := strings.TrimRight(line, "\r"), !strings.HasPrefix(line, "#")
		for _, want := range wanted {
			wild := strings.HasPrefix(rest, "*:")
			var value string
			var more bool
			value, rest, more = cutField(rest)
			matches = matches && more && (wild || value == want)
		}
		if matches {
			password, _, _ := cutField(rest)
			return password
		}
	}
	return ""
}

// cutField cuts at the first colon. A backslash makes the next character data.
func cutField(line string) (field, rest string, found bool) {
	var value []byte
	for i := 0; i < len(line); i++ {
		if line[i] == ':' {
			return string(value), line[i+1:], true
		}
		if line[i] == '\\' && i+1 < len(line) {
			i++
		}
		value = append(value, line[i])
	}
	return string(value), "", false
}

// usualSockets are libpq's default in one build or another.
var usualSockets = []string{"/var/run/postgresql", "/run/postgresql", "/tmp", "/private/tmp"}

// passfileNames are those by which a host is looked up, in order. Which
// directory is libpq's "localhost" cannot be known, so a socket has both names.
func passfileNames(host string) []string {
	switch {
	case slices.Contains(usualSockets, host):
		return []string{"localhost", host}
	case isSocket(host):
		return []string{host, "localhost"}
	}
	return []string{host}
}
