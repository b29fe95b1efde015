package sqltext

import "testing"

func TestAccumulates(t *testing.T) {
	for sql, want := range map[string]bool{
		`UPDATE t SET v = :v WHERE id = :id`:                                                       false,
		`UPDATE t SET v = :v, w = price * :n WHERE id = :id AND v < :v`:                            false,
		`UPDATE t SET v = coalesce(:v, v), w = greatest(t.w, :w) WHERE id = :id`:                   false,
		`UPDATE t SET v = d.v FROM dim d WHERE d.id = :id AND t.id = d.id`:                         false,
		`UPDATE t SET length = length(:v) WHERE id = :id`:                                          false,
		`INSERT INTO t VALUES (:id, :v) ON CONFLICT (id) DO UPDATE SET v = excluded.v`:             false,
		`DELETE FROM t WHERE id = :id`:                                                             false,
		`MERGE INTO t USING (SELECT :v AS v) s ON true WHEN MATCHED THEN UPDATE SET v = s.v`:       false,
		`UPDATE t SET v = v + :v WHERE id = :id`:                                                   true,
		`UPDATE s.t AS a SET "V" = a."V" || :v WHERE id = :id`:                                     true,
		`UPDATE t SET v = :v, previous = v WHERE id = :id`:                                         true,
		`UPDATE t SET v = coalesce(v, 0) + :v WHERE id = :id`:                                      true,
		`UPDATE t SET v = coalesce(v + :v, :v) WHERE id = :id`:                                     true,
		`UPDATE t SET (v, w) = (v + 1, :w) WHERE id = :id`:                                         true,
		`UPDATE t SET v = o.v + :v FROM t o WHERE o.id = :id AND t.id = o.id`:                      true,
		`INSERT INTO t VALUES (:id, :v) ON CONFLICT (id) DO UPDATE SET v = t.v + excluded.v`:       true,
		`MERGE INTO t x USING (SELECT :v AS d) s ON true WHEN MATCHED THEN UPDATE SET v = x.v + 1`: true,
		`CALL add(:id, :v)`: true,
	} {
		statements, err := Parse(sql)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		if got := statements[0].Accumulates(); got != want {
			t.Errorf("%s accumulates: %t", sql, got)
		}
	}
}
