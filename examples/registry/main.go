// Command registry serves an empty OCI registry from memory, to practise on.
// See docs/tutorials/first-cloud-profile.md.
package main

import (
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
)

func main() {
	port := flag.String("port", "5111", "the port to listen on, at 127.0.0.1")
	flag.Parse()
	server := &http.Server{
		Addr:              net.JoinHostPort("127.0.0.1", *port),
		Handler:           registry.New(registry.Logger(log.New(io.Discard, "", 0))),
		ReadHeaderTimeout: time.Minute,
	}
	log.Fatal(server.ListenAndServe())
}
