package record

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Charset is a character set. The zero Charset is UTF-8.
type Charset struct {
	name     string
	encoding encoding.Encoding // nil for UTF-8
	// wide marks UTF-16. A text format sees it only as UTF-8: see Transcode and Writer.
	wide, bigEndian bool
	// leads is set if the second byte of a character can look like ASCII, and
	// holds the bytes that such a character can begin with.
	leads *[256]bool
}

// LookupCharset finds a character set by its registered or web name, or by that of a database or Windows. "" is UTF-8.
func LookupCharset(name string) (Charset, error) {
	registered := registeredName(name)
	switch registered {
	case "UTF-8":
		return Charset{name: name}, nil
	case "UTF-16LE":
		return wideCharset(name, false), nil
	case "UTF-16BE":
		return wideCharset(name, true), nil
	}
	found, err := ianaindex.IANA.Encoding(registered)
	if err != nil || found == nil {
		if found, err = htmlindex.Get(registered); err != nil {
			return Charset{}, fmt.Errorf("there is no character set %s; use a name such as UTF-8, UTF-16, ISO-8859-1 or windows-1252", name)
		}
	}
	c := Charset{name: name, encoding: found}
	const probe = "\x1b$B~{\t\n\r \",;|Az09"
	if text, ok := c.decode(nil, []byte(probe)); !ok || string(text) != probe {
		return Charset{}, fmt.Errorf("character set %s is not supported, as it does not extend ASCII; convert the file to UTF-8 first", name)
	}
	c.leads = c.findLeads()
	return c, nil
}

func (c Charset) findLeads() *[256]bool {
	var leads [256]bool
	hidesASCII := false
	for b := utf8.RuneSelf; b < len(leads); b++ {
		_, alone := c.decode(nil, []byte{byte(b)})
		_, paired := c.decode(nil, []byte{byte(b), 'A'})
		leads[b], hidesASCII = !alone, hidesASCII || !alone && paired
	}
	if !hidesASCII {
		return nil
	}
	return &leads
}

func wideCharset(name string, bigEndian bool) Charset {
	order := unicode.LittleEndian
	if bigEndian {
		order = unicode.BigEndian
	}
	return Charset{name: name, encoding: unicode.UTF16(order, unicode.IgnoreBOM), wide: true, bigEndian: bigEndian}
}

func (c Charset) String() string { return cmp.Or(c.name, "UTF-8") }

// stream is the character set of the bytes that a text format cuts.
func (c Charset) stream() Charset {
	if c.wide {
		return Charset{name: c.name}
	}
	return c
}

// verbatim reports whether data is sound and needs no conversion.
func (c Charset) verbatim(data []byte) bool {
	if c.wide || bytes.IndexByte(data, 0) >= 0 {
		return false
	}
	if c.encoding == nil {
		return utf8.Valid(data)
	}
	return !slices.ContainsFunc(data, func(b byte) bool { return b >= utf8.RuneSelf })
}

// decode appends data as UTF-8, and reports whether all of it had a meaning.
func (c Charset) decode(dst, data []byte) ([]byte, bool) {
	start := len(dst)
	switch set := c.encoding.(type) {
	case nil:
		return append(dst, data...), utf8.Valid(data)
	case *charmap.Charmap:
		for _, b := range data {
			dst = utf8.AppendRune(dst, set.DecodeByte(b))
		}
	default:
		var err error
		if dst, _, err = transform.Append(set.NewDecoder(), dst, data); err != nil {
			return dst, false
		}
	}
	if !bytes.ContainsRune(dst[start:], utf8.RuneError) {
		return dst, true
	}
	// Decoders put U+FFFD for what they cannot read, but some sets can spell it.
	again, ok := c.encode(nil, dst[start:])
	return dst, ok && bytes.Equal(again, data)
}

// encode appends UTF-8 text in this set, and reports whether the set has all of its characters.
func (c Charset) encode(dst, text []byte) ([]byte, bool) {
	if !utf8.Valid(text) {
		return dst, false
	}
	if c.encoding == nil {
		return append(dst, text...), true
	}
	dst, _, err := transform.Append(c.encoding.NewEncoder(), dst, text)
	return dst, err == nil
}

// fitting returns how many bytes of UTF-8 text take at most room bytes in this set.
func (c Charset) fitting(text []byte, room int) int {
	if c.encoding == nil {
		if len(text) <= room {
			return len(text)
		}
		return runeStart(text, room)
	}
	if len(text) <= room/2 {
		return len(text)
	}
	_, narrow := c.encoding.(*charmap.Charmap)
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case c.wide:
			room -= 2 * utf16.RuneLen(r)
		case narrow || size == 1:
			room--
		default:
			encoded, _ := c.encode(nil, text[i:i+size])
			room -= len(encoded)
		}
		if room < 0 {
			return i
		}
		i += size
	}
	return len(text)
}

// size is the length of UTF-8 text in this set.
func (c Charset) size(text []byte) int {
	switch c.encoding.(type) {
	case nil:
		return len(text)
	case *charmap.Charmap:
		return utf8.RuneCount(text)
	}
	encoded, _ := c.encode(nil, text)
	return len(encoded)
}

// unit is the length of an ASCII character in this set.
func (c Charset) unit() int {
	if c.wide {
		return 2
	}
	return 1
}

// toText appends data as UTF-8 that a database can hold, or says why it cannot.
func (c Charset) toText(dst, data []byte, column string) ([]byte, *Fault) {
	start := len(dst)
	dst, ok := c.decode(dst, data)
	text := dst[start:]
	if nul := bytes.IndexByte(text, 0); nul >= 0 {
		return dst, faultf(column, codeBadBytes, "a NUL byte after %s cannot be loaded as text; remove it or, "+
			"if the file is UTF-16 without a byte order mark, set CharacterSet (now %s)", Show(tail(text[:nul])), c)
	}
	if ok {
		return dst, nil
	}
	bad := max(bytes.IndexRune(text, utf8.RuneError), 0)
	what := "the bytes after " + Show(tail(text[:bad])) + " are"
	if c.encoding == nil {
		what = fmt.Sprintf("byte %02X after %s is", text[bad], Show(tail(text[:bad])))
	}
	return dst, faultf(column, codeBadBytes, "%s not valid %s; set CharacterSet to the file's encoding, such as 'windows-1252'", what, c)
}

func tail(text []byte) []byte {
	const most = 20
	if len(text) <= most {
		return text
	}
	return text[runeStart(text, len(text)-most):]
}

// Mark reads a delimiter that is given as its bytes in the file.
func (c Charset) Mark(spelled []byte) (string, bool) {
	if len(spelled)%2 == 1 {
		c = c.stream()
	}
	text, ok := c.decode(nil, spelled)
	return string(text), ok
}
