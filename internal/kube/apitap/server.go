package apitap

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// maxBody is the API server's own limit on a request, with room to spare.
const maxBody = 8 << 20

// Server is a proxy on loopback, with TLS. To check credentials is up to its transport, or to the API server.
type Server struct {
	url    string
	ca     []byte
	server *http.Server
	cancel context.CancelFunc
}

// Listen passes requests to the address of upstream through transport. An error of that breaks the client's connection.
// HTTP/2 is offered if upstream's NextProtos allow it.
func Listen(upstream *rest.Config, transport http.RoundTripper) (*Server, error) {
	target, _, err := rest.DefaultServerUrlFor(upstream)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's address: %w", err)
	}
	cert, err := NewCertificate()
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert.Cert, cert.Key)
	if err != nil {
		return nil, fmt.Errorf("loading the proxy's certificate: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the proxy: %w", err)
	}
	silent := log.New(io.Discard, "", 0) // a killed client breaks its connections
	forward := &httputil.ReverseProxy{
		Transport: transport, BufferPool: &buffers{}, ErrorLog: silent,
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	// The server does not close a WebSocket, but the end of its context does.
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: http.MaxBytesHandler(forward, maxBody), ReadHeaderTimeout: time.Minute, ErrorLog: silent,
		TLSConfig:   &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12},
		BaseContext: func(net.Listener) context.Context { return ctx },
		Protocols:   new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(len(upstream.NextProtos) == 0 || slices.Contains(upstream.NextProtos, "h2"))
	go func() { _ = server.ServeTLS(listener, "", "") }() // ends with Close
	return &Server{url: "https://" + listener.Addr().String(), ca: cert.CA, server: server, cancel: cancel}, nil
}

// Close stops listening, and breaks every connection.
func (s *Server) Close() {
	_ = s.server.Close() // only reports a listener that was closed already
	s.cancel()
}

// Config returns the configuration of a client that has this token.
func (s *Server) Config(token string) *rest.Config {
	return &rest.Config{Host: s.url, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: s.ca}}
}

// Kubeconfig returns a file with the address, the authority and the token of cfg, and a default namespace.
func Kubeconfig(cfg *rest.Config, namespace string) ([]byte, error) {
	const name = "settle"
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: cfg.Host, CertificateAuthorityData: cfg.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: cfg.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	})
}

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buf, ok := b.pool.Get().(*[]byte); ok {
		return *buf
	}
	return make([]byte, 32<<10)
}

func (b *buffers) Put(buf []byte) { b.pool.Put(&buf) }
