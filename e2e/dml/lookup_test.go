package dml_test

import (
	"strings"
	"testing"
)

const dimension = keyed + "; INSERT INTO t VALUES (4, 'old'); CREATE TABLE dim AS SELECT 1 AS code, 'one' AS name"

func TestLookupThatMissesIsRejectedAndAFilterIsNot(t *testing.T) {
	t.Parallel()
	const (
		look   = "INSERT INTO t SELECT :k, name FROM dim WHERE code = :code"
		absent = "NOT EXISTS (SELECT FROM t WHERE t.k = :k)"
	)
	// Line 2 and line 3 have an unknown code, and line 4 has a key that is there.
	for name, c := range map[string]struct{ sql, rejects string }{
		"plain":              {look, "2|02000 3|02000 4|23505"},
		"on conflict":        {look + " ON CONFLICT DO NOTHING", "2|02000 3|02000"},
		"update where":       {look + " ON CONFLICT (k) DO UPDATE SET v = 'new' WHERE false", "2|02000 3|02000"},
		"not exists":         {look + " AND " + absent, "2|02000 3|02000"},
		"correlated":         {look + " AND NOT EXISTS (SELECT FROM t WHERE k = :k AND v <> name)", "2|02000 3|02000"},
		"not in":             {look + " AND :k + 0 * code NOT IN (SELECT k FROM t)", "2|02000 3|02000"},
		"outer join":         {"INSERT INTO t SELECT :k, name FROM dim LEFT JOIN t ON t.k = :k WHERE code = :code AND t.k IS NULL", "2|02000 3|02000"},
		"except":             {"INSERT INTO t SELECT :k + 0, name FROM dim WHERE code = :code EXCEPT SELECT k, 'one' FROM t", "2|02000 3|02000"},
		"own field":          {look + " AND (:k < 3 AND DATE '2026-01-01' < now())", "2|02000"},
		"own row":            {"INSERT INTO t SELECT s.k, name FROM (VALUES (:k::int, :code::int)) s (k, c) JOIN dim ON code = c WHERE s.k < 3", "2|02000"},
		"in a join":          {"INSERT INTO t SELECT :k, name FROM (SELECT 1) one JOIN dim ON code = :code AND :k < 4", "2|02000 3|02000"},
		"subquery":           {"INSERT INTO t SELECT :k, name FROM (SELECT name FROM dim WHERE code = :code AND " + absent + ") d", "2|02000 3|02000"},
		"with":               {"WITH d AS (SELECT name FROM dim WHERE code = :code) INSERT INTO t SELECT :k, name FROM d WHERE " + absent, "2|02000 3|02000"},
		"inner with":         {"INSERT INTO t (k, v) (WITH d AS (SELECT * FROM dim) SELECT :k::int, name FROM d WHERE code = :code AND " + absent + ")", "2|02000 3|02000"},
		"constants":          {"INSERT INTO t SELECT :k, name FROM (VALUES (1, 'one')) m (code, name) WHERE code = :code AND :k < 4", "2|02000 3|02000"},
		"returning":          {look + " AND " + absent + " RETURNING k", "2|02000 3|02000"},
		"Teradata's":         {"INS t SEL TOP 1 :k, name FROM dim WHERE code EQ :code AND :k NE 4", "2|02000 3|02000"},
		"and exists":         {look + " AND EXISTS (SELECT FROM dim WHERE code = :k)", "2|02000 3|02000 4|02000"},
		"and in":             {look + " AND :k IN (SELECT code FROM dim) AND :k <> 3", "2|02000 4|02000"},
		"any in a join":      {"INSERT INTO t SELECT :k, name FROM (SELECT 1) one JOIN dim ON code = :code AND :k = ANY (SELECT code FROM dim)", "2|02000 3|02000 4|02000"},
		"in constants":       {look + " AND :k IN (VALUES (1), (2))", "2|02000"},
		"no FROM":            {"INSERT INTO t SELECT :k, 'one' WHERE :code = 1 AND " + absent, ""},
		"only the record":    {"INSERT INTO t SELECT a, 'one' FROM (SELECT :k::int a) s WHERE a < 2", ""},
		"the record in WITH": {"INSERT INTO t WITH s AS (SELECT :k::int a) SELECT a, 'one' FROM s WHERE a < 2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, dimension)
			rejects := strings.Fields(c.rejects)
			got := r.job("k code", quote(c.sql), "1|1", "2|7", "3|7", "4|1").run(min(4*len(rejects), 4), "ErrorTable='t_et'").Summary()
			if got.Applied != 1 || int(got.Rejected) != len(rejects) {
				t.Fatalf("applied %d and rejected %d", got.Applied, got.Rejected)
			}
			if r.has("TABLE t ORDER BY 1", "1|one", "4|old"); len(rejects) > 0 {
				r.rejected(rejects...)
			}
		})
	}
}

func TestLookupThatMissesUndoesItsRecordUnlessIgnored(t *testing.T) {
	everyWay(t, dimension+"; CREATE TABLE seen (k int)", func(r *rig, way string) {
		const group = "('INSERT INTO seen VALUES (:k)', 'INSERT INTO t SELECT :k, name FROM dim WHERE code = :code')"
		r.job("k code", group, "1|1", "2|7").run(4, way, "ErrorTable='t_et'")
		r.has("SELECT error_message ~ 'IGNORE MISSING ROWS' FROM t_et", "t")
		r.job("k code", group+" IGNORE MISSING ROWS", "5|1", "6|7").run(0, way)
		r.has("SELECT k, t.v FROM seen LEFT JOIN t USING (k) ORDER BY 1", "1|one", "5|one", "6|NULL")
	})
}
