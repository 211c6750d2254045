// Command ways is one controller written three ways; its argument picks one. The
// fourth is in ../flux.
package main

import (
	"context"
	"log"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/bench/engine/app"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/feed"
	"github.com/settle/settle/internal/kube/objects"
)

func main() {
	switch way := os.Args[len(os.Args)-1]; way {
	case "settle":
		app.Main(false, withSettle)
	case "create-or-update":
		app.Main(true, withCreateOrUpdate)
	case "apply":
		app.Main(true, withApply)
	default:
		log.Fatalf("%s is not settle, create-or-update or apply", way)
	}
}

func withSettle(program *app.Program) error {
	b := converge.For[*app.App](program.Manager, "bench").Workers(app.Workers)
	for _, kind := range app.ChildKinds() {
		b.Applies(kind)
	}
	return b.Complete(func(ctx context.Context, p *converge.Pass, a *app.App) error {
		feed.Follow(p, program)
		for _, child := range a.Children() {
			if err := p.Apply(ctx, child); err != nil {
				return err
			}
		}
		program.Reconciled(a)
		return nil
	})
}

// withApply never reads a child, so it caches only their metadata.
func withApply(program *app.Program) error {
	return program.Plain(func(ctx context.Context, a *app.App) error {
		manifests, err := a.Manifests()
		if err != nil {
			return err
		}
		for _, u := range manifests {
			if err := program.GetClient().Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("bench"),
				client.ForceOwnership); err != nil {
				return err
			}
		}
		return nil
	}, builder.OnlyMetadata)
}

func withCreateOrUpdate(program *app.Program) error {
	return program.Plain(func(ctx context.Context, a *app.App) error {
		for _, want := range a.Children() {
			live := objects.Named(want)
			if _, err := controllerutil.CreateOrUpdate(ctx, program.GetClient(), live, func() error {
				mutate(live, want)
				return controllerutil.SetControllerReference(a, live, program.GetScheme())
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

// mutate sets field by field, so that it does not fight the server's defaults.
func mutate(live, want client.Object) {
	labels := want.GetLabels()
	for key, value := range live.GetLabels() {
		if _, ours := labels[key]; !ours {
			labels[key] = value
		}
	}
	live.SetLabels(labels)
	switch live := live.(type) {
	case *corev1.ConfigMap:
		live.Data = want.(*corev1.ConfigMap).Data
	case *corev1.Service:
		spec := want.(*corev1.Service).Spec
		live.Spec.ClusterIP, live.Spec.Selector, live.Spec.Ports = spec.ClusterIP, spec.Selector, spec.Ports
	case *appsv1.Deployment:
		spec, pod := want.(*appsv1.Deployment).Spec, &live.Spec.Template
		live.Spec.Replicas, live.Spec.Selector, pod.Labels = spec.Replicas, spec.Selector, spec.Template.Labels
		if len(pod.Spec.Containers) == 0 {
			pod.Spec.Containers = make([]corev1.Container, 1)
		}
		is, should := &pod.Spec.Containers[0], spec.Template.Spec.Containers[0]
		is.Name, is.Image, is.Env, is.Ports = should.Name, should.Image, should.Env, should.Ports
	}
}
