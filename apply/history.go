package apply

import (
	"crypto/sha256"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// history is what the process remembers about one child.
type history struct {
	// apiVersion and digest make a receipt, together with the child's ID.
	apiVersion, digest string
	// argsHash and intent are the child's. They tell drift from new intent, and
	// are never stored, as they are not salted.
	argsHash, intent [sha256.Size]byte
	// uid and resourceVersion name a state that is known to match the receipt.
	uid             types.UID
	resourceVersion string

	repairs       *repairs // nil until the first
	invalidUpdate *invalidUpdate
}

// hasReceipt is false for nil, and for an object that is only known to exist.
func (h *history) hasReceipt() bool { return h != nil && h.digest != "" }

// isAhead reports whether h, which may be nil, knows a later version than cached.
func (h *history) isAhead(cached client.Object) bool {
	if h == nil {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(h.resourceVersion, cached.GetResourceVersion())
	return err == nil && order > 0
}
