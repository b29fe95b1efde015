package file

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// changed is when the file or its attributes last changed. No program can set it back.
func changed(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }

func renameExclusive(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

// hasWriter cannot be known here.
func hasWriter(*os.File) (open, known bool) { return false, false }
