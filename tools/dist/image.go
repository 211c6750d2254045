package main

import (
	"bytes"
	"errors"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	tarlayer "github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// imageArchive returns an OCI image layout, as a tar file, with one multi-platform image.
func imageArchive(version string, binaries []binary, license []byte) (archive []byte, err error) {
	index := v1.ImageIndex(empty.Index)
	for _, b := range binaries {
		img, err := image(version, b, license)
		if err != nil {
			return nil, err
		}
		descriptor := v1.Descriptor{Platform: &v1.Platform{OS: b.os, Architecture: b.arch}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: descriptor})
	}
	dir, err := os.MkdirTemp("", "settle-image-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}
	tag := layout.WithAnnotations(map[string]string{ocispec.AnnotationRefName: version})
	if err := path.AppendIndex(index, tag); err != nil {
		return nil, err
	}
	files, err := readFiles(os.DirFS(dir))
	if err != nil {
		return nil, err
	}
	return tarball(files...)
}

// image has no base: no shell, no libraries, and nothing to patch but Settle.
func image(version string, b binary, license []byte) (v1.Image, error) {
	content, err := b.archive(license)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	layer, err := tarlayer.LayerFromOpener(open, tarlayer.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	img, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: b.os, Architecture: b.arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/settle"}, Labels: map[string]string{
			ocispec.AnnotationSource:   "https://github.com/settle/settle",
			ocispec.AnnotationVersion:  version,
			ocispec.AnnotationLicenses: "Apache-2.0",
		}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(img, layer)
}
