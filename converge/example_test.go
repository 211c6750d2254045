package converge_test

import (
	"context"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/poll"
)

// mgr stands for a manager whose scheme knows Site.
var mgr ctrl.Manager

// This controller publishes the latest release of a Site's product in a
// ConfigMap. A new release, a rotated token and an edit of the ConfigMap all wake it.
func Example() {
	type query struct{ product, token string }
	releases := poll.New(5*time.Minute, func(_ context.Context, q query) (string, error) {
		return q.product + "-1.0", nil // ask the outside service here
	})

	err := converge.For[*Site](mgr, "site").
		Reads(&corev1.Secret{}).
		Applies(&corev1.ConfigMap{}).
		Complete(func(ctx context.Context, p *converge.Pass, site *Site) error {
			var credentials corev1.Secret
			if err := p.Get(ctx, client.ObjectKeyFromObject(site), &credentials); err != nil {
				return fmt.Errorf("reading the credentials: %w", err)
			}
			release, err := releases.Get(p, query{site.Spec.Text, string(credentials.Data["token"])})
			if err != nil {
				return fmt.Errorf("finding the latest release: %w", err)
			}
			if err := p.Apply(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name},
				Data:       map[string]string{"release": release},
			}); err != nil {
				return err
			}
			site.Status.Note = release
			return p.Prune(ctx)
		})
	if err != nil {
		log.Fatal(err)
	}
}

// A Site counts its Pods. The cache holds two fields of each Pod, and only a
// change to those, in a Pod of that Site, runs a pass.
func ExampleProject() {
	err := converge.For[*Site](mgr, "census").
		Reads(&corev1.Pod{},
			converge.Project(func(pod *corev1.Pod) *corev1.Pod {
				small := &corev1.Pod{}
				small.Spec.Subdomain, small.Status.Phase = pod.Spec.Subdomain, pod.Status.Phase
				return small
			}),
			converge.Index("running", func(pod *corev1.Pod) []string {
				if pod.Status.Phase != corev1.PodRunning {
					return nil
				}
				return []string{pod.Spec.Subdomain}
			})).
		Complete(func(ctx context.Context, p *converge.Pass, site *Site) error {
			var pods corev1.PodList
			if err := p.List(ctx, &pods, client.InNamespace(site.Namespace),
				client.MatchingFields{"running": site.Name}); err != nil {
				return err
			}
			if len(pods.Items) == 0 {
				return converge.Waiting("NoPods", "no Pod is running yet")
			}
			p.Ready("Serving", "%d Pods are running", len(pods.Items))
			return nil
		})
	if err != nil {
		log.Fatal(err)
	}
}

// No garbage collector reaches a child in another cluster, so a finalizer prunes it.
func ExamplePass_In() {
	edge, err := cluster.New(ctrl.GetConfigOrDie())
	if err != nil {
		log.Fatal(err)
	}
	if err := mgr.Add(edge); err != nil {
		log.Fatal(err)
	}
	remote := converge.Cluster{Name: "edge", Cluster: edge}

	err = converge.For[*Site](mgr, "mirror").
		Applies(&corev1.ConfigMap{}, converge.In(remote)).
		Finalize("example.com/mirror", func(ctx context.Context, p *converge.Pass, _ *Site) error {
			return p.In(remote).Prune(ctx)
		}).
		Complete(func(ctx context.Context, p *converge.Pass, site *Site) error {
			return p.In(remote).Apply(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name},
				Data:       map[string]string{"text": site.Spec.Text},
			})
		})
	if err != nil {
		log.Fatal(err)
	}
}
