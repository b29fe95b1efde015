package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loader/internal/expr"
	"loader/internal/nearest"
	"loader/internal/record"
	"loader/jobvars"
	"loader/operators"
)

// selection is a SELECT, with what the step's targets ask of its rows.
type selection struct {
	script  *Script
	secrets *jobvars.Secrets
	at      int
	items   []selected
	where   *expr.Node
	// routings has each target's CASE, or nil.
	routings []*expr.Node
	// named are the columns that USE and SERIALIZE name.
	named []*expr.Node
	saved map[*expr.Node]savedValue
	// declared is the first target's own schema, which gives derived columns their types.
	declared []operators.Column
	// later marks a branch of a UNION ALL after the first. It takes names, once they are known.
	later bool
	names []string
}

// selected is an item of a select list; * if value is nil.
type selected struct {
	value *expr.Node
	name  string
}

func (s selected) isStar() bool { return s.value == nil }

func (s *selection) isStar() bool { return len(s.items) == 1 && s.items[0].isStar() }

// Bind fits the SELECT to the columns that its producer has. It is safe for concurrent use.
func (s *Source) Bind(columns []operators.Column) (*operators.Shape, error) {
	return s.BindAs(columns, nil)
}

// BindAs is Bind for a later branch of a UNION ALL, given the columns of the
// first branch's Shape. The result takes their names, by position, and the
// targets' CASE knows it by them. Bind does the same if the script names them.
func (s *Source) BindAs(columns, first []operators.Column) (*operators.Shape, error) {
	selection := s.selection
	if selection.script == nil { // not made by Compile
		return &operators.Shape{Columns: columns}, nil
	}
	if first != nil {
		selection.names = record.Names(first)
	}
	b := selection.bind(columns, false)
	if faults := b.faults(); len(faults) > 0 {
		return nil, selection.script.diagnose(faults, selection.secrets).Err()
	}
	shape := &operators.Shape{Columns: b.columns}
	b.results = b.columns
	if p := b.simplified(len(columns)); p != nil {
		shape.NewShaper = p.newShaper
	}
	return shape, nil
}

// binder binds one selection to one set of columns.
type binder struct {
	*selection
	compiler expr.Compiler
	// guessing means that the producer's columns are not known, so that any name may be one.
	guessing bool
	// compiling means that the step is not about to run, so that what it needs may still come.
	compiling bool
	// inputs are the producer's columns, and columns the result's. fields and
	// program.outputs are their operands.
	inputs, columns   []operators.Column
	fields            []expr.Operand
	byInput, byOutput columnIndex
	program
}

func (s *selection) bind(inputs []operators.Column, compiling bool) *binder {
	b := &binder{selection: s, inputs: inputs, compiling: compiling, guessing: compiling && inputs == nil, byInput: indexColumns(inputs)}
	for i, column := range inputs {
		field, err := expr.Field(i, column)
		if b.fields = append(b.fields, field); err != nil {
			b.compiler.Fail(s.at, err.Error())
		}
	}
	b.compiler.Scope = func(n *expr.Node) (expr.Operand, error) { return b.resolve(n, b.input) }
	b.selectList()
	b.compiler.Scope = func(n *expr.Node) (expr.Operand, error) { return b.decisive(n, b.input, b.output) }
	if s.where != nil {
		b.filter = b.compiler.Condition(s.where)
	}
	// Without the first branch's names, a later one cannot tell what the targets mean.
	if s.later && s.names == nil && compiling {
		return b
	}
	b.compiler.Scope = func(n *expr.Node) (expr.Operand, error) { return b.decisive(n, b.output, b.input) }
	for target, routing := range s.routings {
		if routing != nil {
			b.routers = append(b.routers, router{target, b.compiler.Choice(routing), routesOf(routing)})
		}
	}
	for _, name := range s.named {
		b.compiler.Value(name)
	}
	return b
}

func (b *binder) selectList() {
	declared := indexColumns(b.declared)
	for _, item := range b.items {
		if item.isStar() {
			for i, field := range b.fields {
				b.add(field, b.inputs[i].Name, i)
			}
			continue
		}
		operand, name := b.compiler.Value(item.value), item.name
		origin := -1
		if op := item.value.Op; op == expr.Name || op == expr.Saved {
			own := item.value.Text
			if i, ok := b.byInput.find(own); ok {
				own, origin = b.inputs[i].Name, i
			}
			name = cmp.Or(name, own)
		}
		b.add(operand, name, origin)
		_, plain := operand.Field()
		if i, ok := declared.find(name); ok && !plain && b.declared[i].Type.Name != "VARDATE" {
			b.columns[len(b.columns)-1].Type = b.declared[i].Type
		}
	}
	b.rename()
	b.byOutput = indexColumns(b.columns)
	// A producer may have two columns of one name; a list must not add to that.
	for i, column := range b.columns {
		if b.byOutput.folded[strings.ToLower(column.Name)] != i && !b.isStar() && !b.later {
			b.compiler.Fail(b.at, "the SELECT has two columns named "+column.Name+"; rename one with AS")
		}
	}
}

// add appends an output. origin is the input that it passes on, or -1 if it is derived.
func (b *binder) add(operand expr.Operand, name string, origin int) {
	column := operand.Column(name)
	if column.Optional = origin >= 0 && b.inputs[origin].Optional; column.Optional {
		b.optional = append(b.optional, passage{from: origin, to: len(b.outputs)})
	}
	b.outputs, b.columns = append(b.outputs, operand), append(b.columns, column)
}

func (b *binder) rename() {
	switch {
	case b.names == nil || b.guessing && slices.ContainsFunc(b.items, selected.isStar):
	case len(b.names) != len(b.columns):
		b.compiler.Fail(b.at, fmt.Sprintf("this SELECT has %d columns, but the first of the UNION ALL has %d", len(b.columns), len(b.names)))
	default:
		for i, name := range b.names {
			b.columns[i].Name = name
		}
	}
}

func (b *binder) input(name string) (expr.Operand, bool) {
	if i, ok := b.byInput.find(name); ok {
		return b.fields[i], true
	}
	return expr.Operand{}, false
}

func (b *binder) output(name string) (expr.Operand, bool) {
	if i, ok := b.byOutput.find(name); ok {
		return b.outputs[i], true
	}
	return expr.Operand{}, false
}

// decisive is resolve for a name that decides where records go. A column that
// the header lacks would send them all one way, unnoticed.
func (b *binder) decisive(n *expr.Node, places ...func(string) (expr.Operand, bool)) (expr.Operand, error) {
	operand, err := b.resolve(n, places...)
	if err == nil && operand.Column(n.Text).Absent {
		err = fmt.Errorf("the column %s is needed here, and the file's header does not name it; add it to the file", n.Text)
	}
	return operand, err
}

// resolve looks for a name in each of the places, and then, for a :name, among the saved values.
func (b *binder) resolve(n *expr.Node, places ...func(string) (expr.Operand, bool)) (expr.Operand, error) {
	for _, place := range places {
		if operand, ok := place(n.Text); ok {
			return operand, nil
		}
	}
	if b.guessing {
		return expr.Input(nil), nil
	}
	var names []string
	saved, isSaved := b.saved[n]
	switch {
	case isSaved && saved.refusal == "" && (saved.missing == nil || b.compiling):
		return expr.Input(saved.text), nil
	case isSaved && saved.refusal == "":
		return expr.Operand{}, saved.missing
	case len(b.compiler.Errors) < maxFaults:
		for _, column := range slices.Concat(b.inputs, b.columns) {
			if !strings.EqualFold(column.Name, n.Text) {
				names = append(names, column.Name)
			}
		}
	}
	hint := nearest.Hint(n.Text, names)
	if isSaved && hint == "" {
		hint = ", and " + saved.refusal
	}
	hint = cmp.Or(hint, "; the columns are "+brief(strings.Join(names[:min(len(names), len(b.inputs))], ", ")))
	return expr.Operand{}, errors.New("there is no column " + brief(n.Text) + hint)
}

func (b *binder) faults() []fault {
	var faults []fault
	for _, err := range b.compiler.Errors[:min(len(b.compiler.Errors), maxFaults+1)] {
		faults = append(faults, fault{place: b.script.tokens[err.At].place(), cause: causeExpression, message: err.Message})
	}
	return faults
}

// columnIndex finds the first column of a name: as it is written, or else in any letter case.
type columnIndex struct{ exact, folded map[string]int }

func indexColumns(columns []operators.Column) columnIndex {
	index := columnIndex{map[string]int{}, map[string]int{}}
	for i, column := range slices.Backward(columns) {
		index.exact[column.Name], index.folded[strings.ToLower(column.Name)] = i, i
	}
	return index
}

func (c columnIndex) find(name string) (int, bool) {
	i, ok := c.exact[name]
	if !ok {
		i, ok = c.folded[strings.ToLower(name)]
	}
	return i, ok
}
