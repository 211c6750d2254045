package converge

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/objects"
)

const (
	oncePrefix = "once.settle.dev/"
	onceFormat = "v1:"
)

// doneWrites holds the hash of each outside write's last input, for as long as its annotation may not show it.
type doneWrites map[string]string

// Once makes a write to an outside service, unless it has been made for this input already.
// name tells the object's writes apart, and input is compared as JSON with the last.
//
// A hash of the input is kept in an annotation of the object, so it survives a restart and
// a restore; put a Secret's resourceVersion into input, not its value. A crash between the write
// and the annotation repeats the write. The hash is passed as key, for a service that can tell a repeat.
func (p *Pass) Once(
	ctx context.Context, name string, input any, write func(ctx context.Context, key string) error,
) error {
	p = p.In(p.controller.home)
	annotation, stored := oncePrefix+name, p.stored()
	if problems := validation.IsQualifiedName(annotation); problems != nil {
		return fmt.Errorf("%q cannot name a write: %s", name, strings.Join(problems, "; "))
	}
	if stored == nil {
		return fmt.Errorf("%s: the pass has deleted its object", name)
	}
	data, err := json.Marshal([]any{p.controller.name, client.ObjectKeyFromObject(stored).String(), name, input})
	if err != nil {
		return fmt.Errorf("hashing the input of %s: %w", name, err)
	}
	sum := sha256.Sum256(data)
	key, done := fmt.Sprintf("%x", sum[:16]), State[doneWrites](p)
	if last, known := (*done)[name]; stored.GetAnnotations()[annotation] == onceFormat+key && (!known || last == key) {
		return nil
	}

	// A cache that is behind may show neither the annotation nor the input that is current.
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(p.controller.inputs.primary.spec.Kind)
	if err := p.cluster.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(stored), live); err != nil {
		return fmt.Errorf("reading what is done of %s: %w", name, err)
	}
	recorded := live.Annotations[annotation] == onceFormat+key
	switch last, known := (*done)[name]; {
	case last == key || recorded && !known:
	case live.ResourceVersion != stored.GetResourceVersion():
		p.conflict = true
		return fmt.Errorf("%s: the object has changed since the pass read it", name)
	default:
		if err := MayWrite(ctx); err != nil {
			return err
		}
		if err := write(ctx, key); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if *done == nil {
			*done = doneWrites{}
		}
		(*done)[name] = key
	}
	if recorded {
		return nil
	}
	obj := objects.Clone(stored)
	objects.SetAnnotation(obj, annotation, onceFormat+key)
	return p.Patch(ctx, obj)
}
