package dml_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const (
	atEnd       = "CommitMode='End'"
	constraints = "SELECT conname, condeferrable, condeferred FROM pg_constraint WHERE connamespace = 'public'::regnamespace AND conname !~ '^loader' ORDER BY 1"
)

func tree(key string) string {
	return "CREATE TABLE t (k int PRIMARY KEY, v int REFERENCES t " + key + ")"
}

var trees = map[string]string{
	"deferred": tree("DEFERRABLE INITIALLY DEFERRED"), "deferrable": tree("DEFERRABLE"), "plain": tree(""),
	"partitioned": tree("") + " PARTITION BY RANGE (k); CREATE TABLE part PARTITION OF t DEFAULT",
}

func TestChildMayComeBeforeItsParentInOneTransaction(t *testing.T) {
	t.Parallel()
	for name, ddl := range trees {
		for _, way := range []string{atEnd, "Op='$INSERTER'"} {
			t.Run(name+" "+way, func(t *testing.T) {
				r := newRig(t, ddl)
				before := r.db.Lines(constraints)
				// The last two make a cycle, and the first one's parent is in another block.
				r.job("k v", insertKV, slices.Concat([]string{"1|5000"}, numbers(2, 5000, "%d|1"), []string{"6001|6002", "6002|6001"})...).run(0, way)
				r.has("SELECT count(*) FROM t", "5002")
				r.has(constraints, before...)
			})
		}
	}
}

func TestPlainKeyTakesWhatCopyTakesFromAnyRoleBesideAReader(t *testing.T) {
	t.Parallel()
	for way, exit := range map[string]int{atEnd: 4, "Op='$INSERTER'": 0} {
		t.Run(way, func(t *testing.T) {
			r := newRig(t, "CREATE TABLE t (k serial PRIMARY KEY, v int REFERENCES t)")
			r.as("", ownSchema+"GRANT INSERT ON t TO ROLE_; GRANT ALL ON t_k_seq TO ROLE_")
			r.hold("SELECT FROM t")
			records := slices.Concat(numbers(1, 4100, "%d|"), numbers(4101, 8999, "%d|9000"), []string{"9000|8999"})
			if exit == 4 {
				records = append(records, "x|1")
			}
			if got := r.job("k v", insertKV, records...).run(exit, way).Summary(); got.Applied != 9000 {
				t.Errorf("applied %d", got.Applied)
			}
			r.has("SELECT count(*), count(v), nextval('t_k_seq') FROM t", "9000|4900|9001")
		})
	}
}

func TestParentInAFileWithOtherColumns(t *testing.T) {
	t.Parallel()
	for _, way := range []string{atEnd, "Op='$INSERTER'"} {
		t.Run(way, func(t *testing.T) {
			r := newRig(t, trees["plain"])
			r.Write("a.csv", "k,v\n1,2\n")
			r.Write("b.csv", "k\n2\n")
			r.Write("job.tpt", `DEFINE JOB j (SET Op = '$UPDATE'; APPLY $INSERT 't' TO OPERATOR (@Op)
			  SELECT * FROM OPERATOR ($FILE_READER ATTR (FileName = '*.csv', Format = 'CSV')););`)
			r.run(0, way)
			r.has("TABLE t ORDER BY 1", "1|2", "2|NULL")
		})
	}
}

func TestParentThatNeverComes(t *testing.T) {
	t.Parallel()
	for name, ddl := range trees {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ddl)
			before := r.db.Lines(constraints)
			r.job("k v", insertKV, "1|2", "2|", "3|4", "4|99", "5|3", "1|")
			r.run(12, atEnd, "ErrorLimit=2").Says("in.txt:4")
			r.input("1|2", "2|", "3|4", "4|99", "5|3").run(12, "Op='$INSERTER'").Says("(99)", "all or nothing")
			r.has("TABLE t")
			r.input("1|2", "2|", "3|4", "4|99", "5|3", "1|")
			if said := r.run(4, atEnd).Output(); strings.Count(said, "Deferring foreign keys") > 1 {
				t.Errorf("each pass tells of the lock:\n%s", said)
			}
			r.has("TABLE t ORDER BY 1", "1|2", "2|NULL")
			r.rejected("3|23503", "4|23503", "5|23503", "6|23505")
			r.has(constraints, before...)
		})
	}
}

// The oracle applies the records in order, and leaves out those whose parent is then missing until none is.
func TestForeignKeysAtTheEndMatchOneAtATime(t *testing.T) {
	t.Parallel()
	for seed := range 8 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, upsert := rand.New(rand.NewPCG(uint64(seed), 2)), seed%2 == 1
			var records [][2]int
			var lines []string
			for i := range 150 {
				records = append(records, [2]int{random.IntN(60), random.IntN(62)})
				lines = append(lines, fmt.Sprintf("%d|%d", records[i][0], records[i][1]))
			}
			var rows map[int]int
			for lost, more := map[int]bool{}, true; more; {
				rows, more = map[int]int{}, false
				for _, record := range records {
					if _, there := rows[record[0]]; !lost[record[1]] && (upsert || !there) {
						rows[record[0]] = record[1]
					}
				}
				for _, parent := range rows {
					if _, there := rows[parent]; !there {
						lost[parent], more = true, true
					}
				}
			}
			var want []string
			for k := range 60 {
				if parent, there := rows[k]; there {
					want = append(want, fmt.Sprintf("%d|%d", k, parent))
				}
			}
			r := newRig(t, tree(pick(random, "", "DEFERRABLE")))
			r.job("k v", map[bool]string{false: insertKV, true: "$UPSERT 't'"}[upsert], lines...).run(4, atEnd, "ErrorLimit=999")
			r.has("TABLE t ORDER BY 1", want...)
		})
	}
}

func TestChildrenAndParentsInTwoTables(t *testing.T) {
	r := newRig(t, `CREATE TABLE p (a int, b text, PRIMARY KEY (a, b));
	  CREATE TABLE t (k int UNIQUE DEFERRABLE INITIALLY DEFERRED, a int, b text, FOREIGN KEY (a, b) REFERENCES p)`)
	r.job("k a b", "CASE WHEN k IS NULL THEN 'INSERT INTO p VALUES (:a, :b)' ELSE $INSERT 't' END", "1|1|x", "2|1|y", "1|1|x", "|1|x").run(4, atEnd)
	r.has("TABLE t", "1|1|x")
	r.rejected("2|23503", "3|23505")
}

func TestKeysThatCannotWaitAreCheckedAfterEachRecord(t *testing.T) {
	t.Parallel()
	t.Run("between commits", func(t *testing.T) {
		r := newRig(t, trees["deferred"])
		r.job("k v", insertKV, "1|2", "2|").run(4)
		r.rejected("1|23503")
	})
	t.Run("an orphan made by an expression", func(t *testing.T) {
		r := newRig(t, trees["deferred"])
		r.job("k v", "'INSERT INTO t VALUES (:k, :v + 1)'", "1|", "2|0", "3|8").run(4, atEnd).Says("after each record")
		r.rejected("3|23503")
	})
	t.Run("a parent deleted for good", func(t *testing.T) {
		r := newRig(t, trees["plain"]+"; INSERT INTO t VALUES (1, NULL), (2, 1), (3, NULL), (4, 3)")
		r.job("k", "'DELETE FROM t WHERE k = :k'", "1", "2").run(0, atEnd)
		r.input("3", "4", "4").run(4, atEnd)
		r.db.Exec("INSERT INTO t VALUES (5, NULL), (6, 5), (7, NULL); TRUNCATE t_et")
		r.input("5", "7").run(4, atEnd)
		r.has("SELECT k FROM t ORDER BY 1", "5", "6")
		r.rejected("1|23503")
	})
	t.Run("a plain key of another role's", func(t *testing.T) {
		r := newRig(t, trees["plain"])
		r.as("", ownSchema+"GRANT ALL ON t TO ROLE_")
		advice := r.job("k v", insertKV, "1|2", "2|", "2|").run(4, atEnd).Says("checked after each record").Output()
		_, advice, _ = strings.Cut(advice, "owner run: ")
		advice, _, _ = strings.Cut(advice, ";")
		r.db.Exec(advice)
		r.input("3|4", "4|", "4|").run(4, atEnd)
		r.has("SELECT k FROM t ORDER BY 1", "2", "3", "4")
	})
}
