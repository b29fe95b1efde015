package file

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"loader/internal/durable"
	"loader/internal/faults"
	"loader/operators"
)

// archive is the folder that inputs move to.
type archive struct{ folder string }

// Place numbers a name that is in use. The number goes before the extensions,
// which say how the file is read.
func (a archive) Place(name string, taken map[string]bool) (string, error) {
	base := filepath.Base(name)
	stem, extensions := base, ""
	if dot := strings.IndexByte(base[1:], '.'); dot >= 0 {
		stem, extensions = base[:dot+1], base[dot+1:]
	}
	placeFor := func(n int) string {
		if n == 0 {
			return filepath.Join(a.folder, base)
		}
		return filepath.Join(a.folder, fmt.Sprintf("%s.%d%s", stem, n, extensions))
	}
	var failure error
	free := func(n int) bool {
		_, err := os.Lstat(placeFor(n))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
		return failure != nil || err != nil && !taken[placeFor(n)]
	}
	// A feed may send one name for years, so the numbers are searched by halves.
	used, n := -1, 0
	for !free(n) {
		used, n = n, 2*n+1
	}
	for n-used > 1 {
		if middle := (used + n) / 2; free(middle) {
			n = middle
		} else {
			used = middle
		}
	}
	return placeFor(n), failure
}

func (a archive) Stat(name string) (operators.Input, error) {
	info, err := os.Stat(name)
	if err != nil {
		return operators.Input{}, err
	}
	return describe(name, info), nil
}

// Move renames where it can. Otherwise it copies, and removes the originals only
// once all the copies are durable; a crash between leaves two equal files.
func (a archive) Move(moves []operators.Move) error {
	if len(moves) == 0 {
		return nil
	}
	if err := durable.MakeFolder(a.folder, 0o777); err != nil {
		return fmt.Errorf("create the archive: %w", err)
	}
	sources, places := map[string]bool{}, map[string]bool{}
	var copied []string
	var occupied operators.Occupied
	for i, move := range moves {
		remains, err := place(move)
		if errors.Is(err, fs.ErrExist) {
			occupied = append(occupied, i)
		} else if err != nil {
			return fmt.Errorf("archive %s: %w", move.Name, err)
		}
		if remains {
			copied = append(copied, move.Name)
		}
		sources[filepath.Dir(move.Name)], places[filepath.Dir(move.Place)] = true, true
	}
	if err := syncFolders(places); err != nil {
		return err
	}
	for _, name := range copied {
		if err := durable.Do("remove archived input", func() error { return os.Remove(name) }); err != nil {
			return err
		}
	}
	if err := syncFolders(sources); err != nil || occupied == nil {
		return err
	}
	return occupied
}

// place puts the input in its place, and reports whether it remains under its name too.
func place(move operators.Move) (remains bool, err error) {
	source, sourceErr := os.Lstat(move.Name)
	if _, err := os.Lstat(move.Place); err == nil {
		if errors.Is(sourceErr, fs.ErrNotExist) {
			return false, nil
		}
		same, err := sameContent(move.Name, move.Place)
		if err == nil && !same {
			err = fs.ErrExist
		}
		return same, err
	}
	if sourceErr != nil {
		return false, sourceErr
	}
	if source.Mode()&fs.ModeSymlink == 0 { // a relative link would dangle once moved
		err = durable.Do("archive input", func() error { return renameNew(move.Name, move.Place) })
		if !errors.Is(err, syscall.EXDEV) {
			return false, err
		}
	}
	err = copyNew(move.Name, move.Place)
	return err == nil, err
}

// renameNew renames without overwriting. Where the file system cannot do that in
// one step, looking first is the best there is.
func renameNew(from, to string) error {
	err := renameExclusive(from, to)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		if _, err = os.Lstat(to); err != nil {
			return os.Rename(from, to)
		}
		err = fs.ErrExist
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

func copyNew(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	// Another step may be copying a file of the same name.
	path, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	temporary := unfinishedName(to, fmt.Sprintf(".%08x", crc32.ChecksumIEEE([]byte(path))))
	if err := removeIfThere(temporary); err != nil {
		return err
	}
	duplicate, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	faults.Point("before copy to archive")
	_, err = io.Copy(duplicate, source)
	err = errors.Join(err, os.Chtimes(temporary, time.Time{}, info.ModTime()), durable.Do("sync copy", duplicate.Sync), duplicate.Close())
	if now, statErr := os.Stat(from); err == nil && (statErr != nil || describe(from, now) != describe(from, info)) {
		err = errors.New("it changed while it was being copied")
	}
	if err == nil {
		err = durable.Do("name copy", func() error { return renameNew(temporary, to) })
	}
	if err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	return nil
}

func sameContent(a, b string) (bool, error) {
	var sums [2][]byte
	for i, name := range []string{a, b} {
		f, err := os.Open(name)
		if err != nil {
			return false, err
		}
		hash := sha256.New()
		_, err = io.Copy(hash, f)
		if err = errors.Join(err, f.Close()); err != nil {
			return false, err
		}
		sums[i] = hash.Sum(nil)
	}
	return bytes.Equal(sums[0], sums[1]), nil
}

func syncFolders(folders map[string]bool) error {
	for folder := range folders {
		if err := durable.SyncFolder(folder); err != nil {
			return err
		}
	}
	return nil
}
