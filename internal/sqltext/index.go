package sqltext

// RenameIndexColumns rewrites the server's definition of an index on plain
// columns. names maps a column's name there to the one that it has now.
func RenameIndexColumns(definition string, names map[string]string) string {
	ts, err := scan(definition)
	if err != nil {
		return definition
	}
	for i, t := range ts {
		if t.key != "(" || !ts.is(i-2, "using") && !ts.is(i-1, "include") {
			continue
		}
		ts[i] = t.withInner(t.inner.withItems(func(item tokens) tokens {
			if now, renamed := names[item.at(0).name()]; renamed {
				return append(quotedName(now).withLead(item[0].lead), item[1:]...)
			}
			return item
		}))
	}
	return ts.String()
}
