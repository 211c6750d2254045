package kubebin

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/settle/settle/internal/term"
)

const program = "#!/bin/sh\necho Kubernetes\n"

// TestMain doubles as a second process that installs from a URL.
func TestMain(m *testing.M) {
	url := os.Getenv("KUBEBIN_TEST_URL")
	if url == "" {
		os.Exit(m.Run())
	}
	c := cache{
		dir:      os.Getenv("KUBEBIN_TEST_CACHE"),
		sources:  []source{served(url, program)},
		progress: term.NewProgress(os.Stderr),
	}
	if _, err := c.get(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func installer(t *testing.T, url, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "KUBEBIN_TEST_URL="+url, "KUBEBIN_TEST_CACHE="+dir)
	return cmd
}

func archiveOf(apiserver string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	files := tar.NewWriter(zipped)
	for _, name := range []string{"controller-tools/envtest/etcd", "controller-tools/envtest/kube-apiserver"} {
		_ = files.WriteHeader(&tar.Header{Name: name, Size: int64(len(apiserver))})
		_, _ = files.Write([]byte(apiserver))
	}
	_, _ = files.Close(), zipped.Close()
	return out.Bytes()
}

func released(url, apiserver string) release {
	return release{url: url, sha512: fmt.Sprintf("%x", sha512.Sum512(archiveOf(apiserver))), idleTimeout: time.Minute}
}

func served(url, apiserver string) source { return fromRelease(released(url, apiserver)) }

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func sendWhole(apiserver string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archiveOf(apiserver)) }
}

func sendHalf(w http.ResponseWriter) {
	archive := archiveOf(program)
	w.Header().Set("Content-Length", fmt.Sprint(len(archive)))
	_, _ = w.Write(archive[:len(archive)/2])
	_ = http.NewResponseController(w).Flush()
}

func writeProgram(t *testing.T, dir, name, script string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(path, []byte(script), 0o755)); err != nil {
		t.Fatal(err)
	}
	return path
}

func expectEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	var got []string
	for _, e := range entries {
		got = append(got, e.Name())
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the folder holds %v (%v), want %v", got, err, want)
	}
}

func TestAssetsComeBeforePathAndPathBeforeTheCache(t *testing.T) {
	assets, path := t.TempDir(), t.TempDir()
	t.Setenv("KUBEBUILDER_ASSETS", assets)
	t.Setenv("PATH", path)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	userCache, _ := os.UserCacheDir()
	manager := writeProgram(t, path, controllerManager, program)

	for _, dir := range []string{filepath.Join(userCache, "settle", "kubernetes", "source-1.37.2"), path, assets} {
		want := Binaries{writeProgram(t, dir, apiServer, program), manager}
		if got, err := Get(t.Context(), nil); got != want || err != nil {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestEachSourceIsTriedInTurn(t *testing.T) {
	const micromamba = `#!/bin/sh
case "$*" in *"--override-channels --channel conda-forge kubernetes-server=1.34.3") ;; *) exit 1 ;; esac
mkdir -p "$5/bin" && cp "$TOOLS/program" "$5/bin/kube-apiserver" &&
	cp "$TOOLS/program" "$5/bin/kube-controller-manager"`
	const goTool = `#!/bin/sh
[ "$1" = list ] && echo "go: downloading" && echo "GoMod=$TOOLS/their.mod" && exit
grep -qx "replace k8s.io/client-go => k8s.io/client-go v0.37.2" go.mod && cp "$TOOLS/program" "$4"`
	const failing = "#!/bin/sh\necho no network; exit 1"

	for _, tc := range []struct {
		name, micromamba, goTool string
		status                   int
		folder, says             string
	}{
		{"conda", micromamba, goTool, http.StatusOK, "conda-1.34.3", "from conda-forge"},
		{"download", failing, goTool, http.StatusOK, "envtest-1.34.1", "no network"},
		{"build", failing, goTool, http.StatusNotFound, "source-1.37.2", "That takes 7 minutes"},
		{"none", failing, failing, http.StatusNotFound, "", "Could not download it: the server answered 404"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tools := t.TempDir()
			t.Setenv("TOOLS", tools)
			t.Setenv("PATH", tools+":/usr/bin:/bin")
			writeProgram(t, tools, "micromamba", tc.micromamba)
			writeProgram(t, tools, "go", tc.goTool)
			writeProgram(t, tools, "program", program)
			writeProgram(t, tools, "their.mod", "replace (\n\tk8s.io/client-go => ./staging/src/k8s.io/client-go\n)\n")
			url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(tc.status)
				_, _ = w.Write(archiveOf(program))
			})

			var said strings.Builder
			sources := []source{fromConda(), served(url, program), fromModule()}
			c := cache{dir: t.TempDir(), sources: sources, progress: term.NewProgress(&said)}
			bin, err := c.get(t.Context())
			if !strings.Contains(said.String(), tc.says) {
				t.Errorf("the progress lacks %q:\n%s", tc.says, &said)
			}
			if tc.folder == "" {
				if !errors.Is(err, ErrUnavailable) || strings.Count(err.Error(), "could not") != 3 {
					t.Errorf("got %v, want all three failures", err)
				}
				expectEntries(t, c.dir, "lock")
				return
			}
			if want := filepath.Join(c.dir, tc.folder, apiServer); err != nil || bin.APIServer != want {
				t.Fatalf("got %v, %v; want %s", bin, err, want)
			}
			expectEntries(t, c.dir, slices.Sorted(slices.Values([]string{tc.folder, "lock"}))...)
		})
	}
}

func TestABadDownloadNeverEntersTheCache(t *testing.T) {
	const broken = "#!/bin/sh\nexit 3\n"
	stall := func(w http.ResponseWriter, r *http.Request) {
		sendHalf(w)
		<-r.Context().Done()
	}
	for _, tc := range []struct {
		name, apiserver string
		handler         http.HandlerFunc
		want            string
	}{
		{"other content", program, sendWhole(broken), "checksum"},
		{"cut short", program, func(w http.ResponseWriter, _ *http.Request) { sendHalf(w) }, "unexpected EOF"},
		{"stalled", program, stall, "sent nothing"},
		{"does not run", broken, sendWhole(broken), "does not run"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := released(serve(t, tc.handler), tc.apiserver)
			if tc.name == "stalled" {
				r.idleTimeout = 100 * time.Millisecond
			}
			c := cache{dir: t.TempDir(), sources: []source{fromRelease(r)}}
			if _, err := c.get(t.Context()); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want an error with %q", err, tc.want)
			}
			expectEntries(t, c.dir, "lock")
		})
	}
}

func TestTwoProcessesDownloadOnce(t *testing.T) {
	var downloads atomic.Int32
	asked, secondWaits := make(chan struct{}, 2), make(chan struct{})
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		asked <- struct{}{}
		select {
		case <-secondWaits:
			_, _ = w.Write(archiveOf(program))
		case <-r.Context().Done():
		}
	})
	dir := t.TempDir()
	first := installer(t, url, dir)
	if err := first.Start(); err != nil {
		t.Fatal(err)
	}
	<-asked

	progress := writerFunc(func(p []byte) (int, error) {
		if bytes.Contains(p, []byte("Waiting for another process")) {
			close(secondWaits)
		}
		return len(p), nil
	})
	second := cache{dir: dir, sources: []source{served(url, program)}, progress: term.NewProgress(progress)}
	_, err := second.get(t.Context())
	if err := errors.Join(err, first.Wait()); err != nil || downloads.Load() != 1 {
		t.Errorf("%d downloads, error %v; want 1 and none", downloads.Load(), err)
	}
}

func TestAnInterruptedInstallationIsStartedAfresh(t *testing.T) {
	halfway := make(chan struct{})
	hanging := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sendHalf(w)
		halfway <- struct{}{}
		<-r.Context().Done()
	})
	dir := t.TempDir()

	ctx, interrupt := context.WithCancel(t.Context())
	go func() { <-halfway; interrupt() }()
	c := cache{dir: dir, sources: []source{served(hanging, program)}}
	_, err := c.get(ctx)
	if !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnavailable) {
		t.Errorf("after Ctrl-C got %v, want only the cancellation", err)
	}
	expectEntries(t, dir, "lock")

	killed := installer(t, hanging, dir)
	if err := killed.Start(); err != nil {
		t.Fatal(err)
	}
	<-halfway
	_, _ = killed.Process.Kill(), killed.Wait()
	writeProgram(t, filepath.Join(dir, "partial-after-a-power-cut", "bin"), apiServer, program[:3])

	c.sources = []source{served(serve(t, sendWhole(program)), program)}
	bin, err := c.get(t.Context())
	if content, _ := os.ReadFile(bin.APIServer); err != nil || string(content) != program {
		t.Fatalf("installed %q, error %v; want the whole program", content, err)
	}
	expectEntries(t, dir, "envtest-1.34.1", "lock")
}

func TestPinnedReleasesAreThoseThatControllerToolsPublishes(t *testing.T) {
	const pkg = "sigs.k8s.io/controller-tools/pkg/version"
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Module.Dir}}", pkg).Output()
	if err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "envtest-releases.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var index struct {
		Releases map[string]map[string]struct {
			Hash     string
			SelfLink string `yaml:"selfLink"`
		}
	}
	if err := yaml.Unmarshal(content, &index); err != nil {
		t.Fatal(err)
	}
	published := index.Releases["v"+releaseVersion]
	delete(published, "envtest-v"+releaseVersion+"-windows-amd64.tar.gz")
	if len(published) != len(releaseChecksums) {
		t.Errorf("%d archives are pinned, and %d published", len(releaseChecksums), len(published))
	}
	for platform := range releaseChecksums {
		goos, goarch, _ := strings.Cut(platform, "-")
		pinned := pinnedRelease(goos, goarch)
		if want := published[filepath.Base(pinned.url)]; pinned.url != want.SelfLink || pinned.sha512 != want.Hash {
			t.Errorf("%s: pinned %v, published %v", platform, pinned, want)
		}
	}
}
