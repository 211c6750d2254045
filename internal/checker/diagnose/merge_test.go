package diagnose

import (
	"fmt"
	"testing"
	"time"
)

// update sends an object, and has the server store something that may differ.
func (f *feed) update(name, subresource, sent, stored string) {
	x := f.exchange("op", Update, name, time.Millisecond)
	x.Subresource, x.Body = subresource, f.object(name, parse(f.t, "%s", sent))
	x.Stored = f.object(name, parse(f.t, "%s", stored))
	before := f.Stored(x.Resource.GroupResource(), x.Namespace, name)
	if before != nil && len(diff(before, x.Stored)) == 0 {
		x.Stored = before
	} else {
		f.version++
		x.Stored = f.object(name, parse(f.t, "%s", stored))
	}
	f.Observe(x)
}

func (f *feed) setStatus(status string) {
	content := `{"status":` + status + `}`
	f.as("Kettle").update("tea", "status", content, content)
}

const withDefault = `{"spec":{"image":"web","dnsPolicy":"ClusterFirst"}}`

func (f *feed) omitDefault() {
	f.as("Deployment").update("web", "", `{"spec":{"image":"web"}}`, withDefault)
}

func TestTheFaultThatDrivesALoopIsTheError(t *testing.T) {
	const harmless = "warning defaults [.spec.dnsPolicy] [op]"
	for name, tc := range map[string]struct {
		beside func(f *feed)
		want   []string
	}{
		"a flip": {func(f *feed) { f.setStatus(`{"busy":"True"}`); f.setStatus(`{"busy":"False"}`) },
			[]string{"error flip [.status.busy] [op]", harmless}},
		"a retry": {func(f *feed) {
			x := f.as("Service").exchange("op", Create, "web", 0)
			x.Code = 422
			f.Observe(x)
		}, []string{"error no-backoff [] [op]", harmless}},
		"nothing else": {func(*feed) {}, []string{"error defaults [.spec.dnsPolicy] [op]"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			f.pokes(Idle, func(int) { f.omitDefault(); tc.beside(f) })
			f.expect(tc.want...)
		})
	}
}

// rivals plays a second writer whose every edit the operator answers with one update.
func (f *feed) rivals(theirs, sent, stored string) {
	f.begin(Rival)
	for range 5 {
		f.as("Deployment").probe("web", theirs)
		f.update("web", "", sent, stored)
	}
}

func TestAFightHidesNoFoughtDefault(t *testing.T) {
	f := newFeed(t)
	f.pokes(Poke, func(int) { f.omitDefault() })
	f.rivals(`{"metadata":{"labels":{"mesh":"on"}},`+withDefault[1:], withDefault, withDefault)
	f.expect("error fight [.metadata.labels.mesh] [op settle-check]", "warning defaults [.spec.dnsPolicy] [op]")
}

func TestFightsOverLabelsAndReplicasAreTwo(t *testing.T) {
	const one = `{"spec":{"replicas":1}}`
	const theirs = `{"metadata":{"labels":{"a":"b"},"annotations":{"a":"b"}},"spec":{"replicas":3}}`
	for name, tc := range map[string]struct {
		sent, target, want string
	}{
		"the count is left out":              {`{"spec":{}}`, "other", "error"},
		"the count is the operator's":        {one, "other", "warning"},
		"the count belongs to an autoscaler": {one, "web", "error"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			f.begin(Input)
			f.as("Scaler").probe("scaler", fmt.Sprintf(`{"spec":{"scaleTargetRef":{"kind":"Deployment","name":%q}}}`, tc.target))
			f.as("Deployment").update("web", "", one, one)
			f.rivals(theirs, tc.sent, one)
			f.expect("error fight [.metadata.annotations.a .metadata.labels.a] [op settle-check]",
				tc.want+" fight [.spec.replicas] [op settle-check]")
		})
	}
}

func TestAnIDThatAlternatesWithItsNameIsNoSecondFault(t *testing.T) {
	owners := []string{
		`{"owner":{"name":"tea","uid":"42c5cba0-05b1-456f-a907-8ec44207c956"}}`,
		`{"owner":{"name":"coffee","uid":"6f0be356-91d8-4401-8bf1-d46bf3fbb06b"}}`,
	}
	f := newFeed(t)
	f.pokes(Idle, func(i int) { f.update("shared", "", owners[i%2], owners[i%2]) })
	f.expect("error flip [.owner.name] [op]")
}

func TestAStampIsAnErrorOnlyIfItWakesItsWriter(t *testing.T) {
	for name, tc := range map[string]struct {
		answers int
		after   time.Duration
		want    string
	}{
		"it does":                    {Rewinds, quick, "error"},
		"a predicate filters it":     {0, 0, "warning"},
		"a timer seems to answer it": {Rewinds, time.Second, "warning"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			stamp := func() { f.setStatus(fmt.Sprintf(`{"seen":%q}`, f.now.Format(time.RFC3339Nano))) }
			f.pokes(Poke, func(int) { stamp() })
			if got := f.Stamps(); len(got) != 1 || got[0].Path != ".status.seen" {
				t.Fatalf("the stamps are %v", got)
			}
			f.begin(Rewind)
			for i := range max(tc.answers, 1) {
				f.probe("tea", `{"status":{"seen":"2026-01-01T00:00:00Z"}}`)
				f.now = f.now.Add(tc.after)
				if i < tc.answers {
					stamp()
				}
				if s := f.Stamps()[0]; f.Rewound(s.Resource, s.Namespace, s.Name) == (i < tc.answers) {
					t.Errorf("in round %d it is wrong about whether the writer has answered", i)
				}
			}
			f.begin(Idle)
			for i := 0; i < 4 && tc.after == time.Second; i++ {
				f.now = f.now.Add(time.Second)
				stamp()
			}
			f.expect(tc.want + " clock [.status.seen] [op]")
		})
	}
}

func TestALoopForWantOfAPrunedField(t *testing.T) {
	restart := func(f *feed) {
		content := fmt.Sprintf(`{"spec":{"restartedAt":%q}}`, f.now.Format(time.RFC3339Nano))
		f.as("Deployment").update("web", "", content, content)
	}
	lose := func(f *feed, field, kept string) {
		f.as("Kettle").update("tea", "status", fmt.Sprintf(`{"status":{%q:"x",%s}}`, field, kept), `{"status":{`+kept+`}}`)
	}
	for name, tc := range map[string]struct {
		pass func(f *feed)
		want []string
	}{
		"dates the status": {func(f *feed) { lose(f, "url", fmt.Sprintf(`"at":%q`, f.now.Format(time.RFC3339Nano))) },
			[]string{"error admission [.status.url] [op]"}},
		"restarts a child": {func(f *feed) { restart(f); lose(f, "configHash", `"phase":"Ready"`) },
			[]string{"error admission [.status.configHash] [op]"}},
		"the field has nothing to do with the loop": {func(f *feed) { restart(f); lose(f, "url", `"phase":"Ready"`) },
			[]string{"error clock [.spec.restartedAt] [op]", "warning admission [.status.url] [op]"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			f.pokes(Idle, func(int) { tc.pass(f) })
			f.expect(tc.want...)
		})
	}
}

func TestALoopThatBacksOffAfterALostRaceHasNotStopped(t *testing.T) {
	for code, want := range map[int][]string{409: {"error flip [.status.busy] [op]"}, 200: nil} {
		f := newFeed(t)
		f.pokes(Idle, func(i int) { f.setStatus(fmt.Sprintf(`{"busy":"%t"}`, i%2 == 0)) })
		f.pokes(Poke, func(i int) {
			if i == 0 {
				x := f.exchange("op", Update, "other", 0)
				x.Code = code
				f.Observe(x)
			}
		})
		f.Advance(f.now)
		f.expect(want...)
	}
}
