package check

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

// applySamples applies samples in order. With SkipRefused, those that the server has never accepted leave the run.
func (r *run) applySamples(ctx context.Context, samples []*sample) error {
	patience := r.Patience
	var refused []*sample
	for _, s := range samples {
		refusal, err := r.offer(ctx, s, patience)
		switch {
		case err != nil:
			return err
		case refusal == nil:
			continue
		case !r.SkipRefused || s.admitted:
			return s.explain(refusal)
		case meta.IsNoMatchError(refusal):
			patience = min(patience, time.Second) // the operator has had its time to install CRDs
		}
		refused = append(refused, s)
	}
	if len(refused) == 0 {
		return nil
	}
	return r.leaveOut(ctx, refused)
}

// offer retries while the operator may still be installing its CRDs or starting its webhook server.
func (r *run) offer(ctx context.Context, s *sample, patience time.Duration) (refusal, err error) {
	next := time.Now()
	_, err = r.until(ctx, patience, func() bool {
		if time.Now().Before(next) {
			return false
		}
		defer r.api.timeTrip(time.Now())
		refusal, next = r.apply(ctx, s), time.Now().Add(250*time.Millisecond)
		return !meta.IsNoMatchError(refusal) && !apierrors.IsNotFound(refusal) && !webhookDown(refusal)
	})
	if err == nil && webhookDown(refusal) {
		err = inconclusive(fmt.Sprintf("the operator's webhook does not answer on port %d: %v", r.WebhookPort, refusal))
	}
	s.admitted = s.admitted || err == nil && refusal == nil
	return refusal, err
}

// leaveOut first tries each sample again, since a webhook may have missed another that came later.
func (r *run) leaveOut(ctx context.Context, refused []*sample) error {
	var first error
	for _, s := range refused {
		refusal, err := r.offer(ctx, s, time.Second)
		if err != nil {
			return err
		}
		if refusal != nil {
			r.note("A sample was left out: %v", s.explain(refusal))
		}
		if refusal != nil && first == nil && s.rank() == r.parentSamples()[0].rank() {
			first = s.explain(refusal)
		}
	}
	admitted := func(s *sample) bool { return s.admitted }
	if len(where(r.parentSamples(), admitted)) == 0 {
		return inconclusive(fmt.Sprintf("no sample was accepted, so there was nothing to check: %v", first))
	}
	r.samples = where(r.samples, admitted)
	return nil
}

// explain says which sample the server refused, why, and what to do about it.
func (s *sample) explain(refusal error) error {
	if meta.IsNoMatchError(refusal) {
		return s.doc.Errorf("the cluster has no kind %s in %s: check the spelling, or give its CRD with --crds",
			s.doc.GVK.Kind, s.doc.GVK.GroupVersion())
	}
	advice := "Correct it, or name another with -f."
	spec, isMap := s.object.Object["spec"].(object)
	switch text := refusal.Error(); {
	case strings.Contains(text, "field not declared in schema") || strings.Contains(text, "unknown field"):
		advice = "Remove that field, or generate the CRD again if the field is new."
	case len(spec) == 0 && (isMap || strings.Contains(text, "spec")):
		advice = "Its spec is empty, as a scaffold's is. Fill it in, or name another sample with -f."
	}
	return s.doc.Errorf("%w. %s", refusal, advice)
}
