package record

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"loader/internal/ascii"
	"loader/internal/nearest"
)

// matcher finds the column that a header name or a JSON key means.
type matcher struct {
	names []string
	exact map[string]int
	loose map[string][]int
}

func newMatcher(columns []Column) *matcher {
	m := &matcher{names: Names(columns), exact: map[string]int{}, loose: map[string][]int{}}
	for i, name := range m.names {
		m.exact[name] = i
		folded := fold(name)
		m.loose[folded] = append(m.loose[folded], i)
	}
	return m
}

// fold drops what people vary freely in a name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' || r == '\uFEFF' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}

// longestName bounds the work done on text that cannot be a name.
const longestName = 1024

// find returns the index of the one column that name means, or -1.
func (m *matcher) find(name []byte) int {
	if column, ok := m.exact[string(name)]; ok {
		return column
	}
	alike := m.alike(name)
	if len(alike) == 1 {
		return alike[0]
	}
	found := -1
	for _, column := range alike {
		if bytes.EqualFold(bytes.TrimSpace(name), []byte(m.names[column])) {
			if found >= 0 {
				return -1
			}
			found = column
		}
	}
	return found
}

func (m *matcher) alike(name []byte) []int {
	if len(name) > longestName {
		return nil
	}
	return m.loose[fold(string(name))]
}

// explain says why find fails for name.
func (m *matcher) explain(name []byte) string {
	if alike := m.alike(name); len(alike) > 1 {
		return fmt.Sprintf("%s is ambiguous: it could be column %s or %s; spell it exactly", Show(name), m.names[alike[0]], m.names[alike[1]])
	}
	closest, _ := m.nearest(name)
	return fmt.Sprintf("%s matches no column; the nearest is %s", Show(name), closest)
}

func (m *matcher) nearest(name []byte) (closest string, likely bool) {
	return nearest.Name(strings.TrimSpace(string(name[:min(len(name), longestName)])), m.names)
}

// spellNames reports whether the fields are the columns' names, in order. One
// name, or very short ones, could well be data.
func spellNames(fields [][]byte, columns []Column) bool {
	if len(fields) == 0 || len(fields[0]) > 0 && ascii.IsDigit(fields[0][0]) && !strings.HasPrefix(columns[0].Name, string(fields[0][:1])) {
		return false // most rows, at no cost
	}
	letters := 0
	for i, field := range fields {
		if len(field) > longestName || fold(string(field)) != fold(columns[i].Name) {
			return false
		}
		letters += len(field)
	}
	return len(fields) > 1 && letters > 2*len(fields)
}
