package jobvars

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Masked stands in for a secret.
const Masked = "****"

// longSecret is the length from which a secret is masked wherever it occurs.
const longSecret = 12

// embeddedPattern finds a password in a URL, a connection string or an SQL
// statement. Exactly one group matches.
var embeddedPattern = regexp.MustCompile(`(?i)^postgres(?:ql)?://[^\s:/@]*:([^/]+)@|://[^\s:/@]*:([^\s/]+)@` +
	`|(?:postgres|postgresql|cassandra)://[^\s:/@]*:(\S+)@` +
	`|[?&]\w*password=([^\s&'"]+)|\b(?:host|hostaddr|dbname|user)=\S+\s+password=([^\s'"]+)|\bpassword\s+'((?:[^']|'')+)'`)

// Secrets is the values that must not be shown. The zero value is ready, and
// it is safe for concurrent use.
type Secrets struct {
	// stable are masked in digests too.
	stable, shown spellings
}

type spellings struct {
	mu sync.RWMutex
	// anywhere maps each spelling of a secret to whether it is masked inside a longer word too.
	anywhere map[string]bool
}

// Span is the bytes from Start up to End of a text.
type Span struct{ Start, End int }

// Add makes value a secret, in the spellings that SQL, URLs and messages give it.
func (s *Secrets) Add(value string) { s.stable.add(value) }

// AddShown is Add for Mask alone. Any new kind of secret belongs here.
func (s *Secrets) AddShown(value string) { s.shown.add(value) }

func (s *spellings) add(value string) {
	value = strings.TrimSpace(value)
	if value == "" {
		return
	}
	quoted := strconv.Quote(value)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.anywhere == nil {
		s.anywhere = map[string]bool{}
	}
	for _, spelling := range []string{
		value, quoted[1 : len(quoted)-1], strings.ReplaceAll(value, "'", "''"),
		url.QueryEscape(value), url.UserPassword("", value).String()[1:],
	} {
		s.anywhere[spelling] = distinctive(spelling)
	}
	// Output is masked a line at a time, and a key from a file has several.
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= longSecret {
			s.anywhere[line] = true
		}
	}
}

// AddEmbedded makes secrets of the passwords inside text: in a URL, in a
// connection string, or after PASSWORD in SQL. It reports whether there were any.
func (s *Secrets) AddEmbedded(text string) bool {
	s.AddGuessed(text)
	spans := passwords(embeddedPattern, text)
	for _, span := range spans {
		password := text[span.Start:span.End]
		s.Add(password)
		if plain, err := url.PathUnescape(password); err == nil {
			s.Add(plain)
		}
	}
	return len(spans) > 0
}

// AddWithin makes a secret of the whole word that the secret at span has become
// part of, which Mask would otherwise take for another word.
func (s *Secrets) AddWithin(text string, span Span) {
	for joined(text, span.Start) && span.End-span.Start < longSecret {
		_, size := utf8.DecodeLastRuneInString(text[:span.Start])
		span.Start -= size
	}
	for joined(text, span.End) && span.End-span.Start < longSecret {
		_, size := utf8.DecodeRuneInString(text[span.End:])
		span.End += size
	}
	s.Add(text[span.Start:span.End])
}

// Mask replaces every secret in text. A secret that could be an ordinary word
// or number is replaced only where it stands as a whole word.
func (s *Secrets) Mask(text string) string { return Hide(text, s.FindShown(text)) }

// FindShown returns the places that Mask would replace, in no order.
func (s *Secrets) FindShown(text string) []Span {
	return slices.Concat(s.Find(text), s.shown.find(text), passwords(likelyPattern, text))
}

// MaskStably is Mask without its guesses at what else is a password. Journals
// keep digests of what it returns, so a change to it makes unfinished jobs look changed.
func (s *Secrets) MaskStably(text string) string { return Hide(text, s.Find(text)) }

// Find returns the places that MaskStably would replace, in no order.
func (s *Secrets) Find(text string) []Span {
	return append(passwords(embeddedPattern, text), s.stable.find(text)...)
}

func (s *spellings) find(text string) (spans []Span) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for secret, anywhere := range s.anywhere {
		// A message may quote only the start of a long value.
		const enough = 40
		head := secret[:min(len(secret), enough)]
		for from := 0; ; {
			i := strings.Index(text[from:], head)
			if i < 0 {
				break
			}
			span := Span{from + i, from + i + len(head)}
			for span.End < min(len(text), span.Start+len(secret)) && text[span.End] == secret[span.End-span.Start] {
				span.End++
			}
			from = span.Start + 1
			if anywhere || !joined(text, span.Start) && !joined(text, span.End) {
				spans, from = append(spans, span), span.End
			}
		}
	}
	return spans
}

// Hide replaces the spans of text, which may overlap, with Masked.
func Hide(text string, spans []Span) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	for i, span := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.Start, b.Start) }) {
		if i == 0 || span.Start > done {
			out.WriteString(text[done:span.Start])
			out.WriteString(Masked)
		}
		done = max(done, span.End)
	}
	return out.String() + text[done:]
}

func mayHoldPassword(text string) bool {
	return strings.Contains(text, "://") || strings.Contains(strings.ToLower(text), "password")
}

func passwords(pattern *regexp.Regexp, text string) []Span {
	if !mayHoldPassword(text) {
		return nil
	}
	return groups(pattern, text)
}

// groups returns the places of the groups that pattern matches.
func groups(pattern *regexp.Regexp, text string) (spans []Span) {
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		for i := 2; i < len(match); i += 2 {
			if match[i] >= 0 {
				spans = append(spans, Span{match[i], match[i+1]})
			}
		}
	}
	return spans
}

// distinctive reports whether a secret is unlikely to be part of an ordinary word or number.
func distinctive(secret string) bool {
	const mixed = 6
	notLetter := func(r rune) bool { return !unicode.IsLetter(r) }
	return len(secret) >= longSecret ||
		len(secret) >= mixed && strings.ContainsFunc(secret, unicode.IsLetter) && strings.ContainsFunc(secret, notLetter)
}

// joined reports whether the offset i is inside a word, or inside a number such as 1,000 or 0.1.
func joined(text string, i int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:i])
	after, _ := utf8.DecodeRuneInString(text[i:])
	return inWord(before) && inWord(after) || groupsDigits(text, i) || groupsDigits(text, i-1)
}

func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func groupsDigits(text string, i int) bool {
	return i > 0 && i+1 < len(text) && (text[i] == '.' || text[i] == ',') &&
		unicode.IsDigit(rune(text[i-1])) && unicode.IsDigit(rune(text[i+1]))
}
