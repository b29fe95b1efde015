package files_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// A long file takes the short cuts that need vector instructions. Its oracle is
// the server's own reading of the sound records.
func TestALongUntidyFileLoadsAlikeOnAnyProcessor(t *testing.T) {
	const columns = "id bigint NOT NULL, small smallint, amount numeric(15,2), whole numeric(18), day date, flag boolean, name varchar(80)"
	random := rand.New(rand.NewPCG(1, 2))
	usually := func(usual string, others ...string) string {
		if random.IntN(20) > 0 {
			return usual
		}
		return others[random.IntN(len(others))]
	}
	var file, sound strings.Builder
	var rejects []string
	for id, line := 1, 1; id <= 5000; id++ {
		record := strings.Join([]string{
			fmt.Sprint(id * 1_000_003),
			usually(fmt.Sprint(random.IntN(32768)), "", "-7", " 8", `"9"`, `""`),
			usually(fmt.Sprintf("%d.%02d", random.Int64N(1e13)>>random.IntN(44), random.IntN(100)), "", "-0.50", "3", "1.005", "0.00"),
			usually(fmt.Sprint(random.Int64N(1e18)>>random.IntN(60)), "", "2.5", "10000"),
			usually(fmt.Sprintf("%d-%02d-%02d", 1850+random.IntN(400), 1+random.IntN(12), 1+random.IntN(28)), "", "2000-02-29", "9999-12-31"),
			usually("t", "", "false"),
			usually(strings.Repeat("n", random.IntN(81)), `""`, `"a,b"`, `"say ""x"""`, "\"two\n1,2,3.00,4,2001-01-01,t,x\nlines\"", strings.Repeat("é", 80)),
		}, ",")
		text := usually(record, "", "1,2", ",1,,,,,x", "1,32768,,,,,x", "1,,,,1900-02-29,,x", "1,,10000000000000.00,,,,x", "1,,,,,,"+strings.Repeat("n", 81), "1,,,,,,\xe9")
		if text == record {
			sound.WriteString(text + "\n")
		} else if text != "" {
			rejects = append(rejects, fmt.Sprintf("%d:%s", line, strings.ReplaceAll(text, "\xe9", `\351`)))
		}
		file.WriteString(text + usually("\n", "\r\n"))
		line += 1 + strings.Count(text, "\n")
	}
	for _, debug := range []string{"", "cpu.avx2=off"} {
		t.Run("GODEBUG="+debug, func(t *testing.T) {
			d := newDesk(t, columns)
			d.db.Exec("CREATE TABLE oracle (" + columns + ")")
			must(d.db.Connect().PgConn().CopyFrom(t.Context(), strings.NewReader(sound.String()), "COPY oracle FROM STDIN (FORMAT csv, FORCE_NULL (small))"))
			d.Env = append(d.Env, "GODEBUG="+debug)
			d.Write("in", file.String())
			d.reads(bulk, "", "FileName = 'in', TextDelimiter = ','")
			d.run().Exits(4)
			const differences = "(SELECT x::text FROM %s x EXCEPT ALL SELECT y::text FROM %s y)"
			d.expect("unlike the oracle's", strings.Join(d.db.Lines(fmt.Sprintf(differences+" UNION ALL "+differences, "t", "oracle", "oracle", "t")), "; "), "")
			d.rejected(strings.Join(rejects, "; "))
		})
	}
}
