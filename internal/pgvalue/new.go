package pgvalue

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/record"
)

var numberTypes = []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID, MoneyOID}

// New returns the Encoder for values of type t that are written as spelling
// says. The session that receives Text must have spelling's TimeZone; an empty
// one is UTC.
func New(t Type, spelling record.Spelling) (Encoder, error) {
	mark := spelling.DecimalMark
	if mark != 0 && mark != '.' && mark != ',' {
		return nil, fmt.Errorf("DecimalMark is %q; it must be '.' or ','", mark)
	}
	if spelling.PointMayGroup && slices.Contains(numberTypes, t.OID) {
		e, err := New(t, record.Spelling{DecimalMark: mark})
		return pointWary{e}, err
	}
	switch t.OID {
	case pgtype.BoolOID:
		return boolEncoder{}, nil
	case pgtype.Int2OID:
		return newInteger(t.OID, "smallint", 2, mark), nil
	case pgtype.Int4OID:
		return newInteger(t.OID, "integer", 4, mark), nil
	case pgtype.Int8OID:
		return newInteger(t.OID, "bigint", 8, mark), nil
	case pgtype.Float4OID:
		return &floatEncoder{native{t.OID}, "real", 32, mark}, nil
	case pgtype.Float8OID:
		return &floatEncoder{native{t.OID}, "double precision", 64, mark}, nil
	case pgtype.NumericOID:
		return newNumeric(t.Modifier, mark), nil
	case MoneyOID:
		return moneyEncoder{mark: mark, comma: t.MoneyComma}, nil
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID:
		return newText(t), nil
	case pgtype.DateOID, pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return newTemporal(t, spelling)
	case pgtype.UUIDOID:
		return uuidEncoder{}, nil
	case pgtype.ByteaOID:
		return byteaEncoder{native{t.OID}, spelling.Binary}, nil
	case pgtype.JSONOID, pgtype.JSONBOID:
		return jsonEncoder{t.OID}, nil
	}
	switch {
	case t.Labels != nil:
		return newEnum(t), nil
	case t.Name == "citext":
		return citextEncoder{newText(t)}, nil
	}
	e, err := newContainer(t, spelling)
	if err == nil && strings.HasPrefix(t.Name, "_") { // as the server names every array type
		e = jsonArrayEncoder{e, t.Name == "_json" || t.Name == "_jsonb"}
	}
	return e, err
}

// native is embedded by the Encoders that check all that the server would.
type native struct{ oid uint32 }

func (n native) Wire() uint32 { return n.oid }
func (native) Certain() bool  { return true }

// opaque leaves a value to the server.
type opaque struct{}

func (opaque) Binary(dst, _ []byte) ([]byte, *record.Fault)  { return dst, Undecided }
func (opaque) Text(dst, text []byte) ([]byte, *record.Fault) { return append(dst, text...), nil }
func (opaque) Key(dst, _ []byte) ([]byte, bool)              { return dst, false }
func (opaque) Wire() uint32                                  { return 0 }
func (opaque) Certain() bool                                 { return false }

// binaryKey is Key for a type whose equal values have one binary form.
func binaryKey(out []byte, fault *record.Fault) ([]byte, bool) { return out, fault == nil }

// undecided is Binary for a type that has only Text, given what Text returned.
func undecided(dst []byte, fault *record.Fault) ([]byte, *record.Fault) {
	if fault == nil {
		fault = Undecided
	}
	return dst, fault
}

// checkedText is Text for a type that the server reads as Binary does.
func checkedText(e Encoder, dst, text []byte) ([]byte, *record.Fault) {
	out, fault := e.Binary(dst, text)
	if fault != nil && fault != Undecided {
		return dst, fault
	}
	return append(out[:len(dst)], text...), nil
}

// dropScratch removes out[from:to]. Encoders use the space after dst for
// intermediate text, so that they need no memory of their own.
func dropScratch(out []byte, from, to int) []byte { return append(out[:from], out[to:]...) }
