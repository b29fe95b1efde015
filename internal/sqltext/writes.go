package sqltext

import "slices"

// Write is the columns of one table to which a statement gives values other than DEFAULT.
type Write struct {
	// Table is as written, like Statement.Table.
	Table   string
	Columns []string
	// Places number, from 0, the columns of an INSERT that has VALUES and no column list.
	Places []int
	// All means that it may be any of them.
	All bool
}

// Gives reports whether the column with this name and place is among them.
func (w Write) Gives(column string, place int) bool {
	return w.All || slices.Contains(w.Columns, column) || slices.Contains(w.Places, place)
}

// Writes lists what the statement's INSERT, UPDATE, MERGE or COPY stores, in and after a WITH too.
func (s Statement) Writes() []Write {
	ts, err := scan(s.Text)
	if err != nil {
		return nil
	}
	return writes(ts)
}

func writes(ts tokens) (all []Write) {
	ctes, ts := splitWith(ts)
	for _, c := range ctes {
		all = append(all, writes(c.query)...)
	}
	if !ts.among(0, "insert", "update", "merge", "copy") {
		return all
	}
	t := readTarget(ts, ts.past(1, "into"))
	w := Write{Table: t.name.joined()}
	switch ts.key(0) {
	case "copy":
		if !ts.has("from") {
			return all
		}
		w.insert(ts.from(t.end))
	case "insert":
		w.insert(ts.from(t.end))
	}
	for i := range ts {
		switch {
		case ts.is(i, "then", "insert"):
			w.insert(ts[i+2:])
		case ts.is(i, "set"):
			w.set(ts[i+1 : listEnd(ts, i+1)])
		}
	}
	return append(all, w)
}

// insert reads a column list, if there is one, and the rows after it.
func (w *Write) insert(ts tokens) {
	var columns []tokens
	if ts.is(0, "(") && !isQuery(ts[0].inner) {
		columns, ts = ts[0].inner.list(), ts[1:]
	}
	ts = ts.from(ts.past(ts.past(0, "overriding", "system", "value"), "overriding", "user", "value"))
	if ts.is(0, "default", "values") {
		return
	}
	if !ts.is(0, "values") {
		w.All = w.All || columns == nil
		for _, column := range columns {
			w.Columns = append(w.Columns, columnName(column))
		}
		return
	}
	for i := 1; ts.is(i, "(") && ts.among(i-1, "values", ","); i += 2 {
		for n, value := range ts[i].inner.list() {
			switch {
			case value.bare().is(0, "default"):
			case columns == nil && !slices.Contains(w.Places, n):
				w.Places = append(w.Places, n)
			case n < len(columns) && !slices.Contains(w.Columns, columnName(columns[n])):
				w.Columns = append(w.Columns, columnName(columns[n]))
			}
		}
	}
}

func (w *Write) set(list tokens) {
	for _, item := range list.list() {
		if item.is(0, "(") {
			for _, column := range item[0].inner.list() {
				w.Columns = append(w.Columns, columnName(column))
			}
		} else if column, value := splitSetItem(item); column != "" && !value.bare().is(0, "default") {
			w.Columns = append(w.Columns, column)
		}
	}
}

// ReadsTable reports whether an INSERT's query names the table that it writes.
func (s Statement) ReadsTable() bool {
	ts, err := scan(s.Text)
	if err != nil || s.Simple != nil || s.Table == "" {
		return false
	}
	t := readTarget(ts, ts.past(1, "into"))
	return nil != ts.from(t.end).deep(func(ts tokens, i int) bool {
		return ts[i].isName() && ts[i].name() == t.name.at(len(t.name)-1).name()
	})
}

// cte is one query of a WITH.
type cte struct {
	name  string
	query tokens
}

// splitWith returns the queries of a leading WITH, and what follows them.
func splitWith(ts tokens) (ctes []cte, rest tokens) {
	if !ts.is(0, "with") {
		return nil, ts
	}
	for i := ts.past(1, "recursive"); ; i++ {
		query := ts.seek(i, func(j int) bool { return ts.is(j, "(") && ts.among(j-1, "as", "materialized") })
		if query == len(ts) {
			return ctes, nil
		}
		ctes, i = append(ctes, cte{ts[i].name(), ts[query].inner}), query+1
		if ts.among(i, "search", "cycle") {
			i = ts.find(i, "set") + 2
			i = ts.find(i, ",", "select", "insert", "update", "delete", "merge")
		}
		if !ts.is(i, ",") {
			return ctes, ts.from(i)
		}
	}
}
