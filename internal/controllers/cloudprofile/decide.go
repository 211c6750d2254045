package cloudprofile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/poll"
)

// inputs are what the controller, or a plan, has read from the cluster.
type inputs struct {
	profile *v1alpha1.ManagedCloudProfile
	// live is nil if there is no CloudProfile.
	live     *unstructured.Unstructured
	usage    *render.Usage
	usageErr error
	// published is the last spec that this process wrote. To write it again needs no confirmation.
	published specHash
	now       time.Time
	// since and forecast are for a plan; see [render.Input].
	since    time.Time
	forecast bool
	// fromFiles is set if files stand in for the cluster. Nothing is being restored to them.
	fromFiles bool
	// offline is set if no source is to be asked.
	offline bool

	reader  poll.Reader
	secrets client.Reader
}

type specHash [sha256.Size]byte

func hashOf(spec *gardenv1beta1.CloudProfileSpec) specHash {
	data, _ := spec.Marshal() // it cannot fail
	return sha256.Sum256(data)
}

// A decision is the CloudProfile that the inputs and the sources' answers call for.
type decision struct {
	*render.Output
	answers
	record record
	// problems are what rendering held back.
	problems error
}

// decide asks the sources, without waiting for any, and renders the profile.
func (s *sources) decide(ctx context.Context, in inputs) (*decision, error) {
	d := &decision{record: nextRecord(in.profile, in.live, cmp.Or(in.since, in.now))} // the first pass finds it
	if in.fromFiles {
		d.record.Found = time.Time{}
	}
	confirmation := in.profile.Annotations[v1alpha1.AcceptShrinkAnnotation]
	if confirmation == d.record.AcceptedShrink {
		markShrinkHandled(in.profile)
	}
	live := specOf(in.live)
	look := func(second bool) (err error) {
		d.answers = s.ask(ctx, in, second)
		d.Output, err = render.Profile(render.Input{
			Profile: in.profile, Live: live, Images: d.images, Kubernetes: d.kubernetes, Usage: in.usage,
			Capabilities: s.capabilities, GraceEnd: d.record.graceEnd(s.restoreGrace), Clocks: storedClocks(in.live),
			Now: in.now, Since: in.since, Forecast: in.forecast, Offline: in.offline,
		})
		return err
	}
	if err := look(false); err != nil {
		return nil, err
	}
	// Only confirmed answers may take anything away, or make a person confirm that.
	if d.HoldsSource() || d.Withdraws && hashOf(&d.Spec) != in.published {
		if err := look(true); err != nil {
			return nil, err
		}
	}
	if d.ShrinkAccepted {
		d.record.AcceptedShrink = confirmation
	}
	d.problems = problemsOf(d.Output, in.usageErr)
	return d, nil
}

// sourceErr names each source that has failed, or has not answered yet.
func (d *decision) sourceErr() error { return errors.Join(d.errs...) }
