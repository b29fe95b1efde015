// Package file holds the DataConnector operators, which read and write files.
package file

import (
	"slices"

	"loader/internal/record"
	"loader/operators"
)

// Specs declares the file reader and the file writer.
func Specs() []*operators.Spec {
	return []*operators.Spec{
		{
			Type:         "DATACONNECTOR PRODUCER",
			Templates:    []string{"FILE_READER", "DATACONNECTOR_PRODUCER"},
			Prefixes:     []string{"FileReader", "DCP", "Source"},
			Doc:          "Reads files, pipes and standard input, plain or compressed.",
			Attrs:        slices.Concat(inputAttrs, readerFormatAttrs(), readingAttrs, feedAttrs, teradataAttrs),
			Check:        checkReader,
			OpenProducer: openProducer,
		},
		{
			Type:         "DATACONNECTOR CONSUMER",
			Templates:    []string{"FILE_WRITER", "DATACONNECTOR_CONSUMER"},
			Prefixes:     []string{"FileWriter", "DCC", "Target"},
			Doc:          "Writes a file, plain or compressed. It appears under its name only once it is whole.",
			Attrs:        slices.Concat(outputAttrs, formatAttrs, teradataAttrs),
			Check:        checkWriter,
			OpenConsumer: openWriter,
			Rewrites:     true,
		},
	}
}

const (
	yes = "Yes"
	no  = "No"
)

var inputAttrs = []operators.Attr{
	{Name: "FileName", Kind: operators.List, Class: operators.Naming, Required: true, Path: true,
		Doc: "A file, a pattern with *, ? or [], or - for standard input. Several apply in the order given."},
	{Name: "DirectoryPath", Class: operators.Naming, Path: true, Doc: "The folder that a relative FileName is in."},
	{Name: "FileList", Kind: operators.Bool, Class: operators.Naming, Default: no, Doc: "FileName is a file that lists the inputs, one a line."},
	{Name: "OpenMode", Kind: operators.Choice, Choices: []string{"Read"}, Default: "Read", Doc: "The reader only reads."},
}

// formatAttrs mean the same to the reader and the writer.
var formatAttrs = []operators.Attr{
	{Name: "Format", Kind: operators.Choice, Class: operators.Rule, Default: string(record.Delimited), Doc: "How records are laid out.",
		Choices: []string{
			string(record.Delimited), string(record.CSV), string(record.Text), string(record.JSONLines), "JSON Lines", "JSONL", "JSON",
			string(record.Binary), string(record.Binary4), string(record.Formatted), string(record.Formatted4), string(record.Unformatted),
		}},
	{Name: "CharacterSet", Class: operators.Rule, Doc: "The file's encoding; UTF-8 if unset. A byte order mark overrides it."},
	{Name: "TextDelimiter", Class: operators.Rule,
		Doc: "What separates fields: one or more characters, or TAB. If unset it is | for Delimited; CSV finds it from the header and writes a comma."},
	{Name: "TextDelimiterHex", Class: operators.Rule, Doc: "TextDelimiter as hexadecimal bytes, such as 1F."},
	{Name: "EscapeTextDelimiter", Class: operators.Rule, Doc: "Makes a delimiter that follows it data."},
	{Name: "QuotedData", Kind: operators.Choice, Class: operators.Rule, Choices: []string{no, yes, "Optional"},
		Doc: "Whether fields are quoted. If unset it is Optional for CSV and for comma, semicolon and tab, and otherwise No."},
	{Name: "OpenQuoteMark", Class: operators.Rule, Default: `"`, Doc: "Opens a quoted field."},
	{Name: "CloseQuoteMark", Class: operators.Rule, Doc: "Closes a quoted field; doubled, it is data. If unset it is OpenQuoteMark."},
	{Name: "EscapeQuoteDelimiter", Class: operators.Rule, Doc: "In a quoted field, makes a quote mark or itself data."},
	{Name: "NullColumns", Kind: operators.Bool, Class: operators.Rule, Default: yes, Doc: "An empty unquoted field is NULL. With No it is the empty string."},
	{Name: "NullValue", Class: operators.Rule, Doc: `Unquoted text that means NULL, such as \N.`},
	{Name: "ColumnNullValues", Kind: operators.List, Class: operators.Rule,
		Doc: "Replaces NullValue for single columns, as ['price=n/a', 'country=']. Nothing after = means no such text."},
	{Name: "IndicatorMode", Kind: operators.Bool, Class: operators.Rule, Default: no, Doc: "Records of the binary formats begin with a NULL bit for each column."},
	{Name: "DateForm", Kind: operators.Choice, Class: operators.Rule, Choices: []string{"integerDate", "ansiDate"}, Default: "integerDate",
		Doc: "How the binary formats hold dates when the schema is inferred."},
	{Name: "MaxRecordBytes", Kind: operators.Int, Default: "67108864", Min: 1, Max: 1 << 30, Doc: "The longest record, with the files of its deferred columns."},
}

// readerFormatAttrs are formatAttrs with what only the reader takes.
func readerFormatAttrs() []operators.Attr {
	attrs := slices.Clone(formatAttrs)
	for i := range attrs {
		switch attr := &attrs[i]; attr.Name {
		case "Format":
			attr.Choices = append(slices.Clone(attr.Choices), string(record.Copy))
		case "NullValue":
			attr.Kind = operators.List
			attr.Doc = `Text that means NULL, or several, as ['NA', '\N']. Quoted, it stays text in a text column. If unset, an unquoted \N is rejected.`
		}
	}
	return attrs
}

// always is the choice of AcceptTrailingDelimiter that asks for no rule.
const always = "Always"

var readingAttrs = []operators.Attr{
	{Name: "SkipRows", Kind: operators.Int, Class: operators.Rule, Default: "0", Max: 1 << 24, Doc: "Rows to pass over at the start, blank ones included."},
	{Name: "SkipRowsEveryFile", Kind: operators.Bool, Class: operators.Rule, Default: no, Doc: "SkipRows applies to every file, not only the first."},
	{Name: "AcceptExcessColumns", Kind: operators.Choice, Class: operators.Leniency, Choices: []string{no, yes, "YesWithoutLog"}, Default: no,
		Doc: "Drop surplus fields, and those whose name in a header or a JSON object is no column's. Yes also copies the record to RecordErrorFileName."},
	{Name: "AcceptMissingColumns", Kind: operators.Choice, Class: operators.Leniency, Choices: []string{no, yes, "YesWithoutLog"}, Default: no,
		Doc: "Fill a short record with empty fields."},
	{Name: "AcceptTrailingDelimiter", Kind: operators.Choice, Class: operators.Rule, Choices: []string{yes, no, always}, Default: yes,
		Doc: "Ignore the empty fields that a file's rows end in as a rule. Always ignores any, in any row."},
	{Name: "TruncateColumnData", Aliases: []string{"TruncateColumns"}, Kind: operators.Choice, Class: operators.Leniency,
		Choices: []string{no, yes, "YesWithoutLog"}, Default: no, Doc: "Cut a field to its length in the schema, instead of rejecting the record."},
	{Name: "TrimColumns", Kind: operators.Choice, Class: operators.Rule, Choices: []string{"None", "Leading", "Trailing", "Both"}, Default: "None",
		Doc: "Which ends of an unquoted field lose their TrimChar."},
	{Name: "TrimChar", Class: operators.Rule, Doc: "The character that TrimColumns removes; a space if unset."},
	{Name: "DateFormat", Kind: operators.List, Class: operators.Rule,
		Doc: "How dates are written, such as DD/MM/YYYY, epoch, epoch-ms, epoch-us or excel, or several ways. If unset, only unambiguous spellings load."},
	{Name: "BinaryFormat", Kind: operators.Choice, Class: operators.Rule,
		Choices: []string{string(record.BinaryHex), string(record.BinaryBase64), string(record.BinaryRaw), string(record.BinaryEscape)},
		Doc:     `How text spells the bytes of a bytea or blob. If unset, only hexadecimal digits after \x or 0x load.`},
	{Name: "DecimalMark", Kind: operators.Choice, Class: operators.Rule, Choices: []string{".", ","}, Doc: "The decimal mark. If unset, 1,5 and 1,500 are rejected, as is 1.500 beside decimal commas or in a CSV that is found to be separated by semicolons."},
	{Name: "TimeZone", Class: operators.Rule, Doc: "The zone of timestamps that are written without one, such as Europe/Paris."},
	{Name: "RowCount", Aliases: []string{"ExpectedRows", "ExpectedRowCount"}, Kind: operators.Int,
		Doc: "The number of records in all inputs together. Any other number fails the step."},
	{Name: "TrailerCountField", Kind: operators.Int, Class: operators.Rule, Min: 1, Max: 1 << 14,
		Doc: "Each file ends in a trailer whose field with this number, from 1, counts the file's records."},
	{Name: "TrailerPrefix", Class: operators.Rule, Doc: "The text that a trailer must begin with."},
	{Name: "DeferredDirectoryPath", Class: operators.Rule, Path: true,
		Doc: "The folder that holds the files of DEFERRED BY NAME columns. If unset, it is the input's folder or the working directory."},
	{Name: "RecordErrorFileName", Aliases: []string{"RowErrFileName"}, Class: operators.Rule, Path: true, Doc: "A file that gets a copy of each malformed record."},
	{Name: "ErrorLimit", Kind: operators.Int, Doc: "Stop at this many rejected records."},
}

var feedAttrs = []operators.Attr{
	{Name: "ArchiveDirectoryPath", Path: true, Doc: "The folder that a file moves to once its last record is committed."},
	{Name: "AcceptLateFiles", Kind: operators.Bool, Default: no, Doc: "Apply a file that sorts before one already applied, even if it overwrites newer data."},
	{Name: "VigilStartTime", Doc: "When an active scan begins, as yyyymmdd hh:mm:ss in local time."},
	{Name: "VigilStopTime", Doc: "When an active scan ends, as yyyymmdd hh:mm:ss in local time."},
	{Name: "VigilElapsedTime", Doc: "How long an active scan lasts: minutes, or a duration such as 90s."},
	{Name: "VigilWaitTime", Doc: "The time between scans: seconds, or a duration such as 200ms; 1 second if unset. Set alone, it scans until the job is stopped."},
	{Name: "VigilSettleTime", Default: "2", Doc: "How long a file must stay unchanged before an active scan takes it: seconds, or a duration."},
	{Name: "VigilMaxFiles", Kind: operators.Int, Default: "2000", Min: 1, Doc: "The most files that one scan takes."},
	{Name: "VigilSortField", Kind: operators.Choice, Choices: []string{"Name", "Time", "None"}, Default: "Name",
		Doc: "Whether the files of a pattern apply in order of name or of modification time. None is Name."},
}

var teradataAttrs = slices.Concat(
	declare(operators.Unsupported, "Access modules are not supported; have a program write the data to a file or a named pipe.",
		"AccessModuleName", "AccessModuleInitStr"),
	declare(operators.Unsupported, "Hadoop is not supported; copy the data to a file or a named pipe.",
		"HadoopHost", "HadoopJobType", "HadoopFileFormat"),
	declare(operators.NoEffect, "Has no effect.",
		"PrivateLogName", "TraceLevel", "IOBufferSize", "BufferSize", "MultipleReaders", "RecordsPerBuffer", "EnableScan", "Timeout",
		"NotifyLevel", "NotifyMethod", "NotifyString", "NotifyExit", "VigilNoticeFileName", "ArchiveFatal", "ValidUTF8",
		"RecordErrorVerbosity", "MaxDecimalDigits", "NamedPipeTimeOut"),
)

func declare(class operators.Class, doc string, names ...string) []operators.Attr {
	attrs := make([]operators.Attr, len(names))
	for i, name := range names {
		attrs[i] = operators.Attr{Name: name, Class: class, Doc: doc}
	}
	return attrs
}
