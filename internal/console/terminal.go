package console

import (
	"io"
	"os"

	"golang.org/x/term"

	"loader/internal/printable"
)

// Terminal returns the terminal that Print writes to, or nil if it writes to
// anything that cannot be redrawn.
func (c *Console) Terminal() io.Writer {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.stdout
	if c.jsonOnly {
		w = c.stderr
	}
	if !isTerminal(w) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return w
}

// Overlay sends the lines meant for a terminal through w, which draws on it.
// A nil w ends that.
func (c *Console) Overlay(w io.Writer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.overlay = w
}

// Raw returns standard output for data that must arrive byte for byte. Only
// for a terminal are its control characters escaped.
func (c *Console) Raw() io.Writer {
	if isTerminal(c.stdout) {
		return escaping{c.stdout}
	}
	return c.stdout
}

type escaping struct{ io.Writer }

func (e escaping) Write(data []byte) (int, error) {
	_, err := io.WriteString(e.Writer, printable.Text(string(data), "\t\n"))
	return len(data), err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
