package pgvalue

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"pgregory.net/rapid"

	"loader/internal/record"
)

// quickTypes are those with short cuts, and some that just miss them.
var quickTypes = rapid.OneOf(
	rapid.SampledFrom([]Type{
		plain(pgtype.Int2OID), plain(pgtype.Int4OID), plain(pgtype.Int8OID),
		plain(pgtype.DateOID), plain(pgtype.TextOID), plain(pgtype.NumericOID),
		sized(pgtype.VarcharOID, 5), sized(pgtype.BPCharOID, 60),
	}),
	rapid.Custom(func(t *rapid.T) Type {
		return Type{OID: pgtype.NumericOID, Modifier: rapid.Int32Range(1, 20).Draw(t, "precision")<<16 + rapid.Int32Range(0, 9).Draw(t, "scale") + modifierBase}
	}))

var quickSpellings = rapid.SampledFrom([]record.Spelling{{}, {}, {DecimalMark: ','}, {PointMayGroup: true}, {DateFormat: "YYYY-DD-MM", StrictDate: true}})

// quickTexts lie on either side of what the short cuts take.
func quickTexts(typ Type) *rapid.Generator[string] {
	fraction := strings.Repeat("[0-9]", int(max(typ.Modifier-modifierBase, 0)&15))
	return rapid.OneOf(
		rapid.StringMatching(`-?[0-9]{0,19}`), rapid.StringMatching(`-?[0-9]{0,17}[.,]`+fraction), rapid.StringMatching(`0{1,3}\.0*`),
		rapid.StringMatching(`(0000|0001|9|00){1,5}\.`+strings.ReplaceAll(fraction, "0-9", "0007")), rapid.StringMatching(`[0-9.:/ x]{0,12}`),
		rapid.StringMatching(`(18|19|20|21)[0-9]{2}[-.][01][0-9][-,][0-3][0-9:]`), rapid.StringMatching(`[aé ]{0,140}`))
}

// The Encoders are compared with the server; this holds the Row to the Encoders.
func TestARowEqualsItsEncoders(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := quickTypes.Draw(t, "type")
		encoder := mustNew(t, typ, quickSpellings.Draw(t, "spelling"))
		row := NewRow([]Cell{{Field: 0, Encoder: encoder}})
		texts := quickTexts(typ)
		for range 50 {
			text := texts.Draw(t, "text")
			// What follows a field must not matter.
			field := append([]byte(text), bytes.Repeat([]byte("7."), rapid.IntRange(0, 40).Draw(t, "after"))...)[:len(text)]
			value, fault := encoder.Binary(nil, field)
			want := []byte("before")
			if fault == nil {
				want = append(binary.BigEndian.AppendUint32(append(want, 0, 1), uint32(len(value))), value...)
			}
			if got, _, ok := row.Append([]byte("before"), [][]byte{field}); ok != (fault == nil) || !bytes.Equal(got, want) {
				t.Fatalf("%q gave %x, %v; want %x", text, got, ok, want)
			}
		}
	})
}

func TestARowTakesOnlyTheNullsThatItMay(t *testing.T) {
	encoder := mustNew(t, plain(pgtype.Int4OID), record.Spelling{})
	row := NewRow([]Cell{{Field: 0, Encoder: encoder}, {Field: 1, Encoder: encoder, Required: true}})
	if got, hasNull, ok := row.Append(nil, [][]byte{nil, []byte("7")}); !ok || !hasNull || string(got) != "\x00\x02\xff\xff\xff\xff\x00\x00\x00\x04\x00\x00\x00\x07" {
		t.Errorf("got %x, %v, %v", got, hasNull, ok)
	}
	if got, _, ok := row.Append(nil, [][]byte{[]byte("7"), nil}); ok || len(got) > 0 {
		t.Errorf("a required NULL gave %x, %v", got, ok)
	}
}
