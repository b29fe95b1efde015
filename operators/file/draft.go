package file

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"loader/internal/durable"
	"loader/operators"
)

// draftState is the part of a position that belongs to one file.
//
// A draft is a prefix, which is the format's head or a copy of the file being
// added to, followed by this step's records. A draft that a stored state names
// changes only beyond Length, and disappears only once Sealed, by taking the
// final name. So after a crash, a sealed draft that is gone has been published.
type draftState struct {
	// Name is the draft's, in the folder of the final file; "" if there is none.
	Name   string `json:"name,omitempty"`
	Prefix int64  `json:"prefix,omitempty"`
	Length int64  `json:"length,omitempty"`
	Sealed bool   `json:"sealed,omitempty"`
	// Published means that earlier records of this step are in the final file.
	Published bool `json:"published,omitempty"`
}

// draft writes a file under a hidden name, and resumes it exactly.
type draft struct {
	state draftState
	final string
	// owner is part of the name of every draft of this target.
	owner     string
	appending bool
	// head starts a new file, and lineEnd must end one that is added to.
	head, lineEnd []byte
	// objects means that the records are JSON objects, which no head announces.
	objects bool

	file     *os.File
	buffered *bufio.Writer
	packer   packer
	// dirty means that there are bytes beyond state.Length.
	dirty bool
}

// packer compresses one member at a time. Members that follow each other read as one stream.
type packer interface {
	io.WriteCloser
	Reset(io.Writer)
}

func newPacker(kind packing) (packer, error) {
	switch kind {
	case gzipped:
		return gzip.NewWriter(nil), nil
	case zstded:
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
	default:
		return nil, nil
	}
}

func (d *draft) path() string { return filepath.Join(filepath.Dir(d.final), d.state.Name) }

// resume goes back to a stored state.
func (d *draft) resume(state draftState) (err error) {
	d.state = state
	if d.packer, err = newPacker(packingByName(d.final)); err != nil || state.Name == "" {
		return err
	}
	const wayOut = "put it back, or start afresh with loader abandon"
	f, err := os.OpenFile(d.path(), os.O_RDWR, 0)
	if absent(err) {
		if final, err := os.Stat(d.final); err == nil && state.Sealed && final.Size() >= state.Length {
			d.state = draftState{Published: true}
			return durable.SyncFolder(filepath.Dir(d.final))
		}
		return operators.Refuse("%s, which held what was written so far of %s, is gone; %s", d.path(), d.final, wayOut)
	}
	if err != nil {
		return err
	}
	d.use(f)
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size() < state.Length {
		return operators.Refuse("%s has %d bytes, fewer than the %d that were written to it; %s", d.path(), info.Size(), state.Length, wayOut)
	}
	d.state.Sealed = false
	if errors.Is(lock(f), unix.EWOULDBLOCK) {
		// A frozen predecessor has it open, and may yet write to it.
		return d.rebuild(func() error { return d.copyFrom(f, 0, state.Prefix) })
	}
	if err := durable.Do("cut file back", func() error { return f.Truncate(state.Length) }); err != nil {
		return err
	}
	_, err = f.Seek(state.Length, io.SeekStart)
	return err
}

func lock(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

func (d *draft) use(f *os.File) {
	d.file, d.buffered, d.dirty = f, bufio.NewWriterSize(f, 256<<10), false
}

// open starts a draft unless there is one.
func (d *draft) open() error {
	if d.file != nil {
		return nil
	}
	if err := durable.MakeFolder(filepath.Dir(d.final), 0o777); err != nil {
		return err
	}
	return d.rebuild(func() error { return d.write(d.head) })
}

// rebuild moves to a new draft with another prefix and the same records. The
// old draft stays until sweep, since the stored state still names it.
func (d *draft) rebuild(writePrefix func() error) error {
	old, was := d.file, d.state
	mode := os.FileMode(0o666)
	existing, err := os.Stat(d.final)
	if err == nil {
		mode = existing.Mode().Perm() | 0o600
	}
	name := unfinishedName(d.final, d.owner+rand.Text()[:8])
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if old != nil {
		defer old.Close()
	}
	_ = lock(f) // only a hint to a successor; some file systems have no locks
	d.use(f)
	d.state = draftState{Name: filepath.Base(name), Published: was.Published}
	if err := writePrefix(); err != nil {
		return err
	}
	if d.state.Prefix, err = d.flush(); err != nil {
		return err
	}
	if err := d.copyFrom(old, was.Prefix, was.Length); err != nil {
		return err
	}
	if d.state.Length, err = d.flush(); err != nil {
		return err
	}
	return errors.Join(durable.Do("sync file", f.Sync), durable.SyncFolder(filepath.Dir(name)))
}

// copyFrom adds stored bytes as they are.
func (d *draft) copyFrom(f *os.File, from, to int64) error {
	if from == to {
		return nil
	}
	if _, err := f.Seek(from, io.SeekStart); err != nil {
		return err
	}
	return durable.Do("copy file", func() error {
		_, err := io.CopyN(d.file, f, to-from)
		return err
	})
}

func (d *draft) write(data []byte) error {
	var to io.Writer = d.buffered
	if d.packer != nil {
		if to = d.packer; !d.dirty {
			d.packer.Reset(d.buffered)
		}
	}
	d.dirty = true
	return durable.Do("write file", func() error {
		_, err := to.Write(data)
		return err
	})
}

// add writes records, to a new draft if there is none.
func (d *draft) add(records []byte) error {
	if len(records) == 0 {
		return nil
	}
	if err := d.open(); err != nil {
		return err
	}
	return d.write(records)
}

// flush ends the member, and returns the draft's length.
func (d *draft) flush() (int64, error) {
	if d.dirty && d.packer != nil {
		if err := d.packer.Close(); err != nil {
			return 0, err
		}
	}
	d.dirty = false
	if err := d.buffered.Flush(); err != nil {
		return 0, err
	}
	return d.file.Seek(0, io.SeekCurrent)
}

// sync makes all that was added durable, and part of the state.
func (d *draft) sync() error {
	if !d.dirty {
		return nil
	}
	length, err := d.flush()
	if err != nil {
		return err
	}
	if err := durable.Do("sync file", d.file.Sync); err != nil {
		return err
	}
	d.state.Length = length
	return nil
}

// publish gives a synced draft the final name. store makes the state durable.
func (d *draft) publish(ctx context.Context, store func() error) error {
	if d.file == nil {
		return nil
	}
	if d.appending || d.state.Published {
		unlock, err := lockFolder(ctx, filepath.Dir(d.final))
		if err != nil {
			return err
		}
		defer unlock()
		if err := d.takeExisting(); err != nil {
			return err
		}
	}
	if existing, err := os.Stat(d.final); err == nil {
		_ = d.file.Chmod(existing.Mode().Perm() | 0o600) // the umask may have narrowed it; it is never wider
	}
	d.state.Sealed = true
	if err := store(); err != nil {
		return err
	}
	if err := durable.Do("publish file", func() error { return os.Rename(d.path(), d.final) }); err != nil {
		return err
	}
	d.state = draftState{Published: true}
	return errors.Join(durable.SyncFolder(filepath.Dir(d.final)), d.close(), d.sweep())
}

// sweep removes this target's drafts, except the present one.
func (d *draft) sweep() error {
	folder := filepath.Dir(d.final)
	entries, err := os.ReadDir(folder)
	if absent(err) {
		return nil
	}
	prefix := strings.TrimSuffix(filepath.Base(unfinishedName(d.final, d.owner)), unfinishedSuffix)
	for _, entry := range entries {
		if name := entry.Name(); name != d.state.Name && strings.HasPrefix(name, prefix) && strings.HasSuffix(name, unfinishedSuffix) {
			err = cmp.Or(err, durable.Do("remove draft", func() error { return removeIfThere(filepath.Join(folder, name)) }))
		}
	}
	return err
}

// forget leaves the present draft for sweep to remove.
func (d *draft) forget() error {
	d.state = draftState{Published: d.state.Published}
	return d.close()
}

func (d *draft) close() error {
	if d.file == nil {
		return nil
	}
	f := d.file
	d.file, d.dirty = nil, false
	return f.Close()
}

// location lists where the records are now, if there are any.
func (d *draft) location() []string {
	switch {
	case d.state.Name != "" && !d.state.Sealed:
		return []string{d.path()}
	case d.state.Name != "" || d.state.Published:
		return []string{d.final}
	}
	return nil
}
