//go:build !amd64

package record

// Without vector instructions, a Grid is little faster than Next.
const splitsLines = false

func splitLine([]Span, []byte, int, byte, byte) (fields, quotes int) { return 0, 0 }
