package release_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/controllers/provider/release"
)

const metadata = `releaseSeries: [{major: 0, minor: 1, contract: v1beta1}, {major: 1, minor: 0, contract: v1beta2}, ` +
	`{major: 0, minor: 0, contract: v1alpha4}]`

func wantText(t *testing.T, got string, err error, want string) {
	t.Helper()
	if err != nil {
		got = err.Error()
	}
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestContract(t *testing.T) {
	for version, want := range map[string]string{
		"v0.1.7": "v1beta1", "v1.0.0-rc.1": "v1beta2", "v0.0.1": `has the contract "v1alpha4"; only`,
		"v2.0.0": "no releaseSeries entry for 2.0",
	} {
		got, err := release.Contract([]byte(metadata), version)
		wantText(t, got, err, want)
	}
}

func TestCandidatesPutReleasesFirst(t *testing.T) {
	got := release.Candidates([]string{"v1.9.0", "latest", "v2.0.0-rc.1", "v1.10.0", "v1.9.0", "v1.2"})
	if want := []string{"v1.10.0", "v1.9.0", "v2.0.0-rc.1"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestChoose(t *testing.T) {
	for _, c := range []struct{ configMaps, wanted, want string }{
		{"v1.9.0 v1.10.0", "", "v1.10.0 has v1.10.0"},
		{"v1.9.0 v1.10.0", "v1.9.0", "v1.9.0 has v1.9.0"},
		{"v9.0.0=v1.0.0 b=v1.1.0", "", "b has v1.1.0"},
		{"v1.9.0 v1.10.0", "v1.8.0", "no ConfigMap holds the version v1.8.0; there are v1.10.0, v1.9.0"},
		{"v1.0.0 b=v1.0.0", "v1.0.0", "several ConfigMaps hold the version v1.0.0: v1.0.0, b"},
		{"v1.0.0 notes", "v1.0.0", `ConfigMap notes has the version "notes"`},
		{"", "", "no ConfigMap matches"},
	} {
		var list []metav1.PartialObjectMetadata
		for entry := range strings.FieldsSeq(c.configMaps) {
			name, label, _ := strings.Cut(entry, "=")
			list = append(list, metav1.PartialObjectMetadata{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{release.VersionLabel: label}},
			})
		}
		name, version, err := release.Choose(list, c.wanted)
		wantText(t, name+" has "+version, err, c.want)
	}
}

func TestAConfigMapGivesBackWhatWasStored(t *testing.T) {
	cm := &corev1.ConfigMap{}
	for _, c := range []struct {
		components []byte
		compressed bool
	}{{bytes.Repeat([]byte("a"), 1<<20), true}, {[]byte("small"), false}, {[]byte("\xff"), true}} {
		want := release.Release{Version: "v1.0.0", Metadata: []byte(metadata), Components: c.components}
		if err := want.Store(cm); err != nil {
			t.Fatal(err)
		}
		got, err := release.FromConfigMap(cm, want.Version)
		if err != nil || !reflect.DeepEqual(got, want) || (cm.BinaryData != nil) != c.compressed {
			t.Errorf("%d bytes came back as %d, %v", len(c.components), len(got.Components), err)
		}
	}
	noise := make([]byte, 2<<20)
	_, _ = rand.Read(noise)
	wantText(t, "", release.Release{Components: noise}.Store(cm), "do not fit")
}

func TestABadConfigMapIsRefused(t *testing.T) {
	zeros := func(n int) []byte {
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		_, _ = w.Write(make([]byte, n))
		w.Close()
		return packed.Bytes()
	}
	small := zeros(1000)
	for _, c := range []struct {
		metadata, compressed string
		packed               []byte
		want                 string
	}{
		{"", "", nil, "data.metadata is missing"},
		{metadata, "", nil, "data.components is missing"},
		{metadata, "true", nil, "binaryData.components is missing"},
		{metadata, "", small, "needs the annotation"},
		{metadata, "true", small[:len(small)-4], "not valid gzip"},
		{metadata, "true", bytes.Repeat(zeros(1<<20), 33), "more than the limit of 32 MiB"},
	} {
		_, err := release.FromConfigMap(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{release.CompressedAnnotation: c.compressed}},
			Data:       map[string]string{"metadata": c.metadata}, BinaryData: map[string][]byte{"components": c.packed},
		}, "v1.0.0")
		wantText(t, "", err, c.want)
	}
}

func TestALoginPageIsNoRelease(t *testing.T) {
	wantText(t, "", release.Release{Metadata: []byte("<html>"), Components: []byte("<html>")}.Check(), "no releaseSeries")
	wantText(t, "", release.Release{Metadata: []byte(metadata)}.Check(), "empty")
}

func TestAFolderGivesBackOnlyWhatIsWhole(t *testing.T) {
	folder, want := release.Folder(t.TempDir()), release.Release{
		Version: "v1.0.0", Metadata: []byte(metadata), Components: []byte("components"),
	}
	if err := folder.Save("key", want); err != nil {
		t.Fatal(err)
	}
	if got, found := folder.Load("key", "v1.0.0"); !found || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	_, otherKey := folder.Load("other", "v1.0.0")
	_, otherVersion := folder.Load("key", "v1.0.1")
	files, _ := filepath.Glob(filepath.Join(string(folder), "*"))
	data, _ := os.ReadFile(files[0])
	data[len(data)-6] ^= 1 // in the checksum
	if err := os.WriteFile(files[0], data, 0o600); err != nil {
		t.Fatal(err)
	}
	_, damaged := folder.Load("key", "v1.0.0")
	wantText(t, fmt.Sprint(len(files), otherKey, otherVersion, damaged), nil, "1 false false false")
}
