package dml_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"loader/internal/loadertest"
)

// withoutHistory leaves the tables that a loader with no load history made.
const withoutHistory = "DROP TABLE loader_table, loader_history"

const ownersAndGrants = `SELECT DISTINCT relowner::regrole, (SELECT array_agg(a::text ORDER BY a::text) FROM unnest(relacl) a)
  FROM pg_class WHERE relname LIKE 'loader\_%' AND relkind = 'r'`

func (r *rig) load(table, records string, more ...string) *loadertest.Process {
	r.t.Helper()
	r.Write(table+".csv", "k,v\n"+records)
	return r.Start(append([]string{"load", table + ".csv", "-t", table}, more...)...)
}

var setupAdvice = regexp.MustCompile(`(?m)loader (setup .*)$`)

// advisedSetup is the last `loader setup` that a refusal names.
func advisedSetup(t *testing.T, p *loadertest.Process) []string {
	t.Helper()
	found := setupAdvice.FindAllStringSubmatch(p.Output(), -1)
	if found == nil {
		t.Fatalf("no loader setup in:\n%s", p.Output())
	}
	return strings.Fields(found[len(found)-1][1])
}

func TestOlderTablesGainTheMissingOnesWithTheirOwnerAndGrants(t *testing.T) {
	r := newRig(t, keyed)
	owner, user := r.db.Name+"_role", r.db.Name+"_user"
	r.as("", "GRANT ALL ON SCHEMA public TO ROLE_; GRANT ALL ON t TO PUBLIC")
	r.load("t", "1,a\n").Exits(0)
	r.db.Exec(withoutHistory + fmt.Sprintf(`; CREATE ROLE %[1]s LOGIN; GRANT CONNECT ON DATABASE %[2]s TO %[1]s; GRANT USAGE ON SCHEMA public TO %[1]s;
	  GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO %[1]s`, user, r.db.Name))
	before := r.db.Text(ownersAndGrants)

	r.load("t", "2,b\n", "-U", user).Exits(8).Says("loader_table and loader_history", "loader setup")
	r.load("t", "2,b\n", "-U", "postgres").Exits(0)
	r.has(ownersAndGrants, before)
	r.load("t", "3,c\n", "-U", user).Exits(0)

	// A role that may not give the tables away still lets their neighbours' owner in.
	r.db.Exec(withoutHistory + "; GRANT CREATE ON SCHEMA public TO " + user)
	r.load("t", "4,d\n", "-U", user).Exits(0)
	r.has("SELECT tableowner FROM pg_tables WHERE tablename = 'loader_history'", user)
	r.load("t", "5,e\n", "-U", owner).Exits(0)
	r.has("SELECT count(*) FROM t", "5")
}

func TestFirstLaunchesAtOnce(t *testing.T) {
	r := newRig(t, "")
	for round, before := range []string{"", withoutHistory} {
		r.db.Exec(before)
		var jobs []*loadertest.Process
		for i := range 4 {
			table := fmt.Sprintf("t%d%d", round, i)
			r.db.Exec("CREATE TABLE " + table + " (k int, v text)")
			jobs = append(jobs, r.load(table, "1,a\n", "--json"))
		}
		for _, job := range jobs {
			if job.Exits(0).Summary().Restarts != 0 {
				t.Errorf("a job had to restart:\n%s", job.Output())
			}
		}
		r.has("SELECT count(*) FROM pg_tables WHERE tablename IN ('loader_table', 'loader_history')", "2")
	}
}
