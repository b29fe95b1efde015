package dml_test

import (
	"strings"
	"testing"
)

// ddl writes a job of one SQL step. Each group is its statements, separated by semicolons.
func (r *rig) ddl(groups ...string) *rig {
	quoted := make([]string, len(groups))
	for i, group := range groups {
		quoted[i] = "(" + quote(group) + ")"
	}
	r.Write("job.tpt", "DEFINE JOB j (APPLY "+strings.Join(quoted, ", ")+" TO OPERATOR ($DDL););")
	return r
}

func TestListedErrorRollsBackItsWholeGroup(t *testing.T) {
	r := newRig(t, keyed+"; CREATE TABLE child (k int REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
	p := r.ddl("INSERT INTO t VALUES (1); DELETE FROM nosuch; INSERT INTO t VALUES (2)",
		"INSERT INTO t VALUES (3); INSERT INTO child VALUES (9)", "INSERT INTO t VALUES (4)").run(0, "ErrorList='3807,23503'")
	p.Says("Rolled back all of group 1", "DELETE FROM nosuch", "Rolled back all of group 2")
	r.has("SELECT k FROM t", "4")
}

func TestSettingsOfARolledBackGroupDoNotCount(t *testing.T) {
	r := newRig(t, keyed)
	const note = "INSERT INTO t SELECT count(*), current_setting('work_mem') FROM t"
	groups := []string{"SET work_mem = '5MB'", "SET work_mem = '6MB'; DROP TABLE nosuch", note, "SELECT set_config('work_mem', '7MB', false)", note}
	r.ddl(append(groups, "SELECT 1 / 0")...).run(12, "ErrorList='3807'")
	r.ddl(append(groups, note)...).run(0, "ErrorList='3807'")
	r.ddl(groups[0], groups[1], "SELECT 1 / 0").run(12, "ErrorList='3807'")
	r.ddl(groups[0], groups[1], note).run(0, "ErrorList='3807'")
	r.has("SELECT v FROM t ORDER BY k", "5MB", "7MB", "7MB", "5MB")
}

func TestDropAndCreateInOneGroupIsWarnedOfAndTheAdviceWorks(t *testing.T) {
	r := newRig(t, "")
	r.ddl("DROP TABLE x; CREATE TABLE x (n int)")
	r.Run("check", "-f", "job.tpt", "-u", "ErrorList='3807'").Says("write IF EXISTS")
	r.run(0, "ErrorList='3807'").Says("Rolled back all of group 1")
	r.has("SELECT to_regclass('x')", "NULL")
	r.ddl("DROP TABLE x", "CREATE TABLE x (n int)", "DROP TABLE IF EXISTS y; CREATE TABLE y (n int)").run(0, "ErrorList='3807'")
	r.has("SELECT to_regclass('x'), to_regclass('y')", "x|y")
}

func TestErrorListHidesNoMistakeInTheSQL(t *testing.T) {
	r := newRig(t, keyed)
	const list = "ErrorList='3807,3706,3916,3526,42601'"
	for sql, code := range map[string]string{
		"INSERT INTO t VALUES (nosuch(1))":                       "42883",
		"CREATE TABLE u (a nosuch)":                              "42704",
		"ALTER TABLE t DROP COLUMN v, ADD w nosuch":              "42704",
		"DELETE FROM t WHERE x.k = 1":                            "42P01",
		"INSRT INTO t VALUES (1)":                                "42601",
		"DROP TABLE nosuch; INSRT INTO t VALUES (1)":             "42601",
		"UPDATE nosuch SET a = date; INSERT INTO t VALUES (1,)x": "42601",
	} {
		r.ddl(sql).run(12, list).Says(code)
	}
	r.ddl("DROP FUNCTION nosuch()", "DROP INDEX nosuch", "DROP INDEX nosuch ON t", "DROP TYPE nosuch", "DROP VIEW nosuch",
		"ALTER TABLE t DROP CONSTRAINT nosuch", "DELETE FROM nosuch; INSERT INTO t VALUES (1, 'a', 'too many')").run(0, "ErrorList='3807'")
}

const committing = keyed + `; CREATE PROCEDURE p(n int) LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO t VALUES (n, current_setting('TimeZone')); COMMIT; INSERT INTO t VALUES (n + 1, current_setting('work_mem')); END $$`

func TestStatementsThatNeedNoTransactionAroundThem(t *testing.T) {
	r := newRig(t, committing+"; CREATE TABLE pt (id int) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF pt DEFAULT; CREATE INDEX pi ON pt (id)")
	r.Write("job.tpt", `DEFINE JOB j (STEP a (SAVE n = 'SELECT 1' FROM OPERATOR ($SELECTOR););
	  STEP b (APPLY ('SET work_mem = ''5MB'''), ('CALL p(:n)'), ('REINDEX TABLE pt'), ('REINDEX INDEX pi'), ('CLUSTER pt USING pi'),
	    ('DO $$ BEGIN INSERT INTO t VALUES (3); COMMIT; END $$') TO OPERATOR ($DDL);););`)
	r.run(0, "TimeZoneSessInfo='Asia/Tokyo'").Says("outside a transaction")
	r.has("TABLE t ORDER BY 1", "1|Asia/Tokyo", "2|5MB", "3|NULL")
	r.ddl("DELETE FROM t; CALL p(5)").run(12).Says("2D000", "a group of its own")
	r.has("SELECT count(*) FROM t", "3")
	r.ddl("DELETE FROM t", "CALL p(5)").run(0)
	r.has("SELECT k FROM t ORDER BY 1", "5", "6")
}

func TestProcedureThatCommitsCanBeUndone(t *testing.T) {
	r := newRig(t, committing+"; INSERT INTO t VALUES (2)")
	r.Write("job.tpt", `DEFINE JOB j (STEP a (ON RESTART APPLY 'DELETE FROM t' TO OPERATOR ($DDL); APPLY 'CALL p(1)' TO OPERATOR ($DDL);););`)
	r.run(12).Says("23505")
	r.run(0)
	r.has("SELECT k FROM t ORDER BY 1", "1", "2")
}

func TestScriptsRoleEndsBeforeThePositionIsWritten(t *testing.T) {
	r := newRig(t, keyed)
	role := r.db.Name + "_role"
	r.db.Exec("CREATE ROLE " + role + "; ALTER TABLE t OWNER TO " + role)
	const note = "INSERT INTO t SELECT count(*), current_user FROM t"
	r.ddl("SET ROLE "+role, "VACUUM t", note, "RESET ROLE; SET SESSION AUTHORIZATION "+role, "VACUUM t", note).run(0)
	r.has("SELECT v FROM t", role, role)
}

func TestProcedureOfAKilledAttemptIsEndedBeforeItRunsAgain(t *testing.T) {
	r := newRig(t, gated+`; ALTER TABLE t DROP CONSTRAINT t_pkey;
	  CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN COMMIT; INSERT INTO t VALUES (1, 'a', 1); END $$`)
	release := r.hold(shutGate)
	p := r.ddl("CALL p()").start()
	r.until(p, blocked)
	first := r.db.Text("SELECT pid" + loaders + " AND wait_event_type = 'Lock'")
	p.Kill()
	p = r.start()
	r.until(p, blocked+" AND pid <> "+first)
	release()
	p.Exits(0)
	r.db.WaitFor(gone)
	r.has("SELECT count(*) FROM t", "1")
}
