package oci_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/settle/settle/internal/remote/oci"
)

func TestAnUploadToAnotherHostIsRefused(t *testing.T) {
	storage := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the other host got a request, with the authorization %q", r.Header.Get("Authorization"))
	}))
	defer storage.Close()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _, ok := r.BasicAuth(); !ok {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Location", storage.URL+"/upload?signature=sesame")
		w.WriteHeader(http.StatusAccepted)
	}))
	defer registry.Close()
	client, err := oci.New(oci.Repository{
		Registry: registry.Listener.Addr().String(), Name: "demo", PlainHTTP: true,
		Username: "robot", Password: "sesame",
	}, oci.Options{})
	if err != nil {
		t.Fatal(err)
	}
	err = client.PushArtifact(t.Context(), "v1", "application/vnd.test", oci.File{Title: "a", Content: []byte("a")})
	if err == nil || !strings.Contains(err.Error(), "on a different host") || strings.Contains(err.Error(), "sesame") {
		t.Fatalf("got %v", err)
	}
}
