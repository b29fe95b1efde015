package file

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"loader/internal/datefmt"
	"loader/internal/record"
	"loader/operators"
)

// settings reads an operator's attributes and collects what is wrong with them,
// so that checking a script and running it cannot disagree.
type settings struct {
	operators.Config
	findings []operators.Finding
}

func (s *settings) fault(attr, format string, args ...any) {
	s.findings = append(s.findings, operators.Finding{Attr: attr, Message: fmt.Sprintf(format, args...)})
}

// err returns the first fault.
func (s *settings) err() error {
	if len(s.findings) == 0 {
		return nil
	}
	return operators.Refuse("%s: %s", s.Name, s.findings[0].Message)
}

// path places a relative name in DirectoryPath.
func (s *settings) path(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(s.Text("DirectoryPath"), name)
}

// format reads the attributes that the reader and the writer share.
func (s *settings) format() record.Options {
	o := record.Options{
		Kind:            record.Kind(s.Text("Format")),
		MaxRecordBytes:  int(s.Int("MaxRecordBytes")),
		Quoting:         map[string]record.Quoting{no: record.QuoteNever, yes: record.QuoteAlways, "Optional": record.QuoteOptional}[s.Text("QuotedData")],
		OpenQuote:       s.Text("OpenQuoteMark"),
		CloseQuote:      s.Text("CloseQuoteMark"),
		EscapeDelimiter: s.Text("EscapeTextDelimiter"),
		EscapeQuote:     s.Text("EscapeQuoteDelimiter"),
		KeepEmpty:       !s.Bool("NullColumns"),
		Null:            s.Text("NullValue"),
		NullStated:      s.IsSet("NullValue"),
		ColumnNulls:     map[string]string{},
		ANSIDates:       s.Text("DateForm") == "ansiDate",
		Indicators:      s.Bool("IndicatorMode"),
	}
	if strings.HasPrefix(string(o.Kind), "JSON") {
		o.Kind = record.JSONLines
	}
	var err error
	if o.Charset, err = record.LookupCharset(s.Text("CharacterSet")); err != nil {
		s.fault("CharacterSet", "%v", err)
	}
	o.Delimiter = s.delimiter(o.Charset)
	for _, entry := range s.List("ColumnNullValues") {
		column, null, ok := strings.Cut(entry, "=")
		if !ok {
			s.fault("ColumnNullValues", "ColumnNullValues has %q; write each as 'column=text'", entry)
		}
		o.ColumnNulls[strings.TrimSpace(column)] = null
	}
	return o
}

func (s *settings) delimiter(set record.Charset) string {
	text, digits := s.Text("TextDelimiter"), s.Text("TextDelimiterHex")
	if strings.EqualFold(text, "TAB") || text == `\t` {
		text = "\t"
	}
	if digits == "" {
		return text
	}
	spelled, err := hex.DecodeString(strings.TrimPrefix(strings.ToLower(digits), "0x"))
	delimiter, ok := set.Mark(spelled)
	switch {
	case err != nil || delimiter == "" && ok:
		s.fault("TextDelimiterHex", "TextDelimiterHex %q is not pairs of hexadecimal digits, such as '1F'", digits)
	case !ok:
		s.fault("TextDelimiterHex", "TextDelimiterHex %s is not text in %s; set CharacterSet to the file's encoding", digits, set)
	case text != "" && text != delimiter:
		s.fault("TextDelimiterHex", "TextDelimiter and TextDelimiterHex differ; set only one")
	}
	return delimiter
}

// reading is format with the attributes that only the reader has.
func (s *settings) reading() record.Options {
	o := s.format()
	if len(s.List("NullValue")) > 1 {
		o.OtherNulls = s.List("NullValue")[1:]
	}
	o.SkipRows, o.SkipEveryFile = int(s.Int("SkipRows")), s.Bool("SkipRowsEveryFile")
	o.TrailerField, o.TrailerPrefix = int(s.Int("TrailerCountField")), s.Text("TrailerPrefix")
	o.AcceptMissing, o.Truncate = s.Text("AcceptMissingColumns") != no, s.Text("TruncateColumnData") != no
	switch excess := s.Text("AcceptExcessColumns"); {
	case excess == yes:
		o.Excess = record.ExcessFlagged
	case excess != no:
		o.Excess = record.ExcessDropped
	case s.Text("AcceptTrailingDelimiter") == no:
		o.Excess = record.ExcessRejected
	case s.Text("AcceptTrailingDelimiter") == always:
		o.Excess = record.ExcessIfEmpty
	}
	trim := s.Text("TrimColumns")
	o.TrimLeading, o.TrimTrailing = trim == "Leading" || trim == "Both", trim == "Trailing" || trim == "Both"
	if o.TrimChar = s.Text("TrimChar"); trim != "None" && utf8.RuneCountInString(o.TrimChar) > 1 {
		s.fault("TrimChar", "TrimChar must be one character")
	}
	return o
}

func (s *settings) dateFormats() string {
	return datefmt.Join(slices.DeleteFunc(slices.Clone(s.List("DateFormat")), func(format string) bool { return format == "" }))
}

// spell gives the columns the reader's way of writing dates, numbers and bytes.
func (s *settings) spell(columns []operators.Column, kind record.Kind) []operators.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		spelling := &columns[i].Spelling
		if spelling.DateFormat == "" {
			spelling.DateFormat = s.dateFormats()
		}
		// What the reader itself turns into text is always in hexadecimal.
		t := columns[i].Type
		if spelled := slices.Contains([]string{"BYTE", "VARBYTE", "BLOB"}, t.Name) && (t.Deferred || !kind.IsText()); !spelled {
			spelling.Binary = record.BinaryFormat(s.Text("BinaryFormat"))
		}
		if mark := s.Text("DecimalMark"); mark != "" {
			spelling.DecimalMark = mark[0]
		}
		if zone := s.Text("TimeZone"); zone != "" {
			spelling.TimeZone = zone
		}
	}
	return columns
}

// vigil returns the schedule of an active scan, or nil.
func (s *settings) vigil() *operators.Vigil {
	timing := []string{"VigilStartTime", "VigilStopTime", "VigilElapsedTime", "VigilWaitTime"}
	if !slices.ContainsFunc(timing, func(attr string) bool { return s.Text(attr) != "" }) {
		return nil
	}
	v := &operators.Vigil{
		Start: s.instant("VigilStartTime"), Stop: s.instant("VigilStopTime"),
		Elapsed: s.duration("VigilElapsedTime", time.Minute), Wait: s.duration("VigilWaitTime", time.Second),
		Settle: s.duration("VigilSettleTime", time.Second), MaxFiles: int(s.Int("VigilMaxFiles")),
	}
	if v.Wait == 0 {
		v.Wait = time.Second
	}
	switch {
	case !v.Stop.IsZero() && v.Elapsed > 0:
		s.fault("VigilElapsedTime", "set VigilStopTime or VigilElapsedTime, not both")
	case !v.Stop.IsZero() && v.Stop.Before(v.Start):
		s.fault("VigilStopTime", "VigilStopTime is before VigilStartTime")
	}
	return v
}

func (s *settings) instant(attr string) time.Time {
	text := strings.TrimSpace(s.Text(attr))
	for _, layout := range []string{"20060102 15:04:05", "20060102 15:04", time.DateTime, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t
		}
	}
	if text != "" {
		s.fault(attr, "%s %q is no time; write it as yyyymmdd hh:mm:ss", attr, text)
	}
	return time.Time{}
}

// duration reads a number of units, or a duration that has its own.
func (s *settings) duration(attr string, unit time.Duration) time.Duration {
	text := strings.TrimSpace(s.Text(attr))
	if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 0 && n < 1e8 {
		return time.Duration(n * float64(unit))
	}
	d, err := time.ParseDuration(text)
	if text != "" && (err != nil || d < 0) {
		s.fault(attr, "%s %q is neither a number nor a duration such as 90s", attr, text)
	}
	return d
}
