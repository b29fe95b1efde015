package file

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"loader/internal/durable"
)

// logPath is hidden, so that no pattern matches it.
func (a archive) logPath(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return filepath.Join(a.folder, fmt.Sprintf(".loader-moves-%x", sum[:10]))
}

// Log begins each document with a line end, so that one cut short by a crash does not spoil the next.
func (a archive) Log(owner string, document []byte) error {
	if err := durable.MakeFolder(a.folder, 0o777); err != nil {
		return fmt.Errorf("create the archive: %w", err)
	}
	f, err := os.OpenFile(a.logPath(owner), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(append([]byte{'\n'}, document...))
	return errors.Join(err, durable.Do("sync log of moves", f.Sync), f.Close(), durable.SyncFolder(a.folder))
}

func (a archive) Logged(owner string) ([][]byte, error) {
	text, err := os.ReadFile(a.logPath(owner))
	if absent(err) {
		return nil, nil
	}
	return bytes.Split(text, []byte{'\n'}), err
}

func (a archive) RemoveLog(owner string) error { return removeIfThere(a.logPath(owner)) }
