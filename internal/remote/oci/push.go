package oci

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/settle/settle/internal/remote/httpx"
)

// A File is one layer of an artifact.
type File struct {
	Title   string
	Content []byte
}

// PushArtifact stores files as `oras push` does, and points a tag at them. The same files give the same digest.
func (c *Client) PushArtifact(ctx context.Context, tag, artifactType string, files ...File) error {
	err := c.push(httpx.WithMaxBytes(ctx, MaxManifestBytes), tag, artifactType, files)
	if err == nil {
		return nil
	}
	answer, ok := errors.AsType[*errcode.ErrorResponse](err)
	if ok && (answer.Method == http.MethodPut || strings.HasPrefix(answer.URL.Path, "/v2/"+c.repo.Name+"/")) {
		err = &statusError{status: answer.StatusCode} // any other is the token service's
	}
	return fmt.Errorf("pushing %s:%s: %w", c.repo, tag, c.explain(ctx, err))
}

func (c *Client) push(ctx context.Context, tag, artifactType string, files []File) error {
	// The client's own token is for pulling.
	client := *c.auth
	client.Client, client.Cache = &http.Client{Transport: c.tokens.transport}, auth.NewCache()
	target := &remote.Repository{Reference: c.repo.reference(), PlainHTTP: c.repo.PlainHTTP, Client: &client}
	// Without this annotation, oras-go would put in the time.
	options := oras.PackManifestOptions{
		ManifestAnnotations: map[string]string{ocispec.AnnotationCreated: "1970-01-01T00:00:00Z"},
	}
	for _, file := range files {
		layer, err := oras.PushBytes(ctx, target, ocispec.MediaTypeImageLayer, file.Content)
		if err != nil {
			return err
		}
		layer.Annotations = map[string]string{ocispec.AnnotationTitle: file.Title}
		options.Layers = append(options.Layers, layer)
	}
	manifest, err := oras.PackManifest(ctx, target, oras.PackManifestVersion1_1, artifactType, options)
	if err != nil {
		return err
	}
	return target.Tag(ctx, manifest, tag)
}
