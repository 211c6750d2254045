package apitap

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Request is a request as the API server understands it. It must not be changed.
type Request struct {
	// Verb is named as in an audit log.
	Verb string
	// Resource is empty for discovery and the like.
	Resource    schema.GroupVersionResource
	Subresource string
	// Namespace and Name are those in the address, so a create has no Name.
	Namespace, Name string
	Selector        string
	// Writer is the field manager that the server will record.
	Writer string
	DryRun bool
	URL    *url.URL
	Body   Payload
}

var requestInfo = request.RequestInfoFactory{
	APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api"),
}

// parse reads a request, and closes its body.
func parse(r *http.Request) (*Request, error) {
	body, err := readPayload(r.Body, r.Header)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the limit is %d bytes", tooLarge.Limit))
	} else if err != nil {
		return nil, fmt.Errorf("reading the request: %w", err)
	}
	info, err := requestInfo.NewRequestInfo(r)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	query := r.URL.Query()
	agent, _, _ := strings.Cut(r.UserAgent(), "/")
	req := &Request{
		Verb:        cmp.Or(info.Verb, "get"), // OPTIONS has no verb, and changes nothing
		Resource:    schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource},
		Subresource: info.Subresource,
		Selector:    strings.Trim(query.Get("labelSelector")+","+query.Get("fieldSelector"), ","),
		Writer:      cmp.Or(query.Get("fieldManager"), agent, "unknown"),
		DryRun:      query.Has("dryRun"),
		URL:         r.URL,
		Body:        body,
	}
	// For authorization, the server puts a Namespace within itself, and takes a list's name from its selector.
	if info.Resource != "namespaces" {
		req.Namespace = info.Namespace
	}
	if len(info.Parts) > 1 {
		req.Name = info.Name
	}
	if r.Method == http.MethodDelete {
		req.DryRun = req.DryRun || body.Object()["dryRun"] != nil
	}
	return req, nil
}

func readPayload(body io.ReadCloser, header http.Header) (Payload, error) {
	if body == nil {
		return Payload{}, nil
	}
	data, err := io.ReadAll(body)
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	payload := Payload{Data: data, MediaType: strings.TrimSpace(mediaType), encoding: header.Get("Content-Encoding")}
	return payload, errors.Join(err, body.Close())
}
