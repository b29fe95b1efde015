package cassandra

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"loader/internal/cql"
	"loader/operators"
)

// tableMark is how a later attempt knows a table for the one that was being loaded.
type tableMark struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Truncated holds, by node, the record of the last TRUNCATE, which each node keeps for itself.
	Truncated map[string]string `json:"truncated,omitempty"`
	// Dropped holds when each column that the step names was last dropped, or 0. A
	// column of that name that is added again hides all that was written before.
	Dropped map[string]int64 `json:"dropped,omitempty"`
	// Filled means that rows were inserted which the step itself never removes.
	Filled bool `json:"filled,omitempty"`
}

// witnesses is how many times a node is asked. The driver takes the nodes in turn.
const witnesses = 5

func markTables(ctx context.Context, session *cql.Session, p *program, witnesses int) ([]tableMark, error) {
	marks := make([]tableMark, len(p.tables))
	for i, t := range p.tables {
		marks[i] = tableMark{Name: t.name.String(), ID: t.id, Truncated: map[string]string{}, Dropped: map[string]int64{}}
		for _, c := range t.columns {
			if p.names(t, c.name) {
				marks[i].Dropped[c.name] = 0
			}
		}
		var name string
		var when int64
		err := session.Query(ctx, "SELECT column_name, dropped_time FROM system_schema.dropped_columns WHERE keyspace_name = ? AND table_name = ?",
			t.name.keyspace, t.name.table).Each(func() {
			if p.names(t, name) {
				marks[i].Dropped[name] = when
			}
		}, &name, &when)
		if err != nil {
			return nil, err
		}
	}
	for range witnesses {
		var node string
		var truncated map[string][]byte
		if _, err := session.Query(ctx, "SELECT host_id, truncated_at FROM system.local").One(&node, &truncated); err != nil {
			return nil, err
		}
		for _, mark := range marks {
			mark.Truncated[node] = hex.EncodeToString(truncated[mark.ID])
		}
	}
	return marks, nil
}

const waysOut = "To load everything again, run loader abandon and resubmit"

// verifyTables refuses unless the tables, marked as now, still hold what was applied to them.
func verifyTables(ctx context.Context, session *cql.Session, tables []*table, now, before []tableMark) error {
	if was, is := markNames(before), markNames(now); !slices.Equal(was, is) {
		return operators.Refuse("the step has applied records to %s, and now names %s. Put the target back. %s",
			strings.Join(was, ", "), strings.Join(is, ", "), waysOut)
	}
	for i, mark := range before {
		if mark.ID != now[i].ID {
			return operators.Refuse("table %s was recreated since the step applied records to it, or this is another cluster. %s", mark.Name, waysOut)
		}
		if column := mark.lostColumn(now[i]); column != "" {
			return operators.Refuse("column %s of table %s was dropped since the step applied records to it. %s", column, mark.Name, waysOut)
		}
		emptied, err := wasEmptied(ctx, session, tables[i], now[i], mark)
		if err != nil {
			return err
		}
		if emptied {
			return operators.Refuse("table %s was emptied since the step applied records to it. %s", mark.Name, waysOut)
		}
		now[i].Filled = mark.Filled
	}
	return nil
}

func (m tableMark) lostColumn(now tableMark) string {
	for name, was := range m.Dropped {
		if is, named := now.Dropped[name]; named && is != was {
			return name
		}
	}
	return ""
}

func (m tableMark) truncatedSince(now tableMark) bool {
	for node, was := range m.Truncated {
		if is, asked := now.Truncated[node]; asked && is != was {
			return true
		}
	}
	return false
}

// watchTables fails if what the attempt has written is gone. It comes before the
// position moves, since inputs are archived behind the position.
func (c *consumer) watchTables(ctx context.Context, witnesses int) error {
	session, before := c.catalog.session, c.progress.marks()
	now, err := markTables(ctx, session, c.whole, witnesses)
	if err != nil {
		return err
	}
	for i, t := range c.whole.tables {
		found, err := findTable(ctx, session, t.name)
		if err != nil {
			return err
		}
		var change string
		switch column := before[i].lostColumn(now[i]); {
		case found == nil || found.id != t.id:
			change = "was dropped"
		case before[i].truncatedSince(now[i]):
			change = "was truncated"
		case column != "":
			change = "had its column " + column + " dropped"
		default:
			continue
		}
		return fmt.Errorf("table %s %s during the load, so what was written before is gone. %s", t.name, change, waysOut)
	}
	return nil
}

func wasEmptied(ctx context.Context, session *cql.Session, t *table, now, before tableMark) (bool, error) {
	if before.truncatedSince(now) {
		return true, nil
	}
	if !before.Filled {
		return false, nil
	}
	found, err := session.Query(ctx, "SELECT "+cql.Quote(t.columns[0].name)+" FROM "+t.name.quoted()+" LIMIT 1").One(nil)
	if err != nil && (cql.Classify(err) == cql.Forbidden || cql.Classify(err) == cql.Strained) {
		// The role may only write, or the scan met too many tombstones. Neither must stop a load.
		return false, nil
	}
	return !found, err
}

func markNames(marks []tableMark) []string {
	names := make([]string, len(marks))
	for i, mark := range marks {
		names[i] = mark.Name
	}
	return names
}
