package cassandra

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"loader/checkpoint"
	"loader/operators"
)

// Blocks are small, since TERMINATE waits for those under way and a restart sends them again.
const (
	blockBytes   = 1 << 20
	blockRecords = 4096
	blocksAtOnce = 3
)

// consumer loads one target.
type consumer struct {
	run    operators.Run
	step   string
	target operators.Target
	guard  operators.Guard

	catalog  *catalog
	progress *progress
	encoder  encoder
	window   *window
	// whole is the program for rows that have every column.
	whole *program
	// program is for rows of shape.
	program *program
	shape   *operators.Shape

	errorTable    tableName
	hasErrorTable bool
}

var _ operators.Unordered = (*consumer)(nil)

func openConsumer(ctx context.Context, sink operators.Sink) (operators.Consumer, error) {
	target := sink.Targets[0] // with no Logon, each target has a consumer of its own
	config := target.Config
	progress, err := newProgress(sink.Report, target)
	if err != nil {
		return nil, err
	}
	session, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	return &consumer{
		run: sink.Run, step: sink.Step, target: target, guard: sink.Guard, progress: progress,
		catalog: &catalog{session: session, keyspace: logon(config).Keyspace, tables: map[tableName]*table{}},
		encoder: encoder{target: target.Index, maxBytes: int(config.Int("MaxWriteBytes"))},
		window:  newWindow(int(config.Int("MaxRequests"))),
	}, nil
}

func (c *consumer) describe(ctx context.Context, tableText string) (*table, error) {
	name, err := c.tableNamed(tableText)
	if err != nil {
		return nil, &operators.Refusal{Err: err}
	}
	t, err := c.catalog.table(ctx, name)
	return t, transient(c.target.Config, err)
}

func (c *consumer) Columns(ctx context.Context, tableText string) ([]operators.Column, error) {
	t, err := c.describe(ctx, tableText)
	if err != nil {
		return nil, err
	}
	columns := make([]operators.Column, len(t.columns))
	for i, column := range t.columns {
		columns[i].Name = column.name
		columns[i].Type.Name = schemaTypes[column.cqlType]
	}
	return columns, nil
}

// CheckPositional refuses a table with several columns outside its key.
// Cassandra lists those by name, so values would silently change places.
func (c *consumer) CheckPositional(ctx context.Context, tableText, input string) error {
	t, err := c.describe(ctx, tableText)
	if err != nil {
		return err
	}
	if n := len(t.columns); n < 2 || t.columns[n-2].inKey() {
		return nil
	}
	return operators.Refuse("Cassandra keeps no order of columns, so table %s cannot say which field of %s is which. "+
		"List the fields in a DEFINE SCHEMA, or give the file a header and set Format = 'CSV'", t.name, input)
}

// schemaTypes make a WHERE on an inferred column compare numbers as numbers.
var schemaTypes = map[string]string{
	"tinyint": "BYTEINT", "smallint": "SMALLINT", "int": "INTEGER", "bigint": "BIGINT",
	"varint": "NUMBER", "decimal": "NUMBER", "float": "FLOAT", "double": "FLOAT",
}

// tableNamed reads a table's name; "" is the target's own.
func (c *consumer) tableNamed(text string) (tableName, error) {
	var group operators.Group
	if len(c.target.Groups) > 0 {
		group = c.target.Groups[0]
	}
	if text = cmp.Or(text, group.Table, c.target.Config.Text("TargetTable")); text != "" {
		return parseTableName(text)
	}
	statements, err := parseDML(strings.Join(group.SQL, "\n;"))
	if len(statements) == 0 {
		return tableName{}, cmp.Or(err, errors.New("no table gives the columns; set TargetTable, or define a schema"))
	}
	return statements[0].table, nil
}

func (c *consumer) compile(ctx context.Context, columns []operators.Column) (*program, error) {
	config := c.target.Config
	return compiler{
		catalog: c.catalog, saved: c.run.Saved, columns: columns,
		unset: config.Text("Nulls") == "Unset", truncate: config.Bool("TruncateTimestamps"),
	}.compile(ctx, c.target)
}

func (c *consumer) programFor(ctx context.Context, shape *operators.Shape) (*program, error) {
	if shape != c.shape {
		p, err := c.compile(ctx, shape.Columns)
		if err != nil {
			return nil, err
		}
		c.program, c.shape = p, shape
	}
	return c.program, nil
}

func (c *consumer) inspect(ctx context.Context, columns []operators.Column) (*program, error) {
	p, err := c.compile(ctx, columns)
	if err != nil {
		return nil, err
	}
	return p, c.findErrorTable(ctx, p.tables[0])
}

func (c *consumer) Check(ctx context.Context, columns []operators.Column) error {
	_, err := c.inspect(ctx, columns)
	return transient(c.target.Config, err)
}

func (c *consumer) Start(ctx context.Context, columns []operators.Column) (operators.Intake, error) {
	config := c.target.Config
	if err := c.start(ctx, columns); err != nil {
		return operators.Intake{}, transient(config, err)
	}
	return operators.Intake{
		From: c.progress.position.Cursor, Bytes: blockBytes, Records: blockRecords, Blocks: blocksAtOnce,
		Rate: config.Int("Rate"), Periodicity: config.Int("Periodicity"), Ordered: true,
	}, nil
}

func (c *consumer) start(ctx context.Context, columns []operators.Column) error {
	p, err := c.inspect(ctx, columns)
	if err != nil {
		return err
	}
	c.whole = p
	marks, err := markTables(ctx, c.catalog.session, p, witnesses)
	if err != nil {
		return err
	}
	if c.progress.position.Counts.Applied > 0 {
		if err := verifyTables(ctx, c.catalog.session, p.tables, marks, c.progress.detail.Tables); err != nil {
			return err
		}
	}
	return c.reposition(ctx, func() {
		// Sent again with their old timestamps, the first records would be hidden by the drop.
		for i, mark := range c.progress.detail.Tables {
			if i < len(marks) && mark.lostColumn(marks[i]) != "" {
				c.progress.detail.Spans = nil
			}
		}
		c.progress.detail.Tables, c.progress.position.Tables = marks, markNames(marks)
	})
}

func (c *consumer) Finish(ctx context.Context) error {
	position, _ := c.progress.snapshot()
	if err := c.guard.AdmitEnd([]checkpoint.Counts{position.Counts}); err != nil {
		return c.conclude(ctx, err)
	}
	if err := c.watchTables(ctx, witnesses); err != nil {
		return c.conclude(ctx, err)
	}
	return c.progress.update(ctx, func() error {
		c.progress.position.Ended = true
		return nil
	})
}

// conclude takes the target back to the start if nothing loads, and marks errors that may pass.
func (c *consumer) conclude(ctx context.Context, err error) error {
	if _, ok := errors.AsType[*operators.AllRejectedError](err); ok {
		err = cmp.Or(c.reposition(ctx, func() {
			c.progress.position = checkpoint.Position{Tables: c.progress.position.Tables}
			c.progress.detail.Spans = nil
		}), err)
	}
	return transient(c.target.Config, err)
}

func (c *consumer) Close() error {
	c.catalog.session.Close()
	return nil
}
