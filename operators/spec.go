// Package operators holds what the runner and the operators agree on: how an
// operator declares itself, and the small interfaces for producing records,
// consuming them and running alone. Each system has a package below this one.
package operators

import (
	"context"
	"slices"
	"strings"
)

// Spec declares an operator. Checking, templates, help and the reference page
// all come from it.
type Spec struct {
	// Type is the name after TYPE, in upper case; TypeAliases are other names for it.
	Type        string
	TypeAliases []string
	// Templates are the $NAMEs that stand for the operator, without the $.
	Templates []string
	// Prefixes start the variables that a template reads, best first, such as
	// "Load" and "Target". The bare attribute name comes last and is implied.
	Prefixes []string
	Doc      string
	Attrs    []Attr

	// Check finds faults without any I/O. It may be nil.
	Check func(Use) []Finding
	// Explain returns statements as they will be sent. It may be nil.
	Explain func(Use) []string
	// Canonical strips a statement of its layout, so that a restart accepts a
	// script that was only reformatted. It may be nil.
	Canonical func(sql string) string
	// Commands names the attribute that lists what a step does, if its groups do not.
	Commands string
	// Restart says what a restart does with a step that ends in this operator.
	Restart Restart
	// Repeats is for an operator that Resumes, but for some statements. It reports
	// whether any, and whether all, of a use's may run again. It may be nil.
	Repeats func(Use) (some, all bool)

	// OpenLedger is set if positions are kept in the target. Otherwise they are
	// kept in the journal.
	OpenLedger func(context.Context, Config, Run) (Ledger, error)
	// Logon is set beside OpenLedger. Configs with one Logon share a ledger, and
	// as targets of one step they share a Consumer. It is never stored or shown.
	Logon func(Config) string

	// Tables names the tables that a target's DML writes, as the script spells them. It may be nil.
	Tables func(Target) []string

	// Rewrites means that the target can be written anew from its start, as a file can.
	Rewrites bool
	// DescribeQuery gives the columns of a query, for a schema. It may be nil.
	DescribeQuery func(ctx context.Context, config Config, run Run, query string) ([]Column, error)

	// The roles that the operator can play; at least one is set.
	OpenProducer func(context.Context, Source) (Producer, error)
	OpenConsumer func(context.Context, Sink) (Consumer, error)
	// Execute runs a step that has no records.
	Execute func(context.Context, Task) error
	// Save runs a SAVE step, and reports the values in Position.Saved.
	Save func(context.Context, Task) error
}

// Restart is what resubmitting does with an interrupted step.
type Restart int

// The kinds of restart.
const (
	Resumes   Restart = iota // exactly, from a position
	MayRepeat                // the interrupted work may run again
)

// Attr declares an attribute.
type Attr struct {
	Name    string
	Aliases []string
	Kind    Kind
	Class   Class
	// Default is the value when unset, spelled as a script would; "" for none.
	Default string
	// Choices are the values of a Choice, in their canonical spelling. Scripts
	// may use any letter case, and Y and N for Yes and No.
	Choices []string
	// Min and Max bound an Int; a zero Max is no bound.
	Min, Max int64
	Required bool
	// Secret values are masked everywhere.
	Secret bool
	// NoSecrets refuses a value made from a secret, because it would be exposed.
	NoSecrets bool
	// Path allows saved values in the value.
	Path bool
	Doc  string
}

// Kind is the type of an attribute's value.
type Kind int

// The kinds of value.
const (
	Text   Kind = iota
	Int         // also given as a string of digits
	Bool        // Yes, No, Y, N, True, False, On, Off; held as "Yes" or "No"
	Choice      // one of Choices
	List        // an array, or a single value
)

// Class says what an attribute bears on, and so whether it may change between attempts.
type Class int

// The classes of attribute.
const (
	Tuning      Class = iota // may change freely
	Rule                     // decides the result: fixed once the step has applied records
	Leniency                 // a Rule that only lets more records through, so it may also be switched on
	Naming                   // names the input: fixed once the step is finished
	NoEffect                 // means something only to Teradata; accepted with any value
	Unsupported              // would change the result: an error when set; Doc says what to do
)

// Attr finds an attribute by its name or an alias, in any letter case.
func (s *Spec) Attr(name string) (Attr, bool) {
	matches := func(spelling string) bool { return strings.EqualFold(spelling, name) }
	for _, attr := range s.Attrs {
		if matches(attr.Name) || slices.ContainsFunc(attr.Aliases, matches) {
			return attr, true
		}
	}
	return Attr{}, false
}

// Use is one use of an operator in a step, as far as the script alone tells.
type Use struct {
	Config Config
	// Groups are the APPLY's statement groups, or the query of a SAVE.
	Groups []Group
	// Columns are those that the operator produces or receives; nil if they are
	// inferred when the step runs.
	Columns []Column
	// Saved names, in lower case, the values that earlier steps save.
	Saved []string
	Role  Role
}

// Role is the part that an operator plays in a step.
type Role int

// The roles.
const (
	AsProducer Role = iota
	AsConsumer
	AsStandalone
	AsSaver
)

// Finding is a fault that Spec.Check found. It is placed at the attribute if
// Attr is set, in the statement if InSQL is, and otherwise at the operator.
type Finding struct {
	Message string
	Warning bool
	Attr    string
	InSQL   bool
	// Group and Text index Use.Groups and its SQL; Offset is a byte in that string.
	Group, Text, Offset int
}

// Group is the statements that one record runs, or that commit together in a
// step without records.
type Group struct {
	// SQL holds the script's strings, each with one or more statements.
	SQL []string
	// Generate stands in for SQL. Table is empty for the TargetTable.
	Generate Generate
	Table    string
	// Upsert is INSERT FOR MISSING UPDATE ROWS.
	Upsert bool
	// What to do about each kind of conflict.
	DuplicateInsert, DuplicateUpdate Policy
	MissingUpdate, MissingDelete     Policy
	ExtraUpdate, ExtraDelete         Policy
}

// Generate names a statement that is made from the table's definition.
type Generate string

// The generated statements.
const (
	GenerateInsert Generate = "$INSERT"
	GenerateUpsert Generate = "$UPSERT"
)

// Policy is a MARK or IGNORE option.
type Policy int

// The policies.
const (
	Unstated Policy = iota
	Mark
	Ignore
)
