package dml_test

import (
	"slices"
	"strings"
	"testing"

	"loader/internal/pgtest"
)

func TestLoadNeedsAnEmptyTableAndKeepsIdenticalRows(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (k int, v text)")
	r.job("k v", insertKV, "1|a", "1|a").run(0, "Op='$LOAD'")
	r.input("2|b").run(8, "Op='$LOAD'").Says("has rows", "Update")
	r.has("SELECT * FROM t", "1|a", "1|a")
	r.run(0, "Op='$UPDATE'")
	r.has("SELECT count(*) FROM t", "3")
}

func TestUpsertIsRefusedToLoadBeforeAnythingIsTouched(t *testing.T) {
	r := newRig(t, keyed)
	for _, apply := range []string{addOrInsert, "$UPSERT 't'", "'INSERT INTO t VALUES (:k, :v) ON CONFLICT (k) DO UPDATE SET v = :v'"} {
		r.job("k v", apply, "1|a").run(8, "Op='$LOAD'").Says("Load can only insert")
	}
	r.has("SELECT count(*), to_regclass('loader_owner') FROM t", "0|NULL")
}

func TestErrorLimitCommitsExactlyWhatPrecedesTheRecord(t *testing.T) {
	everyWay(t, keyed, func(r *rig, way string) {
		r.job("k v", insertKV, "1|a", "x|b", "3|c", "1|d", "5|e", "y|f", "7|g").run(12, way, "ErrorLimit=2").Says("ErrorLimit 2", "in.txt:4")
		if strings.Contains(way, "End") {
			r.has("SELECT k FROM t")
		} else {
			r.has("SELECT k FROM t ORDER BY 1", "1", "3")
			r.rejected("2|22P02")
		}
		// The limit counts across attempts, and a swap to Load does not ask for an empty table.
		r.run(12, "Op='$LOAD',ErrorLimit=3").Says("in.txt:6")
		r.input("1|a", "x|b", "3|c", "1|d", "5|e", "6|f", "7|g").run(4, way, "ErrorLimit=3")
		r.has("SELECT k FROM t ORDER BY 1", "1", "3", "5", "6", "7")
		r.rejected("2|22P02", "4|23505")
	})
}

func TestStepThatRejectsEverythingFailsUntilItIsMended(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		records int
		way     string
	}{"short": {5, "Op='$LOAD'"}, "long": {1500, "Op='$STREAM',Pack=300,MaxSessions=2"}, "staged": {1500, "CommitMode='End'"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, keyed+"; CREATE INDEX by_v ON t (v)")
			r.job("k v", insertKV, numbers(1, c.records, "%d,a")...).run(12, c.way).Says("every record so far was rejected", "TextDelimiter")
			r.has("SELECT to_regclass('by_v')", "by_v")
			if got := r.run(0, c.way, "TextDelimiter=','").Summary(); got.Applied != int64(c.records) || got.Read != got.Applied {
				t.Errorf("read %d and applied %d", got.Read, got.Applied)
			}
			if r.db.Text("SELECT to_regclass('t_et')") != "NULL" {
				r.rejected()
			}
		})
	}
}

func TestInserterIsAllOrNothing(t *testing.T) {
	r := newRig(t, gated)
	r.job("k v gate", insertG, "1|a|", "2|b|1", "1|c|").run(12, "Op='$INSERTER'").Says("in.txt:3", "duplicate key")
	r.has("SELECT count(*), to_regclass('t_et') FROM t", "0|NULL")
	release := r.hold(shutGate)
	p := r.input("1|a|", "2|b|1", "3|c|").start("Op='$INSERTER'")
	r.until(p, blocked)
	r.Run("terminate", "j").Exits(0)
	p.Exits(16)
	release()
	r.has("SELECT count(*) FROM t", "0")
	r.run(0, "Op='$INSERTER'")
	r.has("SELECT count(*) FROM t", "3")
}

func TestCommitModeAndPackSizeTheTransactions(t *testing.T) {
	t.Parallel()
	for way, commits := range map[string]int{"CommitMode='Row'": 12, "Op='$STREAM',Pack=5": 3, "Op='$UPDATE'": 1} {
		t.Run(way, func(t *testing.T) {
			r := newRig(t, "CREATE TABLE t (k int, tx bigint DEFAULT txid_current())")
			r.job("k", "'INSERT INTO t (k) VALUES (:k)'", numbers(1, 12, "%d")...).run(0, way)
			r.has("SELECT count(DISTINCT tx) FROM t", numbers(commits, commits, "%d")...)
		})
	}
}

func TestPauseAcqStagesAndAnyOperatorPublishes(t *testing.T) {
	everyWay(t, keyed, func(r *rig, way string) {
		r.job("k v", addOrInsert, "1|a", "x|b", "1|c").run(16, "PauseAcq='Y'")
		r.has("SELECT (SELECT count(*) FROM t), count(*) > 0 FROM loader_staged", "0|t")
		r.input("1|a", "x|b", "1|c", "1|d").run(4, way)
		r.has("SELECT v, (SELECT count(*) FROM loader_staged) FROM t", "acd|0")
		r.has("SELECT source_line, convert_from(raw_record, 'UTF8') ~ '^x.b' FROM t_et", "2|t")
	})
}

func TestKillWhilePublishingShowsNothingAndKeepsWhatWasStaged(t *testing.T) {
	r := newRig(t, gated)
	release := r.hold(shutGate)
	p := r.job("k v gate", insertG, "1|a|", "2|b|1").start("CommitMode='End'")
	r.until(p, blocked)
	p.Kill()
	release()
	r.has("SELECT (SELECT count(*) FROM t), count(*) FROM loader_staged", "0|1")
	r.run(0, "CommitMode='End'")
	r.has("SELECT count(*) FROM t", "2")
}

func TestLockTimeoutNamesTheHolderAndTheJobResumes(t *testing.T) {
	r := newRig(t, gated)
	release := r.hold("SET application_name = 'night audit';" + shutGate)
	r.job("k v gate", insertG, slices.Concat(numbers(1, 10, "%d|a|"), numbers(11, 40, "%d|a|1"))...)
	p := r.start(inTens)
	p.Await("the holder in status", func() bool {
		steps := r.Status("j").Steps
		return len(steps) > 0 && strings.Contains(steps[0].WaitingFor, "night audit")
	}).Kill()
	r.run(12, inTens, "LockTimeout=1").Says("55P03")
	r.has("SELECT count(*), to_regclass('t_et') FROM t", "10|NULL")
	release()
	r.run(0, inTens, "LockTimeout=1")
	r.has("SELECT count(*) FROM t", "40")
}

func TestErrorTables(t *testing.T) {
	r := newRig(t, keyed+"; CREATE TABLE theirs (x int)")
	r.job("k v", insertKV, "1|a", "x|b", "1|c", "3").run(4, "ErrorTable1='e1',ErrorTable2='public.\"E 2\"'")
	r.has("SELECT job_name, step, source_file ~ 'in.txt$', source_line, error_column, error_code FROM e1 ORDER BY 4", "j|go|t|2|k|22P02", "j|go|t|4|NULL|22P04")
	r.has(`SELECT source_line, error_code FROM "E 2"`, "3|23505")
	// A leftover is appended to, and a table of another shape is left alone.
	r.input("5|a", "y|b", "5|c").run(4, "ErrorTable1='e1',ErrorTable2='theirs'").Says("theirs2")
	r.has("SELECT count(*), count(DISTINCT run_id), (SELECT count(*) FROM theirs), (SELECT count(*) FROM theirs2) FROM e1", "3|2|0|1")
}

func TestRawRejectsLoadAgainOnceMended(t *testing.T) {
	r := newRig(t, keyed)
	r.Write("in.csv", "V;K\r\n\"two\r\nlines\";x1\r\nfine;2\r\n\"q\"\"q\";x3")
	r.Run("load", "in.csv", "-t", "t").Exits(4)
	r.Run("rejects", "-t", "t").Exits(0).Says("in.csv", "x1", "x3")
	r.Write("mended.csv", strings.ReplaceAll(r.Run("rejects", "-t", "t", "--raw").Exits(0).Stdout(), "x", ""))
	r.Run("load", "mended.csv", "-t", "t").Exits(0)
	r.has("SELECT * FROM t ORDER BY 1", "1|two\r\nlines", "2|fine", `3|q"q`)
	if out := r.Run("rejects", "-t", "t", "--raw").Exits(0).Stdout(); out != "" {
		t.Errorf("the latest run rejected nothing, but got %q", out)
	}
}

func TestSameRowsLoadedTwiceAreAllDuplicatesAtAnySize(t *testing.T) {
	r := newRig(t, keyed)
	r.job("k v", insertKV, numbers(1, 3000, "%d|a")...).run(0)
	r.input(numbers(1, 3000, "%d|b")...).run(4, "ErrorLimit=9999,Op='$STREAM',Pack=500,MaxSessions=3")
	r.has("SELECT count(DISTINCT source_line), (SELECT max(v) FROM t) FROM t_et WHERE error_code = '23505'", "3000|a")
}

func TestDDLPassesOverOnlyWhatErrorListNames(t *testing.T) {
	r := newRig(t, "")
	r.Write("job.tpt", `DEFINE JOB j (APPLY ('DROP TABLE t;'), ('CREATE TABLE t (n int); INSERT INTO t VALUES (1)'),
	  ('INSERT INTO t VALUES (2); CREATE TABLE t (n int)'), ('VACUUM t') TO OPERATOR ($DDL););`)
	r.run(12, "ErrorList=['']").Says("42P01")
	r.run(12, "ErrorList='3807'").Says("42P07")
	r.has("SELECT n FROM t", "1")
	r.run(0, "ErrorList=['3807','42P07']").Says("Rolled back all of group 3")
	r.has("SELECT n FROM t", "1")
}

func TestEmptiedOrRecreatedTargetRefusesTheRestart(t *testing.T) {
	t.Parallel()
	for change, exit := range map[string]int{
		"TRUNCATE t": 8, "DELETE FROM t": 8, "DROP TABLE t;" + keyed: 8, "TRUNCATE t; INSERT INTO t VALUES (9)": 8, "VACUUM FULL t": 4,
	} {
		t.Run(change, func(t *testing.T) {
			r := newRig(t, keyed)
			r.job("k v", insertKV, "1|a", "2|b", "x|c", "4|d").run(12, "ErrorLimit=1")
			r.db.Exec(change)
			if p := r.run(exit); exit == 8 {
				p.Says("public.t", "loader abandon")
			}
		})
	}
}

func TestRestartThroughAnotherAddressOfTheDatabase(t *testing.T) {
	r := newRig(t, keyed)
	r.job("k v", insertKV, "1|a", "x|c", "4|d").run(12, "ErrorLimit=1")
	if got := r.run(4, "TdpId="+quote(r.db.Proxy().URL)).Summary(); got.Read != 3 {
		t.Errorf("read %d across attempts", got.Read)
	}
	r.has("SELECT k FROM t ORDER BY 1", "1", "4")
}

func TestLostCommitReplyNeitherLosesNorDoubles(t *testing.T) {
	t.Parallel()
	for name, moment := range map[string]pgtest.Moment{"before": pgtest.BeforeCommit, "after": pgtest.AfterCommit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := pgtest.NewDatabase(t).Proxy()
			r := rigOn(t, proxy.Database, keyed)
			proxy.CutAtCommit(moment, 5)
			got := r.job("k v", addOrInsert, slices.Concat(numbers(1, 40, "%d|a"), numbers(1, 40, "%d|b"))...).run(0, inTens).Summary()
			r.has("SELECT v, count(*) FROM t GROUP BY 1", "ab|40")
			if got.Restarts == 0 {
				t.Error("the cut was not noticed")
			}
		})
	}
}

func TestTeradataAttributesThatBearOnTheResult(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (k int, at timestamptz)")
	r.job("k at", "$INSERT 't'", "1|2026-07-01 12:00").run(0, "TimeZoneSessInfo='America Pacific',RoleName='etl',LogonMech='LDAP',DataEncryption='On'").Says("RoleName is not used")
	r.input("2|2026-07-01 12:00").run(0, "TimeZoneSessInfo='INTERVAL ''05:30'' HOUR TO MINUTE'")
	r.input("3|2026-07-01 12:00").run(0, "TimeZoneSessInfo='-08:00'")
	r.has("SELECT (at AT TIME ZONE 'UTC')::time FROM t ORDER BY k", "19:00:00", "06:30:00", "20:00:00")
	r.run(8, "TimeZoneSessInfo='Atlantis'").Says("not a known time zone")
	r.job("k", "'DELETE FROM t WHERE k > :k'", "3").run(0, "DeleteTask='Y'")
}

func TestStatementOutsideATransactionCanBeUndone(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (k int); INSERT INTO t VALUES (1), (1)")
	const script = `DEFINE JOB j (STEP build (ON RESTART APPLY 'DROP INDEX IF EXISTS one' TO OPERATOR ($DDL);
	  APPLY ('VACUUM t'), ('CREATE UNIQUE INDEX CONCURRENTLY one ON t (k)') TO OPERATOR ($DDL);););`
	r.Write("job.tpt", strings.Replace(script, "VACUUM t", "INSERT INTO t VALUES (2)", 1))
	r.run(8).Says("must run only once")
	r.Write("job.tpt", script)
	r.run(12).Says("23505")
	r.db.Exec("DELETE FROM t")
	r.run(0)
	r.has("SELECT indisvalid FROM pg_index WHERE indrelid = 't'::regclass", "t")
}

func TestStepThatDeletesTellsItsOwnDoingFromATruncate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		deletes, exit int
		change        string
	}{"emptied by the step": {9, 4, "SELECT"}, "truncated": {5, 8, "TRUNCATE t"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, keyed+"; INSERT INTO t SELECT generate_series(1, 9)")
			r.job("k", "'DELETE FROM t WHERE k = :k'", append(numbers(1, c.deletes, "%d"), "x")...).run(12, "Op='$STREAM',Pack=2,ErrorLimit=1")
			r.db.Exec(c.change)
			r.run(c.exit)
		})
	}
}
