package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/settle/settle/internal/controllers/cloudprofile/natural"
	"github.com/settle/settle/internal/remote/oci"
)

// KubernetesVersion is a Kubernetes version that a landscape can deploy.
type KubernetesVersion struct {
	// Version and Classification are as they were written. Classification may be empty.
	Version, Classification string
	// ExpirationDate is in UTC, or zero.
	ExpirationDate time.Time
}

// component is what one OCM component says about Kubernetes versions, in memory and in the cache folder.
type component struct {
	Digest digest.Digest `json:"digest"`
	// Providers hold only the versions that can be deployed.
	Providers []providerVersions `json:"providers"`
}

type providerVersions struct {
	Name     string         `json:"name"     yaml:"name"`
	Versions []versionEntry `json:"versions" yaml:"versions"`
}

// versionEntry has only strings, which YAML fills with the text as written: an unquoted 1.30 stays "1.30".
type versionEntry struct {
	Version        string `json:"version"                  yaml:"version"`
	Classification string `json:"classification,omitempty" yaml:"classification"`
	ExpirationDate string `json:"expirationDate,omitempty" yaml:"expirationDate"`
}

// KubernetesVersions reads the OCM component at the repository's highest SemVer tag, and returns those of the
// provider's versions for which it has a kube-apiserver, in file order. To find none is an error.
func (s *Scanner) KubernetesVersions(
	ctx context.Context, repo Repository, provider string,
) ([]KubernetesVersion, error) {
	ses, err := s.acquire(repo)
	if err != nil {
		return nil, err
	}
	defer s.release(ses)
	tags, err := ses.client.Tags(ctx)
	if err != nil {
		return nil, err
	}
	tag := highestVersion(tags)
	if tag == "" {
		return nil, fmt.Errorf("no tag of %s is a version", repo)
	}
	if err := ses.lock(ctx, repo); err != nil {
		return nil, err
	}
	defer ses.unlock()

	if ses.component == nil {
		cached, _ := load[component](s.cache, repo, "kubernetes")
		ses.component = &cached
	}
	m, changed, err := ses.client.ManifestIfChanged(ctx, tag, ses.component.Digest)
	if err != nil {
		return nil, err
	}
	if changed {
		providers, err := readComponent(ctx, ses.client, m.Body)
		if err != nil {
			return nil, fmt.Errorf("the component %s:%s: %w", repo, tag, err)
		}
		ses.component = &component{Digest: m.Digest, Providers: providers}
		save(s.cache, repo, "kubernetes", ses.component)
	}
	versions, err := ses.component.versionsOf(provider)
	if err != nil {
		return nil, fmt.Errorf("the component %s:%s: %w", repo, tag, err)
	}
	return versions, nil
}

// highestVersion returns the tag of the highest version, loosely parsed, and of its last build; of equals, the last.
func highestVersion(tags []string) (highest string) {
	var best *semver.Version
	for _, tag := range tags {
		v, err := semver.NewVersion(versionOfTag(tag))
		if err != nil || !oci.ValidTag(tag) {
			continue
		}
		if best == nil || cmp.Or(v.Compare(best), natural.Compare(v.Metadata(), best.Metadata())) >= 0 {
			best, highest = v, tag
		}
	}
	return highest
}

// versionOfTag undoes OCM's spelling of a +, which a tag cannot hold.
func versionOfTag(tag string) string {
	const plus = ".build-"
	if i := strings.LastIndex(tag, plus); i >= 0 {
		return tag[:i] + "+" + tag[i+len(plus):]
	}
	return tag
}

func (c *component) versionsOf(provider string) ([]KubernetesVersion, error) {
	i := slices.IndexFunc(c.Providers, func(p providerVersions) bool { return p.Name == provider })
	if i < 0 {
		var names []string
		for _, p := range c.Providers[:min(len(c.Providers), 20)] {
			names = append(names, fmt.Sprintf("%.64q", p.Name))
		}
		return nil, fmt.Errorf("there is no provider %q among [%s]", provider, strings.Join(names, ", "))
	}
	var versions []KubernetesVersion
	seen := map[string]versionEntry{}
	for _, entry := range c.Providers[i].Versions {
		if first, repeated := seen[entry.Version]; repeated {
			if first != entry {
				return nil, fmt.Errorf("the provider %q lists version %.64q twice, with different fields", provider, entry.Version)
			}
			continue
		}
		seen[entry.Version] = entry
		expires, err := parseExpiration(entry.ExpirationDate)
		if err != nil {
			return nil, fmt.Errorf("version %.64q has the expirationDate %.64q: %w", entry.Version, entry.ExpirationDate, err)
		}
		versions = append(versions, KubernetesVersion{entry.Version, entry.Classification, expires})
	}
	if len(versions) == 0 {
		return nil, fmt.Errorf("no version of the provider %q has a %s resource", provider, apiServerResource)
	}
	return versions, nil
}

func parseExpiration(value string) (time.Time, error) {
	if value == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, value); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, errors.New("write it like 2030-01-31T23:59:59Z")
}
