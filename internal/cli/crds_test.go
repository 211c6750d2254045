package cli

import (
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/settle/settle/config"
	"github.com/settle/settle/internal/kube/localcluster"
	"github.com/settle/settle/internal/kube/manifest"
)

// This fails too if a folder of CRDs belongs to no controller.
func TestCRDsPrintsEveryEmbeddedCRDOnce(t *testing.T) {
	files, _ := fs.Glob(config.CRDs, "crd/*/*.yaml")
	standIns, _ := fs.Glob(config.CRDs, "crd/stand-ins/*.yaml")
	count := func(files []string) (n int) {
		for _, file := range files {
			content, _ := config.CRDs.ReadFile(file)
			n += strings.Count(string(content), "\nkind: CustomResourceDefinition")
		}
		return n
	}
	for line, want := range map[string]int{"crds": count(files) - count(standIns), "crds --stand-ins": count(files)} {
		var stdout strings.Builder
		code := Run(t.Context(), strings.Fields(line), nil, &stdout, io.Discard)
		docs, err := manifest.Parse(line, []byte(stdout.String()))
		if code != exitOK || err != nil {
			t.Fatalf("settle %s: exit code %d, %v", line, code, err)
		}
		names := map[string]bool{}
		for _, doc := range docs {
			names[doc.Name] = true
			if err := doc.Decode(&localcluster.CRD{}); err != nil {
				t.Error(err)
			}
		}
		if len(docs) != want || len(names) != want {
			t.Errorf("settle %s printed %d CRDs with %d names, want %d; does a controller claim every folder in config/crd?",
				line, len(docs), len(names), want)
		}
	}
}
