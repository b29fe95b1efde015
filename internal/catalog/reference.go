package catalog

import (
	"fmt"
	"slices"
	"strings"

	"loader/internal/report"
	"loader/operators"
)

// List names each operator on one line.
func List(specs []*operators.Spec) string {
	rows := [][]any{{"TYPE", "TEMPLATE", "PURPOSE"}}
	for _, spec := range specs {
		purpose, _, _ := strings.Cut(oneLine(spec.Doc), ". ")
		rows = append(rows, []any{spec.Type, strings.Join(templates(spec)[:min(len(spec.Templates), 1)], ""), strings.TrimSuffix(purpose, ".") + "."})
	}
	return report.Table(rows)
}

// Help describes one operator for a terminal.
func Help(spec *operators.Spec) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n%s\n\n", spec.Type, spec.Doc)
	for _, fact := range facts(spec, asIs) {
		fmt.Fprintf(&b, "%s: %s\n", fact[0], fact[1])
	}
	b.WriteString("\nAttributes:\n")
	for _, attr := range working(spec) {
		details := values(attr, asIs)
		if fallback := whenUnset(attr, asIs); fallback != "" {
			details += "; " + fallback
		}
		fmt.Fprintf(&b, "  %s (%s)\n      %s\n", names(attr, asIs), details, oneLine(attr.Doc))
	}
	b.WriteString(leftOut(spec, asIs))
	return b.String()
}

const referenceIntro = `# Operators

<!-- Generated: go test ./internal/catalog -update -->

A script names an operator by its type, in ` + "`DEFINE OPERATOR`" + `, or by its template. A template takes each attribute from the first variable that is set: the prefixes in the order given, then the bare name. ` + "`loader operators NAME`" + ` prints a section of this page.

The column "On restart" says whether an attribute may differ when a stopped job is resubmitted.

| On restart | Meaning |
|---|---|
| free | It may change, as long as the step still writes to the same tables. |
| rule | It decides the result, and is fixed once the step has applied records. |
| may be switched on | A rule that only lets more records through. It may be switched on at any time, and is then fixed. |
| input | It names the input, and is fixed once the step is finished. |
`

// Reference is the manual's page on all operators, in Markdown.
func Reference(specs []*operators.Spec) string {
	var b strings.Builder
	b.WriteString(referenceIntro)
	onRestart := map[operators.Class]string{operators.Tuning: "free", operators.Rule: "rule", operators.Leniency: "may be switched on", operators.Naming: "input"}
	for _, spec := range specs {
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\n", spec.Type, prose(spec.Doc))
		for _, fact := range facts(spec, code) {
			fmt.Fprintf(&b, "- %s: %s\n", fact[0], fact[1])
		}
		b.WriteString("\n| Attribute | Value | When unset | On restart | Meaning |\n|---|---|---|---|---|\n")
		for _, attr := range working(spec) {
			cells := []string{names(attr, code), values(attr, code), strings.TrimPrefix(whenUnset(attr, code), "default "), onRestart[attr.Class], prose(oneLine(attr.Doc))}
			for _, cell := range cells {
				b.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
			}
			b.WriteString("|\n")
		}
		b.WriteString(leftOut(spec, code))
	}
	return b.String()
}

// style marks up a word that is to be typed as it stands.
type style func(string) string

func asIs(word string) string { return word }
func code(word string) string { return "`" + word + "`" }

func (s style) list(words []string) string {
	styled := make([]string, len(words))
	for i, word := range words {
		styled[i] = s(word)
	}
	return strings.Join(styled, ", ")
}

// prose keeps Markdown from taking <table> for a tag or a pattern's stars for emphasis.
var prose = strings.NewReplacer("<", `\<`, "*", `\*`, `\`, `\\`).Replace

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func templates(spec *operators.Spec) []string {
	names := make([]string, len(spec.Templates))
	for i, name := range spec.Templates {
		names[i] = "$" + name
	}
	return names
}

func facts(spec *operators.Spec, s style) [][2]string {
	var roles []string
	for _, role := range []struct {
		plays bool
		name  string
	}{
		{spec.OpenProducer != nil, "produces records"},
		{spec.OpenConsumer != nil, "consumes records"},
		{spec.Execute != nil, "runs alone"},
		{spec.Save != nil, "answers a SAVE"},
	} {
		if role.plays {
			roles = append(roles, role.name)
		}
	}
	all := [][2]string{
		{"Also TYPE", s.list(spec.TypeAliases)},
		{"Templates", s.list(templates(spec))},
		{"Variable prefixes", s.list(spec.Prefixes)},
		{"Roles", strings.Join(roles, ", ")},
	}
	return slices.DeleteFunc(all, func(fact [2]string) bool { return fact[1] == "" })
}

func working(spec *operators.Spec) []operators.Attr {
	return slices.DeleteFunc(slices.Clone(spec.Attrs), func(attr operators.Attr) bool {
		return attr.Class == operators.NoEffect || attr.Class == operators.Unsupported
	})
}

func names(attr operators.Attr, s style) string {
	return s.list(append([]string{attr.Name}, attr.Aliases...))
}

func values(attr operators.Attr, s style) string {
	switch {
	case attr.Kind == operators.Int && attr.Max > 0:
		return fmt.Sprintf("%d to %d", attr.Min, attr.Max)
	case attr.Kind == operators.Int:
		return fmt.Sprintf("%d or more", attr.Min)
	case attr.Kind == operators.Bool:
		return s.list([]string{"Yes", "No"})
	case attr.Kind == operators.Choice:
		return s.list(attr.Choices)
	case attr.Kind == operators.List:
		return "text or array"
	case attr.Secret:
		return "secret text"
	default:
		return "text"
	}
}

func whenUnset(attr operators.Attr, s style) string {
	switch {
	case attr.Required:
		return "required"
	case attr.Default == "":
		return ""
	case attr.Kind == operators.Text:
		return "default " + s("'"+attr.Default+"'")
	default:
		return "default " + s(attr.Default)
	}
}

// leftOut lists the attributes that do nothing here.
func leftOut(spec *operators.Spec, s style) string {
	var idle []string
	var text, refused string
	for _, attr := range spec.Attrs {
		if attr.Class == operators.NoEffect {
			idle = append(idle, attr.Name)
		}
		if attr.Class == operators.Unsupported {
			refused += "- " + names(attr, s) + ": " + oneLine(attr.Doc) + "\n"
		}
	}
	if len(idle) > 0 {
		text += "\nAccepted, with no effect: " + s.list(idle) + ".\n"
	}
	if refused != "" {
		text += "\nNot supported:\n\n" + refused
	}
	return text
}
