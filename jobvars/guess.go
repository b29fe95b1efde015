package jobvars

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// Guesses find passwords that are spelled unusually, or wrongly. They decide
// only what is shown, never a digest, so they may grow from release to release.

// encodable matches a word in which any character may be percent-encoded.
func encodable(word string) (pattern string) {
	for _, r := range word {
		pattern += fmt.Sprintf(`(?:%c|%%%x|%%%x)`, r, r, unicode.ToUpper(r))
	}
	return pattern
}

var secretParameter = `[?&][\w%]*(?:` + encodable("password") + `|` + encodable("secret") + `|scram_\w+_key)` + encodable("=")

// likelyPattern is safe to apply to any text: it finds a password in a URL,
// anywhere in a connection string, in CQL, and in a command's environment. A
// message may have cut the text short of its closing quote. Exactly one group matches.
var likelyPattern = regexp.MustCompile(`(?i)` + connectionKey + `(?:\s+\w+=\S*){0,12}?\s+password=` + settingValue +
	`|(?:^|[\s'"])password=` + settingValue + `(?:\s+\w+=\S*){0,12}?\s+` + connectionKey +
	`|\b(?:with|and)\s+password\s*=\s*'((?:[^']|'')+)|\bpassword\s+(?:e|u&)'((?:[^'\\]|\\.|'')+)|\bPG(?:SSL)?PASSWORD=` + settingValue +
	`|://[^\s:/@?\[]*?` + encodable(":") + `([^\s/?]+)` + encodable("@") + `|` + secretParameter + `([^\s&'"]+)`)

const (
	connectionKey = `\b(?:host|hostaddr|port|dbname|user)=[^\s:]\S*`
	// settingValue leaves out a :field and a $variable. Its quotes are doubled inside an SQL string.
	settingValue = `(''[^']+''|'[^']+'|"[^"$]+"|[^\s'":$][^\s'"]*)`
)

// These would find too much in prose, so they are only for what the user wrote.
var (
	// writtenPatterns are a URL's parameter with blanks or quotes, a URL without
	// its host or its scheme, and a connection string in SQL.
	writtenPatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?i)^\w+://\S*?` + secretParameter + `([^&]+)`),
		regexp.MustCompile(`(?i)^postgres(?:ql)?://[^:/@\[]*:(\d*[^\d/@,?][^/@,?]*)$`),
		regexp.MustCompile(`^mailto:|^\pL[\w.-]*:([^\s/]+)@[\w.:\[\]-]+(?:/\S*)?$`),
		regexp.MustCompile(`(?i)'\s*(?:\w+\s*=\s*[^\s',]+\s+)*password\s*=\s*` + settingValue),
	}
	// beforePassword ends where a password begins: in any form in a statement about a role, and elsewhere at a dollar quote.
	beforePassword = regexp.MustCompile(`(?is)\b(?:create|alter|modify)\s+(?:role|user|group)\s+(?:"[^"]*"|[^\s"]+)(?:'[^']*'|"[^"]*"|[^;'"])*?` +
		`(?:\bpassword\b|"password")(?:\s|=|/\*.*?\*/|--[^\n]*)*|\bpassword\s+(\$)`)
	// passwordValue takes a string that is not closed to the end of its line. Quotes are doubled inside another string.
	passwordValue = regexp.MustCompile(`(?i)^(?:null\b|e'((?:[^'\\\n]|\\.|'')+)|''([^\s';][^'\n]*)|(?:u&|n)?'((?:[^'\n]|'')+)` +
		`|"((?:[^"\n]|"")+)"|"([^'\n]+)|([^\s'",;():@%][^\s'",;()]*))`)
	dollarQuote = regexp.MustCompile(`^\$\w*\$`)
)

// AddGuessed makes secrets, for showing only, of what looks like a password in
// something that the user wrote. A server's message may repeat it out of context.
func (s *Secrets) AddGuessed(text string) {
	spans := append(passwords(embeddedPattern, text), passwords(likelyPattern, text)...)
	for _, pattern := range writtenPatterns {
		spans = append(spans, groups(pattern, text)...)
	}
	for _, span := range append(spans, sqlPasswords(text)...) {
		password := text[span.Start:span.End]
		s.AddShown(password)
		s.AddShown(strings.ReplaceAll(strings.Trim(password, `'"`), "''", "'"))
		if plain, err := url.PathUnescape(password); err == nil {
			s.AddShown(plain)
		}
	}
}

func sqlPasswords(text string) (spans []Span) {
	if !mayHoldPassword(text) {
		return nil
	}
	for _, match := range beforePassword.FindAllStringSubmatchIndex(text, -1) {
		at, anywhere := match[1], match[2] >= 0
		if anywhere {
			at = match[2]
		}
		if quote := dollarQuote.FindString(text[at:]); quote != "" {
			at += len(quote)
			password, _, closed := strings.Cut(text[at:], quote)
			if !closed {
				password = password[:strings.IndexAny(password+"\n", "'\n")]
			}
			if closed || !anywhere {
				spans = append(spans, Span{at, at + len(password)})
			}
		} else if !anywhere {
			for _, span := range groups(passwordValue, text[at:]) {
				spans = append(spans, Span{at + span.Start, at + span.End})
			}
		}
	}
	return spans
}
