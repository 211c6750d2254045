package converge

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/internal/kube/errtext"
	"github.com/settle/settle/internal/kube/objects"
)

// conflictGrace is how long passes may end in conflicts before that counts as
// a failure. A race is over sooner; a 409 from a webhook, say, is not.
var conflictGrace = 30 * time.Second

// tolerates reports whether a pass ended in a conflict that is not worth reporting.
func (m *objectState) tolerates(conflict bool) bool {
	switch {
	case !conflict:
		m.conflictsSince = time.Time{}
	case m.conflictsSince.IsZero():
		m.conflictsSince = time.Now()
	}
	return conflict && time.Since(m.conflictsSince) < conflictGrace
}

// finish is the one exit of a pass: it turns err into status, logs and Events,
// and says whether to retry.
func (p *Pass) finish(ctx context.Context, err error) (retry bool) {
	m := p.state
	if p.lostRace != nil && errors.Is(err, p.lostRace) {
		p.conflict = true
	}
	if errors.Is(ctx.Err(), context.Canceled) || m.tolerates(p.conflict) || p.conflict && err == nil {
		return true
	}
	o := p.outcome(err)
	if p.stored() == nil || o.state == skipped {
		p.setReadiness(notReady{})
		return false
	}
	o.retry = o.retry || p.conflict
	was := statusOf(p.original)
	if o.incomplete && (was == nil || was.ObservedGeneration == p.original.GetGeneration()) {
		// What the pass could work out without its answers is not stored, or every restart would cost two writes.
		if o.state == pending || was != nil && was.reports(o) {
			p.setReadiness(whyNotReady(was, o))
			return o.retry
		}
		p.obj = objects.Clone(p.original)
	}
	m.log(ctx, o, err)

	if status := statusOf(p.obj); status != nil {
		failTiedConditions(p.obj.(Reporter), err)
		if o.state != succeeded || p.original.GetDeletionTimestamp() == nil {
			status.setOutcome(p.original.GetGeneration(), o)
		}
		status.Receipts = p.receipts(was.Receipts)
		status.keep(was, ConditionUnstable)
		status.normalize(was)
	}
	if err := p.storeStatus(ctx, m, o); err != nil {
		p.reportUnstored(ctx, err)
		return true
	}
	m.unstored = ""
	p.setReadiness(whyNotReady(statusOf(p.obj), o))
	return o.retry
}

// reportUnstored tells of a status that could not be stored, since no condition can.
func (p *Pass) reportUnstored(ctx context.Context, err error) {
	if p.conflict || errors.Is(err, context.Canceled) {
		return
	}
	p.setReadiness(notReady{reason: reasonStatusNotStored})
	log.FromContext(ctx).Error(err, "Cannot store the status")
	refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err)
	if message := errtext.Stable(err); refused && message != p.state.unstored {
		p.state.unstored = message
		p.Event(corev1.EventTypeWarning, "StatusRefused", "%s", message)
	}
}

// stored returns the object of the pass as the server last had it, or nil if the
// pass has deleted it.
func (p *Pass) stored() client.Object {
	return p.seen[seenKey{p.controller.inputs.primary, client.ObjectKeyFromObject(p.original)}]
}

func (p *Pass) outcome(err error) outcome {
	if err = cmp.Or(err, p.childrenError()); err != nil {
		return classify(err)
	}
	return p.success
}

func (m *objectState) log(ctx context.Context, o outcome, err error) {
	if o.message == m.logged {
		return
	}
	m.logged = o.message
	switch {
	case o.state == failed && err != nil:
		log.FromContext(ctx).Error(err, "The pass failed", "reason", o.reason)
	case o.state >= waiting:
		log.FromContext(ctx).Info(o.message, "reason", o.reason)
	}
}
