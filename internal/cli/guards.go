package cli

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard"
)

func init() {
	register(func(a *app) {
		a.addController(controller{
			name:        "guards",
			summary:     "keep hosted clusters' identity, make paused pools stop, and limit Machines",
			resources:   resourcesOf(guardv1.GroupVersion, "clusterguards"),
			addToScheme: guard.AddToScheme,
			setup: func(_ context.Context, mgr manager.Manager, opts *runOptions) error {
				collectGarbageSooner(50)
				return guard.Setup(mgr, guard.Options{Selector: opts.selector})
			},
		})
		a.addPlanner(guardPlanner())
		a.addCommand(a.guardsCommand())
	})
}
