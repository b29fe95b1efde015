package postgres

import (
	"context"

	"loader/internal/sqltext"
	"loader/operators"
)

func (k *consumer) Appends(ctx context.Context, columns []operators.Column) (names []string, err error) {
	p, err := k.compile(ctx, k.conn, columns)
	if err != nil || !p.every(func(s *statement) bool {
		return s.Verb == sqltext.Insert && !s.Overwrites && s.duplicate != operators.Ignore && (s.Simple == nil || s.Simple.Conflict == nil)
	}) {
		return nil, err
	}
	for target := range p.routes {
		for _, t := range p.tables(target) {
			names = append(names, t.Name)
		}
	}
	return names, nil
}
