package restart

import (
	"strings"
	"testing"

	"loader/internal/loadertest"
)

// changeInMidLoad runs statements between two blocks of one attempt, once some records are applied.
func (j *job) changeInMidLoad(sql string, args ...string) *loadertest.Process {
	j.T.Helper()
	p := j.trickle(args...)
	j.Run("pause", "nightly").Exits(0)
	j.db.Exec(sql)
	j.Run("rate", "nightly", "unlimited").Exits(0)
	j.Run("resume", "nightly").Wait() // the job may be gone before it answers
	return p
}

const partitions = `DROP TABLE items; CREATE TABLE items (n int, note text) PARTITION BY RANGE (n);
  CREATE TABLE loading PARTITION OF items FOR VALUES FROM (1) TO (1000); CREATE TABLE past PARTITION OF items FOR VALUES FROM (-1000) TO (0)`

func TestATargetThatIsAlteredUnderALoadGetsTheRightRows(t *testing.T) {
	thorough(t)
	t.Parallel()
	for name, c := range map[string][2]string{
		"a type of the same size":     {"ALTER TABLE items ALTER n TYPE real"},
		"a wider type":                {"ALTER TABLE items ALTER n TYPE bigint"},
		"a new column":                {"ALTER TABLE items ADD added int DEFAULT random()"},
		"VACUUM FULL":                 {"VACUUM FULL items"},
		"partitions that come and go": {"DROP TABLE past; CREATE TABLE future PARTITION OF items DEFAULT", partitions},
		"VACUUM FULL of partitions":   {"VACUUM FULL items", partitions},
		"a type in partitions":        {"ALTER TABLE items ALTER note TYPE varchar(40)", partitions},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			j.db.Exec("ALTER TABLE items DROP CONSTRAINT gate; " + c[1])
			j.changeInMidLoad(c[0]).Exits(0)
			j.isFinished(100)
			j.expect("SELECT sum(n) FROM items WHERE note = 'item ' || n", "5050")
		})
	}
}

func TestATargetThatLosesItsRowsUnderALoadFailsTheJob(t *testing.T) {
	thorough(t)
	t.Parallel()
	const others = "; INSERT INTO items SELECT -generate_series(1, 500)"
	for name, c := range map[string][2]string{
		"TRUNCATE":              {"TRUNCATE items"},
		"TRUNCATE and new rows": {"TRUNCATE items" + others},
		"a new table":           {"ALTER TABLE items RENAME TO old; CREATE TABLE items (LIKE old)"},
		"one partition":         {"TRUNCATE loading", partitions + others},
		"a new partition":       {"DROP TABLE loading; CREATE TABLE loading PARTITION OF items FOR VALUES FROM (1) TO (1000)", partitions},
		"under a view":          {"TRUNCATE under", "ALTER TABLE items RENAME TO under; CREATE VIEW items AS TABLE under"},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			j.db.Exec("ALTER TABLE items DROP CONSTRAINT gate; " + c[1])
			j.changeInMidLoad(c[0]).Exits(12).Says("while the step was writing to it", abandonHint)
			j.run().Exits(8).Says(abandonHint)
			j.Run("abandon", "nightly").Exits(0)
			j.run(set("StreamRate=0")...).Exits(0)
			j.expect("SELECT count(*), count(DISTINCT n) FROM items WHERE n > 0", "100|100")
		})
	}
}

// fromTable is a step whose schema is its table's.
func fromTable(attrs string) string {
	return "STEP fill (APPLY $INSERT 'items' TO OPERATOR (@Consumer) SELECT * FROM OPERATOR ($FILE_READER ATTR (FileName = @Input" + attrs + ")););"
}

func TestAResumeGoesOnAfterAColumnWasAdded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string][2]string{"by name": {", Format = 'CSV'", "n|note\n"}, "by position": {}} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, fromTable(c[0]))
			j.Write("in/a.txt", c[1]+records(1, 100))
			j.killAt(31)
			j.db.Exec("ALTER TABLE items ADD added text")
			j.killAt(61)
			j.run().Exits(0)
			j.hasItems(100)
		})
	}
}

func TestEachWayOutOfALaterFilesNewColumnWorks(t *testing.T) {
	t.Parallel()
	for name, wayOut := range map[string]func(*job) []string{
		"ignore it": func(*job) []string { return set("FileReaderAcceptExcessColumns='Yes'") },
		"add it": func(j *job) []string {
			j.db.Exec("ALTER TABLE items ADD extra text")
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, fromTable(", Format = 'CSV'"))
			j.Write("in/a.txt", "n|note\n"+records(1, 50))
			j.Write("in/b.txt", "n|note|extra\n"+strings.ReplaceAll(records(51, 100), "\n", "|x\n"))
			j.run().Exits(12).Says("AcceptExcessColumns")
			j.run(wayOut(j)...).Exits(0)
			j.hasItems(100)
		})
	}
}
