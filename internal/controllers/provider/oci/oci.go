// Package oci downloads releases that are kept as OCI artifacts, with one layer for each file.
package oci

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/remote/oci"
)

// A Source is an artifact or a repository of them, with the credentials for it. It is comparable.
type Source struct {
	repository oci.Repository
	// reference is a tag, a digest, or empty.
	reference string
}

// Parse reads [http://]HOST[:PORT]/REPOSITORY[:TAG|@DIGEST], and takes the credentials from variables.
func Parse(address string, variables map[string]string) (Source, error) {
	variable := func(name string) string { return strings.TrimRight(variables[name], "\r\n") }
	s := Source{repository: oci.Repository{
		Username: variable("OCI_USERNAME"), Password: variable("OCI_PASSWORD"),
		AccessToken: variable("OCI_ACCESS_TOKEN"), RefreshToken: variable("OCI_REFRESH_TOKEN"),
	}}
	address, s.repository.PlainHTTP = strings.CutPrefix(address, "http://")
	address = strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "oci://")
	registry, path, _ := strings.Cut(address, "/")
	path, digest, _ := strings.Cut(path, "@")
	name, tag, tagged := strings.Cut(path, ":")
	s.repository.Registry, s.repository.Name, s.reference = registry, name, cmp.Or(digest, tag)
	if err := s.repository.Validate(); err != nil {
		return Source{}, err
	}
	if tagged && !oci.ValidTag(tag) {
		return Source{}, fmt.Errorf("%q is not a valid tag", tag)
	}
	return s, nil
}

// Download fetches a release of the provider with this type and name. Without
// a version it is the source's tag, or else the repository's best.
func (s Source) Download(
	ctx context.Context, providerType, name string, wanted release.Wanted,
) (r release.Release, err error) {
	client, err := oci.New(s.repository, oci.Options{Timeout: 2 * time.Minute})
	if err != nil {
		return r, err
	}
	from := repository{s, client, providerType, name}
	r.Version = wanted.Version
	if r.Version == "" {
		if r.Version, err = from.defaultVersion(ctx, wanted.Core); err != nil {
			return r, err
		}
	}
	a, err := from.artifact(ctx, r.Version)
	if err == nil {
		r.Metadata, err = a.metadata(ctx)
	}
	if err == nil {
		r.Components, err = a.file(ctx, release.MaxComponents,
			a.prefix+"components.yaml", providerType+"-components.yaml", "components.yaml")
	}
	return r, err
}

// A repository is a Source, opened for one provider.
type repository struct {
	Source
	client             *oci.Client
	providerType, name string
}

func (r repository) defaultVersion(ctx context.Context, core string) (_ string, err error) {
	tags := []string{r.reference}
	if r.reference == "" {
		if tags, err = r.client.Tags(ctx); err != nil {
			return "", fmt.Errorf("listing tags: %w", err)
		}
	}
	switch candidates := release.Candidates(tags); len(candidates) {
	case 0:
		return "", errors.New("no tag like v1.2.3 tells the version; set spec.version")
	case 1:
		return candidates[0], nil
	}
	return release.Newest(tags, core, func(tag string) ([]byte, error) {
		a, err := r.artifact(ctx, tag)
		if err != nil {
			return nil, err
		}
		return a.metadata(ctx)
	})
}

// An artifact holds the files of one version.
type artifact struct {
	ocispec.Manifest
	client    *oci.Client
	reference string
	// prefix begins the titles of files that are for this provider and version alone.
	prefix string
}

func (r repository) artifact(ctx context.Context, version string) (artifact, error) {
	a := artifact{
		client: r.client, prefix: fmt.Sprintf("%s-%s-%s-", r.providerType, r.name, version),
		reference: cmp.Or(r.reference, release.Tag(version)),
	}
	manifest, err := r.client.Manifest(ctx, a.reference)
	if err != nil {
		return a, fmt.Errorf("manifest %s: %w", a.reference, err)
	}
	if json.Unmarshal(manifest.Body, &a.Manifest) != nil {
		return a, fmt.Errorf("manifest %s is not valid", a.reference)
	}
	return a, nil
}

func (a artifact) metadata(ctx context.Context) ([]byte, error) {
	return a.file(ctx, release.MaxMetadata, a.prefix+release.MetadataFile, release.MetadataFile)
}

// file returns the first of the titles that is not empty.
func (a artifact) file(ctx context.Context, limit int64, titles ...string) ([]byte, error) {
	for _, title := range titles {
		for _, layer := range a.Layers {
			if layer.Annotations[ocispec.AnnotationTitle] != title || layer.Size == 0 {
				continue
			}
			data, err := a.client.Blob(ctx, layer.Digest, limit)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", title, err)
			}
			return data, nil
		}
	}
	return nil, fmt.Errorf("%s has no layer with the title %s", a.reference, strings.Join(titles, " or "))
}

// Credentials returns all the credentials, to be hashed into a key.
func (s Source) Credentials() string {
	r := s.repository
	return strings.Join([]string{r.Username, r.Password, r.AccessToken, r.RefreshToken}, "\x00")
}
