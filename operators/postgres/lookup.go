package postgres

import (
	"context"
	"strings"

	"loader/internal/sqltext"
)

// planLookup prepares an INSERT … SELECT … FROM for the records whose query finds no row.
func (k *compiler) planLookup(ctx context.Context, a *action, s *statement, ignored bool) error {
	lookup := s.Lookup()
	if s.looksUp = lookup != nil; lookup == nil || ignored {
		return nil
	}
	null := func(field int) string { return "(NULL::" + a.params[s.params[field]].typ.SQL + ")" }
	missed, err := lookup.Missed(s.table == nil || s.table.Opaque, func(query sqltext.Fragment) (bool, error) {
		d := draft{Statement: sqltext.Statement{Text: query.Bind(null)}}
		_, err := d.prepare(ctx, k.conn)
		if strings.HasPrefix(sqlState(err), "42") {
			return false, nil
		}
		return err == nil, err
	})
	s.missed = missed.Bind
	return err
}
