package postgres

import "context"

// watchEffectsSQL begins a transaction of a step without records.
const watchEffectsSQL = "SELECT"

// noteEffects keeps in an entry what the open transaction has done to loaded tables.
func (w *worker) noteEffects(ctx context.Context, next *entry) (err error) {
	next.detail.Watched, err = probeAll(ctx, w.conn, next.detail.Watched)
	return err
}
