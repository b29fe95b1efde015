package postgres

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"loader/internal/pglogon"
	"loader/internal/sqltext"
	"loader/operators"
)

// Logon says where to connect. What is empty comes from the PG* variables,
// .pgpass and the service file.
type Logon struct {
	TdpId, Database, WorkingDatabase, UserName, UserPassword string //nolint:revive // the attributes' own names
}

func logonOf(config operators.Config) Logon {
	return Logon{
		TdpId:           strings.TrimSpace(config.Text("TdpId")),
		Database:        config.Text("Database"),
		WorkingDatabase: strings.TrimSpace(config.Text("WorkingDatabase")),
		UserName:        config.Text("UserName"),
		UserPassword:    config.Text("UserPassword"),
	}
}

// logonKeys keeps each key as it first was, though .pgpass or the service file may change.
var logonKeys sync.Map

// logonKey is the same for logons that agree in every parameter, whether by attributes, a URL or the PG* variables.
func logonKey(config operators.Config) string {
	logon := logonOf(config)
	if key, known := logonKeys.Load(logon); known {
		return fmt.Sprint(key)
	}
	meant := logon
	if parsed, err := logon.config(); err == nil {
		meant = Logon{TdpId: parsed.Key(), WorkingDatabase: logon.WorkingDatabase}
	}
	if schema, err := logon.schema(); err == nil {
		meant.WorkingDatabase = schema
	}
	key, _ := logonKeys.LoadOrStore(logon, fmt.Sprintf("postgres%q", meant))
	return fmt.Sprint(key)
}

// schema is WorkingDatabase as the catalog spells it.
func (l Logon) schema() (string, error) {
	if l.WorkingDatabase == "" {
		return "", nil
	}
	parts, err := sqltext.SplitName(l.WorkingDatabase)
	if err != nil || len(parts) != 1 {
		return "", operators.Refuse("WorkingDatabase %q is not the name of a schema", l.WorkingDatabase)
	}
	return parts[0], nil
}

func (l Logon) config() (*pglogon.Logon, error) {
	address, over := "postgres://", map[string]string{"dbname": l.Database, "user": l.UserName, "password": l.UserPassword}
	if strings.Contains(l.TdpId, "://") {
		address = l.TdpId
	} else if strings.ContainsAny(strings.TrimPrefix(l.TdpId, "@"), "@=") && !strings.HasPrefix(l.TdpId, "/") {
		// As a host's name, its password would go to the name server and into messages.
		return nil, operators.Refuse("the logon is not valid: TdpId is host[:port], a socket directory or a postgres:// URL")
	} else if host, port, err := net.SplitHostPort(l.TdpId); err == nil {
		over["host"], over["port"] = host, port
	} else {
		over["host"] = strings.Trim(l.TdpId, "[]")
	}
	config, err := pglogon.Parse(address, over)
	if err != nil {
		return nil, operators.Refuse("the logon is not valid: %w", err)
	}
	return config, nil
}

// timeouts are the attributes that bound waiting.
type timeouts struct {
	lock, silence, tenacity, longestSleep time.Duration
	tenacityAsked                         bool
}

func timeoutsOf(config operators.Config) timeouts {
	return timeouts{
		lock:          time.Duration(config.Int("LockTimeout")) * time.Second,
		silence:       time.Duration(config.Int("SilenceTimeout")) * time.Second,
		tenacity:      time.Duration(config.Int("TenacityHours")) * time.Hour,
		longestSleep:  time.Duration(config.Int("TenacitySleep")) * time.Minute,
		tenacityAsked: config.IsSet("TenacityHours"),
	}
}
