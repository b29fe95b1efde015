package script

import (
	"slices"
	"strings"

	"loader/internal/expr"
	"loader/internal/record"
	"loader/operators"
)

// substitution copies expressions with their variables filled in.
type substitution struct {
	*compiler
	// savedValues has an entry for each Saved node of the copies.
	savedValues map[*expr.Node]savedValue
	// changing means that a copy depends on the Runtime.
	changing bool
	// evaluated means that the copies are evaluated at once, which finds the
	// faults of just those values that matter.
	evaluated bool
}

func (s *substitution) substitute(n *expr.Node) *expr.Node {
	if n == nil {
		return nil
	}
	s.spend(n.At, len(n.Text))
	out := &expr.Node{Op: n.Op, Text: n.Text, At: n.At}
	switch n.Op {
	case expr.Variable, expr.Builtin:
		return s.constant(s.scalar(n), n.At)
	case expr.Saved:
		if s.savedValues == nil {
			s.savedValues = map[*expr.Node]savedValue{}
		}
		s.savedValues[out], s.changing = s.saved(n), true
	case expr.Cast:
		t := s.dataType(typeDef{*n.Type, n.At, n.Args[1], n.Args[2], n.Args[3], n.Args[4]})
		out.Type, out.Args = &t, []*expr.Node{s.substitute(n.Args[0])}
	default:
		for i, arg := range n.Args {
			out.Args = append(out.Args, s.arguments(n.Op, i, arg)...)
		}
	}
	return out
}

// arguments substitutes one argument. A variable may be unset before IS NULL, and an array after IN.
func (s *substitution) arguments(op expr.Op, i int, arg *expr.Node) []*expr.Node {
	switch {
	case arg.Op == expr.Variable && op == expr.IsNull:
		v, _ := s.optional(arg, false)
		return []*expr.Node{s.constant(s.single(v), arg.At)}
	case arg.Op == expr.Variable && op == expr.In && i > 0:
		var items []*expr.Node
		if v := s.evaluate(arg, false); v != nil {
			for _, item := range v.elements() {
				items = append(items, s.constant(item, arg.At))
			}
		}
		return items
	}
	return []*expr.Node{s.substitute(arg)}
}

func (s *substitution) constant(v *value, at int) *expr.Node {
	if v == nil {
		return node(expr.Null, at)
	}
	n := &expr.Node{Op: expr.Text, Text: v.text, At: at, Varies: v.changing || s.evaluated}
	if v.number {
		n.Op = expr.Number
	}
	s.changing = s.changing || v.changing
	return n
}

// sources compiles the SELECTs of a step. It returns the columns that the
// targets receive, or nil if they are known only when the step runs.
func (c *compiler) sources(def *stepDef, targets []*operatorUse) []operators.Column {
	if def.queries == nil {
		return nil
	}
	failures := c.failures
	s := &substitution{compiler: c, savedValues: map[*expr.Node]savedValue{}}
	shared := selection{script: c.Script, secrets: c.vars.Secrets(), saved: s.savedValues}
	var declared Schema
	for i, target := range def.targets {
		routing := s.substitute(target.routing)
		if shared.routings = append(shared.routings, routing); routing != nil {
			c.step.Targets[i].Routing = routing.String()
		}
		for _, field := range target.fields {
			shared.named = append(shared.named, &expr.Node{Op: expr.Name, Text: c.text(field), At: field.At})
		}
		if targets[i] != nil {
			if schema, named := c.schemaOf(targets[i]); named && i == 0 {
				declared, shared.declared = schema, schema.Columns
			}
		}
	}
	targetsSound := c.failures == failures

	var columns []operators.Column
	for i, query := range def.queries {
		failures := c.failures
		source, u := c.source(query, s, shared, i == 0)
		if u == nil {
			continue
		}
		// A producer without a schema borrows that of its like, or of the first target.
		var named bool
		if source.Schema, named = c.schemaOf(u); !named && source.selection.isStar() {
			source.Schema = declared
			if first := c.step.Sources; first != nil && first[0].selection.isStar() && first[0].Config.Spec == u.Config.Spec {
				source.Schema = first[0].Schema
			}
		}
		c.step.Sources = append(c.step.Sources, source)
		if c.failures > failures {
			continue
		}
		u.Columns = source.Schema.Columns
		c.check(u)
		source.Config, source.use = u.Config, u.Use
		if targetsSound {
			bound, names := c.checkSelection(source)
			if i == 0 {
				columns, shared.names = bound, names
			}
		}
	}
	return columns
}

func (c *compiler) source(query *queryDef, s *substitution, shared selection, first bool) (*Source, *operatorUse) {
	source := &Source{selection: shared}
	selection := &source.selection
	selection.at, selection.where, selection.later = query.at, s.substitute(query.where), !first
	texts := make([]string, len(query.items))
	for i, item := range query.items {
		column := selected{value: s.substitute(item.value)}
		switch {
		case item.value == nil && slices.Contains(texts[:i], "*"):
			c.errorf(query.at, causeExpression, "a SELECT has only one *")
			return source, nil
		case item.value == nil:
			texts[i] = "*"
		case item.alias != nil:
			column.name = c.label(item.alias)
			texts[i] = column.value.String() + " AS " + (&expr.Node{Op: expr.Name, Text: column.name}).String()
		case first && item.value.Op != expr.Name && item.value.Op != expr.Saved:
			c.errorf(item.value.At, causeExpression, "this column needs a name: add AS and a name")
		default:
			texts[i] = column.value.String()
		}
		selection.items = append(selection.items, column)
	}
	if source.List = strings.Join(texts, ", "); selection.where != nil {
		source.Where = selection.where.String()
	}
	return source, c.operator(query.operator, operators.AsProducer, nil)
}

// checkSelection binds a SELECT to its listed columns. If there are none yet
// it still checks all that does not depend on them. It returns the columns and
// their names, each if known.
func (c *compiler) checkSelection(source *Source) ([]operators.Column, []string) {
	b := source.selection.bind(source.Schema.Columns, true)
	c.spend(source.selection.at, b.compiler.Work+len(b.inputs)+len(b.declared))
	for _, f := range b.faults() {
		c.report(f)
	}
	if len(b.compiler.Errors) > 0 || b.guessing && slices.ContainsFunc(source.selection.items, selected.isStar) {
		return nil, nil
	}
	names := record.Names(b.columns)
	if b.guessing {
		return nil, names
	}
	return b.columns, names
}
