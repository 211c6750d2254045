package dns_test

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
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
	server := &dns.Server{PacketConn: silent, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, req *dns.Msg) {
		if dns.IsSubDomain("example.com.", req.Question[0].Name) {
			questions.Add(1)
		} else {
			_ = w.WriteMsg(new(dns.Msg).SetReply(req))
		}
	})}
	go func() { _ = server.ActivateAndServe() }()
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
	b.eventually(holds("40 questions are open", func() bool { return questions.Load() >= 40 }))

	// Another tenant's discovery takes a thousand answers, so whatever could be asked before it has arrived by its end.
	other, _ := b.namespace(b.up)
	last := &v1alpha1.DNSZoneDiscovery{ObjectMeta: metav1.ObjectMeta{Namespace: other, Name: "last"}}
	last.Spec.DNSZoneRef.Name = "zone"
	b.create(b.up, newZone(other, "zone", "example.net"), last)
	b.eventually(b.says(b.up, last, v1alpha1.ConditionDiscovered, v1alpha1.ConditionDiscovered, ""))
	if open := questions.Load(); open != 40 {
		t.Errorf("%d questions are open, want 40", open)
	}
}
