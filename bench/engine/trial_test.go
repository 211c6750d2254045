package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/bench/engine/app"
	"github.com/settle/settle/bench/internal/process"
	"github.com/settle/settle/settletest"
)

// A trial measures one way at one size.
type trial struct {
	b           *testing.B
	binary, way string
	apps        int

	cluster            *settletest.Cluster
	server, controller *process.Process
	socket             *http.Client
}

func (t *trial) run() (f figures) {
	t.cluster = settletest.Start(t.b, settletest.Options{
		Scheme: settletest.NewScheme(app.AddToScheme), CRDs: []string{"testdata"},
	})
	t.server = t.findServer()
	t.createApps()

	began, server := time.Now(), t.serverCPU()
	t.start()
	stats := t.awaitRest(time.Second)
	f.converge, f.convergeWrites = stats.Wrote.Sub(began).Seconds(), float64(stats.Writes)
	f.convergeCPU = (t.controller.CPU() + t.serverCPU() - server).Seconds()
	t.expectChildren()

	f.resyncRequests, f.resyncOwn, f.resyncServer = t.resync()
	f.repair = t.repair().Seconds()

	_, f.peak = t.controller.Memory()
	t.must(t.ask("/heap", &f.heap))
	f.heap /= 1 << 20

	t.controller.Stop()
	t.start()
	f.restartWrites = float64(t.awaitRest(time.Second).Writes)
	t.controller.Stop()
	return f
}

// expectChildren makes sure that no way is fast because it left something out.
func (t *trial) expectChildren() {
	count := 0
	for _, child := range app.ChildKinds() {
		kind, err := t.cluster.Client.GroupVersionKindFor(child)
		t.must(err)
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind)
		t.must(t.cluster.Client.List(t.b.Context(), &list, client.HasLabels{app.Label}))
		count += len(list.Items)
	}
	if count != 10*t.apps {
		t.b.Fatalf("want %d children, got %d", 10*t.apps, count)
	}
}

// resync returns the requests and CPU seconds of one round of passes that find
// nothing to do. It repeats a cheap round, as CPU time is counted in steps of
// 10 ms, and takes off what an idle server uses.
func (t *trial) resync() (requests, own, server float64) {
	const window = 3 * time.Second
	began, serverBefore := time.Now(), t.serverCPU()
	time.Sleep(window)
	idle := (t.serverCPU() - serverBefore).Seconds() / time.Since(began).Seconds()

	var rounds float64
	began, serverBefore = time.Now(), t.serverCPU()
	ownBefore := t.controller.CPU()
	for ; time.Since(began) < window; rounds++ {
		var stats app.Stats
		t.must(t.ask("/resync", &stats))
		requests += float64(stats.Requests)
	}
	own = (t.controller.CPU() - ownBefore).Seconds()
	server = max((t.serverCPU()-serverBefore).Seconds()-idle*time.Since(began).Seconds(), 0)
	return requests / rounds, own / rounds, server / rounds
}

// repair returns the median time for which a watcher sees an edited child. It
// edits children at every position, each of another App.
func (t *trial) repair() time.Duration {
	ctx, c := t.b.Context(), t.cluster.Client
	var list corev1.ConfigMapList
	t.must(c.List(ctx, &list, client.Limit(1)))
	events, err := c.Watch(ctx, &list, client.HasLabels{app.Label}, &client.ListOptions{
		Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion},
	})
	t.must(err)
	defer events.Stop()
	repairs := make(chan time.Duration, 1)
	go func() {
		var edited time.Time
		for event := range events.ResultChan() {
			if cm, ok := event.Object.(*corev1.ConfigMap); ok && cm.Data["settings"] != app.Settings {
				edited = time.Now()
			} else if ok {
				repairs <- time.Since(edited)
			}
		}
	}()

	times := make([]time.Duration, 12*app.ConfigMaps)
	for i := range times {
		t.awaitRest(30 * time.Millisecond) // the last repair has echoes
		cm := &corev1.ConfigMap{}
		cm.Namespace, cm.Name = metav1.NamespaceDefault, fmt.Sprintf("app-%d-%d", i, i%app.ConfigMaps)
		t.must(c.Patch(ctx, cm, client.RawPatch(types.MergePatchType, []byte(`{"data": {"settings": "edited"}}`))))
		select {
		case times[i] = <-repairs:
		case <-time.After(settletest.Timeout):
			t.b.Fatalf("%s was not repaired", cm.Name)
		}
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func (t *trial) createApps() {
	var group errgroup.Group
	group.SetLimit(app.Workers)
	for i := range t.apps {
		a := &app.App{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("app-", i)}}
		a.Spec.Image = "example.com/app:1.0"
		group.Go(func() error { return t.cluster.Client.Create(t.b.Context(), a) })
	}
	t.must(group.Wait())
}

func (t *trial) start() {
	path := filepath.Join(t.b.TempDir(), "s")
	cmd := exec.Command(t.binary, t.way) //nolint:noctx // Stop ends it
	cmd.Env = append(os.Environ(), "KUBECONFIG="+t.cluster.Kubeconfig, app.SocketVariable+"="+path)
	t.controller = process.Start(t.b, cmd)
	t.socket = &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context,
		_, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}}}
	settletest.Eventually(t.b, func() error { return t.ask("/stats", &app.Stats{}) })
}

// awaitRest waits until every App has been reconciled, and nothing has happened for quiet.
func (t *trial) awaitRest(quiet time.Duration) (stats app.Stats) {
	for {
		time.Sleep(quiet / 2)
		t.must(t.ask("/stats", &stats))
		switch still := time.Since(stats.Busy); {
		case stats.Apps == t.apps && still >= quiet:
			return stats
		case stats.Apps > 0 && still > settletest.Timeout:
			t.b.Fatalf("the controller is stuck: %+v", stats)
		}
	}
}

func (t *trial) ask(path string, answer any) error {
	resp, err := t.socket.Get("http://controller" + path) //nolint:noctx // it is a local socket
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return json.NewDecoder(resp.Body).Decode(answer)
}

// serverCPU is that of kube-apiserver, and of etcd, which runs in this process.
func (t *trial) serverCPU() time.Duration { return t.server.CPU() + process.Of(t.b, os.Getpid()).CPU() }

func (t *trial) findServer() *process.Process {
	all, err := procfs.AllProcs()
	if err != nil {
		t.b.Skip("this benchmark reads /proc, which only Linux has")
	}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.PPID == os.Getpid() && stat.Comm == "kube-apiserver" {
			return process.Of(t.b, p.PID)
		}
	}
	t.b.Fatal("kube-apiserver is not a child of this process")
	return nil
}

func (t *trial) must(err error) {
	t.b.Helper()
	if err != nil {
		t.b.Fatal(err)
	}
}
