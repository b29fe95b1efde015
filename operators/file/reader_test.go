package file

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"loader/internal/record"
	"loader/operators"
)

// configure takes attributes as "Name=value"; a name that is repeated makes a list.
func configure(t *testing.T, spec *operators.Spec, attrs ...string) operators.Config {
	t.Helper()
	config := operators.Config{Spec: spec, Name: "file", Values: map[string][]string{}}
	for _, attr := range attrs {
		name, value, _ := strings.Cut(attr, "=")
		if _, ok := spec.Attr(name); !ok {
			t.Fatalf("no attribute %s", name)
		}
		config.Values[name] = append(config.Values[name], value)
	}
	return config
}

func reader(t *testing.T, attrs ...string) operators.Producer {
	t.Helper()
	return must(openProducer(t.Context(), operators.Source{Config: configure(t, Specs()[0], attrs...)}))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// inFolder moves the test to a new folder with these files, given as "name=content".
func inFolder(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		check(os.MkdirAll(filepath.Dir(name), 0o700))
		check(os.WriteFile(name, []byte(content), 0o600))
	}
}

func listed(t *testing.T, p operators.Producer) (string, error) {
	t.Helper()
	inputs, err := p.List(t.Context())
	var names []string
	for _, input := range inputs {
		names = append(names, input.Name)
	}
	return strings.Join(names, " "), err
}

func content(ctx context.Context, p operators.Producer, name string) (string, error) {
	stream, err := p.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	data, err := io.ReadAll(stream)
	return string(data), err
}

func wantError(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("error is %v, want one that says %q", err, says)
	}
}

func TestAttributesAreDeclaredOnce(t *testing.T) {
	for _, spec := range Specs() {
		seen := map[string]bool{}
		for _, attr := range spec.Attrs {
			for _, name := range append([]string{attr.Name}, attr.Aliases...) {
				if seen[strings.ToLower(name)] || attr.Doc == "" {
					t.Errorf("%s: %s is declared twice or has no Doc", spec.Type, name)
				}
				seen[strings.ToLower(name)] = true
			}
		}
	}
}

func TestList(t *testing.T) {
	inFolder(t, "in/b.txt", "in/a.txt", "in/.hidden.txt", "in/sub.txt/c.txt", "in/done/d.txt", "in/bad.txt", "in/.x"+unfinishedSuffix,
		"odd[1]/x[1].txt", "odd[1]/x1.txt", "in/list=\uFEFFb.txt\r\n\r\na.txt\r\n")
	check(os.Chtimes("in/b.txt", time.Time{}, time.Unix(1, 0)))
	for _, e := range [][]string{
		{"in/a.txt in/b.txt", "FileName=*.txt", "DirectoryPath=in/", "RecordErrorFileName=./in/bad.txt"},
		{"in/sub.txt/c.txt", "FileName=in/*/*", "ArchiveDirectoryPath=in/done"},
		{"in/.hidden.txt", "FileName=in/.*"},
		{"in/b.txt in/a.txt", "FileName=in/b.txt", "FileName=in/?.txt"},
		{"in/b.txt in/a.txt", "FileName=in/?.txt", "VigilSortField=Time"},
		{"in/b.txt in/a.txt", "FileName=list", "DirectoryPath=in", "FileList=Yes"},
		{"odd[1]/x[1].txt", "FileName=odd[1]/x[1].txt"},
		{"odd[1]/x1.txt odd[1]/x[1].txt", "FileName=*", "DirectoryPath=odd[1]"},
		{"-", "FileName=-", "DirectoryPath=in"},
		{"", "FileName=nowhere/*.txt"},
		{"", "FileName=nothing.txt"},
	} {
		if got, err := listed(t, reader(t, e[1:]...)); got != e[0] || err != nil {
			t.Errorf("%q lists %q (%v), want %q", e[1:], got, err, e[0])
		}
	}
	for _, e := range [][]string{
		{"no file matches in/c.txt", "FileName=in/a.txt", "FileName=in/c.txt"},
		{"no file matches in/d.txt", "FileName=in/a.txt", "FileName=in/d.txt", "ArchiveDirectoryPath=in/done"},
		{"is a folder", "FileName=in"},
		{"name another", "FileName=in/*", "ArchiveDirectoryPath=./in"},
	} {
		_, err := listed(t, reader(t, e[1:]...))
		wantError(t, err, e[0])
	}
	config := configure(t, Specs()[0], "FileName=in/d.txt", "FileName=in/a.txt", "ArchiveDirectoryPath=in/done")
	if got, err := listed(t, must(openProducer(t.Context(), operators.Source{Config: config, Resuming: true}))); got != "in/a.txt" {
		t.Errorf("a resumed run lists %q (%v)", got, err)
	}
}

func TestPlainFileSeeksAndIsStamped(t *testing.T) {
	inFolder(t, "a=12345")
	p := reader(t, "FileName=a")
	before := must(p.List(t.Context()))[0]
	stream := must(p.Open(t.Context(), "a"))
	defer stream.Close()
	must(stream.(io.Seeker).Seek(3, io.SeekStart))
	if rest := must(io.ReadAll(stream)); string(rest) != "45" || stream.Stored() != 5 || stream.Input() != before {
		t.Errorf("read %q to %d of %+v, listed as %+v", rest, stream.Stored(), stream.Input(), before)
	}
	time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
	check(os.WriteFile("a", []byte("54321"), 0o600))
	check(os.Chtimes("a", time.Time{}, before.Modified))
	if must(p.List(t.Context()))[0].Stamp == before.Stamp {
		t.Error("other content of the same size and time has the same Stamp")
	}
}

func gzipOf(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, text))
	check(w.Close())
	return packed.String()
}

func zipOf(text string, names ...string) string {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, name := range names {
		must(io.WriteString(must(w.Create(name)), text))
	}
	check(w.Close())
	return packed.String()
}

// zipBy stores data that is packed already.
func zipBy(method uint16, packed, text string) string {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	header := &zip.FileHeader{Name: "a", Method: method, CRC32: crc32.ChecksumIEEE([]byte(text)), CompressedSize64: uint64(len(packed)), UncompressedSize64: uint64(len(text))}
	must(io.WriteString(must(w.CreateRaw(header)), packed))
	check(w.Close())
	return archive.String()
}

var someText = strings.Repeat("1|some text\n", 20)

// These hold someText. The libraries only read.
const (
	bzip2OfText = "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x9a\x50\x9d\xae\x00\x00\x1d\xd9\x80\x00\x10\x40\x00\x20\x00\x02\x02\x8c\x44\x20\x00\x50" +
		"\x80\x18\x05\x2a\x83\x4c\xd4\xd9\x3d\x27\x64\xd1\x3c\x27\xc4\xd9\x30\x98\x4e\x13\x84\xc2\x7e\x2e\xe4\x8a\x70\xa1\x21\x34\xa1\x3b" +
		"\x5c"
	xzOfText = "\xfd\x37\x7a\x58\x5a\x00\x00\x04\xe6\xd6\xb4\x46\x02\x00\x21\x01\x0c\x00\x00\x00\x8f\x98\x41\x9c\xe0\x00\xef\x00\x13\x5d\x00\x18" +
		"\x9f\x0a\x67\x11\x56\x0b\x11\xe0\x85\x5f\x02\x4e\xa9\x04\x13\xb8\x80\x00\x00\x00\xed\xbb\x70\xc3\xb8\xa3\x4c\xa9\x00\x01\x2f\xf0" +
		"\x01\x00\x00\x00\x06\x54\x27\xc5\xb1\xc4\x67\xfb\x02\x00\x00\x00\x00\x04\x59\x5a"
)

func TestSoundArchivesAreReadOrNamed(t *testing.T) {
	// A frame with one raw block, and a window of 2^(10+n) bytes.
	zstdWith := func(n byte) string {
		return "\x28\xb5\x2f\xfd\x00" + string([]byte{n << 3}) + "\x81\x07\x00" + someText
	}
	padding := strings.Repeat("\x00", 5000)
	for name, e := range map[string]struct{ packed, says string }{
		"padded.gz":     {packed: gzipOf(someText[:7]) + padding + gzipOf(someText[7:]) + padding},
		"long.zst":      {packed: zstdWith(18)},
		"bzip2.zip":     {packed: zipBy(zipBzip2, bzip2OfText, someText)},
		"unnamed bzip2": {packed: bzip2OfText},
		"unnamed xz":    {packed: xzOfText + padding},
		"longer.zst":    {zstdWith(22), "window of more than 2 GiB"},
		"64.zip":        {zipBy(9, "x", someText), "Deflate64"},
	} {
		inFolder(t, name+"="+e.packed)
		got, err := content(t.Context(), reader(t, "FileName="+name), name)
		if e.says == "" && (got != someText || err != nil) || e.says != "" && (err == nil || !strings.Contains(err.Error(), e.says) || strings.Contains(err.Error(), "damaged")) {
			t.Errorf("%s reads as %q (%v), want %q", name, got, err, e.says)
		}
	}
	inFolder(t, "more.gz="+gzipOf(someText)+padding+"2|text that was added\n")
	_, err := content(t.Context(), reader(t, "FileName=more.gz"), "more.gz")
	wantError(t, err, "damaged")
}

func TestPackedFiles(t *testing.T) {
	text := someText
	for name, packed := range map[string]string{
		"a.GZ":    gzipOf(text),
		"a.zst":   string(must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil)),
		"a.zip":   zipOf(text, "in/a.txt", "__MACOSX/._a.txt"),
		"a.bz2":   bzip2OfText,
		"a.xz":    xzOfText,
		"unnamed": gzipOf(text),
	} {
		inFolder(t, name+"="+packed)
		p := reader(t, "FileName="+name)
		if got, err := content(t.Context(), p, name); got != text || err != nil {
			t.Errorf("%s reads as %q (%v)", name, got, err)
		}
		for n := range len(packed) {
			if name == "unnamed" && n < signatureBytes {
				continue
			}
			check(os.WriteFile(name, []byte(packed[:n]), 0o600))
			if _, err := content(t.Context(), p, name); err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%s cut off after %d bytes: %v", name, n, err)
			}
			damaged := []byte(packed)
			damaged[n] ^= 0x10
			check(os.WriteFile(name, damaged, 0o600))
			if got, err := content(t.Context(), p, name); err == nil && got != text {
				t.Errorf("%s damaged at byte %d reads as %q", name, n, got)
			}
		}
	}
	inFolder(t, "two.zip="+zipOf(text, "a", "b"), "book.xlsx="+zipOf(text, "[Content_Types].xml", "b"), "wide.gz="+gzipOf("\xff\xfea\x00")+gzipOf("b\x00"))
	p := reader(t, "FileName=*")
	_, err := content(t.Context(), p, "two.zip")
	wantError(t, err, "holds 2 files")
	_, err = content(t.Context(), p, "book.xlsx")
	wantError(t, err, "save the sheet as CSV")
	if got, err := content(t.Context(), p, "wide.gz"); got != "\uFEFFab" {
		t.Errorf("UTF-16 in two members reads as %q (%v)", got, err)
	}
}

func TestBinaryFilesAreNotSniffed(t *testing.T) {
	inFolder(t, "a=\xff\xfeab", "b=\x1f\x8b\x08\x00", "empty")
	for _, name := range []string{"a", "b", "empty"} {
		if got, err := content(t.Context(), reader(t, "FileName=*", "Format=Binary"), name); got != string(must(os.ReadFile(name))) || err != nil {
			t.Errorf("%s reads as %q (%v)", name, got, err)
		}
	}
}

func TestPipes(t *testing.T) {
	inFolder(t)
	check(syscall.Mkfifo("pipe", 0o600))
	p := reader(t, "FileName=pipe")
	if inputs := must(p.List(t.Context())); len(inputs) != 1 || inputs[0].Stamp != "" {
		t.Fatalf("listed %+v", inputs)
	}
	go func() { check(os.WriteFile("pipe", []byte(gzipOf("1|x\n")), 0)) }()
	if got, err := content(t.Context(), p, "pipe"); got != "1|x\n" || err != nil {
		t.Errorf("read %q (%v)", got, err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	check(syscall.Mkfifo("unwritten", 0o600))
	if _, err := content(ctx, p, must(filepath.Abs("unwritten"))); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("waiting for a writer ends in %v", err)
	}

	r, w, err := os.Pipe()
	check(err)
	defer func(was *os.File) { os.Stdin = was }(os.Stdin)
	os.Stdin = r
	defer w.Close()
	stream := must(p.Open(t.Context(), standardInput))
	must(w.WriteString("1\n"))
	must(io.ReadFull(stream, make([]byte, 2)))
	time.AfterFunc(20*time.Millisecond, func() { check(stream.Close()) })
	if _, err := stream.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("a read that Close interrupts ends in %v", err)
	}
}

// firstRecord reads a file's first record with the reader's own settings.
func firstRecord(t *testing.T, columns []operators.Column, data string, attrs ...string) (rec record.Record, layout record.Layout) {
	t.Helper()
	layout, head, err := must(reader(t, attrs...).Format(columns)).Begin([]byte(data), true, true)
	check(err)
	layout.Decoder([]byte(data[head.Bytes:]), 0).Next(&rec)
	return rec, layout
}

var twoColumns = []operators.Column{{Name: "a"}, {Name: "b"}}

func TestAttributesReachTheFormat(t *testing.T) {
	for _, e := range [][]string{
		{"1\tx", "TextDelimiter=tab"},
		{"1\x1fx", "TextDelimiterHex=1F"},
		{"1\xa7x", "TextDelimiterHex=A7", "CharacterSet=latin1"},
		{"h\n'1'|'x'", "SkipRows=1", "QuotedData=Yes", "OpenQuoteMark='"},
		{"*1|x*|y", "TrimColumns=Both", "TrimChar=*", "AcceptExcessColumns=YesWithoutLog"},
		{"1|x", "NullValue=x", "ColumnNullValues=b=-"},
		{`{"b":"x","a":1}`, "Format=JSONL"},
	} {
		if rec, _ := firstRecord(t, twoColumns, e[0], e[1:]...); rec.Fault != nil || string(bytes.Join(rec.Fields, []byte(" "))) != "1 x" {
			t.Errorf("%q reads as %q (%v)", e, rec.Fields, rec.Fault)
		}
	}
	_, layout := firstRecord(t, twoColumns, "", "DateFormat=DD/MM/YYYY", "DecimalMark=,", "TimeZone=Asia/Tokyo")
	if got := layout.Columns()[1].Spelling; got != (record.Spelling{DateFormat: "DD/MM/YYYY", DecimalMark: ',', TimeZone: "Asia/Tokyo"}) {
		t.Errorf("spelling is %+v", got)
	}
}

func TestPolicy(t *testing.T) {
	if policy := reader(t, "FileName=a").Policy(); policy.Vigil != nil || policy.Archive != nil || policy.ExpectedRows != -1 || policy.MaxRecordBytes != 64<<20 {
		t.Errorf("the default policy is %+v", policy)
	}
	policy := reader(t, "FileName=*", "RowCount=0", "VigilElapsedTime=2", "VigilWaitTime=200ms", "VigilStartTime=20260102 03:04:05").Policy()
	want := operators.Vigil{
		Start: time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local), Elapsed: 2 * time.Minute, Wait: 200 * time.Millisecond, Settle: 2 * time.Second, MaxFiles: 2000,
	}
	if *policy.Vigil != want || policy.ExpectedRows != 0 || !policy.Sorted {
		t.Errorf("the policy is %+v, with %+v", policy, policy.Vigil)
	}
}

func TestCheck(t *testing.T) {
	for spec, examples := range [][][]string{
		{
			{"no character set", "CharacterSet=klingon"},
			{"hexadecimal", "TextDelimiterHex=7"},
			{"no time zone", "TimeZone=Mars"},
			{"DateFormat", "DateFormat=QQQ"},
			{"yyyymmdd", "VigilStopTime=noon"},
			{"no width", "Format=Text"},
			{"no column", "ColumnNullValues=c=x"},
			{"standard input", "FileName=-", "ArchiveDirectoryPath=done"},
		},
		{{"standard output", "FileName=-"}, {".gz or .zst", "FileName=a.zip"}, {"no width", "FileName=a", "Format=Text"}},
	} {
		for _, e := range examples {
			findings := Specs()[spec].Check(operators.Use{Config: configure(t, Specs()[spec], e[1:]...), Columns: twoColumns})
			if !slices.ContainsFunc(findings, func(f operators.Finding) bool { return strings.Contains(f.Message, e[0]) }) {
				t.Errorf("%q: found %+v", e, findings)
			}
		}
	}
}

func TestDeferredFilesStayInTheirFolder(t *testing.T) {
	inFolder(t, "job/in/doc.json={}", "job/big.json=[1,2,3,4,5,6,7,8,9]", "other/doc.json=[]")
	other := must(filepath.Abs("other"))
	check(os.Symlink(other, "job/in/link"))
	t.Chdir("job")
	columns := []operators.Column{{Name: "doc", Type: record.Type{Name: "JSON", Deferred: true}}}
	for _, e := range [][]string{
		{"doc.json", "{}"},
		{must(filepath.Abs("in/doc.json")), "{}"},
		{other + "/doc.json", "[]", "DeferredDirectoryPath=../other"},
		{other + "/doc.json", "DeferredDirectoryPath"},
		{"../../other/doc.json", "DeferredDirectoryPath"},
		{"link/doc.json", "escapes"},
		{"big.json", "MaxRecordBytes", "MaxRecordBytes=12"},
	} {
		rec, _ := firstRecord(t, columns, e[0], append(e[2:], "FileName=in/list.txt")...)
		if rec.Fault == nil && string(rec.Fields[0]) != e[1] || rec.Fault != nil && !strings.Contains(rec.Fault.Message, e[1]) {
			t.Errorf("%q reads as %q (%v)", e, rec.Fields, rec.Fault)
		}
	}
}

// tree lists the files below the working directory as "name=content".
func tree() string {
	var files []string
	check(filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path+"="+string(must(os.ReadFile(path))))
		}
		return err
	}))
	return strings.Join(files, " ")
}

func TestArchive(t *testing.T) {
	inFolder(t, "done/a.csv.gz=old", "done/a.1.csv.gz=older", "in/a.csv.gz=new", "in/sub/a.csv.gz=newer", "in/b=copied", "done/b=copied", "kept=linked")
	check(os.Symlink("../kept", "in/link"))
	a, taken := archive{"done"}, map[string]bool{}
	moves := []operators.Move{{Name: "in/b", Place: "done/b"}}
	for _, name := range []string{"in/a.csv.gz", "in/sub/a.csv.gz", "in/link"} {
		place := must(a.Place(name, taken))
		taken[place], moves = true, append(moves, operators.Move{Name: name, Place: place})
	}
	for range 2 {
		check(a.Move(moves))
		const want = "done/a.1.csv.gz=older done/a.2.csv.gz=new done/a.3.csv.gz=newer done/a.csv.gz=old done/b=copied done/link=linked kept=linked"
		if got := tree(); got != want {
			t.Fatalf("the files are %s", got)
		}
	}
	if err := a.Move([]operators.Move{{Name: "kept", Place: "done/b"}}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("moving onto another file: %v", err)
	}
	if _, err := a.Stat("in/b"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Stat of a moved file: %v", err)
	}
}

func TestArchiveOnAnotherFileSystem(t *testing.T) {
	inFolder(t, "a=data")
	elsewhere, err := os.MkdirTemp("/dev/shm", "archive") //nolint:usetesting // it must be on another file system
	if err != nil {
		t.Skip("no second file system:", err)
	}
	defer os.RemoveAll(elsewhere)
	a := archive{filepath.Join(elsewhere, "new", "folder")}
	before, place := must(a.Stat("a")), must(a.Place("a", nil))
	check(a.Move([]operators.Move{{Name: "a", Place: place}}))
	if after := must(a.Stat(place)); tree() != "" || string(must(os.ReadFile(place))) != "data" || !after.Modified.Equal(before.Modified) {
		t.Errorf("%+v became %+v, leaving %q", before, after, tree())
	}
}

func TestAPatternsMatchesAreInOrderOfTheirWholeNames(t *testing.T) {
	inFolder(t, "a/x", "a-1/x", "z")
	if got, err := listed(t, reader(t, "FileName=*/x", "FileName=z")); got != "a-1/x a/x z" || err != nil {
		t.Errorf("the inputs are %q, %v", got, err)
	}
}
