package oci

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/opencontainers/go-digest"

	"github.com/settle/settle/internal/remote/oci/ocitest"
)

func (b *bed) cacheFile() string { return b.scanner.cache.path(b.query.Repository, "tags") }

// TestCacheVersion1 opens files that must stay readable. Do not regenerate them.
func TestCacheVersion1(t *testing.T) {
	cache := &cacheDir{root: filepath.Join("testdata", "cache")}
	repo := Repository{Registry: "registry.example", Name: repoName}
	store := loadTags(cache, repo, start.Add(time.Hour))
	names := []string{"1.0.0", "2.0", "3.0.0"}
	equal(t, "tags that await a forced recheck or a second look", store.stale(names, 1), []string{"2.0", "3.0.0"})
	var tags []Tag
	for _, name := range names {
		tags = append(tags, store.records[name].tag())
	}
	equal(t, "tags", withoutDigests(tags), []Tag{
		{Name: "1.0.0", Image: Image{
			Architecture: "amd64", Version: "1.0", FeatureSet: "metal,_usi", Created: start.Add(-day),
		}},
		{Name: "2.0", Index: true, Entries: []Image{{Architecture: "arm64"}}},
		{Name: "3.0.0", Unreadable: UnreadableMissing},
	})
	equal(t, "digest", store.records["1.0.0"].Digest, digest.FromString("one"))
	equal(t, "time of the check", store.records["1.0.0"].Checked, start)
	equal(t, "doubtful", store.records["3.0.0"].Doubtful, true)
	equal(t, "the stored Recheck value is new", store.force("now", start, day), false)

	c, _ := load[component](cache, repo, "kubernetes")
	equal(t, "the component's digest", c.Digest, digest.FromString("component"))
	versions, err := c.versionsOf("metal")
	must(t, err)
	equal(t, "Kubernetes versions", versions, []KubernetesVersion{{"1.32.1", "deprecated", start}})
}

func TestADamagedCacheIsReplaced(t *testing.T) {
	replace := func(from, to string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(from), []byte(to), 1) }
	}
	for name, damage := range map[string]func([]byte) []byte{
		"empty":              func([]byte) []byte { return nil },
		"cut":                func(data []byte) []byte { return data[:len(data)/2] },
		"still valid JSON":   replace("amd64", "arm64"),
		"a later version":    replace(`"version":1`, `"version":2`),
		"another repository": replace(repoName, "other"),
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t, ocitest.Options{}, Options{CacheDir: t.TempDir()}, 3)
			want, _ := b.scan()
			data, err := os.ReadFile(b.cacheFile())
			must(t, err)
			must(t, os.WriteFile(b.cacheFile(), damage(data), 0o600))
			for _, manifests := range []int{3, 0} {
				b.restart()
				got, cost := b.scan()
				equal(t, "tags", got, want)
				equal(t, "manifests", cost.Manifests, manifests)
			}
		})
	}
}

func TestAnUnwritableCacheIsLoggedOnce(t *testing.T) {
	blocked := filepath.Join(t.TempDir(), "file") // permissions would not stop root
	must(t, os.WriteFile(blocked, nil, 0o600))
	logged := 0
	log := funcr.New(func(_, line string) { logged += strings.Count(line, "Cannot write") }, funcr.Options{})
	b := newBed(t, ocitest.Options{}, Options{CacheDir: blocked, Log: log}, 3)
	b.scan()
	_, cost := b.scan()
	equal(t, "manifests", cost.Manifests, 0)
	equal(t, "errors logged", logged, 1)

	must(t, os.Remove(blocked))
	b.scan()
	b.restart()
	_, cost = b.scan()
	equal(t, "manifests after the folder became writable", cost.Manifests, 0)
}

func TestTheCacheIsWrittenSparingly(t *testing.T) {
	b := newBed(t, bearer, Options{CacheDir: t.TempDir()}, 20)
	b.scan()
	// written reports whether the file was replaced. The link keeps the old one's inode from being used again.
	written := func(during func()) bool {
		old := filepath.Join(t.TempDir(), "old")
		must(t, os.Link(b.cacheFile(), old))
		during()
		before, err := os.Stat(old)
		must(t, err)
		after, err := os.Stat(b.cacheFile())
		must(t, err)
		return !os.SameFile(before, after)
	}
	equal(t, "written by idle polls, a failure and a restart", written(func() {
		for range 10 {
			b.wait(5 * time.Minute)
			b.scan()
		}
		b.Fail(ocitest.Fault{Status: http.StatusForbidden})
		b.scanFails("403")
		b.Heal()
		b.restart()
		b.scan()
	}), false)
	equal(t, "written an hour on", written(func() { b.wait(10 * time.Minute); b.scan() }), true)
	equal(t, "written for a new tag", written(func() { b.push("new", ""); b.scan() }), true)

	data, err := os.ReadFile(b.cacheFile())
	must(t, err)
	if bytes.Contains(data, []byte(password)) || bytes.Contains(data, []byte(bearer.Username)) {
		t.Error("the cache holds credentials")
	}

	leftover := b.cacheFile() + ".tmp123"
	must(t, os.WriteFile(leftover, nil, 0o600))
	must(t, os.Chtimes(leftover, time.Time{}, time.Now().Add(-day)))
	b.restart()
	b.scan()
	files, err := os.ReadDir(filepath.Dir(leftover))
	must(t, err)
	equal(t, "files", len(files), 1)
}

func TestCheckTimesInTheFutureDoNotPostponeRechecks(t *testing.T) {
	b := newBed(t, ocitest.Options{}, Options{CacheDir: t.TempDir()}, 20)
	b.scan()
	b.wait(-365 * day)
	b.restart()
	b.scan()
	b.wait(day)
	_, cost := b.scan()
	equal(t, "checks", cost.Heads, 20)
}
