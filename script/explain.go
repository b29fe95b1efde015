package script

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"loader/internal/record"
	"loader/jobvars"
	"loader/operators"
)

// WritePlan describes the job for people: its steps and operators, what a
// restart does, the statements as they will be sent, and where each variable's
// value came from. Secrets are masked.
func (j *Job) WritePlan(w io.Writer) error {
	p := planWriter{secrets: j.secrets}
	if p.secrets == nil {
		p.secrets = new(jobvars.Secrets)
	}
	p.line(0, "Job %s", j.Name)
	if j.CheckpointEvery > 0 {
		p.line(1, "Checkpoint at least every %s", j.CheckpointEvery)
	}
	for i, step := range j.Steps {
		p.line(0, "")
		p.line(0, "Step %d: %s", i+1, step.Name)
		p.step(step)
	}
	if len(j.variables) > 0 {
		p.line(0, "")
		p.line(0, "Variables")
	}
	for _, b := range j.variables {
		p.variable(b)
	}
	_, err := io.WriteString(w, p.out.String())
	return err
}

// OnRestart says what resubmitting does with the step if it is interrupted.
func (s *Step) OnRestart() string {
	switch {
	case s.Undo != nil:
		return "undoes and repeats"
	case slices.ContainsFunc(s.Targets, func(t Target) bool { some, _ := repeats(t.use); return some }):
		return "may repeat"
	}
	return "resumes exactly"
}

// repeats reports whether a restart may run some, and whether all, of an operator's work again.
func repeats(use operators.Use) (some, all bool) {
	spec := use.Config.Spec
	if spec == nil {
		return false, false
	}
	if spec.Repeats != nil {
		return spec.Repeats(use)
	}
	return spec.Restart == operators.MayRepeat, spec.Restart == operators.MayRepeat
}

type planWriter struct {
	out     strings.Builder
	secrets *jobvars.Secrets
}

// line masks only the strings among args: the plan's own words and numbers are no secret.
func (p *planWriter) line(depth int, format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = p.secrets.Mask(text)
		}
	}
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		p.out.WriteString(strings.TrimRight(strings.Repeat("  ", depth)+strings.Map(printable, line), " \t") + "\n")
	}
}

func (p *planWriter) step(s *Step) {
	switch {
	case s.conditional:
		p.line(1, "Runs if its WHEN holds when the step is reached")
	case s.Bypass:
		p.line(1, "Bypassed: its WHEN does not hold")
	}
	if s.Parallel > 0 {
		p.line(1, "Runs beside the other steps of PARALLEL %d", s.Parallel)
	}
	p.line(1, "On restart: %s", s.OnRestart())
	if s.Retries > 0 {
		p.line(1, "On failure: RETRY %d, WAIT %s", s.Retries, s.RetryWait)
	}
	if s.Save != nil {
		p.line(1, "Saves :%s", strings.Join(s.Save, ", :"))
	}
	for _, source := range s.Sources {
		p.operator("From", source.use)
		p.line(2, "Columns: %s", source.Schema.describe())
		if source.Query() != "*" {
			p.line(2, "SELECT %s", source.Query())
		}
	}
	verb := "Runs"
	if s.Sources != nil {
		verb = "To"
	}
	for _, target := range s.Targets {
		p.operator(verb, target.use)
		if target.Routing != "" {
			p.line(2, "CASE picks the statements for each record")
		}
	}
	if s.Undo != nil {
		p.operator("Undoes with", s.Undo.use)
	}
}

func (p *planWriter) operator(verb string, use operators.Use) {
	config := use.Config
	if config.Instances > 0 {
		p.line(1, "%s %s[%d] (%s)", verb, config.Name, config.Instances, config.Spec.Type)
	} else {
		p.line(1, "%s %s (%s)", verb, config.Name, config.Spec.Type)
	}
	for _, attr := range config.Spec.Attrs {
		switch values, set := config.Values[attr.Name]; {
		case !set || attr.Class == operators.NoEffect:
		case attr.Secret:
			p.line(2, "%s = %s", attr.Name, jobvars.Masked)
		default:
			p.line(2, "%s = %s", attr.Name, p.quote(values, len(values) != 1, attr.Kind == operators.Int))
		}
	}
	var statements []string
	if config.Spec.Explain != nil {
		statements = config.Spec.Explain(use)
	} else {
		for _, group := range use.Groups {
			if statements = append(statements, group.SQL...); group.Generate != "" {
				statements = append(statements, strings.TrimSpace(string(group.Generate)+" "+group.Table))
			}
		}
	}
	for _, statement := range statements {
		p.line(2, "> %s", strings.ReplaceAll(p.secrets.Mask(strings.TrimSpace(statement)), "\n", "\n> "))
	}
}

var escape = strings.NewReplacer("'", "''", "\n", `\n`, "\t", `\t`)

// quote spells values as a script would, but on one line.
func (p *planWriter) quote(values []string, array, number bool) string {
	if number {
		return strings.Join(values, ", ")
	}
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = "'" + escape.Replace(p.secrets.Mask(value)) + "'"
	}
	if array {
		return "[" + strings.Join(quoted, ", ") + "]"
	}
	return quoted[0]
}

func (p *planWriter) variable(b *binding) {
	var values []string
	for _, v := range b.value.elements() {
		if v.secret {
			values = append(values, jobvars.Masked)
		} else {
			values = append(values, v.text)
		}
	}
	text := p.quote(values, b.value.array, b.value.number)
	if written := b.given.Values; len(written) == 1 && jobvars.IsIndirect(written[0]) {
		text += " by " + strings.TrimSpace(written[0])
	}
	p.line(1, "%s = %s, from %s", b.name, text, b.origin())
}

func (s Schema) describe() string {
	switch {
	case s.Columns != nil:
		return strings.Join(record.Names(s.Columns), ", ")
	case s.Table != "":
		return "those of table " + s.Table
	case s.Select != "":
		return "those of " + s.Select
	case s.Of != nil:
		return "those of operator " + s.Of.Name
	}
	return "inferred when the step runs"
}
