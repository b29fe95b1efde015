// Package sqltext analyses the SQL inside a script's strings, and turns
// Teradata's dialect into PostgreSQL's. It works on tokens and needs no server.
package sqltext

// Statement is one statement, in PostgreSQL's dialect.
type Statement struct {
	// Text has no final semicolon, and still has its :fields.
	Text string
	// Offset is where the statement starts in the string that was parsed.
	Offset int
	Verb   Verb
	// Table is the target of DML as written, quotes and schema included, fit
	// for to_regclass; for a Database, the schema.
	Table string
	// Fields has every occurrence of a :field, in order.
	Fields []Field
	// Alone means that PostgreSQL will not run it in a transaction block.
	Alone bool
	// MayBeAlone means that only the server can tell: a procedure may commit, and a table may be partitioned.
	MayBeAlone bool
	// Drops means that it does nothing but drop objects.
	Drops bool
	// Configures marks a SELECT that does only what SET does, by set_config.
	Configures bool
	// Wildcard marks an INSERT that names only its table.
	Wildcard bool
	// Overwrites marks an INSERT with ON CONFLICT DO UPDATE.
	Overwrites bool
	// Simple is set only for DML that touches nothing but the rows of Table that its own fields pick.
	Simple *Simple
	// Notes say where Teradata's meaning cannot be kept.
	Notes []Note

	alternative *Statement
	overRows    []piece
}

// Verb is the kind of a statement.
type Verb int

// The verbs. A WITH statement is Other if it changes data, and otherwise Select.
const (
	Other Verb = iota
	Insert
	Update
	Delete
	Merge
	Select
	Call
	Begin    // BEGIN, START TRANSACTION, BT
	Commit   // COMMIT, END, ET
	Rollback // ROLLBACK, ABORT, PREPARE TRANSACTION; not ROLLBACK TO
	Set      // SET or RESET of a session setting; not SET LOCAL, TRANSACTION or CONSTRAINTS
	Database // Teradata's DATABASE name
	NoOp     // means nothing to PostgreSQL, such as RELEASE MLOAD
)

// Field is one occurrence of a :name.
type Field struct {
	Name string
	// Start and End are its bytes in Statement.Text; Offset is its place in the string that was parsed.
	Start, End, Offset int
	// DateFormat is the Teradata FORMAT that a cast gave it. Text then casts
	// the field plainly, and the caller must convert the value by the format.
	DateFormat string
	// Tidies are what the caller must do to the value first. See TakeTidies.
	Tidies []Tidy
}

// Note is a remark on a statement.
type Note struct {
	Offset  int // in the string that was parsed
	Message string
	// Fatal means that the statement cannot run.
	Fatal bool
}

// Simple describes a single-row INSERT … VALUES, or an UPDATE or DELETE whose
// WHERE is a conjunction with at least one "column = :field". It has no WITH,
// subquery, FROM, USING, RETURNING, ONLY or subscripted target. Column names
// are as the catalog holds them: folded to lower case unless quoted.
type Simple struct {
	// Assignments are an INSERT's values or an UPDATE's SET list. Column is
	// empty throughout an INSERT without a column list.
	Assignments []Assignment
	// Keys are the WHERE's "column = :field" terms; Residual means that it has others.
	Keys     []Assignment
	Residual bool
	Conflict *Conflict
	// Functions are the lower-case names, without schema, of all that is called as a function.
	Functions []string
}

// Assignment pairs a column with its value.
type Assignment struct {
	Column string
	// Field indexes Statement.Fields if the value is that field alone, perhaps
	// in parentheses or in one cast that cannot round or cut it. Otherwise it is -1.
	// The field may go straight into the column only if the server gives both the same type.
	Field int
	// Default means that the value is the word DEFAULT.
	Default bool
}

// Conflict is an ON CONFLICT clause that holds no :field. With one, or with
// ON CONSTRAINT, an index expression or an index predicate, the statement is not Simple.
type Conflict struct {
	// Columns are the conflict target; there may be none with DO NOTHING.
	Columns []string
	// Set lists the columns that DO UPDATE sets; it is empty for DO NOTHING.
	Set []string
	// Replaces means that each of Set is set to EXCLUDED's same column, with no WHERE.
	Replaces bool
}

// Error is a fault in the text of SQL or of a name.
type Error struct {
	Offset  int // in the string that was parsed
	Message string
}

func (e *Error) Error() string { return e.Message }

// Alternative returns the statement to try if the server finds no such column
// (42703), if there is one: it reads a bare DATE or TIME as Teradata does.
// It has the same fields in the same order.
func (s Statement) Alternative() (Statement, bool) {
	if s.alternative == nil {
		return Statement{}, false
	}
	return *s.alternative, true
}
