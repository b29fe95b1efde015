// Package metrics writes a job's status in the Prometheus text format, as the
// node exporter's textfile collector reads it.
package metrics

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"loader/checkpoint"
	"loader/internal/printable"
	"loader/internal/runner"
)

var states = []string{
	runner.StateRunning, runner.StatePaused, runner.StateFinished,
	runner.StateStopped, runner.StateFailed, runner.StateRefused,
}

// Write replaces the file at path in one step, so that no reader sees part of it.
func Write(path string, status runner.Status, mask func(string) string) error {
	// The collector reads only names that end in .prom.
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	_, err = temp.WriteString(render(status, time.Now(), mask))
	// The collector runs as another user.
	if err = errors.Join(err, temp.Chmod(0o644), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}

func render(status runner.Status, now time.Time, mask func(string) string) string {
	t := text{job: status.Job, mask: mask}
	t.family("state", "1 for the state that the job is in.")
	for _, state := range states {
		t.sample(flag(status.State == state), "state", state)
	}
	if status.Exit != nil {
		t.gauge("exit_code", "Exit code of the attempt.", float64(*status.Exit))
	}
	t.gauge("attempt", "Number of this attempt at the run, from 1.", float64(status.Attempt))
	t.gauge("automatic_restarts", "Automatic restarts in this attempt.", float64(status.Restarts))
	t.gauge("duration_seconds", "Time that this attempt has taken.", status.Seconds)
	t.gauge("updated_timestamp_seconds", "When this file was written.", float64(now.Unix()))
	if !status.Started.IsZero() {
		t.gauge("started_timestamp_seconds", "When this attempt started.", float64(status.Started.Unix()))
	}
	if !status.Deadline.IsZero() {
		t.gauge("deadline_timestamp_seconds", "End of the batch window.", float64(status.Deadline.Unix()))
		t.gauge("late", "1 if the job will miss its deadline at the present rate.", flag(status.Late))
	}
	t.family("step_records", "Records of the step, across attempts, by what became of them.")
	for _, step := range status.Steps {
		t.sample(float64(step.Read), "step", step.Name, "outcome", "read")
		t.sample(float64(step.Applied), "step", step.Name, "outcome", "applied")
		t.sample(float64(step.Filtered), "step", step.Name, "outcome", "filtered")
		t.sample(float64(step.Rejected), "step", step.Name, "outcome", "rejected")
	}
	for _, gauge := range stepGauges {
		t.family(gauge.name, gauge.help)
		for _, step := range status.Steps {
			t.sample(gauge.value(step), "step", step.Name)
		}
	}
	return t.String()
}

var stepGauges = []struct {
	name, help string
	value      func(runner.StepStatus) float64
}{
	{"step_active", "1 while the step is at work.", func(s runner.StepStatus) float64 { return flag(s.Active) }},
	{"step_done", "1 once the step is done.", func(s runner.StepStatus) float64 { return flag(s.State == checkpoint.Done) }},
	{"step_backlog_bytes", "Input not yet read.", func(s runner.StepStatus) float64 { return float64(s.Backlog) }},
	{"step_records_per_second", "Present rate.", func(s runner.StepStatus) float64 { return s.Rate }},
	{"step_remaining_seconds", "Time left at that rate; 0 if unknown.", func(s runner.StepStatus) float64 { return s.SecondsLeft }},
}

func flag(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

// text is a document being written. Everything is a gauge, because each run starts from zero.
type text struct {
	strings.Builder
	job, name string
	mask      func(string) string
}

func (t *text) family(name, help string) {
	t.name = "loader_" + name
	fmt.Fprintf(&t.Builder, "# HELP %s %s\n# TYPE %[1]s gauge\n", t.name, help)
}

func (t *text) gauge(name, help string, value float64) {
	t.family(name, help)
	t.sample(value)
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// sample takes labels as pairs of name and value. The job's is job_name,
// because Prometheus sets a label called job itself.
func (t *text) sample(value float64, labels ...string) {
	labels = append([]string{"job_name", t.job}, labels...)
	var pairs []string
	for i := 0; i+1 < len(labels); i += 2 {
		pairs = append(pairs, labels[i]+`="`+labelEscaper.Replace(printable.Text(strings.ToValidUTF8(t.mask(labels[i+1]), "?"), "\n"))+`"`)
	}
	fmt.Fprintf(&t.Builder, "%s{%s} %s\n", t.name, strings.Join(pairs, ","), strconv.FormatFloat(value, 'f', -1, 64))
}
