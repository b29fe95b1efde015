package sqltext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"loader/internal/ascii"
)

// MaxNesting is how deep parentheses and square brackets may nest.
const MaxNesting = 500

const (
	blanks        = " \t\n\r\f\v"
	operatorChars = "+-*/<>=~!@#%^&|`?"
)

// scanner follows PostgreSQL's lexical rules, with standard_conforming_strings on, and adds :fields.
type scanner struct {
	src string
	// out is the content so far of the innermost open bracket.
	out  tokens
	open []bracket
	// signsEnd is the end of a run of + and - known to be separate operators.
	signsEnd int
}

type bracket struct {
	// outer ends with the bracket's own token.
	outer tokens
	// colons means that a colon after an operand is syntax: a slice, or a JSON key.
	colons bool
}

func errorAt(offset int, format string, args ...any) error {
	return &Error{Offset: offset, Message: fmt.Sprintf(format, args...)}
}

func scan(src string) (tokens, error) {
	if i := strings.IndexByte(src, 0); i >= 0 {
		return nil, errorAt(i, "SQL cannot hold a NUL character")
	}
	s := scanner{src: src}
	for pos := 0; ; {
		start, err := skipBlank(src, pos)
		if err != nil {
			return nil, err
		}
		if start == len(src) {
			break
		}
		kind, end, err := s.token(start)
		if err != nil {
			return nil, err
		}
		if err := s.add(&token{kind: kind, pos: start, end: end, size: end - pos, lead: src[pos:start], text: src[start:end]}); err != nil {
			return nil, err
		}
		pos = end
	}
	if n := len(s.open); n > 0 {
		outer := s.open[n-1].outer
		t := outer[len(outer)-1]
		return nil, errorAt(t.pos, "this %s is never closed", t.text)
	}
	return s.out, nil
}

func (s *scanner) add(t *token) error {
	last := len(s.out) - 1
	switch {
	case t.kind == kindWord && !s.out.is(last, "."):
		t.key = fold(t.text)
	case t.kind == kindOperator || t.kind == kindPunct:
		t.key = t.text
	}
	switch t.key {
	case "(", "[":
		if len(s.open) == MaxNesting {
			return errorAt(t.pos, "brackets nest more than %d deep", MaxNesting)
		}
		colons := s.out.among(last, "json_object", "json_objectagg")
		if t.key == "[" {
			colons = s.out.at(last).endsOperand()
		}
		t.kind = kindGroup
		s.open, s.out = append(s.open, bracket{append(s.out, t), colons}), nil
	case ")", "]":
		if len(s.open) == 0 {
			return errorAt(t.pos, "this %s closes nothing", t.text)
		}
		outer := s.open[len(s.open)-1].outer
		group := outer[len(outer)-1]
		if closers[group.key] != t.key {
			return errorAt(t.pos, "this %s cannot close a %s", t.text, group.text)
		}
		group.inner, group.tail, group.end = s.out, t.lead, t.end
		group.size = len(group.lead) + group.end - group.pos
		s.open, s.out = s.open[:len(s.open)-1], outer
	default:
		s.out = append(s.out, t)
	}
	return nil
}

var closers = map[string]string{"(": ")", "[": "]"}

// skipBlank steps over white space and comments.
func skipBlank(src string, i int) (int, error) {
	for i < len(src) {
		switch {
		case strings.IndexByte(blanks, src[i]) >= 0:
			i++
		case strings.HasPrefix(src[i:], "--"):
			i = lineEnd(src, i)
		case strings.HasPrefix(src[i:], "/*"):
			end := commentEnd(src, i)
			if end < 0 {
				return 0, errorAt(i, "this comment is never closed; comments nest, so each /* needs its own */")
			}
			i = end
		default:
			return i, nil
		}
	}
	return i, nil
}

func lineEnd(src string, i int) int {
	return skipWhile(src, i, func(c byte) bool { return c != '\n' && c != '\r' })
}

func commentEnd(src string, i int) int {
	for depth := 0; i+1 < len(src); i++ {
		switch src[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func skipWhile(src string, i int, fits func(byte) bool) int {
	for i < len(src) && fits(src[i]) {
		i++
	}
	return i
}

func byteAt(src string, i int) byte {
	if i < 0 || i >= len(src) {
		return 0
	}
	return src[i]
}

func isLetter(c byte) bool       { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf }
func isAlphanumeric(c byte) bool { return isLetter(c) || ascii.IsDigit(c) }
func isWordChar(c byte) bool     { return isAlphanumeric(c) || c == '$' }
func isOperatorChar(c byte) bool { return strings.IndexByte(operatorChars, c) >= 0 }

// token finds the kind and the end of the token that starts at i.
func (s *scanner) token(i int) (kind, int, error) {
	src := s.src
	c, next := src[i], byteAt(src, i+1)
	switch {
	case c == '\'':
		return scanString(src, i, i, false)
	case next == '\'' && strings.IndexByte("eEbBxXnN", c) >= 0:
		return scanString(src, i, i+1, c|0x20 == 'e')
	case c|0x20 == 'u' && strings.HasPrefix(src[i+1:], "&'"):
		return scanString(src, i, i+2, false)
	case c|0x20 == 'u' && strings.HasPrefix(src[i+1:], `&"`):
		end, err := quotedEnd(src, i+2)
		return kindQuoted, end, err
	case c == '"':
		end, err := quotedEnd(src, i)
		return kindQuoted, end, err
	case isLetter(c):
		return kindWord, skipWhile(src, i, isWordChar), nil
	case ascii.IsDigit(c) || c == '.' && ascii.IsDigit(next):
		return kindNumber, numberEnd(src, i), nil
	case c == '$':
		return scanDollar(src, i)
	case c == ':':
		return s.colon(i)
	case isOperatorChar(c):
		return kindOperator, s.operatorEnd(i), nil
	}
	return kindPunct, i + 1, nil
}

func scanString(src string, start, quote int, backslashes bool) (kind, int, error) {
	for i := quote + 1; i < len(src); i++ {
		switch {
		case src[i] == '\\' && backslashes, src[i] == '\'' && byteAt(src, i+1) == '\'':
			i++
		case src[i] == '\'':
			more := continuation(src, i+1)
			if more < 0 {
				return kindString, i + 1, nil
			}
			i = more
		}
	}
	return 0, 0, errorAt(start, "this string is never closed; inside a script's string, each quote of the SQL is written twice")
}

// continuation finds the quote with which a string goes on after a line break, or returns -1.
func continuation(src string, i int) int {
	broken := false
	for {
		switch c := byteAt(src, i); {
		case strings.IndexByte(blanks, c) >= 0:
			broken = broken || c == '\n' || c == '\r'
			i++
		case c == '-' && byteAt(src, i+1) == '-':
			i = lineEnd(src, i)
		case c == '\'' && broken:
			return i
		default:
			return -1
		}
	}
}

func quotedEnd(src string, quote int) (int, error) {
	for i := quote + 1; i < len(src); i++ {
		switch {
		case src[i] != '"':
		case byteAt(src, i+1) == '"':
			i++
		case i == quote+1:
			return 0, errorAt(quote, "a quoted name cannot be empty")
		default:
			return i + 1, nil
		}
	}
	return 0, errorAt(quote, "this quoted name is never closed")
}

// numberEnd takes in trailing letters too, for 0x1F, 1_000 and 1e5.
func numberEnd(src string, i int) int {
	digits := func(c byte) bool { return ascii.IsDigit(c) || c == '_' }
	i = skipWhile(src, i, digits)
	if byteAt(src, i) == '.' && byteAt(src, i+1) != '.' {
		i = skipWhile(src, i+1, digits)
	}
	if sign := byteAt(src, i+1); byteAt(src, i)|0x20 == 'e' && (sign == '+' || sign == '-') && ascii.IsDigit(byteAt(src, i+2)) {
		i += 2
	}
	return skipWhile(src, i, isAlphanumeric)
}

func scanDollar(src string, i int) (kind, int, error) {
	if ascii.IsDigit(byteAt(src, i+1)) {
		return kindParam, skipWhile(src, i+1, ascii.IsDigit), nil
	}
	body := skipWhile(src, i+1, isAlphanumeric) + 1
	if byteAt(src, body-1) != '$' {
		return kindPunct, i + 1, nil
	}
	tag := src[i:body]
	n := strings.Index(src[body:], tag)
	if n < 0 {
		return 0, 0, errorAt(i, "this dollar-quoted string is never closed")
	}
	return kindString, body + n + len(tag), nil
}

func (s *scanner) operatorEnd(i int) int {
	if i < s.signsEnd {
		return i + 1
	}
	end := i + 1
	for isOperatorChar(byteAt(s.src, end)) && !strings.HasPrefix(s.src[end:], "--") && !strings.HasPrefix(s.src[end:], "/*") {
		end++
	}
	if strings.ContainsAny(s.src[i:end], "~!@#%^&|`?") {
		return end
	}
	// An operator of the standard's characters cannot end in a sign: =-1 is = -1.
	s.signsEnd = end
	return i + max(1, len(strings.TrimRight(s.src[i:end], "+-")))
}

func (s *scanner) colon(i int) (kind, int, error) {
	next := byteAt(s.src, i+1)
	switch {
	case next == ':' || next == '=':
		return kindPunct, i + 2, nil
	case s.colonIsSyntax():
		return kindPunct, i + 1, nil
	case next == '"':
		end, err := quotedEnd(s.src, i+1)
		return kindField, end, err
	}
	n := fieldNameLength(s.src[i+1:])
	if n == 0 {
		return kindPunct, i + 1, nil
	}
	end := i + 1 + n
	if n > 1 && s.src[end-1] == '#' && startsPathOperand(s.src[end:]) {
		end--
	}
	return kindField, end, nil
}

func (s *scanner) colonIsSyntax() bool {
	if len(s.open) == 0 || !s.open[len(s.open)-1].colons {
		return false
	}
	last := len(s.out) - 1
	if s.out.is(last, "value") { // the keyword in json_object('k' VALUE :v), or a column
		return !s.out.at(last - 1).endsOperand()
	}
	return s.out.at(last).endsOperand()
}

// startsPathOperand tells the JSON operator in :doc#>>'{a}' from a field whose name ends in #.
func startsPathOperand(rest string) bool {
	operand := strings.TrimLeft(rest, ">-")
	return len(operand) < len(rest) && strings.HasPrefix(strings.TrimLeft(operand, blanks), "'{")
}

// fieldNameLength measures the unquoted field name that starts s.
func fieldNameLength(s string) int {
	for i, r := range s {
		starts := unicode.IsLetter(r) || r == '_' || r == '#' || r == '$' && isLetter(byteAt(s, i+1))
		if !starts && (i == 0 || r != '$' && !unicode.IsDigit(r) && !unicode.IsMark(r)) {
			return i
		}
	}
	return len(s)
}
