package dml_test

import (
	"slices"
	"strings"
	"testing"

	"loader/internal/pgtest"
)

// as makes a role with no rights, runs grants in which ROLE_ stands for it, and logs the loader on as it.
func (r *rig) as(options, grants string) {
	role := r.db.Name + "_role"
	r.db.Exec("REVOKE ALL ON DATABASE " + r.db.Name + " FROM PUBLIC; REVOKE ALL ON SCHEMA public FROM PUBLIC")
	r.db.Exec(strings.ReplaceAll("CREATE ROLE ROLE_ LOGIN "+options+"; GRANT CONNECT ON DATABASE "+r.db.Name+" TO ROLE_;"+grants, "ROLE_", role))
	r.Env = append(r.Env, "PGUSER="+role)
}

const ownSchema = "GRANT USAGE ON SCHEMA public TO ROLE_; CREATE SCHEMA etl; GRANT USAGE, CREATE ON SCHEMA etl TO ROLE_;"

func TestRoleWithOnlyTheDocumentedRights(t *testing.T) {
	everyWay(t, keyed+"; CREATE INDEX by_v ON t (v)", func(r *rig, way string) {
		r.as("", ownSchema+"GRANT INSERT ON t TO ROLE_")
		r.job("k v", insertKV, "1|a", "1|b", "x|c", "2|d").run(12, "Op='$LOAD',ErrorLimit=2")
		r.run(4, way)
		r.has("SELECT source_line, error_code FROM etl.t_et ORDER BY 1", "2|23505", "3|22P02")
		r.Run("rejects", "-t", "t").Exits(0).Says("duplicate key")
		r.job("k v", addOrInsert, "1|e", "3|f").run(12, way).Says("permission denied")
		r.db.Exec("GRANT SELECT, UPDATE ON t TO " + r.db.Name + "_role")
		r.run(0, way)
		r.has("SELECT k, v, to_regclass('by_v') FROM t ORDER BY 1", "1|ae|by_v", "2|d|by_v", "3|f|by_v")
	})
}

func TestRoleThatMayCreateNothingUsesTablesMadeForIt(t *testing.T) {
	r := newRig(t, keyed)
	r.as("", "GRANT USAGE ON SCHEMA public TO ROLE_; GRANT INSERT ON t TO ROLE_")
	r.job("k v", insertKV, "1|a", "x|b").run(8).Says("CREATE on some schema")
	r.run(4, "UserName='postgres'")
	r.db.Exec(`GRANT SELECT, INSERT, UPDATE, DELETE ON loader_owner, loader_restart_log, loader_staged, loader_reject_source, loader_canary,
	  loader_table, loader_history, t_et TO ` + r.db.Name + "_role")
	r.input("2|a", "y|b").run(4, "CommitMode='End'")
	r.has("SELECT count(*), (SELECT count(*) FROM t_et) FROM t", "2|2")
}

func TestConnectionLimitBelowMaxSessions(t *testing.T) {
	r := newRig(t, keyed)
	r.as("CONNECTION LIMIT 2", ownSchema+"GRANT ALL ON t TO ROLE_")
	r.job("k v", insertKV, numbers(1, 200, "%d|a")...).run(0, "Op='$STREAM',Pack=10,MaxSessions=6")
	r.has("SELECT count(*) FROM t", "200")
}

func TestRowSecurityRejectsTheRecordsThatItForbids(t *testing.T) {
	everyWay(t, keyed+"; INSERT INTO t VALUES (50, 'theirs'); ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY low ON t USING (k < 10)", func(r *rig, way string) {
		r.as("", ownSchema+"GRANT ALL ON t TO ROLE_")
		r.job("k v", addOrInsert, "1|a", "20|b", "50|c", "1|d").run(4, way)
		r.has("SELECT * FROM t ORDER BY 1", "1|ad", "50|theirs")
		r.has("SELECT source_line, error_code FROM etl.t_et ORDER BY 1", "2|42501", "3|42501")
	})
}

func TestGeneratedAndIdentityColumns(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED, note text DEFAULT 'none')")
	r.Write("a.csv", "n\n1\n2000000000\n")
	r.Run("load", "a.csv", "-t", "t").Exits(4)
	r.Write("b.csv", "id,n\n100,5\n100,6\n")
	r.Run("load", "b.csv", "-t", "t", "--upsert").Exits(0)
	r.has("SELECT id = 100, n, twice, note FROM t ORDER BY id", "f|1|2|none", "t|6|12|none")
	r.rejected("3|22003")
}

func TestPartitionedTable(t *testing.T) {
	everyWay(t, `CREATE TABLE t (k int, v text) PARTITION BY LIST (v); CREATE INDEX ON t (k);
	  CREATE TABLE ta PARTITION OF t FOR VALUES IN ('a'); CREATE TABLE tb PARTITION OF t FOR VALUES IN ('b'); CREATE UNIQUE INDEX ON tb (k)`, func(r *rig, way string) {
		r.job("k v", insertKV, "1|a", "2|b", "2|b", "3|z", "4|a").run(4, "Op='$LOAD'")
		r.rejected("3|23505", "4|23514")
		r.job("k v", "'UPDATE t SET v = :v WHERE k = :k'", "1|b", "2|a", "1|a", "4|b").run(0, way)
		r.has("SELECT tableoid::regclass, k FROM t ORDER BY k", "ta|1", "ta|2", "tb|4")
	})
}

func TestTriggersSeeEachRecordInOrder(t *testing.T) {
	everyWay(t, `CREATE TABLE t (k int, before bigint); CREATE TABLE elsewhere (k int);
	  CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	    IF NEW.k = 2 THEN RAISE 'no twos' USING ERRCODE = 'ZZ001'; END IF;
	    IF NEW.k = 3 THEN INSERT INTO elsewhere VALUES (3); RETURN NULL; END IF;
	    NEW.before := (SELECT count(*) FROM t); RETURN NEW; END $$;
	  CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`, func(r *rig, way string) {
		if got := r.job("k", "'INSERT INTO t VALUES (:k)'", numbers(1, 5, "%d")...).run(4, way).Summary(); got.Applied != 4 {
			r.t.Errorf("applied %d", got.Applied)
		}
		r.has("SELECT t.*, e.k FROM t, elsewhere e ORDER BY 1", "1|0|3", "4|1|3", "5|2|3")
		r.has("SELECT source_line, error_code, error_message FROM t_et", "2|ZZ001|no twos")
	})
}

func TestNamesThatNeedQuoting(t *testing.T) {
	const table = `"My ""S"" @1"."Order's $1 :x %s; $loader$"`
	r := newRig(t, `CREATE SCHEMA "My ""S"" @1"; CREATE TABLE `+table+` ("Key Ü" int PRIMARY KEY, "select" text CHECK ("select" <> 'bad'), "a""b:c" text, found text);
	  CREATE INDEX "by ""it""" ON `+table+` ("select")`)
	r.Write("a.csv", "Key Ü,select,\"a\"\"b:c\",found\n1,'); DROP TABLE x; --,$1,f\n1,b,c,f\n2,bad,c,f\n")
	r.Run("load", "a.csv", "-t", table).Exits(4)
	r.has("TABLE "+table, "1|'); DROP TABLE x; --|$1|f")
	r.Run("load", "a.csv", "-t", table, "--upsert").Exits(4)
	r.has("TABLE "+table, "1|b|c|f")
	r.Run("rejects", "-t", table).Exits(0).Says("check constraint")
}

// exercise takes a server through COPY, deferred indexes, sifting, work ahead, the loop, staging and a restart.
func exercise(r *rig, logon string) {
	r.db.Exec(keyed + "; CREATE INDEX by_v ON t (v)")
	r.job("k v", insertKV, append(numbers(1, 60, "%d|a"), "1|again", "x|a")...).run(12, logon, "Op='$LOAD',ErrorLimit=2")
	r.run(4, logon, "CommitMode='End'")
	r.job("k v", addOrInsert, slices.Concat(numbers(1, 70, "%d|b"), []string{"|null"}, numbers(61, 70, "%d|c"))...).run(4, logon, inTens)
	r.job("id s", quote("MERGE INTO t USING (VALUES (:id, :s)) s (a, b) ON k = a WHEN MATCHED THEN UPDATE SET v = b"), "1|m").run(0, logon)
	r.job("k", quote("DELETE FROM t WHERE k = TRIM(:k)"), "2", "2").run(4, logon)
	r.has("SELECT v, count(*), to_regclass('by_v') FROM t GROUP BY 1 ORDER BY 1", "ab|58|by_v", "bc|10|by_v", "m|1|by_v")
	r.rejected("2|02000", "61|23505", "62|22P02", "71|23502")
}

func TestTLSAndPassword(t *testing.T) {
	slow(t)
	t.Parallel()
	const password = "p@ss w'rd/%"
	server := pgtest.NewServer(t, pgtest.Options{TLS: true, Password: password})
	r := rigOn(t, server.NewDatabase(t), "")
	r.Env = append(r.Env, "PGSSLMODE=verify-full", "PGSSLROOTCERT="+server.CertFile, "PGPASSWORD=wrong", "SECRET="+password)
	exercise(r, "UserPassword='$env(SECRET)'")
	if p := r.run(12).Says("password authentication failed"); p.Summary().Restarts != 0 {
		t.Error("a wrong password was tried again")
	}
}

func TestPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	// Resetting the session after every transaction shows that none of it is relied on.
	exercise(rigOn(t, pgtest.NewDatabase(t).PgBouncer(map[string]string{"server_reset_query_always": "1"}), ""), "")
}

func TestPoolerThatTakesFewerClientsThanMaxSessions(t *testing.T) {
	t.Parallel()
	r := rigOn(t, pgtest.NewDatabase(t).PgBouncer(map[string]string{"max_client_conn": "2"}), keyed)
	r.job("k v", insertKV, numbers(1, 200, "%d|a")...).run(0, "Op='$STREAM',Pack=10,MaxSessions=6").Says("fewer than 6")
	r.has("SELECT count(*) FROM t", "200")
}

func TestLoneStatementLeavesAPoolersSessionAlone(t *testing.T) {
	t.Parallel()
	r := rigOn(t, pgtest.NewDatabase(t).PgBouncer(nil), "CREATE SCHEMA s; CREATE TABLE s.t (k int); CREATE TABLE t (k int)")
	r.Write("job.tpt", "DEFINE JOB j (APPLY 'CREATE INDEX CONCURRENTLY one ON ' || @Table || ' (k)' TO OPERATOR ($DDL););")
	r.run(12, "WorkingDatabase='s',Table='t'").Says("pooler")
	r.run(0, "Table='s.t'")
	r.has("SELECT schemaname FROM pg_indexes WHERE indexname = 'one'", "s")
}

func TestNewestPostgreSQL(t *testing.T) {
	slow(t)
	t.Parallel()
	server := pgtest.NewServer(t, pgtest.Options{BinDir: pgtest.NewestBinDir(t)})
	exercise(rigOn(t, server.NewDatabase(t), ""), "")
}
