package cloudprofile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/poll"
)

// A noCredentialError means that a reference leads to nothing to log in with.
type noCredentialError string

func (e noCredentialError) Error() string { return string(e) }

func noCredential(format string, args ...any) error {
	return converge.Stalled(reasonSecretMissing, "%w", noCredentialError(fmt.Sprintf(format, args...)))
}

func (r *sourceReader) repository(ctx context.Context, spec v1alpha1.OCIRepository) (oci.Repository, error) {
	repository, err := r.withLogin(ctx, spec)
	if staysAnonymous(spec, err) {
		return repository, nil
	}
	return repository, err
}

// staysAnonymous reports whether a source is read although its login failed with err. cloud-profile-sync ignores
// the password of a source that has no username, so there only a Docker config counts.
func staysAnonymous(spec v1alpha1.OCIRepository, err error) bool {
	_, none := errors.AsType[noCredentialError](err)
	_, refused := errors.AsType[*objects.SecretRefusedError](err)
	return spec.Username == "" && (none || refused || apierrors.IsForbidden(err))
}

// explainAnonymous adds to a registry's failure why the Secret that the source names was not used, if it was not.
func (r *sourceReader) explainAnonymous(ctx context.Context, spec v1alpha1.OCIRepository, failure error) error {
	if failure == nil || errors.Is(failure, poll.ErrPending) {
		return failure
	}
	_, err := r.withLogin(ctx, spec)
	if !staysAnonymous(spec, err) {
		return failure
	}
	// As text, since the failure must not become a stall.
	return fmt.Errorf("%w (no credentials were sent: %s)", failure, err.Error())
}

func (r *sourceReader) withLogin(ctx context.Context, spec v1alpha1.OCIRepository) (oci.Repository, error) {
	repository := oci.Repository{
		Registry: spec.Registry, Name: spec.Repository, CABundle: spec.CABundle, PlainHTTP: spec.Insecure,
	}
	ref := spec.Password
	isConfig := ref.Key == "" || ref.Key == corev1.DockerConfigJsonKey || ref.Key == corev1.DockerConfigKey
	switch {
	case ref.Name == "":
		return repository, nil
	case ref.Namespace == "":
		return repository, noCredential("password.namespace is empty")
	case spec.Username == "" && !isConfig:
		return repository, noCredential("a password needs a username, unless its key is %s", corev1.DockerConfigJsonKey)
	}
	value, err := r.secret(ctx, ref)
	if err != nil {
		return repository, err
	}
	if !isConfig {
		repository.Username, repository.Password = spec.Username, value
		return repository, nil
	}
	repository, err = repository.WithDockerConfig([]byte(value))
	if err != nil {
		err = converge.Stalled(reasonSecretMissing, "the Docker config in Secret %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	return repository, err
}

func (r *sourceReader) glanceCredentials(
	ctx context.Context, source *v1alpha1.GlanceSource,
) (glance.Credentials, error) {
	ref := source.PasswordSecret
	if source.ApplicationCredential != nil {
		ref = source.ApplicationCredential.Secret
	}
	secret, err := r.secret(ctx, ref)
	if err != nil {
		return glance.Credentials{}, err
	}
	edits := r.secretEdits.count(ref, secret)
	if credential := source.ApplicationCredential; credential != nil {
		return glance.Credentials{
			ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: secret, Edits: edits,
		}, nil
	}
	return glance.Credentials{
		Username: source.Username, UserDomainName: source.UserDomainName, Password: secret,
		ProjectName: source.ProjectName, ProjectDomainName: source.ProjectDomainName, Edits: edits,
	}, nil
}

// secretEdits counts how often the value of each Secret key has changed.
type secretEdits struct {
	mu   sync.Mutex
	seen map[v1alpha1.SecretReference]editedValue
}

type editedValue struct {
	hash  [sha256.Size]byte
	edits int
}

func (s *secretEdits) count(ref v1alpha1.SecretReference, value string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := editedValue{hash: sha256.Sum256([]byte(value))}
	before, known := s.seen[ref]
	now.edits = before.edits
	if known && before.hash != now.hash {
		now.edits++
	}
	s.seen[ref] = now
	return now.edits
}

// secret returns a Secret's value without a final newline, which echo and editors add. Without a key, that is
// its Docker config.
func (r *sourceReader) secret(ctx context.Context, ref v1alpha1.SecretReference) (string, error) {
	key := client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
	var secret corev1.Secret
	err := r.secrets.Get(ctx, key, &secret)
	if ref.Key == "" && secret.Data[corev1.DockerConfigKey] != nil && secret.Data[corev1.DockerConfigJsonKey] == nil {
		ref.Key = corev1.DockerConfigKey
	}
	ref.Key = cmp.Or(ref.Key, corev1.DockerConfigJsonKey)
	value, found := secret.Data[ref.Key]
	refused, isRefused := errors.AsType[*objects.SecretRefusedError](err)
	switch {
	case isRefused:
		return "", converge.Stalled(reasonSecretRefused, "Secret %s: %w", key, refused)
	case apierrors.IsNotFound(err):
		return "", noCredential("Secret %s does not exist", key)
	case err != nil:
		return "", fmt.Errorf("reading Secret %s: %w", key, err)
	case !found:
		return "", noCredential("Secret %s has no key %q", key, ref.Key)
	default:
		return strings.TrimRight(string(value), "\r\n"), nil
	}
}
