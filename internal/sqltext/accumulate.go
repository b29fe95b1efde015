package sqltext

import "slices"

// Accumulates reports whether DML may work out what it stores from what it
// stored before, as "SET total = total + :amount" does. In doubt it says so.
func (s Statement) Accumulates() bool {
	ts, err := scan(s.Text)
	if err != nil || s.Table == "" {
		return true
	}
	t := readTarget(ts, ts.past(ts.past(1, "into"), "from"))
	table := t.name.at(len(t.name) - 1).name()
	readsTable := nil != ts.from(t.end).deep(func(ts tokens, i int) bool {
		return ts.among(i, "from", "join", "using", ",") && ts.at(i+1).isName() && ts.at(ts.nameEnd(i+1)-1).name() == table
	})
	if readsTable && s.Verb != Delete {
		return true
	}
	var columns []string
	var items []tokens
	for i := range ts {
		if !ts.is(i, "set") {
			continue
		}
		for _, item := range ts[i+1 : listEnd(ts, i+1)].list() {
			items = append(items, item)
			item[:item.find(0, "=")].deep(func(ts tokens, i int) bool {
				columns = append(columns, ts[i].name())
				return false
			})
		}
	}
	stored := func(ts tokens, i int) bool {
		if !ts[i].isName() || !slices.Contains(columns, ts[i].name()) || ts.among(i+1, ".", "(") {
			return false
		}
		return !ts.is(i-1, ".") || ts.at(i-2).name() == table || ts.at(i-2).name() == t.alias.name()
	}
	return slices.ContainsFunc(items, func(item tokens) bool {
		value := item.from(item.find(0, "=") + 1)
		// Picking between the old value and a new one gives the same when it is done again.
		if len(value) == 2 && value.among(0, "coalesce", "greatest", "least") {
			return slices.ContainsFunc(value[1].inner.list(), func(choice tokens) bool {
				itself := len(choice) > 0 && choice.nameEnd(0) == len(choice) && choice[len(choice)-1].name() == item[0].name()
				return !itself && choice.deep(stored) != nil
			})
		}
		return value.deep(stored) != nil
	})
}
