// Package apply is server-side apply that sends no request when there is
// nothing to change.
//
// After each apply it keeps a [Receipt]: a hash of what was asked for, and of
// what the server made of the fields that we own. If the cached object gives the
// same hash next time, then neither side has changed, whatever defaults, webhooks
// and other writers did to the rest. If not, it sends one forced apply.
//
// The cache must keep managedFields.
package apply

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/applyhook"
)

// OwnerLabel marks every applied object. Its value is a hash of the owner's
// cluster, kind and name; a UID would not survive a restore.
const OwnerLabel = "settle.dev/owner"

// SignatureLabel is on the children that are [Signed]. Its value is a version and a hash of the field
// manager and the child's kind and name, so that it is wrong on any other object that labels are copied to.
const SignatureLabel = "settle.dev/signature"

// An Applier applies the children of one controller's objects. It remembers
// receipts and repairs in memory, and is safe for concurrent use, though not for
// two reconciles of one owner. Do not copy it after first use.
type Applier struct {
	// FieldManager names the controller in managedFields. It is required.
	FieldManager string
	// ClusterName tells owners apart when several clusters apply into one.
	ClusterName string
	// NoOwnerReferences leaves out the children's controller references, so that
	// the garbage collector never deletes one before a finalizer has decided.
	NoOwnerReferences bool

	mu     sync.Mutex
	memory map[types.NamespacedName]map[childID]*history
	// replicaPaths holds the replicas field of each custom kind that was looked up.
	replicaPaths sync.Map
}

// A Target is the cluster that holds the children.
type Target struct {
	// Name is empty for the owner's own cluster. Children elsewhere get no owner reference.
	Name string
	// Client writes, and reads from a cache.
	Client client.Client
	// APIReader reads past the cache, which may be filtered or behind.
	APIReader client.Reader
}

// Begin starts one reconcile's work on the children of owner in one cluster.
// stored is what [Set.Receipts] last returned, as kept in the owner's status.
// Without it everything still works, but a restart costs one apply per child.
func (a *Applier) Begin(target Target, owner client.Object, stored []Receipt) *Set {
	s := &Set{
		applier: a, target: target, owner: owner,
		memory:  a.memoryOf(client.ObjectKeyFromObject(owner)),
		stored:  make(map[childID]Receipt, len(stored)),
		touched: map[childID]bool{},
	}
	s.observer, _ = target.Client.(applyhook.Observer)
	s.pass, _ = target.Client.(applyhook.Pass)
	for _, r := range stored {
		s.stored[r.id()] = r
	}
	// Another cluster's scheme need not know the owner's type.
	s.ownerKind = owner.GetObjectKind().GroupVersionKind()
	if s.ownerKind.Kind == "" {
		s.ownerKind, s.unusable = target.Client.GroupVersionKindFor(owner)
	}
	if a.FieldManager == "" {
		s.unusable = errors.New("the Applier has no FieldManager")
	}
	s.err = s.unusable
	s.label = applyhook.OwnerHash(a.ClusterName, s.ownerKind.GroupKind(), owner)
	return s
}

// Forget releases the memory held for an owner that is gone.
func (a *Applier) Forget(owner types.NamespacedName) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.memory, owner)
}

func (a *Applier) memoryOf(owner types.NamespacedName) map[childID]*history {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.memory == nil {
		a.memory = map[types.NamespacedName]map[childID]*history{}
	}
	if a.memory[owner] == nil {
		a.memory[owner] = map[childID]*history{}
	}
	return a.memory[owner]
}

// childID leaves out the API version: a child stays the same object when that changes.
type childID struct {
	cluster string
	kind    schema.GroupKind
	key     types.NamespacedName
}

func (id childID) String() string {
	return id.kind.Kind + " " + strings.TrimPrefix(id.key.String(), "/")
}

func (s *Set) signature(id childID) string {
	sum := sha256.Sum256([]byte(s.applier.FieldManager + "/" + id.kind.String() + "/" + id.key.String()))
	return fmt.Sprintf("v1-%x", sum[:8])
}
