package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A SecretRefusedError means that a manifest names a Secret in a namespace that is not allowed.
type SecretRefusedError struct {
	Namespace string
	Allowed   []string
}

func (e *SecretRefusedError) Error() string {
	return fmt.Sprintf("Secrets are only read from namespace %s, not from %s; move the Secret, or name its namespace in "+
		"--secret-namespaces",
		strings.Join(e.Allowed, ", "), e.Namespace)
}

// SecretsFrom returns a reader that gets Secrets only in these namespaces, or in all if there are none.
func SecretsFrom(reader client.Reader, namespaces []string) client.Reader {
	return secretFilter{reader, namespaces}
}

type secretFilter struct {
	client.Reader
	namespaces []string
}

func (f secretFilter) Get(
	ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption,
) error {
	_, isSecret := obj.(*corev1.Secret)
	if isSecret && len(f.namespaces) > 0 && !slices.Contains(f.namespaces, key.Namespace) {
		return &SecretRefusedError{Namespace: key.Namespace, Allowed: f.namespaces}
	}
	return f.Reader.Get(ctx, key, obj, opts...)
}
