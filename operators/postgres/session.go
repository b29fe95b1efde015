package postgres

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/jackc/pgx/v5/pgconn"
)

// Behind a pooler the backend goes to a stranger as soon as a transaction ends,
// and any function or trigger may have changed its settings for good. So a
// transaction notes the session's settings as it begins, and puts them back in
// the same message as its COMMIT, before the pooler lets the backend go. A
// rollback undoes them by itself.

// session is what a connection to a pooler keeps in place of a session of its own.
type session struct {
	// sealed means that its transactions run none of the user's code.
	sealed bool
	// keeps means that what one transaction sets holds in the next, by way of kept.
	keeps bool
	kept  map[string]string
	// script is the SQL that it will run. With the catalog it gives custom, the
	// settings such as app.tenant, which the server does not list.
	script string
	custom []string
	// found is the backend as the open transaction found it, or nil if that is not guarded.
	found *sessionState
}

type sessionState struct {
	User, Role string
	Settings   map[string]string
}

const customSettingsSQL = `
SELECT coalesce(json_agg(DISTINCT lower(found[1])), '[]') FROM (SELECT $1::text
    UNION ALL SELECT prosrc FROM pg_proc WHERE oid >= 16384
    UNION ALL SELECT pg_get_expr(tree, rel) FROM (SELECT adbin, adrelid FROM pg_attrdef
        UNION ALL SELECT polqual, polrelid FROM pg_policy UNION ALL SELECT polwithcheck, polrelid FROM pg_policy) trees (tree, rel)
      WHERE tree::text ~ ':funcid (2077|3294) ' -- current_setting
  ) code (text), regexp_matches(text, '(?:(?:current_setting|set_config)\s*\(\s*''+|\mset\s+(?:session\s+)?)(\w+(?:\.\w+)+)', 'gi') found`

const sessionStateSQL = `
SELECT pg_catalog.json_build_object('User', session_user, 'Role', pg_catalog.current_setting('role'), 'Settings', (
  SELECT pg_catalog.json_object_agg(name, setting) FROM (
    SELECT name, setting FROM pg_catalog.pg_settings WHERE source = 'session'
      AND name NOT IN ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')
    UNION ALL SELECT name, pg_catalog.current_setting(name, true) FROM pg_catalog.json_array_elements_text($1) name) settings
  WHERE setting <> '' OR setting = '' AND name NOT LIKE '%.%'))`

func (c *conn) sessionState() query { return q(sessionStateSQL, c.json(c.session.custom)) }

// findCustomSettings leaves out those of extensions that the role may not even read.
func (c *conn) findCustomSettings(ctx context.Context) error {
	var names []string
	if err := c.scan(ctx, &names, q(customSettingsSQL, c.storable(c.session.script))); err != nil {
		return err
	}
	c.session.custom = []string{}
	for _, name := range names {
		if err := c.exec(ctx, q("SELECT current_setting($1, true) IS NULL", name)); err == nil {
			c.session.custom = append(c.session.custom, name)
		} else if sqlState(err) != codeNoPrivilege {
			return err
		}
	}
	return nil
}

// setSession sends bytes, since the client's encoding may be among what was reset.
func setSession(values map[string]string) query {
	text, _ := json.Marshal(maps.Collect(maps.All(values))) // strings, and never null
	set := query{sql: "SELECT pg_catalog.set_config(key, value, false) FROM pg_catalog.json_each_text(pg_catalog.convert_from($1, 'UTF8')::json) " +
		"WHERE pg_catalog.current_setting(key, true) IS DISTINCT FROM value"}
	set.bind(text, 0, binaryFormat)
	return set
}

// guardSession returns the queries that follow BEGIN. The first gives the session's state.
func (c *conn) guardSession(ctx context.Context) ([]query, error) {
	s := &c.session
	if s.found = nil; !c.pooled || s.sealed {
		return nil, nil
	}
	if s.custom == nil {
		if err := c.findCustomSettings(ctx); err != nil {
			return nil, err
		}
	}
	if len(s.kept) == 0 {
		return []query{c.sessionState()}, nil
	}
	return []query{c.sessionState(), setSession(s.kept)}, nil
}

// foundSetting is nil if the session had not set it.
func (c *conn) foundSetting(name string) *string {
	if value, set := c.session.found.Settings[name]; set {
		return &value
	}
	return nil
}

// ownRole returns the queries that take back a SET ROLE or SET SESSION AUTHORIZATION.
func (c *conn) ownRole() []query {
	found := c.session.found
	if found == nil {
		return []query{q("RESET SESSION AUTHORIZATION"), q("RESET ROLE")}
	}
	// The pooler itself may have set a role, which RESET would take away.
	return []query{setSession(map[string]string{"session_authorization": found.User}), setSession(map[string]string{"role": found.Role})}
}

// restoreSession returns the queries that follow COMMIT. The role goes first
// and comes back last, since it may lack the right to some of the settings.
func (c *conn) restoreSession() []query {
	own, state := c.ownRole(), q("SELECT")
	if c.session.keeps {
		state = c.sessionState()
	}
	return []query{own[0], q("SET ROLE NONE"), state, q("RESET ALL"), setSession(c.session.found.Settings), own[1]}
}

// keepSession takes the results of restoreSession.
func (c *conn) keepSession(results []*pgconn.Result) error {
	s := &c.session
	if !s.keeps {
		return nil
	}
	var now sessionState
	if err := json.Unmarshal(results[2].Rows[0][0], &now); err != nil {
		return err
	}
	maps.DeleteFunc(now.Settings, func(name, value string) bool {
		before, was := s.found.Settings[name]
		return was && before == value
	})
	s.kept = now.Settings
	return nil
}
