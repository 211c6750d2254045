package faulty

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// healthyBacklog has no queue: it runs a slow pass for every event, and so is busy long after the last one.
func healthyBacklog(k *kit) error {
	ctx := context.Background()
	informer, err := k.mgr.GetCache().GetInformer(ctx, &Widget{})
	if err != nil {
		return err
	}
	handle := func(object any) {
		for range 2 {
			time.Sleep(90 * time.Millisecond)
			_ = k.live.List(ctx, &corev1.ConfigMapList{}, client.InNamespace(k.namespace)) // only the request matters
		}
		w := object.(*Widget)
		_ = k.setConfig(ctx, w, "image", w.Spec.Image) // the next event tries again
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: handle, UpdateFunc: func(_, object any) { handle(object) },
	})
	return err
}
