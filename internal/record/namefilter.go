package record

import (
	"math/bits"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// nameFilter passes the rows whose first two values may each spell one of some
// names, in any case and with any punctuation. It works on the input's own
// bytes, and is done with most rows after one or two of them.
type nameFilter struct {
	// letters has each byte as a lower-case letter or digit, or as one of the constants below.
	letters [256]rune
	// hashes says of each hash whether the start of a name has it, or a whole one.
	hashes []uint8
}

const (
	noLetter  = 0
	multiByte = -1

	startOfName = 1
	wholeName   = 2
)

func newNameFilter(names []string, set Charset) *nameFilter {
	f := new(nameFilter)
	table, narrow := set.encoding.(*charmap.Charmap)
	for b := range f.letters {
		switch {
		case b < utf8.RuneSelf:
			f.letters[b] = asLetter(rune(b))
		case narrow:
			f.letters[b] = asLetter(table.DecodeByte(byte(b)))
		case set.encoding == nil:
			f.letters[b] = multiByte
		default:
			f.letters[b] = rune(b)
		}
	}
	size := 0
	for _, name := range names {
		size += min(len(name), longestName)
	}
	const sparseness = 16
	f.hashes = make([]uint8, 1<<bits.Len(uint(sparseness*size+256)))
	for _, name := range names {
		for _, form := range []norm.Form{norm.NFC, norm.NFD} {
			if spelled, ok := set.encode(nil, []byte(form.String(name))); ok {
				f.add(spelled)
			}
		}
	}
	return f
}

func asLetter(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return noLetter
}

// next reads the character that text begins with.
func (f *nameFilter) next(text []byte) (letter rune, size int) {
	if letter = f.letters[text[0]]; letter != multiByte {
		return letter, 1
	}
	letter, size = utf8.DecodeRune(text)
	return asLetter(letter), size
}

// extend never gives 0, which is the hash of no letters.
func (f *nameFilter) extend(hash int, letter rune) int {
	return max((hash*37+int(letter))&(len(f.hashes)-1), 1)
}

func (f *nameFilter) add(name []byte) {
	hash := 0
	for len(name) > 0 {
		letter, size := f.next(name)
		if name = name[size:]; letter != noLetter {
			hash = f.extend(hash, letter)
			f.hashes[hash] |= startOfName
		}
	}
	if hash != 0 {
		f.hashes[hash] |= wholeName
	}
}

func (f *nameFilter) mayBeginWith(b byte) bool {
	return f.letters[b] <= noLetter || f.hashes[f.extend(0, f.letters[b])] != 0
}

// knows reports whether a name, as the input spells it, may be one of the filter's.
func (f *nameFilter) knows(name []byte) bool { return f.passes(name, &dialect{}) }

func (f *nameFilter) passes(row []byte, d *dialect) bool {
	hash, names, quoted := 0, 0, false
	for len(row) > 0 {
		if !quoted && hasMark(row, d.delimiter) {
			if hash != 0 {
				if names++; f.hashes[hash]&wholeName == 0 || names == 2 {
					return f.hashes[hash]&wholeName != 0
				}
			}
			row, hash = row[len(d.delimiter):], 0
			continue
		}
		letter, size := f.letters[row[0]], 1
		if letter == multiByte {
			letter, size = f.next(row)
		}
		if letter == noLetter {
			quoted = quoted != (hasMark(row, d.open) || hasMark(row, d.close))
		} else if hash = f.extend(hash, letter); f.hashes[hash] == 0 {
			return false
		}
		row = row[size:]
	}
	return f.hashes[hash]&wholeName != 0 || hash == 0 && names > 0
}
