// Package localcluster runs a private Kubernetes control plane on loopback:
// etcd inside this process, and a real kube-apiserver as its child.
//
// There are no nodes, so Pods never run. Unless [Options.Controllers] asks for
// them there are no built-in controllers either: nothing collects garbage and
// a deleted Namespace stays Terminating.
package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/kube/localcluster/child"
	"github.com/settle/settle/internal/kube/localcluster/kubebin"
)

// Options configure a cluster. The zero value gives a silent, bare API server.
type Options struct {
	// APIServerFlags follow the default flags, so they override them:
	// "--audit-log-path=/some/file".
	APIServerFlags []string

	// Controllers are run by kube-controller-manager, such as
	// [GarbageCollection]. Where that program is missing, Start goes on without it.
	Controllers []string

	// CRDs are installed before the controllers start, because the garbage
	// collector takes up to 40 seconds to notice a later one.
	CRDs []*CRD

	// Extension, if set, is started before the controllers too. It does not survive [Cluster.Restore].
	Extension *Extension

	// Progress is told about slow steps, such as installing kube-apiserver.
	Progress io.Writer
}

// GarbageCollection names the controllers that delete the dependents of a
// deleted owner and the contents of a deleted Namespace.
var GarbageCollection = []string{"garbage-collector-controller", "namespace-controller"}

// Cluster is a running control plane. Its methods are safe for concurrent use.
type Cluster struct {
	dir        *child.Dir
	bin        kubebin.Binaries
	flags      []string
	ca         *authority
	etcd       *embed.Etcd
	port       int
	admin      *rest.Config
	kubeconfig string

	mu          sync.Mutex
	apiServer   *child.Process
	controllers *child.Process
	extension   *child.Process
	stopped     bool
}

// Start starts a cluster and waits until it serves. Cancelling ctx abandons
// the start; once Start has returned, only [Cluster.Stop] ends the cluster.
//
// A process that dies without calling Stop leaves nothing behind either.
func Start(ctx context.Context, opts Options) (_ *Cluster, err error) {
	bin, err := kubebin.Get(ctx, opts.Progress)
	if err != nil {
		return nil, err
	}
	dir, err := child.TempDir("", "settle-cluster-")
	if err != nil {
		return nil, fmt.Errorf("creating a folder for the cluster: %w", err)
	}
	c := &Cluster{dir: dir, bin: bin, flags: slices.Clone(opts.APIServerFlags)}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()

	if c.ca, err = writeAPIServerKeys(c.Dir()); err != nil {
		return nil, fmt.Errorf("creating certificates: %w", err)
	}
	if opts.Extension != nil {
		flags, err := c.prepareExtension()
		if err != nil {
			return nil, fmt.Errorf("creating certificates: %w", err)
		}
		c.flags = append(flags, c.flags...)
	}
	if c.etcd, err = startEtcd(ctx, c.Dir()); err != nil {
		return nil, fmt.Errorf("starting etcd: %w", err)
	}
	if err := c.startOnFreePort(ctx); err != nil {
		return nil, err
	}
	if c.kubeconfig, err = c.WriteKubeconfig(c.admin); err != nil {
		return nil, err
	}
	if opts.Extension != nil {
		if err := c.startExtension(ctx, opts.Extension); err != nil {
			return nil, err
		}
	}
	if err := c.InstallCRDs(ctx, opts.CRDs...); err != nil {
		return nil, err
	}
	if len(opts.Controllers) > 0 {
		if err := c.StartControllers(opts.Controllers...); err != nil && !errors.Is(err, ErrNoControllerManager) {
			return nil, err
		}
	}
	return c, nil
}

// Config returns an administrator's configuration, without client-side rate limits.
func (c *Cluster) Config() *rest.Config { return rest.CopyConfig(c.admin) }

// Kubeconfig returns the path of an administrator's kubeconfig file.
func (c *Cluster) Kubeconfig() string { return c.kubeconfig }

// Dir returns the cluster's private folder, which holds its data and logs.
// Stop removes it, with anything that the caller has put there.
func (c *Cluster) Dir() string { return c.dir.Path }

// Stop ends the cluster and removes its files. Further calls do nothing.
func (c *Cluster) Stop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return nil
	}
	c.stopped = true
	// A graceful shutdown would wait for open watches, and no state is worth saving.
	c.controllers.Kill()
	c.extension.Kill()
	c.apiServer.Kill()
	if c.etcd != nil {
		c.etcd.Close()
	}
	return c.dir.Remove()
}
