package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"loader/internal/nearest"
	"loader/internal/sqltext"
	"loader/operators"
)

// placed is a statement and the index of the script string that holds it.
type placed struct {
	sqltext.Statement
	text int
}

// statementsOf parses a group, leaving out what means nothing to PostgreSQL.
func statementsOf(group operators.Group) ([]placed, error) {
	var statements []placed
	for text, sql := range group.SQL {
		parsed, err := sqltext.Parse(sql)
		if err != nil {
			return []placed{{text: text}}, err
		}
		for _, statement := range parsed {
			if statement.Verb != sqltext.NoOp {
				statements = append(statements, placed{statement, text})
			}
		}
	}
	return statements, nil
}

func canonical(sql string) string {
	statements, err := sqltext.Parse(sql)
	if err != nil {
		return sql
	}
	var text strings.Builder
	for _, statement := range statements {
		text.WriteString(statement.Canonical() + ";")
	}
	return text.String()
}

// groupsOf includes a producer's query, which the script gives as an attribute.
func groupsOf(use operators.Use) []operators.Group {
	if use.Role == operators.AsProducer {
		return []operators.Group{{SQL: use.Config.List("SelectStmt")}}
	}
	return use.Groups
}

func explain(use operators.Use) []string {
	var sent []string
	for _, group := range groupsOf(use) {
		if group.Generate != "" {
			sent = append(sent, strings.TrimSpace(string(group.Generate)+" "+group.Table))
			continue
		}
		statements, _ := statementsOf(group) // check reports what does not parse
		for _, statement := range statements {
			sent = append(sent, statement.Text)
		}
	}
	return sent
}

// repeats finds the statements that cannot commit with their position.
func repeats(use operators.Use) (some, all bool) {
	all = true
	for _, group := range use.Groups {
		statements, _ := statementsOf(group) // check reports what does not parse
		for _, s := range statements {
			_, isSetting := setting(s.Statement)
			alone := s.Alone || s.MayBeAlone && len(statements) == 1
			some, all = some || alone, all && (alone || isSetting)
		}
	}
	return some, some && all
}

// checker collects the findings on one use of an operator.
type checker struct {
	use      operators.Use
	group    int
	findings []operators.Finding
}

func (k *checker) fault(attr, format string, args ...any) {
	k.findings = append(k.findings, operators.Finding{Attr: attr, Message: fmt.Sprintf(format, args...)})
}

func (k *checker) faultAt(s placed, offset int, format string, args ...any) *operators.Finding {
	finding := operators.Finding{InSQL: true, Group: k.group, Text: s.text, Offset: offset, Message: fmt.Sprintf(format, args...)}
	if k.use.Role == operators.AsProducer {
		finding = operators.Finding{Attr: "SelectStmt", InSQL: true, Offset: offset, Message: finding.Message}
	}
	k.findings = append(k.findings, finding)
	return &k.findings[len(k.findings)-1]
}

func check(use operators.Use) []operators.Finding {
	k := checker{use: use}
	k.attributes()
	for i, group := range groupsOf(use) {
		k.group = i
		statements, err := statementsOf(group)
		var syntax *sqltext.Error
		if errors.As(err, &syntax) {
			k.faultAt(statements[0], syntax.Offset, "%s", syntax.Message)
			continue
		}
		for _, s := range statements {
			k.fieldsAndNotes(s)
		}
		switch use.Role {
		case operators.AsConsumer:
			k.dml(group, statements)
		case operators.AsStandalone:
			k.transaction(group, statements)
		case operators.AsProducer, operators.AsSaver:
			k.query(statements)
		}
	}
	return k.findings
}

// hostAndUser matches Teradata's host/user,password.
var hostAndUser = regexp.MustCompile(`^\s*[\w.:-]+/[^/]`)

func (k *checker) attributes() {
	config := k.use.Config
	k.teradataAttributes()
	if _, err := logonOf(config).schema(); err != nil {
		k.fault("WorkingDatabase", "%v", err)
	}
	if id := config.Text("TdpId"); strings.Contains(id, "://") && !strings.HasPrefix(strings.TrimSpace(id), "postgres") {
		k.fault("TdpId", "TdpId must be host[:port] or a postgres:// URL")
	} else if hostAndUser.MatchString(id) {
		k.fault("TdpId", "TdpId must be host[:port] or a postgres:// URL; give the user in UserName, and the password in UserPassword")
	}
	for _, code := range config.Values["ErrorList"] {
		if _, err := parseErrorList([]string{code}); err != nil {
			k.fault("ErrorList", "%v", err)
		}
	}
	switch k.use.Role {
	case operators.AsProducer:
		if config.Text("SelectStmt") == "" && config.Text("SourceTable") == "" {
			k.fault("", "%s needs SelectStmt or SourceTable", config.Name)
		}
	case operators.AsConsumer:
		if len(k.use.Groups) == 0 {
			k.fault("", "%s has nothing to apply; give APPLY a statement or $INSERT", config.Name)
		}
	case operators.AsSaver:
		if len(k.use.Groups) == 0 {
			k.fault("", "SAVE needs a query: SAVE name = 'SELECT …' FROM OPERATOR (…)")
		}
	}
}

func (k *checker) fieldsAndNotes(s placed) {
	for _, note := range s.Notes {
		k.faultAt(s, note.Offset, "%s", note.Message).Warning = !note.Fatal
	}
	names := slices.Clone(k.use.Saved)
	if k.use.Role == operators.AsConsumer {
		if k.use.Columns == nil {
			return
		}
		for _, column := range k.use.Columns {
			names = append(names, column.Name)
		}
	}
	for _, field := range s.Fields {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, field.Name) }) {
			k.faultAt(s, field.Offset, "no field or saved value is named %s%s", field.Name, nearest.Hint(field.Name, names))
		}
	}
}

func (k *checker) dml(group operators.Group, statements []placed) {
	const onlyInserts = "Load can only insert; use the Update or Stream operator for %s"
	load := k.use.Config.Spec.Type == typeLoad
	if group.Generate != "" {
		if group.Table == "" && k.use.Config.Text("TargetTable") == "" {
			k.fault("", "%s needs a table: write %[1]s 'table' or set TargetTable", group.Generate)
		}
		if load && group.Generate == operators.GenerateUpsert {
			k.fault("", onlyInserts, "an upsert")
		}
		return
	}
	if len(statements) == 0 {
		k.fault("", "APPLY has a group with no statement in it")
		return
	}
	if group.Upsert && (len(statements) != 2 || statements[0].Verb != sqltext.Update || statements[1].Verb != sqltext.Insert) {
		k.faultAt(statements[0], statements[0].Offset, "INSERT FOR MISSING UPDATE ROWS needs one UPDATE and then one INSERT")
	}
	for _, s := range statements {
		switch {
		case s.Alone || slices.Contains([]sqltext.Verb{sqltext.Begin, sqltext.Commit, sqltext.Rollback, sqltext.Set, sqltext.Database}, s.Verb):
			k.faultAt(s, s.Offset, "a record cannot run this statement: the loader owns the transaction and the session. Put it in a DDL step, or set WorkingDatabase")
		case load && (s.Verb != sqltext.Insert || s.Overwrites):
			k.faultAt(s, s.Offset, onlyInserts, "this statement")
		}
	}
}

// transaction checks that a group can commit together with its position.
func (k *checker) transaction(group operators.Group, statements []placed) {
	if group.Generate != "" {
		k.fault("", "%s needs records; add a SELECT to the APPLY", group.Generate)
	}
	listed, _ := parseErrorList(k.use.Config.Values["ErrorList"]) // attributes reports what is wrong with it
	for i, s := range statements {
		last := i == len(statements)-1
		if s.Drops && listed.anywhere[codeUndefinedTable] && !strings.Contains(s.Canonical(), " if exists ") &&
			slices.ContainsFunc(statements[i+1:], func(later placed) bool { return later.Verb != sqltext.Commit }) {
			k.faultAt(s, s.Offset, "if there is nothing to drop, the script passes over this whole group, and the statements after the DROP do not run; "+
				"write IF EXISTS, or give the DROP a group of its own").Warning = true
		}
		switch {
		case s.Alone && len(statements) > 1:
			k.faultAt(s, s.Offset, "PostgreSQL will not run this statement in a transaction; give it a group of its own")
		case s.Verb == sqltext.Rollback,
			s.Verb == sqltext.Begin && (i > 0 || statements[len(statements)-1].Verb != sqltext.Commit),
			s.Verb == sqltext.Commit && (!last || i == 0):
			k.faultAt(s, s.Offset, "a group is one transaction: BEGIN and COMMIT may wrap it but not split it. Put each transaction in a group of its own")
		}
	}
}

func (k *checker) query(statements []placed) {
	for i, s := range statements {
		if setting := s.Verb == sqltext.Set || s.Verb == sqltext.Database; setting == (i == len(statements)-1) {
			k.faultAt(s, s.Offset, "there must be one query here, with at most SET and DATABASE statements before it")
			return
		}
	}
}
