package dml_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"loader/internal/pgtest"
)

const allTables = "SELECT schemaname, tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information)' ORDER BY 1, 2"

// printed is the SQL of a `loader setup`.
func (r *rig) printed(setup ...string) string {
	r.t.Helper()
	before := r.db.Lines(allTables)
	sql := r.Run(append(setup, "--print")...).Exits(0).Stdout()
	r.has(allTables, before...)
	return sql
}

// subscribe returns a wait until a subscriber has all that the rig's database has of some tables.
func (r *rig) subscribe(subscriber *pgtest.Database) (follows func(tables ...string)) {
	r.db.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", r.db.Name)
	subscriber.Exec("CREATE SUBSCRIPTION " + r.db.Name + " CONNECTION " + quote(r.db.URL) + " PUBLICATION p WITH (create_slot = false, disable_on_error)")
	return func(tables ...string) {
		r.t.Helper()
		subscriber.Exec("ALTER SUBSCRIPTION " + r.db.Name + " REFRESH PUBLICATION")
		const halted = "EXISTS (SELECT FROM pg_subscription WHERE NOT subenabled)"
		subscriber.WaitFor("SELECT bool_and(srsubstate IN ('r', 's')) OR " + halted + " FROM pg_subscription_rel")
		for _, table := range tables {
			content := "(SELECT md5(coalesce(string_agg(x::text, ',' ORDER BY x::text), '')) FROM " + table + " x)"
			subscriber.WaitFor("SELECT "+content+" = $1 OR "+halted, r.db.Text("SELECT "+content))
		}
		if subscriber.Text("SELECT "+halted) != "f" {
			r.t.Fatalf("the subscriber halted:\n%s", subscriber.Server.Log())
		}
	}
}

func publishing(t *testing.T, binDir string) *pgtest.Server {
	return pgtest.NewServer(t, pgtest.Options{BinDir: binDir, Settings: map[string]string{"wal_level": "logical", "wal_retrieve_retry_interval": "20ms"}})
}

func TestSetupKeepsASubscriberGoing(t *testing.T) {
	t.Parallel()
	for name, binDir := range map[string]func(testing.TB) string{"usual": func(testing.TB) string { return "" }, "newest": pgtest.NewestBinDir} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := publishing(t, binDir(t))
			r, subscriber := rigOn(t, server.NewDatabase(t), keyed+"; CREATE PUBLICATION p FOR ALL TABLES"), server.NewDatabase(t)
			subscriber.Exec(keyed)
			follows := r.subscribe(subscriber)

			setup := advisedSetup(t, r.load("t", "1,a\nx,b\n").Exits(8).Says("publication p", "--print"))
			r.load("t", "1,a\nx,b\n", "--store", r.db.URL).Exits(8).Says("publication p", "loader setup")
			r.has(allTables, "public|t")

			subscriber.Exec(r.printed(setup...))
			r.Run(setup...).Exits(0).Says("each subscriber needs")
			tables := r.db.Lines(allTables)
			r.Run(setup...).Exits(0)
			subscriber.Exec(r.printed(setup...))
			follows()

			r.load("t", "1,a\nx,b\n", "--store", r.db.URL).Exits(4).Says("public.loader_reject_record")
			r.load("t", "y,c\nz,d\n", "-j", "rewound").Exits(12).Says("every record")
			r.has(allTables, tables...)
			r.has("SELECT source_line, table_name FROM loader_reject_record", "3|public.t")
			follows("t", "loader_reject_record", "loader_owner", "loader_store_format", "loader_store_document")
		})
	}
}

func TestPublicationOverTablesThatExistAlready(t *testing.T) {
	t.Parallel()
	server := publishing(t, "")
	r, subscriber := rigOn(t, server.NewDatabase(t), keyed), server.NewDatabase(t)
	r.load("t", "1,a\nx,b\n", "--store", r.db.URL).Exits(4)
	r.has("SELECT relreplident FROM pg_class WHERE relname = 't_et'", "f")
	r.db.Exec("ALTER TABLE t_et REPLICA IDENTITY DEFAULT; CREATE PUBLICATION p FOR TABLES IN SCHEMA public")

	r.load("t", "2,a\ny,b\n", "--store", r.db.URL).Exits(8).Says("checkpoint store", "loader setup")
	setup := advisedSetup(t, r.load("t", "2,a\ny,b\n").Exits(8))
	r.Write("job.tpt", "DEFINE JOB s (STEP one (SAVE n = 'SELECT count(*) FROM t' FROM OPERATOR ($SELECTOR);););")
	r.run(0)

	subscriber.Exec(keyed + ";" + r.printed(setup...))
	r.Run(setup...).Exits(0)
	follows := r.subscribe(subscriber)
	r.load("t", "2,a\ny,b\n").Exits(4).Says("public.t_et")
	follows("t", "t_et")
	r.db.Exec("DELETE FROM t_et")
	follows("t_et")
}

func TestNoErrorTableIsMadeInAPublishedSchema(t *testing.T) {
	r := newRig(t, "CREATE SCHEMA sales; CREATE TABLE sales.t (k int, v text); CREATE PUBLICATION p FOR TABLES IN SCHEMA sales")
	r.load("sales.t", "1,a\nx,b\n").Exits(4).Says("public.t_et")
	r.job("k v", "'INSERT INTO sales.t VALUES (:k, :v)'", "2|a", "y|b").run(4, "ErrorTable='sales.bad'")
	r.has("SELECT tablename FROM pg_publication_tables", "t")
	r.Run("rejects", "-t", "sales.t").Exits(0).Says("y|b")
}

func TestAnAdministratorSetsUpForARoleThatMayCreateNothing(t *testing.T) {
	t.Parallel()
	for name, administer := range map[string]func(*rig, []string){
		"by command":       func(r *rig, setup []string) { r.Run(append(setup, "-U", "postgres")...).Exits(0) },
		"as setup advises": func(r *rig, setup []string) { r.db.Exec(r.printed(append(setup, "--grant", r.db.Name+"_role")...)) },
		"by hand":          func(r *rig, _ []string) { r.db.Exec(r.printed("setup")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, keyed)
			r.as("", "GRANT USAGE ON SCHEMA public TO ROLE_; GRANT INSERT ON t TO ROLE_")
			r.load("t", "1,a\nx,b\n", "--store", "postgres://").Exits(8).Says("loader setup")
			setup := advisedSetup(t, r.load("t", "1,a\nx,b\n").Exits(8))
			r.Run(setup...).Exits(8).Says("administrator")
			administer(r, setup)
			r.load("t", "1,a\nx,b\n", "--store", "postgres://").Exits(4)
			r.Run("rejects", "-t", "t").Exits(0).Says("x,b")
		})
	}
}

func TestSetupCompletesAnotherRolesTables(t *testing.T) {
	r := newRig(t, keyed)
	r.as("", ownSchema+"GRANT INSERT ON t TO ROLE_")
	r.load("t", "1,a\n").Exits(0)
	r.db.Exec("DROP TABLE etl.loader_history; CREATE PUBLICATION p FOR ALL TABLES")
	r.load("t", "2,a\nx,b\n").Exits(8)
	r.Run("setup", "-U", "postgres").Exits(0)
	r.load("t", "2,a\nx,b\n").Exits(4).Says("etl.loader_reject_record")
}

func TestTwoLogonsMakeOneErrorTableAtOnce(t *testing.T) {
	r := newRig(t, "CREATE TABLE a (k int, v text); CREATE TABLE b (k int, v text)")
	r.twoTargets("ErrorTable = 'errors'", "ErrorTable = 'errors', TdpId = 'postgres://?application_name=b'", "1|a", "x|b").run(4)
	r.has("SELECT count(*), to_regclass('errors2') FROM errors", "2|NULL")
}

func TestSetupForAStoreInASchemaOfItsOwn(t *testing.T) {
	r := newRig(t, keyed+"; CREATE SCHEMA journals; CREATE PUBLICATION p FOR ALL TABLES")
	store := r.db.URL + "&search_path=journals&lease=5s"
	r.Run("setup").Exits(0)
	r.load("t", "1,a\n", "--store", store).Exits(8).Says("schema journals", "loader setup -H")
	r.Run("setup", "-H", store).Exits(0)
	r.load("t", "1,a\n", "--store", store).Exits(0)
	r.has("SELECT count(*) > 0 FROM journals.loader_store_document", "t")
}

func TestSetupInASchemaWithAnAwkwardName(t *testing.T) {
	const schema = `"it's $$ ""a"" %s $x$"`
	r, elsewhere := newRig(t, keyed), pgtest.NewDatabase(t)
	r.Run("setup", "--schema", schema).Exits(0)
	r.db.Exec("DROP TABLE " + schema + ".loader_history")
	elsewhere.Exec(keyed + ";" + r.printed("setup"))
	r.load("t", "1,a\nx,b\n").Exits(4).Says(schema + ".loader_reject_record")
	r.has(allTables, elsewhere.Lines(allTables)...)
}

// twoTargets applies in.txt to the tables a and b, each with further attributes.
func (r *rig) twoTargets(a, b string, records ...string) *rig {
	r.Write("job.tpt", fmt.Sprintf(`DEFINE JOB j (%s SET Op = '$UPDATE'; STEP go (
	  APPLY $INSERT 'a' TO OPERATOR (@Op ATTR (%s)), APPLY $INSERT 'b' TO OPERATOR (@Op ATTR (%s))
	  SELECT * FROM OPERATOR ($FILE_READER(s) ATTR (FileName = 'in.txt'));););`, schemaOf("k v"), a, b))
	return r.input(records...)
}

func TestTargetsShareTheTableThatSetupMade(t *testing.T) {
	r := newRig(t, "CREATE TABLE a (k int, v text); CREATE TABLE b (k text, v int)")
	r.Run("setup").Exits(0)
	raw := func(table string, want ...string) {
		t.Helper()
		if got := strings.Fields(r.Run("rejects", "-t", table, "--raw").Exits(0).Stdout()); !slices.Equal(got, want) {
			t.Errorf("the rejects of %s are %q, want %q", table, got, want)
		}
	}
	r.twoTargets("ErrorTable = 'errors'", "ErrorTable = 'errors'", "1|1", "x|2", "3|y", "x|y").run(4)
	raw("a", "x|2", "x|y")
	raw("b", "3|y", "x|y")

	// By a logon of its own, b goes back to its start alone.
	r.twoTargets("TdpId = 'postgres://'", "TdpId = 'postgres://?application_name=b'", "4|p", "z|q").run(12).Says("every record")
	r.has("SELECT table_name, source_line FROM loader_reject_record WHERE raw_record IN ('4|p', 'z|q')", "public.a|2")
	r.db.Exec("ALTER TABLE b ALTER v TYPE text")
	r.run(4)
	raw("a", "z|q")
	raw("b")
	r.has("SELECT to_regclass('errors'), (SELECT count(*) FROM a), (SELECT count(*) FROM b)", "NULL|3|4")
}

func TestEventTriggerThatRefusesTheLoadersTablesIsExplained(t *testing.T) {
	r := newRig(t, keyed+`; CREATE FUNCTION freeze_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'frozen'; END $$;
	  CREATE EVENT TRIGGER freeze_ddl ON ddl_command_start WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION freeze_ddl()`)
	r.load("t", "1,a\n").Exits(8).Says("loader_history", "frozen", "loader setup")
}
