package dml_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
)

const scenarioFields = "op k j amt note day span ref"

// shape is a kind of table t.
type shape struct {
	name string
	// keyType is that of k, and spellings are formats that give equal values of it.
	keyType   string
	spellings []string
	// key are the columns that the DML looks rows up by.
	key         string
	constraints string
	after       string
	// primary means that key is the primary key.
	primary bool
	// writesParents means that a foreign key refers to t.
	writesParents bool
}

const primaryK = ", PRIMARY KEY (k)"

var shapes = []shape{
	{name: "no key"},
	{name: "primary key", primary: true, constraints: primaryK, spellings: []string{"%d", "0%d", " %d", "+%d"}},
	{name: "plain indexes", primary: true, constraints: primaryK, after: "CREATE INDEX ON t (amt); CREATE INDEX ON t (note)"},
	{name: "composite key", primary: true, key: "k, j", constraints: ", PRIMARY KEY (k, j)"},
	{name: "part of the key", constraints: ", PRIMARY KEY (k, j)"},
	{name: "more than the key", key: "k, j", constraints: primaryK},
	{name: "second unique index", primary: true, constraints: primaryK + ", UNIQUE (ref)"},
	{name: "unique index on a changing column", primary: true, constraints: primaryK + ", UNIQUE (note)"},
	{name: "partial unique index", after: "CREATE UNIQUE INDEX ON t (k) WHERE amt > 20"},
	{name: "numeric key", primary: true, keyType: "numeric", constraints: primaryK, spellings: []string{"%d", "%d.0", "%d.00", "%d0e-1"}},
	{name: "rounded key", primary: true, keyType: "numeric(9,1)", constraints: primaryK, spellings: []string{"%d", "%d.00", "%d.04"}},
	{name: "padded key", primary: true, keyType: "char(6)", constraints: primaryK, spellings: []string{"k%d", "k%d ", "k%d       "}},
	{name: "varchar key", primary: true, keyType: "varchar(5)", constraints: primaryK, spellings: []string{"%5d", "%5d  "}},
	{name: "citext key", primary: true, keyType: "citext", constraints: primaryK, spellings: []string{"k%d", "K%d"}},
	{name: "interval key", primary: true, keyType: "interval", constraints: primaryK, spellings: []string{"%d minutes", "%d min 0 s"}},
	{name: "foreign key", primary: true, constraints: primaryK + ", FOREIGN KEY (ref) REFERENCES known"},
	{name: "deferred foreign key", primary: true, constraints: primaryK + ", FOREIGN KEY (ref) REFERENCES known DEFERRABLE INITIALLY DEFERRED"},
	{name: "deferred unique", constraints: ", UNIQUE (k) DEFERRABLE INITIALLY DEFERRED"},
	{name: "self-reference", primary: true, writesParents: true, constraints: primaryK + ", FOREIGN KEY (ref) REFERENCES t"},
	{name: "referenced", primary: true, writesParents: true, constraints: primaryK, after: "ALTER TABLE u ADD FOREIGN KEY (k) REFERENCES t ON DELETE CASCADE"},
	{name: "check", primary: true, constraints: primaryK + ", CHECK (amt BETWEEN -30 AND 120)"},
	{name: "not null", primary: true, constraints: primaryK, after: "ALTER TABLE t ALTER note SET NOT NULL, ALTER day SET NOT NULL"},
	{name: "trigger", primary: true, constraints: primaryK, after: `
	  CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	    IF NEW.amt = 13 THEN RAISE 'unlucky'; END IF;
	    INSERT INTO u VALUES (NEW.k, (SELECT count(*) FROM t)); RETURN NEW; END $$;
	  CREATE TRIGGER note AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note()`},
	{name: "partitions", primary: true, constraints: primaryK + ") PARTITION BY RANGE (k", after: `
	  CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (5); CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (6) TO (MAXVALUE)`},
}

func (s shape) ddl() string {
	return fmt.Sprintf(`CREATE TABLE known AS SELECT generate_series(0, 150) AS ref; ALTER TABLE known ADD PRIMARY KEY (ref);
	  CREATE TABLE u (k %[1]s, amt numeric, day date);
	  CREATE TABLE t (k %[1]s, j int, amt numeric(7,2), note varchar(4), day date, span interval, ref int %s); %s`,
		cmp.Or(s.keyType, "int"), s.constraints, s.after)
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

const (
	insertT = "INSERT INTO t VALUES (:k, :j, :amt, :note, :day, :span, :ref)"
	insertU = "INSERT INTO u VALUES (:k, :amt, :day)"
)

// dml makes the targets of a step, and tells whether they only insert.
func (s shape) dml(random *rand.Rand) (targets []target, onlyInserts bool) {
	key := cmp.Or(s.key, "k")
	where := " WHERE k = :k"
	if key != "k" {
		where += " AND j = :j"
	}
	of := func(upsert bool, sql ...string) group {
		return group{sql: sql, upsert: upsert, ignoreDuplicate: random.IntN(4) == 0, ignoreMissing: !upsert && random.IntN(4) == 0, markExtra: random.IntN(12) == 0}
	}
	insert, remove := of(false, insertT), of(false, "DELETE FROM t"+where)
	add := "UPDATE t SET amt = amt / 2 + :amt, span = :span" + where
	replace := "UPDATE t SET amt = :amt, note = :note, span = :span" + where
	upserts := []group{of(true, add, insertT), of(true, replace, insertT), of(true, "UPDATE t SET amt = :amt, note = :note"+where, strings.Replace(insertT, ":span", "NULL", 1))}
	if s.primary {
		set := "j = :j, "
		if key != "k" {
			set = ""
		}
		generated := of(true, "UPDATE t SET "+set+"amt = :amt, note = :note, day = :day, span = :span, ref = :ref"+where, insertT)
		generated.written = "$UPSERT 't'"
		on := insertT + " ON CONFLICT (" + key + ") DO "
		upserts = append(upserts, generated, of(false, on+"NOTHING"), of(false, on+"UPDATE SET amt = t.amt / 2 + excluded.amt WHERE t.amt < 60"),
			of(false, strings.Replace(on, ":span", "NULL", 1)+"UPDATE SET amt = excluded.amt"), of(false, on+"UPDATE SET note = excluded.note"),
			of(false, "MERGE INTO t USING (SELECT) s ON"+strings.TrimPrefix(where, " WHERE")+
				" WHEN MATCHED THEN UPDATE SET amt = t.amt / 2 + :amt, note = :note WHEN NOT MATCHED THEN INSERT"+strings.TrimPrefix(insertT, "INSERT INTO t")))
	}
	upsert := pick(random, upserts...)
	mixed := target{routed: true, groups: []group{insert, of(false, pick(random, add, replace, add+" AND amt < 40")), remove, upsert}}
	audit := target{groups: []group{of(false, insertU)}}
	switch random.IntN(10) {
	case 0:
		return []target{{groups: []group{insert}}}, true
	case 1:
		return []target{{groups: []group{insert}}, audit}, true
	case 2, 3, 4:
		return []target{{groups: []group{upsert}}}, false
	case 5:
		return []target{{groups: []group{upsert, audit.groups[0]}}}, false
	case 6:
		return []target{mixed, pick(random, audit, target{groups: []group{upsert}})}, false
	}
	return []target{mixed}, false
}

var faults = []struct {
	field int
	value string
}{{1, ""}, {2, "x"}, {3, "1.2.x"}, {3, ""}, {4, "too long"}, {4, ""}, {5, "2026-02-30"}, {5, ""}, {6, "soon"}, {7, "1|2"}}

// records makes an input with hot keys, and at most one fault in a record.
func (s shape) records(random *rand.Rand, n int) []string {
	keys, faulty := pick(random, 8, 70, 70, 900), pick(random, 0, 0, 150, 12)
	spellings := s.spellings
	if spellings == nil {
		spellings = []string{"%d"}
	}
	spans := pick(random, []string{""}, []string{"", "1 day", "3 hours"})
	records := make([]string, n)
	for i := range records {
		k := random.IntN(keys)
		if random.IntN(10) == 0 {
			k = 3
		}
		fields := []string{
			fmt.Sprint(pick(random, 0, 0, 1, 1, 2, 3, 3, 4)), fmt.Sprintf(pick(random, spellings...), k), fmt.Sprint(random.IntN(2)),
			fmt.Sprint(random.IntN(70) - 10), fmt.Sprint("n", random.IntN(500)), fmt.Sprintf("2026-03-%02d", 1+random.IntN(28)),
			pick(random, spans...), pick(random, "", fmt.Sprint(random.IntN(152)), fmt.Sprint(random.IntN(keys)%151)),
		}
		if faulty > 0 && random.IntN(faulty) == 0 {
			fault := pick(random, faults...)
			fields[fault.field] = fault.value
		}
		records[i] = strings.Join(fields, "|")
	}
	return records
}
