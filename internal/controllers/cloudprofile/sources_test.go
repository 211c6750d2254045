package cloudprofile

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/poll"
)

func TestKubernetesTagsCostOnlyTheTagList(t *testing.T) {
	t.Parallel()
	const name = "kube-apiserver"
	registry, err := ocitest.Start(ocitest.Options{
		Auth: ocitest.Bearer, Username: "robot", Password: "s3cret", PageSize: 2,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(registry.Close)
	want := []string{"latest", "v1.33.10", "v1.33.5", "v1.34.0", "v1.35.0-rc.1"}
	for _, tag := range slices.Backward(want) {
		if err := registry.PushImage(name, tag, ocitest.Image{}); err != nil {
			t.Fatal(err)
		}
	}
	registry.TakeCounts()

	secrets := fake.NewClientBuilder().WithObjects(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "garden", Name: "login"},
		Data:       map[string][]byte{"password": []byte("s3cret\n")},
	}).Build()
	s := newSources(Options{Scanner: oci.Options{PollInterval: time.Hour}})
	ask := func(username string) (a answers, err error) {
		m := &v1alpha1.ManagedCloudProfile{}
		m.Spec.KubernetesUpdate = &v1alpha1.KubernetesUpdate{OCI: &v1alpha1.OCIRepository{
			Registry: registry.Repository(name).Registry, Repository: name, Insecure: true, Username: username,
			Password: v1alpha1.SecretReference{Namespace: "garden", Name: "login", Key: "password"},
		}}
		err = poll.Await(t.Context(), func(reader poll.Reader) error {
			a = s.ask(t.Context(), inputs{profile: m, reader: reader, secrets: secrets}, false)
			return (&decision{answers: a}).sourceErr()
		})
		return a, err
	}

	for range 2 { // two profiles share the answer
		if a, err := ask("robot"); err != nil || !a.kubernetes.Current || !slices.Equal(a.kubernetes.Tags, want) {
			t.Errorf("got %+v and error %v, want %q", a.kubernetes, err, want)
		}
	}
	if c := registry.TakeCounts(); c.Lists != 3 || c.Tokens != 1 || c.Unauthorized != 1 || c.Total != 5 {
		t.Errorf("got the requests %+v, want a challenge, a token and three pages", c)
	}
	a, err := ask("")
	if a.kubernetes.Current || err == nil || !strings.Contains(err.Error(), "a password needs a username") {
		t.Errorf("without a username got %+v and error %v", a.kubernetes, err)
	}
}
