package localcluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/kube/localcluster/child"
	"github.com/settle/settle/internal/kube/localcluster/kubebin"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 5 * time.Minute
)

// ErrNoAPIServer means that kube-apiserver could be neither found nor installed.
var ErrNoAPIServer = kubebin.ErrUnavailable

// ErrNoControllerManager means that kube-controller-manager is not installed.
var ErrNoControllerManager = errors.New(
	"kube-controller-manager is not installed; conda-forge's kubernetes-server package has it")

var errStopped = errors.New("the cluster is stopped")

// StopAPIServer kills the API server, as a crash would. The data stays.
func (c *Cluster) StopAPIServer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apiServer.Kill()
}

// RestartAPIServer starts the API server again on the same port, with the same
// data and credentials, and waits until it serves. If it is running, it is killed first.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return errStopped
	}
	c.apiServer.Kill()
	return c.startAPIServer(ctx)
}

// StartControllers runs the named controllers of kube-controller-manager, in
// place of any that run already. It does not wait for their caches to fill.
func (c *Cluster) StartControllers(names ...string) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.stopped:
		return errStopped
	case c.bin.ControllerManager == "":
		return ErrNoControllerManager
	}
	c.controllers.Kill()
	cmd := exec.Command(c.bin.ControllerManager,
		"--kubeconfig="+c.kubeconfig,
		"--controllers="+strings.Join(names, ","),
		"--leader-elect=false",
		"--secure-port=0",
	)
	c.controllers, err = child.Start(cmd, c.file("kube-controller-manager.log"))
	return err
}

// onFreePort tries a few ports, since another process can take one
// between our finding it free and the server binding it.
func onFreePort(ctx context.Context, start func(port int) error) (err error) {
	for range 5 {
		var port int
		if port, err = freePort(ctx); err != nil {
			return err
		}
		err = start(port)
		if err == nil || !strings.Contains(err.Error(), "address already in use") {
			break
		}
	}
	return err
}

func (c *Cluster) startOnFreePort(ctx context.Context) error {
	return onFreePort(ctx, func(port int) (err error) {
		c.port = port
		if c.admin, err = c.User("admin", "system:masters"); err != nil {
			return err
		}
		return c.startAPIServer(ctx)
	})
}

func (c *Cluster) file(name string) string { return filepath.Join(c.Dir(), name) }

func (c *Cluster) etcdFlags() []string {
	return []string{
		"--etcd-servers=https://" + c.etcd.Clients[0].Addr().String(),
		"--etcd-cafile=" + c.file(etcdCAFile),
		"--etcd-certfile=" + c.file(etcdCertFile),
		"--etcd-keyfile=" + c.file(etcdKeyFile),
	}
}

func (c *Cluster) startAPIServer(ctx context.Context) (err error) {
	args := []string{
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--secure-port=" + strconv.Itoa(c.port),
		"--endpoint-reconciler-type=none",
		"--cert-dir=" + c.Dir(),
		"--tls-cert-file=" + c.file(servingCertFile),
		"--tls-private-key-file=" + c.file(servingKeyFile),
		"--client-ca-file=" + c.file(caFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.file(tokenKeyFile),
		"--service-account-signing-key-file=" + c.file(tokenKeyFile),
		"--service-cluster-ip-range=10.0.0.0/16",
		"--disable-admission-plugins=ServiceAccount", // nothing creates the default accounts
		"--allow-privileged=true",
	}
	cmd := exec.Command(c.bin.APIServer, slices.Concat(c.etcdFlags(), args, c.flags)...)
	c.apiServer, err = child.Start(cmd, c.file("kube-apiserver.log"))
	if err != nil {
		return err
	}
	if err := c.waitUntilServing(ctx); err != nil {
		c.apiServer.Kill()
		return fmt.Errorf("starting %s: %w", c.bin.APIServer, err)
	}
	return nil
}

func (c *Cluster) waitUntilServing(ctx context.Context) error {
	httpClient, err := rest.HTTPClientFor(c.admin)
	if err != nil {
		return err
	}
	answers := func(ctx context.Context, path string) bool {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.admin.Host+path, nil)
		if err != nil {
			return false
		}
		resp, err := httpClient.Do(req)
		if err != nil {
			return false
		}
		_ = resp.Body.Close()
		return resp.StatusCode == http.StatusOK
	}
	serving := func(ctx context.Context) (bool, error) {
		select {
		case <-c.apiServer.Exited():
			return false, fmt.Errorf("it exited; its log ends:\n%s", c.apiServer.LogTail())
		default:
			// The default Namespace can appear after the server calls itself ready.
			return answers(ctx, "/readyz") && answers(ctx, "/api/v1/namespaces/default"), nil
		}
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, false, serving)
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("not ready after %v; its log ends:\n%s", startTimeout, c.apiServer.LogTail())
	}
	return err
}

func freePort(ctx context.Context) (int, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback+":0")
	if err != nil {
		return 0, fmt.Errorf("finding a free port: %w", err)
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}
