package oci

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/remote/oci"
)

const artifactType = "application/vnd.settle.provider-release.v1"

// A Destination is a path in a registry, below which each provider gets a repository.
type Destination struct{ repository oci.Repository }

// ParseDestination is like [Parse], but takes no tag or digest.
func ParseDestination(address string, variables map[string]string) (Destination, error) {
	if strings.Contains(address, "@") { // and is not quoted, since it may follow a password
		return Destination{}, errors.New("give neither a login nor a digest; set OCI_USERNAME and OCI_PASSWORD")
	}
	s, err := Parse(strings.TrimSuffix(address, "/"), variables)
	if err == nil && s.reference != "" {
		err = errors.New("give no tag, since each release's is its version")
	}
	return Destination{s.repository}, err
}

// Push stores a release in the repository that is named by the provider's label, so that providers with the same
// version do not share a tag. It returns the address from which [Source.Download] gets it.
func (d Destination) Push(ctx context.Context, label, providerType string, r release.Release) (string, error) {
	repository := d.repository
	repository.Name += "/" + label
	client, err := oci.New(repository, oci.Options{Timeout: 2 * time.Minute})
	if err != nil {
		return "", err
	}
	tag := release.Tag(r.Version)
	err = client.PushArtifact(ctx, tag, artifactType,
		oci.File{Title: release.MetadataFile, Content: r.Metadata},
		oci.File{Title: providerType + "-components.yaml", Content: r.Components})
	if err != nil {
		return "", err
	}
	if repository.PlainHTTP {
		return fmt.Sprint("http://", repository), nil
	}
	return repository.String(), nil
}
