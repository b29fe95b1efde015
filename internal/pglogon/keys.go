package pglogon

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// treatment is what becomes of a connection parameter.
type treatment int

const (
	// server is for keys that libpq lacks: they are server settings, such as search_path.
	server treatment = iota
	// driver is honoured by pgx.
	driver
	// own is honoured by this package.
	own
	// passedOver changes neither whom we reach, nor how safely, nor any result.
	passedOver
	refused
)

type key struct {
	treatment treatment
	variable  string
	// harmless are the values of a refused key that ask for nothing.
	harmless []string
	why      string
}

const (
	noOAuth    = "the loader cannot log on with OAuth; use a password or a client certificate"
	noSCRAMKey = "the loader cannot log on with SCRAM keys; give the password"
)

// keys are all of libpq's in PostgreSQL 18, and a few of the driver's.
var keys = map[string]key{
	"host":                     {treatment: own, variable: "PGHOST"},
	"hostaddr":                 {treatment: own, variable: "PGHOSTADDR"},
	"port":                     {treatment: own, variable: "PGPORT"},
	"password":                 {treatment: own, variable: "PGPASSWORD"},
	"passfile":                 {treatment: own, variable: "PGPASSFILE"},
	"service":                  {treatment: driver, variable: "PGSERVICE"},
	"servicefile":              {treatment: driver, variable: "PGSERVICEFILE"},
	"dbname":                   {treatment: driver, variable: "PGDATABASE"},
	"user":                     {treatment: driver, variable: "PGUSER"},
	"connect_timeout":          {treatment: driver, variable: "PGCONNECT_TIMEOUT"},
	"target_session_attrs":     {treatment: driver, variable: "PGTARGETSESSIONATTRS"},
	"min_protocol_version":     {treatment: driver, variable: "PGMINPROTOCOLVERSION"},
	"max_protocol_version":     {treatment: driver, variable: "PGMAXPROTOCOLVERSION"},
	"require_auth":             {treatment: driver, variable: "PGREQUIREAUTH"},
	"channel_binding":          {treatment: driver, variable: "PGCHANNELBINDING"},
	"sslmode":                  {treatment: driver, variable: "PGSSLMODE"},
	"sslnegotiation":           {treatment: driver, variable: "PGSSLNEGOTIATION"},
	"sslcert":                  {treatment: driver, variable: "PGSSLCERT"},
	"sslkey":                   {treatment: driver, variable: "PGSSLKEY"},
	"sslpassword":              {treatment: driver, variable: "PGSSLPASSWORD"},
	"sslcertmode":              {treatment: driver, variable: "PGSSLCERTMODE"},
	"sslrootcert":              {treatment: driver, variable: "PGSSLROOTCERT"},
	"sslsni":                   {treatment: driver, variable: "PGSSLSNI"},
	"requiressl":               {treatment: own, variable: "PGREQUIRESSL"},
	"sslcrl":                   {treatment: own, variable: "PGSSLCRL"},
	"sslcrldir":                {treatment: own, variable: "PGSSLCRLDIR"},
	"ssl_min_protocol_version": {treatment: own, variable: "PGSSLMINPROTOCOLVERSION"},
	"ssl_max_protocol_version": {treatment: own, variable: "PGSSLMAXPROTOCOLVERSION"},
	"requirepeer":              {treatment: own, variable: "PGREQUIREPEER"},
	"keepalives":               {treatment: own},
	"keepalives_idle":          {treatment: own},
	"keepalives_interval":      {treatment: own},
	"keepalives_count":         {treatment: own},

	"options":   {treatment: server, variable: "PGOPTIONS"},
	"timezone":  {treatment: server, variable: "PGTZ"},
	"datestyle": {treatment: server, variable: "PGDATESTYLE"},

	// The loader names its connections, and speaks UTF-8.
	"application_name":          {treatment: passedOver, variable: "PGAPPNAME"},
	"fallback_application_name": {treatment: passedOver},
	"client_encoding":           {treatment: passedOver, variable: "PGCLIENTENCODING"},
	// All of a job's connections must reach one server.
	"load_balance_hosts": {treatment: passedOver, variable: "PGLOADBALANCEHOSTS"},
	"tcp_user_timeout":   {treatment: passedOver},
	"sslcompression":     {treatment: passedOver, variable: "PGSSLCOMPRESSION"},
	"sslkeylogfile":      {treatment: passedOver},
	// A server that asks for GSSAPI is not logged on to, whatever these say.
	"krbsrvname":    {treatment: passedOver, variable: "PGKRBSRVNAME"},
	"krbspn":        {treatment: passedOver},
	"gsslib":        {treatment: passedOver, variable: "PGGSSLIB"},
	"gssdelegation": {treatment: passedOver, variable: "PGGSSDELEGATION"},
	// The checkpoint store's, whose URL serves any command.
	"lease": {treatment: passedOver},

	"gssencmode": {treatment: refused, variable: "PGGSSENCMODE", harmless: []string{"disable", "prefer"},
		why: "the loader has no GSSAPI encryption; set it to prefer, and use TLS with sslmode=verify-full"},
	"replication": {treatment: refused, harmless: []string{"0", "false", "off", "no"},
		why: "a replication connection cannot load; take it out"},
	"scram_client_key":    {treatment: refused, why: noSCRAMKey},
	"scram_server_key":    {treatment: refused, why: noSCRAMKey},
	"oauth_issuer":        {treatment: refused, why: noOAuth},
	"oauth_client_id":     {treatment: refused, why: noOAuth},
	"oauth_client_secret": {treatment: refused, why: noOAuth},
	"oauth_scope":         {treatment: refused, why: noOAuth},
}

// settings are connection parameters by libpq's names.
type settings map[string]string

// set takes the other spellings that libpq or the driver allow.
func (s settings) set(name, value string) {
	switch {
	case name == "database":
		name = "dbname"
	case strings.EqualFold(name, "timezone"), strings.EqualFold(name, "datestyle"):
		name = strings.ToLower(name)
	case name == "ssl" && value == "true", name == "requiressl" && value == "1":
		name, value = "sslmode", "require"
	case name == "requiressl":
		return
	}
	s[name] = value
}

func fromEnvironment() settings {
	s := settings{}
	for _, name := range slices.Sorted(maps.Keys(keys)) { // so sslmode wins over requiressl
		if value := os.Getenv(keys[name].variable); value != "" {
			s.set(name, value)
		}
	}
	return s
}

// named is a key as the user wrote it.
func (s settings) named(name string) string {
	if variable := keys[name].variable; os.Getenv(variable) == s[name] {
		return cmp.Or(variable, name)
	}
	return name
}

func (s settings) fault(name, format string, args ...any) error {
	return fmt.Errorf("%s: %w", s.named(name), fmt.Errorf(format, args...))
}

func (s settings) vet() error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if k := keys[name]; k.treatment == refused && s[name] != "" && !slices.Contains(k.harmless, s[name]) {
			return s.fault(name, "%s", k.why)
		}
	}
	if !slices.Contains([]string{"", "postgres", "direct"}, s["sslnegotiation"]) {
		return s.fault("sslnegotiation", "it must be postgres or direct")
	}
	return nil
}

// only returns the settings that get one treatment.
func (s settings) only(t treatment) settings {
	chosen := maps.Clone(s)
	maps.DeleteFunc(chosen, func(name, _ string) bool { return keys[name].treatment != t })
	return chosen
}
