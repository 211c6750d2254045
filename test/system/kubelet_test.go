package system_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/settletest"
)

// startPod does for a replica of a Deployment what a kubelet would, with loopback
// for its network and temporary folders for its volumes. The process gets nothing
// that the Deployment does not give it.
func (w *world) startPod(c *settletest.Cluster, release, controller string, moreArgs ...string) *pod {
	w.t.Helper()
	return w.startPodIn(c, releaseNamespace, release, controller, moreArgs...)
}

func (w *world) startPodIn(c *settletest.Cluster, namespace, release, controller string, moreArgs ...string) *pod {
	w.t.Helper()
	var deployment appsv1.Deployment
	must(w.t, w.in(c, "Deployment", namespace, release+"-"+controller).read(&deployment))
	spec := deployment.Spec.Template.Spec
	container := spec.Containers[0]
	binary, err := buildSettle()
	must(w.t, err)

	p := &pod{
		name: deployment.Name, controller: controller, binary: binary, dir: w.owner.TempDir(), ports: map[string]string{},
		container: container,
	}
	// As the root file system is read-only, nothing can be made below these.
	p.env = []string{"HOME=" + os.DevNull, "TMPDIR=" + os.DevNull, "GORACE=atexit_sleep_ms=0"}
	var local []string // pairs of what the container has and what stands for it
	for _, port := range container.Ports {
		p.ports[port.Name] = w.freeAddress()
		local = append(local, fmt.Sprintf("=:%d", port.ContainerPort), "="+p.ports[port.Name])
	}
	for _, mount := range container.VolumeMounts {
		volume := spec.Volumes[slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		local = append(local, "="+mount.MountPath, "="+w.mount(c, namespace, p, volume, mount.MountPath))
	}
	for _, arg := range container.Args {
		p.args = append(p.args, strings.NewReplacer(local...).Replace(arg))
	}
	p.ports["pprof"] = w.freeAddress()
	p.args = slices.Concat(p.args, []string{"--pprof-bind-address=" + p.ports["pprof"]}, moreArgs)

	for _, v := range container.Env {
		switch from := v.ValueFrom; {
		case from == nil:
		case from.ResourceFieldRef != nil:
			must(w.t, equal("the resource of "+v.Name, from.ResourceFieldRef.Resource, "limits.memory"))
			v.Value = fmt.Sprint(container.Resources.Limits.Memory().Value() / max(1, from.ResourceFieldRef.Divisor.Value()))
		default:
			v.Value = string(w.secret(c, namespace, from.SecretKeyRef.Name)[from.SecretKeyRef.Key])
		}
		p.env = append(p.env, v.Name+"="+v.Value)
	}
	var account corev1.ServiceAccount
	must(w.t, c.Client.Get(w.t.Context(), client.ObjectKey{Namespace: namespace, Name: spec.ServiceAccountName}, &account))
	if *account.AutomountServiceAccountToken {
		file := filepath.Join(p.dir, "in-cluster")
		w.connect(p, file, c.Config.Host, w.account(c, account.Name).Config.BearerToken)
		p.env = append(p.env, "KUBECONFIG="+file)
	}

	w.pods = append(w.pods, p)
	w.owner.Cleanup(func() { p.finish(w.owner) })
	p.start(w.t)
	return p
}

// tendPods restarts pods that have ended. One may end by itself only under faults,
// and only before it has started its controllers, or because its state is stale.
func (w *world) tendPods() {
	w.t.Helper()
	for _, p := range w.pods {
		if p.stopped || p.running() {
			continue
		}
		mayEnd := !strings.Contains(p.log(), "Starting Controller") || staleWords.MatchString(p.log())
		if !p.doomed && (!w.restarts || !mayEnd) {
			w.t.Fatalf("%s has ended: %v", p.name, p.process.Wait())
		}
		w.expireLease(p)
		p.start(w.t)
	}
}

var staleWords = regexp.MustCompile(`(?m)^settle: .*(leader election lost|the Lease |put back to a snapshot)`)

// expireLease spares the test the wait for the Lease of a leader that has ended. failOver does wait.
func (w *world) expireLease(ended *pod) {
	succeeded := slices.ContainsFunc(w.pods, func(p *pod) bool {
		return p.name == ended.name && p.running() && p.hasLed()
	})
	if ended.hasLed() && !succeeded {
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: releaseNamespace, Name: "settle-" + ended.controller},
		}
		patch := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"holderIdentity": ""}}`))
		_ = w.managedBy(ended).Client.Patch(w.t.Context(), lease, patch) // or else it expires by itself
	}
}

// managedBy returns the cluster that a pod manages, which has its Lease.
func (w *world) managedBy(p *pod) *settletest.Cluster {
	if p.controller == "dns-agent" {
		return w.shared
	}
	return w.tenant
}

// mount returns a folder for a volume. The only Secrets that we mount whole are kubeconfigs.
func (w *world) mount(c *settletest.Cluster, namespace string, p *pod, volume corev1.Volume, mountPath string) string {
	dir := filepath.Join(p.dir, volume.Name)
	must(w.t, os.Mkdir(dir, 0o700))
	if volume.Secret != nil {
		for key, content := range w.secret(c, namespace, volume.Secret.SecretName) {
			cfg, err := clientcmd.RESTConfigFromKubeConfig(content)
			must(w.t, err)
			w.connect(p, filepath.Join(dir, key), cfg.Host, cfg.BearerToken)
		}
	}
	if volume.Projected != nil {
		for _, source := range volume.Projected.Sources {
			for _, item := range source.Secret.Items {
				content, ok := w.secret(c, namespace, source.Secret.Name)[item.Key]
				must(w.t, equal(source.Secret.Name+" has the key "+item.Key, ok, true))
				content = bytes.ReplaceAll(content, []byte(" "+mountPath+"/"), []byte(" "+dir+"/")) // a tokenFile
				must(w.t, os.WriteFile(filepath.Join(dir, item.Path), content, 0o600))
			}
		}
	}
	return dir
}

// connect writes a kubeconfig that reaches an API server through a new front.
func (w *world) connect(p *pod, file, host, token string) {
	c := w.tenant
	if host == w.shared.Config.Host {
		c = w.shared
	}
	f := newFront(w.owner, c)
	p.fronts = append(p.fronts, f)
	must(w.t, os.WriteFile(file, []byte(f.kubeconfig(w.t, token)), 0o600))
}

func (w *world) secret(c *settletest.Cluster, namespace, name string) map[string][]byte {
	var secret corev1.Secret
	must(w.t, c.Client.Get(w.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &secret))
	return secret.Data
}

// account returns the cluster as a ServiceAccount sees it, which Helm must have made.
func (w *world) account(c *settletest.Cluster, name string) *settletest.Cluster {
	must(w.t, c.Client.Get(w.t.Context(), client.ObjectKey{Namespace: releaseNamespace, Name: name},
		&corev1.ServiceAccount{}))
	return c.AsServiceAccount(w.t, releaseNamespace, name)
}

// Ports are taken from below the ephemeral range, where no other socket comes to
// lie while a pod restarts.
var (
	firstPort  = 20000 + rand.IntN(10000)
	portsTaken atomic.Int32
)

func (w *world) freeAddress() string {
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", firstPort+int(portsTaken.Add(1)))
		if listener, err := net.Listen("tcp", address); err == nil {
			must(w.t, listener.Close())
			return address
		}
	}
	must(w.t, errors.New("no port is free"))
	return ""
}
