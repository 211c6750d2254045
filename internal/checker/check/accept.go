package check

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/kube/manifest"
)

// Accepted describes known findings. A field left empty matches anything.
type Accepted struct {
	Cause diagnose.Cause `yaml:"cause"`
	Kind  string         `yaml:"kind"`
	// Paths must cover every path of a finding, so that a new one is not let through with the old.
	Paths  []string `yaml:"paths"`
	Reason string   `yaml:"reason"`
}

func (a Accepted) String() string {
	return strings.Join(strings.Fields(fmt.Sprint(a.Cause, " ", a.Kind, " ", strings.Join(a.Paths, " "))), " ")
}

func (a Accepted) covers(f diagnose.Finding) bool {
	otherKind := func(ref diagnose.Ref) bool { return a.Kind != "" && a.Kind != ref.Kind }
	if a.Cause != f.Cause || otherKind(f.Object) || slices.ContainsFunc(f.Others, otherKind) {
		return false
	}
	uncovered := func(path string) bool {
		return !slices.ContainsFunc(a.Paths, func(root string) bool { return diagnose.Under(path, root) })
	}
	return len(a.Paths) == 0 || len(f.Paths) > 0 && !slices.ContainsFunc(f.Paths, uncovered)
}

// partition sets the accepted findings apart. What was left out as a consequence of one comes back as a warning.
func partition(findings []diagnose.Finding, accept []Accepted) (open, accepted []diagnose.Finding) {
	covered := func(f diagnose.Finding) bool {
		return slices.ContainsFunc(accept, func(a Accepted) bool { return a.covers(f) })
	}
	var consequences []diagnose.Finding
	for _, f := range where(findings, covered) {
		consequences = append(consequences, f.Consequences()...)
	}
	all := slices.Clone(findings)
	for _, f := range diagnose.Merge(consequences, false) {
		f.Severity, f.Evidence = diagnose.Warning, f.Evidence+" It may only follow from an accepted finding."
		all = append(all, f)
	}
	accepted = where(all, covered)
	return slices.DeleteFunc(all, covered), accepted
}

const maxAcceptFile = 1 << 20

// ReadAccepted reads a file of known findings.
func ReadAccepted(path string) ([]Accepted, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxAcceptFile+1))
	if err != nil {
		return nil, err
	}
	accepted, err := parseAccepted(data)
	if err != nil {
		return nil, cmp.Or(manifest.CheckYAML(path, data), fmt.Errorf("%s: %w", path, err))
	}
	return accepted, nil
}

type acceptFile struct {
	Version int        `yaml:"version"`
	Accept  []Accepted `yaml:"accept"`
}

func parseAccepted(data []byte) ([]Accepted, error) {
	if len(data) > maxAcceptFile {
		return nil, errors.New("larger than 1 MiB, which is the limit")
	}
	var file acceptFile
	dec := yaml.NewDecoder(bytes.NewReader(data))
	dec.KnownFields(true)
	if err := dec.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w\nthe file has \"version: 1\" and a list \"accept\", whose entries have cause, kind, "+
			"paths and reason", err)
	}
	if err := dec.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more than one document; put every entry in one list")
	}
	if file.Version != 1 {
		return nil, errors.New(`expected "version: 1"`)
	}
	for i, a := range file.Accept {
		if !a.Cause.Valid() {
			return nil, fmt.Errorf("accept[%d]: %q is not a cause; copy it from the finding", i, a.Cause)
		}
		if j := slices.IndexFunc(a.Paths, func(p string) bool { return !strings.HasPrefix(p, ".") }); j >= 0 {
			return nil, fmt.Errorf("accept[%d]: the path %q must start with a dot", i, a.Paths[j])
		}
	}
	return file.Accept, nil
}
