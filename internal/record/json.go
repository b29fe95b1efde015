package record

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"loader/internal/ascii"
)

func beginJSON(l *textLayout, _ *preamble) error {
	var newParser func() *jsonParser
	l.columns, newParser = jsonColumns(l.columns, l.options)
	l.decoder = func(piece []byte, line int64) Decoder { return l.decodeLines(piece, line, newParser().parse) }
	return nil
}

// jsonColumns returns the columns as objects fill them, and what makes a parser for one goroutine.
func jsonColumns(given []Column, o Options) (columns []Column, newParser func() *jsonParser) {
	columns = withQuotedNulls(given, o)
	for i := range columns {
		columns[i].Optional = true
	}
	v, names := newValues(columns, o), newMatcher(columns)
	return columns, func() *jsonParser {
		return &jsonParser{
			values: v, names: names, known: map[string]int{},
			fields: make([][]byte, len(columns)), missing: make([]bool, len(columns)),
		}
	}
}

// jsonParser picks the members out of an object once encoding/json has found it
// valid. Decoding with that package would allocate, and hide broken surrogates.
type jsonParser struct {
	*values
	names *matcher
	// known remembers the column, or -1, for keys as they are written.
	known   map[string]int
	fields  [][]byte
	missing []bool
	scratch []byte
}

const mostKnownKeys = 4096

func (p *jsonParser) parse(text []byte, rec *Record) *Fault {
	at := skipJSONSpace(text, 0)
	if at == len(text) || text[at] != '{' {
		return faultf("", codeMalformed, "the record is not a JSON object; write one whole {...} on each line, or one array of them")
	}
	if !json.Valid(text) {
		return faultf("", codeMalformed, "the record is not one whole JSON object: %v", json.Unmarshal(text, new(json.RawMessage)))
	}
	clear(p.fields)
	for i := range p.missing {
		p.missing[i] = true
	}
	rec.Fields, rec.Missing, p.scratch = p.fields, p.missing, p.scratch[:0]
	for at = skipJSONSpace(text, at+1); text[at] == '"'; {
		end := jsonValueEnd(text, at)
		key := text[at:end]
		at = skipJSONSpace(text, skipJSONSpace(text, end)+len(":"))
		end = jsonValueEnd(text, at)
		if fault := p.member(key, text[at:end], rec); fault != nil {
			return fault
		}
		if at = skipJSONSpace(text, end); text[at] == ',' {
			at = skipJSONSpace(text, at+1)
		}
	}
	return p.finish(p.fields)
}

func (p *jsonParser) member(key, value []byte, rec *Record) *Fault {
	column, ok := p.known[string(key)]
	if !ok {
		name, _ := p.unquote(key)
		// Where unknown keys are expected, "@id" is more likely one of them than id.
		if column = p.names.find(name); column < 0 && p.options.Excess < ExcessFlagged {
			column = p.names.findAll([][]byte{name})[0]
		}
		if len(p.known) < mostKnownKeys && len(key) <= longestName {
			p.known[string(key)] = column
		}
	}
	if column < 0 {
		if p.options.Excess < ExcessFlagged {
			name, _ := p.unquote(key)
			return faultf("", codeMalformed, "the key %s. Mend it, or set AcceptExcessColumns to drop unknown keys", p.names.explain(name, nil))
		}
		rec.Flagged = p.options.Excess == ExcessFlagged
		return nil
	}
	c := &p.columns[column]
	if !p.missing[column] {
		return faultf(c.Name, codeMalformed, "two keys name this column; remove one")
	}
	p.missing[column] = false
	switch {
	case value[0] == 'n':
		value = nil
	case value[0] == '"' && (c.Type.Name != "JSON" || c.Type.Deferred):
		if value, ok = p.unquote(value); !ok {
			return faultf(c.Name, codeBadBytes, `the string holds \u0000 or half a surrogate pair, which cannot be loaded as text; remove it`)
		}
		value = p.quoted(column, value)
	case c.Spelling.DecimalMark == ',' && (value[0] == '-' || ascii.IsDigit(value[0])):
		return p.numberAmongCommas(column, value)
	}
	p.fields[column] = value
	return nil
}

// numberAmongCommas keeps the meaning of a JSON number, whose point is always decimal, under a DecimalMark of ','.
func (p *jsonParser) numberAmongCommas(column int, number []byte) *Fault {
	c, point := &p.columns[column], bytes.IndexByte(number, '.')
	switch {
	case point >= 0 && isAmount(c.Type):
		start := len(p.scratch)
		p.scratch = append(p.scratch, number...)
		number = p.scratch[start:]
		number[point] = ','
	case point >= 0 && !c.Inferred && readsWithCommaMark(number):
		return faultf(c.Name, codeBadValue, "%s is a JSON number, and with DecimalMark ',' its point could be taken to group thousands; "+
			"give the field a numeric type in the schema, or write it as a string", Show(number))
	}
	p.fields[column] = number
	return nil
}

var jsonEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unquote returns the text of a valid JSON string, and fails if it is not text.
func (p *jsonParser) unquote(literal []byte) ([]byte, bool) {
	rest, start := literal[1:len(literal)-1], len(p.scratch)
	if bytes.IndexByte(rest, '\\') < 0 {
		return rest, true
	}
	unit := func() rune {
		n, _ := strconv.ParseUint(string(rest[2:6]), 16, 16) // json.Valid has checked it
		rest = rest[6:]
		return rune(n)
	}
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			p.scratch = append(p.scratch, rest...)
			return p.scratch[start:], true
		}
		p.scratch, rest = append(p.scratch, rest[:i]...), rest[i:]
		if rest[1] != 'u' {
			p.scratch, rest = append(p.scratch, jsonEscapes[rest[1]]), rest[2:]
			continue
		}
		r := unit()
		if utf16.IsSurrogate(r) {
			if !bytes.HasPrefix(rest, []byte(`\u`)) {
				return literal, false
			}
			if r = utf16.DecodeRune(r, unit()); r == utf8.RuneError {
				return literal, false
			}
		}
		if r == 0 {
			return literal, false
		}
		p.scratch = utf8.AppendRune(p.scratch, r)
	}
}

func skipJSONSpace(text []byte, at int) int {
	for at < len(text) && text[at] <= ' ' {
		at++
	}
	return at
}

// jsonValueEnd returns the end of the value at text[at], which is inside a valid object.
func jsonValueEnd(text []byte, at int) int {
	for depth := 0; ; at++ {
		switch b := text[at]; {
		case b == '"':
			for at++; text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		case b == '{' || b == '[':
			depth++
			continue
		case depth == 0 && (b == ',' || b == '}' || b <= ' '):
			return at
		case b == '}' || b == ']':
			depth--
		default:
			continue
		}
		if depth == 0 {
			return at + 1
		}
	}
}

// jsonWriter writes numbers and JSON as themselves, and all else as strings.
type jsonWriter struct {
	columns []Column
	keys    [][]byte
}

func newJSONWriter(columns []Column) *jsonWriter {
	w := &jsonWriter{columns: columns}
	for _, column := range columns {
		w.keys = append(w.keys, append(appendJSONString(nil, []byte(column.Name)), ':'))
	}
	return w
}

func (w *jsonWriter) appendRow(dst []byte, fields [][]byte) ([]byte, *Fault) {
	separator := byte('{')
	for i, value := range fields {
		dst, separator = append(append(dst, separator), w.keys[i]...), ','
		switch column := &w.columns[i]; {
		case value == nil:
			dst = append(dst, "null"...)
		case column.Type.Name == "JSON":
			if !json.Valid(value) {
				return dst, unwritable(*column, "%s is not JSON", Show(value))
			}
			if value = bytes.TrimSpace(value); string(value) == "null" {
				return dst, unwritable(*column, "JSON's null would read back as SQL's NULL; cast the column to text")
			}
			start := len(dst)
			dst = append(dst, value...)
			for j := start; j < len(dst); j++ {
				if dst[j] == '\n' || dst[j] == '\r' { // in valid JSON these stand only between tokens
					dst[j] = ' '
				}
			}
		case column.Type.Boolean && string(value) == "t":
			dst = append(dst, "true"...)
		case column.Type.Boolean && string(value) == "f":
			dst = append(dst, "false"...)
		case isNumeric(column.Type) && isJSONNumber(value):
			dst = append(dst, value...)
		default:
			dst = appendJSONString(dst, value)
		}
	}
	return append(dst, '}'), nil
}

func isJSONNumber(text []byte) bool {
	return len(text) > 0 && (text[0] == '-' || ascii.IsDigit(text[0])) && ascii.IsDigit(text[len(text)-1]) && json.Valid(text)
}

func appendJSONString(dst, text []byte) []byte {
	const hexDigits = "0123456789abcdef"
	dst = append(dst, '"')
	for _, b := range text {
		switch {
		case b == '"' || b == '\\':
			dst = append(dst, '\\', b)
		case b >= ' ':
			dst = append(dst, b)
		case b == '\n':
			dst = append(dst, `\n`...)
		case b == '\r':
			dst = append(dst, `\r`...)
		case b == '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&15])
		}
	}
	return append(dst, '"')
}
