package converge

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/converge/internal/fence"
)

// MayWrite returns nil if the pass whose context is ctx may start a write now.
// Call it right before each request that changes an outside service, and return
// its error. Writes to a cluster are checked without it.
//
// It fails, for good, once the manager's Lease may have expired, or a cluster is
// known to have been put back to a snapshot. The manager then stops with that
// error. It also fails for a context that does not come from a pass.
func MayWrite(ctx context.Context) error {
	f := fence.From(ctx)
	if f == nil {
		return errors.New("converge.MayWrite needs the context of a pass")
	}
	return f.Check()
}

// fenceClusters returns the manager's fence, and puts the declared clusters behind it.
func fenceClusters(mgr manager.Manager, declared []declaration) (*fence.Fence, error) {
	var clusters []cluster.Cluster
	for _, d := range declared {
		if d.err == nil {
			clusters = append(clusters, d.cluster.Cluster)
		}
	}
	f, err := fence.For(mgr, clusters...)
	if err != nil {
		return nil, err
	}
	for i, d := range declared {
		if d.err == nil {
			declared[i].cluster = d.cluster.withFence(f)
		}
	}
	return f, nil
}

// withFence returns the cluster with clients that obey the fence.
func (c Cluster) withFence(f *fence.Fence) Cluster {
	if c.Cluster != nil {
		c.Cluster = f.Cover(c.Cluster)
	}
	return c
}
