package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers are the packages of docs/architecture.md. Each may import only from its own layer and those below.
var layers = []string{
	"cmd/loader internal/tpt",
	"internal/launch internal/estate internal/catalog internal/console internal/progress internal/report internal/metrics",
	"internal/runner",
	"internal/feed",
	"script jobvars internal/expr",
	"operators/postgres operators/file operators/cassandra operators/oscmd internal/spool",
	"operators",
	"checkpoint/filestore checkpoint/pgstore checkpoint/cassandrastore",
	"checkpoint",
	"internal/record internal/sqltext internal/pgvalue internal/datefmt internal/numtext internal/ascii internal/cql internal/pglogon internal/pgsetup internal/printable internal/nearest internal/faults internal/durable internal/wait",
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer string) bool {
		return slices.Contains(strings.Fields(layer), strings.TrimPrefix(path, "loader/"))
	})
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	output, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	must(t, err)
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	for _, line := range goList(t, "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "loader/cmd/loader") {
		paths := slices.DeleteFunc(strings.Fields(line), func(path string) bool { return !strings.HasPrefix(path, "loader/") })
		for _, path := range paths {
			switch own := layerOf(paths[0]); {
			case layerOf(path) < 0:
				t.Fatalf("the binary holds %s, which is in no layer", path)
			case layerOf(path) < own:
				t.Errorf("%s imports %s, which is above it", paths[0], path)
			}
		}
	}
}

func TestTheRunnerKnowsNoDriverAndNoSQL(t *testing.T) {
	t.Parallel()
	foreign := []string{
		"github.com/jackc/", "github.com/gocql/", "database/sql",
		"loader/internal/sqltext", "loader/internal/pgvalue", "loader/internal/cql", "loader/operators/", "loader/checkpoint/",
	}
	for _, path := range goList(t, "-deps", "loader/internal/runner") {
		if slices.ContainsFunc(foreign, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
			t.Errorf("the runner depends on %s", path)
		}
	}
}
