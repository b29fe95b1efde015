package file

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"loader/internal/record"
)

// style is what the file's name has a say in. A position keeps it, so that a
// file ends as it began.
type style struct {
	Kind      record.Kind `json:"kind"`
	Delimiter string      `json:"delimiter,omitempty"`
	// Escapes means that formulas get an apostrophe.
	Escapes bool `json:"escapes,omitempty"`
}

// The endings of names that promise what the writer cannot write.
var (
	foreignPackings = strings.Fields(".7z .br .lz .lz4 .lzma .lzo .rar .snappy .sz .tar .tbz2 .tgz .txz .z")
	foreignBinaries = strings.Fields(".arrow .avro .dbf .doc .docx .dta .feather .ods .orc .parq .parquet .pdf .pq .sas7bdat .sav .sqlite .xls .xlsb .xlsm .xlsx")
	foreignTexts    = strings.Fields(".htm .html .xml .yaml .yml")
)

// ending is a name's last extension before any that the writer compresses by.
func ending(name string) string {
	if kind := packingByName(name); kind == gzipped || kind == zstded {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	return strings.ToLower(filepath.Ext(name))
}

// styleFor settles the format by the attributes and the file's name, and refuses
// a name that promises another. columns is nil while they are not known.
func (s *settings) styleFor(o record.Options, columns []record.Column) (style, error) {
	end, stated := ending(s.Text("FileName")), s.IsSet("Format")
	st := style{Kind: o.Kind, Delimiter: o.Delimiter}
	// One column is written as it stands, so the query may have made any text of it.
	verbatim := len(columns) <= 1 && (o.Kind == record.Delimited || o.Kind == record.Text)
	misnamed := func(wayOut string) (style, error) {
		return st, fmt.Errorf("FileName ends in %s, and the file would be in Format %s; %s, or choose another name, such as one that ends in .dat", end, o.Kind, wayOut)
	}
	switch {
	case slices.Contains(foreignPackings, end) || packingByName(end) != unpacked:
		return st, fmt.Errorf("the writer cannot pack a file as %s; end FileName in .gz or .zst, once, or in neither", end)
	case slices.Contains(foreignBinaries, end), slices.Contains(foreignTexts, end) && !verbatim:
		return st, fmt.Errorf("the writer cannot write the format of a %s file; end FileName in .csv or .jsonl, with Format unset", end)
	case end == ".json" || end == ".jsonl" || end == ".ndjson":
		ready := columns == nil || len(columns) == 1 && columns[0].Type.Name == "JSON"
		switch {
		case o.Kind == record.JSONLines, verbatim && (stated || ready):
		case stated || end == ".json": // which promises one document
			return misnamed("set Format = 'JSONLines' for one object a line")
		default:
			st.Kind = record.JSONLines
		}
	case end == ".csv" || end == ".tsv":
		tabs, delimited := end == ".tsv", o.Kind == record.Delimited || o.Kind == record.CSV
		if !stated && o.Delimiter == "" {
			st.Kind = record.CSV
		}
		if tabs && st.Kind == record.CSV && o.Delimiter == "" {
			st.Delimiter = "\t"
		}
		if !delimited && !verbatim {
			return misnamed("set Format = 'CSV'")
		}
		if tabs && st.Delimiter != "\t" && !verbatim {
			return st, fmt.Errorf("FileName ends in %s, and tabs would not separate the fields; set TextDelimiter = 'TAB', or choose another name", end)
		}
		st.Escapes = !stated
	}
	st.Escapes = s.Bool("EscapeFormulas") && (st.Escapes || st.Kind == record.CSV || st.Kind == record.Delimited && s.IsSet("EscapeFormulas"))
	return st, nil
}

func (st style) applyTo(o record.Options) record.Options {
	o.Kind, o.Delimiter = st.Kind, st.Delimiter
	return o
}
