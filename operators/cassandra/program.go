package cassandra

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"loader/internal/cql"
	"loader/internal/nearest"
	"loader/operators"
)

// program is a target's statements, prepared for rows with certain columns.
type program struct {
	groups [][]*statement
	// all is every group's statements, in order.
	all []*statement
	// tables are in order of first use.
	tables []*table
}

type statement struct {
	dml
	text   string
	target *table
	// place is its index in program.all, which orders the writes of one record.
	place  int
	params []param
	// stamp is the index of the marker for the timestamp.
	stamp int
	// partitionKey indexes params; it is empty if they do not give the whole key.
	partitionKey []int
	// writesList means that sending it twice with one timestamp would double a list's elements.
	writesList bool
}

// param is how one marker gets its value.
type param struct {
	name string
	// field indexes the row's fields. If it is negative the text is constant.
	field    int
	constant []byte
	convert  converter
	inKey    bool
	// unsets means that NULL leaves the column as it is.
	unsets bool
	// optional means that a record that lacks the field leaves the column as it is.
	optional bool
}

// compiler turns statements into what can be sent.
type compiler struct {
	catalog *catalog
	saved   map[string]*string
	columns []operators.Column
	// unset and truncate are the attributes Nulls and TruncateTimestamps.
	unset, truncate bool
	// generated means that the statement in hand is $INSERT or $UPSERT.
	generated bool
}

func (c compiler) compile(ctx context.Context, target operators.Target) (*program, error) {
	p := &program{}
	for _, group := range target.Groups {
		texts := group.SQL
		c.generated = group.Generate != ""
		if c.generated {
			text, err := c.generate(ctx, cmp.Or(group.Table, target.Config.Text("TargetTable")))
			if err != nil {
				return nil, err
			}
			texts = []string{text}
		}
		first := len(p.all)
		for _, text := range texts {
			parsed, err := parseDML(text)
			if err != nil {
				return nil, &operators.Refusal{Err: err}
			}
			for _, d := range parsed {
				s, err := c.statement(ctx, d)
				if err != nil {
					return nil, err
				}
				s.place = len(p.all)
				p.all = append(p.all, s)
				if !slices.Contains(p.tables, s.target) {
					p.tables = append(p.tables, s.target)
				}
			}
		}
		p.groups = append(p.groups, p.all[first:])
	}
	if len(p.all) == 0 {
		return nil, operators.Refuse(noStatement)
	}
	return p, nil
}

// generate writes $INSERT and $UPSERT, which are the same in Cassandra.
func (c compiler) generate(ctx context.Context, tableText string) (string, error) {
	name, err := parseTableName(tableText)
	if err != nil {
		return "", &operators.Refusal{Err: err}
	}
	t, err := c.catalog.table(ctx, name)
	if err != nil {
		return "", err
	}
	var names, fields []string
	for _, given := range c.columns {
		if given.Absent {
			continue
		}
		i := findName(t.columns, given.Name, func(c column) string { return c.name })
		if i < 0 {
			return "", operators.Refuse("table %s has no column for the field %s, and Cassandra matches them by name only%s",
				t.name, given.Name, nearest.Hint(given.Name, t.columnNames()))
		}
		names, fields = append(names, cql.Quote(t.columns[i].name)), append(fields, ":"+cql.Quote(given.Name))
	}
	for _, key := range t.columns {
		if key.kind == "partition_key" && !slices.Contains(names, cql.Quote(key.name)) {
			return "", operators.Refuse("the input has no field for %s, which is in the key of table %s", key.name, t.name)
		}
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", t.name.quoted(), strings.Join(names, ", "), strings.Join(fields, ", ")), nil
}

func (c compiler) statement(ctx context.Context, d dml) (*statement, error) {
	t, err := c.catalog.table(ctx, d.table)
	if err != nil {
		return nil, err
	}
	s := &statement{dml: d, target: t}
	for _, col := range t.columns {
		is := func(t token) bool { return t.name() == col.name }
		switch {
		case col.cqlType == "counter":
			return nil, operators.Refuse("table %s has counters, which cannot be loaded: %s, and would then count twice", t.name, replayed)
		case col.isList() && slices.ContainsFunc(d.edited, is):
			return nil, operators.Refuse("the list %s of table %s cannot be changed in part: %s, and would then change it twice. "+
				"Set the whole list, or use a set or a map", col.name, t.name, replayed)
		case col.isList() && d.verb != deleteVerb:
			s.writesList = s.writesList || slices.ContainsFunc(d.tokens, func(t token) bool { return is(t) || t.is("JSON") })
		}
	}
	return s, c.prepare(ctx, s)
}

// prepare learns from the server what each of the statement's fields must become.
func (c compiler) prepare(ctx context.Context, s *statement) error {
	prepared, err := c.catalog.session.Prepare(ctx, render(s.tokens, plainMarker))
	fields := fieldsOf(s.tokens)
	switch {
	case err != nil && (cql.Classify(err).Passing() || ctx.Err() != nil):
		return err
	case err != nil:
		return operators.Refuse("Cassandra refuses %s: %w", render(s.tokens, plainMarker), err)
	case len(fields) != len(prepared.Markers):
		return operators.Refuse("a :field can stand only for a value in %s", render(s.tokens, plainMarker))
	}
	s.partitionKey = prepared.PartitionKey
	s.params = make([]param, len(fields))
	for i, f := range fields {
		if f.text == "" {
			s.stamp, s.params[i].field = i, -1
		} else if s.params[i], err = c.param(f, prepared.Markers[i], s.target); err != nil {
			return &operators.Refusal{Err: err}
		}
	}
	s.text = render(s.tokens, func(i int) string {
		if prepared.Markers[i].Type.Name == "tuple" {
			s.partitionKey = nil // a key that is sent as JSON may have several spellings
			return "fromJson(?)" // the driver cannot bind a tuple
		}
		return "?"
	})
	return nil
}

func (c compiler) param(f token, marker cql.Marker, t *table) (param, error) {
	p := param{name: marker.Name, field: findColumn(c.columns, f.text)}
	var given operators.Column
	if p.field >= 0 {
		given = c.columns[p.field]
	} else if value, ok := c.saved[strings.ToLower(f.text)]; !ok {
		return p, unknownField(f, c.columns, slices.Collect(maps.Keys(c.saved)))
	} else if value != nil {
		p.constant = []byte(*value)
	}
	if t != nil {
		receiver, isColumn := t.column(marker.Name)
		p.inKey = receiver.inKey()
		p.unsets = c.unset && isColumn && !p.inKey
		p.optional = c.generated && given.Optional && !p.inKey && marker.Type.Name != "tuple"
	}
	if p.unsets && marker.Type.Name == "tuple" {
		return p, fmt.Errorf("column %s is a tuple, which cannot be left unset; remove Nulls = 'Unset'", marker.Name)
	}
	var err error
	if p.convert, err = newConverter(marker, reading{given.Spelling, c.truncate}); err != nil {
		return p, fmt.Errorf("column %s: %w", marker.Name, err)
	}
	return p, nil
}

// writesList reports whether any statement does.
func (p *program) writesList() bool {
	return slices.ContainsFunc(p.all, func(s *statement) bool { return s.writesList })
}

// names reports whether a statement on the table may write the column.
func (p *program) names(t *table, column string) bool {
	return slices.ContainsFunc(p.all, func(s *statement) bool {
		return s.target == t && slices.ContainsFunc(s.tokens, func(word token) bool { return word.name() == column || word.is("JSON") })
	})
}

// keepsRows reports whether nothing that the step does can leave the table empty again.
func (p *program) keepsRows(t *table) bool {
	return !t.expires && !slices.ContainsFunc(p.all, func(s *statement) bool {
		return s.target == t && (s.expires || s.verb == deleteVerb)
	})
}

// route returns the statements that a row runs.
func (p *program) route(route int) []*statement {
	switch route {
	case operators.Filtered:
		return nil
	case operators.EveryGroup:
		return p.all
	}
	return p.groups[route]
}
