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
}

const (
	visibleSQL = `SELECT * FROM @.loader_history WHERE table_id = $1 AND serial > $2 AND (run_id <> $3 OR step = $4)`
	// The keys of a file may be given to a DELETE, and then its records to an INSERT.
	alikeSQL = visibleSQL + ` AND (verbs ~ $5 OR verbs = 'D')`
	loadSQL  = `CASE WHEN h.verbs ~ $5 THEN json_build_object('Name', h.source_file, 'Modified', h.modified, 'End', h.consumed,
	  'Job', h.job_name, 'RunID', h.run_id, 'At', h.loaded_at, 'Serial', h.serial) END`
)

func (l loads) q(sql string, args ...any) query {
	return l.history.q(sql, append([]any{l.since, l.book.run.RunID, l.step, "[" + l.verbs + "]"}, args...)...)
}

func (l loads) scan(ctx context.Context, dest any, lookup query) error {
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

// each finds a row h for each input, which the SQL sees as name and content.
func (l loads) each(ctx context.Context, inputs []operators.Load, row, sameSize string) (found []*operators.Load, sized []bool, err error) {
	names, contents := textArray(len(inputs)), textArray(len(inputs))
	for _, input := range inputs {
		names.addBytes([]byte(l.conn.storable(input.Name)))
		contents.addBytes([]byte(contentOf(input.End)))
	}
	lookup := l.q(`SELECT json_agg(json_build_object('Load', ` + loadSQL + `, 'SameName', h.source_file = given.name, 'SameSize', ` + sameSize + `) ORDER BY n)
	  FROM unnest($6::text[], $7::text[]) WITH ORDINALITY given (name, content, n) LEFT JOIN LATERAL (` + row + `) h ON true`)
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
	byContentSQL   = ` ORDER BY content DESC, source_file DESC, serial DESC LIMIT 1`
)

func (l loads) ByName(ctx context.Context, inputs []operators.Load) ([]*operators.Load, []bool, error) {
	return l.each(ctx, inputs, alikeSQL+sameNameSQL+` ORDER BY source_file DESC, serial DESC LIMIT 1`,
		`(SELECT true FROM (`+alikeSQL+` AND content BETWEEN split_part(given.content, ':', 1) || ':' AND split_part(given.content, ':', 1) || ';'`+byContentSQL+`) sized)`)
}

func (l loads) ByContent(ctx context.Context, inputs []operators.Load) ([]*operators.Load, error) {
	found, _, err := l.each(ctx, inputs,
		`(`+alikeSQL+sameContentSQL+sameNameSQL+byContentSQL+`) UNION ALL (`+alikeSQL+sameContentSQL+byContentSQL+`) LIMIT 1`, "false")
	return found, err
}

func (l loads) Newest(ctx context.Context, after int64, except []string) (found *operators.Load, err error) {
	names := textArray(len(except))
	for _, name := range except {
		names.addBytes([]byte(l.conn.storable(name)))
	}
	l.since = max(l.since, after)
	lookup := l.history.q(`SELECT `+loadSQL+` FROM (`+visibleSQL+` AND (job_name <> $6 OR step = $4) AND source_file <> ALL ($7::text[])
	  ORDER BY serial DESC LIMIT 1) h`, l.since, l.book.run.RunID, l.step, ".", l.book.run.Job)
	lookup.bind(names.data, 0, binaryFormat)
	err = l.scan(ctx, &found, lookup)
	return found, err
}

var wildcard = regexp.MustCompile(`\*|\?|\[[^]]*\]`)

func (l loads) Last(ctx context.Context, pattern string) (found *operators.Load, err error) {
	literals := wildcard.Split(l.conn.storable(pattern), -1)
	prefix := literals[0]
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	// The first test keeps a new feed from reading the whole history of the others.
	err = l.scan(ctx, &found, l.q(`SELECT `+loadSQL+` FROM (`+alikeSQL+` AND run_id <> $3 AND source_file ~ $6
	    AND (SELECT starts_with(min(source_file), $7) FROM @.loader_history WHERE table_id = $1 AND source_file >= $7)
	  ORDER BY serial DESC LIMIT 1) h`, "^"+strings.Join(literals, "[^/]*")+"$", prefix))
	return found, err
}

func (l loads) Running(ctx context.Context, load *operators.Load) (bool, error) {
	return book{l.book.schema, operators.Run{Job: load.Job}}.running(ctx, l.conn, load.RunID)
}

func (l loads) Format1() []json.RawMessage { return l.format1 }
