package providers_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/bench/internal/process"
	"github.com/settle/settle/internal/controllers/provider/release"
)

const (
	manyProviders = 18
	manyTargetMiB = 250
)

// BenchmarkManyProviders installs a small core and 17 copies of core v1.12.10 under other
// names, all at once. It then restarts the controller, and changes a flag of each.
func BenchmarkManyProviders(b *testing.B) {
	original := coreRelease(b, "v1.12.10")
	binary := process.Build(b, "../../cmd/settle")
	for b.Loop() {
		c := start(b)
		var providers []api.Provider
		for i := range manyProviders {
			p, r := api.Infrastructure.New(), renamed(original, i)
			p.SetName(fmt.Sprint("copy", i))
			if i == 0 {
				p, r.Components = api.Core.New(), []byte("{apiVersion: v1, kind: ServiceAccount, metadata: {name: core}}")
				p.SetName("cluster-api")
			}
			p.SetNamespace(p.GetName())
			cm := source(b, p.GetName(), r)
			*p.GetSpec() = api.ProviderSpec{
				Version: r.Version, FetchConfig: &api.FetchConfig{Selector: &metav1.LabelSelector{MatchLabels: cm.Labels}},
			}
			for _, obj := range []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.GetName()}}, cm, p} {
				must(b, c.Client.Create(b.Context(), obj))
			}
			providers = append(providers, p)
		}
		for _, phase := range []struct{ name, spec string }{{"install", `{}`}, {"restart", `{"manager": {"verbosity": 3}}`}} {
			stop := run(b, binary, c, manyTargetMiB)
			for _, p := range providers {
				must(b, c.Client.Patch(b.Context(), p, client.RawPatch(client.Merge.Type(), []byte(`{"spec": `+phase.spec+`}`))))
			}
			for _, p := range providers {
				awaitInstalled(b, c, p)
			}
			stop(phase.name)
		}
	}
	b.ReportMetric(0, "ns/op")
}

// renamed gives a copy API groups and objects of its own.
func renamed(r release.Release, n int) release.Release {
	r.Components = []byte(strings.NewReplacer("cluster.x-k8s.io", fmt.Sprintf("copy%d.example.com", n), "capi-",
		fmt.Sprintf("cap%d-", n)).
		Replace(string(r.Components)))
	return r
}
