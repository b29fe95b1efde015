package file

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// packing is a way of compressing a file.
type packing string

const (
	unpacked packing = ""
	gzipped  packing = "gzip"
	zstded   packing = "zstd"
	zipped   packing = "zip"
	// These are only read.
	bzipped packing = "bzip2"
	xzipped packing = "xz"
)

func packingByName(name string) packing {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".gz", ".gzip":
		return gzipped
	case ".zst", ".zstd":
		return zstded
	case ".zip":
		return zipped
	case ".bz2":
		return bzipped
	case ".xz":
		return xzipped
	}
	return unpacked
}

// signatureBytes is enough of an input to tell its packing and byte order mark.
const signatureBytes = 10

// peekSignature does not wait for more than a first line, which no signature holds.
func peekSignature(r *bufio.Reader) (head []byte, err error) {
	for n := 1; n <= signatureBytes && err == nil && bytes.IndexByte(head, '\n') < 0; n++ {
		head, err = r.Peek(n)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, err
}

// packingOf goes by the name and then, as a pipe has none that tells, by
// signatures that no text begins with.
func (p *producer) packingOf(name string, head []byte) packing {
	switch named := packingByName(name); {
	case named != unpacked || !p.options.Kind.IsText():
		return named
	case bytes.HasPrefix(head, []byte("\x1f\x8b\x08")):
		return gzipped
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		return zstded
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return zipped
	case bzip2Signature.Match(head):
		return bzipped
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return xzipped
	}
	return unpacked
}

// bzip2Signature takes in the first block's, since text may begin with BZh.
var bzip2Signature = regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`)

// The most that the zstd and xz commands can be told to use. Only what a file asks for is allocated.
const (
	longestZstdWindow   = 2 << 30
	longestXzDictionary = 3 << 29
)

func unpack(kind packing, stored *bufio.Reader) (content io.Reader, err error) {
	if _, err = stored.Peek(1); err != nil && kind != unpacked {
		return nil, damaged(kind, err)
	}
	switch kind {
	case unpacked:
		return stored, nil
	case gzipped:
		content, err = newGzipMembers(stored)
	case bzipped:
		content = bzip2.NewReader(stored)
	case xzipped:
		content, err = xz.NewReader(stored, longestXzDictionary)
	case zstded:
		// With a concurrency of 1 it starts no goroutines, and so needs no closing.
		content, err = zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(longestZstdWindow))
	case zipped:
		return nil, errors.New("a zip archive cannot be read from a pipe, as its index comes last; name the file, or use gzip or zstd")
	}
	if err != nil {
		return nil, damaged(kind, err)
	}
	return unpacking{content, kind}, nil
}

// gzipMembers reads a gzip file's members, and passes over the zeros that tapes and some programs pad it with.
type gzipMembers struct {
	member *gzip.Reader
	stored *bufio.Reader
}

func newGzipMembers(stored *bufio.Reader) (io.Reader, error) {
	member, err := gzip.NewReader(stored)
	if err != nil {
		return nil, err
	}
	member.Multistream(false)
	return gzipMembers{member, stored}, nil
}

func (g gzipMembers) Read(p []byte) (int, error) {
	for {
		n, err := g.member.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if n > 0 { // a pipe's next member may be long in coming
			return n, nil
		}
		for b := byte(0); b == 0; {
			if b, err = g.stored.ReadByte(); err != nil {
				return 0, err
			}
		}
		_ = g.stored.UnreadByte() // one was just read
		if err := g.member.Reset(g.stored); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
		g.member.Multistream(false)
	}
}

// unpacking names the packing in errors. They never wrap io.ErrUnexpectedEOF,
// which callers of io.ReadFull take for a plain end.
type unpacking struct {
	content io.Reader
	kind    packing
}

func (u unpacking) Read(p []byte) (int, error) {
	n, err := u.content.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(u.kind, err)
	}
	return n, err
}

// unreadable has the errors about data that may well be sound.
var unreadable = map[error]string{
	zstd.ErrWindowSizeExceeded:  "has a window of more than 2 GiB",
	zstd.ErrDecoderSizeExceeded: "has a window of more than 2 GiB",
	zstd.ErrUnknownDictionary:   "needs a dictionary",
	xz.ErrMemlimit:              "has a dictionary of more than 1.5 GiB",
	xz.ErrOptions:               "has a filter of a newer xz",
	xz.ErrUnsupportedCheck:      "has an unusual checksum",
}

func damaged(kind packing, cause error) error {
	if _, ok := errors.AsType[*os.PathError](cause); ok {
		return cause
	}
	for sign, why := range unreadable {
		if errors.Is(cause, sign) {
			return fmt.Errorf("the %s data %s, which cannot be read; pipe it in from the program that packed it", kind, why)
		}
	}
	return fmt.Errorf("the %s data is damaged or cut off (%s); get a whole copy and resubmit", kind, cause.Error())
}

// The methods of zip beyond archive/zip's.
const zipBzip2, zipZstd = 12, 93

var unreadZipMethods = map[uint16]string{1: "Shrink", 6: "Implode", 9: "Deflate64", 14: "LZMA", 95: "XZ", 98: "PPMd"}

// openMember opens the one file in a zip archive.
func openMember(stored *storedFile) (io.Reader, error) {
	index, err := zip.NewReader(stored, stored.input.Size)
	if err != nil {
		return nil, damaged(zipped, err)
	}
	index.RegisterDecompressor(zip.Deflate, func(r io.Reader) io.ReadCloser { return flate.NewReader(bufio.NewReaderSize(r, 64<<10)) })
	index.RegisterDecompressor(zipBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	index.RegisterDecompressor(zipZstd, zstd.ZipDecompressor(zstd.WithDecoderConcurrency(1)))
	var members []*zip.File
	for _, member := range index.File {
		if member.Name == "[Content_Types].xml" || member.Name == "mimetype" {
			return nil, errors.New("this is a spreadsheet or other office document; save the sheet as CSV")
		}
		// The macOS Finder adds files of its own.
		if !member.FileInfo().IsDir() && !strings.HasPrefix(member.Name, "__MACOSX/") && path.Base(member.Name) != ".DS_Store" {
			members = append(members, member)
		}
	}
	if len(members) != 1 {
		return nil, fmt.Errorf("the zip archive holds %d files, and only one with a single member can be read; unpack it first", len(members))
	}
	const encrypted = 1
	if members[0].Flags&encrypted != 0 {
		return nil, errors.New("the zip archive is encrypted; unpack it first")
	}
	content, err := members[0].Open()
	if method := members[0].Method; errors.Is(err, zip.ErrAlgorithm) {
		return nil, fmt.Errorf("the zip archive is compressed with %s, which cannot be read; unpack it first, or pipe it in from unzip -p or 7z x -so",
			cmp.Or(unreadZipMethods[method], fmt.Sprint("method ", method)))
	}
	if err != nil {
		return nil, damaged(zipped, err)
	}
	return unpacking{content, zipped}, nil
}
