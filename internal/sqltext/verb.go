package sqltext

import (
	"regexp"
	"slices"
)

func verbOf(ts tokens) Verb {
	switch ts.key(0) {
	case "insert":
		return Insert
	case "update":
		return Update
	case "delete":
		return Delete
	case "merge":
		return Merge
	case "call":
		return Call
	case "select", "values", "table", "with", "(":
		if !changesData(ts) {
			return Select
		}
	case "set", "reset":
		if !ts.among(1, "local", "transaction", "constraints") || ts.is(2, ".") {
			return Set
		}
	}
	return transactionVerb(ts)
}

func transactionVerb(ts tokens) Verb {
	switch {
	case ts.is(0, "begin"), ts.is(0, "start", "transaction"):
		return Begin
	case ts.is(1, "prepared"):
		return Other
	case ts.among(0, "commit", "end"):
		return Commit
	case ts.among(0, "rollback", "abort") && !ts.has("to"),
		ts.is(0, "prepare", "transaction") && ts.at(2).kind == kindString:
		return Rollback
	}
	return Other
}

// changesData finds DML in or after a WITH, and SELECT INTO.
func changesData(ts tokens) bool {
	return nil != ts.deep(func(ts tokens, i int) bool {
		switch ts[i].key {
		case "into":
			return !ts.is(i-1, "as")
		case "delete":
			return ts.is(i+1, "from") && (i == 0 || ts.is(0, "with") && ts[i-1].endsOperand())
		case "update":
			t := readTarget(ts, i+1)
			return len(t.name) > 0 && ts.is(t.end, "set")
		}
		return false
	})
}

// target is the table that DML names.
type target struct {
	name  tokens
	alias *token
	// inherits means that ONLY or * says whether child tables count.
	inherits bool
	end      int
}

// readTarget reads "[ONLY] name [*] [[AS] alias]".
func readTarget(ts tokens, i int) target {
	start := ts.past(i, "only")
	t := target{inherits: start > i, alias: noToken}
	switch {
	case start >= len(ts):
		t.end = len(ts)
		return t
	case t.inherits && ts.is(start, "("):
		t.name, t.end = ts[start].inner, start+1
	default:
		t.end = ts.nameEnd(start)
		t.name = ts[start:t.end]
	}
	if ts.is(t.end, "*") {
		t.inherits = true
		t.end++
	}
	if ts.is(t.end, "as") && ts.at(t.end+1).isName() {
		t.alias, t.end = ts[t.end+1], t.end+2
	} else if ts.at(t.end).isIdentifier() && !ts.among(t.end, "set", "values", "overriding") {
		t.alias, t.end = ts[t.end], t.end+1
	}
	return t
}

func (s *Statement) describeDML(ts tokens) {
	var t target
	switch s.Verb {
	case Insert, Merge:
		t = readTarget(ts, ts.past(1, "into"))
	case Update:
		t = readTarget(ts, 1)
	case Delete:
		t = readTarget(ts, ts.past(1, "from"))
	default:
		return
	}
	s.Table = t.name.joined()
	if s.Verb == Insert {
		s.Wildcard = len(t.name) > 0 && t.end == len(ts) && t.alias.kind == kindNone
		s.Overwrites = ts.has("do", "update")
	}
	if len(t.name) > 0 && !t.inherits && !ts.has("returning") {
		s.Simple, s.overRows = simplify(s, ts, t)
	}
}

func runsAlone(ts tokens) bool {
	switch ts.key(0) {
	case "vacuum":
		return true
	case "create", "drop":
		return ts.among(1, "database", "tablespace", "subscription") || ts.is(ts.past(1, "unique"), "index", "concurrently")
	case "alter":
		return ts.is(1, "system") ||
			ts.is(1, "database") && ts.among(3, "set", "with", "tablespace") && ts.has("tablespace") ||
			ts.is(1, "subscription") && (ts.has("publication") || ts.is(3, "set")) ||
			ts.is(1, "table") && ts.is(len(ts)-1, "concurrently")
	case "reindex":
		what := ts.find(1, "index", "table", "schema", "database", "system")
		return !ts.among(what, "index", "table") || ts.has("concurrently") || ts.is(1, "(") && ts[1].inner.has("concurrently")
	case "cluster":
		return len(ts) == 1 || ts.among(1, "verbose", "(") && len(ts) == 2
	case "discard":
		return ts.is(1, "all")
	case "commit", "rollback":
		return ts.is(1, "prepared")
	}
	return false
}

var mayEndTransaction = regexp.MustCompile(`(?i)\b(commit|rollback|call)\b`)

func mayRunAlone(ts tokens) bool {
	return ts.among(0, "call", "reindex", "cluster") || ts.is(0, "do") && mayEndTransaction.MatchString(ts.String())
}

func drops(ts tokens) bool {
	if !ts.is(0, "alter") {
		return ts.is(0, "drop")
	}
	return !slices.ContainsFunc(ts.list(), func(action tokens) bool { return !action.has("drop") })
}

// configures reports whether ts is SELECT set_config('name', 'value', false), perhaps several times over.
func configures(ts tokens) bool {
	return ts.is(0, "select") && !slices.ContainsFunc(ts[1:].list(), func(call tokens) bool {
		call = call.from(call.past(0, "pg_catalog", "."))
		if len(call) != 2 || call[0].name() != "set_config" {
			return true
		}
		args := call[1].inner
		return len(args) != 5 || args[0].kind != kindString || args[2].kind != kindString || !args.is(4, "false")
	})
}
