package main

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"loader/internal/launch"
	"loader/operators/postgres"
)

// load is a job that the command line alone describes.
type load struct {
	files, reader, dateFormats, nulls                    []string
	table, format                                        string
	upsert                                               bool
	logon                                                postgres.Logon
	delimiter, charset, decimalMark, zone                string
	errorLimit, sessions, rows, skipRows, maxRecordBytes count
}

func loadCommand(app *launch.App) *cobra.Command {
	var (
		job                 load
		flags               launch.RunFlags
		printScript, asJSON bool
	)
	command := &cobra.Command{
		Use:   "load FILE... -t TABLE",
		Short: "Load CSV or JSON files into a table, with no script",
		Long: `Load files into an existing table. Each is a CSV with a header, or JSON if its name
ends in .json, .jsonl or .ndjson, and may be compressed. A FILE of - is standard input.

Names in the file are matched to the table's columns, and the separator is found
from the header. If the load fails or is stopped, the same command resumes it.`,
		Example: `  loader load orders.csv -t orders
  loader load in/*.csv.gz -t sales.orders --upsert --date-format DD/MM/YYYY --decimal-mark ,
  produce-events | loader load - -t events --format jsonl`,
		RunE: func(cmd *cobra.Command, files []string) error {
			job.files = files
			if err := job.settle(); err != nil {
				return err
			}
			if printScript {
				job.logon.TdpId = app.Out.Mask(job.logon.TdpId)
				if strings.Contains(job.logon.Database, "://") { // as psql takes it
					job.logon.Database = app.Out.Mask(job.logon.Database)
				}
				app.Out.PrintMasked(job.script(flags.Job))
				return nil
			}
			source := launch.Source{Path: "(--print-script)", Text: job.script(flags.Job), Reword: blameFlag}
			return app.Run(cmd.Context(), app.Job(source), flags, loadFront{newFront(app, flags, asJSON), job.upsert})
		},
	}
	command.Flags().SortFlags = false
	job.addFlags(command)
	command.Flags().BoolVar(&printScript, "print-script", false, "print the equivalent job script, and load nothing")
	flags.AddJobFlag(command, "load_TABLE")
	flags.Add(command, app)
	addSummaryFlag(command, &asJSON)
	return command
}

func (l *load) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&l.table, "table", "t", "", "the `TABLE` to load, as SQL would name it")
	_ = command.MarkFlagRequired("table") // the flag exists
	flags.BoolVar(&l.upsert, "upsert", false, "update the rows whose primary key exists, and insert the others")
	addLogonFlags(command, &l.logon)
	flags.StringVar(&l.format, "format", "", "the files' `FORMAT`, csv, json, jsonl or copy (default: by their names)")
	flags.StringVar(&l.delimiter, "delimiter", "", "the `TEXT` between fields, or TAB (default: found from the header)")
	flags.StringVar(&l.charset, "charset", "", "the files' `CHARSET`, such as LATIN1 (default UTF-8, or as a byte order mark says)")
	flags.StringArrayVar(&l.dateFormats, "date-format", nil, "a `FORMAT` of dates, such as DD/MM/YYYY, epoch, epoch-ms or excel; may be repeated")
	flags.StringVar(&l.decimalMark, "decimal-mark", "", "the decimal `MARK`: . or ,")
	flags.StringArrayVar(&l.nulls, "null", nil, "`TEXT` that means NULL, as an empty field does; may be repeated")
	flags.StringVar(&l.zone, "time-zone", "", "the `ZONE` of timestamps that have none, such as Europe/Paris")
	flags.StringArrayVar(&l.reader, "reader", nil, "set any attribute of $FILE_READER, as `NAME=VALUE`, such as TrimColumns=Both")
	flags.Var(&l.skipRows, "skip-rows", "pass over this many rows at the start of each file")
	flags.Var(&l.maxRecordBytes, "max-record-bytes", "the longest record (default 67108864)")
	flags.Var(&l.rows, "row-count", "fail unless the files hold exactly this many records")
	flags.Var(&l.errorLimit, "error-limit", "stop at this many rejects")
	flags.Var(&l.sessions, "sessions", "load over this many connections (default: by the cores)")
}

// count is a flag for a number of 0 or more. It is "" when unset.
type count string

func (c *count) Set(text string) error {
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return launch.Usage("give a whole number")
	}
	*c = count(strconv.FormatUint(n, 10))
	return nil
}

func (c *count) String() string { return string(*c) }
func (*count) Type() string     { return "N" }

const (
	formatCSV       = "CSV"
	formatJSON      = "JSON"
	formatJSONLines = "JSONL"
	formatCopy      = "COPY"
)

var jsonName = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson)(\.(gz|gzip|zst|zstd|zip|bz2|xz))?$`)

// settle checks the arguments and works out the format.
func (l *load) settle() error {
	switch {
	case len(l.files) == 0 || slices.Contains(l.files, ""):
		return launch.Usage("name the files to load, or - for standard input")
	case strings.TrimSpace(l.table) == "":
		return launch.Usage("-t needs a table's name")
	case l.errorLimit == "0":
		return launch.Usage("--error-limit 1 stops at the first reject; for no limit, leave the flag out")
	}
	for _, pair := range l.reader {
		if err := checkReaderPair(pair); err != nil {
			return err
		}
	}
	if l.format = strings.ToUpper(l.format); slices.Contains([]string{formatCSV, formatJSON, formatJSONLines, formatCopy}, l.format) {
		return nil
	} else if l.format != "" {
		return launch.Usage("--format is csv, json, jsonl or copy; other formats need a script, which --print-script can start")
	}
	l.format = formatOf(l.files[0])
	for _, file := range l.files {
		if formatOf(file) != l.format {
			return launch.Usage("%s and %s seem to differ in format; load them apart, or give --format", l.files[0], file)
		}
	}
	return nil
}

// formatOf has one name for all JSON, which the reader tells apart by itself.
func formatOf(file string) string {
	if jsonName.MatchString(file) {
		return formatJSONLines
	}
	return formatCSV
}

func (l *load) script(job string) string {
	var target, source attributes
	target.text("TargetTable", l.table)
	target.text("TdpId", l.logon.TdpId)
	target.text("Database", l.logon.Database)
	target.text("WorkingDatabase", l.logon.WorkingDatabase)
	target.text("UserName", l.logon.UserName)
	target.text("DeferIndexes", "Yes")
	target.set("ErrorLimit", string(l.errorLimit))
	target.set("MaxSessions", string(l.sessions))

	source.set("FileName", fileNames(l.files))
	source.text("Format", l.format)
	switch {
	case l.delimiter == "\t" || l.delimiter == `\t`:
		source.text("TextDelimiter", "TAB")
	case strings.ContainsFunc(l.delimiter, unicode.IsControl): // so that the printed script has it too
		source.text("TextDelimiterHex", hex.EncodeToString([]byte(l.delimiter)))
	default:
		source.text("TextDelimiter", l.delimiter)
	}
	source.text("CharacterSet", l.charset)
	source.list("DateFormat", l.dateFormats)
	source.text("DecimalMark", l.decimalMark)
	source.list("NullValue", l.nulls)
	source.text("TimeZone", l.zone)
	if source.set("SkipRows", string(l.skipRows)); l.skipRows != "" {
		source.text("SkipRowsEveryFile", "Yes")
	}
	source.set("MaxRecordBytes", string(l.maxRecordBytes))
	source.set("RowCount", string(l.rows))
	for _, pair := range l.reader {
		name, value, _ := strings.Cut(pair, "=")
		source.text(name, value)
	}

	statement := "$INSERT"
	if l.upsert {
		statement = "$UPSERT"
	}
	job = cmp.Or(job, launch.TableJob("load", l.logon.WorkingDatabase, l.table))
	return fmt.Sprintf(loadScript, launch.Literal(job), statement, target, source)
}

const loadScript = `DEFINE JOB %s
(
  STEP load
  (
    APPLY %s
    TO OPERATOR ($UPDATE ATTR (%s))
    SELECT * FROM OPERATOR ($FILE_READER ATTR (%s));
  );
);
`

func fileNames(files []string) string {
	files = slices.Clone(files)
	for i, file := range files {
		if strings.HasPrefix(strings.TrimSpace(file), "$") {
			files[i] = "./" + file // a file called $env(X) is no reference to a secret
		}
	}
	return oneOrArray(files, ",\n        ")
}

func oneOrArray(values []string, between string) string {
	literals := make([]string, len(values))
	for i, value := range values {
		literals[i] = launch.Literal(value)
	}
	if len(literals) == 1 {
		return literals[0]
	}
	return "[" + strings.Join(literals, between) + "]"
}

// attributes are the assignments of an ATTR. Empty values are left out, and a later one replaces an earlier.
type attributes []string

func (a *attributes) set(name, expression string) {
	if expression == "" {
		return
	}
	start := "\n      " + name + " = "
	*a = slices.DeleteFunc(*a, func(earlier string) bool { return strings.HasPrefix(strings.ToLower(earlier), strings.ToLower(start)) })
	*a = append(*a, start+expression)
}

func (a *attributes) text(name, value string) {
	if value != "" {
		a.set(name, launch.Literal(value))
	}
}

func (a *attributes) list(name string, values []string) {
	if len(values) > 0 {
		a.set(name, oneOrArray(values, ", "))
	}
}

func (a attributes) String() string { return strings.Join(a, ",") }
