package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"loader/internal/sqltext"
	"loader/operators"
)

// loop writes the PL/pgSQL block.
type loop struct {
	batch   *batch
	actions []*action
	care
	asBytes bool
	// cursors counts those that give the rows; cursorOf says which has a param, by its name.
	cursors       int
	cursorOf      map[string]int
	declare, body strings.Builder
}

func (l *loop) printf(format string, args ...any) { fmt.Fprintf(&l.body, format+"\n", args...) }

// loopFrame asks for generic plans. Otherwise the first few rows get plans of
// their own, in which an expression may fail before any row is matched, and a
// record's fate would depend on its place in the block.
const loopFrame = `#variable_conflict use_column
DECLARE
loader_result record; loader_unit int := -1; loader_statement int; loader_param int := -1; loader_hit bool;
loader_counts bigint[] := pg_catalog.array_fill(0::bigint, ARRAY[%d], ARRAY[0]); loader_verdicts json[] := '{}';
loader_column text; loader_detail text; loader_constraint text; loader_place text; loader_again bool := false; loader_try int;
loader_plans text := pg_catalog.current_setting('plan_cache_mode');
%s
BEGIN
SET LOCAL plan_cache_mode = force_generic_plan;
<<loader_loop>> LOOP
%s
BEGIN
%s
END;
END LOOP;
%s
PERFORM pg_catalog.set_config('plan_cache_mode', loader_plans, true);
PERFORM pg_catalog.set_config('loader.tally', pg_catalog.json_build_object('Counts', loader_counts, 'Verdicts', loader_verdicts)::text, true);
END`

// raceTries is how often a record is applied before its duplicate is believed; see statement.races.
const raceTries = 3

const getConstraint = "GET STACKED DIAGNOSTICS loader_constraint = CONSTRAINT_NAME;"

// mayHaveRaced is the condition under which a statement's duplicate is tried again.
// The server fills a table's indexes in order. So a row that fails in one after
// the index of an upsert's key has met no row with that key, and is a true duplicate.
func mayHaveRaced(a *action, i int) string {
	condition := fmt.Sprintf("loader_try < %d", raceTries)
	if i == 0 || !a.statements[i-1].upserts || a.statements[i-1].Simple == nil || a.statements[i-1].table != a.statements[i].table {
		return condition
	}
	var key []string
	for _, term := range a.statements[i-1].Simple.Keys {
		key = append(key, term.Column)
	}
	afterKey := false
	for _, u := range a.statements[i].table.Uniques {
		if afterKey && !u.Local {
			condition += " AND loader_constraint <> '" + strings.ReplaceAll(u.Name, "'", "''") + "'"
		}
		afterKey = afterKey || !u.Partial && !u.Exclusion && !u.Deferrable && !u.Local && subset(u.Columns, key)
	}
	return condition
}

func (l *loop) sql() string {
	rowSecurity := false
	var racing []string
	for i, a := range l.actions {
		keyword := "ELSIF"
		if i == 0 {
			keyword = "IF"
		}
		l.printf("%s loader_row0.action = %d THEN", keyword, a.id)
		l.action(a)
		for n, s := range a.statements {
			rowSecurity = rowSecurity || s.table != nil && s.table.RowSecurity
			if s.races {
				racing = append(racing, fmt.Sprintf("loader_row0.action = %d AND loader_statement = %d AND %s", a.id, n, mayHaveRaced(a, n)))
			}
		}
	}
	l.printf("END IF;")
	var fetch, closing string
	for n := range l.cursors {
		fmt.Fprintf(&l.declare, "loader_cursor%d refcursor := 'loader_rows%[1]d'; loader_row%[1]d record;\n", n)
		fetch += fmt.Sprintf("FETCH loader_cursor%d INTO loader_row%[1]d; ", n)
		closing += fmt.Sprintf("CLOSE loader_cursor%d; ", n)
	}
	fetch += "EXIT WHEN NOT FOUND; loader_unit := loader_unit + 1;"
	if l.careful {
		// OTHERS leaves out an ASSERT.
		l.printf("EXCEPTION WHEN OTHERS OR assert_failure THEN %s", getConstraint)
		if racing != nil {
			fetch = "IF loader_again THEN loader_again := false; loader_try := loader_try + 1; ELSE " + fetch + " loader_try := 1; END IF;"
			l.printf("IF SQLSTATE IN ('%s', '%s') AND (%s) THEN loader_again := true; CONTINUE; END IF;", codeUnique, codeExclusion, strings.Join(racing, " OR "))
		}
		l.rejectOrRaise(rowSecurity)
	}
	block := fmt.Sprintf(loopFrame, countKinds*len(l.batch.program.routes), l.declare.String(), fetch, l.body.String(), closing)
	tag := "$loader$"
	for n := 0; strings.Contains(block, tag); n++ {
		tag = "$loader" + strconv.Itoa(n) + "$"
	}
	return "DO " + tag + block + tag
}

// rejectOrRaise writes the handler of a row's error.
func (l *loop) rejectOrRaise(rowSecurity bool) {
	l.printf("IF SQLSTATE ~ '^(%s)' AND NOT (%t AND SQLSTATE = '%s') THEN RAISE; END IF;", strings.Join(theServers, "|"), rowSecurity, codeNoPrivilege)
	// Whatever a type says of a value is about the value: tsquery has a syntax error for it.
	l.printf("IF SQLSTATE ~ '^(%s)' AND SQLSTATE <> '%s' AND loader_param < 0 THEN", strings.Join(theJobs, "|"), codeNoPrivilege)
	if l.blamed == nil {
		l.printf("RAISE; END IF;")
	} else {
		l.printf("GET STACKED DIAGNOSTICS loader_place = PG_EXCEPTION_CONTEXT;")
		l.printf(`IF NOT pg_catalog.current_setting('loader.blamed')::jsonb ? (SQLSTATE || pg_catalog.split_part(loader_place, E'\n', 1)) THEN RAISE; END IF; END IF;`)
	}
	l.printf("GET STACKED DIAGNOSTICS loader_column = COLUMN_NAME, loader_detail = PG_EXCEPTION_DETAIL;")
	l.printf("%s loader_param := -1;", addVerdict("SQLSTATE",
		", 'Column', loader_column, 'Message', left(SQLERRM, 500), 'Detail', left(loader_detail, 500), 'Constraint', loader_constraint"))
}

func addVerdict(code, more string) string {
	return "loader_verdicts := loader_verdicts || pg_catalog.json_build_object('Unit', loader_unit, 'Statement', loader_statement, 'Param', loader_param, 'Code', " + code + more + ");"
}

func (l *loop) action(a *action) {
	rows := func(i int) string { return fmt.Sprintf("loader_rows_%d_%d", a.id, i) }
	l.printf("loader_hit := false;")
	for i, s := range a.statements {
		fmt.Fprintf(&l.declare, "%s bigint;\n", rows(i))
		fallback := i > 0 && a.statements[i-1].upserts
		if fallback {
			l.printf("%s := 0; IF loader_missed_%d_%d THEN", rows(i), a.id, i-1)
		}
		l.statement(a, i, s, rows(i))
		if fallback {
			l.printf("END IF;")
		}
	}
	// Variables survive a rollback, so nothing is counted until the whole action has happened.
	add := func(kind int, n string) string {
		return fmt.Sprintf("loader_counts[%d] := loader_counts[%[1]d] + %s;", a.target*countKinds+kind, n)
	}
	l.printf("IF loader_hit THEN %s ELSE %s END IF;", add(countApplied, "1"), add(countFiltered, "1"))
	for i, s := range a.statements {
		if s.table != nil {
			l.printf("%s", add(countKind(s.Verb), rows(i)))
		}
	}
}

// refuse rejects the row. If no statement before can have changed anything, it needs no rollback.
func refuse(a *action, i int, signal string) string {
	if i == 0 || i == 1 && a.statements[0].upserts {
		return addVerdict("'"+signal+"'", "") + " CONTINUE loader_loop;"
	}
	return "RAISE SQLSTATE '" + signal + "';"
}

// value is the expression for a param: the cursor's column, or the variable that it was converted into.
func (l *loop) value(a *action, param int) string {
	if l.batch.asText(a, param) {
		return paramName(a, param)
	}
	return "(" + l.column(paramName(a, param)) + ")"
}

func (l *loop) column(name string) string {
	return "loader_row" + strconv.Itoa(l.cursorOf[name]) + "." + name
}

func (l *loop) statement(a *action, i int, s *statement, rows string) {
	l.printf("loader_statement := %d;", i)
	if i > 0 {
		l.printf("IF pg_catalog.substr(loader_row0.stop, %d, 1) = '\\x01' THEN %s END IF;", i+1, refuse(a, i, signalLateFault))
	}
	for n, param := range s.params {
		p, name := a.params[param], paramName(a, param)
		if !l.batch.asText(a, param) || slices.Index(s.params, param) < n {
			continue
		}
		if p.first == i {
			fmt.Fprintf(&l.declare, "%s %s;\n", name, p.typ.SQL)
		}
		text := l.column(name)
		if l.asBytes {
			text = "pg_catalog.convert_from(" + text + ", 'UTF8')"
		}
		if l.batch.sheets[a.id].textual[param] || l.asBytes {
			l.printf("loader_param := %d; %s := %s; loader_param := -1;", param, name, l.batch.typed(a, param, text))
		} else {
			l.printf("%s := %s;", name, l.batch.typed(a, param, text))
		}
	}
	if s.upserts {
		fmt.Fprintf(&l.declare, "loader_missed_%d_%d bool;\n", a.id, i)
		l.printf("loader_missed_%d_%d := false;", a.id, i)
	}
	l.printf("BEGIN")
	sql := s.Bind(func(field int) string { return l.value(a, s.params[field]) })
	if s.yields && s.Verb != sqltext.Call {
		l.printf("%s := 0; FOR loader_result IN %s LOOP %[1]s := %[1]s + 1; END LOOP;", rows, sql)
	} else {
		l.printf("%s; GET DIAGNOSTICS %s = ROW_COUNT;", sql, rows)
	}
	l.judge(a, i, s, rows)
	if s.duplicate == operators.Ignore && l.careful {
		l.printf("EXCEPTION WHEN unique_violation OR exclusion_violation THEN %s := 0;", rows)
		if s.races {
			l.printf("%s IF %s THEN RAISE; END IF;", getConstraint, mayHaveRaced(a, i))
		}
	}
	l.printf("END;")
}

// judge acts on the number of rows that a statement touched.
func (l *loop) judge(a *action, i int, s *statement, rows string) {
	switch {
	case s.missed != nil:
		l.printf("IF %s = 0 THEN IF (%s) THEN %s END IF; END IF;", rows,
			s.missed(func(field int) string { return l.value(a, s.params[field]) }), refuse(a, i, signalMissing))
	case s.looksUp:
	case s.upserts:
		l.printf("loader_missed_%d_%d := %s = 0;", a.id, i, rows)
	case (s.Verb == sqltext.Update || s.Verb == sqltext.Delete) && s.missing != operators.Ignore:
		l.printf("IF %s = 0 THEN %s END IF;", rows, refuse(a, i, signalMissing))
	case s.table == nil || s.Verb == sqltext.Insert && s.table.Opaque && s.Simple != nil && s.Simple.Conflict == nil:
		// A trigger that sends the row elsewhere, or a call, counts no row and has still applied it.
		l.printf("loader_hit := true;")
	}
	if s.extra == operators.Mark {
		l.printf("IF %s > 1 THEN RAISE SQLSTATE '%s'; END IF;", rows, signalExtra)
	}
	l.printf("IF %s > 0 THEN loader_hit := true; END IF;", rows)
}
