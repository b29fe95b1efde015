package pgvalue

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"

	"loader/internal/ascii"
	"loader/internal/record"
)

// byteaEncoder takes text for bytes only as it is told to. The server would
// store the letters of any text that lacks \x.
type byteaEncoder struct {
	native
	format record.BinaryFormat
}

func (e byteaEncoder) Binary(dst, text []byte) ([]byte, *record.Fault) {
	switch {
	case e.format == record.BinaryRaw || len(text) == 0:
		return append(dst, text...), nil
	case e.format == record.BinaryBase64:
		return decodeBase64(dst, text)
	case bytes.HasPrefix(text, []byte(`\x`)):
		return decodeHex(dst, text, text[2:])
	case e.format == record.BinaryEscape:
		return unescapeBytes(dst, text)
	case ascii.HasPrefix(text, "0x"):
		return decodeHex(dst, text, text[2:])
	case e.format == record.BinaryHex:
		return decodeHex(dst, text, text)
	}
	return dst, refuse(invalidText, text, `does not begin with \x or 0x, so it could spell its bytes in several ways; `+
		`set BinaryFormat to 'Hex', 'Base64', 'Raw' or 'Escape'`)
}

func decodeHex(dst, text, digits []byte) ([]byte, *record.Fault) {
	out := dst
	for len(digits) > 0 {
		if b, ok := hexPair(digits); ok {
			out, digits = append(out, b), digits[2:]
		} else if c := digits[0]; c == ' ' || c == '\t' || c == '\n' || c == '\r' {
			digits = digits[1:]
		} else {
			return dst, refuse(invalidParameter, text, "is not pairs of hexadecimal digits; correct the value or BinaryFormat")
		}
	}
	return out, nil
}

// decodeBase64 takes the URL's alphabet too, and does without the padding.
func decodeBase64(dst, text []byte) ([]byte, *record.Fault) {
	alphabet := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		alphabet = base64.RawURLEncoding
	}
	out, err := alphabet.AppendDecode(dst, bytes.TrimRight(ascii.Trim(text), "=\r\n"))
	if err != nil {
		return dst, refuse(invalidParameter, text, "is not base64; correct the value or BinaryFormat")
	}
	return out, nil
}

// unescapeBytes reads bytea's older format, in which \\ and \ooo are escapes.
func unescapeBytes(dst, text []byte) ([]byte, *record.Fault) {
	out, rest := dst, text
	for {
		plain, escape, found := bytes.Cut(rest, []byte{'\\'})
		out = append(out, plain...)
		switch {
		case !found:
			return out, nil
		case len(escape) > 0 && escape[0] == '\\':
			out, rest = append(out, '\\'), escape[1:]
		case len(escape) > 2 && escape[0]-'0' < 4 && escape[1]-'0' < 8 && escape[2]-'0' < 8:
			out, rest = append(out, (escape[0]-'0')<<6|(escape[1]-'0')<<3|(escape[2]-'0')), escape[3:]
		default:
			return dst, refuse(invalidText, text, `is not a bytea; write \x and pairs of hexadecimal digits, or double each backslash`)
		}
	}
}

func (e byteaEncoder) Text(dst, text []byte) ([]byte, *record.Fault) {
	out, fault := e.Binary(dst, text)
	if fault != nil {
		return dst, fault
	}
	return dropScratch(hex.AppendEncode(append(out, `\x`...), out[len(dst):]), len(dst), len(out)), nil
}

func (e byteaEncoder) Key(dst, text []byte) ([]byte, bool) { return binaryKey(e.Binary(dst, text)) }
