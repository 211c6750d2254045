package diagnose

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestShapes(t *testing.T) {
	now := time.Unix(1772366400, 0)
	for _, tc := range []struct {
		old, next, path string
		want            Shape
	}{
		{`{"at":"2026-03-01T12:00:00Z"}`, `{"at":"2026-03-01T12:00:01Z"}`, ".at", Timed},
		{`{"at":"2026-03-01T12:00:00.5Z"}`, `{"at":"2026-03-01T12:00:00.51234Z"}`, ".at", Timed},
		{`{"at":"2026-03-01 12:00:00.1 +0000 UTC m=+0.1"}`, `{"at":"2026-03-01 12:00:01.25 +0000 UTC m=+1.25"}`,
			".at", Timed},
		{`{"at":1772366400}`, `{"at":1772366401}`, ".at", Timed},
		{`{"at":"1772366400123456789"}`, `{"at":"1772366400223456789"}`, ".at", Timed},
		{`{"conf":"# Sun Mar  1 12:00:00 2026\nport 80"}`, `{"conf":"# Sun Mar  1 12:00:01 2026\nport 80"}`, ".conf", Timed},
		{`{"message":"synced in 12ms"}`, `{"message":"synced in 9.5ms"}`, ".message", Timed},
		{`{"hosts":["a","b"]}`, `{"hosts":["b","a"]}`, ".hosts", Permuted},
		{`{"hosts":"a=1,b=2"}`, `{"hosts":"b=2,a=1"}`, ".hosts", Permuted},
		{`{"c":[{"name":"web","env":[{"name":"A"},{"name":"B"}]}]}`,
			`{"c":[{"name":"web","env":[{"name":"B"},{"name":"A"}]}]}`, ".c[name=web].env", Permuted},
		{`{"x":"5f0c1e9a-7d3b-4c21-9e55-0a1b2c3d4e5f"}`, `{"x":"c1d2a7e4-11aa-4f6b-8d20-9f8e7d6c5b4a"}`, ".x", Fresh},
		{`{"conf":"user=app\npassword=Zk3pQ9xLm2\n"}`, `{"conf":"user=app\npassword=bT7vN1qRs8\n"}`, ".conf", Fresh},
		{`{"x":"qzkwvmxhrtplbnfd"}`, `{"x":"hgjdkslwoeiruvmc"}`, ".x", Fresh},
		{`{"checksum/config":"a1b2c3d4e5"}`, `{"checksum/config":"f6e5d4c3b2"}`, `["checksum/config"]`, Digest},
		{`{"cpu":"0.5"}`, `{"cpu":"500m"}`, ".cpu", Respelled},
		{`{"args":[]}`, `{}`, ".args", Respelled},
		{`{"message":"read tcp 10.0.0.1:41234: connection refused"}`,
			`{"message":"read tcp 10.0.0.1:50001: connection refused"}`, ".message", Reworded},
		{`{"message":"failed at 12:00:00"}`, `{"message":"failed at 12:00:01"}`, ".message", Reworded},
		{`{"message":"sync failed, attempt 9"}`, `{"message":"sync failed, attempt 10"}`, ".message", Reworded},
		{`{"message":"open /var/abcdef/chart: no such file"}`, `{"message":"open /var/ghijkl/chart: no such file"}`,
			".message", Reworded},
		{`{"message":"unpacked to /tmp/tmpabcdef"}`, `{"message":"unpacked to /tmp/tmpghijkl"}`, ".message", Reworded},
		{`{"passes":7}`, `{"passes":8}`, ".passes", Counted},
		{`{"log":["a"]}`, `{"log":["a","a"]}`, ".log", Grew},
		{`{"log":"one\n"}`, `{"log":"one\ntwo\n"}`, ".log", Grew},
		{`{"phase":"WaitingForDeployment"}`, `{"phase":"DeploymentAvailable"}`, ".phase", Other},
		{`{"phase":"provisioning"}`, `{"phase":"initializing"}`, ".phase", Other},
		{`{"readyReplicas":1}`, `{"readyReplicas":2}`, ".readyReplicas", Other},
		{`{"c":[{"type":"A","status":"True"},{"type":"B"}]}`, `{"c":[{"type":"B"},{"type":"A","status":"False"}]}`,
			".c[type=A].status", Other},
	} {
		deltas := diff(parse(t, "%s", tc.old), parse(t, "%s", tc.next))
		if len(deltas) != 1 {
			t.Errorf("%s to %s: got %v, want one change", tc.old, tc.next, deltas)
		} else if got := classify(deltas[0], false, now); got != tc.want || deltas[0].path != tc.path {
			t.Errorf("%s to %s: shape %d at %s, want %d at %s", tc.old, tc.next, got, deltas[0].path, tc.want, tc.path)
		}
	}
}

// Whatever two objects hold, the analyzer takes them in, and its excerpts stay short.
func FuzzObserve(f *testing.F) {
	f.Add(`{"data":{"a":"1e999999999"},"l":[{"name":"a"},1]}`, `{"data":{"a":"2"},"l":[[],null]}`,
		`[{"op":"remove","path":"/l/5"}]`)
	f.Add(`{"metadata":{"managedFields":[{"fieldsV1":{"k:":{}}}]},"":[1,2]}`, `{"metadata":3,"":[2,1]}`,
		`{"stringData":{"a":null}}`)
	f.Fuzz(func(t *testing.T, before, after, request string) {
		feed := newFeed(t)
		for i, text := range []string{before, after, after} {
			x := feed.exchange(strings.Repeat("w", i%2), Patch, "a", time.Second)
			_ = json.Unmarshal([]byte(text), &x.Stored) // nil is a case too
			_ = json.Unmarshal([]byte(request), &x.Body)
			for _, c := range feed.Observe(x).Changes {
				if len(c.Before)+len(c.After) > 8*maxExcerpt {
					t.Errorf("an excerpt is too long: %v", c)
				}
			}
		}
		feed.Findings()
	})
}
