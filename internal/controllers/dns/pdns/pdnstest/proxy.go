package pdnstest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
)

// A Request is a request to the API.
type Request struct{ Method, Path, Body string }

// An Interceptor answers a request in PowerDNS's place, or calls forward, or both.
type Interceptor func(w http.ResponseWriter, req Request, forward func(http.ResponseWriter))

// ServeHTTP is the proxy.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	req := Request{Method: r.Method, Path: r.URL.Path, Body: string(body)}
	s.mu.Lock()
	if r.Method == http.MethodGet {
		s.reads++
	} else {
		s.writes = append(s.writes, req)
	}
	api, intercept, rewrite, imitates51 := s.api, s.intercept, s.rewrite, s.imitates51
	s.mu.Unlock()

	if api == nil {
		panic(http.ErrAbortHandler)
	}
	if rewrite != nil {
		body = []byte(rewrite(req.Body))
	}
	forward := func(w http.ResponseWriter) {
		proxy := httputil.NewSingleHostReverseProxy(api)
		sent := body
		if imitates51 {
			var err error
			if sent, err = editContents(body, takeAs51); err != nil {
				WriteRefusal(w, err.Error())
				return
			}
			proxy.ModifyResponse = responseOf51
		}
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(sent)), int64(len(sent))
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		proxy.ServeHTTP(w, r)
	}
	if intercept == nil {
		forward(w)
	} else {
		intercept(w, req, forward)
	}
}

// Intercept passes every request to fn; nil ends that.
func (s *Server) Intercept(fn Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = fn
}

// Refuse has PowerDNS seem to refuse every change that contains text.
func (s *Server) Refuse(text string) {
	s.Intercept(func(w http.ResponseWriter, req Request, forward func(http.ResponseWriter)) {
		if !strings.Contains(req.Body, text) {
			forward(w)
			return
		}
		WriteRefusal(w, "not to my taste")
	})
}

// WriteRefusal answers as PowerDNS does to a change that it will not make.
func WriteRefusal(w http.ResponseWriter, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusUnprocessableEntity)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": message})
}

// Rewrite has PowerDNS get another body than was sent, and so store something else.
func (s *Server) Rewrite(fn func(body string) string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rewrite = fn
}

// Writes returns every request so far that tried to change something.
func (s *Server) Writes() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

// Reads returns the number of other requests.
func (s *Server) Reads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads
}
