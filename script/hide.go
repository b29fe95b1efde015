package script

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"loader/jobvars"
)

// secretName is generous, to cover misspelt attributes: it only decides what a
// diagnostic leaves out of a source line.
var secretName = regexp.MustCompile(`(?i)pass|pasw|pwd|pw$|secret|token|credential|logonmechdata|initstr`)

// secretSpans finds what a diagnostic must not show of each file: the known
// secrets, and whatever is assigned to a name that suggests one. It reads the
// text, not the tokens, so that it holds in comments and around syntax errors.
func secretSpans(files []*file, secrets *jobvars.Secrets) map[*file][]jobvars.Span {
	// Each round follows one more SET back from a secret's attribute.
	const rounds = 8
	h := hider{names: map[string]bool{}}
	spans := map[*file][]jobvars.Span{}
	for round, known := 0, -1; round < rounds && known < len(h.names); round++ {
		known = len(h.names)
		for _, f := range files {
			spans[f] = h.scan(f.text)
		}
	}
	for _, f := range files {
		// A script that does not parse has not shown its SQL to secrets.
		var unparsed jobvars.Secrets
		for line := range strings.Lines(f.text) {
			unparsed.AddGuessed(strings.ReplaceAll(line, "''", "'"))
		}
		unparsed.AddGuessed(f.text)
		spans[f] = slices.Concat(spans[f], secrets.FindShown(f.text), unparsed.FindShown(f.text))
	}
	return spans
}

type hider struct {
	// names holds, in lower case, the variables that secrets are made of.
	names map[string]bool
	text  string
	at    int
	spans []jobvars.Span
}

func (h *hider) scan(text string) []jobvars.Span {
	h.text, h.at, h.spans = text, 0, nil
	for {
		skipped := strings.IndexFunc(h.rest(), isWordRune)
		if skipped < 0 {
			return h.spans
		}
		h.at += skipped
		reference := h.at > 0 && text[h.at-1] == '@'
		name := h.word()
		if strings.HasPrefix(h.rest(), `"`) {
			h.at++
		}
		// Without "=", a quote is taken for a value only after a blank: the SQL
		// of PASSWORD 'x', but not the end of 'my password'.
		end := h.at
		assigned := h.take("=")
		if !assigned && (reference || h.at == end || !strings.HasPrefix(h.rest(), "'")) {
			continue
		}
		if h.names[strings.ToLower(name)] || secretName.MatchString(name) {
			h.value()
		}
	}
}

func (h *hider) rest() string { return h.text[h.at:] }

func (h *hider) word() string {
	word := h.rest()[:wordLength(h.rest())]
	h.at += len(word)
	return word
}

// take passes blanks, and then the symbol if it is there.
func (h *hider) take(symbol string) bool {
	h.at = len(h.text) - len(strings.TrimLeftFunc(h.rest(), unicode.IsSpace))
	found := strings.HasPrefix(h.rest(), symbol)
	if found {
		h.at += len(symbol)
	}
	return found
}

// value hides the strings of a well-formed value. Of any other, whose end
// cannot be told, it hides the rest of the line.
func (h *hider) value() {
	h.take("")
	start := h.at
	for h.term() {
		next := strings.TrimLeft(h.rest(), " \t")
		ends := next == "" || next[0] == '\n' || strings.ContainsAny(next[:1], ",);") && quotesPair(next)
		if end := h.at; !h.take("||") {
			if h.at = end; ends {
				return
			}
			break
		}
	}
	if strings.HasPrefix(h.rest(), "/*") {
		comment, _, _ := strings.Cut(h.rest(), "*/")
		h.at += len(comment)
		h.take("*/")
		h.take("")
	}
	line, _, _ := strings.Cut(h.rest(), "\n")
	h.at += len(line)
	h.spans = append(h.spans, jobvars.Span{Start: start, End: h.at})
}

func (h *hider) term() bool {
	if h.take("@") {
		h.names[strings.ToLower(h.word())] = true
		return true
	}
	if !strings.HasPrefix(h.rest(), "'") {
		return false
	}
	length := quotedLength(h.rest())
	if length > 0 && !jobvars.IsIndirect(h.rest()[1:length-1]) {
		h.spans = append(h.spans, jobvars.Span{Start: h.at + 1, End: h.at + length - 1})
	}
	h.at += length
	return length > 0
}

// quotesPair reports whether the quotes pair up in what is left of the line,
// which they would not if the string before it had a quote too many.
func quotesPair(text string) bool {
	const farthest = 1000
	line, _, _ := strings.Cut(text[:min(len(text), farthest)], "\n")
	return strings.Count(line, "'")%2 == 0
}
