package postgres

import (
	"context"
	"errors"
	"hash/fnv"
	"strings"

	"loader/internal/faults"
	"loader/operators"
)

// format is the version of everything that this package stores in a database.
// Format 2 adds the load history to format 1, whose rows read as they are.
const format = 2

// book is where one run's owner and positions are kept in one database.
type book struct {
	// schema is quoted; it is empty if the tables do not exist yet.
	schema string
	run    operators.Run
}

// Tables that a stranger made elsewhere are not trusted: their triggers would run with our rights.
const bookSchemasSQL = `
SELECT json_agg(quote_ident(n.nspname) ORDER BY array_position(current_schemas(false), n.nspname), n.nspname)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relname = 'loader_owner' AND c.relkind = 'r' AND c.relpersistence = 'p'
  AND (n.nspname = ANY (current_schemas(false)) OR n.nspname = $1 OR pg_get_userbyid(c.relowner) = current_user)
  AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'UPDATE')`

func bookSchemas(ctx context.Context, c *conn) (schemas []string, err error) {
	err = c.scan(ctx, &schemas, q(bookSchemasSQL, c.link.schema))
	return schemas, err
}

// findBook prefers the tables that know the job already.
func findBook(ctx context.Context, c *conn, run operators.Run) (book, error) {
	schemas, err := bookSchemas(ctx, c)
	if err != nil || len(schemas) == 0 {
		return book{run: run}, err
	}
	for _, schema := range schemas[1:] {
		other, known := book{schema, run}, false
		if err := c.scan(ctx, &known, other.q("SELECT 'true' FROM @.loader_owner WHERE job_name = $1")); err != nil || known {
			return other, err
		}
	}
	return book{schemas[0], run}, nil
}

// q writes the book's schema for "@", and binds the job's name as $1.
func (b book) q(sql string, args ...any) query {
	return q(strings.ReplaceAll(sql, "@", b.schema), append([]any{b.run.Job}, args...)...)
}

func lockKey(text string) uint32 {
	hash := fnv.New32a()
	hash.Write([]byte(text))
	return hash.Sum32() >> 1
}

// lockName serialises the creation of a table, which IF NOT EXISTS does not.
func lockName(name string) query {
	return q("SELECT pg_advisory_xact_lock($1::int, $2::int)", lockKey("loader creates"), lockKey(name))
}

// begin starts a transaction of the run's owner. Its advisory lock is a label,
// by which others find the backend even behind a pooler. On a connection of its
// own the label stays, and shows that an idle run is alive.
func (b book) begin(ctx context.Context, c *conn, more settings, then ...query) error {
	return b.beginWith(ctx, c, []query{q(beginSQL)}, more, then...)
}

func (b book) beginWith(ctx context.Context, c *conn, begin []query, more settings, then ...query) error {
	lock := "pg_advisory_lock_shared"
	if c.pooled {
		lock = "pg_advisory_xact_lock_shared"
	}
	label := q("SELECT "+lock+"($1::int, $2::int)", lockKey(b.run.Job), lockKey(b.run.Token))
	owned := b.q("SELECT 1 / count(*) FROM @.loader_owner WHERE job_name = $1 AND "+tokenTest(), b.run.Token)
	return b.fenced(ctx, c, c.open(ctx, begin, more, append([]query{label, owned}, then...)...))
}

func tokenTest() string {
	if faults.Broken("fence") {
		return "$2::text IS NOT NULL"
	}
	return "token = $2"
}

func serialTest() string {
	if faults.Broken("fence") {
		return "$5::bigint IS NOT NULL"
	}
	return "serial = $5"
}

// commit checks the token, runs the last queries and commits, in one round
// trip. The row lock keeps the job from changing hands before the commit. A
// check fails by dividing by zero, because only an error keeps the server from
// going on to the COMMIT.
func (b book) commit(ctx context.Context, c *conn, last ...query) error {
	fence := b.q("SELECT 1 / count(*) FROM (SELECT FROM @.loader_owner WHERE job_name = $1 AND "+tokenTest()+" FOR SHARE) mine", b.run.Token)
	faults.Point("before commit")
	err := c.exec(ctx, append(append([]query{fence}, last...), q(commitSQL))...)
	faults.Point("after commit")
	return b.fenced(ctx, c, err)
}

// errMoved is transient: the runner reads the position again.
var errMoved = &operators.Transient{Err: errors.New("the position in the database is not where this process left it, or another job has loaded the same file")}

// fenced explains a failed check.
func (b book) fenced(ctx context.Context, c *conn, err error) error {
	var server serverError
	// A deferred constraint that divides by zero at COMMIT has a context; our checks have none.
	if !errors.As(err, &server) || server.Code != codeDivisionByZero || server.Where != "" {
		return err
	}
	var token string
	if err := c.scan(ctx, &token, q("ROLLBACK"), b.q("SELECT to_json(token) FROM @.loader_owner WHERE job_name = $1")); err != nil {
		return err
	}
	if token != b.run.Token {
		// A failover that lost our claim looks the same, so Claim decides.
		return &operators.Transient{Err: operators.ErrFenced}
	}
	return errMoved
}
