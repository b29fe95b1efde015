package postgres

import (
	"context"
	"fmt"
	"strings"

	"loader/internal/sqltext"
)

// sequence is what numbers a serial or identity column.
type sequence struct {
	OID uint32
	// Name is qualified and quoted.
	Name                     string
	Step, Least, Most, Cache int64
	// What the role may do with it: setval, SELECT, and ask for its last value.
	MayMove, MayRead, MayAsk bool
	// Column and Place are the column's in the table or view that was named.
	Column string
	Place  int
	// Table and Value say, in SQL, where its values are stored.
	Table, Value string
	Readable     bool
}

// An identity column's sequence belongs to the top of the partitions. A default
// counts only if it is the next value and nothing more.
const sequencesSQL = `
WITH RECURSIVE t AS (SELECT c.oid, relkind, format('%I.%I', nspname, relname) AS name
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)),
up AS (SELECT oid FROM t UNION SELECT inhparent FROM pg_inherits JOIN up ON inhrelid = up.oid),
numbered AS (SELECT attname, objid AS id FROM up JOIN pg_attribute ON attrelid = up.oid AND attidentity <> ''
    JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND deptype = 'i' AND classid = refclassid
  UNION SELECT attname, refobjid FROM t JOIN pg_attrdef d ON adrelid = t.oid JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass
    JOIN pg_type y ON y.oid = atttypid AND typcategory = 'N'
    WHERE pg_get_expr(adbin, adrelid) ~ '^\(?nextval\(''([^'']|'''')*''::regclass\)(\)::[\w ."]+)?$'),
columns AS (SELECT attname, row_number() OVER (ORDER BY attnum) - 1 AS place, has_column_privilege(attrelid, attnum, 'SELECT') AS readable
  FROM t JOIN pg_attribute ON attrelid = t.oid WHERE attnum > 0 AND NOT attisdropped)
SELECT json_build_object('Table', name, 'Query', CASE relkind WHEN 'v' THEN pg_get_viewdef(oid) END,
  'Readable', (SELECT json_agg(readable ORDER BY place) FROM columns WHERE relkind = 'v'),
  'Sequences', (SELECT json_agg(json_build_object('OID', id::bigint, 'Name', format('%I.%I', nspname, relname),
      'Step', seqincrement, 'Least', seqmin, 'Most', seqmax, 'Cache', seqcache, 'MayMove', has_sequence_privilege(id, 'UPDATE'),
      'MayRead', has_sequence_privilege(id, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'), 'MayAsk', has_sequence_privilege(id, 'SELECT, USAGE'),
      'Column', attname, 'Place', place, 'Table', name, 'Value', quote_ident(attname), 'Readable', readable) ORDER BY id)
    FROM numbered JOIN columns USING (attname) JOIN pg_sequence ON seqrelid = id
      JOIN pg_class s ON s.oid = id JOIN pg_namespace n ON n.oid = s.relnamespace))
FROM t`

const mayHaveSequencesSQL = `SELECT 'true' FROM pg_class c WHERE oid = to_regclass($1)
  AND (relkind = 'v' OR relispartition OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND (atthasdef OR attidentity <> '')))`

// sequencesOf finds the sequences of a table, or of the tables under a view. It needs a transaction.
func sequencesOf(ctx context.Context, c *conn, name string) ([]sequence, error) {
	// An SQL step asks after every group, and most of its tables have none.
	var some bool
	if err := c.scan(ctx, &some, q(mayHaveSequencesSQL, name)); err != nil || !some {
		return nil, err
	}
	var found struct {
		Table, Query string
		Readable     []bool
		Sequences    []sequence
	}
	if err := c.scan(ctx, &found, q(noJIT), q(sequencesSQL, name)); err != nil || found.Query == "" {
		return found.Sequences, err
	}
	d := draft{Statement: sqltext.Statement{Text: found.Query}}
	view, err := d.prepare(ctx, c)
	if sqlState(err) == codeNoPrivilege { // the tables are in a schema that the role cannot see
		return found.Sequences, nil
	}
	if err != nil {
		return nil, err
	}
	under := map[string][]sequence{}
	for place, origin := range view.StatementDescription.Fields {
		var from struct{ Table, Column string }
		if err := c.scan(ctx, &from, q(originSQL, origin.TableOID, int(origin.TableAttributeNumber))); err != nil {
			return nil, err
		}
		if _, known := under[from.Table]; !known && from.Table != "" && from.Table != found.Table {
			if under[from.Table], err = sequencesOf(ctx, c, from.Table); err != nil {
				return nil, err
			}
		}
		for _, s := range under[from.Table] {
			if s.Column != from.Column {
				continue
			}
			if s.Column, s.Place = origin.Name, place; !s.Readable && found.Readable[place] {
				s.Table, s.Value, s.Readable = found.Table, sqltext.QuoteName(origin.Name), true
			}
			found.Sequences = append(found.Sequences, s)
		}
	}
	return found.Sequences, nil
}

// beyond reports whether the sequence gives a before b.
func (s sequence) beyond(b, a int64) bool { return s.Step > 0 && b > a || s.Step < 0 && b < a }

// farthestSQL leaves out the values that the sequence can never give.
func (s sequence) farthestSQL() string {
	last := "max"
	if s.Step < 0 {
		last = "min"
	}
	return fmt.Sprintf("SELECT %s(%s)::bigint FROM %s WHERE %[2]s BETWEEN %[4]d AND %d", last, s.Value, s.Table, s.Least, s.Most)
}

// nearby is as far as a sequence is moved by taking values from it.
const nearby = 100

// advance returns the queries that take the sequence past a value, keeping to
// its steps. setval could go backwards if others took values between the look
// and the move. So a short way is gone by nextval, and loaders take turns.
// passed, if known, is a value that it is past already.
func (s sequence) advance(value int64, passed *int64) []query {
	// A short transaction is spared the planning of the general form.
	if passed != nil && s.MayRead && s.Cache == 1 && (float64(value)-float64(*passed))/float64(s.Step) < nearby {
		return []query{q("SELECT pg_catalog.nextval($1::oid) FROM "+s.Name+", pg_catalog.generate_series(last_value, $2, $3) n "+
			"WHERE n <> last_value OR NOT is_called LIMIT $4", s.OID, value, s.Step, 100*nearby)}
	}
	next := "SELECT pg_catalog.nextval($1::oid)::numeric"
	move := "pg_catalog.setval($1::oid, (next + (steps - 1) * $3::bigint)::bigint)"
	if s.MayRead {
		next = "SELECT last_value::numeric + CASE WHEN is_called THEN $3::bigint ELSE 0 END FROM " + s.Name
		if s.Cache == 1 {
			move = fmt.Sprintf("CASE WHEN steps > %d THEN %s ELSE (SELECT max(pg_catalog.nextval($1::oid)) FROM pg_catalog.generate_series(1, steps)) END", nearby, move)
		}
	}
	return []query{
		q("SELECT pg_advisory_xact_lock($1::int, $2::int)", lockKey("loader advances"), lockKey(s.Name)),
		q("SELECT "+move+" FROM ("+next+") s (next), div($2::bigint - next, $3::bigint) taken, LATERAL (SELECT taken + 1) n (steps) "+
			"WHERE ($2::bigint - next) * $3::bigint >= 0", s.OID, value, s.Step),
	}
}

// mayBeBehind looks without moving it.
func (s sequence) mayBeBehind(ctx context.Context, c *conn, value int64) (bool, error) {
	ask := q("SELECT to_json(pg_sequence_last_value($1::oid)::numeric + $2::bigint)", s.OID, s.Step)
	if s.MayRead {
		ask = q("SELECT to_json(last_value::numeric + CASE WHEN is_called THEN $1::bigint ELSE 0 END) FROM "+s.Name, s.Step)
	} else if !s.MayAsk {
		return true, nil
	}
	ask.sql = fmt.Sprintf("SELECT to_json(((%s)::text::numeric - %d) * %d <= 0)", ask.sql, value, s.Step)
	behind := true
	err := c.scan(ctx, &behind, ask)
	return behind, err
}

// advice is for a sequence that the role cannot take past its column's values.
func (s sequence) advice() string {
	lacks := "UPDATE on the sequence"
	if s.MayMove {
		lacks = "SELECT on " + s.Table
	}
	name, further := "'"+strings.ReplaceAll(s.Name, "'", "''")+"'", ">="
	if s.Step < 0 {
		further = "<="
	}
	return fmt.Sprintf("Sequence %s may give values that column %s of %s now has, and this role lacks %s to advance it. Have its owner run: "+
		"SELECT setval(%s, n) FROM (%s) loaded (n), %[1]s WHERE n %[7]s last_value;", s.Name, s.Value, s.Table, lacks, name, s.farthestSQL(), further)
}
