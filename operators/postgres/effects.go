package postgres

import (
	"context"
	"slices"
	"strings"
)

// This file watches what a step without records removes from tables.

// effectsSQL finds the tables that the open transaction has deleted rows from, through a
// function or a cascade too. Where the server counts no rows it can only say which it wrote to.
const effectsSQL = `
SELECT json_build_object('Locked', json_agg(relation::bigint) FILTER (WHERE mode = 'AccessExclusiveLock'),
  'Deleted', json_agg(relation::bigint) FILTER (WHERE mode = 'RowExclusiveLock' AND CASE
    WHEN current_setting('track_counts')::bool AND NOT EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid = relation)
    THEN pg_stat_get_xact_tuples_deleted(relation) > 0 ELSE $1 END))
FROM pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384`

// watch is what shows the effects of a statement group that leave no count.
type watch struct {
	// storage is that of the tables ahead and their partitions, before the group.
	storage map[uint32]storage
	// committed means that the group has ended transactions of its own.
	committed bool
}

type storage struct {
	Node       uint32
	Definition string
}

func (w *worker) storage(ctx context.Context) (found map[uint32]storage, err error) {
	var tables []uint32
	for _, s := range w.ahead {
		tables = append(tables, s.OID)
	}
	err = w.conn.scan(ctx, &found, withoutJIT, q(`SELECT json_object_agg(t.oid, json_build_object('Node', t.relfilenode::bigint, 'Definition', `+definitionSQL+`))
	  FROM pg_class t WHERE t.oid = ANY (ARRAY(SELECT p.oid FROM pg_class t, `+partsSQL+` WHERE t.oid = ANY ($1::oid[])))`, numberArray(tables)))
	return found, err
}

// watchGroup is called before a group. Only TRUNCATE, CLUSTER and VACUUM give a table new storage and leave its definition.
func (w *worker) watchGroup(ctx context.Context, statements []placed) (err error) {
	w.watch = watch{}
	rewrites := slices.ContainsFunc(statements, func(s placed) bool {
		return strings.HasPrefix(s.Canonical(), "cluster") || strings.HasPrefix(s.Canonical(), "vacuum")
	})
	if len(w.ahead) > 0 && !rewrites {
		w.watch.storage, err = w.storage(ctx)
	}
	return err
}

// noteEffects keeps in an entry what the group has done to tables. It returns the queries that
// start their histories again, since after this commit no other run's DELETE finds the rows.
func (w *worker) noteEffects(ctx context.Context, next *entry) (voids []query, err error) {
	var found struct{ Locked, Deleted []uint32 }
	if err := w.conn.scan(ctx, &found, q(effectsSQL, next.Position.Counts.Deleted > w.entry.Position.Counts.Deleted)); err != nil {
		return nil, err
	}
	if w.watch.storage != nil && (len(found.Locked) > 0 || w.watch.committed) {
		after, err := w.storage(ctx)
		if err != nil {
			return nil, err
		}
		for oid, then := range w.watch.storage {
			if now := after[oid]; now.Node != then.Node && now.Definition == then.Definition && (w.watch.committed || slices.Contains(found.Locked, oid)) {
				found.Deleted = append(found.Deleted, oid)
			}
		}
	}
	if voids, err = w.book.void(ctx, w.conn, w.ahead, found.Deleted, w.watch.committed); err != nil {
		return nil, err
	}
	next.detail.Altered = next.detail.Altered || len(found.Locked) > 0 || w.watch.committed
	next.detail.Cleared = slices.Compact(slices.Sorted(slices.Values(append(found.Deleted, next.detail.Cleared...))))
	next.detail.Watched, err = probeAll(ctx, w.conn, next.detail.Watched)
	return voids, err
}
