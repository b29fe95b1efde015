package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loader/internal/nearest"
	"loader/internal/sqltext"
	"loader/operators"
)

// table is what the catalog says of a target, its partitions included.
type table struct {
	OID uint32
	// Name is qualified and quoted; Schema and Bare are as the catalog spells them.
	Name, Schema, Bare string
	Columns            []*column
	// Uniques are the unique indexes and exclusion constraints.
	Uniques []unique
	// Leading are the first columns of its indexes.
	Leading []string
	// Opaque means that a change may do more than it says, or depend on other
	// rows: a view, foreign table, trigger, rule, policy, or a user's function
	// in a default or check.
	Opaque      bool
	RowSecurity bool
	// Checked means that the server may refuse a row whose values all fit their columns.
	Checked bool
	// Family are the table, its partitions and its parents; References are the tables that its foreign keys point at.
	Family, References []uint32
	Referenced         bool
	// Query is set for a view that hands inserted rows straight to the table under it.
	Query string
	// inherited means that its columns have the defaults of those under them.
	inherited bool
	// SchemaCreatable means that an error table can go beside it.
	SchemaCreatable bool
	Readable        bool
	// Definition changes with anything that a program relies on.
	Definition string
}

type column struct {
	Name      string
	TypeOID   uint32
	Modifier  int32
	NotNull   bool
	Generated bool
	// Default is the SQL of what an INSERT that leaves it out stores; empty for NULL.
	Default string
	// Always marks an identity column that takes values only when overridden.
	Always bool
	// Loose means that its collation finds different bytes equal.
	Loose bool
	typ   *dataType
}

type unique struct {
	Name string
	// Columns are the plain key columns. Partial means that there is more to it: an expression or predicate.
	Columns                                 []string
	Primary, Partial, Exclusion, Deferrable bool
	// Local means that it is one partition's own.
	Local bool
}

// reachesImpureSQL is true if one of the objects in "named" (catalog, oid) leads, through
// operators, types and domains' checks, to a user's function that may read tables.
const reachesImpureSQL = `EXISTS (WITH RECURSIVE used (catalog, id) AS (TABLE named UNION SELECT next.* FROM used, LATERAL (
    SELECT refclassid::regclass, refobjid FROM pg_depend WHERE classid = catalog AND objid = id
      AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass, 'pg_type'::regclass) AND catalog <> 'pg_proc'::regclass
    UNION ALL SELECT 'pg_constraint', oid FROM pg_constraint WHERE contypid = id AND catalog = 'pg_type'::regclass
    UNION ALL SELECT catalog, atttypid FROM pg_type y JOIN pg_attribute ON attrelid = typrelid WHERE y.oid = id AND catalog = 'pg_type'::regclass) next)
  SELECT FROM used JOIN pg_proc p ON p.oid = id JOIN pg_language l ON l.oid = prolang
  WHERE catalog = 'pg_proc'::regclass AND provolatile <> 'i' AND lanname NOT IN ('c', 'internal'))`

// noJIT goes before reachesImpureSQL, whose cost the planner so overrates that it would spend a second compiling.
const noJIT = "SET LOCAL jit = off"

const tableSQL = `
WITH RECURSIVE t AS (SELECT c.*, n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass($1)),
down AS (SELECT oid FROM t UNION SELECT inhrelid FROM pg_inherits JOIN down ON inhparent = down.oid),
up AS (SELECT oid FROM t UNION SELECT inhparent FROM pg_inherits JOIN up ON inhrelid = up.oid),
parts AS (SELECT c.* FROM pg_class c JOIN down USING (oid)),
keys AS (SELECT * FROM pg_constraint WHERE conrelid IN (SELECT oid FROM down)),
defaults AS (SELECT * FROM pg_attrdef WHERE adrelid IN (SELECT oid FROM down)),
named AS (SELECT 'pg_attrdef'::regclass, oid FROM defaults
  UNION ALL SELECT 'pg_constraint'::regclass, oid FROM keys
  UNION ALL SELECT 'pg_type'::regclass, atttypid FROM pg_attribute JOIN t ON attrelid = t.oid)
SELECT json_build_object('OID', t.oid::bigint, 'Name', format('%I.%I', t.nspname, t.relname), 'Schema', t.nspname, 'Bare', t.relname,
  'Columns', (SELECT json_agg(json_build_object('Name', attname, 'TypeOID', atttypid::bigint, 'Modifier', atttypmod, 'NotNull', attnotnull,
      'Generated', attgenerated <> '', 'Always', attidentity = 'a',
      'Default', CASE WHEN attidentity <> '' THEN 'pg_catalog.nextval(' || quote_literal(pg_get_serial_sequence(attrelid::regclass::text, attname)) || ')'
        ELSE coalesce((SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum),
          (SELECT pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE oid = atttypid)) END,
      'Loose', EXISTS (SELECT FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic)) ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped),
  'Uniques', (SELECT json_agg(json_build_object('Name', (SELECT relname FROM pg_class WHERE oid = indexrelid),
      'Primary', indisprimary AND indrelid = t.oid, 'Exclusion', indisexclusion, 'Deferrable', NOT indimmediate,
      'Local', indrelid <> t.oid AND t.relkind = 'p',
      'Partial', indexprs IS NOT NULL OR indpred IS NOT NULL
        OR EXISTS (SELECT FROM pg_collation WHERE oid = ANY (indcollation) AND NOT collisdeterministic)
        OR EXISTS (SELECT FROM pg_opclass WHERE oid = ANY (indclass) AND NOT opcdefault),
      'Columns', (SELECT json_agg(attname ORDER BY n) FROM unnest(indkey) WITH ORDINALITY k (attnum, n)
                  JOIN pg_attribute a ON a.attrelid = indrelid AND a.attnum = k.attnum WHERE n <= indnkeyatts)) ORDER BY indexrelid)
    FROM pg_index i WHERE indrelid IN (SELECT oid FROM down) AND (indisunique OR indisexclusion)
      AND (indrelid = t.oid OR NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = i.indexrelid))),
  'Leading', (SELECT json_agg(attname) FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
    WHERE indrelid = t.oid AND indisvalid AND indpred IS NULL),
  'RowSecurity', row_security_active(t.oid),
  'Opaque', row_security_active(t.oid) OR EXISTS (SELECT FROM parts WHERE relkind NOT IN ('r', 'p'))
    OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM down))
    OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM down) AND NOT tgisinternal AND tgenabled <> 'D')
    OR EXISTS (SELECT FROM defaults WHERE pg_get_expr(adbin, adrelid) ~ '\m(currval|lastval|setval|\w+_to_xml\w*)\(')
    OR ` + reachesImpureSQL + `,
  'Checked', t.relispartition OR (SELECT count(*) > 1 FROM down) OR EXISTS (SELECT FROM keys WHERE contype IN ('c', 'f', 'x'))
    OR EXISTS (SELECT FROM pg_index WHERE indrelid = t.oid AND (indexprs IS NOT NULL OR indpred IS NOT NULL))
    OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = t.oid AND attgenerated <> ''),
  'Family', (SELECT json_agg(oid::bigint) FROM (SELECT oid FROM down UNION SELECT oid FROM up) family),
  'References', (SELECT json_agg(confrelid::bigint) FROM keys WHERE contype = 'f'),
  'Referenced', EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND confrelid IN (SELECT oid FROM down UNION SELECT oid FROM up)),
  'Query', CASE WHEN t.relkind = 'v' AND pg_relation_is_updatable(t.oid, false) & 8 <> 0 -- takes INSERT
    AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = t.oid AND ev_type = '3' AND is_instead)
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgtype & 68 = 68) -- INSTEAD OF INSERT
    THEN pg_get_viewdef(t.oid) END,
  'Definition', ` + definitionSQL + `,
  'Readable', has_table_privilege(t.oid, 'SELECT'), 'SchemaCreatable', has_schema_privilege(t.relnamespace, 'CREATE'))
FROM t`

// catalog reads and remembers definitions, inside a transaction of its caller's.
type catalog struct {
	tables    map[string]*table
	types     map[uint32]*dataType
	sequences map[string][]sequence
}

func newCatalog() *catalog {
	return &catalog{map[string]*table{}, map[uint32]*dataType{}, map[string][]sequence{}}
}

// qualify spells a name for the server. An unqualified one is in the working
// schema if there is one, and never further along the search path.
func (l *link) qualify(name string) (string, error) {
	parts, err := sqltext.SplitName(name)
	if err != nil {
		return "", operators.Refuse("%w", err)
	}
	if len(parts) == 1 && l.schema != "" {
		parts = []string{l.schema, parts[0]}
	}
	return sqltext.QuoteName(parts...), nil
}

func (k *catalog) table(ctx context.Context, c *conn, written string) (*table, error) {
	name, err := c.link.qualify(written)
	if err != nil {
		return nil, err
	}
	if t := k.tables[name]; t != nil {
		return t, nil
	}
	t := new(table)
	if err := c.scan(ctx, t, q(noJIT), q(tableSQL, name)); err != nil {
		return nil, fmt.Errorf("reading the definition of %s: %w", written, err)
	}
	if t.OID == 0 {
		return nil, missingTable(ctx, c, written)
	}
	if same := k.tables[t.Name]; same != nil {
		t = same
	}
	for _, col := range t.Columns {
		if col.typ, err = k.dataType(ctx, c, col.TypeOID); err != nil {
			return nil, err
		}
	}
	// The last spelling is the one that generated statements come back with.
	k.tables[name], k.tables[t.Name], k.tables[sqltext.QuoteName(t.Schema, t.Bare)] = t, t, t
	return t, nil
}

func missingTable(ctx context.Context, c *conn, written string) error {
	var names []string
	if err := c.scan(ctx, &names, q(`SELECT json_agg(oid::regclass::text) FROM (SELECT oid FROM pg_class
	  WHERE relkind IN ('r', 'p', 'v') AND oid >= 16384 AND relname NOT LIKE 'loader\_%' LIMIT 10000) tables`)); err != nil {
		return err
	}
	written = strings.TrimSpace(written)
	names = slices.DeleteFunc(names, func(name string) bool { return name == written })
	return fmt.Errorf("table %s %w in %s%s", written, operators.ErrNoTable, c.link.where, nearest.Hint(written, names))
}

func (t *table) column(name string) *column {
	for _, col := range t.Columns {
		if col.Name == name {
			return col
		}
	}
	return nil
}

// schema gives the columns that a file for this table may have.
func (t *table) schema() []operators.Column {
	var columns []operators.Column
	for _, col := range t.Columns {
		columns = append(columns, operators.Column{Name: col.Name, Type: scriptType(col.typ.OID, col.modifier()), Computed: col.Generated})
	}
	return columns
}

func (col *column) modifier() int32 { return max(col.Modifier, col.typ.Modifier) }
