package record

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"loader/internal/ascii"
	"loader/internal/nearest"
)

// matcher finds the column that a header name or a JSON key means.
type matcher struct {
	names []string
	exact map[string]int
	// loose is by folded names, and bare by their letters and digits.
	loose, bare map[string][]int
}

func newMatcher(columns []Column) *matcher {
	m := &matcher{names: Names(columns), exact: map[string]int{}, loose: map[string][]int{}, bare: map[string][]int{}}
	for i, name := range m.names {
		m.exact[name] = i
		folded := fold(name)
		m.loose[folded] = append(m.loose[folded], i)
		if letters := bare(name); letters != "" {
			m.bare[letters] = append(m.bare[letters], i)
		}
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

// bare is fold without any punctuation.
func bare(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPunct(r) || unicode.IsSymbol(r) && r != unicode.ReplacementChar {
			return -1
		}
		return r
	}, fold(name))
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

// longestIdentifier is where PostgreSQL cuts a name, between characters.
const longestIdentifier = 63

// roughly lists the columns that name may mean without its punctuation, or cut as PostgreSQL cuts it.
func (m *matcher) roughly(name []byte) []int {
	if len(name) > longestName {
		return nil
	}
	letters := bare(string(name))
	if found := m.bare[letters]; found != nil || len(name) <= longestIdentifier {
		return found
	}
	var found []int
	for i, column := range m.names {
		if len(column) > longestIdentifier || len(column) <= longestIdentifier-utf8.UTFMax {
			continue
		}
		rest, begins := strings.CutPrefix(letters, bare(column))
		if _, next := utf8.DecodeRuneInString(rest); begins && len(column)+next > longestIdentifier {
			found = append(found, i)
		}
	}
	return found
}

// findAll is find for a header's names. A name that fits one column roughly
// gets it too, unless another name fits that column well.
func (m *matcher) findAll(names [][]byte) []int {
	columns := make([]int, len(names))
	for i, name := range names {
		columns[i] = m.find(name)
	}
	taken := slices.Clone(columns)
	for i, name := range names {
		if columns[i] >= 0 {
			continue
		}
		if found := m.roughly(name); len(found) == 1 && !slices.Contains(taken, found[0]) {
			columns[i] = found[0]
		}
	}
	return columns
}

// explain says why no column was found for name. Those in taken have a name already.
func (m *matcher) explain(name []byte, taken []int) string {
	alike := m.alike(name)
	if alike == nil {
		alike = m.roughly(name)
	}
	if len(alike) > 1 {
		return fmt.Sprintf("%s is ambiguous: it could be column %s or %s; spell it exactly", Show(name), m.names[alike[0]], m.names[alike[1]])
	}
	if closest, likely := m.nearest(name, taken); likely {
		return fmt.Sprintf("%s matches no column; the nearest is %s", Show(name), closest)
	}
	return Show(name) + " matches no column"
}

func (m *matcher) nearest(name []byte, taken []int) (closest string, likely bool) {
	free := slices.Clone(m.names)
	for _, column := range taken {
		if column >= 0 {
			free[column] = ""
		}
	}
	free = slices.DeleteFunc(free, func(name string) bool { return name == "" })
	return nearest.Name(strings.TrimSpace(string(name[:min(len(name), longestName)])), free)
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
