package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"loader/operators"
)

// lockFolder keeps two writers from adding to one file at the same moment.
func lockFolder(ctx context.Context, folder string) (unlock func(), err error) {
	f, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	for errors.Is(lock(f), unix.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), f.Close())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return func() { _ = f.Close() }, nil // nothing was written to it
}

// takeExisting makes the file being added to the draft's prefix. Doing so at the
// last moment keeps what others have added meanwhile.
func (d *draft) takeExisting() error {
	existing, err := os.Open(d.final)
	if absent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer existing.Close()
	info, err := existing.Stat()
	if err != nil {
		return err
	}
	tail, err := d.examine(existing)
	if err != nil || len(tail) == 0 {
		return err
	}
	return d.rebuild(func() error {
		if err := d.copyFrom(existing, 0, info.Size()); err != nil || bytes.HasSuffix(tail, d.lineEnd) {
			return err
		}
		return d.write(d.lineEnd)
	})
}

// examine checks that records fit behind the existing file's, and returns its last bytes.
func (d *draft) examine(existing *os.File) (tail []byte, err error) {
	stored := bufio.NewReader(existing)
	if _, err := stored.Peek(1); errors.Is(err, io.EOF) {
		return nil, nil
	}
	kind := packingByName(d.final)
	content, err := unpack(kind, stored)
	if err != nil {
		return nil, fmt.Errorf("cannot add to %s: %w", d.final, err)
	}
	start, err := io.ReadAll(io.LimitReader(content, int64(2*len(d.head)+8)))
	if err != nil || len(start) == 0 {
		return nil, err
	}
	if !startsWithHead(start, d.head, d.lineEnd) {
		return nil, operators.Refuse("cannot add to %s: it does not begin with the header and byte order mark that this step writes, %q; "+
			"name another file, or set Format and TextDelimiter to this one's", d.final, d.head[:min(len(d.head), 200)])
	}
	if first := bytes.TrimLeft(start, "\uFEFF \t\r\n"); d.objects && len(d.head) == 0 && len(first) > 0 && first[0] != '{' {
		return nil, operators.Refuse("cannot add to %s: it does not begin with a JSON object; name another file", d.final)
	}
	last := lastBytes(start)
	if info, err := existing.Stat(); err == nil && kind == unpacked && info.Size() > int64(len(start)) {
		content = io.NewSectionReader(existing, info.Size()-keptBytes, keptBytes)
	}
	_, err = io.Copy(&last, content)
	return last, err
}

// startsWithHead allows for the byte order mark and CRLF of a file that a spreadsheet has saved.
func startsWithHead(start, head, lineEnd []byte) bool {
	header, isLine := bytes.CutSuffix(head, lineEnd)
	rest, ok := bytes.CutPrefix(bytes.TrimPrefix(start, []byte("\uFEFF")), header)
	return len(head) == 0 || ok && (!isLine || len(rest) == 0 || bytes.HasPrefix(rest, lineEnd) || rest[0] == '\r')
}

// lastBytes keeps the end of what is written to it.
type lastBytes []byte

const keptBytes = 2

func (l *lastBytes) Write(p []byte) (int, error) {
	joined := append(*l, p[max(len(p)-keptBytes, 0):]...)
	*l = joined[max(len(joined)-keptBytes, 0):]
	return len(p), nil
}
