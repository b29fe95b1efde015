package file

import (
	"os"
	"syscall"
	"time"
)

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
	archives := p.policy.Archive != nil
	midLine := p.options.Kind.IsText() && packingByName(name) == unpacked && !endsLine(f, info.Size())
	if !archives && !midLine {
		return false
	}
	settled := time.Since(info.ModTime()).Abs() >= (&settings{Config: p.Config}).duration("VigilSettleTime", time.Second)
	open, known := hasWriter(f)
	// One that is known to be closed may be opened again for each piece.
	return open || !settled && (!known || archives && midLine)
}

func endsLine(f *os.File, size int64) bool {
	var last [1]byte
	_, err := f.ReadAt(last[:], size-1)
	return err != nil || last[0] == '\n' || last[0] == '\r' || last[0] == 0 // the last is UTF-16's
}
