package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"loader/internal/record"
	"loader/operators"
	"loader/script"
)

// bindSources settles each source's columns and format, and returns the
// columns that the targets receive, and, if an input has its fields by
// position, the names of those that were inferred.
func (d *dataStep) bindSources(ctx context.Context, resuming bool) (result []operators.Column, inferred []string, err error) {
	positional := false
	for i, source := range d.step.Sources {
		opened, columns := d.sources[i], source.Schema.Columns
		own, err := opened.Producer.Columns(ctx)
		switch {
		case err != nil:
		case columns == nil:
			if columns, err = d.inferColumns(ctx, source, opened.Policy, own); resuming && own == nil && !opened.Policy.Named {
				columns = d.withoutAdded(columns)
			}
			for _, column := range columns {
				inferred = append(inferred, column.Name)
			}
			positional = positional || !opened.Policy.Named
		case own != nil && len(own) != len(columns):
			err = operators.Refuse("the query gives %d columns, and its schema has %d", len(own), len(columns))
		}
		if err != nil {
			return nil, nil, err
		}
		if opened.Format, err = opened.Producer.Format(columns); err != nil {
			return nil, nil, &operators.Refusal{Err: err}
		}
		first := result
		opened.Bind = func(read []operators.Column) (*operators.Shape, error) { return source.BindAs(read, first) }
		if opened.Shape, err = opened.Bind(columns); err != nil {
			return nil, nil, &operators.Refusal{Err: err}
		}
		if i == 0 {
			result = opened.Shape.Columns
		}
	}
	if !positional {
		inferred = nil
	}
	return result, inferred, nil
}

// withoutAdded leaves out the columns that the table has gained since the step began, for which the input has no fields.
func (d *dataStep) withoutAdded(columns []operators.Column) []operators.Column {
	var names []string
	for n, column := range columns {
		names = append(names, column.Name)
		if d.digest(slices.Repeat(names, len(d.step.Sources))) == d.state.Rules[columnsRule] {
			return columns[:n+1]
		}
	}
	return columns
}

func (d *dataStep) inferColumns(ctx context.Context, source *script.Source, policy operators.ReadPolicy, own []operators.Column) (columns []operators.Column, err error) {
	switch schema := source.Schema; {
	case own != nil:
		columns = own
	case schema.Of != nil:
		columns, err = d.resultColumns(ctx, *schema.Of)
	case schema.Select != "":
		columns, err = d.queryColumns(ctx, d.step, schema.Select)
	default:
		columns, err = d.tableColumns(ctx, schema.Table, policy)
	}
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, operators.Refuse("%s has no schema, and no target names a table to take one from; add DEFINE SCHEMA", source.Config.Name)
	}
	columns = slices.DeleteFunc(slices.Clone(columns), func(c operators.Column) bool { return c.Computed && !policy.Named })
	for i := range columns {
		if columns[i].Inferred = true; source.Schema.Delimited {
			columns[i].Type = record.Type{}
		}
	}
	return columns, nil
}

// tableColumns asks the first consumer that has tables; "" is its own.
func (d *dataStep) tableColumns(ctx context.Context, table string, policy operators.ReadPolicy) ([]operators.Column, error) {
	for _, c := range d.crews {
		if unordered, ok := c.consumer.(operators.Unordered); ok && !policy.Named {
			if err := unordered.CheckPositional(ctx, table, policy.Wanted); err != nil {
				return nil, err
			}
		}
		if columns, err := c.consumer.Columns(ctx, table); err != nil || columns != nil {
			return columns, err
		}
	}
	return nil, nil
}

func (r *Runner) resultColumns(ctx context.Context, config operators.Config) ([]operators.Column, error) {
	producer, err := config.Spec.OpenProducer(ctx, operators.Source{Config: config, Run: r.run()})
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	return producer.Columns(ctx)
}

// queryColumns asks the first target that can answer a query.
func (r *Runner) queryColumns(ctx context.Context, step *script.Step, query string) ([]operators.Column, error) {
	for _, target := range step.Targets {
		if describe := target.Config.Spec.DescribeQuery; describe != nil {
			return describe(ctx, target.Config, r.run(), query)
		}
	}
	return nil, errors.New("the schema comes from a query, and the step has no database to ask: " + strings.TrimSpace(query))
}
