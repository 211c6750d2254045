package oci

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/settle/settle/internal/remote/oci"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

func answer(contentType, body string) ocitest.Fault {
	return ocitest.Fault{Handler: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write([]byte(body))
	}}
}

func TestScanDescribesEveryTag(t *testing.T) {
	b := newBed(t, ocitest.Options{PageSize: 3}, Options{CacheDir: t.TempDir()}, 0)
	created := start.In(time.FixedZone("", 3600))
	must(t, b.PushImage(repoName, "a-image", ocitest.Image{
		Architecture: "x86_64", Version: "1877.4", FeatureSet: "sci, _usi", Created: created,
	}))
	must(t, b.PushIndex(repoName, "b-index", ocitest.Image{Version: "1877.4"},
		ocitest.Image{
			Architecture: "aarch64", FeatureSet: "metal", Platform: &ocispec.Platform{OS: "linux", Architecture: "arm64"},
		},
		ocitest.Image{Platform: &ocispec.Platform{OS: "unknown", Architecture: "unknown"}},
		ocitest.Image{Platform: &ocispec.Platform{OS: "linux", Architecture: "amd64"}}))
	must(t, b.PushManifest(repoName, "c-docker", oci.MediaTypeDockerManifest, []byte(`{"schemaVersion":2}`)))
	must(t, b.PushManifest(repoName, "d-cut", ocispec.MediaTypeImageManifest, []byte(`{"schemaVersion":2`)))
	must(t, b.PushManifest(repoName, "e-null", ocispec.MediaTypeImageManifest, []byte(`null`)))
	must(t, b.PushManifest(repoName, "f-type", "application/x-other", []byte(`{"schemaVersion":2}`)))
	must(t, b.PushManifest(repoName, "g-huge", ocispec.MediaTypeImageManifest, make([]byte, oci.MaxManifestBytes+1)))
	must(t, b.PushImage(repoName, "h-long", ocitest.Image{FeatureSet: strings.Repeat("x", maxAnnotationBytes+1)}))
	want := []Tag{
		{Name: "a-image", Image: Image{Architecture: "x86_64", Version: "1877.4", FeatureSet: "sci, _usi", Created: start}},
		{Name: "b-index", Index: true, Image: Image{Version: "1877.4"}, Entries: []Image{
			{Architecture: "aarch64", FeatureSet: "metal"}, {Architecture: "amd64"},
		}},
		{Name: "c-docker"},
		{Name: "d-cut", Unreadable: UnreadableMalformed},
		{Name: "e-null", Unreadable: UnreadableMalformed},
		{Name: "f-type", Unreadable: UnreadableMediaType},
		{Name: "g-huge", Unreadable: UnreadableTooLarge},
		{Name: "h-long", Unreadable: UnreadableTooLarge},
	}
	got, cost := b.scan()
	equal(t, "tags", got, want)
	equal(t, "manifests", cost.Manifests, len(want))

	got[1].Entries[0].Architecture = "a caller's edit"
	for _, when := range []string{"again", "after a restart"} {
		got, _ = b.scan()
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", when, got)
		}
		b.restart()
	}
}

func TestParseCreated(t *testing.T) {
	for _, value := range []string{
		"", "yesterday", "0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "1969-12-31T16:00:01-08:00",
		"1980-01-01T00:00:01Z", "9999-12-31T23:00:00-02:00",
	} {
		equal(t, value, parseCreated(value), time.Time{})
	}
}

func TestPatterns(t *testing.T) {
	b := newBed(t, ocitest.Options{}, Options{}, 3)
	b.query.Include, b.query.Exclude = `^100[01]\.`, `1\.0\.0`
	tags, cost := b.scan()
	equal(t, "excluded tags", tags[1:], []Tag{{Name: "1001.0.0", Excluded: true}, {Name: "1002.0.0", Excluded: true}})
	equal(t, "the admitted tag", tags[0].Version, "1000.0.0")
	equal(t, "requests", cost.Total, 2)

	b.query.Exclude = "("
	b.scanFails("the exclude pattern", "missing closing )")
	b.query.Include = "*"
	b.scanFails("the include pattern")
}

func TestAnInvalidTagIsNeverRequested(t *testing.T) {
	b := newBed(t, ocitest.Options{}, Options{}, 0)
	b.Fail(answer("application/json", `{"tags":["../../x"]}`))
	tags, cost := b.scan()
	equal(t, "tags", tags, []Tag{{Name: "../../x", Unreadable: UnreadableName}})
	equal(t, "requests", cost.Total, 1)
}

func TestAScanIsWholeOrAnError(t *testing.T) {
	for want, fault := range map[string]ocitest.Fault{
		"429 Too Many Requests":     {Status: http.StatusTooManyRequests},
		"500 Internal Server Error": {Status: http.StatusInternalServerError},
		"403 Forbidden":             {Status: http.StatusForbidden},
		"connection was cut":        {Cut: true},
		"answer is":                 answer("text/html", "<p>Down for maintenance"),
	} {
		t.Run(want, func(t *testing.T) {
			b := newBed(t, bearer, Options{CacheDir: t.TempDir(), Parallel: 4}, 40)
			b.Fail(fault)
			b.scanFails("listing the tags of "+b.query.String(), want)

			b.FailTag(b.tags[20], fault)
			first := b.scanFails(repoName+":"+b.tags[20], want)
			equal(t, "the second error", b.scanFails(), first)

			b.Heal()
			b.restart()
			tags, cost := b.scan()
			equal(t, "tags", len(tags), 40)
			atMost(t, "manifests after the failure and a restart", cost.Manifests, 20)

			b.FailTag(b.tags[20], fault)
			b.query.Recheck = "now"
			b.scanFails(b.tags[20], want)
			b.Heal()
			healed, _ := b.scan()
			equal(t, "tags after a failed recheck", healed, tags)
		})
	}
}

func TestTheFirstFailingTagIsReported(t *testing.T) {
	b := newBed(t, ocitest.Options{}, Options{}, 30)
	later := make(chan struct{})
	b.SetFaults(func(req ocitest.Request) ocitest.Fault {
		switch req.Reference {
		case b.tags[3]:
			<-later
			return ocitest.Fault{Status: http.StatusForbidden}
		case b.tags[20]:
			close(later)
			return ocitest.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Minute}
		}
		return ocitest.Fault{}
	})
	_, err := b.scanner.Scan(t.Context(), b.query)
	wantError(t, err, b.tags[3], "403")
	var throttled interface{ RetryAfter() time.Duration }
	if !errors.As(err, &throttled) || throttled.RetryAfter() != time.Minute {
		t.Errorf("error %q does not carry the other tag's Retry-After", err)
	}
}

func TestACancelledScanKeepsItsProgress(t *testing.T) {
	b := newBed(t, ocitest.Options{}, Options{Parallel: 1}, 10)
	ctx, cancel := context.WithCancel(t.Context())
	b.SetFaults(func(req ocitest.Request) ocitest.Fault {
		if req.Reference == b.tags[6] {
			// A second scan of the repository gives up when its context does.
			cancel()
			_, err := b.scanner.Scan(ctx, b.query)
			if !errors.Is(err, context.Canceled) {
				t.Errorf("the waiting scan returned %v", err)
			}
		}
		return ocitest.Fault{Hang: req.Reference == b.tags[6]}
	})
	_, err := b.scanner.Scan(ctx, b.query)
	wantError(t, err, "reading the manifests of "+b.query.String()+": context canceled")
	b.Heal()
	_, cost := b.scan()
	equal(t, "manifests", cost.Manifests, 4)
}

func TestRandomFailuresOnlyDelay(t *testing.T) {
	registry := bearer
	registry.PageSize = 100
	b := newBed(t, registry, Options{}, 1000)
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	b.SetFaults(func(ocitest.Request) ocitest.Fault {
		mu.Lock()
		defer mu.Unlock()
		faults, i := []ocitest.Fault{{Status: 429}, {Status: 500}, {Status: 503}, {Cut: true}}, random.IntN(40)
		if i < len(faults) {
			return faults[i]
		}
		return ocitest.Fault{}
	})
	for try := 1; ; try++ {
		tags, err := b.scanner.Scan(t.Context(), b.query)
		if err == nil {
			equal(t, "tags", len(tags), 1000)
			equal(t, "the first wrong tag", slices.IndexFunc(tags, func(tag Tag) bool { return tag.Version != tag.Name }), -1)
			return
		}
		if try == 5 {
			t.Fatal(err)
		}
	}
}

func TestOnlyAVerifiedAnswerMakesAKnownTagUnreadable(t *testing.T) {
	for reason, fault := range map[string]ocitest.Fault{
		UnreadableMissing:   {Status: http.StatusNotFound},
		UnreadableMalformed: answer(ocispec.MediaTypeImageManifest, `{"schemaVer`),
	} {
		t.Run(reason, func(t *testing.T) {
			b := newBed(t, ocitest.Options{}, Options{}, 100)
			last := b.tags[99]
			b.FailTag(last, fault)
			tags, _ := b.scan()
			equal(t, "a tag never seen", tags[99], Tag{Name: last, Unreadable: reason})

			b.Heal()
			good, _ := b.scan()
			equal(t, "its version one poll after it appears", good[99].Version, last)

			b.FailTag(last, fault)
			b.query.Recheck = "1"
			tags, _ = b.scan()
			equal(t, "a known tag", tags, good)

			b.Heal()
			must(t, b.PushManifest(repoName, last, ocispec.MediaTypeImageManifest, []byte("junk")))
			b.query.Recheck = "2"
			tags, _ = b.scan()
			equal(t, "a tag that really moved to junk", tags[99], Tag{Name: last, Unreadable: UnreadableMalformed})
		})
	}
}

func TestManifestsAreFetchedInParallel(t *testing.T) {
	var progress []string
	b := newBed(t, ocitest.Options{TLS: true, HTTP2: true}, Options{Progress: func(repository string, done, total int) {
		progress = append(progress, fmt.Sprintf("%s %d/%d", repository, done, total))
	}}, 64)
	var arrived atomic.Int32
	all := make(chan struct{})
	b.SetFaults(func(req ocitest.Request) ocitest.Fault {
		if req.Kind == ocitest.Manifest {
			if arrived.Add(1) == 64 {
				close(all)
			}
			select {
			case <-all:
			case <-req.HTTP.Context().Done():
			}
		}
		return ocitest.Fault{}
	})
	_, cost := b.scan()
	equal(t, "manifests", cost.Manifests, 64)
	b.scan()
	var want []string
	for done := range 65 {
		want = append(want, fmt.Sprintf("%s/%s %d/64", b.Host, repoName, done))
	}
	equal(t, "progress", progress, want)
}
