package oci

import (
	"context"
	_ "crypto/sha256" // the digest algorithms of the OCI specification
	_ "crypto/sha512"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// MaxManifestBytes is the size limit of a manifest.
const MaxManifestBytes = 4 << 20

// Docker's equivalents of the OCI manifest and index.
const (
	MediaTypeDockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
	MediaTypeDockerList     = "application/vnd.docker.distribution.manifest.list.v2+json"
)

const (
	digestHeader   = "Docker-Content-Digest"
	acceptManifest = ocispec.MediaTypeImageManifest + ", " + ocispec.MediaTypeImageIndex + ", " +
		MediaTypeDockerManifest + ", " + MediaTypeDockerList
)

var errDigestMismatch = errors.New("the content does not match its digest")

// Manifest is a manifest or an index as the registry sent it.
type Manifest struct {
	MediaType string
	Digest    digest.Digest
	Body      []byte
	// Verified says that the registry or the reference named the digest, so Body is what was pushed.
	Verified bool
}

// Manifest fetches the manifest with this tag or digest.
func (c *Client) Manifest(ctx context.Context, reference string) (Manifest, error) {
	m, err := c.manifest(ctx, reference)
	if err != nil {
		return Manifest{}, c.manifestError(reference, err)
	}
	return m, nil
}

// ManifestIfChanged is like Manifest, but returns false and no manifest while the tag has the known digest. Either
// way is one request where nothing changed. It prefers HEAD, which registries do not count as a pull.
func (c *Client) ManifestIfChanged(ctx context.Context, tag string, known digest.Digest) (Manifest, bool, error) {
	if known != "" && ValidTag(tag) && !c.noHeadDigest.Load() {
		r, err := c.do(ctx, http.MethodHead, c.manifestURL(tag), acceptManifest, 0)
		switch current := r.header.Get(digestHeader); {
		case errors.Is(err, errors.ErrUnsupported), err == nil && current == "":
			c.noHeadDigest.Store(true)
		case err != nil:
			return Manifest{}, false, c.manifestError(tag, err)
		case current == known.String():
			return Manifest{}, false, nil
		}
	}
	m, err := c.Manifest(ctx, tag)
	if err != nil || m.Digest == known {
		return Manifest{}, false, err
	}
	return m, true, nil
}

func (c *Client) manifest(ctx context.Context, reference string) (Manifest, error) {
	want, err := digest.Parse(reference)
	pinned := err == nil
	if !pinned && !ValidTag(reference) {
		return Manifest{}, errors.New("that is neither a tag nor a digest")
	}
	r, err := c.do(ctx, http.MethodGet, c.manifestURL(reference), acceptManifest, MaxManifestBytes)
	if err != nil {
		return Manifest{}, err
	}
	mediaType, _, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	if mediaType == "text/html" {
		return Manifest{}, errors.New("the answer is a web page, not a manifest")
	}
	if !pinned {
		want = digest.Digest(r.header.Get(digestHeader))
		// The digest of a signed Docker schema 1 manifest leaves out the signatures.
		if want.Validate() != nil || strings.HasSuffix(mediaType, "+prettyjws") {
			return Manifest{MediaType: mediaType, Digest: digest.FromBytes(r.body), Body: r.body}, nil
		}
	}
	if want.Algorithm().FromBytes(r.body) != want {
		return Manifest{}, errDigestMismatch
	}
	return Manifest{MediaType: mediaType, Digest: want, Body: r.body, Verified: true}, nil
}

func (c *Client) manifestURL(reference string) *url.URL {
	return c.url("/v2/" + c.repo.Name + "/manifests/" + reference)
}

func (c *Client) manifestError(reference string, err error) error {
	separator := ":"
	if strings.Contains(reference, ":") {
		separator = "@"
	}
	return fmt.Errorf("reading the manifest of %s%s%s: %w", c.repo, separator, reference, err)
}

// Blob fetches and verifies a blob of at most limit bytes.
func (c *Client) Blob(ctx context.Context, d digest.Digest, limit int64) ([]byte, error) {
	if d.Validate() != nil {
		return nil, fmt.Errorf("reading a blob of %s: %.80q is not a digest", c.repo, d)
	}
	r, err := c.do(ctx, http.MethodGet, c.url("/v2/"+c.repo.Name+"/blobs/"+d.String()), "*/*", limit)
	if err == nil && d.Algorithm().FromBytes(r.body) != d {
		err = errDigestMismatch
	}
	if err != nil {
		return nil, fmt.Errorf("reading the blob %s@%s: %w", c.repo, d, err)
	}
	return r.body, nil
}
