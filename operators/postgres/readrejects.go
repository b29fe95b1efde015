package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"loader/internal/record"
)

// StoredReject is a row of an error table.
type StoredReject struct {
	Job, RunID, Step, File string
	Line                   int64
	Raw                    []byte
	Column, Code, Message  string
	// Frame makes a loadable file of raw records.
	Frame record.Frame
}

type rejectSource struct {
	RunID, Step, ErrorTable, File string
	// Named is the error table as it was noted. ErrorTable is empty if it is gone.
	Named string
	// Shared means that it is the one that setup made, which says whose each reject is.
	Shared bool
	Frame  record.Frame
	Noted  time.Time
}

// ReadRejects visits, in input order, what the latest run that wrote to a table rejected.
// dropped hears of each error table that held some of that and is gone.
func ReadRejects(ctx context.Context, logon Logon, tableName string, dropped func(errorTable string), visit func(StoredReject) error) error {
	c, err := connectOnce(ctx, logon)
	if err != nil {
		return err
	}
	defer c.close()
	t, err := newCatalog().table(ctx, c, tableName)
	if err != nil {
		return err
	}
	sources, err := latestSources(ctx, c, t)
	if err != nil {
		return err
	}
	type stepFile struct{ step, file string }
	frames := map[stepFile]record.Frame{}
	var selects []string
	for _, source := range sources {
		frames[stepFile{source.Step, source.File}] = source.Frame
		if source.Named != "" && source.ErrorTable == "" {
			dropped(source.Named)
		}
		one := "SELECT " + errorColumnNames + ", $2::text AS table_name FROM " + source.ErrorTable
		if source.Shared {
			one = "SELECT " + errorColumnNames + ", table_name FROM " + source.ErrorTable
		}
		if source.ErrorTable != "" && !slices.Contains(selects, one) {
			selects = append(selects, one)
		}
	}
	if len(selects) == 0 {
		return nil
	}
	// Rejects of one block may be in two tables, so the times order only the files.
	list := q(`SELECT json_build_object('Job', job_name, 'RunID', run_id, 'Step', step, 'File', source_file, 'Line', source_line,
	    'Raw', encode(raw_record, 'base64'), 'Column', error_column, 'Code', error_code, 'Message', error_message)
	  FROM (`+strings.Join(selects, " UNION ALL ")+`) rejects WHERE run_id = $1 AND table_name = $2
	  ORDER BY min(rejected_at) OVER (PARTITION BY step, source_file), source_file, source_line`, sources[0].RunID, t.Name)
	_, err = c.stream(ctx, list, func(row [][]byte) error {
		var stored StoredReject
		if err := json.Unmarshal(row[0], &stored); err != nil {
			return err
		}
		frame, ours := frames[stepFile{stored.Step, stored.File}]
		if !ours { // another table's, in a shared error table
			return nil
		}
		stored.Frame = frame
		return visit(stored)
	})
	return err
}

func latestSources(ctx context.Context, c *conn, t *table) ([]rejectSource, error) {
	schemas, err := bookSchemas(ctx, c)
	if err != nil {
		return nil, err
	}
	var sources []rejectSource
	for _, schema := range schemas {
		var more []rejectSource
		// The name is resolved and quoted again, since others may write to this table.
		if err := c.scan(ctx, &more, q(`SELECT json_agg(json_build_object('RunID', run_id, 'Step', step, 'File', source_file, 'Frame', frame,
		    'Noted', noted_at, 'Named', error_table, 'Shared', error_table = $2, 'ErrorTable', to_regclass(nullif(error_table, ''))::text))
		  FROM `+schema+`.loader_reject_source WHERE table_name = $1`, t.Name, sharedIn(schema))); err != nil {
			return nil, err
		}
		sources = append(sources, more...)
	}
	if len(sources) == 0 {
		return nil, nil
	}
	latest := slices.MaxFunc(sources, func(a, b rejectSource) int { return a.Noted.Compare(b.Noted) })
	return slices.DeleteFunc(sources, func(s rejectSource) bool { return s.RunID != latest.RunID }), nil
}
