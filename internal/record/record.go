// Package record reads and writes record formats. It does no I/O: a Format
// works on byte slices, so that one goroutine can cut an input at record ends
// while many decode the pieces.
//
// Every decoded value is UTF-8 text, whatever the format.
package record

import (
	"errors"
	"strings"
)

// Column describes one field of a record.
type Column struct {
	Name string
	Type Type
	// Spelling says how dates and numbers are written in this field.
	Spelling Spelling
	// Inferred marks a column taken from a table or query. Its length gives
	// widths in fixed layouts, but it is the table that bounds its values.
	Inferred bool
	// Computed marks a table's generated column. An input that names its
	// fields may have it, to no effect; one that goes by position has not.
	Computed bool `json:",omitempty"`
	// Absent marks a column that the input's header does not name. Its field is NULL.
	Absent bool
	// Optional marks a column that each record may name or not. See Record.Missing.
	Optional bool `json:",omitempty"`
}

// Type is a column's type in a script's schema. The zero Type is text of any length.
type Type struct {
	// Name is the canonical upper-case name: VARCHAR, CHAR, BYTEINT, SMALLINT,
	// INTEGER, BIGINT, DECIMAL, NUMBER, FLOAT, ANSIDATE, INTDATE, VARDATE, TIME,
	// TIMESTAMP, INTERVAL, PERIOD, BYTE, VARBYTE, BLOB, CLOB, JSON or XML.
	Name string
	// Length is in bytes, or is the precision of a DECIMAL, TIME or TIMESTAMP.
	Length, Scale int
	// Zoned marks a TIME or TIMESTAMP WITH TIME ZONE.
	Zoned bool
	// Boolean marks text that is a database's t or f.
	Boolean bool
	// Money marks text that is an amount, perhaps with its currency's sign.
	Money bool `json:",omitempty"`
	// Deferred means that the field holds the name of a file with the value.
	Deferred bool
	// FormatIn and FormatOut belong to a VARDATE.
	FormatIn, FormatOut string
}

// Spelling settles what would otherwise be ambiguous. The zero value accepts
// only spellings with one possible meaning.
type Spelling struct {
	DateFormat string // one or several, as package datefmt reads them
	// StrictDate rejects a value that does not fit DateFormat, even if it has
	// only one meaning. It is set for a CAST with a FORMAT and for a VARDATE.
	StrictDate  bool
	DecimalMark byte   // '.', ',' or 0
	TimeZone    string // of timestamps written without one
	// PointMayGroup rejects a number such as 1.500. It is set for want of a
	// DecimalMark where the input may well come from a land of decimal commas.
	PointMayGroup bool
	// Binary is how bytes are written. If it is empty they follow \x or 0x, in hexadecimal.
	Binary BinaryFormat `json:",omitempty"`
	// Nulls has, each followed by a line feed, the NULL markers that a field
	// of text keeps when they are quoted. See MeansNull.
	Nulls string `json:",omitempty"`
}

// MeansNull reports whether text is NULL to a target that reads it as anything but text.
func (s *Spelling) MeansNull(text []byte) bool {
	for rest := s.Nulls; rest != ""; {
		var marker string
		if marker, rest, _ = strings.Cut(rest, "\n"); marker == string(text) {
			return true
		}
	}
	return false
}

// BinaryFormat names a way to write bytes as text, as scripts do.
type BinaryFormat string

// The ways to write bytes.
const (
	BinaryHex    BinaryFormat = "Hex"
	BinaryBase64 BinaryFormat = "Base64"
	BinaryRaw    BinaryFormat = "Raw"
	BinaryEscape BinaryFormat = "Escape" // PostgreSQL's
)

// Record is one decoded record. Its slices are valid until the next call of
// the Decoder that filled it.
type Record struct {
	// Fields has one value for each column: nil for NULL, and empty but not nil
	// for the empty string. It is meaningless when Fault is set.
	Fields [][]byte
	// Missing says of each Optional column whether the record lacks it; its
	// field is then NULL. It is meaningless for other columns, and may be nil.
	Missing []bool
	// Raw is the record as it stands in the input, without its line end.
	Raw []byte
	// Line is the number of the record's first line, from 1.
	Line int64
	// Fault says why the record cannot be loaded.
	Fault *Fault
	// Flagged marks a record that loads but is also copied to the record error file.
	Flagged bool
}

// Fault is the reason for rejecting one record.
type Fault struct {
	Column  string // empty if no one column is to blame
	Code    string // a SQLSTATE
	Message string // the cause and what to do; valid UTF-8 without NUL
}

// Extent measures a run of whole records.
type Extent struct {
	Bytes   int
	Records int
	Lines   int
	// Blank counts the rows that were passed over because they hold nothing,
	// and Asides those that are a header again, dashes or a row count.
	Blank, Asides int
	// Unterminated means that the input ended in the last record, with no line end.
	Unterminated bool
}

// ErrShort is returned by Format.Begin when it needs more of the input.
var ErrShort = errors.New("record: more input needed")

// CutError says that the end of a record cannot be told, so reading must stop.
type CutError struct {
	Reason string
}

func (e *CutError) Error() string { return e.Reason }

// Format is a way of laying out records, with all of its settings.
type Format interface {
	// Begin reads what precedes an input's first record: a byte order mark,
	// skipped rows, titles, a header. The Extent covers those bytes and has no
	// records. first is true for the reader's first input. Begin returns
	// ErrShort only if atEOF is false. Its answer never depends on how much
	// more than it needs it has.
	Begin(head []byte, atEOF, first bool) (Layout, Extent, error)
}

// Layout is a Format as one input uses it. It is safe for concurrent use.
type Layout interface {
	// Columns are the Format's columns in the Format's order, with Absent and Optional set.
	Columns() []Column
	// Found describes, for the log, what Begin worked out. It may be empty.
	Found() string
	// Cut measures the longest run of at most maxRecords whole records at the
	// start of data, which begins at a record's start. A zero Extent asks for
	// more data. An error, a *CutError, is about the record that follows the
	// Extent returned with it.
	Cut(data []byte, atEOF bool, maxRecords int) (Extent, error)
	// Prefix measures the first n records of a piece that Cut measured, as
	// Decoder reads them. n may be 0.
	Prefix(piece []byte, n int) Extent
	// End checks what Cut left over at the end of the input, such as a trailer,
	// against the number of records that the input held.
	End(rest []byte, records int64) error
	// Decoder reads exactly the records of a piece that Cut measured. line is
	// the number of lines before the piece.
	Decoder(piece []byte, line int64) Decoder
	// Frame returns what must go before and after Raw records to make a file of
	// them that loads as this input did.
	Frame() Frame
}

// Frame wraps raw records into a loadable file.
type Frame struct {
	Head    []byte `json:"head,omitempty"` // byte order mark, skipped rows and header
	LineEnd []byte `json:"line_end,omitempty"`
}

// Decoder reads records without allocating for those that are sound.
type Decoder interface {
	Next(*Record) bool
}
