package cassandra

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"loader/internal/cql"
	"loader/internal/faults"
	"loader/internal/printable"
	"loader/operators"
)

// The key makes a reject that is written again the same row.
const (
	errorTableFormat  = "loader error table, format 1"
	errorTableColumns = `(job_name text, run_id text, step text, target int, record_number bigint,
		source_file text, source_line bigint, raw_record blob, error_column text, error_code text, error_message text,
		rejected_at timestamp, PRIMARY KEY ((job_name, run_id, step), target, record_number))`
	rejectsAtOnce = 32
)

// storable makes text fit for a text column.
func storable(text string) string {
	const most = 1000
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), most)], "\x00", " "), "?")
}

// shown makes a reject's reason fit to keep: it may quote secrets, or a record's
// control characters. It is cut short last, since part of a secret is not masked.
func (c *consumer) shown(message string) string {
	return storable(printable.Text(c.run.Mask(message), "\t\n"))
}

// findErrorTable names the error table, and sees whether it is there.
func (c *consumer) findErrorTable(ctx context.Context, first *table) (err error) {
	c.errorTable = tableName{first.name.keyspace, first.name.table + "_et"}
	if text := c.target.Config.Text("ErrorTable"); text != "" {
		if c.errorTable, err = parseTableName(text); err != nil {
			return &operators.Refusal{Err: err}
		}
		if c.errorTable.keyspace == "" {
			c.errorTable.keyspace = first.name.keyspace
		}
	}
	found, err := findTable(ctx, c.catalog.session, c.errorTable)
	if c.hasErrorTable = found != nil; c.hasErrorTable && found.comment != errorTableFormat {
		return operators.Refuse("table %s is no error table of this loader, whose comment is %q; name another in ErrorTable",
			c.errorTable, errorTableFormat)
	}
	return err
}

// keepRejects stores the rejects of a block that follows the given number of records.
func (c *consumer) keepRejects(ctx context.Context, rejects []operators.Reject, before, timestamp int64) error {
	if len(rejects) == 0 {
		return nil
	}
	faults.Point("cassandra: before writing rejects")
	defer faults.Point("cassandra: after writing rejects")
	if !c.hasErrorTable {
		err := c.catalog.session.Exec(ctx, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s %s WITH comment = '%s'",
			c.errorTable.quoted(), errorTableColumns, errorTableFormat))
		if err != nil {
			return fmt.Errorf("creating the error table %s: %w", c.errorTable, err)
		}
		c.hasErrorTable = true
	}
	insert := "INSERT INTO " + c.errorTable.quoted() + ` (job_name, run_id, step, target, record_number, source_file, source_line,
		raw_record, error_column, error_code, error_message, rejected_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) USING TIMESTAMP ?`
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(rejectsAtOnce)
	for _, reject := range rejects {
		column := cql.Unset
		if reject.Column != "" {
			column = reject.Column
		}
		if most := c.encoder.maxBytes / 2; len(reject.Raw) > most {
			reject.Message += fmt.Sprintf(" (raw_record holds only the first %d of the record's %d bytes)", most, len(reject.Raw))
			reject.Raw = reject.Raw[:most]
		}
		group.Go(func() error {
			return c.persist(ctx, []cql.Statement{{Text: insert, Args: []any{
				c.run.Job, c.run.RunID, c.step, c.target.Index, before + int64(reject.Index) + 1, storable(reject.File), reject.Line,
				reject.Raw, column, reject.Code, reject.Message, time.Now(), timestamp,
			}}}, true)
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("writing to the error table %s: %w", c.errorTable, err)
	}
	return nil
}

// reposition journals a change, and then removes the rejects of records beyond
// the cursor: they will be judged again. The journalled timestamp puts the
// removal after all earlier rejects and before all later ones, on any machine.
func (c *consumer) reposition(ctx context.Context, change func()) error {
	var timestamp, kept int64
	err := c.progress.update(ctx, func() error {
		change()
		timestamp, kept = c.progress.take(1), c.progress.position.Cursor.Total
		return nil
	})
	if err != nil || !c.hasErrorTable {
		return err
	}
	faults.Point("cassandra: before removing rejects")
	defer faults.Point("cassandra: after removing rejects")
	return c.persist(ctx, []cql.Statement{{
		Text: "DELETE FROM " + c.errorTable.quoted() +
			" USING TIMESTAMP ? WHERE job_name = ? AND run_id = ? AND step = ? AND target = ? AND record_number > ?",
		Args: []any{timestamp, c.run.Job, c.run.RunID, c.step, c.target.Index, kept},
	}}, true)
}
