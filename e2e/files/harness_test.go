// Package files_test loads files as people send them, through the built loader.
package files_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"

	"loader/internal/loadertest"
	"loader/internal/pgtest"
)

func TestMain(m *testing.M) { loadertest.Main(m) }

// desk is a folder and a database with a table t.
type desk struct {
	*loadertest.Site
	db *pgtest.Database
}

const pair = "id int, name text"

func newDesk(t *testing.T, columns string) *desk {
	t.Parallel()
	return anotherDesk(t, columns)
}

func anotherDesk(t *testing.T, columns string) *desk {
	db := pgtest.NewDatabase(t)
	db.Exec("CREATE TABLE t (" + columns + ")")
	return &desk{loadertest.NewSite(t, db), db}
}

// each runs a subtest for each case. With -short it runs one in four.
func each[C any](t *testing.T, cases map[string]C, test func(*testing.T, C)) {
	t.Parallel()
	for i, name := range slices.Sorted(maps.Keys(cases)) {
		if i%4 == 0 || !testing.Short() {
			t.Run(name, func(t *testing.T) { test(t, cases[name]) })
		}
	}
}

// Operators for a script. Small packs make many commits from little data.
const (
	bulk   = "$UPDATE ATTR (TargetTable = 't')"
	stream = "$STREAM ATTR (TargetTable = 't', Pack = 2)"
)

// from is a SELECT of the file reader, with the table's columns.
func from(attrs string) string { return "SELECT * FROM OPERATOR ($FILE_READER ATTR (" + attrs + "))" }

// script writes the job that run runs.
func (d *desk) script(apply, operator, source string) { d.scriptWith("", apply, operator, source) }

func (d *desk) scriptWith(definitions, apply, operator, source string) {
	d.Write("job.tpt", fmt.Sprintf("DEFINE JOB job (%s STEP load (APPLY %s TO OPERATOR (%s) %s;););", definitions, apply, operator, source))
}

// reads writes a job that inserts through a reader with a listed schema, or with the table's if that is "".
func (d *desk) reads(operator, schema, attrs string) {
	if schema == "" {
		d.script("$INSERT", operator, from(attrs))
		return
	}
	d.scriptWith("DEFINE SCHEMA s ("+schema+");", "$INSERT", operator, "SELECT * FROM OPERATOR ($FILE_READER(s) ATTR ("+attrs+"))")
}

func job(flags ...string) []string { return append([]string{"run", "-f", "job.tpt"}, flags...) }

func (d *desk) run(flags ...string) *loadertest.Process {
	d.T.Helper()
	return d.Run(job(flags...)...)
}

func (d *desk) load(args ...string) *loadertest.Process {
	d.T.Helper()
	return d.Run(append([]string{"load", "-t", "t"}, args...)...)
}

func (d *desk) expect(what, got, want string) {
	d.T.Helper()
	if got != want {
		d.T.Fatalf("%s:\n%.2000q\nwant\n%.2000q", what, got, want)
	}
}

// table is the rows of t in order of its first column, with "; " between them.
func (d *desk) table() string { return strings.Join(d.db.Lines("SELECT * FROM t ORDER BY 1"), "; ") }

func (d *desk) holds(rows string) {
	d.T.Helper()
	d.expect("the table holds", d.table(), rows)
}

// rejected checks the error table's lines and records, such as "3:x|y; 5:z".
func (d *desk) rejected(want string) {
	d.T.Helper()
	var got []string
	if d.db.Text("SELECT to_regclass('t_et') IS NOT NULL") == "t" {
		got = d.db.Lines("SELECT source_line || ':' || encode(raw_record, 'escape') FROM t_et ORDER BY source_file, source_line")
	}
	d.expect("the error table holds", strings.Join(got, "; "), want)
}

// awaitRows waits until a running job has made the table so.
func (d *desk) awaitRows(p *loadertest.Process, rows string) {
	d.T.Helper()
	p.Await("the table held "+rows, func() bool { return d.table() == rows })
}

// files lists a folder of the site.
func (d *desk) files(folder string) string {
	paths, err := filepath.Glob(d.Path(folder + "/[^.]*"))
	loadertest.Must(d.T, err)
	for i := range paths {
		paths[i] = filepath.Base(paths[i])
	}
	return strings.Join(paths, " ")
}

// deliver makes a file appear whole.
func (d *desk) deliver(name, content string) {
	d.Write("delivery", content)
	loadertest.Must(d.T, os.MkdirAll(filepath.Dir(d.Path(name)), 0o700))
	d.rename("delivery", name)
}

func (d *desk) rename(from, to string) { loadertest.Must(d.T, os.Rename(d.Path(from), d.Path(to))) }
func (d *desk) remove(name string)     { loadertest.Must(d.T, os.Remove(d.Path(name))) }

func (d *desk) appendTo(name, more string) {
	f, err := os.OpenFile(d.Path(name), os.O_WRONLY|os.O_APPEND, 0)
	loadertest.Must(d.T, err)
	write(d.T, f, more)
	loadertest.Must(d.T, f.Close())
}

func write(t testing.TB, w io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(w, text)
	loadertest.Must(t, err)
}

// brake holds up the insert of one id.
type brake struct {
	*desk
	release func()
}

func (d *desk) brakeAt(id int) *brake {
	d.db.Exec(fmt.Sprintf(`CREATE OR REPLACE FUNCTION brake() RETURNS trigger LANGUAGE plpgsql AS
		$$ BEGIN IF NEW.id = %d THEN PERFORM pg_advisory_xact_lock_shared(7); END IF; RETURN NEW; END $$;
		DO $$ BEGIN CREATE TRIGGER brake BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION brake();
		EXCEPTION WHEN duplicate_object THEN END $$`, id))
	conn := d.db.Connect()
	exec := func(sql string) {
		_, err := conn.Exec(d.T.Context(), sql)
		loadertest.Must(d.T, err)
	}
	exec("SELECT pg_advisory_lock(7)")
	return &brake{d, func() { exec("SELECT pg_advisory_unlock(7)") }}
}

const braked = "FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"

func (b *brake) await(p *loadertest.Process) *loadertest.Process {
	b.T.Helper()
	return p.Await("it reached the brake", func() bool { return b.db.Text("SELECT count(*) "+braked) != "0" })
}

// kill ends a job when it has reached the brake.
func (b *brake) kill(p *loadertest.Process) {
	b.T.Helper()
	b.await(p).Kill()
	b.db.Exec("SELECT pg_terminate_backend(pid) " + braked)
	b.db.WaitFor("SELECT count(*) = 0 " + braked)
	b.release()
}

// killAt runs the job, and kills it at the record with an id.
func (d *desk) killAt(id int) {
	d.T.Helper()
	d.brakeAt(id).kill(d.Start(job()...))
}

// lines returns the records first to last as a file has them, and rows as the table does.
func lines(first, last int) string {
	var text strings.Builder
	for id := first; id <= last; id++ {
		fmt.Fprintf(&text, "%d|n%d\n", id, id)
	}
	return text.String()
}

func rows(first, last int) string {
	return strings.ReplaceAll(strings.TrimSpace(lines(first, last)), "\n", "; ")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(e encoding.Encoding, text string) string { return must(e.NewEncoder().String(text)) }

// pack compresses text as a file name's extension says.
func pack(name, text string) string {
	var packed bytes.Buffer
	var w io.Writer
	var closer io.Closer
	switch filepath.Ext(name) {
	case ".gz":
		z := gzip.NewWriter(&packed)
		w, closer = z, z
	case ".zst":
		z := must(zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1)))
		w, closer = z, z
	case ".zip":
		z := zip.NewWriter(&packed)
		w, closer = must(z.Create("member.txt")), z
	default:
		return text
	}
	must(io.WriteString(w, text))
	must(0, closer.Close())
	return packed.String()
}
