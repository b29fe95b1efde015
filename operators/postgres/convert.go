package postgres

import (
	"fmt"
	"slices"

	"loader/internal/pgvalue"
	"loader/internal/record"

	"github.com/jackc/pgx/v5/pgtype"
)

// fromText is the SQL that converts text to the type. The modifier is left to
// the assignment, which refuses what a cast would cut. Only an interval's
// decides what the text means: '5' is five days to an INTERVAL DAY.
func (t *dataType) fromText(text string, modifier int32) string {
	if t.OID == pgtype.IntervalOID && modifier >= 0 {
		return fmt.Sprintf("pg_catalog.interval_in(pg_catalog.textout(%s), 0, %d)", text, modifier)
	}
	return "(" + text + "::" + t.SQL + ")"
}

// What does not start like this gets a prefix that no type reads, and that says why.
const (
	clearDate = `pg_catalog.regexp_replace(%s, '^(?!\s*(\d{4}[-/.]|\d{8}|\d\d?[- ]?[[:alpha:]]{3,}[- ]?\d{4}|-?infinity))', 'needs a FORMAT: ')`
	clearTime = `pg_catalog.regexp_replace(%s, '^(?!\s*\d)', 'needs a FORMAT: ')`
)

// clearNumber does the same to a number such as 1.500.
const clearNumber = `pg_catalog.regexp_replace(%s, '^(?=\s*[-+]?[1-9]\d?\d?[.]\d{3}\s*$)', 'needs a DecimalMark: ')`

// byteaForms read text by each BinaryFormat. Without one, text that lacks a prefix gets one that is no hexadecimal digit.
var byteaForms = map[record.BinaryFormat]string{
	"":                  `pg_catalog.decode(pg_catalog.substr(pg_catalog.regexp_replace(%s, '^(?![\\]x|0[xX]|$)', '0x?'), 3), 'hex')`,
	record.BinaryHex:    `pg_catalog.decode(pg_catalog.regexp_replace(%s, '^([\\]x|0[xX])', ''), 'hex')`,
	record.BinaryBase64: `pg_catalog.decode(%s, 'base64')`,
	record.BinaryRaw:    `pg_catalog.convert_to(%s, 'UTF8')`,
	record.BinaryEscape: `pg_catalog.textcat(%s, '')`,
}

var dateTypes = []uint32{pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID}

// textConversion returns what turns a text expression into a column's value,
// or nil if the server would have to guess. spelling is that of its fields.
func textConversion(col *column, spelling record.Spelling) func(sql string) string {
	// The call fails unless the expression is text.
	typ, form := col.typ, "pg_catalog.textcat(%s, '')"
	for inner := typ.Element; inner != nil; inner = inner.Element {
		if slices.Contains(dateTypes, inner.OID) {
			return nil
		}
	}
	switch typ.OID {
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		if spelling.DateFormat != "" {
			return nil
		}
		form = clearDate
	case pgtype.ByteaOID:
		form = byteaForms[spelling.Binary]
	case pgtype.TimeOID, pgtype.TimetzOID:
		form = clearTime
	case pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID, pgvalue.MoneyOID:
		if spelling.DecimalMark == ',' {
			form = "pg_catalog.translate(%s, ',.', '.,')"
		} else if spelling.PointMayGroup {
			form = clearNumber
		}
		if typ.OID == pgvalue.MoneyOID { // whose own input skips commas
			form += "::pg_catalog.numeric"
		}
	}
	return func(sql string) string { return typ.fromText(fmt.Sprintf(form, sql), col.modifier()) }
}
