package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"
)

// chartArchive packages a chart as helm package would, but with no times in it.
// The appVersion, which is the default tag of the image, becomes version.
// If a registry is given, the default repository of the image is the one there.
func chartArchive(chart fs.FS, version, registry string, license []byte) (name string, archive []byte, err error) {
	files, err := readFiles(chart)
	if err != nil {
		return "", nil, err
	}
	files = append(files, file{"LICENSE", 0o644, license})
	for i := range files {
		f := &files[i]
		switch {
		case f.name == "Chart.yaml":
			f.content, err = withVersion(f.content, version)
		case f.name == "values.yaml" && registry != "":
			f.content, err = withRepository(f.content, registry+"/settle")
		}
		if err != nil {
			return "", nil, fmt.Errorf("%s: %w", f.name, err)
		}
		f.name = "settle/" + f.name
	}
	archive, err = gzippedTarball(files...)
	return "settle-" + chartVersion(version) + ".tgz", archive, err
}

func withVersion(chartYAML []byte, version string) ([]byte, error) {
	metadata := map[string]any{}
	if err := yaml.Unmarshal(chartYAML, &metadata); err != nil {
		return nil, err
	}
	metadata["version"], metadata["appVersion"] = chartVersion(version), version
	return yaml.Marshal(metadata)
}

// withRepository edits the text, so that `helm show values` still has the comments.
func withRepository(values []byte, repository string) ([]byte, error) {
	const key = "\n  repository: "
	unset := []byte(key + `""`)
	if bytes.Count(values, unset) != 1 {
		return nil, errors.New("there is not exactly one empty repository to set")
	}
	return bytes.Replace(values, unset, fmt.Appendf(nil, "%s%q", key, repository), 1), nil
}

var notInSemVer = regexp.MustCompile(`[^0-9A-Za-z-]`)

// chartVersion returns the SemVer that Helm demands, also for a build that has only a commit's hash.
func chartVersion(version string) string {
	if v, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err == nil {
		return v.String()
	}
	return "0.0.0-dev-" + notInSemVer.ReplaceAllString(version, "-")
}
