package checkpoint

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"slices"
)

// Sum is a checksum that can be carried on from its value, so it does not
// depend on where the input was cut. It is CRC-32C beside CRC-32: processors
// compute both at memory speed, and together they have 64 bits.
type Sum uint64

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Add returns the sum of what s covers followed by data.
func (s Sum) Add(data []byte) Sum {
	high := crc32.Update(uint32(s>>32), castagnoli, data)
	low := crc32.Update(uint32(s), crc32.IEEETable, data)
	return Sum(high)<<32 | Sum(low)
}

// Cursor is a place between two records of a step's input. The zero Cursor is
// the start.
type Cursor struct {
	// Input indexes the step's list of inputs in the journal.
	Input int    `json:"input"`
	Name  string `json:"name,omitempty"`
	// Offset, Record, Line and Sum cover what was consumed of that input.
	// Offset counts bytes after decompression.
	Offset int64 `json:"offset"`
	Record int64 `json:"record"`
	Line   int64 `json:"line"`
	Sum    Sum   `json:"sum,string"`
	// Stamp is the input's identity when Sum was taken. While it is the same,
	// the bytes need no new checksum.
	Stamp string `json:"stamp,omitempty"`
	// AtEnd means that the input held nothing more.
	AtEnd bool `json:"at_end,omitempty"`
	// Unterminated means that the last record had no line end, so that any
	// growth would change it.
	Unterminated bool `json:"unterminated,omitempty"`
	// Total counts the records of all inputs up to here.
	Total int64 `json:"total"`
	Omitted
	// Clues are the record.Clues that the input has given of its decimal mark.
	Clues uint8 `json:"clues,omitempty"`
}

// Compare orders cursors by record, not by byte: a corrected file moves the
// bytes and keeps the records.
func (c Cursor) Compare(other Cursor) int {
	return cmp.Or(cmp.Compare(c.Input, other.Input), cmp.Compare(c.Record, other.Record))
}

// Counts say what became of the records that a target has consumed.
type Counts struct {
	Read     int64 `json:"read"`
	Applied  int64 `json:"applied"`
	Filtered int64 `json:"filtered"`
	Rejected int64 `json:"rejected"`
	// Conflicts are those of Rejected that were duplicate, missing or extra rows.
	Conflicts int64 `json:"conflicts,omitempty"`
	// Inserted, Updated and Deleted count rows, not records.
	Inserted int64 `json:"inserted,omitempty"`
	Updated  int64 `json:"updated,omitempty"`
	Deleted  int64 `json:"deleted,omitempty"`
	// Escaped counts the values that a file writer kept a spreadsheet from running as formulas.
	Escaped int64 `json:"formulas_escaped,omitempty"`
	// Causes groups Rejected.
	Causes []Cause `json:"causes,omitempty"`
}

// Cause is a group of rejects with one code and column, and its first member.
type Cause struct {
	Code    string `json:"code"`
	Column  string `json:"column,omitempty"`
	Count   int64  `json:"count"`
	Message string `json:"message"`
	File    string `json:"file"`
	Line    int64  `json:"line"`
}

// maxCauses bounds a position's size. Further causes count only in Rejected.
const maxCauses = 24

// Plus returns the sum of two Counts, sharing nothing with either.
func (c Counts) Plus(more Counts) Counts {
	c.Read += more.Read
	c.Applied += more.Applied
	c.Filtered += more.Filtered
	c.Rejected += more.Rejected
	c.Conflicts += more.Conflicts
	c.Inserted += more.Inserted
	c.Updated += more.Updated
	c.Deleted += more.Deleted
	c.Escaped += more.Escaped
	c.Causes = slices.Clone(c.Causes)
	for _, cause := range more.Causes {
		c.AddCause(cause)
	}
	return c
}

// AddCause counts rejects under their cause.
func (c *Counts) AddCause(cause Cause) {
	for i := range c.Causes {
		if known := &c.Causes[i]; known.Code == cause.Code && known.Column == cause.Column {
			known.Count += cause.Count
			return
		}
	}
	if len(c.Causes) < maxCauses {
		c.Causes = append(c.Causes, cause)
	}
}

// Balanced reports whether every record read is accounted for.
func (c Counts) Balanced() bool { return c.Read == c.Applied+c.Filtered+c.Rejected }

// Key names one target of one step.
type Key struct {
	Step   string
	Target int
}

// Position is the whole restart state of one target of one step. It says
// nothing of operator, block size or connections.
type Position struct {
	Cursor Cursor `json:"cursor"`
	Counts Counts `json:"counts"`
	// Ahead is the end of input that was staged or sent but is not yet part of
	// Cursor. It counts as consumed.
	Ahead *Cursor `json:"ahead,omitempty"`
	// Ended means that the target has finished the step, indexes and all.
	Ended bool `json:"ended,omitempty"`
	// Groups are the digests of the statement groups or commands that a step
	// without records has finished.
	Groups []string `json:"groups,omitempty"`
	// Saved are the values that a SAVE step picked; nil is NULL.
	Saved []*string `json:"saved,omitempty"`
	// Tables, ErrorTables and Owed name, for people, what is written to, where
	// the rejects are, and the indexes still to be rebuilt.
	Tables      []string `json:"tables,omitempty"`
	ErrorTables []string `json:"error_tables,omitempty"`
	Owed        []string `json:"owed,omitempty"`
	// Detail belongs to the target's system.
	Detail json.RawMessage `json:"detail,omitempty"`
}

// Consumed is the furthest place that the target has taken input from.
func (p Position) Consumed() Cursor {
	if p.Ahead != nil {
		return *p.Ahead
	}
	return p.Cursor
}

// Omitted counts the rows that were no records, in all inputs up to a cursor.
type Omitted struct {
	Blank int64 `json:"blank,omitempty"`
	// Asides are repeated headers, dashes and row counts.
	Asides int64 `json:"asides,omitempty"`
}
