//go:build !amd64

package record

// The short cuts that need vector instructions are not taken here.
const vectors = false

func splitLine([]Span, []byte, int, byte, byte) (fields, quotes int) { return 0, 0 }

func countLines(*[countedBytes + 1]byte, byte, byte) (lines int, plain bool) { return 0, false }
