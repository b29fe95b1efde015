package dml_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"loader/internal/loadertest"
	"loader/internal/pgtest"
)

func TestLogonsThatDifferInOneParameterAreTwoTargets(t *testing.T) {
	r := newRig(t, "CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t (k int PRIMARY KEY, v text); CREATE TABLE b.t (LIKE a.t INCLUDING ALL)")
	r.Write("job.tpt", `DEFINE JOB j (`+schemaOf("k v")+` STEP go (
	  APPLY $INSERT 't' TO OPERATOR ($STREAM ATTR (TdpId = 'postgres://?options=-csearch_path%3Da', Pack = 10)),
	  APPLY $INSERT 't' TO OPERATOR ($STREAM ATTR (TdpId = 'postgres://?search_path=b', Pack = 10))
	  SELECT * FROM OPERATOR ($FILE_READER(s) ATTR (FileName = 'in.txt'));););`)
	r.input(append(numbers(1, 300, "%d|a"), "x|bad")...)
	// Each kill finds one of the two held up, so that they stand at different records.
	for _, stop := range []struct {
		table string
		key   int
	}{{"a.t", 55}, {"b.t", 155}, {"a.t", 255}} {
		holder := r.db.Connect()
		_, err := holder.Exec(t.Context(), fmt.Sprintf("BEGIN; INSERT INTO %s VALUES (%d)", stop.table, stop.key))
		loadertest.Must(t, err)
		job := r.start()
		r.until(job, fmt.Sprintf("SELECT count(*) >= %d FROM %s", stop.key-5, stop.table))
		job.Kill()
		loadertest.Must(t, holder.Close(t.Context()))
	}
	r.run(4)
	r.has("SELECT count(*), sum(k) FROM a.t UNION ALL SELECT count(*), sum(k) FROM b.t", "300|45150", "300|45150")
	r.has("SELECT source_line FROM a.t_et UNION ALL SELECT source_line FROM b.t_et", "301", "301")
	r.has("SELECT count(*) FROM pg_tables WHERE tablename = 'loader_owner'", "1")
}

func TestATargetThatGoesBackToItsStartLeavesAnotherLogonsRejects(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (k int, v text); CREATE TABLE strict (k int, v text CHECK (v = 'never'))")
	r.Write("job.tpt", `DEFINE JOB j (`+schemaOf("k v")+` STEP go (
	  APPLY $INSERT 't' TO OPERATOR ($STREAM ATTR (ErrorTable = 'bad', Pack = 2)),
	  APPLY $INSERT 'strict' TO OPERATOR ($STREAM ATTR (ErrorTable = 'bad', TdpId = 'postgres://?options=-cwork_mem%3D5MB'))
	  SELECT * FROM OPERATOR ($FILE_READER(s) ATTR (FileName = 'in.txt'));););`)
	r.input("1|a", "x|bad", "3|a")
	r.run(12).Says("every record so far was rejected")
	r.db.Exec("ALTER TABLE strict DROP CONSTRAINT strict_v_check")
	r.run(4)
	r.has("SELECT source_line FROM bad", "2", "2")
}

// both loads a record, with the journal in files and then in the database.
func (r *rig) both(exit int, says string, env ...string) {
	r.t.Helper()
	site := *r.Site
	site.Env = slices.Concat(r.Env, env)
	site.Write("job.tpt", "DEFINE JOB j (APPLY 'SELECT 1' TO OPERATOR ($DDL););")
	for _, store := range []string{"", "postgres://"} {
		site.Run("run", "-f", "job.tpt", "--store", store).Exits(exit).Says(says)
	}
}

func TestLibpqSettingsHoldForOperatorsAndStore(t *testing.T) {
	t.Parallel()
	server := pgtest.NewServer(t, pgtest.Options{TLS: true, Password: "secret"})
	r := rigOn(t, server.NewDatabase(t), "CREATE ROLE pw LOGIN SUPERUSER PASSWORD 'a:b'")
	r.db.Exec("CREATE DATABASE pw")
	r.Env = append(r.Env, "HOME="+r.Dir, "PGSSLROOTCERT="+server.CertFile)

	r.Write("clear.crl", server.RevocationList(t, false))
	r.Write("revoked.crl", server.RevocationList(t, true))
	for _, mode := range []string{"require", "verify-ca", "verify-full"} {
		r.both(0, "", "PGSSLMODE="+mode, "PGSSLCRL=clear.crl")
		r.both(12, "PGSSLCRL: the certificate of CN=localhost is revoked", "PGSSLMODE="+mode, "PGSSLCRL=revoked.crl")
	}
	r.both(8, "PGSSLCRL: open absent.crl", "PGSSLCRL=absent.crl")
	r.both(8, "PGGSSENCMODE", "PGGSSENCMODE=require")

	r.both(0, "", "PGHOST="+r.Dir, "PGHOSTADDR=127.0.0.1")
	r.both(12, "not other.invalid", "PGHOST=other.invalid", "PGHOSTADDR=127.0.0.1", "PGSSLMODE=verify-full")

	r.Write(".pg_service.conf", "[s]\nhost=localhost\nhostaddr=127.0.0.1\nkeepalives_idle=30\ngssencmode=disable\nsslcrl=clear.crl\n")
	r.both(0, "", "PGSERVICE=s", "PGSSLCRL=revoked.crl")

	r.Write(".pgpass", fmt.Sprintf("127.0.0.1:%d:pw:pw:a\\:b\n", server.Port))
	asPW := []string{"PGPASSWORD=", "PGDATABASE=", "PGUSER=pw", "PGHOST=" + r.Dir + ",127.0.0.1"}
	r.both(0, "", asPW...)
	loadertest.Must(t, os.Chmod(r.Path(".pgpass"), 0o644))
	r.both(12, fmt.Sprintf("at 127.0.0.1:%d as pw: password authentication failed", server.Port), asPW...)
	r.both(12, "chmod 600", asPW...)
}

func TestTenacityHoldsBehindAPoolerWhoseServerIsAway(t *testing.T) {
	t.Parallel()
	server := pgtest.NewServer(t, pgtest.Options{})
	r := rigOn(t, server.NewDatabase(t).PgBouncer(map[string]string{"server_login_retry": "1", "query_wait_timeout": "0.2", "client_login_timeout": "0.5"}), keyed)
	r.job("k v", insertKV, numbers(1, 100, "%d|a")...)
	r.hold("INSERT INTO t VALUES (55)")
	job := r.Start("run", "-f", "job.tpt", "-u", "Op='$STREAM',Pack=10,TenacityHours=1", "--restarts", "2")
	r.until(job, "SELECT count(*) = 50 FROM t")
	server.Shutdown()
	job.Await("it had failed more often than it may restart", func() bool { return strings.Count(job.Output(), "Waiting for the server") >= 3 })
	loadertest.Must(t, server.Restart())
	job.Exits(0)
	r.has("SELECT count(*) FROM t", "100")

	// What no waiting cures is not waited for.
	r.Run("run", "-f", "job.tpt", "-u", "TenacityHours=1,UserName=nobody", "--restarts", "1").Exits(12)
	r.Run("run", "-f", "job.tpt", "-u", "TenacityHours=1,Database=nosuch", "--restarts", "1").Exits(12)
}

func TestFailedLogonDoesNotBlameTLSThatWasOnlyPreferred(t *testing.T) {
	r := newRig(t, keyed)
	r.Env = append(r.Env, "PGSSLMODE=prefer", "PGTARGETSESSIONATTRS=standby")
	if said := r.ddl("SELECT 1").run(12).Says("standby").Output(); strings.Contains(said, "tls error") {
		t.Error(said)
	}
}
