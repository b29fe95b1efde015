package main

import (
	"cmp"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"loader/internal/catalog"
	"loader/internal/launch"
	"loader/internal/nearest"
	"loader/internal/runner"
	"loader/script"
)

// Messages speak of a script's attributes. This file ties them to the flags of load.

// loadFlags has the flag for each attribute that load sets or that a message may advise.
var loadFlags = map[string]string{
	"TargetTable": "-t", "TdpId": "-H", "Database": "-d", "WorkingDatabase": "--schema", "UserName": "-U",
	"ErrorLimit": "--error-limit", "MaxSessions": "--sessions", "FileName": "FILE", "Format": "--format",
	"TextDelimiter": "--delimiter", "TextDelimiterHex": "--delimiter", "CharacterSet": "--charset",
	"DateFormat": "--date-format", "DecimalMark": "--decimal-mark", "NullValue": "--null", "TimeZone": "--time-zone",
	"SkipRows": "--skip-rows", "MaxRecordBytes": "--max-record-bytes", "RowCount": "--row-count",
}

// blameFlag puts a fault of the generated script at the flag that caused it.
func blameFlag(d script.Diagnostic) script.Diagnostic {
	if name, _, isAttribute := strings.Cut(strings.TrimSpace(d.Source), " = "); isAttribute {
		d.File, d.Line, d.Source = cmp.Or(loadFlags[name], "--reader "+name), 0, ""
	}
	return d
}

// loadFront ends the summary with the flags for the attributes that it names.
type loadFront struct {
	front
	upsert bool
}

var word = regexp.MustCompile(`\w+`)

func (f loadFront) Summarize(status runner.Status) {
	f.front.Summarize(status)
	said, duplicates := status.Message, strings.Contains(status.Message, "duplicate key")
	for _, step := range status.Steps {
		for _, cause := range step.Causes {
			said += " " + cause.Message
		}
	}
	var hints []string
	for _, name := range word.FindAllString(said, -1) {
		if flag := flagFor(name); flag != "" && !slices.Contains(hints, name+" is "+flag) {
			hints = append(hints, name+" is "+flag)
		}
	}
	if len(hints) > 0 && status.State != runner.StateRefused {
		f.Say(slog.LevelInfo, "With loader load, "+strings.Join(hints, "; ")+".")
	}
	if duplicates && !f.upsert {
		f.Say(slog.LevelInfo, "To update the rows whose key exists, add --upsert.")
	}
}

func flagFor(attribute string) string {
	if attribute == "Format" { // --format knows only some
		return "--format jsonl, --format copy or --reader Format=NAME"
	}
	if flag, ok := loadFlags[attribute]; ok {
		return flag
	}
	if slices.Contains(readerAttributes(), attribute) {
		return "--reader " + attribute + "=VALUE"
	}
	return ""
}

func readerAttributes() (names []string) {
	for _, attr := range catalog.Find("FILE_READER").Attrs {
		names = append(names, attr.Name)
	}
	return names
}

// checkReaderPair refuses an unknown name, of which a script would only warn.
func checkReaderPair(pair string) error {
	name, value, _ := strings.Cut(pair, "=")
	if value == "" {
		return launch.Usage("--reader takes NAME=VALUE, such as TrimColumns=Both")
	}
	if known := readerAttributes(); !slices.ContainsFunc(known, func(attr string) bool { return strings.EqualFold(attr, name) }) {
		return launch.Usage("--reader: $FILE_READER has no attribute %s%s", name, nearest.Hint(name, known))
	}
	return nil
}
