package record

import "golang.org/x/sys/cpu"

var splitsLines = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

// splitLine lists the fields of the line at text[at], which a delimiter after
// an odd number of quote marks does not end, and counts the marks. It may spoil
// the spans after them. It finds no fields if the line ends in none of the
// whole 64 bytes from at on, or if spans has fewer than slack to spare.
//
//go:noescape
func splitLine(spans []Span, text []byte, at int, delimiter, quote byte) (fields, quotes int)
