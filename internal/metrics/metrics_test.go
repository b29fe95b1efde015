package metrics

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"loader/checkpoint"
	"loader/internal/runner"
)

func TestWriteReplacesTheFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "job.prom")
	mask := strings.NewReplacer("hunter2", "****").Replace
	status := runner.Status{Job: "a \"b\"\\\nhunter2", State: runner.StateRunning, Attempt: 2, Steps: []runner.StepStatus{
		{Name: "load", Active: true, Backlog: 5e9, Counts: checkpoint.Counts{Read: 30_000_000, Rejected: 7}},
	}}
	const job = `job_name="a \"b\"\\\n****"`
	expect := func(present []string, absent string) {
		t.Helper()
		if err := Write(path, status, mask); err != nil {
			t.Fatal(err)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range present {
			if !strings.Contains(string(data), "\n"+line+"\n") {
				t.Errorf("no line %s in:\n%s", line, data)
			}
		}
		if strings.Contains(string(data), absent) {
			t.Errorf("%s is in:\n%s", absent, data)
		}
	}
	expect([]string{
		"# TYPE loader_step_records gauge",
		`loader_state{` + job + `,state="running"} 1`,
		`loader_step_records{` + job + `,step="load",outcome="read"} 30000000`,
		`loader_step_backlog_bytes{` + job + `,step="load"} 5000000000`,
	}, "loader_exit_code")

	status.State, status.Exit = runner.StateFinished, new(4)
	expect([]string{`loader_exit_code{` + job + `} 4`}, `state="running"} 1`)

	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) != 1 {
		t.Fatalf("the directory holds %v, %v", entries, err)
	}
	if info, err := entries[0].Info(); err != nil || info.Mode().Perm() != 0o644 {
		t.Errorf("stat = %v, %v", info, err)
	}
}

func TestLabelsHoldNoControlCharacters(t *testing.T) {
	text := render(runner.Status{Job: "a\x1b\u202e\r"}, time.Now(), func(s string) string { return s })
	if !strings.Contains(text, `job_name="a\\x1b\\u202e\\r"`) {
		t.Errorf("got %s", text)
	}
}
