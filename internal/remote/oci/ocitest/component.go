package ocitest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"sigs.k8s.io/yaml"
)

// The media types of an OCM descriptor's layer. The ocm command writes the tar, and its successor JSON by default.
const (
	DescriptorTar  = "application/vnd.ocm.software.component-descriptor.v2+yaml+tar"
	DescriptorYAML = "application/vnd.ocm.software.component-descriptor.v2+yaml"
	DescriptorJSON = "application/vnd.ocm.software.component-descriptor.v2+json"
	// DescriptorCnudie is from Gardener's tools, which OCM grew out of.
	DescriptorCnudie = "application/vnd.gardener.cloud.cnudie.component-descriptor.v2+yaml+tar"
)

const (
	componentName   = "example.com/landscape"
	versionDataType = "application/vnd.gardener.cloud/kubernetes-versions+yaml"
)

// Component is an OCM component that lists Kubernetes versions, stored as OCM's storage backend for OCI does it.
type Component struct {
	// APIServers are the versions of its kube-apiserver resources.
	APIServers []string
	// VersionData is YAML: providers: [{name, versions: [{version, classification, expirationDate}]}].
	VersionData string

	// Encoding is the media type of the descriptor's layer. The default is DescriptorTar.
	Encoding string
	// V3 writes the schema ocm.software/v3alpha1 in place of v2.
	V3 bool
	// Folder holds the descriptor within a tar, and Gzip compresses that. OCM does neither.
	Folder string
	Gzip   bool

	// Index adds an image as a local blob, so that the tag names an index with the descriptor's manifest first.
	Index bool
	// Annotated puts the descriptor last, among layers and in an index, with the annotation that the spec gives it.
	Annotated bool

	// CompressData gzips the version data, as an input with compress: true does.
	CompressData bool
	// BlobLimit, if set, splits the version data into layers of this many bytes.
	BlobLimit int
	// DataAsArtifact stores the version data in a manifest of its own, in the index.
	DataAsArtifact bool
}

// PushComponent pushes a component under its version's tag, in which a + is spelt .build-.
func (p *Pusher) PushComponent(repository, version string, c Component) error {
	w := &componentWriter{Component: c, pusher: p, repository: repository, version: version}
	access, layers, artifacts := w.versionData()
	descriptor := w.blob(cmp.Or(c.Encoding, DescriptorTar), w.encode(w.descriptor(access)))
	configType := "application/vnd.ocm.software.component.config.v1+json"
	if c.Encoding == DescriptorCnudie {
		configType = "application/vnd.gardener.cloud.cnudie.component.config.v1+json"
	}
	config := w.blob(configType, w.json(object{"componentDescriptorLayer": descriptor}))
	annotations := map[string]string{
		"software.ocm.componentversion": "component-descriptors/" + componentName + ":" + version,
	}
	mediaType, body := ocispec.MediaTypeImageManifest, w.json(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: config, Layers: w.place(descriptor, layers), Annotations: annotations,
	})
	if c.Index {
		artifacts = append(artifacts, w.artifact(w.blob(ocispec.MediaTypeImageLayer, []byte("an image"))))
	}
	if artifacts != nil {
		manifest := describe(mediaType, body)
		w.note(p.PushManifest(repository, manifest.Digest.String(), mediaType, body))
		mediaType, body = ocispec.MediaTypeImageIndex, w.json(ocispec.Index{
			Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex,
			Manifests: w.place(manifest, artifacts), Annotations: annotations,
		})
	}
	return errors.Join(w.err, p.PushManifest(repository, strings.ReplaceAll(version, "+", ".build-"), mediaType, body))
}

// componentWriter pushes the parts of one component, and collects the errors.
type componentWriter struct {
	Component
	pusher              *Pusher
	repository, version string
	err                 error
}

type object = map[string]any

// versionData pushes the local blob, and returns its access and the layers or the artifacts that hold it.
func (w *componentWriter) versionData() (access object, layers, artifacts []ocispec.Descriptor) {
	mediaType, data := versionDataType, []byte(w.VersionData)
	if w.CompressData {
		var err error
		data, err = compress(data)
		w.note(err)
		mediaType += "+gzip"
	}
	if w.DataAsArtifact {
		artifact := w.artifact(w.blob(mediaType, data))
		return localBlob(artifact.MediaType, artifact), nil, []ocispec.Descriptor{artifact}
	}
	chunks := [][]byte{data}
	if w.BlobLimit > 0 {
		chunks = slices.Collect(slices.Chunk(data, w.BlobLimit))
	}
	for _, chunk := range chunks {
		layers = append(layers, w.blob(mediaType, chunk))
	}
	return localBlob(mediaType, layers...), layers, nil
}

func localBlob(mediaType string, parts ...ocispec.Descriptor) object {
	var digests []string
	for _, part := range parts {
		digests = append(digests, part.Digest.String())
	}
	return object{"type": "localBlob/v1", "mediaType": mediaType, "localReference": strings.Join(digests, ",")}
}

func (w *componentWriter) descriptor(dataAccess object) object {
	var resources []object
	for _, version := range w.APIServers {
		resources = append(resources, object{
			"name": "kube-apiserver", "version": version, "extraIdentity": object{"version": version},
			"type": "ociImage", "relation": "external",
			"access": object{"type": "ociArtifact", "imageReference": "registry.example.com/kube-apiserver:v" + version},
		})
	}
	resources = append(resources, object{
		"name": "kubernetes-version-data", "version": w.version, "type": "blob", "relation": "local", "access": dataAccess,
	})
	if w.V3 {
		return object{
			"apiVersion": "ocm.software/v3alpha1", "kind": "ComponentVersion", "repositoryContexts": []object{},
			"metadata": object{"name": componentName, "version": w.version, "provider": object{"name": "example.com"}},
			"spec":     object{"resources": resources},
		}
	}
	return object{"meta": object{"schemaVersion": "v2"}, "component": object{
		"name": componentName, "version": w.version, "provider": "example.com", "resources": resources,
		"repositoryContexts": []object{}, "sources": []object{}, "componentReferences": []object{},
	}}
}

func (w *componentWriter) encode(descriptor object) []byte {
	if w.Encoding == DescriptorJSON {
		return w.json(descriptor)
	}
	text, err := yaml.Marshal(descriptor)
	w.note(err)
	if w.Encoding == DescriptorYAML {
		return text
	}
	archive, err := Archive(strings.TrimPrefix(w.Folder+"/component-descriptor.yaml", "/"), text, w.Gzip)
	w.note(err)
	return archive
}

// place lists the descriptor's layer or manifest with the others.
func (w *componentWriter) place(descriptor ocispec.Descriptor, others []ocispec.Descriptor) []ocispec.Descriptor {
	if !w.Annotated {
		return slices.Insert(others, 0, descriptor)
	}
	descriptor.Annotations = map[string]string{"software.ocm.descriptor": "true"}
	return append(others, descriptor)
}

func (w *componentWriter) blob(mediaType string, content []byte) ocispec.Descriptor {
	d, err := w.pusher.PushBlob(w.repository, mediaType, content)
	w.note(err)
	return d
}

func (w *componentWriter) artifact(layer ocispec.Descriptor) ocispec.Descriptor {
	d, err := w.pusher.pushArtifact(w.repository, "", nil, []ocispec.Descriptor{layer})
	w.note(err)
	return d
}

func (w *componentWriter) json(value any) []byte {
	text, err := json.Marshal(value)
	w.note(err)
	return text
}

func (w *componentWriter) note(err error) { w.err = errors.Join(w.err, err) }

// Archive returns a tar archive of one file.
func Archive(name string, content []byte, gzipped bool) ([]byte, error) {
	var plain bytes.Buffer
	files := tar.NewWriter(&plain)
	if err := files.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}); err != nil {
		return nil, err
	}
	_, err := files.Write(content)
	err = errors.Join(err, files.Close())
	if err != nil || !gzipped {
		return plain.Bytes(), err
	}
	return compress(plain.Bytes())
}

func compress(content []byte) ([]byte, error) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write(content)
	err = errors.Join(err, zipper.Close())
	return zipped.Bytes(), err
}
