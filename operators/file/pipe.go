package file

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"syscall"
	"time"

	"loader/operators"
)

// pipe is an input that can be read only once. Opening and reading it may block
// in ways that nothing interrupts, so a goroutine does both, and Close leaves it behind.
type pipe struct {
	*io.PipeReader
	input  operators.Input
	cancel context.CancelFunc
}

const pipeBuffer = 1 << 20

func (p *producer) openPipe(ctx context.Context, input operators.Input) operators.Stream {
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() {
		err := p.pump(ctx, input.Name, w)
		w.CloseWithError(cmp.Or(context.Cause(ctx), err)) // not that the end of ctx closed the file
	}()
	return &pipe{r, input, cancel}
}

func (p *producer) pump(ctx context.Context, name string, to io.Writer) error {
	from := os.Stdin
	if name != standardInput {
		var err error
		if from, err = awaitWriter(ctx, name); err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = from.Close() }) // nothing was written to it
	}
	stored := bufio.NewReaderSize(from, pipeBuffer)
	head, err := peekSignature(stored)
	if err != nil {
		return err
	}
	content, err := unpack(p.packingOf(name, head), stored)
	if err == nil {
		content, err = p.asText(content)
	}
	if err != nil {
		return err
	}
	// Hiding WriteTo makes the copy use the large buffer.
	_, err = io.CopyBuffer(to, struct{ io.Reader }{content}, make([]byte, pipeBuffer))
	return err
}

// awaitWriter opens a named pipe, which blocks until it has a writer. If ctx
// ends first, it is that writer for a moment, so that no reader is left waiting
// to swallow data meant for the next attempt.
func awaitWriter(ctx context.Context, name string) (*os.File, error) {
	opened := make(chan struct{})
	defer close(opened)
	defer context.AfterFunc(ctx, func() {
		for {
			if w, err := os.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
				_ = w.Close() // nothing was written to it
			} else if absent(err) {
				return
			}
			select {
			case <-opened:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})()
	return os.Open(name)
}

func (p *pipe) Input() operators.Input { return p.input }
func (p *pipe) Stored() int64          { return 0 }

func (p *pipe) Close() error {
	p.cancel()
	return p.PipeReader.Close()
}
