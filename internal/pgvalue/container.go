package pgvalue

import (
	"bytes"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/ascii"
	"loader/internal/record"
)

// containerEncoder serves arrays, ranges and multiranges of dates, times and bytes. It
// rewrites each element with the element's Encoder, so that the server has
// nothing to decide, and leaves the punctuation for the server to check.
type containerEncoder struct {
	opaque
	element Encoder
	array   bool
}

// builtinElements lets the built-in containers do without Type.Element. A
// multirange is read as its bounds, like a range.
var builtinElements = map[uint32]uint32{
	pgtype.DaterangeOID: pgtype.DateOID, pgtype.DatemultirangeOID: pgtype.DateOID,
	pgtype.TsrangeOID: pgtype.TimestampOID, pgtype.TsmultirangeOID: pgtype.TimestampOID,
	pgtype.TstzrangeOID: pgtype.TimestamptzOID, pgtype.TstzmultirangeOID: pgtype.TimestamptzOID,
}

func newContainer(t Type, spelling record.Spelling) (Encoder, error) {
	inner := t.Element
	if oid, ok := builtinElements[t.OID]; ok {
		inner = &Type{OID: oid, Modifier: -1}
	}
	if inner == nil {
		return opaque{}, nil
	}
	element, err := New(*inner, spelling)
	if err != nil {
		return nil, err
	}
	array := strings.HasPrefix(t.Name, "_") // as the server names every array type
	switch element := element.(type) {
	case *containerEncoder:
		if !array && !element.array {
			return element, nil // a multirange, described by its range
		}
	case *dateEncoder, *timeEncoder, *timestampEncoder, byteaEncoder:
	default:
		return opaque{}, nil
	}
	return &containerEncoder{element: element, array: array}, nil
}

func (e *containerEncoder) Binary(dst, text []byte) ([]byte, *record.Fault) {
	out, fault := e.Text(dst, text)
	return undecided(out[:len(dst)], fault)
}

func (e *containerEncoder) Text(dst, text []byte) ([]byte, *record.Fault) {
	out, rest := dst, ascii.Trim(text)
	punctuation, keyword := "{}[](),", "empty"
	if e.array {
		punctuation, keyword = "{},", "null"
		open := bytes.IndexByte(rest, '{')
		if open < 0 || len(bytes.Trim(rest[:open], "[]:=+-0123456789 \t\r\n")) > 0 {
			return dst, refuse(invalidText, text, "is not an array; write its elements between { and }")
		}
		out, rest = append(out, rest[:open]...), rest[open:] // the dimensions
	}
	for len(rest) > 0 {
		if strings.IndexByte(punctuation, rest[0]) >= 0 {
			out, rest = append(out, rest[0]), rest[1:]
			continue
		}
		start := len(out)
		var length int
		if out, length = unquote(out, rest, punctuation); length < 0 {
			return dst, refuse(invalidText, text, "has a quote or a backslash that is not closed; correct the value")
		}
		raw := rest[:length]
		rest = rest[length:]
		if word := ascii.Trim(raw); len(word) == 0 || ascii.Is(word, keyword) {
			out = append(out[:start], raw...)
			continue
		}
		var fault *record.Fault
		if out, fault = e.rewrite(out, start); fault != nil {
			return dst, fault
		}
	}
	return out, nil
}

// unquote appends the element at the start of text, and returns its length
// there, or -1.
func unquote(dst, text []byte, punctuation string) ([]byte, int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			if i++; i == len(text) {
				return dst, -1
			}
			dst = append(dst, text[i])
		case c == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(punctuation, c) >= 0:
			return dst, i
		default:
			dst = append(dst, c)
		}
	}
	if quoted {
		return dst, -1
	}
	return dst, len(text)
}

// rewrite replaces the element in out[start:] with its quoted Text.
func (e *containerEncoder) rewrite(out []byte, start int) ([]byte, *record.Fault) {
	from := len(out)
	out, fault := e.element.Text(out, out[start:])
	if fault != nil {
		return nil, fault
	}
	end := len(out)
	return dropScratch(appendQuoted(out, out[from:end]), start, end), nil
}
