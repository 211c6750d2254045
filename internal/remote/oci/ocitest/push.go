package ocitest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Pusher fills a registry through the distribution API. To push to a tag that exists moves it.
type Pusher struct {
	base  string
	send  func(*http.Request) (*http.Response, error)
	blobs sync.Map // the "repository@digest" that are there already
}

func newPusher(base string, send func(*http.Request) (*http.Response, error)) *Pusher {
	return &Pusher{base: base, send: send}
}

// Image gives the annotations of an image. What is empty is left out.
type Image struct {
	Architecture, Version, FeatureSet string
	Created                           time.Time
	// Annotations are added, and win over the fields.
	Annotations map[string]string
	// Platform is for an entry of an index. The default is gardenlinux on Architecture.
	Platform *ocispec.Platform
}

func (i Image) annotations() map[string]string {
	all := map[string]string{"architecture": i.Architecture, "version": i.Version, "feature_set": i.FeatureSet}
	if !i.Created.IsZero() {
		all[ocispec.AnnotationCreated] = i.Created.Format(time.RFC3339)
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	maps.Copy(all, i.Annotations)
	return all
}

// PushImage pushes a small image. No other tag shares its digest, so that it can be deleted alone.
func (p *Pusher) PushImage(repository, tag string, image Image) error {
	annotations := image.annotations()
	annotations[ocispec.AnnotationRefName] = tag
	_, err := p.pushArtifact(repository, tag, annotations, nil)
	return err
}

// PushImages pushes n amd64 images with the tags and versions 1000.0.0, 1001.0.0 and so on, and returns the tags.
func (p *Pusher) PushImages(repository string, n int) ([]string, error) {
	tags := make([]string, n)
	for i := range tags {
		tags[i] = fmt.Sprintf("%d.0.0", 1000+i)
		image := Image{Architecture: "amd64", Version: tags[i], FeatureSet: "base,server,metal,gardener,_prod"}
		if err := p.PushImage(repository, tags[i], image); err != nil {
			return nil, err
		}
	}
	return tags, nil
}

// PushIndex pushes an index with the annotations of own, and an untagged image for each entry.
func (p *Pusher) PushIndex(repository, tag string, own Image, entries ...Image) error {
	index := ocispec.Index{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex,
		Annotations: own.annotations(), Manifests: []ocispec.Descriptor{},
	}
	index.Annotations[ocispec.AnnotationRefName] = tag
	for _, entry := range entries {
		d, err := p.pushArtifact(repository, "", entry.annotations(), nil)
		if err != nil {
			return err
		}
		d.Annotations, d.Platform = entry.annotations(), entry.Platform
		if d.Platform == nil {
			d.Platform = &ocispec.Platform{OS: "gardenlinux", Architecture: entry.Architecture}
		}
		index.Manifests = append(index.Manifests, d)
	}
	body, err := json.Marshal(index)
	if err != nil {
		return err
	}
	return p.PushManifest(repository, tag, index.MediaType, body)
}

// PushArtifact pushes a manifest whose layers came from PushBlob.
func (p *Pusher) PushArtifact(repository, tag string, layers ...ocispec.Descriptor) error {
	_, err := p.pushArtifact(repository, tag, map[string]string{ocispec.AnnotationRefName: tag}, layers)
	return err
}

func (p *Pusher) pushArtifact(
	repository, tag string, annotations map[string]string, layers []ocispec.Descriptor,
) (ocispec.Descriptor, error) {
	config, err := p.PushBlob(repository, ocispec.MediaTypeImageConfig, []byte("{}"))
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	body, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: config, Layers: append([]ocispec.Descriptor{}, layers...), Annotations: annotations,
	})
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	d := describe(ocispec.MediaTypeImageManifest, body)
	if tag == "" {
		tag = d.Digest.String()
	}
	return d, p.PushManifest(repository, tag, d.MediaType, body)
}

// PushManifest pushes any bytes as a manifest. The in-process registry takes even malformed ones.
func (p *Pusher) PushManifest(repository, reference, mediaType string, body []byte) error {
	_, err := p.do(http.MethodPut, p.manifestURL(repository, reference), mediaType, body)
	return err
}

// PushBlob pushes a blob and describes it.
func (p *Pusher) PushBlob(repository, mediaType string, body []byte) (ocispec.Descriptor, error) {
	d := describe(mediaType, body)
	key := repository + "@" + d.Digest.String()
	if _, there := p.blobs.Load(key); there {
		return d, nil
	}
	header, err := p.do(http.MethodPost, p.base+"/v2/"+repository+"/blobs/uploads/", "", nil)
	if err != nil {
		return d, err
	}
	upload, err := url.Parse(header.Get("Location"))
	if err != nil {
		return d, err
	}
	query := upload.Query()
	query.Set("digest", d.Digest.String())
	if _, err := p.do(http.MethodPut, p.base+upload.Path+"?"+query.Encode(), "application/octet-stream",
		body); err != nil {
		return d, err
	}
	p.blobs.Store(key, true)
	return d, nil
}

// Delete removes a tag.
func (p *Pusher) Delete(repository, tag string) error {
	header, err := p.do(http.MethodHead, p.manifestURL(repository, tag), "", nil)
	if err != nil {
		return err
	}
	if _, err = p.do(http.MethodDelete, p.manifestURL(repository, tag), "", nil); err != nil {
		// Before version 3, docker-registry deletes only by digest.
		_, err = p.do(http.MethodDelete, p.manifestURL(repository, header.Get("Docker-Content-Digest")), "", nil)
	}
	return err
}

func (p *Pusher) manifestURL(repository, reference string) string {
	return p.base + "/v2/" + repository + "/manifests/" + reference
}

func (p *Pusher) do(method, target, contentType string, body []byte) (http.Header, error) {
	req, err := http.NewRequestWithContext(context.Background(), method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("Accept", ocispec.MediaTypeImageManifest+", "+ocispec.MediaTypeImageIndex)
	resp, err := p.send(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	answer, _ := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, req.URL.Path, resp.Status, answer)
	}
	return resp.Header, nil
}

func describe(mediaType string, body []byte) ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(body), Size: int64(len(body))}
}
