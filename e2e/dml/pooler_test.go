package dml_test

import (
	"strings"
	"testing"

	"loader/internal/pgtest"
)

const (
	meddling = keyed + `; CREATE FUNCTION meddle() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
	    SET statement_timeout = 4321; PERFORM set_config('app.' || 'tenant', 'acme', false); RETURN 1; END $$;
	  CREATE FUNCTION on_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM meddle(); RETURN NEW; END $$;
	  CREATE TABLE watched (k int, v text); CREATE TRIGGER g BEFORE INSERT ON watched FOR EACH ROW EXECUTE FUNCTION on_row();
	  CREATE PROCEDURE p(n int) LANGUAGE plpgsql AS $$ BEGIN PERFORM meddle(); COMMIT; PERFORM 1 / n; END $$`
	sessionNow = `SELECT pg_backend_pid(), session_user, current_user, coalesce(current_setting('app.tenant', true), ''), current_setting('app.pool', true),
	  (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
	  (SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings WHERE source = 'session' AND name <> 'application_name')`
)

// pooledRig has one backend, which all clients share. ROLE_ stands for a role that may do anything.
func pooledRig(t *testing.T, ddl string) (r *rig, role string) {
	t.Parallel()
	db := pgtest.NewDatabase(t)
	role = db.Name + "_role"
	db.Exec("CREATE ROLE " + role + " SUPERUSER;" + ddl)
	return rigOn(t, db.PgBouncer(map[string]string{"default_pool_size": "1"}), ""), role
}

func TestNothingThatAJobSetsReachesAPoolersOtherClients(t *testing.T) {
	t.Parallel()
	sql := func(groups ...string) string {
		for i := range groups {
			groups[i] = quote(groups[i])
		}
		return "APPLY " + strings.Join(groups, ", ") + " TO OPERATOR ($DDL ATTR (ErrorList = '22012', LockTimeout = 9))"
	}
	const file = " SELECT * FROM OPERATOR ($FILE_READER(s) ATTR (FileName = 'in.txt'))"
	for name, step := range map[string]string{
		"SET":           sql("SET statement_timeout = 1234; SET app.tenant = 'x'; SET search_path = ''; SET TIME ZONE 'Asia/Tokyo'", "SELECT 1"),
		"RESET":         sql("RESET work_mem; RESET app.pool", "RESET ALL"),
		"role":          sql("SET ROLE ROLE_", "SELECT 1"),
		"authorization": sql("SET SESSION AUTHORIZATION ROLE_", "SELECT 1"),
		"function":      sql("SELECT meddle(), set_config('role', 'ROLE_', false)"),
		"lone":          sql("SET ROLE ROLE_; SET maintenance_work_mem = '9MB'", "VACUUM t", "CALL p(1)"),
		"lone failure":  sql("SET ROLE ROLE_", "CALL p(0)"),
		"SAVE":          "SAVE n = 'SET work_mem = ''9MB''; SET ROLE ROLE_; SELECT meddle()' FROM OPERATOR ($SELECTOR)",
		"trigger":       "APPLY $INSERT 'watched' TO OPERATOR ($UPDATE)" + file,
		"whole":         "APPLY 'INSERT INTO t VALUES (:k, meddle())' TO OPERATOR ($INSERTER)" + file,
	} {
		t.Run(name, func(t *testing.T) {
			r, role := pooledRig(t, meddling+"; CREATE FUNCTION pool() RETURNS text LANGUAGE sql AS $$ SELECT current_setting('app.pool') $$")
			// These stand for what the pooler's connect_query sets, which must stay too.
			r.db.Exec("CREATE ROLE " + role + "2 SUPERUSER; SET ROLE " + role + "2; SET work_mem = '3MB'; SET app.pool = 'one'")
			before := r.db.Text(sessionNow)
			r.Write("job.tpt", "DEFINE JOB j ("+schemaOf("k v")+"STEP a ("+strings.ReplaceAll(step, "ROLE_", role)+";););")
			r.input("1|a").run(0)
			r.has(sessionNow, before)
		})
	}
}

func TestExportsSettingsReachNoOtherClient(t *testing.T) {
	r, role := pooledRig(t, meddling)
	r.Write("job.tpt", `DEFINE JOB j (APPLY TO OPERATOR ($FILE_WRITER ATTR (FileName = 'out.txt')) SELECT * FROM OPERATOR ($EXPORT ATTR (SelectStmt =
	  'SET work_mem = ''9MB''; SET ROLE `+role+`; SELECT meddle(), current_setting(''work_mem'')')););`)
	r.run(0)
	if got := r.Read("out.txt"); got != "1|9MB\n" {
		t.Errorf("exported %q", got)
	}
	r.has("SELECT current_user, current_setting('work_mem'), current_setting('statement_timeout')", "postgres|4MB|0")
}

func TestPlainRoleBehindAPoolerLeavesAloneWhatItMayNotSet(t *testing.T) {
	t.Parallel()
	db := pgtest.NewDatabase(t)
	role := db.Name + "_role"
	db.Exec(meddling + "; CREATE ROLE " + role + " LOGIN; GRANT ALL ON SCHEMA public TO " + role + "; GRANT ALL ON watched TO " + role + `;
	  CREATE FUNCTION peek() RETURNS text LANGUAGE sql AS $$ SELECT current_setting('plpgsql.variable_conflict') $$`)
	r := rigOn(t, db.PgBouncer(map[string]string{"default_pool_size": "1", "auth_user": "postgres"}), "")
	r.Env = append(r.Env, "PGUSER="+role)
	r.job("k v", "$INSERT 'watched'", "1|a", "2|b").run(0, "CommitMode='Row'")
	r.ddl("INSERT INTO watched SELECT 3, current_user || current_setting('statement_timeout')").run(0)
	r.has("SELECT v FROM watched WHERE k = 3", role+"0")
}

func TestSettingsHoldWithinAStepBehindAPooler(t *testing.T) {
	r, role := pooledRig(t, committing+`; CREATE FUNCTION enter() RETURNS text LANGUAGE sql
	  AS $$ SELECT set_config('app.tenant', 'é', false) || set_config('statement_timeout', '54321', false) $$`)
	r.ddl("SET work_mem = '5MB'; SET ROLE "+role, "SELECT enter()", "CALL p(1)",
		"INSERT INTO t VALUES (3, concat_ws(' ', current_user, current_setting('app.tenant'), current_setting('statement_timeout')))").run(0)
	r.has("SELECT v FROM t WHERE k > 1 ORDER BY k", "5MB", role+" é 54321ms")
}
