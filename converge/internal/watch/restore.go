package watch

import (
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge/internal/fence"
)

// A kind is listed again after its watch has broken, so its cache follows a restore
// of etcd. What is left to do here concerns that which was derived from the cache.

// rereadDelay lets the events of one list share one wake-up of all readers.
const rereadDelay = 200 * time.Millisecond

// checkHistory looks at an update for signs of a restore.
func (w *Watch) checkHistory(before, after client.Object) {
	if before == after || before.GetUID() != after.GetUID() {
		return // a resync, or another object
	}
	order, err := resourceversion.CompareResourceVersion(after.GetResourceVersion(), before.GetResourceVersion())
	switch {
	case err != nil:
	case order < 0:
		// Controllers may remember anything of what was lost, so only a new start is safe.
		if f := fence.Of(w.cluster); f != nil {
			f.Close(fmt.Errorf("the cluster at %s has been put back to a snapshot: %s %s went from resourceVersion %s to %s",
				w.cluster.GetConfig().Host, w.Kind.Kind, client.ObjectKeyFromObject(after),
				before.GetResourceVersion(), after.GetResourceVersion()))
		}
	case order == 0 && (w.holdsContent(after) || !isSame(before, after)):
		// A revision may have been used twice. A new default in a CRD looks the same, so this is no proof.
		w.rereadSoon()
	}
}

// isSame allows for the apiVersion and kind, which only some ways of listing fill in.
func isSame(a, b client.Object) bool {
	if kind := a.GetObjectKind().GroupVersionKind(); kind != b.GetObjectKind().GroupVersionKind() {
		b = b.DeepCopyObject().(client.Object)
		b.GetObjectKind().SetGroupVersionKind(kind)
	}
	return reflect.DeepEqual(a, b)
}

func (w *Watch) holdsContent(obj client.Object) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.contents[client.ObjectKeyFromObject(obj)] != nil
}

// rereadSoon makes every pass that has read the kind run again.
func (w *Watch) rereadSoon() {
	if !w.rereading.CompareAndSwap(false, true) {
		return
	}
	time.AfterFunc(rereadDelay, func() {
		w.rereading.Store(false)
		w.mu.Lock()
		w.contents = nil
		w.revision++
		w.mu.Unlock()
		w.notifyState()
	})
}
