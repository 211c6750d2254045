package system_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// copyAsFlux copies the chart as Flux takes it from git, which is without links.
func copyAsFlux(t *testing.T) string {
	dir := t.TempDir()
	must(t, fs.WalkDir(os.DirFS(chart), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(dir, name), 0o700)
		case entry.Type().IsRegular():
			return os.WriteFile(filepath.Join(dir, name), readFile(t, filepath.Join(chart, name)), 0o600)
		}
		t.Errorf("Flux drops %s", name)
		return nil
	}))
	return dir
}

func TestACopyOfTheChartIsWholeOrFails(t *testing.T) {
	t.Parallel()
	const values = `{controllers: {guards: {enabled: true}}, monitoring: {alerts: true, dashboard: true}}`
	dir := copyAsFlux(t)
	out, err := renderFrom(t, dir, values)
	must(t, err)
	for _, want := range []string{"name: clusterguards.settle.dev", "- validatingadmissionpolicies"} {
		must(t, equal("the chart has "+want, strings.Contains(out, want), true))
	}

	for lost, want := range map[string]string{
		"crd":            "files/crd/guards has no CRD",
		"rbac/guards":    "files/rbac has no rules for settle-guards",
		"alerts.yaml":    "files/alerts.yaml is missing",
		"dashboard.json": "files/dashboard.json is missing",
	} {
		path, aside := filepath.Join(dir, "files", lost), filepath.Join(t.TempDir(), "aside")
		must(t, os.Rename(path, aside))
		if _, err := renderFrom(t, dir, values); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("without %s: got %v, want %q", lost, err, want)
		}
		must(t, os.Rename(aside, path))
	}
}
