package oci_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/settle/settle/internal/remote/oci"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

// tokenRegistry lists one tag for the bearer of "access", and has service answer for its tokens.
func tokenRegistry(t *testing.T, service http.HandlerFunc) oci.Repository {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			service(w, r)
		case r.Header.Get("Authorization") == "Bearer access":
			fmt.Fprintf(w, `{"tags": [%q]}`, tag)
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token",service="test"`, r.Host))
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	return oci.Repository{Registry: strings.TrimPrefix(server.URL, "http://"), Name: name, PlainHTTP: true}
}

func TestAnAccessTokenNeedsNoTokenService(t *testing.T) {
	repo := tokenRegistry(t, func(http.ResponseWriter, *http.Request) { t.Error("the token service was asked") })
	repo.AccessToken = "access"
	_, err := connect(t, repo, 0).Tags(t.Context())
	must(t, err)

	repo.AccessToken = "expired"
	wantListError(t, connect(t, repo, 0),
		"the registry answered 401 Unauthorized; check the token and its access to the repository")
}

func TestARefreshTokenIsSentAgainOnARetry(t *testing.T) {
	var calls atomic.Int32
	repo := tokenRegistry(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.PostFormValue("refresh_token") != "refresh":
			w.WriteHeader(http.StatusUnauthorized)
		case calls.Add(1) == 1:
			w.Header().Set("Connection", "close") // net/http rewinds a body by itself only on a reused connection
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, `{"access_token": "access"}`)
		}
	})
	repo.RefreshToken = "refresh"
	_, err := connect(t, repo, 0).Tags(t.Context())
	must(t, err)
}

func TestARefreshTokenFollowsNoRedirectToAnotherHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the token was passed on")
	}))
	defer other.Close()
	repo := tokenRegistry(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	})
	repo.RefreshToken = "refresh"
	wantListError(t, connect(t, repo, 0), "refusing to resend a token request body to another origin")
}

func TestAnExpiredTokenIsRenewedOnceForAll(t *testing.T) {
	t.Parallel()
	for _, status := range []int{400, 401, 403} {
		for _, noChallenge := range []bool{false, true} {
			opts := bearer
			opts.Expired = ocitest.Refusal{Status: status, NoChallenge: noChallenge}
			r, client := start(t, opts)
			m, err := client.Manifest(t.Context(), tag)
			must(t, err)
			r.ExpireTokens()
			r.TakeCounts()
			var wg sync.WaitGroup
			for range 32 {
				wg.Go(func() {
					if _, err := client.Manifest(t.Context(), tag); err != nil {
						t.Errorf("%+v: %v", opts.Expired, err)
					}
				})
				wg.Go(func() {
					if _, _, err := client.ManifestIfChanged(t.Context(), tag, m.Digest); err != nil {
						t.Errorf("%+v: %v", opts.Expired, err)
					}
				})
			}
			wg.Wait()
			if got := r.Counts(); got.Tokens != 1 || got.Manifests != 32 || got.Heads != 32 || got.Unauthorized > 64 {
				t.Errorf("%+v: got %+v", opts.Expired, got)
			}
		}
	}
}

func TestALateRefusalUsesTheRenewedToken(t *testing.T) {
	t.Parallel()
	r, client := start(t, bearer)
	_, err := client.Tags(t.Context())
	must(t, err)
	r.TakeCounts()
	r.SetFaults(func(ocitest.Request) ocitest.Fault {
		r.Heal()
		r.ExpireTokens()
		if _, err := client.Manifest(t.Context(), tag); err != nil {
			t.Error(err)
		}
		return ocitest.Fault{Status: http.StatusBadRequest}
	})
	_, err = client.Tags(t.Context())
	if err != nil || r.Counts().Tokens != 1 {
		t.Errorf("got %d tokens and error %v", r.Counts().Tokens, err)
	}
}

func TestALastingRefusalTakesThreeRequests(t *testing.T) {
	t.Parallel()
	for status, cause := range map[int]string{400: "400 Bad Request", 403: "403 Forbidden"} {
		for _, challenge := range []bool{false, true} {
			r, client := start(t, bearer)
			refusal := answer(status, "")
			if challenge { // for another scope, which oras-go would first try with the refused token
				refusal = answer(status, "", "WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",scope="aws"`)
			}
			r.SetFaults(only(ocitest.List, refusal))
			wantListError(t, client, "the registry answered "+cause)
			if got := r.Counts(); got.Total != 6 || got.Tokens != 2 {
				t.Errorf("two listings that get %d cost %+v", status, got)
			}
		}
	}
}

func TestARefusalFromABlobStoreRenewsNoToken(t *testing.T) {
	t.Parallel()
	r, client := start(t, bearer)
	store := httptest.NewServer(answer(403, "", "WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`).Handler)
	defer store.Close()
	r.SetFaults(only(ocitest.List, answer(307, "", "Location", store.URL)))
	wantListError(t, client, "the registry answered 403 Forbidden")
	if got := r.Counts().Tokens; got != 1 {
		t.Errorf("got %d tokens", got)
	}
}
