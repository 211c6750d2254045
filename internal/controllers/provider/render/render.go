// Package render turns a snapshot of a provider's inputs into the objects to
// install. It does no I/O, and the same inputs give the same bytes.
package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/kube/redact"
	"github.com/settle/settle/internal/textfile"
)

// Inputs are all that the components depend on.
type Inputs struct {
	// Provider gives the kind, name, namespace and spec.
	Provider   api.Provider
	Variables  map[string]string
	Components []byte
	Additional []byte
	// SecretImages are the overrides of the config Secret, which come first. Images are those of
	// clusterctl.yaml, which come last.
	SecretImages, Images clusterctl.Images
	// SecretUID is that of the Secret with the variables, which a reader of the provider does not see.
	SecretUID types.UID
}

// maxComponents leaves room for their receipts in a status.
const maxComponents = 2000

// hashFormat versions the hash, and tells it from the Cluster API Operator's.
const hashFormat = "v1:"

// Hash returns a hash of all the inputs. If a credential is among them it is salted, so that it cannot confirm a guess.
func (in Inputs) Hash() string {
	var salt types.UID
	for name := range in.Variables {
		if redact.IsCredential(name) {
			salt = in.SecretUID
		}
	}
	h := sha256.New()
	// Neither a hash nor these types can fail to take JSON.
	_ = json.NewEncoder(h).Encode(struct {
		Spec                   *api.ProviderSpec
		Variables              map[string][]byte
		Components, Additional [sha256.Size]byte
		Images                 clusterctl.Images `json:",omitempty"`
		SecretImages           clusterctl.Images `json:",omitempty"`
		Salt                   types.UID         `json:",omitempty"`
	}{
		in.Provider.GetSpec(), asBytes(in.Variables), sha256.Sum256(in.Components), sha256.Sum256(in.Additional),
		in.Images, in.SecretImages, salt,
	})
	return fmt.Sprintf("%s%x", hashFormat, h.Sum(nil))
}

// IsHash reports whether text came from [Inputs.Hash].
func IsHash(text string) bool { return strings.HasPrefix(text, hashFormat) }

// asBytes keeps values that are not UTF-8 apart, which JSON strings would not.
func asBytes(variables map[string]string) map[string][]byte {
	out := make(map[string][]byte, len(variables))
	for name, value := range variables {
		out[name] = []byte(value)
	}
	return out
}

// A Result is what a provider consists of. It is not modified after [Render].
type Result struct {
	// Hash is that of the inputs, without the variables that were not used.
	Hash string
	// Revision changes with Hash. It is short, and always salted, since pods show it.
	Revision string
	// Components are in the order in which to apply them.
	Components []Component
	// Warnings name the parts of the spec that have no effect.
	Warnings []string

	used     map[string]string
	unsalted string
}

// HasHash reports whether a stored hash is of the same inputs, even if it is from before hashes were salted.
func (r *Result) HasHash(stored string) bool { return stored == r.Hash || stored == r.unsalted }

// An Error is a failure of one step, which Reason names for a condition.
type Error struct {
	Reason string
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// draft is an object on its way to being a [Component].
type draft struct {
	*unstructured.Unstructured
	Hints
}

type renderer struct {
	Inputs
	Result
	drafts []*draft
}

// Render computes the components. Its error is an [*Error].
func Render(in Inputs) (*Result, error) {
	r := &renderer{Inputs: in}
	for _, step := range []struct {
		reason string
		run    func() error
	}{
		{api.ReasonFetch, r.parse},
		{api.ReasonImageOverride, func() error { return r.overrideImages(in.SecretImages) }},
		{api.ReasonCustomization, r.customize},
		{api.ReasonPatch, r.patch},
		{api.ReasonImageOverride, func() error { return r.overrideImages(in.Images) }},
		{api.ReasonPatch, r.finish},
	} {
		if err := step.run(); err != nil {
			return nil, &Error{step.reason, r.Redact(err)}
		}
	}
	in.Variables = r.used
	result := r.Result // a copy, so that the drafts can be collected
	result.Hash = in.Hash()
	result.Revision = fmt.Sprintf("%.8x", sha256.Sum256([]byte(result.Hash+string(in.SecretUID))))
	in.SecretUID = ""
	result.unsalted = in.Hash()
	return &result, nil
}

func (r *renderer) parse() error {
	text := textfile.Decode(r.Inputs.Components)
	if len(r.Additional) > 0 {
		text = bytes.Join([][]byte{text, textfile.Decode(r.Additional)}, []byte("\n---\n"))
	}
	text, used, err := clusterctl.Substitute(text, r.Variables)
	if err != nil {
		return err
	}
	r.used = used
	objs, err := clusterctl.Objects(r.Provider, text)
	if err != nil {
		return fmt.Errorf("reading the components: %w", err)
	}
	if len(objs) == 0 {
		return errors.New("the components hold no objects")
	} else if len(objs) > maxComponents {
		return fmt.Errorf("the components hold %d objects, and the limit is %d", len(objs), maxComponents)
	}
	r.drafts, err = distinct(objs)
	return err
}

func (r *renderer) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}
