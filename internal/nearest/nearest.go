// Package nearest suggests the name that a typo was meant to be.
package nearest

import (
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// longest bounds the work done on input that cannot be a name.
const longest = 256

// Name returns the candidate closest to name, ignoring case, and whether it is
// close enough to be a likely typo: one slip, or one in three characters.
func Name(name string, candidates []string) (best string, likely bool) {
	name = strings.ToLower(name[:min(len(name), longest)])
	least := 0
	for _, candidate := range candidates {
		distance := slips(name, strings.ToLower(candidate[:min(len(candidate), longest)]))
		if best == "" || distance < least {
			best, least = candidate, distance
		}
	}
	length := max(utf8.RuneCountInString(name), utf8.RuneCountInString(best))
	return best, best != "" && least < length && least <= max(1, length/3)
}

// slips is the edit distance, except that swapping two neighbours alone is one slip.
func slips(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	for i := 0; distance == 2 && i+1 < len(a); i++ {
		if a[:i]+a[i+1:i+2]+a[i:i+1]+a[i+2:] == b {
			return 1
		}
	}
	return distance
}

// Hint returns "; did you mean X?" for a likely typo, and otherwise "".
func Hint(name string, candidates []string) string {
	if best, likely := Name(name, candidates); likely {
		return "; did you mean " + best + "?"
	}
	return ""
}
