package cli

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/internal/kube/localcluster"
	"github.com/settle/settle/internal/kube/manifest"
)

// startLocal starts a local control plane that has the controllers' CRDs, the
// stand-ins and the given manifests, and collects garbage if it can.
func (a *app) startLocal(
	ctx context.Context, controllers []controller, docs ...manifest.Document,
) (*localcluster.Cluster, error) {
	crds, err := crdDocuments(controllers, true)
	if err != nil {
		return nil, err
	}
	cluster, err := localcluster.Start(ctx, localcluster.Options{Progress: a.stderr})
	if err != nil {
		return nil, err
	}
	err = cluster.ApplyDocuments(ctx, append(crds, docs...)...)
	if err == nil {
		err = cluster.StartControllers(localcluster.GarbageCollection...)
	}
	if err != nil && !errors.Is(err, localcluster.ErrNoControllerManager) {
		return nil, errors.Join(err, cluster.Stop())
	}
	return cluster, nil
}

// startLocalWith is startLocal for a user's files. It finds what mistakes it
// can before it starts anything, and says how to reach the cluster.
func (a *app) startLocalWith(
	ctx context.Context, controllers []controller, scheme *runtime.Scheme, files []string,
) (*localcluster.Cluster, error) {
	docs, err := a.readManifests(ctx, files)
	if err != nil {
		return nil, err
	}
	if err := checkDocuments(scheme, docs); err != nil {
		return nil, err
	}
	fmt.Fprintln(a.stderr, "Starting a local control plane.")
	cluster, err := a.startLocal(ctx, controllers, docs...)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(a.stderr, "It runs until you press Ctrl-C. To reach it from another terminal:\n\n"+
		"  export KUBECONFIG=%s\n\n", cluster.Kubeconfig())
	return cluster, nil
}

// checkDocuments decodes every document, strictly if the scheme has its type.
func checkDocuments(scheme *runtime.Scheme, docs []manifest.Document) error {
	for _, doc := range docs {
		if typed, err := scheme.New(doc.GVK); err == nil {
			if err := doc.Decode(typed); err != nil {
				return err
			}
		}
		if _, err := doc.Unstructured(); err != nil {
			return err
		}
	}
	return nil
}
