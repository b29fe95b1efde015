package sqltext_test

import (
	"fmt"
	"strings"
	"testing"

	"loader/internal/sqltext"
)

func only(t *testing.T, sql string) sqltext.Statement {
	t.Helper()
	statements, err := sqltext.Parse(sql)
	if err != nil {
		t.Fatal(err)
	}
	return statements[0]
}

func TestWrites(t *testing.T) {
	for sql, want := range map[string]string{
		"INSERT INTO s.t (a, \"B\", c) VALUES (1, 2, DEFAULT)":                     "[{s.t [a B] [] false}]",
		"INSERT INTO t VALUES (DEFAULT, 1), (DEFAULT, DEFAULT, 2)":                 "[{t [] [1 2] false}]",
		"INSERT INTO t DEFAULT VALUES":                                             "[{t [] [] false}]",
		"INSERT INTO t (SELECT * FROM u)":                                          "[{t [] [] true}]",
		"INSERT INTO t (a) SELECT 1 ON CONFLICT (a) DO UPDATE SET b = 1":           "[{t [a b] [] false}]",
		"UPDATE t SET a = DEFAULT, (b, c) = (1, 2), d = 3 WHERE e = 4":             "[{t [b c d] [] false}]",
		"MERGE INTO t USING u ON true WHEN NOT MATCHED THEN INSERT (a) VALUES (1)": "[{t [a] [] false}]",
		"WITH x AS (UPDATE u SET a = 1 RETURNING *) INSERT INTO t TABLE x":         "[{u [a] [] false} {t [] [] true}]",
		"COPY t (a) FROM '/data'":                                                  "[{t [a] [] false}]",
		"COPY t TO '/data'":                                                        "[]",
		"DELETE FROM t":                                                            "[]",
	} {
		if got := fmt.Sprint(only(t, sql).Writes()); got != want {
			t.Errorf("%s writes %s, want %s", sql, got, want)
		}
	}
}

func TestKindsOfStatement(t *testing.T) {
	for sql, want := range map[string]string{
		"DROP INDEX i ON t":                          "drops",
		"ALTER TABLE t DROP a, DROP CONSTRAINT c":    "drops",
		"ALTER TABLE t DROP a, ADD b int":            "",
		"CALL p()":                                   "maybe alone",
		"REINDEX TABLE t":                            "maybe alone",
		"REINDEX SCHEMA s":                           "",
		"DO 'BEGIN COMMIT; END'":                     "maybe alone",
		"DO 'BEGIN NULL; END'":                       "",
		"SELECT pg_catalog.set_config('a','',false)": "configures",
		"SELECT set_config('a', 'b', true)":          "",
		"SELECT set_config('a', f(), false)":         "",
		"SELECT set_config('a', 'b', false) FROM t":  "",
		"INSERT INTO s.t SELECT 1 EXCEPT TABLE t":    "reads its table",
		"INSERT INTO t SELECT * FROM u":              "",
	} {
		s, got := only(t, sql), ""
		for kind, is := range map[string]bool{"drops": s.Drops, "maybe alone": s.MayBeAlone, "configures": s.Configures, "reads its table": s.ReadsTable()} {
			if is {
				got += kind
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestLookup(t *testing.T) {
	for sql, want := range map[string]string{
		"INSERT INTO t VALUES ((SELECT k FROM d))":                                "none",
		"INSERT INTO t SELECT :a WHERE EXISTS (SELECT FROM d)":                    "none",
		"INSERT INTO t SELECT * FROM unnest(:a)":                                  "none",
		"WITH x AS (DELETE FROM d RETURNING *) INSERT INTO t SELECT * FROM x":     "none",
		"INSERT INTO t SELECT k FROM d WHERE code = :a":                           "true",
		"INSERT INTO t SELECT k FROM find(:a)":                                    "true",
		"INSERT INTO t SELECT k FROM d WHERE code = :a AND :b > 0 ORDER BY k":     "EXISTS (SELECT WHERE true AND ($1 > 0)) AND NOT EXISTS (SELECT FROM d WHERE true AND (code = $0) AND ($1 > 0))",
		"INSERT INTO t SELECT k FROM d WHERE NOT EXISTS (TABLE t WHERE k = code)": "EXISTS (SELECT WHERE true) AND NOT EXISTS (SELECT FROM d WHERE true)",
	} {
		got := "none"
		if lookup := only(t, sql).Lookup(); lookup != nil {
			missed, err := lookup.Missed(false, func(query sqltext.Fragment) (bool, error) { return !strings.Contains(string(query), "code"), nil })
			if err != nil {
				t.Fatal(err)
			}
			got = missed.Bind(func(field int) string { return fmt.Sprint("$", field) })
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
}

func TestRenameIndexColumnsLeavesOtherNamesAlone(t *testing.T) {
	got := sqltext.RenameIndexColumns(`CREATE INDEX a ON a.a USING btree (a COLLATE a, "B" a DESC) INCLUDE (fillfactor) WITH (fillfactor='61')`,
		map[string]string{"a": "B", "B": "a", "fillfactor": `x"y`})
	if want := `CREATE INDEX a ON a.a USING btree ("B" COLLATE a, "a" a DESC) INCLUDE ("x""y") WITH (fillfactor='61')`; got != want {
		t.Errorf("got %s", got)
	}
}
