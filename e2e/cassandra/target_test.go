package cassandra_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"loader/internal/cassandratest"
	"loader/internal/runner"
)

func TestKilledAtRandomWithCassandraAsTheTarget(t *testing.T) {
	a := newAccounts(newSite(t), cassandratest.NewKeyspace(t), 100_000)
	random := rand.New(rand.NewPCG(1, 0))
	for range 8 {
		before := a.read()
		// Few requests at a time keep the job sending, and so likely to be killed with a block half sent.
		p := a.submit(fmt.Sprintf("CassandraMaxRequests=%d, CassandraMaxSessions=%d, CassandraRate=%d",
			1+random.IntN(8), 1+random.IntN(3), 300_000+random.IntN(600_000)))
		p.await(a.read, before)
		time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
		p.kill()
	}
	a.expectFinished(a.submit(""))
}

func TestTerminateLeavesExactlyAPrefix(t *testing.T) {
	a := newAccounts(newSite(t), cassandratest.NewKeyspace(t), 30_000)
	p := a.submit("CassandraRate=120000")
	p.await(a.read, 2000)
	a.start("terminate", "job").expectExit(0)
	a.expect(p.expectExit(runner.ExitStopped).summary().Read)

	changes, err := os.ReadFile(a.dir + "/changes.txt")
	must(t, err)
	a.write("changes.txt", "X"+string(changes[1:]))
	a.submit("").expectExit(runner.ExitRefused)
	a.write("changes.txt", string(changes))
	a.expectFinished(a.submit(""))
}

func TestATruncatedTargetIsRefusedUntilTheRunIsAbandoned(t *testing.T) {
	a := newAccounts(newSite(t), cassandratest.NewKeyspace(t), 10_000)
	p := a.submit("CassandraRate=30000")
	p.await(a.read, 0)
	p.kill()
	a.keyspace.Exec("TRUNCATE accounts")
	a.submit("").expectExit(runner.ExitRefused).expectOutput("emptied")
	a.keyspace.Exec("DROP TABLE IF EXISTS accounts_et")
	a.start("abandon", "job").expectExit(0)
	a.expectFinished(a.submit(""))
}

func TestATargetTruncatedUnderTheLoadFailsIt(t *testing.T) {
	a := newAccounts(newSite(t), cassandratest.NewKeyspace(t), 10_000)
	p := a.submit("CassandraRate=30000")
	p.await(a.read, 0)
	a.keyspace.Exec("TRUNCATE accounts")
	p.expectExit(runner.ExitFailed).expectOutput("was truncated during the load")
	a.submit("").expectExit(runner.ExitRefused)
	a.keyspace.Exec("DROP TABLE IF EXISTS accounts_et")
	a.start("abandon", "job").expectExit(0)
	a.expectFinished(a.submit(""))
}

// One node of its own serves all that needs one, since starting it is slow.
func TestOnASecuredNode(t *testing.T) {
	node := cassandratest.Private(t, 1, cassandratest.Options{Secure: true, Durable: true})[0]

	t.Run("logons that cannot work fail at once", func(t *testing.T) {
		a := newAccounts(newSite(t), cassandratest.NewKeyspaceOn(t, node.Config(), 1), 10)
		for variables, cause := range map[string]string{
			"TargetUserPassword='hunter2'":                             "password are incorrect",
			"TargetTLSCert='', TargetTLSKey='', TargetTenacityHours=0": "connecting to Cassandra",
			"TargetUserName=''":                                        "wants a user name",
			"TargetTLSRootCert='', TargetTLS='Yes'":                    "certificate",
			"TargetTLS='No', TargetTenacityHours=0":                    "TLS",
		} {
			p := a.start("run", "-f", "job.tpt", "-v", "vars.toml", "-R", "0", "-u", variables)
			if p.expectExit(runner.ExitFailed).expectOutput(cause); strings.Contains(p.output(), "hunter2") {
				t.Errorf("the output shows the password:\n%s", p.output())
			}
		}
	})

	t.Run("a role needs only the rights that the manual lists", func(t *testing.T) {
		keyspace := cassandratest.NewKeyspaceOn(t, node.Config(), 1)
		a := newAccounts(newSite(t), keyspace, 3000)
		keyspace.Exec("CREATE ROLE clerk WITH LOGIN = true AND PASSWORD = 'ledger'")
		keyspace.Exec("GRANT MODIFY ON accounts TO clerk")
		keyspace.Exec("GRANT CREATE ON KEYSPACE " + keyspace.Config.Keyspace + " TO clerk")
		a.expectFinished(a.submit("TargetUserName='clerk', TargetUserPassword='ledger', TargetTLS='VerifyCA'"))
	})

	t.Run("the node is killed and restarted in mid-load", func(t *testing.T) {
		keyspace := cassandratest.NewKeyspaceOn(t, node.Config(), 1)
		a := newAccounts(newSite(t), keyspace, 20_000)
		a.env = append(a.env, "LOADER_STORE="+keyspace.URL())
		p := a.submit("CassandraRate=180000")
		if read := p.await(a.read, 1000); read == int64(len(a.changes)) {
			t.Fatal("the load ended before the node could be killed")
		}
		node.Kill()
		must(t, node.Start())
		a.expectFinished(p)
	})
}

func TestFieldsAreNeverTakenInCassandrasOrder(t *testing.T) {
	keyspace := cassandratest.NewKeyspace(t)
	keyspace.Exec("CREATE TABLE people (id int PRIMARY KEY, name text, city text)")
	s := newSite(t)
	s.logOn(keyspace)
	s.write("job.tpt", "DEFINE JOB job (APPLY $INSERT 'people' TO OPERATOR ($CASSANDRA) SELECT * FROM OPERATOR ($FILE_READER););")
	load := func(format, content string) *process {
		s.write("people.txt", content)
		return s.start("run", "-f", "job.tpt", "-v", "vars.toml", "-u", "FileReaderFileName='people.txt', FileReaderFormat='"+format+"'")
	}
	load("Delimited", "1|Ada|London\n").expectExit(runner.ExitRefused).expectOutput("DEFINE SCHEMA")
	load("CSV", "ID;Name;City\n2;Ada;London\n").expectExit(runner.ExitClean)
	load("JSONLines", `{"name": "Ada", "id": 3, "city": "London"}`+"\n").expectExit(runner.ExitClean)
	if names := keyspace.Texts("SELECT name FROM people"); !slices.Equal(names, []string{"Ada", "Ada"}) {
		t.Errorf("the names are %q", names)
	}
}

func TestFieldsWithoutNamesAreRefusedWhateverTheyHold(t *testing.T) {
	keyspace := cassandratest.NewKeyspace(t)
	keyspace.Exec("CREATE TABLE people (id text PRIMARY KEY, name text, city text)")
	s := newSite(t)
	s.logOn(keyspace)
	s.write("braces.txt", "{0f8fad5b}|Ada|London\n")
	s.write("plain.txt", "1|Ada|London\n")
	s.write("named.csv", "id,name,city\n2,Alan,Wilmslow\n")
	reader := func(attrs string) string { return "SELECT * FROM OPERATOR ($FILE_READER ATTR (" + attrs + "))" }
	for job, sources := range map[string]string{
		"like_json":    reader("FileName = 'braces.txt'"),
		"after_header": reader("FileName = 'named.csv', Format = 'CSV'") + " UNION ALL " + reader("FileName = 'plain.txt'"),
	} {
		s.write("job.tpt", "DEFINE JOB "+job+" (APPLY $INSERT 'people' TO OPERATOR ($CASSANDRA) "+sources+";);")
		<-s.start("run", "-f", "job.tpt", "-v", "vars.toml").exited
		if rows := keyspace.Texts("SELECT JSON * FROM people"); len(rows) > 0 {
			t.Errorf("job %s loaded %s", job, rows)
			continue
		}
		s.start("check", "--connect", "-f", "job.tpt", "-v", "vars.toml").expectExit(runner.ExitRefused).expectOutput("DEFINE SCHEMA")
	}
}
