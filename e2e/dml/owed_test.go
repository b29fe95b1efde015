package dml_test

import (
	"regexp"
	"testing"

	"loader/internal/pgtest"
)

const (
	byV       = "SELECT pg_get_indexdef('by_v'::regclass), obj_description('by_v'::regclass)"
	noIndexes = `CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
	    IF current_query() !~ 'loader_' THEN RAISE 'no indexes today'; END IF; END $$;
	  CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION refuse()`
)

func (r *rig) abandon() string { return r.Run("abandon", "j", "-f", "job.tpt").Exits(0).Output() }

// build does what the messages say.
func (r *rig) build(output string) {
	r.t.Helper()
	for _, match := range regexp.MustCompile(`(?m)^[^{].*?run: (CREATE INDEX.*);`).FindAllStringSubmatch(output, -1) {
		r.db.Exec(match[1])
	}
}

func TestOwedIndexFollowsARenamedColumn(t *testing.T) {
	t.Parallel()
	for name, finish := range map[string]func(*rig){"abandon": func(r *rig) { r.abandon() }, "resubmit": func(r *rig) { r.run(0) }} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, indexed)
			killedLoad(r)
			r.db.Exec(`ALTER TABLE t RENAME v TO "New V"; ALTER TABLE t RENAME gate TO v`)
			finish(r)
			r.has(byV, `CREATE INDEX by_v ON public.t USING btree ("New V" COLLATE "C" text_pattern_ops DESC NULLS LAST) INCLUDE (v) WITH (fillfactor='61')|it's \ for reports`)
		})
	}
}

func TestOwedIndexOnADroppedColumnIsGivenUp(t *testing.T) {
	r := newRig(t, indexed)
	killedLoad(r)
	r.db.Exec("ALTER TABLE t DROP v")
	r.Run("abandon", "j").Exits(0)
	r.job("k", "'INSERT INTO t VALUES (:k)'", "9").run(0).Says("by_v is not rebuilt", "CREATE INDEX by_v ON public.t")
	r.has(indexNames, "By Gate", "by_hash", "second", "t_pkey")
}

func TestOwedIndexThatAnEventTriggerRefuses(t *testing.T) {
	t.Parallel()
	t.Run("stays owed", func(t *testing.T) {
		r := newRig(t, indexed)
		before := killedLoad(r)
		r.db.Exec(noIndexes)
		output := r.run(12, "MaxSessions=1").Says("no indexes today", "loader abandon").Output()
		r.db.Exec("DROP EVENT TRIGGER refuse")
		r.build(output)
		r.run(0)
		r.has(catalog, before...)
	})
	t.Run("is printed by abandon", func(t *testing.T) {
		r := newRig(t, indexed)
		before := killedLoad(r)
		r.db.Exec(noIndexes)
		output := r.abandon()
		r.input("9|z|").run(0)
		r.db.Exec("DROP EVENT TRIGGER refuse")
		r.build(output)
		r.has(catalog, before...)
	})
	t.Run("is never dropped", func(t *testing.T) {
		r := newRig(t, indexed+";"+noIndexes)
		before := r.db.Lines(catalog)
		r.job("k v gate", insertG, "1|a|").run(0, "Op='$LOAD'").Says("indexes in place")
		r.has(catalog, before...)
	})
}

func TestOwedIndexWhoseNameWasTaken(t *testing.T) {
	r := newRig(t, indexed)
	killedLoad(r)
	r.db.Exec("ALTER TABLE t RENAME TO aside; CREATE TABLE t (v text); CREATE INDEX by_v ON t (v)")
	r.Run("abandon", "j", "-f", "job.tpt").Exits(0).Says("by_v is not rebuilt", "now called aside")
}

// The event trigger sees the limits that the build runs under.
func rebuildLifts(r *rig, limit string) {
	before := killedLoad(r)
	r.db.Exec("ALTER DATABASE " + r.db.Name + " SET " + limit + ` = '1min'; CREATE TABLE seen (setting text);
	  CREATE FUNCTION see() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO seen VALUES (current_setting('` + limit + `')); END $$;
	  CREATE EVENT TRIGGER see ON ddl_command_start WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION see()`)
	r.abandon()
	r.has(catalog, before...)
	r.has("TABLE seen", "0", "0", "0")
}

func TestRebuildLiftsTheStatementTimeout(t *testing.T) {
	rebuildLifts(newRig(t, indexed), "statement_timeout")
}

func TestRebuildLiftsTheTransactionTimeout(t *testing.T) {
	slow(t)
	t.Parallel()
	rebuildLifts(rigOn(t, pgtest.NewServer(t, pgtest.Options{BinDir: pgtest.NewestBinDir(t)}).NewDatabase(t), indexed), "transaction_timeout")
}

func TestIndexOwedWithoutItsColumnsNumbersIsBuilt(t *testing.T) {
	r := newRig(t, indexed)
	before := killedLoad(r)
	r.has(`WITH old AS (UPDATE loader_restart_log SET position = regexp_replace(position::text, '"columns":\{[^}]*\},', '', 'g')::json
	  WHERE position::text ~ '"columns"' RETURNING 1) SELECT count(*) FROM old`, "1")
	r.run(0)
	r.has(catalog, before...)
}
