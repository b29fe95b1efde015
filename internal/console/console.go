// Package console is the one way out for text: to the terminal, to a pipe and
// to a run's log file. It masks secrets and escapes control characters, so
// that nothing read from a file or a server can steer a terminal.
package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"loader/internal/printable"
)

// Console is safe for concurrent use. A failed write never stops a job: see Err.
type Console struct {
	mask func(string) string

	mu             sync.Mutex
	stdout, stderr io.Writer
	jsonOnly       bool
	overlay        io.Writer
	failure        error
	log            runLog
}

// New returns a Console that passes all text through mask.
func New(stdout, stderr io.Writer, mask func(string) string) *Console {
	return &Console{stdout: stdout, stderr: stderr, mask: mask}
}

// ReserveStdout keeps standard output for JSON. Print then goes to standard error.
func (c *Console) ReserveStdout() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.jsonOnly = true
}

// Mask removes the secrets from text.
func (c *Console) Mask(text string) string { return c.mask(text) }

// Print writes text, which may have several lines, to standard output and the log file.
func (c *Console) Print(text string) { c.emit(c.mask(text), false) }

// Printf is Print with a format.
func (c *Console) Printf(format string, args ...any) { c.Print(fmt.Sprintf(format, args...)) }

// PrintMasked is Print for text whose parts the caller has masked. It is for
// lines that programs parse, whose words and counts must stay whole even if a
// password happens to be one of them.
func (c *Console) PrintMasked(text string) { c.emit(text, false) }

// Complain writes text to standard error and the log file.
func (c *Console) Complain(text string) { c.emit(c.mask(text), true) }

// Record writes text to the log file only.
func (c *Console) Record(text string) {
	lines := clean(c.mask(text))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log.write(lines)
}

func (c *Console) emit(text string, complaint bool) {
	lines := clean(text)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log.write(lines)
	w := c.stdout
	if complaint || c.jsonOnly {
		w = c.stderr
	}
	if c.overlay != nil && isTerminal(w) {
		w = c.overlay
	}
	if _, err := io.WriteString(w, lines); err != nil && w == c.stdout && c.failure == nil {
		c.failure = err
	}
}

// Err returns the first failure to print to standard output.
func (c *Console) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// jsonString matches a string of compact JSON, with the colon that marks a key.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)

// JSON writes value to standard output as one line. Only its string values
// are masked, so that the document stays valid whatever a secret looks like.
func (c *Console) JSON(value any) error {
	document, err := json.Marshal(value)
	if err != nil {
		return err
	}
	document = jsonString.ReplaceAllFunc(document, func(quoted []byte) []byte {
		var text string
		if bytes.HasSuffix(quoted, []byte(":")) || json.Unmarshal(quoted, &text) != nil {
			return quoted
		}
		masked, _ := json.Marshal(c.mask(text)) // a string always marshals
		return masked
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err = c.stdout.Write(append(printable.JSON(document), '\n'))
	return err
}

// clean escapes all but tabs and line ends, and ends the last line.
func clean(text string) string { return printable.Text(strings.TrimSuffix(text, "\n"), "\t\n") + "\n" }

// Escape spells out control characters and invalid bytes as Go does. It is for
// data that must stay on its line and in its column.
func Escape(text string) string { return printable.Text(text, "") }
