package dns_test

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// Package lookup tests the limit itself, with 200.
func TestDiscoveriesOfASilentResolverKeepFewSocketsOpen(t *testing.T) {
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	// No question times out, so each that arrives has a socket open.
	var questions atomic.Int64
	go func() {
		for buffer := make([]byte, 512); ; questions.Add(1) {
			if _, _, err := silent.ReadFrom(buffer); err != nil {
				return
			}
		}
	}()
	b := newBed(t)
	b.replicator.options.Resolver.Servers = []string{silent.LocalAddr().String()}
	b.replicator.options.Resolver.Timeout = time.Hour
	b.create(b.up, newZone(b.ns, "zone", "example.com"))
	b.replicator.Start(t)

	var waiting []func() error
	for i := range 20 {
		d := &v1alpha1.DNSZoneDiscovery{ObjectMeta: metav1.ObjectMeta{Namespace: b.ns, Name: fmt.Sprint("d", i)}}
		d.Spec.DNSZoneRef.Name = "zone"
		b.create(b.up, d)
		waiting = append(waiting, b.says(b.up, d, v1alpha1.ConditionDiscovered, "Pending", "Looking up"))
	}
	for _, check := range waiting {
		b.eventually(check)
	}
	b.eventually(holds("the resolver is asked", func() bool { return questions.Load() >= 10 }))
	if open := questions.Load(); open > 40 {
		t.Errorf("%d questions are open, want at most 40", open)
	}
}
