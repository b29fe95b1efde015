package pgvalue

import (
	"bytes"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/ascii"
	"loader/internal/record"
)

type boolEncoder struct{}

func (boolEncoder) Binary(dst, text []byte) ([]byte, *record.Fault) {
	word := ascii.Trim(text)
	begins := func(full string) bool { return len(word) > 0 && ascii.Is(word, full[:min(len(word), len(full))]) }
	switch {
	case begins("true") || begins("1") || begins("yes") || ascii.Is(word, "on"):
		return append(dst, 1), nil
	case begins("false") || begins("0") || begins("no") || len(word) > 1 && begins("off"):
		return append(dst, 0), nil
	}
	return dst, refuse(invalidText, text, "is not a boolean; write true or false, t or f, yes or no, on or off, 1 or 0")
}

func (e boolEncoder) Text(dst, text []byte) ([]byte, *record.Fault) { return checkedText(e, dst, text) }
func (e boolEncoder) Key(dst, text []byte) ([]byte, bool)           { return binaryKey(e.Binary(dst, text)) }
func (boolEncoder) Wire() uint32                                    { return pgtype.BoolOID }
func (boolEncoder) Certain() bool                                   { return true }

const notHex = 0xff

var hexValues = func() (values [256]byte) {
	for c := range values {
		values[c] = byte(bytes.IndexByte([]byte("0123456789abcdef"), ascii.Lower(byte(c)))) // -1 is notHex
	}
	return values
}()

// hexPair reads the two hexadecimal digits at the start of text.
func hexPair(text []byte) (byte, bool) {
	if len(text) < 2 {
		return 0, false
	}
	high, low := hexValues[text[0]], hexValues[text[1]]
	return high<<4 | low, high|low != notHex
}

type uuidEncoder struct{}

func (uuidEncoder) Binary(dst, text []byte) ([]byte, *record.Fault) {
	rest := text
	if n := len(rest); n > 2 && rest[0] == '{' && rest[n-1] == '}' {
		rest = rest[1 : n-1]
	}
	var id [16]byte
	for i := range id {
		var ok bool
		if id[i], ok = hexPair(rest); !ok {
			break
		}
		rest = rest[2:]
		if i == len(id)-1 && len(rest) == 0 {
			return append(dst, id[:]...), nil
		}
		if i%2 == 1 && len(rest) > 0 && rest[0] == '-' {
			rest = rest[1:]
		}
	}
	return dst, refuse(invalidText, text, "is not a UUID; write 32 hexadecimal digits, with or without hyphens")
}

func (e uuidEncoder) Text(dst, text []byte) ([]byte, *record.Fault) { return checkedText(e, dst, text) }
func (e uuidEncoder) Key(dst, text []byte) ([]byte, bool)           { return binaryKey(e.Binary(dst, text)) }
func (uuidEncoder) Wire() uint32                                    { return pgtype.UUIDOID }
func (uuidEncoder) Certain() bool                                   { return true }
