package pgvalue

import (
	"bytes"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/ascii"
	"loader/internal/record"
)

// EmptyIsNull reports whether the empty string is no value of the type, and so
// can only stand for NULL. It is one of text, bytea, and perhaps of an extension's type.
func (t Type) EmptyIsNull() bool {
	switch t.OID {
	case pgtype.BoolOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID,
		pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID, MoneyOID,
		pgtype.DateOID, pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.IntervalOID,
		pgtype.UUIDOID, pgtype.JSONOID, pgtype.JSONBOID,
		pgtype.InetOID, pgtype.CIDROID, pgtype.MacaddrOID, pgtype.Macaddr8OID,
		pgtype.PointOID, pgtype.LineOID, pgtype.LsegOID, pgtype.BoxOID, pgtype.PathOID, pgtype.PolygonOID, pgtype.CircleOID:
		return true
	}
	return t.Element != nil || t.Labels != nil && !slices.Contains(t.Labels, "")
}

// nullWords are how other programs write NULL.
var nullWords = []string{"null", "(null)", `\n`, "na", "n/a", "#n/a", "none", "nil", "?"}

// Explain returns the message for a value that an Encoder refused. If the
// value seems to stand for NULL, advice on how to spell it would mislead.
func (t Type) Explain(text []byte, fault *record.Fault) string {
	word := bytes.TrimSpace(text)
	switch {
	case !t.EmptyIsNull() || len(text) == 0:
	case len(word) == 0:
		return record.Show(text) + " is only blanks; to load unquoted blanks as NULL, set TrimColumns = 'Both'"
	case ascii.Is(word, nullWords...):
		return record.Show(text) + " is no value of this column's type; to load it as NULL, set NullValue = '" + string(text) + "'"
	}
	return fault.Message
}
