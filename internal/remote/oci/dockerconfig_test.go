package oci_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/settle/settle/internal/remote/oci"
)

func encodedAuth(pair string) string { return base64.StdEncoding.EncodeToString([]byte(pair)) }

func TestTheFormsOfADockerConfigsEntry(t *testing.T) {
	t.Parallel()
	login := oci.Repository{Username: "robot", Password: "s3:cr:et"}
	auth := encodedAuth("robot:s3:cr:et")
	for entry, want := range map[string]oci.Repository{
		`{"auth": "` + auth + `"}`:                                          login,
		`{"auth": "` + strings.TrimRight(auth, "=") + `"}`:                  login,
		`{"auth": "` + auth[:8] + `\n` + auth[8:] + `\n"}`:                  login,
		`{"auth": "` + encodedAuth("robot:s3:cr:et\n") + `"}`:               login,
		`{"auth": "` + auth + `", "username": "old", "password": "old"}`:    login,
		`{"username": "robot", "password": "s3:cr:et", "email": "a@b"}`:     login,
		`{"Username": "robot", "Password": "s3:cr:et", "auth": ""}`:         login,
		`{"auth": "` + encodedAuth("robot:") + `", "identitytoken": "abc"}`: {Username: "robot", RefreshToken: "abc"},
		`{"registrytoken": "abc"}`:                                          {AccessToken: "abc"},
	} {
		want.Registry = "example.com"
		auths := `{"example.com": ` + entry + `, "example.org": {"auth": "?"}, "example.net": 1}`
		for _, config := range []string{auths, `{"auths": ` + auths + `, "credsStore": "desktop", "HttpHeaders": {}}`} {
			got, err := oci.Repository{Registry: "example.com", Username: "unused"}.WithDockerConfig([]byte(config))
			if err != nil || got != want {
				t.Errorf("%s gives %q, %q, %q, %q, %v", config, got.Username, got.Password, got.RefreshToken, got.AccessToken, err)
			}
		}
	}
}

func TestOnlyTheBestEntryOfTheRegistryIsUsed(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		registry string
		// matching is in the order of preference.
		matching, foreign []string
	}{
		{"r.example.com", []string{
			"r.example.com/os/gardenlinux", "https://r.example.com/v2/os/", "r.example.com", "r.example.com:443",
			"http://r.example.com", "HTTPS://R.Example.com/v1/", "*.example.com", "r.example.com/os/garden",
		}, []string{
			"", "*", "*.com", "example.com", "r.example.com:5000", "r.example.com:80", "r.example.com.example.org",
			"example.org/r.example.com", "r.example.com@example.org", "https://index.docker.io/v1/",
		}},
		{"R.example.com:5000", []string{"https://r.example.com:5000", "*.example.com:5000"},
			[]string{"r.example.com", "*.example.*", "*.example.com:*"}},
		{"[::1]:5000", []string{"http://[::1]:5000/v2/"}, []string{"[::1]"}},
		{"docker.io", []string{"docker.io", "registry-1.docker.io", "https://index.docker.io/v1/"}, nil},
		{"registry-1.docker.io", []string{"https://index.docker.io/v1/", "https://index.docker.io/v1/access-token"},
			[]string{"hub.docker.io"}},
	} {
		for i := range len(tc.matching) + 1 {
			var entries []string
			for _, key := range append(tc.foreign, tc.matching[i:]...) {
				entries = append(entries, fmt.Sprintf(`%q: {"username": "robot", "password": "for %[1]s"}`, key))
			}
			repo := oci.Repository{Registry: tc.registry, Name: "os/gardenlinux"}
			got, err := repo.WithDockerConfig([]byte(`{"auths": {` + strings.Join(entries, ",") + `}}`))
			if i == len(tc.matching) {
				if err == nil || got != repo {
					t.Errorf("%s got the password %q", tc.registry, got.Password)
				}
			} else if err != nil || got.Password != "for "+tc.matching[i] {
				t.Errorf("%s got the password %q (%v), want that for %s", tc.registry, got.Password, err, tc.matching[i])
			}
		}
	}
}

func TestADockerConfigWithoutCredentialsIsRefusedAndNotQuoted(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		`hidden`:              "not JSON of the form",
		`{"auths": "hidden"}`: "not JSON of the form",
		`{"auths": {"hidden.example.com": {"auth": "hidden"}}}`:  "no entry for example.com",
		`{"credHelpers": {"hidden.example.com": "hidden"}}`:      "no entry for example.com",
		`{"auths": {"example.com": {}}, "credsStore": "hidden"}`: "leaves example.com to a credential helper",
		`{"credHelpers": {"example.com": "hidden"}}`:             "leaves example.com to a credential helper",
		`{"auths": {"example.com": "hidden"}}`:                   "is not an object",
		`{"auths": {"example.com": {"password": "hidden"}}}`: "neither a username with a password, " +
			"nor a token",
		`{"auths": {"example.com": {"auth": "robot:hidden"}}}`:                  "not username:password in base64",
		`{"auths": {"example.com": {"auth": "` + encodedAuth("hidden") + `"}}}`: "not username:password in base64",
	} {
		_, err := oci.Repository{Registry: "example.com"}.WithDockerConfig([]byte(config))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}
