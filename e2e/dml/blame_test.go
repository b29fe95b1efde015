package dml_test

import (
	"fmt"
	"strings"
	"testing"
)

func triggerDoing(body string) string {
	return keyed + "; CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN\n" + body + `
	  RETURN NEW; END $$; CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`
}

func TestWhateverATriggerRaisesForARecordRejectsIt(t *testing.T) {
	everyWay(t, triggerDoing(`ASSERT NEW.v <> 'assert';
	  IF NEW.v = 'deep' THEN INSERT INTO t VALUES (NEW.k, NEW.v); END IF;
	  IF NEW.v ~ '^[0-9X]' THEN RAISE 'no' USING ERRCODE = NEW.v; END IF;`)+"; ALTER FUNCTION f() SET max_stack_depth = '200kB'", func(r *rig, way string) {
		r.job("k v", insertKV, "1|a", "2|assert", "3|deep", "4|55000", "5|0A000", "6|XX000", "7|42P01", "8|55000", "9|z").run(4, way)
		r.rejected("2|P0004", "3|54001", "4|55000", "5|0A000", "6|XX000", "7|42P01", "8|55000")
		r.has("SELECT k FROM t ORDER BY 1", "1", "9")
	})
}

func TestFaultOfTheJobOrTheServerRejectsNoRecord(t *testing.T) {
	t.Parallel()
	for code, fault := range map[string]string{
		"42P01": "INSERT INTO nosuch VALUES (1)", "42601": "EXECUTE 'SELEC 1'", "42883": "PERFORM nosuch()", "53100": "RAISE disk_full",
	} {
		t.Run(code, func(t *testing.T) {
			r := newRig(t, triggerDoing("IF NEW.k = 2 THEN "+fault+"; END IF;"))
			r.job("k v", insertKV, "1|a", "2|b").run(12).Says(code)
			r.has("SELECT to_regclass('t_et')", "NULL")
		})
	}
}

func TestValueThatAFunctionCannotParseIsRejected(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (k int, v tsquery)")
	r.job("k v", quote("INSERT INTO t VALUES (:k, to_tsquery('simple', :v))"), "1|a", "2|a & & b", "3|c").run(4)
	r.rejected("2|42601")
}

func TestJSONThatOnlyTheServerRefusesIsRejected(t *testing.T) {
	everyWay(t, "CREATE TABLE t (k int PRIMARY KEY, b jsonb, j json)", func(r *rig, way string) {
		deep := strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000)
		r.Write("a.csv", "k,b,j\n1,1,1\n2,"+deep+",2\n3,3,"+deep+"\n4,1e999999,4\n5,"+deep[1:]+",5\n6,[6],[6]\n")
		r.Write("job.tpt", `DEFINE JOB j (APPLY @Dml TO OPERATOR (@Op ATTR (TargetTable = 't'))
		  SELECT * FROM OPERATOR ($FILE_READER ATTR (FileName = 'a.csv', Format = 'CSV')););`)
		r.run(4, way, "Dml='$INSERT'")
		r.has("SELECT source_line, error_code, error_column FROM t_et ORDER BY 1", "3|54001|b", "4|54001|j", "5|22003|b", "6|54001|b")
		r.has("TABLE t ORDER BY 1", "1|1|1", "6|[6]|[6]")
	})
}

func TestWidestTable(t *testing.T) {
	var columns []string
	for i := 1; i < 1600; i++ {
		columns = append(columns, fmt.Sprintf("c%d smallint DEFAULT 7", i))
	}
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, "+strings.Join(columns, ", ")+", CHECK (c1599 > 0))")
	r.Write("a.jsonl", `{"id":1,"c1":1}`+"\n"+`{"id":2,"c1599":0}`+"\n"+`{"id":1,"c1599":2}`+"\n")
	r.Run("load", "a.jsonl", "-t", "t", "--upsert").Exits(4)
	// With no reject, these go a set at a time.
	r.Write("b.jsonl", `{"id":3,"c900":3}`+"\n"+`{"id":1,"c900":null}`+"\n"+`{"id":4,"c1":4}`+"\n")
	r.Run("load", "b.jsonl", "-t", "t", "--upsert").Exits(0)
	r.has("SELECT id, c1, c900, c1599 FROM t ORDER BY 1", "1|1|NULL|2", "3|7|3|7", "4|4|7|7")
	r.rejected("2|23514")
}
