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
		{OID: pgtype.Int2OID, Modifier: -1}, {OID: pgtype.Int4OID, Modifier: -1}, {OID: pgtype.Int8OID, Modifier: -1},
		{OID: pgtype.DateOID, Modifier: -1}, {OID: pgtype.TextOID, Modifier: -1}, {OID: pgtype.NumericOID, Modifier: -1},
		{OID: pgtype.VarcharOID, Modifier: 5 + modifierBase}, {OID: pgtype.BPCharOID, Modifier: 60 + modifierBase},
	}),
	rapid.Custom(func(t *rapid.T) Type {
		return Type{OID: pgtype.NumericOID, Modifier: rapid.Int32Range(1, 20).Draw(t, "precision")<<16 + rapid.Int32Range(0, 9).Draw(t, "scale") + modifierBase}
	}))

var quickSpellings = rapid.SampledFrom([]record.Spelling{{}, {}, {DecimalMark: ','}, {DateFormat: "YYYY-DD-MM", StrictDate: true}})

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
		encoder, err := New(typ, quickSpellings.Draw(t, "spelling"))
		if err != nil {
			t.Fatal(err)
		}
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
	encoder, err := New(Type{OID: pgtype.Int4OID, Modifier: -1}, record.Spelling{})
	if err != nil {
		t.Fatal(err)
	}
	row := NewRow([]Cell{{Field: 0, Encoder: encoder}, {Field: 1, Encoder: encoder, Required: true}})
	if got, hasNull, ok := row.Append(nil, [][]byte{nil, []byte("7")}); !ok || !hasNull || string(got) != "\x00\x02\xff\xff\xff\xff\x00\x00\x00\x04\x00\x00\x00\x07" {
		t.Errorf("got %x, %v, %v", got, hasNull, ok)
	}
	if got, _, ok := row.Append(nil, [][]byte{[]byte("7"), nil}); ok || len(got) > 0 {
		t.Errorf("a required NULL gave %x, %v", got, ok)
	}
}
