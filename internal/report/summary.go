package report

import (
	"cmp"
	"slices"
	"strings"

	"loader/checkpoint"
	"loader/internal/runner"
)

// Summary describes an attempt that has ended. It leaves out Status.Message,
// which belongs on standard error.
func Summary(status runner.Status) string {
	var p page
	if begun(status) || status.State != runner.StateRefused {
		p.steps(status)
		p.rejects(status)
	}
	p.notes(status)
	p.linef("%s.", headline(status))
	p.wayOn(status)
	return p.String()
}

func begun(status runner.Status) bool {
	return slices.ContainsFunc(status.Steps, func(step runner.StepStatus) bool { return step.State != checkpoint.Pending })
}

func headline(status runner.Status) string {
	text := "Job " + status.Job + " " + status.State
	switch status.State {
	case runner.StateRunning, runner.StatePaused:
		text = "Job " + status.Job + " is " + status.State
	case runner.StateKilled, runner.StateAbandoned:
		text = "Job " + status.Job + " was " + status.State
	case runner.StateRefused:
		return "Job " + status.Job + " was refused (exit 8)"
	case runner.StateFinished:
		if status.Rejected > 0 {
			text += " with " + Count(status.Rejected, "reject")
		}
	}
	var details []string
	if status.Seconds > 0 {
		details = append(details, seconds(status.Seconds))
	}
	if status.Attempt > 0 {
		details = append(details, "attempt "+itoa(status.Attempt))
	}
	if status.Restarts > 0 {
		details = append(details, Count(status.Restarts, "automatic restart"))
	}
	if status.Exit != nil {
		details = append(details, "exit "+itoa(*status.Exit))
	}
	if len(details) == 0 {
		return text
	}
	return text + " (" + strings.Join(details, ", ") + ")"
}

func (p *page) steps(status runner.Status) {
	if len(status.Steps) == 0 {
		return
	}
	rows := [][]any{{"STEP", "STATE", "OPERATOR", "READ", "APPLIED", "FILTERED", "REJECTED"}}
	for _, step := range status.Steps {
		row := []any{step.Name, stepState(step), cmp.Or(step.Operator, "-"), "-", "-", "-", "-"}
		if step.Read > 0 {
			copy(row[3:], []any{step.Read, step.Applied, step.Filtered, step.Rejected})
		}
		rows = append(rows, row)
	}
	p.WriteString(Table(rows))
	across := ""
	if status.Attempt > 1 {
		across = ", across " + Count(status.Attempt, "attempt")
	}
	p.linef("Total: %d read, %d applied, %d filtered, %d rejected%s.",
		status.Read, status.Applied, status.Filtered, status.Rejected, across)
}

func stepState(step runner.StepStatus) string {
	switch {
	case step.Active:
		return "running"
	case step.Failure != "" && step.State != checkpoint.Done:
		return "failed"
	case step.State == checkpoint.StartOfData:
		return "unfinished"
	default:
		return string(step.State)
	}
}

// Rejects groups a run's rejects by cause and says where they are kept.
func Rejects(status runner.Status) string {
	var p page
	p.rejects(status)
	return p.String()
}

func (p *page) rejects(status runner.Status) {
	for _, step := range status.Steps {
		if step.Rejected == 0 {
			continue
		}
		p.linef("Rejects of step %s, by cause:", step.Name)
		causes := slices.Clone(step.Causes)
		slices.SortStableFunc(causes, func(a, b checkpoint.Cause) int { return cmp.Compare(b.Count, a.Count) })
		others := step.Rejected
		for _, cause := range causes {
			others -= cause.Count
			p.linef("  %d like %s (%s)", cause.Count, Reject(cause.File, cause.Line, cause.Column, cause.Message), cause.Code)
		}
		if others > 0 {
			p.linef("  %d for other causes", others)
		}
		for _, target := range step.Targets {
			p.rejectsPlace(target)
		}
	}
}

func (p *page) rejectsPlace(target runner.TargetStatus) {
	if target.Rejected == 0 || len(target.ErrorTables) == 0 {
		return
	}
	p.linef("  They are kept in %s.", strings.Join(target.ErrorTables, " and "))
	inPostgres := slices.Contains([]string{"LOAD", "UPDATE", "STREAM"}, target.Type)
	if !inPostgres || len(target.Tables) == 0 {
		return
	}
	table := ShellWord(target.Tables[0])
	p.linef("  List them with: loader rejects -t %s   (--raw writes them as a file to mend and load)", table)
}

// Reject describes one rejected record.
func Reject(file string, line int64, column, message string) string {
	if column != "" {
		message = "column " + column + ": " + message
	}
	return file + ":" + itoa(line) + ": " + message
}

// notes adds what a step has left unfinished, and the runner's own notes.
func (p *page) notes(status runner.Status) {
	for _, step := range status.Steps {
		if step.File != "" && step.State == checkpoint.StartOfData && !step.Active {
			p.linef("Step %s stands after line %d of %s%s.", step.Name, step.Line, step.File, backlog(step, ", with "))
		}
		if step.BlankRows > 0 {
			p.linef("Step %s passed over %s.", step.Name, Count(step.BlankRows, "blank row"))
		}
		if step.HeaderRows > 0 {
			p.linef("Step %s passed over %s as a repeated header, dashes or a row count.", step.Name, Count(step.HeaderRows, "row"))
		}
		if step.Escaped > 0 {
			p.linef("Step %s put an apostrophe before %s that a spreadsheet would run as a formula; EscapeFormulas = 'No' writes them as they are.",
				step.Name, Count(step.Escaped, "value"))
		}
		if len(step.Targets) > 1 && step.Read > 0 {
			most := slices.MaxFunc(step.Targets, func(a, b runner.TargetStatus) int { return cmp.Compare(a.Read, b.Read) })
			p.linef("Step %s read %s; its counts are the sum over its %d targets.", step.Name, Count(most.Read, "record"), len(step.Targets))
		}
		for _, target := range step.Targets {
			switch {
			case target.Staged > 0 && target.Type == "CASSANDRA":
				p.linef("Step %s has sent %s past its checkpoint, which will be sent again.", step.Name, Count(target.Staged, "record"))
			case target.Staged > 0:
				p.linef("Step %s has %s staged and not yet published.", step.Name, Count(target.Staged, "record"))
			}
			if len(target.IndexesOwed) > 0 {
				p.linef("Step %s has yet to rebuild these indexes: %s.", step.Name, strings.Join(target.IndexesOwed, ", "))
			}
		}
	}
	for _, note := range status.Notes {
		p.linef("%s", note)
	}
	if status.LogFile != "" {
		p.linef("Log: %s", status.LogFile)
	}
}

func (p *page) wayOn(status runner.Status) {
	afresh := ""
	if begun(status) && currentStep(status) != "" {
		afresh = " To start afresh instead: loader abandon " + ShellWord(status.Job)
	}
	switch status.State {
	case runner.StateFailed:
		p.linef("Mend the cause and resubmit the same command to resume.%s", afresh)
	case runner.StateStopped, runner.StateKilled:
		p.linef("Resubmit the same command to go on.%s", afresh)
	case runner.StatePaused:
		p.linef("To go on: loader resume %s", ShellWord(status.Job))
	}
}
