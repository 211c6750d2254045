package guard

import (
	"errors"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// flakyMapper fails twice, and then gives its answer.
type flakyMapper struct {
	meta.RESTMapper
	answer error
	calls  int
}

func (m *flakyMapper) RESTMapping(schema.GroupKind, ...string) (*meta.RESTMapping, error) {
	m.calls++
	if m.calls <= 2 {
		return nil, errors.New("connection reset")
	}
	return &meta.RESTMapping{}, m.answer
}

func TestAFailedDiscoveryIsNoMissingVersion(t *testing.T) {
	t.Parallel()
	for answer, want := range map[error][]string{nil: {"v1beta2"}, &meta.NoKindMatchError{}: {"v1beta2", "v1beta1"}} {
		if got, err := capiVersions(&flakyMapper{answer: answer}); err != nil || !slices.Equal(got, want) {
			t.Errorf("with the answer %v: got %v and %v, want %v", answer, got, err, want)
		}
	}
}
