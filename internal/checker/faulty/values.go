package faulty

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// These operators compute a value that differs from pass to pass.

func clock(k *kit) error        { return stamp(k, time.RFC3339Nano) }
func clockSeconds(k *kit) error { return stamp(k, time.RFC3339) }

func stamp(k *kit, layout string) error {
	return k.widgets().Complete(k.each(func(_ context.Context, w *Widget) error {
		if !k.repaired || w.Status.ObservedGeneration != w.Generation {
			w.Status.LastSync = time.Now().UTC().Format(layout)
		}
		return nil
	}))
}

// clockFiltered writes the time in every pass too, but only its child can wake it.
func clockFiltered(k *kit) error {
	b := k.filtered(predicate.GenerationChangedPredicate{}, &corev1.ConfigMap{})
	return b.Complete(k.each(func(ctx context.Context, w *Widget) error {
		if !k.repaired {
			w.Status.LastSync = time.Now().UTC().Format(time.RFC3339)
		}
		return k.setConfig(ctx, w, "image", w.Spec.Image)
	}))
}

// order lists what a remote service returns, in the order in which it returns it.
func order(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		var hosts []string
		for _, i := range mathrand.Perm(12) {
			hosts = append(hosts, fmt.Sprintf("node-%d", i))
		}
		if k.repaired {
			slices.Sort(hosts)
		}
		return k.setConfig(ctx, w, "hosts", strings.Join(hosts, "\n"))
	}))
}

// orderMap ranges over a map of two keys, and only its child can wake it.
func orderMap(k *kit) error {
	return k.filtered(predicate.GenerationChangedPredicate{}, &corev1.ConfigMap{}).
		Complete(k.each(func(ctx context.Context, w *Widget) error {
			hosts := slices.Collect(maps.Keys(w.Spec.Hosts))
			if k.repaired {
				slices.Sort(hosts)
			}
			return k.setConfig(ctx, w, "hosts", strings.Join(hosts, ","))
		}))
}

func regenerated(k *kit) error { return generate(k, rand.Text) }

func regeneratedAtStart(k *kit) error {
	password := rand.Text()
	return generate(k, func() string { return password })
}

func generate(k *kit, fresh func() string) error {
	return k.widgets(&corev1.Secret{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		_, err := k.setPassword(ctx, w, "", func(stored string) string {
			if k.repaired && stored != "" {
				return stored
			}
			return fresh()
		})
		return err
	}))
}

// regeneratedDespiteCopy keeps a password in two Secrets, and makes a new one if the first is lost.
func regeneratedDespiteCopy(k *kit) error {
	return k.widgets(&corev1.Secret{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		var survivor corev1.Secret
		if k.repaired {
			err := k.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: w.Name + "-client"}, &survivor)
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
		password, err := k.setPassword(ctx, w, "-server", func(stored string) string {
			return cmp.Or(stored, string(survivor.Data["password"]), rand.Text())
		})
		if err != nil {
			return err
		}
		_, err = k.setPassword(ctx, w, "-client", func(string) string { return password })
		return err
	}))
}

func flip(k *kit) error {
	return k.widgets().Complete(k.each(func(ctx context.Context, w *Widget) error {
		if !k.repaired {
			w.Status.Phase = "Reconciling"
			if err := k.Status().Update(ctx, w); err != nil {
				return err
			}
			w.Status.Phase = "Ready"
			return k.Status().Update(ctx, w)
		}
		w.Status.Phase = "Ready"
		return nil
	}))
}

// errorText depends on a service that is down.
func errorText(k *kit) error {
	return k.widgets().Complete(k.each(func(_ context.Context, w *Widget) error {
		return k.complain(w, errors.New("the registry is unavailable"))
	}))
}

func errorTextOnWrite(k *kit) error {
	return k.widgets(&corev1.ConfigMap{}).Complete(k.each(func(ctx context.Context, w *Widget) error {
		w.Status.Message = ""
		if k.setConfig(ctx, w, "image", w.Spec.Image) != nil {
			return k.complain(w, errors.New("the configuration could not be written"))
		}
		return nil
	}))
}

func (k *kit) complain(w *Widget, err error) error {
	w.Status.Message = err.Error()
	if !k.repaired {
		w.Status.Message += " (request " + rand.Text()[:12] + ")"
	}
	return err
}

func growth(k *kit) error {
	return k.widgets().Complete(k.each(func(_ context.Context, w *Widget) error {
		if entry := "deployed " + w.Spec.Image; !k.repaired || !slices.Contains(w.Status.History, entry) {
			w.Status.History = append(w.Status.History, entry)
		}
		return nil
	}))
}
