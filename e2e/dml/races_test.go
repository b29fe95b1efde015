package dml_test

import (
	"fmt"
	"testing"
)

func TestUpsertThatRacesOtherWritersStillUpserts(t *testing.T) {
	t.Parallel()
	const trigger = `; CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
	  CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`
	for name, c := range map[string]struct{ ddl, apply, want string }{
		"a set":               {keyed, addOrInsert, "theirs+"},
		"a set, ignoring":     {keyed, addOrInsert + " IGNORE DUPLICATE ROWS", "theirs+"},
		"row by row":          {keyed + trigger, addOrInsert, "theirs+"},
		"row by row ignoring": {keyed + trigger, addOrInsert + " IGNORE DUPLICATE ROWS", "theirs+"},
		"two keys":            {"CREATE TABLE t (k int, v text); CREATE UNIQUE INDEX ON t ((-k)); ALTER TABLE t ADD PRIMARY KEY (k), ADD UNIQUE (v, k)", addOrInsert, "theirs+"},
		"ELSE INSERT":         {keyed, "'UPDATE t SET v = v || :v WHERE k = :k ELSE INSERT INTO t VALUES (:k, :v)'", "theirs+"},
		"NOT EXISTS":          {keyed, "'INSERT INTO t SELECT :k, :v WHERE NOT EXISTS (SELECT FROM t WHERE k = :k)'", "theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.ddl)
			var writers []func()
			for k := 2; k <= 5; k++ {
				writers = append(writers, r.hold(fmt.Sprintf("SET application_name = 'writer %d'; INSERT INTO t VALUES (%[1]d, 'theirs')", k)))
			}
			p := r.job("k v", c.apply, numbers(1, 5, "%d|+")...).start()
			for i, commit := range writers {
				r.until(p, fmt.Sprintf("SELECT count(*) > 0%s AND (SELECT pid FROM pg_stat_activity WHERE datname = current_database() "+
					"AND application_name = 'writer %d') = ANY (pg_blocking_pids(pid))", loaders, i+2))
				commit()
			}
			p.Exits(0)
			r.has("SELECT v, count(*) FROM t GROUP BY 1 ORDER BY 2", "+|1", c.want+"|4")
		})
	}
}

func TestUpsertThatBreaksAnotherKeyIsStillADuplicate(t *testing.T) {
	everyWay(t, keyed+"; CREATE UNIQUE INDEX ON t (v)", func(r *rig, way string) {
		r.job("k v", "$UPSERT 't'", "1|a", "2|a", "3|c").run(4, way)
		r.rejected("2|23505")
		if got := r.job("k v", addOrInsert+" IGNORE DUPLICATE ROWS", "4|a", "5|e").run(0, way).Summary(); got.Filtered != 1 {
			r.t.Errorf("filtered %d", got.Filtered)
		}
		r.has("SELECT k FROM t ORDER BY 1", "1", "3", "5")
	})
}
