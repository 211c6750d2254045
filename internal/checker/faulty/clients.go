package faulty

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/checker/diagnose"
)

// clientOperators have faults that only some clients, or some failures, bring out.
var clientOperators = []Operator{
	{"fail-open-java", diagnose.FailOpen, fault, "Secret", ".data.password", "fail-reads", false, java.under(failOpen)},
	{"fail-open-kopf", diagnose.FailOpen, fault, "Secret", ".data.password", "fail-reads", false, kopf.under(failOpen)},
	{"fail-open-403", diagnose.FailOpen, fault, "Secret", ".data.password", "fail-reads", false, forbiddenMeansAbsent},
	{"no-backoff-403", diagnose.NoBackoff, fault, "ConfigMap", "", "fail-writes", false, noBackoffIfForbidden},
}

// retryPolicy is how a client library repeats a failed request before its caller learns of it.
type retryPolicy struct {
	retries func(code int) bool
	unit    time.Duration
	pauses  []int
}

var (
	// java has the defaults of fabric8's StandardHttpClient.
	java = retryPolicy{
		retries: func(code int) bool { return code >= 500 || code == http.StatusTooManyRequests },
		unit:    100 * time.Millisecond, pauses: []int{1, 2, 4, 8, 16, 32, 32, 32, 32, 32},
	}
	// kopf has those of kopf's clients.api.request.
	kopf = retryPolicy{
		retries: func(code int) bool { return java.retries(code) || code == http.StatusForbidden },
		unit:    time.Second, pauses: []int{1, 1, 2, 3, 5, 8, 13, 21},
	}
	// retryingAll retries more than any library does.
	retryingAll = retryPolicy{
		retries: func(code int) bool { return code >= 400 && code != http.StatusNotFound },
		unit:    time.Second, pauses: []int{1, 600},
	}
)

// under gives an operator a client with this policy for its uncached reads.
func (p retryPolicy) under(setup func(*kit) error) func(*kit) error {
	return func(k *kit) error {
		cfg := rest.CopyConfig(k.mgr.GetConfig())
		cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return retryingTransport{p, next} })
		live, err := client.New(cfg, client.Options{Scheme: k.Scheme(), Mapper: k.RESTMapper()})
		if err != nil {
			return err
		}
		k.live = live
		return setup(k)
	}
}

type retryingTransport struct {
	retryPolicy
	next http.RoundTripper
}

func (t retryingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	for _, pause := range t.pauses {
		resp, err := t.next.RoundTrip(r)
		if err != nil || !t.retries(resp.StatusCode) {
			return resp, err
		}
		_ = resp.Body.Close()
		time.Sleep(time.Duration(pause) * t.unit)
	}
	return t.next.RoundTrip(r)
}

// forbiddenMeansAbsent returns a server's error, but takes a Secret that it may not read for one that is missing.
func forbiddenMeansAbsent(k *kit) error {
	return k.widgets(&corev1.Secret{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		secret := &corev1.Secret{ObjectMeta: childOf(w, "")}
		err := k.live.Get(ctx, client.ObjectKeyFromObject(secret), secret)
		if absent := apierrors.IsNotFound(err) || !k.repaired && apierrors.IsForbidden(err); !absent {
			return err
		}
		_, err = k.setPassword(ctx, w, "", func(string) string { return rand.Text() })
		return err
	}))
}

// noBackoffIfForbidden expects that a quota will soon have room.
func noBackoffIfForbidden(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.timed(func(ctx context.Context, w *Widget) (ctrl.Result, error) {
		err := k.setConfig(ctx, w, "image", w.Spec.Image)
		if apierrors.IsForbidden(err) {
			return k.retry(err)
		}
		return ctrl.Result{}, err
	}))
}

// withoutCache watches no child.
func withoutCache(k *kit) error {
	return k.widgets().Complete(k.each(func(ctx context.Context, w *Widget) error {
		config := &corev1.ConfigMap{ObjectMeta: childOf(w, "")}
		err := k.live.Get(ctx, client.ObjectKeyFromObject(config), config)
		if apierrors.IsNotFound(err) {
			return k.Create(ctx, config)
		}
		return err
	}))
}
