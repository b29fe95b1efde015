package record

import "golang.org/x/sys/cpu"

// vectors reports whether this file's functions can run.
var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

// splitLine lists the fields of the line at text[at], which a delimiter after
// an odd number of quote marks does not end, and counts the marks. It may spoil
// the spans after them. It finds no fields if the line ends in none of the
// whole 64 bytes from at on, or if spans has fewer than spanSlack to spare.
//
//go:noescape
func splitLine(spans []Span, text []byte, at int, delimiter, quote byte) (fields, quotes int)

// countLines counts the line feeds in all but the last byte of text. It is plain
// if those bytes hold no quote, other than a line feed, and no line feed is
// followed by the delimiter, a space or a control character.
//
//go:noescape
func countLines(text *[countedBytes + 1]byte, delimiter, quote byte) (lines int, plain bool)
