package file

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// changed is when the file or its attributes last changed. No program can set it back.
func changed(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }

func renameExclusive(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}

const zfsMagic = 0x2fc12fc1

// localFileSystems refuse a lease only because of a writer. NFS and SMB refuse it for other reasons too.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
}

// hasWriter reports whether any process has the file open for writing, by
// asking for a read lease. Only the file's owner and root may ask.
func hasWriter(f *os.File) (open, known bool) {
	var system unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &system) != nil || !slices.Contains(localFileSystems, uint32(system.Type)) {
		return false, false
	}
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing the file ends it too
	}
	open = errors.Is(err, unix.EAGAIN)
	return open, open || err == nil
}
