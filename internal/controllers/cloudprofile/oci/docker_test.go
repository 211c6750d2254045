package oci

import (
	"errors"
	"testing"

	"github.com/settle/settle/internal/remote/oci/ocitest"
)

func TestDockerRegistry(t *testing.T) {
	for name, opts := range map[string]ocitest.DockerOptions{
		"anonymous":        {},
		"htpasswd and TLS": {Username: "robot", Password: password, TLS: true},
	} {
		t.Run(name, func(t *testing.T) {
			registry, err := ocitest.StartDocker(t.Context(), opts)
			if errors.Is(err, ocitest.ErrNotInstalled) {
				t.Skip(err)
			}
			must(t, err)
			t.Cleanup(registry.Close)
			scanner := NewScanner(Options{})
			t.Cleanup(scanner.Close)
			query := Query{Repository: registry.Repository(repoName)}
			scan := func(what string, want ...Tag) {
				t.Helper()
				got, err := scanner.Scan(t.Context(), query)
				must(t, err)
				equal(t, what, withoutDigests(got), append([]Tag{}, want...))
			}

			_, err = scanner.Scan(t.Context(), query)
			wantError(t, err, "404 Not Found (NAME_UNKNOWN)")

			must(t, registry.PushIndex(repoName, "2.0", ocitest.Image{}, ocitest.Image{
				Architecture: "arm64", FeatureSet: "metal",
			}))
			must(t, registry.PushImage(repoName, "1.0.0_a", ocitest.Image{Architecture: "amd64", Created: start}))
			index := Tag{Name: "2.0", Index: true, Entries: []Image{{Architecture: "arm64", FeatureSet: "metal"}}}
			scan("first sync", Tag{Name: "1.0.0_a", Image: Image{Architecture: "amd64", Created: start}}, index)

			must(t, registry.PushImage(repoName, "1.0.0_a", ocitest.Image{Architecture: "arm64"}))
			scan("after a move", Tag{Name: "1.0.0_a", Image: Image{Architecture: "arm64"}}, index)

			must(t, registry.Delete(repoName, "1.0.0_a"))
			scan("after a delete", index)
			must(t, registry.Delete(repoName, "2.0"))
			scan("when empty")

			must(t, registry.PushComponent("landscape", "1.0.0", landscape))
			versions, err := scanner.KubernetesVersions(t.Context(), registry.Repository("landscape"), "metal")
			must(t, err)
			equal(t, "Kubernetes versions", versions, metalVersions)

			if opts.TLS {
				wrong, untrusting := query, query
				wrong.Password, untrusting.CABundle = "wrong", ""
				_, err = scanner.Scan(t.Context(), wrong)
				wantError(t, err, "401 Unauthorized", "check the username")
				_, err = scanner.Scan(t.Context(), untrusting)
				wantError(t, err, "unknown authority")
			}
		})
	}
}
