package apply_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/kube/applyhook"
)

func job(image string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job,
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: run, image: %q}]}}}}`, image)
}

func (b *bed) pruneSecrets(writes int) error {
	b.t.Helper()
	return b.reconcile(writes, func(set *apply.Set) error { return set.Prune(b.t.Context(), &corev1.Secret{}) })
}

func TestAnImmutableFieldIsNamedBriefly(t *testing.T) {
	claim := func(mode string) string {
		return `{apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [` + mode +
			`], resources: {requests: {storage: 1Gi}}}}`
	}
	for _, c := range []struct{ field, before, after string }{
		{"spec.template", job("one"), job("two")},
		{"spec.serviceName", workload("StatefulSet", "serviceName: a,", ""),
			workload("StatefulSet", "serviceName: b, replicas: 2,", "")},
		{"spec.accessModes", claim("ReadWriteOnce"), claim("ReadWriteMany")},
		{"spec.zone", pool("zone: a"), pool("zone: b")},
		{"spec.disk", pool("disk: a"), pool("disk: b")},
	} {
		t.Run(c.field, func(t *testing.T) {
			b := newBed(t)
			b.typed = false
			b.apply(1, c.before)
			for _, writes := range []int{1, 0} {
				_, err := b.try(writes, c.after)
				b.expect([]string{c.field}, expectError[*apply.ImmutableError](b, err).Fields)
				if text := err.Error(); len(text) > 150 || !strings.Contains(text, c.field) {
					t.Errorf("want a short message with the field, got %s", text)
				}
			}
			b.expectRest(c.before)
		})
	}
}

func TestAnInvalidValueIsNotCalledImmutable(t *testing.T) {
	b := newBed(t)
	b.typed = false
	b.apply(1, pool("replicas: 1"))
	_, err := b.try(1, pool("replicas: -1"), apply.Recreate())
	if _, immutable := errors.AsType[*apply.ImmutableError](err); immutable || !apierrors.IsInvalid(err) {
		t.Fatalf("want the server's error, got %v", err)
	}
	b.apply(1, pool("zone: a"))
	if _, err := b.try(1, pool("zone: b, replicas: -1")); !strings.Contains(fmt.Sprint(err), "spec.replicas") {
		t.Fatalf("want the invalid value named beside an immutable one, got %v", err)
	}
}

func TestRecreateReplacesAChildOnlyWithAValidOne(t *testing.T) {
	b := newBed(t)
	b.apply(1, job("one"), apply.Recreate())
	first := b.live(job("")).GetUID()
	if _, err := b.try(1, job(""), apply.Recreate()); err == nil || b.live(job("")).GetUID() != first {
		t.Fatalf("want an error and the first Job, got %v", err)
	}
	b.preview(job("two"), apply.Recreate())
	b.apply(3, job("two"), apply.Recreate())
	if b.live(job("")).GetUID() == first {
		t.Fatal("the Job was not made again")
	}
	b.expectRest(job("two"), apply.Recreate())

	b.edit(job(""), `{metadata: {finalizers: [test.settle.dev/hold]}}`)
	b.expect(true, b.apply(2, job("three"), apply.Recreate()).Terminating)
	b.edit(job(""), `{metadata: {finalizers: null}}`)
	b.expect(applyhook.Created, b.apply(1, job("three"), apply.Recreate()).Action)
}

func TestAnExceptedFieldIsNoDrift(t *testing.T) {
	inEveryForm(t, func(b *bed) {
		const empty, filled = `{apiVersion: v1, kind: ConfigMap}`, `{apiVersion: v1, kind: ConfigMap, data: {ours: a}}`
		opts := []apply.Option{apply.OwnAll("data"), apply.Except(fieldpath.MakePathOrDie("data", "theirs"))}
		expectData := func(want map[string]any) {
			b.t.Helper()
			b.expect(want, b.live(empty).Object["data"])
		}
		b.apply(1, empty, opts...)
		b.edit(empty, `{data: {theirs: x}}`)
		b.expectRest(empty, opts...)

		b.edit(empty, `{data: {added: x}}`)
		b.apply(1, empty, opts...)
		expectData(map[string]any{"theirs": "x"})

		b.edit(empty, `{data: {added: x, theirs: z}}`)
		b.apply(2, filled, opts...)
		expectData(map[string]any{"ours": "a", "theirs": "z"})
	})
}

func TestAChildThatIsOnlyCreatedKeepsItsContent(t *testing.T) {
	for name, before := range map[string]func(*bed){
		"created": func(b *bed) { b.apply(1, firstPassword, apply.CreateOnly()) },
		"applied": func(b *bed) { b.apply(1, firstPassword) },
		"adopted": func(b *bed) { b.createAs(manager, firstPassword) },
		"stripped": func(b *bed) {
			b.apply(1, firstPassword)
			b.edit(secret, `{metadata: {labels: null, ownerReferences: null}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			before(b)
			b.applyAnyhow(secondPassword, apply.CreateOnly(), apply.Adopt())
			b.expectRest(secondPassword, apply.CreateOnly())
			b.expectOwners(secret, b.owner.UID)
			b.expectPassword("first")

			obj := b.object(secondPassword).(*corev1.Secret)
			_, err := b.applier.Begin(b.target, b.owner, nil).Apply(t.Context(), obj, apply.CreateOnly())
			b.must(err)
			b.expect("first", string(obj.Data["password"]))
			b.must(b.pruneSecrets(1))
		})
	}
}

func TestKeptAndRetainedChildrenAreNotPruned(t *testing.T) {
	for _, opts := range [][]apply.Option{{apply.Retain()}, {apply.Retain(), apply.CreateOnly()}} {
		b := newBed(t)
		b.apply(1, secret)
		b.must(b.reconcile(0, func(set *apply.Set) error {
			return errors.Join(set.Keep(b.object(secret)), set.Prune(t.Context(), &corev1.Secret{}))
		}))
		b.expect(1, len(b.receipts))

		b.applyAnyhow(secret, opts...)
		b.expectOwners(secret)
		b.expectRest(secret, opts...)
		b.must(b.pruneSecrets(0))

		b.apply(1, secret)
		b.expectOwners(secret, b.owner.UID)
	}
}

func TestPruneForADeletedOwner(t *testing.T) {
	b := newBed(t)
	b.apply(1, secret)
	b.owner.DeletionTimestamp, b.owner.Finalizers = new(metav1.Now()), []string{metav1.FinalizerOrphanDependents}
	b.must(b.pruneSecrets(0))

	b.owner.Finalizers = nil
	b.edit(secret, `{metadata: {finalizers: [test.settle.dev/hold]}}`)
	for _, writes := range []int{1, 0} {
		if err := b.pruneSecrets(writes); !errors.Is(err, apply.ErrTerminating) || !strings.Contains(err.Error(), "child") {
			t.Fatalf("want the child named as terminating, got %v", err)
		}
	}
	b.edit(secret, `{metadata: {finalizers: null}}`)
	b.must(b.pruneSecrets(0))

	b.apply(1, secret)
	b.edit(secret, `{metadata: {ownerReferences: null}}`) // as the garbage collector orphans it
	b.must(b.pruneSecrets(0))
}

func TestAStaleOwnerDoesNotUndoAnOrphaning(t *testing.T) {
	b := newBed(t)
	b.apply(1, secret)
	b.must(b.admin.Delete(t.Context(), b.owner.DeepCopy()))
	b.edit(secret, `{metadata: {ownerReferences: null}}`)
	_, err := b.try(0, secret)
	b.expectConflict(err)
}

func TestAReferenceInTheDesiredObjectDoesNotDefeatRetain(t *testing.T) {
	b := newBed(t)
	b.apply(1, secret)
	// As for a child that was read and applied again, or given to SetControllerReference.
	referenced := b.object(secret)
	referenced.SetOwnerReferences(b.live(secret).GetOwnerReferences())
	_, err := b.applier.Begin(b.target, b.owner, b.receipts).Apply(t.Context(), referenced, apply.Retain())
	b.must(err)
	b.expectOwners(secret)
}

func TestAReferenceInTheDesiredObjectToAFormerOwnerIsReplaced(t *testing.T) {
	b := newBed(t)
	b.apply(1, secret)
	restored := b.object(secret)
	restored.SetOwnerReferences(b.live(secret).GetOwnerReferences())
	b.must(b.admin.Delete(t.Context(), b.owner))
	b.owner = b.newOwner("owner")
	_, err := b.applier.Begin(b.target, b.owner, nil).Apply(t.Context(), restored)
	b.must(err)
	b.expectOwners(secret, b.owner.UID)
}

func TestRecreateKeepsACountThatIsLeftOut(t *testing.T) {
	inEveryForm(t, func(b *bed) {
		server := func(service string) string {
			return `{apiVersion: apps/v1, kind: StatefulSet, spec: {serviceName: ` + service + `,
selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}`
		}
		b.apply(1, server("one"), apply.Recreate())
		first := b.live(server("one")).GetUID()
		b.edit(server("one"), `{spec: {replicas: 5}}`)
		for _, service := range []string{"two", "three"} {
			b.applyAnyhow(server(service), apply.Recreate())
			b.expectRest(server(service), apply.Recreate())
			live := b.live(server(service))
			b.expect(true, live.GetUID() != first)
			b.expect(int64(5), live.Object["spec"].(map[string]any)["replicas"])
		}
	})
}
