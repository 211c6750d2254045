package converge_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

func (b *bed) password(text string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: b.meta("password"), Data: map[string][]byte{"password": []byte(text)}}
}

// keepPassword applies the password that was found, or a new one, and shows it in the status.
func (b *bed) keepPassword(ctx context.Context, p *converge.Pass, s *Site, found *corev1.Secret) error {
	text := string(found.Data["password"])
	if text == "" {
		text = rand.Text()
	}
	if err := p.Apply(ctx, b.password(text), apply.Adopt()); err != nil {
		return err
	}
	s.Status.Note = text
	return nil
}

func (b *bed) getPassword(ctx context.Context, p *converge.Pass, s *Site) error {
	var found corev1.Secret
	if err := p.Get(ctx, b.key("password"), &found); client.IgnoreNotFound(err) != nil {
		return err
	}
	return b.keepPassword(ctx, p, s, &found)
}

func (b *bed) listPassword(ctx context.Context, p *converge.Pass, s *Site) error {
	var found corev1.SecretList
	if err := p.List(ctx, &found, client.InNamespace(b.ns)); err != nil {
		return err
	}
	return b.keepPassword(ctx, p, s, &append(found.Items, corev1.Secret{})[0])
}

func appliesSecrets(sites builder) { sites.Applies(&corev1.Secret{}) }

func TestAPredecessorsPasswordIsSeenAndKept(t *testing.T) {
	t.Parallel()
	narrow := converge.Matching(labels.SelectorFromSet(labels.Set{"other": "secrets"}))
	for name, c := range map[string]struct {
		declare func(builder)
		read    func(*bed, context.Context, *converge.Pass, *Site) error
	}{
		"only in Applies": {appliesSecrets, (*bed).getPassword},
		"listed":          {appliesSecrets, (*bed).listPassword},
		"outside Reads":   {func(s builder) { appliesSecrets(s.Reads(&corev1.Secret{}, narrow)) }, (*bed).getPassword},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			secret := create(b, b.password("theirs"))
			b.run(c.declare, func(ctx context.Context, p *converge.Pass, s *Site) error { return c.read(b, ctx, p, s) })
			b.awaitNote(b.createSite(SiteSpec{}), "theirs")
			b.expectRest()
			b.await(secret, "it adopted as it was", func() bool {
				return string(secret.Data["password"]) == "theirs" && len(secret.OwnerReferences) == 1
			})
		})
	}
}

func TestAPasswordOutlivesALaggingCache(t *testing.T) {
	b := newBed(t)
	b.run(appliesSecrets, b.getPassword)
	first := b.createSite(SiteSpec{})
	b.awaitReason(first, "Succeeded")
	b.delete(first)
	b.Settle(t)
	b.delete(b.password(""))
	b.Settle(t)
	defer b.HoldWatches("secrets")()
	create(b, b.password("theirs"))
	b.awaitNote(b.createSite(SiteSpec{}), "theirs")
}

// The pass reads through one cache, and Apply through another that is ahead of it.
func TestApplyIsLockedOnWhatAnotherCacheShowed(t *testing.T) {
	t.Parallel()
	for _, existing := range []bool{false, true} {
		t.Run(fmt.Sprint("it existed: ", existing), func(t *testing.T) {
			b := newBed(t)
			site, raced := b.createSite(SiteSpec{}), false
			secret := b.password("older")
			secret.Labels = map[string]string{apply.OwnerLabel: "restored"}
			secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(site, testGroup.WithKind("Site"))}
			if existing {
				create(b, secret)
			}
			b.run(func(s builder) {
				appliesSecrets(s.Reads(&corev1.Secret{}))
			}, func(ctx context.Context, p *converge.Pass, s *Site) error {
				var found corev1.Secret
				if err := p.Get(ctx, b.key("password"), &found); client.IgnoreNotFound(err) != nil {
					return err
				}
				if !raced {
					raced, secret.Data["password"] = true, []byte("newer")
					if existing {
						b.must(b.cluster.Client.Update(ctx, secret))
					} else {
						create(b, secret)
					}
					time.Sleep(time.Second) // for the children's cache, which nothing here can read
				}
				return b.keepPassword(ctx, p, s, &found)
			})
			b.awaitNote(site, "newer")
		})
	}
}

func TestAnUndeclaredKindReadsAsItIs(t *testing.T) {
	b := newBed(t)
	create(b, b.page("theirs", "text"))
	b.run(func(sites builder) { sites.AppliesAnyKind() }, func(ctx context.Context, p *converge.Pass, s *Site) error {
		var page corev1.ConfigMap
		var secrets corev1.SecretList
		err := errors.Join(p.Get(ctx, b.key("theirs"), &page), p.List(ctx, &secrets, client.InNamespace(b.ns)))
		s.Status.Note = fmt.Sprint(page.Data["text"], len(secrets.Items))
		return err
	})
	create(b, b.password("theirs"))
	b.awaitNote(b.createSite(SiteSpec{}), "text1")
}

func TestANewChildCostsOneRequest(t *testing.T) {
	b := newBed(t)
	b.run(appliesSecrets, func(ctx context.Context, p *converge.Pass, _ *Site) error {
		return p.Apply(ctx, b.password("new"))
	})
	b.awaitReason(b.createSite(SiteSpec{}), "Succeeded")
	b.awaitPasses(2)
	named := b.Requests().To("secrets").Where(func(r settletest.Request) bool { return r.Name != "" })
	b.expectCount("requests for it", named, 1)
}

func TestNothingIsDerivedFromAPasswordThatOnlyTheCacheLacks(t *testing.T) {
	b := newBed(t)
	create(b, b.password("theirs"))
	b.run(func(sites builder) {
		appliesSecrets(sites.Applies(&corev1.ConfigMap{}))
	}, func(ctx context.Context, p *converge.Pass, s *Site) error {
		found := b.password(rand.Text())
		if err := p.Get(ctx, b.key("password"), found); client.IgnoreNotFound(err) != nil {
			return err
		}
		if err := p.Apply(ctx, b.page("derived", string(found.Data["password"])), apply.CreateOnly()); err != nil {
			return err
		}
		return b.keepPassword(ctx, p, s, found)
	})
	b.awaitNote(b.createSite(SiteSpec{}), "theirs")
	b.expectRest()
	b.expectCount("writes", b.Writes().To("configmaps"), 1)
	b.awaitPage("derived", "theirs")
}

func TestPruneSparesAChildThatIsAppliedOnlyIfAbsent(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) {
		appliesSecrets(sites.Applies(&corev1.ConfigMap{}))
	}, func(ctx context.Context, p *converge.Pass, s *Site) error {
		// This one is read in every pass, but is applied whenever it is wanted.
		err := client.IgnoreNotFound(p.Get(ctx, b.key("optional"), &corev1.ConfigMap{}))
		if s.Spec.Text == "" {
			err = errors.Join(err, p.Apply(ctx, b.page("optional", "")))
		}
		if s.Spec.Text != "nothing" && p.Get(ctx, b.key("password"), &corev1.Secret{}) != nil {
			err = errors.Join(err, p.Apply(ctx, b.password(rand.Text())))
		}
		return errors.Join(err, p.Prune(ctx))
	})
	site := b.createSite(SiteSpec{})
	b.awaitReason(site, "Succeeded")
	b.expectRest()
	b.expectCount("writes, a create and a mark", b.Writes().To("secrets"), 2)
	b.edit(site, `{"spec": {"text": "no page"}}`)
	b.awaitGone(b.page("optional", ""))
	b.edit(site, `{"spec": {"text": "nothing"}}`)
	b.awaitGone(b.password(""))
}

func TestAPredecessorsControllerReferenceGoesWhereWeSetNone(t *testing.T) {
	b := newBed(t)
	site, page := b.createSite(SiteSpec{}), b.page("index", "")
	page.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(site, testGroup.WithKind("Site"))}
	create(b, page)
	b.run(func(sites builder) { appliesConfigMaps(sites.NoOwnerReferences()) }, b.publish)
	b.await(page, "no owner reference", func() bool {
		return page.Labels[apply.OwnerLabel] != "" && len(page.OwnerReferences) == 0
	})
	b.expectRest()
}

func TestAChildThatIsSlowToGoIsMadeAgainWithItsCount(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) { sites.Applies(&appsv1.Deployment{}) },
		func(ctx context.Context, p *converge.Pass, s *Site) error {
			d := b.stampedDeployment("")
			d.Spec.Selector.MatchLabels["app"] = s.Spec.Text
			return p.Apply(ctx, d, apply.Recreate())
		})
	site, d := b.createSite(SiteSpec{Text: "old"}), b.stampedDeployment("")
	b.awaitReason(site, "Succeeded")
	b.edit(d, `{"metadata": {"finalizers": ["test.settle.dev/hold"]}, "spec": {"replicas": 5}}`)
	b.edit(site, `{"spec": {"text": "new"}}`)
	b.awaitReason(site, "Terminating")
	b.edit(d, `{"metadata": {"finalizers": null}}`)
	b.awaitReason(site, "Succeeded")
	b.expectRest()
	b.await(d, "5 new replicas", func() bool {
		return *d.Spec.Replicas == 5 && d.Spec.Selector.MatchLabels["app"] == "new"
	})
}
