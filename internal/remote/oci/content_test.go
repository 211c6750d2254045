package oci_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/settle/settle/internal/remote/oci"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

func TestContentIsVerified(t *testing.T) {
	r, client := start(t, ocitest.Options{})
	d := digest.FromString("content")
	r.Fail(answer(200, "forged", "Docker-Content-Digest", d.String()))
	_, byTag := client.Manifest(t.Context(), tag)
	r.Fail(answer(200, "forged"))
	_, byDigest := client.Manifest(t.Context(), d.String())
	_, blob := client.Blob(t.Context(), d, 100)
	for _, err := range []error{byTag, byDigest, blob} {
		if err == nil || !strings.HasSuffix(err.Error(), "does not match its digest") {
			t.Errorf("got %v", err)
		}
	}
}

func TestALimitHoldsWithoutContentLength(t *testing.T) {
	r, client := start(t, ocitest.Options{})
	r.Fail(ocitest.Fault{Handler: func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	}})
	if _, err := client.Blob(t.Context(), digest.FromString(""), 1<<20); !errors.Is(err, oci.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheRegistrySaysNotFound(t *testing.T) {
	r, client := start(t, bearer)
	if _, err := client.Manifest(t.Context(), "absent"); !errors.Is(err, oci.ErrNotFound) {
		t.Errorf("for an absent tag, got %v", err)
	}
	r.ExpireTokens()
	r.SetFaults(only(ocitest.Token, ocitest.Fault{Status: http.StatusNotFound}))
	if _, err := client.Manifest(t.Context(), tag); err == nil || errors.Is(err, oci.ErrNotFound) {
		t.Errorf("for an absent token service, got %v", err)
	}
}

func TestManifestIfChanged(t *testing.T) {
	for what, head := range map[string]ocitest.Fault{
		"HEAD works": {}, "HEAD is refused": {Status: http.StatusMethodNotAllowed}, "HEAD has no digest": answer(200, ""),
	} {
		r, client := start(t, ocitest.Options{})
		r.SetFaults(func(req ocitest.Request) ocitest.Fault {
			if req.HTTP.Method == http.MethodHead {
				return head
			}
			return ocitest.Fault{}
		})
		first, err := client.Manifest(t.Context(), tag)
		must(t, err)
		must(t, r.PushImage(name, tag, ocitest.Image{Version: "moved"}))
		moved, changed, err := client.ManifestIfChanged(t.Context(), tag, first.Digest)
		if err != nil || !changed || !strings.Contains(string(moved.Body), "moved") {
			t.Errorf("%s: after a move, got %s and error %v", what, moved.Body, err)
		}
		r.TakeCounts()
		_, changed, err = client.ManifestIfChanged(t.Context(), tag, moved.Digest)
		if err != nil || changed || r.Counts().Total != 1 {
			t.Errorf("%s: with no move, got changed=%t, %d requests and error %v", what, changed, r.Counts().Total, err)
		}
	}
}

func TestAManifestThatHarborBlocks(t *testing.T) {
	t.Parallel()
	r, client := start(t, bearer)
	m, err := client.Manifest(t.Context(), tag)
	must(t, err)
	must(t, r.SetBlocked(name, tag, true))
	r.TakeCounts()
	_, byTag := client.Manifest(t.Context(), tag)
	_, byDigest := client.Manifest(t.Context(), m.Digest.String())
	_, _, byHead := client.ManifestIfChanged(t.Context(), tag, m.Digest)
	for _, err := range []error{byTag, byDigest, byHead} {
		if !errors.Is(err, oci.ErrBlocked) {
			t.Errorf("got %v", err)
		}
	}
	if got := r.Counts().Total; got != 3 {
		t.Errorf("three reads sent %d requests", got)
	}
}
