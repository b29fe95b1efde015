package file

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"loader/operators"
)

func (p *producer) Open(ctx context.Context, name string) (operators.Stream, error) {
	if name == standardInput {
		return p.openPipe(ctx, operators.Input{Name: name}), nil
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return p.openPipe(ctx, describe(name, info)), nil
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	stream, err := p.openFile(f)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reading %s: %w", name, err), f.Close())
	}
	return stream, nil
}

func (p *producer) openFile(f *os.File) (operators.Stream, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	stored := &storedFile{file: f, input: describe(f.Name(), info)}
	head := make([]byte, signatureBytes)
	n, err := f.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var content io.Reader
	switch kind := p.packingOf(f.Name(), head[:n]); {
	case kind == zipped:
		if content, err = openMember(stored); err == nil {
			content, err = p.asText(content)
		}
	case kind != unpacked:
		if content, err = unpack(kind, bufio.NewReaderSize(stored, int(min(info.Size(), 256<<10)))); err == nil {
			content, err = p.asText(content)
		}
	case p.options.Kind.IsText():
		content, err = p.options.Charset.Transcode(head[:n], stored), nil
	default:
		err = nil
	}
	switch {
	case err != nil:
		return nil, err
	case content == nil:
		return stored, nil
	}
	return decoded{stored, content}, nil
}

// storedFile is a file read as it is stored.
type storedFile struct {
	file  *os.File
	input operators.Input
	at    atomic.Int64
}

func (s *storedFile) Input() operators.Input { return s.input }
func (s *storedFile) Stored() int64          { return s.at.Load() }
func (s *storedFile) Close() error           { return s.file.Close() }

func (s *storedFile) Read(p []byte) (int, error) {
	n, err := s.file.Read(p)
	s.at.Add(int64(n))
	return n, err
}

func (s *storedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.file.ReadAt(p, offset)
	s.at.Store(offset + int64(n))
	return n, err
}

func (s *storedFile) Seek(offset int64, whence int) (int64, error) {
	at, err := s.file.Seek(offset, whence)
	if err == nil {
		s.at.Store(at)
	}
	return at, err
}

// decoded is a file whose content differs from its bytes, so that it cannot seek.
type decoded struct {
	operators.Stream
	content io.Reader
}

func (d decoded) Read(p []byte) (int, error) { return d.content.Read(p) }

// asText turns UTF-16 into UTF-8 for the text formats.
func (p *producer) asText(content io.Reader) (io.Reader, error) {
	if !p.options.Kind.IsText() {
		return content, nil
	}
	buffered := bufio.NewReader(content)
	head, err := peekSignature(buffered)
	if err != nil {
		return nil, err
	}
	if text := p.options.Charset.Transcode(head, buffered); text != nil {
		return text, nil
	}
	return buffered, nil
}
