package release

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

const (
	// VersionLabel holds a ConfigMap's version. Without it, the name does.
	VersionLabel = "provider.cluster.x-k8s.io/version"
	// CompressedAnnotation is "true" if the components are gzip in binaryData.
	CompressedAnnotation = "provider.cluster.x-k8s.io/compressed"

	metadataKey   = "metadata"
	componentsKey = "components"
)

// ErrNoSuchVersion means that the ConfigMaps hold other versions only.
var ErrNoSuchVersion = errors.New("no ConfigMap holds the version")

// Choose returns the name of the ConfigMap that holds a version, or the highest
// if wanted is empty, and that version. It needs only their metadata.
func Choose(configMaps []metav1.PartialObjectMetadata, wanted string) (name, chosen string, err error) {
	if len(configMaps) == 0 {
		return "", "", errors.New("no ConfigMap matches")
	}
	holders := map[string][]string{}
	var all []string
	var highest *version.Version
	for _, cm := range configMaps {
		v := cmp.Or(cm.Labels[VersionLabel], cm.Name)
		parsed, err := version.ParseSemantic(v)
		if err != nil {
			return "", "", fmt.Errorf("ConfigMap %s has the version %q, which is not like v1.2.3; name it after its version "+
				"or set the label %s", cm.Name, v, VersionLabel)
		}
		if highest == nil || highest.LessThan(parsed) {
			highest, chosen = parsed, v
		}
		holders[v], all = append(holders[v], cm.Name), append(all, v)
	}
	chosen = cmp.Or(wanted, chosen)
	switch names := holders[chosen]; len(names) {
	case 0:
		return "", "", fmt.Errorf("%w %s; there are %s", ErrNoSuchVersion, chosen, strings.Join(Candidates(all), ", "))
	case 1:
		return names[0], chosen, nil
	default:
		return "", "", fmt.Errorf("several ConfigMaps hold the version %s: %s", chosen, strings.Join(names, ", "))
	}
}

// FromConfigMap reads the release that cm holds.
func FromConfigMap(cm *corev1.ConfigMap, version string) (Release, error) {
	r := Release{Version: version, Metadata: []byte(cm.Data[metadataKey]), Components: []byte(cm.Data[componentsKey])}
	packed, compressed := cm.BinaryData[componentsKey], cm.Annotations[CompressedAnnotation] == "true"
	var err error
	switch {
	case len(r.Metadata) == 0:
		err = errors.New("data.metadata is missing")
	case compressed && len(packed) == 0:
		err = errors.New("it is marked as compressed, but binaryData.components is missing")
	case compressed:
		if r.Components, err = Gunzip(packed); err != nil {
			err = fmt.Errorf("binaryData.components: %w", err)
		}
	case len(r.Components) == 0 && len(packed) > 0:
		err = fmt.Errorf("binaryData.components needs the annotation %s: \"true\"", CompressedAnnotation)
	case len(r.Components) == 0:
		err = errors.New("data.components is missing")
	}
	if err != nil {
		return Release{}, fmt.Errorf("ConfigMap %s/%s: %w", cm.Namespace, cm.Name, err)
	}
	return r, nil
}

// Store puts r into cm in place of its data, compressed if need be.
func (r Release) Store(cm *corev1.ConfigMap) error { return r.StoreWithin(cm, corev1.MaxSecretSize) }

// StoreWithin is [Release.Store], but compresses components of more than plainLimit bytes too.
func (r Release) StoreWithin(cm *corev1.ConfigMap, plainLimit int) error {
	room := corev1.MaxSecretSize - len(r.Metadata) // ConfigMaps have the same limit
	cm.Data, cm.BinaryData = map[string]string{metadataKey: string(r.Metadata)}, nil
	if len(r.Components) <= min(room, plainLimit) && utf8.Valid(r.Components) {
		cm.Data[componentsKey] = string(r.Components)
		delete(cm.Annotations, CompressedAnnotation)
		return nil
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(r.Components)
	if err := errors.Join(err, w.Close()); err != nil {
		return err
	}
	if packed.Len() > room {
		return errors.New("the components do not fit in a ConfigMap's 1 MiB, even compressed")
	}
	cm.BinaryData = map[string][]byte{componentsKey: packed.Bytes()}
	metav1.SetMetaDataAnnotation(&cm.ObjectMeta, CompressedAnnotation, "true")
	return nil
}

// Gunzip decompresses at most [MaxComponents] bytes.
func Gunzip(packed []byte) ([]byte, error) {
	// The first round only measures, so that too much costs no memory.
	var size int64
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		size, err = io.Copy(io.Discard, io.LimitReader(r, MaxComponents+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not valid gzip: %w", err)
	case size > MaxComponents:
		return nil, fmt.Errorf("it decompresses to more than the limit of %d MiB", MaxComponents>>20)
	}
	if err := r.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(r, data)
	return data, err
}
