package record

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"loader/internal/nearest"
)

// Kind names a format as scripts do.
type Kind string

// The kinds of format.
const (
	Delimited   Kind = "Delimited"
	CSV         Kind = "CSV"
	Text        Kind = "Text"
	JSONLines   Kind = "JSONLines"
	Copy        Kind = "Copy"
	Binary      Kind = "Binary"
	Binary4     Kind = "Binary4"
	Formatted   Kind = "Formatted"
	Formatted4  Kind = "Formatted4"
	Unformatted Kind = "Unformatted"
)

// IsText reports whether the format's records are lines of text.
func (k Kind) IsText() bool {
	return k == Delimited || k == CSV || k == Text || k == JSONLines || k == Copy
}

// Quoting says whether fields stand between quote marks.
type Quoting int

// The kinds of quoting. Usual is Optional for CSV and for comma, semicolon and
// tab, and otherwise Never.
const (
	QuoteUsual Quoting = iota
	QuoteNever
	QuoteOptional
	QuoteAlways
)

// Excess says what becomes of a record with more fields than columns.
type Excess int

// The ways with excess fields.
const (
	ExcessIfRule  Excess = iota // the trailing delimiters that the input has as a rule are harmless
	ExcessIfEmpty               // any are
	ExcessRejected
	ExcessFlagged // dropped, and the record is Flagged
	ExcessDropped
)

// DefaultMaxRecordBytes bounds a record unless Options say otherwise.
const DefaultMaxRecordBytes = 64 << 20

// Options are a format's settings. With only Kind set, they are its defaults.
type Options struct {
	Kind           Kind
	Charset        Charset
	MaxRecordBytes int

	// Delimiter defaults to a pipe, or for Copy a tab. For CSV it is found on reading, and a comma on writing.
	Delimiter             string
	Quoting               Quoting
	OpenQuote, CloseQuote string
	// EscapeDelimiter makes a following delimiter data. EscapeQuote does that,
	// between quote marks, for a quote mark or itself.
	EscapeDelimiter, EscapeQuote string

	SkipRows      int
	SkipEveryFile bool
	// TrailerField is the field, from 1, of an input's last row that holds its
	// number of records; 0 means no trailer. That row must begin with TrailerPrefix.
	TrailerField  int
	TrailerPrefix string

	Excess        Excess
	AcceptMissing bool
	Truncate      bool
	// KeepEmpty reads an empty unquoted field as the empty string.
	KeepEmpty bool
	// Null is the spelling of NULL that is written, and OtherNulls are read too.
	// ColumnNulls replaces them for the columns it names.
	Null        string
	OtherNulls  []string
	ColumnNulls map[string]string
	// NullStated means that an empty Null was chosen, so that \N is text.
	NullStated bool
	// TrimChar, by default a space, is taken off the ends of unquoted fields.
	TrimLeading, TrimTrailing bool
	TrimChar                  string

	// Indicators means that binary records begin with a NULL bit for each column.
	Indicators bool
	// ANSIDates means that binary records hold the dates of Inferred columns as text, not as integers.
	ANSIDates bool
	// ReadDeferred returns the content of the file that a Deferred field names,
	// or an error if that is longer than limit.
	ReadDeferred func(name string, limit int) ([]byte, error)

	// quotingAssumed means that nobody has said that the input has quoted fields.
	quotingAssumed bool
}

// New returns the format that reads records with these columns.
func New(columns []Column, o Options) (Format, error) {
	o, err := o.settle(columns)
	if err != nil {
		return nil, err
	}
	switch o.Kind {
	case Delimited, CSV:
		// There may be thousands of small inputs.
		names := newMatcher(columns)
		filter := newNameFilter(names.names, o.Charset.stream())
		return &textFormat{columns, o, func(l *textLayout, p *preamble) error {
			l.names, l.filter = names, filter
			return beginDelimited(l, p)
		}}, nil
	case Text:
		fixed, err := newFixed(columns, o)
		if err != nil {
			return nil, err
		}
		return &textFormat{columns, o, fixed.begin}, nil
	case JSONLines:
		return jsonFormat{&textFormat{columns, o, beginJSON}}, nil
	case Copy:
		return &textFormat{columns, o, beginCopy}, nil
	case Binary, Binary4, Formatted, Formatted4, Unformatted:
		return newBinary(columns, o)
	default:
		return nil, fmt.Errorf("there is no format %s", o.Kind)
	}
}

// Check finds the faults that the options have whatever the columns.
func (o Options) Check() error {
	_, err := o.withDefaults()
	return err
}

func (o Options) settle(columns []Column) (Options, error) {
	if len(columns) == 0 {
		return o, errors.New("the file's columns are not known; give the operator a schema")
	}
	names := Names(columns)
	for name := range o.ColumnNulls {
		if !slices.ContainsFunc(names, func(column string) bool { return strings.EqualFold(column, name) }) {
			return o, fmt.Errorf("ColumnNullValues names %s, which is no column%s", name, nearest.Hint(name, names))
		}
	}
	return o.withDefaults()
}

func (o Options) withDefaults() (Options, error) {
	fallback := func(setting *string, value string) {
		if *setting == "" {
			*setting = value
		}
	}
	if o.MaxRecordBytes <= 0 {
		o.MaxRecordBytes = DefaultMaxRecordBytes
	}
	if o.Kind == Delimited {
		fallback(&o.Delimiter, "|")
	}
	if o.Kind == Copy {
		fallback(&o.Delimiter, "\t")
	}
	fallback(&o.OpenQuote, `"`)
	fallback(&o.CloseQuote, o.OpenQuote)
	fallback(&o.TrimChar, " ")
	if o.EscapeQuote == o.CloseQuote {
		o.EscapeQuote = "" // a doubled mark is data anyway
	}
	switch {
	case o.Kind == Copy:
		o.Quoting = QuoteNever
	case o.Kind != Delimited && o.Kind != CSV:
		o.Delimiter, o.Quoting = "", QuoteNever
	case o.Quoting != QuoteUsual:
	case o.Kind == CSV || o.Delimiter == "," || o.Delimiter == ";" || o.Delimiter == "\t":
		o.Quoting, o.quotingAssumed = QuoteOptional, o.OpenQuote == `"`
	default:
		o.Quoting = QuoteNever
	}
	return o, o.checkMarks()
}

func (o Options) checkMarks() error {
	for _, mark := range [][2]string{
		{"TextDelimiter", o.Delimiter}, {"OpenQuoteMark", o.OpenQuote}, {"CloseQuoteMark", o.CloseQuote},
		{"EscapeTextDelimiter", o.EscapeDelimiter}, {"EscapeQuoteDelimiter", o.EscapeQuote},
		{"NullValue", o.Null + strings.Join(o.OtherNulls, "")},
	} {
		if strings.ContainsAny(mark[1], "\r\n\x00") {
			return fmt.Errorf("%s cannot hold a line end or NUL", mark[0])
		}
		if _, ok := o.Charset.stream().encode(nil, []byte(mark[1])); !ok {
			return fmt.Errorf("%s %q cannot be written in CharacterSet %s", mark[0], mark[1], o.Charset)
		}
	}
	overlap := func(a, b string) bool {
		return a != "" && b != "" && (strings.Contains(a, b) || strings.Contains(b, a))
	}
	switch {
	case o.Quoting != QuoteNever && (overlap(o.Delimiter, o.OpenQuote) || overlap(o.Delimiter, o.CloseQuote)):
		return errors.New("TextDelimiter and the quote marks must not contain each other")
	case overlap(o.Delimiter, o.EscapeDelimiter):
		return errors.New("TextDelimiter and EscapeTextDelimiter must not contain each other")
	case o.Kind == Copy && (len(o.Delimiter) > 1 || o.Delimiter == `\` || isAlphanumeric(o.Delimiter[0])):
		return errors.New("with Format 'Copy', TextDelimiter is one ASCII character other than a letter, a digit or a backslash")
	case !o.Kind.IsText() && o.TrailerField > 0:
		return fmt.Errorf("a file of Format %s has no trailer; state its count with RowCount", o.Kind)
	case !o.Kind.IsText() && o.SkipRows > 0:
		return fmt.Errorf("SkipRows applies to text files, not to Format %s", o.Kind)
	case o.TrailerPrefix != "" && o.TrailerField == 0:
		return errors.New("TrailerPrefix needs TrailerCountField")
	}
	return nil
}

// nulls returns the spelling of NULL that is written for each column. It may be empty.
func (o Options) nulls(columns []Column) []string {
	nulls := make([]string, len(columns))
	for i, column := range columns {
		if markers := o.nullMarkers(column); markers != nil {
			nulls[i] = markers[0]
		}
	}
	return nulls
}

// nullMarkers returns a column's spellings of NULL, or nil if none is stated.
func (o Options) nullMarkers(column Column) []string {
	for name, null := range o.ColumnNulls {
		if strings.EqualFold(name, column.Name) {
			return []string{null}
		}
	}
	if o.Null == "" && o.OtherNulls == nil && !o.NullStated {
		return nil
	}
	return append([]string{o.Null}, o.OtherNulls...)
}

// Names lists the columns' names.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}
