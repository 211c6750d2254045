package kubebin

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"time"
)

const (
	releaseVersion = "1.34.1"
	releaseURL     = "https://github.com/kubernetes-sigs/controller-tools/releases/download/" +
		"envtest-v%[1]s/envtest-v%[1]s-%s.tar.gz"

	maxArchiveSize = 1 << 30
)

// releaseChecksums are the SHA-512 sums in envtest-releases.yaml of the module
// sigs.k8s.io/controller-tools. A test compares them with that file.
var releaseChecksums = map[string]string{
	"darwin-amd64":  "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
	"darwin-arm64":  "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
	"linux-amd64":   "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
	"linux-arm64":   "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
	"linux-ppc64le": "c03178532caff51c98f23f64744889410fc2020ebba413c613e5449ea089586e029eea8789ac8b5ddf2a96bbcbbf6bce7f8f3edf452d3ea8a4f16cc98db303e7",
	"linux-s390x":   "222bbc39fed726a31ea89bbbb67845e58fed4aca5a30095eedc2523e928d2951445919776ae12e08edddcbc489770b53ff4851237572176d09e72f6e8de1eb09",
}

// release is an envtest archive.
type release struct {
	url, sha512 string
	// idleTimeout is how long the download may go without receiving a byte.
	idleTimeout time.Duration
}

func pinnedRelease(goos, goarch string) release {
	platform := goos + "-" + goarch
	return release{
		url:         fmt.Sprintf(releaseURL, releaseVersion, platform),
		sha512:      releaseChecksums[platform],
		idleTimeout: 30 * time.Second,
	}
}

func fromRelease(r release) source {
	return source{
		name:   "envtest-" + releaseVersion,
		action: "download it",
		fetch: func(ctx context.Context, j *job) error {
			if r.sha512 == "" {
				return errors.New("there is no release for this system")
			}
			j.progress.Printf("Downloading %s", r.url)
			archive, err := os.Create(filepath.Join(j.scratch, "envtest.tar.gz"))
			if err != nil {
				return err
			}
			defer archive.Close()
			if err := r.download(ctx, j, archive); err != nil {
				return err
			}
			if _, err := archive.Seek(0, io.SeekStart); err != nil {
				return err
			}
			return unpack(archive, apiServer, j.bin)
		},
	}
}

// download writes the archive to w, and fails unless its checksum is right.
func (r release) download(ctx context.Context, j *job, w io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	errStalled := fmt.Errorf("the server sent nothing for %v", r.idleTimeout)
	stalled := time.AfterFunc(r.idleTimeout, func() { cancel(errStalled) })
	defer stalled.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}

	sum, received, size := sha512.New(), 0, resp.ContentLength
	counter := writerFunc(func(p []byte) (int, error) {
		stalled.Reset(r.idleTimeout)
		received += len(p)
		if received > maxArchiveSize {
			return 0, fmt.Errorf("the archive is larger than %d MiB, which is the limit", maxArchiveSize>>20)
		}
		j.progress.Update("Downloading: %d of %d MiB", received>>20, max(int64(received), size)>>20)
		return len(p), nil
	})
	if _, err := io.Copy(io.MultiWriter(counter, sum, w), resp.Body); err != nil {
		return fmt.Errorf("after %d bytes: %w", received, err)
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != r.sha512 {
		return fmt.Errorf("its SHA-512 checksum begins %.16s, not %.16s, so it was discarded", got, r.sha512)
	}
	return nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// unpack copies one program from a .tar.gz to dir.
func unpack(archive io.Reader, name, dir string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("the archive has no %s", name)
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || path.Base(header.Name) != name {
			continue
		}
		out, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, files)
		return errors.Join(err, out.Sync(), out.Close())
	}
}
