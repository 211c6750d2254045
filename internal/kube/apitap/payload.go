package apitap

import (
	"bytes"
	"compress/gzip"
	stdjson "encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	cbor "k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// Payload is a body as it was on the wire.
type Payload struct {
	Data      []byte
	MediaType string
	encoding  string
}

// Capture reads the body of a response, and leaves it there for the client.
func Capture(resp *http.Response) (Payload, error) {
	p, err := readPayload(resp.Body, resp.Header)
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(p.Data)), int64(len(p.Data))
	return p, err
}

// Decode returns the body as it would be had it been sent in JSON, or nil if it cannot be read.
func (p Payload) Decode() any {
	var v any
	data, err := p.asJSON()
	if err != nil || len(data) == 0 || json.Unmarshal(data, &v) != nil {
		return nil
	}
	return v
}

// Object is [Payload.Decode] for a body that should be an object.
func (p Payload) Object() map[string]any {
	object, _ := p.Decode().(map[string]any)
	return object
}

// asJSON leads every encoding through JSON's text, which alone gives a number the same type in all of them.
func (p Payload) asJSON() ([]byte, error) {
	data, err := p.uncompressed()
	switch {
	case err != nil || len(data) == 0:
		return nil, err
	case strings.Contains(p.MediaType, "protobuf"):
		return protobufToJSON(data)
	case strings.Contains(p.MediaType, "cbor"):
		var v any
		if err := cbor.Unmarshal(data, &v); err != nil {
			return nil, err
		}
		return json.Marshal(v)
	case strings.Contains(p.MediaType, "yaml") && !stdjson.Valid(data):
		return yaml.YAMLToJSON(data)
	}
	return data, nil
}

func (p Payload) uncompressed() ([]byte, error) {
	if p.encoding != "gzip" {
		return p.Data, nil
	}
	unzip, err := gzip.NewReader(bytes.NewReader(p.Data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(unzip, 8*maxBody))
}

var protobufDecoder = sync.OnceValue(func() runtime.Decoder {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme))
	utilruntime.Must(metav1.AddMetaToScheme(scheme))
	return protobuf.NewSerializer(scheme, scheme)
})

func protobufToJSON(data []byte) ([]byte, error) {
	object, gvk, err := protobufDecoder().Decode(data, nil, nil)
	if err != nil {
		return nil, err
	}
	// Protobuf has no field for an object's apiVersion and kind. In JSON the server gives them to claim templates too.
	object.GetObjectKind().SetGroupVersionKind(*gvk)
	if set, ok := object.(*appsv1.StatefulSet); ok {
		for i := range set.Spec.VolumeClaimTemplates {
			set.Spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		}
	}
	return json.Marshal(object)
}
