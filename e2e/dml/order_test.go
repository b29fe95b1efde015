package dml_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"loader/internal/pgtest"
)

const (
	keyed       = "CREATE TABLE t (k int PRIMARY KEY, v text)"
	insertKV    = "'INSERT INTO t VALUES (:k, :v)'"
	addOrInsert = "('UPDATE t SET v = v || :v WHERE k = :k', " + insertKV + ") INSERT FOR MISSING UPDATE ROWS"
	inTens      = "Op='$STREAM',Pack=10,MaxSessions=3"
)

// gated is a table whose rows with a gate wait for as long as that is shut.
// A foreign key does that without making the table go row by row.
const (
	gated    = "CREATE TABLE gate (id int PRIMARY KEY); INSERT INTO gate VALUES (1); CREATE TABLE t (k int PRIMARY KEY, v text, gate int REFERENCES gate)"
	shutGate = "SELECT FROM gate FOR UPDATE"
	insertG  = "'INSERT INTO t VALUES (:k, :v, :gate)'"
)

func TestFirstOfTwoDuplicatesStaysWhenTheLaterBlockGetsThereFirst(t *testing.T) {
	r := newRig(t, keyed)
	r.job("k v", insertKV, slices.Concat(numbers(1, 10, "%d|first"), numbers(10, 29, "%d|later"))...)
	// This holds the first block at its first key.
	release := r.hold("INSERT INTO t VALUES (1, 'held'); DELETE FROM t")
	p := r.start(inTens)
	r.until(p, blocked)
	// Work ahead leaves dead rows behind when it gives way to the stalled block.
	r.db.Exec("CREATE EXTENSION pageinspect")
	r.until(p, "SELECT count(*) > 10 FROM heap_page_items(get_raw_page('t', 0))")
	r.has("SELECT count(*) FROM t", "0")
	release()
	p.Exits(4)
	r.has("SELECT count(*), min(v) FILTER (WHERE k = 10) FROM t", "29|first")
	r.rejected("11|23505")
}

func TestDuplicatesBetweenAllNeighbouringBlocks(t *testing.T) {
	r := newRig(t, keyed)
	var records []string
	for block := range 12 {
		records = append(append(records, numbers(block*9, block*9, "%d|second")...), numbers(block*9+1, block*9+9, "%d|first")...)
	}
	// A lock timeout that only the job's own work ahead causes must not fail it.
	r.job("k v", insertKV, records...).run(4, inTens, "LockTimeout=1")
	r.has("SELECT k FROM t WHERE v <> 'first'", "0")
	r.has("SELECT count(*), count(*) FILTER (WHERE source_line % 10 = 1) FROM t_et", "11|11")
}

func TestDuplicatesAreSiftedASetAtATime(t *testing.T) {
	r := newRig(t, keyed)
	r.job("k v", insertKV, slices.Concat(numbers(1, 300, "%d|first"), numbers(201, 400, "%d|later"))...).run(4)
	// Row by row, each would have a subtransaction of its own.
	r.has("SELECT count(*), count(*) FILTER (WHERE v = 'first'), count(DISTINCT xmin::text) FROM t", "400|300|1")
	r.has("SELECT min(source_line), max(source_line), count(*), min(error_column) FROM t_et", "301|400|100|k")
}

func TestHotKeysCollapseAndKeepTheLastValue(t *testing.T) {
	r := newRig(t, keyed+"; CREATE EXTENSION pageinspect")
	summary := r.job("k v", "$UPSERT 't'", numbers(1, 500, "1|v%d")...).run(0).Summary()
	r.has("SELECT k, v, (SELECT count(*) FROM heap_page_items(get_raw_page('t', 0))) FROM t", "1|v500|2")
	if summary.Applied != 500 || summary.Steps[0].Inserted != 1 || summary.Steps[0].Updated != 499 {
		t.Errorf("counts: %+v", summary.Steps[0].Counts)
	}
}

func TestCreateIndexInMidLoadDoesNotHangTheJob(t *testing.T) {
	r := newRig(t, gated)
	r.job("k v gate", insertG, slices.Concat(numbers(1, 9, "%d|a|"), []string{"10|a|1"}, numbers(11, 90, "%d|a|"))...)
	release := r.hold(shutGate)
	p := r.start(inTens)
	r.until(p, blocked)
	built, conn := make(chan error), r.db.Connect()
	go func() {
		_, err := conn.Exec(context.Background(), "CREATE INDEX ON t (v)")
		built <- err
	}()
	r.until(p, "SELECT count(*) = 1 FROM pg_locks WHERE relation = 't'::regclass AND mode = 'ShareLock' AND NOT granted")
	release()
	if err := <-built; err != nil {
		t.Fatal(err)
	}
	p.Exits(0)
	r.has("SELECT count(*) FROM t", "90")
}

func TestPoolerWithFewerConnectionsThanSessions(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, size := range []string{"1", "2"} {
		t.Run(size, func(t *testing.T) {
			t.Parallel()
			r := rigOn(t, pgtest.NewDatabase(t).PgBouncer(map[string]string{"default_pool_size": size}), keyed)
			r.job("k v", addOrInsert, slices.Concat(numbers(1, 60, "%d|a"), []string{"x|bad"}, numbers(1, 60, "%d|b"))...)
			r.run(4, "Op='$STREAM',Pack=10,MaxSessions=4")
			r.has("SELECT v, count(*) FROM t GROUP BY 1", "ab|60")
			r.rejected("61|22P02")
		})
	}
}

func TestDeadlockWithAnotherSessionIsRetriedAndRejectsNothing(t *testing.T) {
	slow(t)
	r := newRig(t, keyed+"; INSERT INTO t VALUES (1, ''), (2, '')")
	r.job("k v", addOrInsert, "1|a", "2|a")
	other := r.db.Connect()
	exec := func(sql string) {
		if _, err := other.Exec(context.Background(), sql); err != nil {
			t.Fatal(err)
		}
	}
	// The loader's backend is the one to look for the deadlock, once both wait.
	r.db.Exec("ALTER DATABASE " + r.db.Name + " SET deadlock_timeout = '3s'")
	exec("SET deadlock_timeout = '1h'; BEGIN; UPDATE t SET v = v || 'o' WHERE k = 2")
	p := r.start()
	r.until(p, blocked)
	exec("SET LOCAL lock_timeout = '20s'; UPDATE t SET v = v || 'o' WHERE k = 1; COMMIT")
	p.Exits(0)
	r.has("SELECT v FROM t", "oa", "oa")
}

func TestBadValueForASkippedInsertStillRejectsALaterStatement(t *testing.T) {
	everyWay(t, "CREATE TABLE t (k int PRIMARY KEY, n int, day date); INSERT INTO t VALUES (1, 0); CREATE TABLE log (day date)", func(r *rig, way string) {
		r.job("k day", `('UPDATE t SET n = n + 1 WHERE k = :k', 'INSERT INTO t VALUES (:k, 1, :day)') INSERT FOR MISSING UPDATE ROWS,
		  ('INSERT INTO log VALUES (:day)')`, "1|2026-01-02", "1|never").run(4, way)
		r.has("SELECT n, log.day FROM t, log", "1|2026-01-02")
		r.rejected("2|22007")
	})
}

func TestValueThatOnlyTheServerReadsIsCheckedThoughNoRowMatches(t *testing.T) {
	everyWay(t, "CREATE TABLE t (k int PRIMARY KEY, ip inet); INSERT INTO t VALUES (1)", func(r *rig, way string) {
		r.job("k ip", "'UPDATE t SET ip = :ip WHERE k = :k' IGNORE MISSING ROWS", "1|10.0.0.1", "2|nonsense", "3|10.0.0.3").run(4, way)
		r.rejected("2|22P02")
	})
}

func TestFailingExpressionMeansTheSameAnywhereInABlock(t *testing.T) {
	everyWay(t, "CREATE TABLE t (k int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)", func(r *rig, way string) {
		records := slices.Concat([]string{"1|2"}, numbers(2, 9, "%d|0"), []string{"1|0"})
		r.job("k n", "'UPDATE t SET n = 10 / :n WHERE k = :k' IGNORE MISSING ROWS", records...).run(4, way)
		r.rejected("10|22012")
	})
}

func TestCastFieldKeepsItsCastAsKeyAndAsValue(t *testing.T) {
	everyWay(t, "CREATE TABLE t (k text PRIMARY KEY, v text, at timestamp)", func(r *rig, way string) {
		r.job("k v at", `('UPDATE t SET v = v || :v WHERE k = CAST(CAST(:k AS INTEGER) AS TEXT)',
		  'INSERT INTO t VALUES (CAST(:k AS INTEGER), CAST(:v AS INTEGER), CAST(:at AS DATE))') INSERT FOR MISSING UPDATE ROWS`,
			"007|01|2026-01-02 10:00", "7|02|", "07|03|").run(0, way)
		r.has("SELECT * FROM t", "7|10203|2026-01-02 00:00:00")
		r.job("k", "'INSERT INTO t (k) VALUES (CAST(:k AS INTEGER))'", "08", "8", "x").run(4, way)
		r.rejected("2|23505", "3|22P02")
	})
}

func TestRecordsThatReferToEachOtherNeedTheirOrder(t *testing.T) {
	everyWay(t, "CREATE TABLE t (k int PRIMARY KEY, parent int REFERENCES t DEFERRABLE INITIALLY DEFERRED)", func(r *rig, way string) {
		r.job("k parent", "$INSERT 't'", "1|", "2|3", "3|1", "4|4", "5|9").run(4, way)
		if way == ways["End"] { // which checks the key at its one commit
			r.rejected("5|23503")
		} else {
			r.rejected("2|23503", "5|23503")
		}
	})
}

func TestMarkAndIgnore(t *testing.T) {
	const apply = `CASE WHEN op = 'I' THEN 'INSERT INTO t VALUES (:k, :v)' ? DUPLICATE ROWS
	  WHEN op = 'U' THEN 'UPDATE t SET k = 1 WHERE v = :v' ? MISSING UPDATE ROWS ? DUPLICATE UPDATE ROWS
	  WHEN op = 'D' THEN 'DELETE FROM t WHERE v = :v' ? MISSING DELETE ROWS ? EXTRA DELETE ROWS END`
	records := []string{"I|1|a", "I|1|b", "I|2|b", "U||z", "U||b", "D||z", "I|3|b", "D||b", "X||x"}
	everyWay(t, keyed, func(r *rig, way string) {
		r.job("op k v", strings.ReplaceAll(apply, "?", "MARK"), records...).run(4, way)
		r.rejected("2|23505", "4|02000", "5|23505", "6|02000", "8|21000")
		r.has("SELECT k FROM t ORDER BY 1", "1", "2", "3")
		r.db.Exec("TRUNCATE t")
		if got := r.job("op k v", strings.ReplaceAll(apply, "?", "IGNORE"), records...).run(0, way).Summary(); got.Applied != 4 || got.Filtered != 5 {
			r.t.Errorf("applied %d and filtered %d", got.Applied, got.Filtered)
		}
		r.has("SELECT k FROM t", "1")
	})
}

// Runs of new keys make the loader look keys up before it updates, so the old ones among them take another path.
func TestAnUpsertAmongMostlyNewKeys(t *testing.T) {
	const ddl = "CREATE TABLE t (k int PRIMARY KEY, v int); INSERT INTO t SELECT g, 1000 FROM generate_series(10, 600, 10) g"
	const upsert = "('UPDATE t SET v = v + :v WHERE k = :k AND v > 0;', 'INSERT INTO t VALUES (:k, :v);') INSERT FOR MISSING UPDATE ROWS"
	r := newRig(t, ddl+"; UPDATE t SET v = 0 WHERE k = 500")
	r.job("k v", upsert, append(numbers(1, 600, "%d|1"), numbers(591, 700, "%d|2")...)...).run(4, "Op='$STREAM',Pack=100,MaxSessions=3")
	r.has("SELECT v, count(*) FROM t GROUP BY 1 ORDER BY 1", "0|1", "1|531", "2|100", "3|9", "1001|58", "1003|1")
	r.rejected("500|23505")
}
