package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"loader/jobvars"
)

// The causes that diagnostics are grouped by.
const (
	causeSyntax         = "syntax error"
	causeEncoding       = "wrong script encoding"
	causeInclude        = "INCLUDE cannot be read"
	causeLimit          = "past a limit of size"
	causeFunction       = "function in a script expression"
	causeUnset          = "variable not set"
	causeSecret         = "secret cannot be read"
	causeExposed        = "secret would be exposed"
	causeValue          = "wrong value"
	causeDuplicate      = "name used twice"
	causeOperator       = "unknown operator"
	causeType           = "operator type not supported"
	causeRole           = "operator cannot play this part"
	causeSchema         = "unknown schema"
	causeAttribute      = "unknown attribute"
	causeRequired       = "required attribute not set"
	causeUnsupported    = "attribute not supported"
	causeExpression     = "wrong column or expression"
	causeSaved          = "saved value cannot be used here"
	causeUndo           = "ON RESTART on a step that resumes"
	causeSettings       = "operator refuses its settings"
	causeSQL            = "SQL cannot run"
	causeUnusedVariable = "unused variable"
	causeUnusedDefine   = "unused definition"
)

// Diagnostic is an error or a warning. No part of it shows a secret.
type Diagnostic struct {
	File string
	// Line and Column count from 1, the column in characters. They are 0 for a
	// variable that came from no file.
	Line, Column int
	Warning      bool
	// Cause is the kind of fault in a few words, without names or positions.
	Cause   string
	Message string
	// Source is the line, or the part of a long line around the fault. It may be empty.
	Source string
	// caret is the fault's offset in Source.
	caret int
}

// Summary is the diagnostic on one line.
func (d Diagnostic) Summary() string {
	where := d.File
	if d.Line > 0 {
		where = fmt.Sprintf("%s:%d:%d", d.File, d.Line, d.Column)
	}
	if d.Warning {
		return where + ": warning: " + d.Message
	}
	return where + ": " + d.Message
}

// String is the Summary, and under it the source line with the place marked.
func (d Diagnostic) String() string {
	if strings.TrimSpace(d.Source) == "" {
		return d.Summary()
	}
	indent := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, d.Source[:d.caret])
	return d.Summary() + "\n    " + d.Source + "\n    " + indent + "^"
}

// Diagnostics are in the order of the script.
type Diagnostics []Diagnostic

// Errors returns those that keep the job from running.
func (ds Diagnostics) Errors() Diagnostics {
	return slices.DeleteFunc(slices.Clone(ds), func(d Diagnostic) bool { return d.Warning })
}

// Warnings returns those that do not.
func (ds Diagnostics) Warnings() Diagnostics {
	return slices.DeleteFunc(slices.Clone(ds), func(d Diagnostic) bool { return !d.Warning })
}

// Err returns all the errors as one, or nil if there are none.
func (ds Diagnostics) Err() error {
	if errs := ds.Errors(); len(errs) > 0 {
		return errors.New(errs.String())
	}
	return nil
}

func (ds Diagnostics) String() string {
	texts := make([]string, len(ds))
	for i, d := range ds {
		texts[i] = d.String()
	}
	return strings.Join(texts, "\n")
}

type file struct {
	name, text string
	// lineEnds holds the offset of each line feed.
	lineEnds []int
}

func newFile(name, text string) *file {
	f := &file{name: name, text: strings.ReplaceAll(text, "\r\n", "\n")}
	for i, c := range []byte(f.text) {
		if c == '\n' {
			f.lineEnds = append(f.lineEnds, i)
		}
	}
	return f
}

// place is a byte in a file.
type place struct {
	file   *file
	offset int
}

func (t token) place() place { return place{t.file, int(t.start)} }

func (p place) line() int { return sort.SearchInts(p.file.lineEnds, p.offset) + 1 }

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file.name, p.line()) }

// fault is a Diagnostic before its secrets are masked. That is left to the
// end, when all of them are known.
type fault struct {
	place
	cause, message string
	warning        bool
	// origin stands in for the place of a fault outside the script.
	origin jobvars.Origin
}

func (s *Script) diagnose(faults []fault, secrets *jobvars.Secrets) Diagnostics {
	if len(faults) == 0 {
		return nil
	}
	order := func(f fault) int {
		if f.file == nil {
			return len(s.files)
		}
		return slices.Index(s.files, f.file)
	}
	faults = slices.SortedStableFunc(slices.Values(faults), func(a, b fault) int {
		return cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(a.offset, b.offset))
	})
	hidden := secretSpans(s.files, secrets)
	diagnostics := make(Diagnostics, len(faults))
	for i, f := range faults {
		d := Diagnostic{File: f.origin.Source, Line: f.origin.Line, Column: min(f.origin.Line, 1), Warning: f.warning, Cause: f.cause, Message: f.message}
		if f.file != nil {
			d.locate(f.place, hidden[f.file])
		}
		d.Cause, d.Message = secrets.Mask(d.Cause), strings.Map(printable, secrets.Mask(d.Message))
		diagnostics[i] = d
	}
	return diagnostics
}

// locate fills in the position and the source line, leaving out what is hidden.
func (d *Diagnostic) locate(at place, hidden []jobvars.Span) {
	const reach = 120
	text := at.file.text
	lineStart := strings.LastIndexByte(text[:at.offset], '\n') + 1
	rest, _, _ := strings.Cut(text[at.offset:], "\n")
	d.File, d.Line, d.Column = at.file.name, at.line(), utf8.RuneCountInString(text[lineStart:at.offset])+1

	before := excerpt(text, max(lineStart, at.offset-reach), at.offset, hidden)
	after := excerpt(text, at.offset, at.offset+min(len(rest), reach), hidden)
	if at.offset-reach > lineStart {
		before = "…" + before
	}
	if len(rest) > reach {
		after += "…"
	}
	if strings.HasPrefix(after, jobvars.Masked) {
		before = strings.TrimSuffix(before, jobvars.Masked)
		// The message may name the hidden word that it is about.
		var word jobvars.Secrets
		rest = strings.TrimLeft(rest, "'")
		_, size := utf8.DecodeRuneInString(rest)
		word.Add(strings.TrimSuffix(brief(rest[:size+wordLength(rest[size:])]), "…"))
		word.Add(strings.TrimSuffix(brief(rest[size:size+wordLength(rest[size:])]), "…"))
		d.Message = word.Mask(d.Message)
	}
	d.Source, d.caret = before+after, len(before)
}

func excerpt(text string, start, end int, hidden []jobvars.Span) string {
	var spans []jobvars.Span
	for _, span := range hidden {
		if from, to := max(span.Start, start), min(span.End, end); from < to {
			spans = append(spans, jobvars.Span{Start: from - start, End: to - start})
		}
	}
	return strings.Map(printable, jobvars.Hide(text[start:end], spans))
}

// printable keeps a script's control characters away from the terminal.
func printable(r rune) rune {
	if r != '\t' && unicode.IsControl(r) {
		return ' '
	}
	return r
}
