package main

import (
	"bytes"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/Masterminds/semver/v3"
)

func TestEveryVersionGivesTheChartASemVer(t *testing.T) {
	for version, want := range map[string]string{
		"v1.2.3":                  "1.2.3",
		"v1.2.3-4-g0a1b2c3-dirty": "1.2.3-4-g0a1b2c3-dirty",
		"0123456":                 "0.0.0-dev-0123456",
		"nightly_1.02":            "0.0.0-dev-nightly-1-02",
	} {
		got := chartVersion(version)
		if _, err := semver.StrictNewVersion(got); err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", version, got, err, want)
		}
	}
}

func TestTheChartsArchiveDependsOnlyOnContent(t *testing.T) {
	pack := func(mode fs.FileMode, modified time.Time) []byte {
		_, archive, err := chartArchive(fstest.MapFS{
			"Chart.yaml":       {Data: []byte("name: settle"), Mode: mode, ModTime: modified},
			"templates/a.yaml": {Data: []byte("{}"), Mode: mode, ModTime: modified},
		}, "v1.2.3", "", nil)
		if err != nil {
			t.Fatal(err)
		}
		return archive
	}
	if !bytes.Equal(pack(0o644, time.Unix(1, 0)), pack(0o600, time.Unix(2e9, 0))) {
		t.Error("two checkouts give different archives")
	}
}

func TestAChartWithALinkIsRefused(t *testing.T) {
	chart := fstest.MapFS{"files/crd": {Data: []byte("../crd"), Mode: fs.ModeSymlink}}
	_, _, err := chartArchive(chart, "v1.2.3", "", nil)
	if err == nil || !strings.Contains(err.Error(), "files/crd is not a regular file") {
		t.Errorf("got %v", err)
	}
}
