package file

import "loader/operators"

var outputAttrs = []operators.Attr{
	{Name: "FileName", Class: operators.Rule, Required: true, Path: true,
		Doc: "The file to write. A name that ends in .gz or .zst is compressed. If Format is unset, .csv, .tsv and .jsonl choose it."},
	{Name: "DirectoryPath", Class: operators.Rule, Path: true, Doc: "The folder that a relative FileName is in."},
	{Name: "OpenMode", Kind: operators.Choice, Class: operators.Rule, Choices: []string{"Write", "WriteAppend"}, Default: "Write",
		Doc: "Whether an existing file is replaced or added to."},
	{Name: "EscapeFormulas", Kind: operators.Bool, Class: operators.Rule, Default: yes,
		Doc: "In a CSV file, put an apostrophe before text that a spreadsheet would run as a formula. If set, it holds for Delimited too."},
	{Name: "ErrorLimit", Kind: operators.Int, Min: 1, Doc: "Stop at this many rejected records."},
}
