package record

import (
	"bytes"
	"errors"
)

// foreignFiles are what people send in place of text, each with the bytes that tell it.
var foreignFiles = []struct {
	at             int
	signature, why string
}{
	{257, "ustar\x00", tarAdvice},
	{257, "ustar  \x00", tarAdvice},
	{0, "7z\xbc\xaf\x27\x1c", "this is a 7-Zip archive; unpack it first, with 7z x"},
	{0, "Rar!\x1a\x07", "this is a RAR archive; unpack it first"},
	{0, "\x04\x22\x4d\x18", "this is compressed with LZ4; pipe it in from lz4 -dc"},
	{0, "\x1f\x9d", "this is packed by compress; pipe it in from gzip -dc"},
	{0, "\xd0\xcf\x11\xe0\xa1\xb1", "this is a spreadsheet or other office document; save the sheet as CSV"},
	{0, "PAR1\x15", "this is a Parquet file; convert it to CSV or JSON Lines"},
	{0, "PGDMP\x01", "this is an archive of pg_dump; restore it with pg_restore"},
}

const tarAdvice = "this is a tar archive; unpack it with tar -xf, or pipe one file in from tar -xOf"

// checkIsText names what an input is if that is plainly not text. It goes by the first line, which Begin always has.
func checkIsText(head []byte) error {
	if end := indexCROrLF(head); end >= 0 {
		head = head[:end]
	}
	for _, f := range foreignFiles {
		if len(head) > f.at && bytes.HasPrefix(head[f.at:], []byte(f.signature)) {
			return errors.New(f.why)
		}
	}
	return nil
}
