package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"loader/operators"
)

// loads looks up the rows of loader_history that count for one step.
//
// Each lookup orders by the columns of the index that it needs, and so tests
// them with BETWEEN: given "=", the planner may pick another index and read the whole history.
type loads struct {
	*history
	conn *conn
	step string
	// since is the serial after which rows count.
	since   int64
	format1 []json.RawMessage
	// watches means that the step lasts, so the table may be cleared between lookups.
	watches bool
}

const (
	visibleSQL = `SELECT * FROM @.loader_history WHERE table_id = $1 AND serial > $2 AND (run_id <> $3 OR step = $4)`
	ownStepSQL = `job_name = $6 AND step = $4`
	// Steps that each pick records or columns of their own may share a file.
	overlapsSQL = `(coalesce(selection, '') IN ('', $7) OR $7 = '' OR ` + ownStepSQL + `)`
	// The keys of a file may be given to a DELETE, and then its records to an INSERT.
	rivalSQL = visibleSQL + ` AND (verbs ~ $5 AND ` + overlapsSQL + ` OR verbs = 'D')`
	// A step's statements may differ from night to night, by a date say.
	sameWorkSQL = `(work = $8 OR ` + ownStepSQL + ` AND coalesce(selection, $7) = $7)`
	alikeSQL    = rivalSQL + ` AND (` + sameWorkSQL + ` OR verbs !~ $5)`
	// Doubt is an operators.Doubt.
	loadSQL = `json_build_object('Name', source_file, 'Modified', modified, 'End', consumed, 'Job', job_name, 'RunID', run_id, 'At', loaded_at,
	  'Serial', serial, 'Doubt', CASE WHEN NOT ` + sameWorkSQL + ` THEN 1 WHEN serial <= $9 THEN 2 ELSE 0 END)`
	unlessDeletedSQL = `CASE WHEN verbs ~ $5 THEN ` + loadSQL + ` END`
)

// q binds $1 to $9.
func (l *loads) q(sql string, since int64, args ...any) query {
	run := l.book.run
	return l.history.q(sql, append([]any{since, run.RunID, l.step, "[" + l.verbs + "]", run.Job, l.selection, l.work, l.Doubted}, args...)...)
}

// catchUp starts the history again if the table has been cleared since the last lookup.
func (l *loads) catchUp(ctx context.Context) error {
	// The loads that were there before the table was found empty have no rows.
	stored, err := l.book.readHistory(ctx, l.conn, l.now)
	if err != nil {
		return err
	}
	if stored.Since > l.since {
		l.since, l.format1 = stored.Since, nil
	}
	if stored.Serial <= l.since && l.format1 == nil {
		return nil
	}
	now, err := probe(ctx, l.conn, l.now)
	if err != nil || !now.empty() || !stored.Mark.Filled {
		return err
	}
	l.since, l.format1 = stored.Serial, nil
	return l.conn.exec(ctx, stored.restart(l.book.run.RunID, operators.WhollyCleared)...)
}

func (l *loads) scan(ctx context.Context, dest any, lookup query) error {
	if !l.stored {
		return nil
	}
	byIndex := q("SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), set_config('enable_sort', 'off', true)")
	if err := l.conn.scan(ctx, dest, withoutJIT, byIndex, lookup); err != nil {
		return fmt.Errorf("reading the load history of %s: %w", l.now.Name, err)
	}
	return nil
}

// match is the answer for one input.
type match struct {
	Load               *operators.Load
	SameName, SameSize bool
}

// each takes for each input the first row that a query finds, which the SQL sees as given.
func (l *loads) each(ctx context.Context, inputs []operators.Load, sameSize string, rows ...string) (found []*operators.Load, sized []bool, err error) {
	names, contents := textArray(len(inputs)), textArray(len(inputs))
	for _, input := range inputs {
		names.addBytes([]byte(l.conn.storable(input.Name)))
		contents.addBytes([]byte(contentOf(input.End)))
	}
	lookup := l.q(`SELECT json_agg(json_build_object('Load', `+unlessDeletedSQL+`, 'SameName', source_file = given.name, 'SameSize', `+sameSize+`) ORDER BY n)
	  FROM unnest($10::text[], $11::text[]) WITH ORDINALITY given (name, content, n)
	  LEFT JOIN LATERAL ((`+strings.Join(rows, ") UNION ALL (")+`) LIMIT 1) h ON true`, l.since)
	lookup.bind(names.data, 0, binaryFormat)
	lookup.bind(contents.data, 0, binaryFormat)
	var matches []match
	if err := l.scan(ctx, &matches, lookup); err != nil {
		return nil, nil, err
	}
	found, sized = make([]*operators.Load, len(inputs)), make([]bool, len(inputs))
	for i, m := range matches {
		if found[i], sized[i] = m.Load, m.SameSize; m.SameName && m.Load != nil {
			m.Load.Name = inputs[i].Name // as it was before it was made storable
		}
	}
	return found, sized, nil
}

const (
	sameNameSQL    = ` AND source_file BETWEEN given.name AND given.name`
	sameContentSQL = ` AND content BETWEEN given.content AND given.content`
	byNameSQL      = ` ORDER BY source_file DESC, serial DESC LIMIT 1`
	byContentSQL   = ` ORDER BY content DESC, source_file DESC, serial DESC LIMIT 1`
)

func (l *loads) ByName(ctx context.Context, inputs []operators.Load) ([]*operators.Load, []bool, error) {
	if l.watches && l.stored {
		if err := l.catchUp(ctx); err != nil {
			return nil, nil, err
		}
	}
	return l.each(ctx, inputs,
		`(SELECT true FROM (`+rivalSQL+` AND content BETWEEN split_part(given.content, ':', 1) || ':' AND split_part(given.content, ':', 1) || ';'`+byContentSQL+`) sized)`,
		alikeSQL+sameNameSQL+byNameSQL, rivalSQL+sameNameSQL+byNameSQL)
}

func (l *loads) ByContent(ctx context.Context, inputs []operators.Load) ([]*operators.Load, error) {
	found, _, err := l.each(ctx, inputs, "false",
		alikeSQL+sameContentSQL+sameNameSQL+byContentSQL, rivalSQL+sameContentSQL+sameNameSQL+byContentSQL, rivalSQL+sameContentSQL+byContentSQL)
	return found, err
}

func (l *loads) Newest(ctx context.Context, after int64, except []string) (found *operators.Load, err error) {
	names := textArray(len(except))
	for _, name := range except {
		names.addBytes([]byte(l.conn.storable(name)))
	}
	lookup := l.q(`SELECT `+loadSQL+` FROM (`+visibleSQL+` AND (job_name <> $6 OR step = $4) AND source_file <> ALL ($10::text[])
	  AND (verbs !~ $5 OR `+overlapsSQL+`) ORDER BY serial DESC LIMIT 1) h`, max(l.since, after))
	lookup.bind(names.data, 0, binaryFormat)
	err = l.scan(ctx, &found, lookup)
	return found, err
}

var wildcard = regexp.MustCompile(`\*|\?|\[[^]]*\]`)

func (l *loads) Last(ctx context.Context, pattern string) (found *operators.Load, err error) {
	literals := wildcard.Split(l.conn.storable(pattern), -1)
	prefix := literals[0]
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	// The first test keeps a new feed from reading the whole history of the others.
	err = l.scan(ctx, &found, l.q(`SELECT `+unlessDeletedSQL+` FROM (`+rivalSQL+` AND run_id <> $3 AND source_file ~ $10
	    AND (SELECT starts_with(min(source_file), $11) FROM @.loader_history WHERE table_id = $1 AND source_file >= $11)
	  ORDER BY serial DESC LIMIT 1) h`, l.since, "^"+strings.Join(literals, "[^/]*")+"$", prefix))
	return found, err
}

func (l *loads) Running(ctx context.Context, load *operators.Load) (bool, error) {
	return book{l.book.schema, operators.Run{Job: load.Job}}.running(ctx, l.conn, load.RunID)
}

func (l *loads) Format1() []json.RawMessage { return l.format1 }
