package oci

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/settle/settle/internal/remote/oci"
)

// The values of Tag.Unreadable.
const (
	UnreadableName      = "the tag's name is not valid"
	UnreadableMissing   = "the tag is listed, but its manifest is not found"
	UnreadableBlocked   = "the registry's policy blocks the manifest"
	UnreadableMalformed = "the manifest is malformed"
	UnreadableTooLarge  = "the manifest is too large"
	UnreadableMediaType = "the manifest has an unknown media type"
)

const (
	maxIndexEntries    = 1000
	maxAnnotationBytes = 4 << 10
)

// read returns what the registry says of a tag now, given the old record, if any.
func read(ctx context.Context, client *oci.Client, tag string, old *record) (*record, error) {
	if old == nil {
		old = &record{}
	}
	m, changed, err := client.ManifestIfChanged(ctx, tag, old.Digest)
	var r record
	switch {
	case errors.Is(err, oci.ErrNotFound):
		r = record{Unreadable: UnreadableMissing, Doubtful: true}
	case errors.Is(err, oci.ErrBlocked):
		r = record{Unreadable: UnreadableBlocked, Doubtful: true}
	case errors.Is(err, oci.ErrTooLarge):
		r = record{Unreadable: UnreadableTooLarge}
	case err != nil:
		return nil, err
	case !changed:
		r = *old
	default:
		r = parseManifest(m.MediaType, m.Body)
		r.Digest, r.Doubtful = m.Digest, r.Unreadable != "" && !m.Verified
	}
	r.Name = tag
	return &r, nil
}

// manifest is the part of a manifest or an index that describes images.
type manifest struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     string            `json:"mediaType"`
	Annotations   map[string]string `json:"annotations"`
	Manifests     []struct {
		Annotations map[string]string `json:"annotations"`
		Platform    struct {
			Architecture string `json:"architecture"`
			OS           string `json:"os"`
		} `json:"platform"`
	} `json:"manifests"`
}

func parseManifest(contentType string, body []byte) record {
	var m manifest
	if json.Unmarshal(body, &m) != nil {
		return record{Unreadable: UnreadableMalformed}
	}
	r := record{Image: imageOf(m.Annotations)}
	switch cmp.Or(m.MediaType, contentType) {
	case ocispec.MediaTypeImageManifest, oci.MediaTypeDockerManifest:
		m.Manifests = nil
	case ocispec.MediaTypeImageIndex, oci.MediaTypeDockerList:
		r.Index = true
	default:
		return record{Unreadable: UnreadableMediaType}
	}
	if m.SchemaVersion != 2 {
		return record{Unreadable: UnreadableMalformed}
	}
	tooLarge := r.Image.tooLarge() || len(m.Manifests) > maxIndexEntries
	for _, entry := range m.Manifests {
		if entry.Platform.OS == "unknown" && entry.Platform.Architecture == "unknown" {
			continue // an attestation
		}
		image := imageOf(entry.Annotations)
		image.Architecture = cmp.Or(image.Architecture, entry.Platform.Architecture)
		r.Entries = append(r.Entries, image)
		tooLarge = tooLarge || image.tooLarge()
	}
	if tooLarge {
		return record{Unreadable: UnreadableTooLarge}
	}
	return r
}

func imageOf(annotations map[string]string) storedImage {
	return storedImage{
		Architecture: annotations["architecture"],
		Version:      annotations["version"],
		FeatureSet:   annotations["feature_set"],
		Created:      parseCreated(annotations[ocispec.AnnotationCreated]),
	}
}

func (i storedImage) tooLarge() bool {
	return max(len(i.Architecture), len(i.Version), len(i.FeatureSet)) > maxAnnotationBytes
}

// parseCreated returns zero for the dates that reproducible builds use in place of a real one: the years 1,
// 1970 and 1980.
func parseCreated(value string) time.Time {
	t, err := time.Parse(time.RFC3339, value)
	t = t.UTC()
	if err != nil || t.Year() <= 1980 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}
