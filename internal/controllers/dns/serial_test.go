package dns_test

import (
	"testing"

	"github.com/joeig/go-powerdns/v3"
	wire "github.com/miekg/dns"
)

func (b *bed) soa() *wire.SOA {
	b.Helper()
	answers, err := b.pdns.Ask("example.com", wire.TypeSOA)
	if err != nil || len(answers) != 1 {
		b.Fatalf("the SOA is %v (%v)", answers, err)
	}
	return answers[0].(*wire.SOA)
}

// risingSerial returns a check that the serial of example.com is higher than when that last passed.
func (b *bed) risingSerial() func() error {
	last := b.soa().Serial
	return holds("the serial has risen", func() bool {
		answers, _ := b.pdns.Ask("example.com", wire.TypeSOA)
		rose := len(answers) == 1 && answers[0].(*wire.SOA).Serial > last
		if rose {
			last = answers[0].(*wire.SOA).Serial
		}
		return rose
	})
}

func TestTheSerialRisesInAZoneThatWasHandedOver(t *testing.T) {
	b := newBed(t)
	b.pdns.Util(t, "create-zone", "example.com", "ns1.example.net")
	b.pdns.Util(t, "set-account", "example.com", "settle")
	zone := b.direct()
	if serial := b.soa().Serial; serial != 0 {
		t.Errorf("the handover alone took the serial to %d", serial)
	}
	rose := b.risingSerial()
	www := newSet(zone, "www", "A", a("www", "192.0.2.1"))
	b.create(b.down, www)
	b.eventually(b.readyIn(b.down, www))
	b.now(rose)

	t.Log("Under this rule the serial would fall to the time of day.")
	b.must(b.pdns.Admin.Zones.Change(t.Context(), "example.com", &powerdns.Zone{SOAEditAPI: new("EPOCH")}))
	for _, address := range []string{"192.0.2.2", "192.0.2.3"} {
		b.edit(b.down, www, func() { www.Spec.Records = entries(a("www", address)) })
		b.eventually(b.readyIn(b.down, www))
		b.now(rose)
	}
	b.remove(b.down, zone)
	b.eventually(b.lacks(b.down, zone))
	b.now(rose)
}

func TestTheSerialNeverFalls(t *testing.T) {
	b := newBed(t)
	b.agentOptions.Interval = often
	zone := b.direct()
	www := newSet(zone, "www", "A", a("www", "192.0.2.1"))
	b.create(b.down, www)
	b.eventually(b.readyIn(b.down, www))
	rose, served := b.risingSerial(), b.serves("www.example.com", wire.TypeA, "192.0.2.1")
	lose := func() { b.must(b.pdns.Admin.Zones.Delete(t.Context(), "example.com")) }
	whileDown := func(action func()) {
		b.agent.Stop(t)
		action()
		b.agent.Start(t)
	}

	t.Log("The zone is lost, and then again while the agent is down and others have changed it.")
	lose()
	b.eventually(served)
	b.now(rose)
	b.polls()
	whileDown(func() {
		b.write("theirs.example.com", "TXT", `"x"`)
		b.write("theirs.example.com", "TXT", `"y"`)
		b.now(rose)
		lose()
	})
	b.eventually(served)
	b.now(rose)

	t.Log("A backup lacks later additions, which were not worth recording.")
	b.polls()
	restore := b.pdns.Backup(t)
	for _, name := range []string{"one", "two", "three"} {
		added := newSet(zone, name, "A", a(name, "192.0.2.2"))
		b.create(b.down, added)
		b.eventually(b.readyIn(b.down, added))
		b.now(rose)
	}
	whileDown(restore)
	b.eventually(b.serves("three.example.com", wire.TypeA, "192.0.2.2"))
	b.now(rose)

	t.Log("A backup has the very records that are declared, so only its serial tells.")
	b.polls()
	restore = b.pdns.Backup(t)
	for _, address := range []string{"192.0.2.9", "192.0.2.1"} {
		b.edit(b.down, www, func() { www.Spec.Records = entries(a("www", address)) })
		b.eventually(b.readyIn(b.down, www))
		b.now(rose)
	}
	whileDown(restore)
	b.eventually(rose)

	t.Log("The same under a running agent.")
	b.polls()
	restore()
	b.eventually(rose)
	b.eventually(b.readyIn(b.down, zone))
	b.restsAfterARestart()
}
