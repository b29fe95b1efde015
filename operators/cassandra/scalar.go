package cassandra

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"loader/internal/ascii"
	"loader/internal/cql"
	"loader/internal/numtext"
	"loader/internal/pgvalue"
	"loader/internal/record"
)

// Rejects carry the SQLSTATE that PostgreSQL would give the like.
const (
	codeRefused    = "22000"
	codeOutOfRange = "22003"
	codeBadTime    = "22007"
	codeTimeRange  = "22008"
	codeBadBytes   = "22021"
	codeBadText    = "22P02"
	codeNullKey    = "23502"
	codeTooLarge   = "54000"
)

// converter appends a value, which is not NULL, in the protocol's encoding.
type converter func(dst, text []byte) ([]byte, *record.Fault)

// reading is how a field's values are to be understood.
type reading struct {
	record.Spelling
	// truncate cuts timestamps to milliseconds.
	truncate bool
}

// refuse words a fault as the value followed by the rest of a sentence.
func refuse(code string, text []byte, format string, args ...any) *record.Fault {
	return &record.Fault{Code: code, Message: fmt.Sprintf("%.60q ", text) + fmt.Sprintf(format, args...)}
}

const maxTTL = 20 * 365 * 24 * 60 * 60

// meansNull is the fault that means none: the text is a NULL marker. It is compared by pointer.
var meansNull = &record.Fault{}

func newConverter(marker cql.Marker, r reading) (converter, error) {
	convert, err := newValueConverter(marker, r)
	if r.Nulls == "" || marker.Type.Name == "text" || marker.Type.Name == "ascii" {
		return convert, err
	}
	return func(dst, text []byte) ([]byte, *record.Fault) {
		if r.MeansNull(text) {
			return dst, meansNull
		}
		return convert(dst, text)
	}, err
}

func newValueConverter(marker cql.Marker, r reading) (converter, error) {
	switch {
	case marker.Name == "[ttl]":
		return boundedInteger(r, "a TTL", 0, maxTTL, 4)
	case len(marker.Type.Elems) > 0:
		return newComposite(marker.Type, r)
	}
	return newScalar(marker.Type.Name, r)
}

// alike are the types that PostgreSQL encodes as Cassandra does. Sharing their
// conversion means that a file reads the same for both.
var alike = map[string]uint32{
	"boolean": pgtype.BoolOID, "smallint": pgtype.Int2OID, "int": pgtype.Int4OID, "bigint": pgtype.Int8OID,
	"float": pgtype.Float4OID, "double": pgtype.Float8OID, "uuid": pgtype.UUIDOID, "blob": pgtype.ByteaOID,
}

func newAlike(name string, r reading) (converter, error) {
	encoder, err := pgvalue.New(pgvalue.Type{OID: alike[name], Modifier: -1}, r.Spelling)
	return func(dst, text []byte) ([]byte, *record.Fault) {
		out, fault := encoder.Binary(dst, text)
		if fault == pgvalue.Undecided {
			fault = refuse(codeBadText, text, "is not a plain %s; write it in decimal digits", name)
		}
		return out, fault
	}, err
}

func newScalar(name string, r reading) (converter, error) {
	switch name {
	case "boolean", "smallint", "int", "bigint", "float", "double", "uuid", "blob":
		return newAlike(name, r)
	case "text":
		return appendText, nil
	case "ascii":
		return appendASCII, nil
	case "tinyint":
		return boundedInteger(r, "type tinyint", math.MinInt8, math.MaxInt8, 1)
	case "varint":
		return r.appendVarint, nil
	case "decimal":
		return r.appendDecimal, nil
	case "timeuuid":
		return newTimeUUID(r)
	case "inet":
		return appendInet, nil
	case "date", "time", "timestamp":
		return newTemporal(name, r)
	case "duration":
		return appendDuration, nil
	}
	return nil, fmt.Errorf("type %s cannot be loaded", name)
}

func appendText(dst, text []byte) ([]byte, *record.Fault) {
	if !utf8.Valid(text) {
		return dst, refuse(codeBadBytes, text, "is not UTF-8; set the reader's CharacterSet")
	}
	return append(dst, text...), nil
}

func appendASCII(dst, text []byte) ([]byte, *record.Fault) {
	if slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf }) {
		return dst, refuse(codeBadBytes, text, "has characters that type ascii does not take; make the column text")
	}
	return append(dst, text...), nil
}

func boundedInteger(r reading, what string, least, most int64, size int) (converter, error) {
	bigint, err := newAlike("bigint", r)
	return func(dst, text []byte) ([]byte, *record.Fault) {
		out, fault := bigint(dst, text)
		if fault != nil {
			return dst, fault
		}
		if n := int64(binary.BigEndian.Uint64(out[len(dst):])); n < least || n > most {
			return dst, refuse(codeOutOfRange, text, "is out of range for %s, %d to %d", what, least, most)
		}
		return append(out[:len(dst)], out[len(out)-size:]...), nil
	}, err
}

// maxDigits bounds varint and decimal, which take time in the square of their length to convert.
const maxDigits = 10_000

// number reads text as digits × 10^-scale, by way of numtext's Normalize or Whole.
func (r reading) number(text []byte, respell numtext.Respell) (digits *big.Int, scale int64, fault *record.Fault) {
	normal, problem := respell(nil, text, r.DecimalMark)
	if r.PointMayGroup && numtext.PointCouldGroup(text) {
		problem = numtext.NeedsMark
	}
	if problem != numtext.OK {
		return nil, 0, refuse(codeBadText, text, "%s", problem.Explain(r.DecimalMark))
	}
	mantissa, exponent, hasExponent := strings.Cut(string(normal), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	scale = int64(len(fraction))
	var err error
	if hasExponent {
		var power int64
		power, err = strconv.ParseInt(exponent, 10, 32)
		scale -= power
	}
	if err != nil || len(mantissa) > maxDigits || scale > maxDigits || scale < -maxDigits {
		return nil, 0, refuse(codeOutOfRange, text, "has more than %d digits", maxDigits)
	}
	digits, _ = new(big.Int).SetString(whole+fraction, 10) // Normalize leaves only a sign and digits
	return digits, scale, nil
}

func (r reading) appendVarint(dst, text []byte) ([]byte, *record.Fault) {
	digits, _, fault := r.number(text, numtext.Whole)
	if fault != nil {
		return dst, fault
	}
	return appendTwosComplement(dst, digits), nil
}

func (r reading) appendDecimal(dst, text []byte) ([]byte, *record.Fault) {
	digits, scale, fault := r.number(text, numtext.Normalize)
	if fault != nil {
		return dst, fault
	}
	return appendTwosComplement(binary.BigEndian.AppendUint32(dst, uint32(scale)), digits), nil
}

// appendTwosComplement uses the fewest bytes, as Java does: partition keys are compared as bytes. It spoils n.
func appendTwosComplement(dst []byte, n *big.Int) []byte {
	var flip byte
	if n.Sign() < 0 {
		n, flip = n.Not(n), 0xff
	}
	for _, b := range n.FillBytes(make([]byte, n.BitLen()/8+1)) {
		dst = append(dst, b^flip)
	}
	return dst
}

func newTimeUUID(r reading) (converter, error) {
	uuid, err := newAlike("uuid", r)
	return func(dst, text []byte) ([]byte, *record.Fault) {
		out, fault := uuid(dst, text)
		if fault == nil && out[len(dst)+6]>>4 != 1 {
			return dst, refuse(codeBadText, text, "is not a timeuuid, whose version is 1")
		}
		return out, fault
	}, err
}

func appendInet(dst, text []byte) ([]byte, *record.Fault) {
	address, err := netip.ParseAddr(string(ascii.Trim(text)))
	if err != nil || address.Zone() != "" {
		return dst, refuse(codeBadText, text, "is not an IP address")
	}
	return append(dst, address.Unmap().AsSlice()...), nil
}
