package apply_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
)

const (
	firstPassword  = `{apiVersion: v1, kind: Secret, stringData: {password: first}}`
	secondPassword = `{apiVersion: v1, kind: Secret, stringData: {password: second}}`
)

func (b *bed) expectPassword(want string) {
	b.t.Helper()
	secret := &corev1.Secret{}
	b.must(b.admin.Get(b.t.Context(), client.ObjectKey{Namespace: b.ns, Name: "child"}, secret))
	b.expect(want, string(secret.Data["password"]))
}

// labelled is a client whose cache holds only what has the owner label.
type labelled struct{ client.Client }

func (l labelled) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	found := obj.DeepCopyObject().(client.Object)
	if err := l.Client.Get(ctx, key, found); err != nil {
		return err
	}
	if found.GetLabels()[apply.OwnerLabel] == "" {
		return apierrors.NewNotFound(corev1.Resource("objects"), key.Name)
	}
	return l.Client.Get(ctx, key, obj)
}

func TestWhatALaggingCacheLacksIsNotOverwritten(t *testing.T) {
	b := newBed(t)
	b.target.Client = frozen{Client: b.target.Client}
	b.apply(1, firstPassword)
	_, err := b.try(0, secondPassword)
	b.expectConflict(err)

	b.restart()
	b.receipts = nil
	_, err = b.try(1, secondPassword)
	b.expectConflict(err)
	b.expectPassword("first")
}

func TestAPredecessorsObjectIsBroughtIntoTheCacheBeforeItIsWritten(t *testing.T) {
	b := newBed(t)
	b.target.Client = labelled{b.target.Client}
	b.createAs("predecessor", firstPassword)
	_, err := b.try(2, secondPassword, apply.Adopt())
	b.expectConflict(err)
	b.must(b.target.Client.Get(t.Context(), client.ObjectKey{Namespace: b.ns, Name: "child"}, &corev1.Secret{}))
	b.apply(2, firstPassword, apply.Adopt())
	b.expectPassword("first")
	b.expectRest(firstPassword, apply.Adopt())
}

func TestApplyIsLockedOnTheAnswerOfGet(t *testing.T) {
	b := newBed(t)
	getThenApply := func(between func()) func(*apply.Set) error {
		return func(set *apply.Set) error {
			b.must(client.IgnoreNotFound(set.Get(t.Context(), client.ObjectKey{Namespace: b.ns, Name: "child"},
				&corev1.Secret{})))
			between()
			_, err := set.Apply(t.Context(), b.object(secondPassword), apply.Adopt())
			return err
		}
	}
	b.expectConflict(b.reconcile(2, getThenApply(func() { b.createAs("somebody", firstPassword) })))
	b.expectPassword("first")

	b.target.Client = frozen{Client: b.target.Client}
	b.must(b.reconcile(2, getThenApply(func() {})))
	b.expectPassword("second")
}

func TestANewChildCostsOneRequest(t *testing.T) {
	b := newBed(t)
	b.target.Client = frozen{Client: b.target.Client}
	b.apply(1, configMap, apply.Adopt())
	b.expect(1, len(b.Requests().To("configmaps")))
}

func TestAnObjectThatTheCacheLacksIsStillRefused(t *testing.T) {
	b := newBed(t)
	b.apply(1, configMap)
	version := b.live(configMap).GetResourceVersion()
	b.owner, b.receipts = b.newOwner("second"), nil
	b.target.Client = frozen{Client: b.target.Client}
	for _, attempts := range []int{1, 0} {
		_, err := b.try(attempts, legacy, apply.Adopt())
		_ = expectError[*apply.NotOwnedError](b, err)
	}
	b.expect(version, b.live(configMap).GetResourceVersion())
	b.expect(0, len(b.receipts))
}
