package file

import (
	"os"
	"syscall"
	"time"
)

// idleWriter is how long a program may hold a file open without writing before
// its last line counts as whole, as when it has made the file and now runs the loader.
const idleWriter = 5 * time.Second

// Writing asks more of a file that will be archived, since what is added after
// that is lost. Any other only must not end in half a record: the next run
// loads what it gains.
func (p *producer) Writing(name string) bool {
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	age, archives := time.Since(info.ModTime()).Abs(), p.policy.Archive != nil
	settled := age >= (&settings{Config: p.Config}).duration("VigilSettleTime", time.Second)
	if !archives && settled && age >= idleWriter {
		return false
	}
	midLine := p.options.Kind.IsText() && packingByName(name) == unpacked && !endsLine(f, info.Size())
	switch open, known := hasWriter(f); {
	case open:
		return archives || midLine && age < idleWriter
	case known: // it may be opened again for each piece
		return !settled && archives && midLine
	}
	return !settled && (archives || midLine)
}

func endsLine(f *os.File, size int64) bool {
	var last [1]byte
	_, err := f.ReadAt(last[:], size-1)
	return err != nil || last[0] == '\n' || last[0] == '\r' || last[0] == 0 // the last is UTF-16's
}
