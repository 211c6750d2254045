package check_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/settle/settle/internal/checker/check/proxy"
	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/settletest"
)

// BenchmarkProxy sends the same requests straight to the API server and through the proxy, with
// the analyzer running. They go in turn, so that a busy machine slows both alike.
func BenchmarkProxy(b *testing.B) {
	const requests = 1000
	c := settletest.Start(b, settletest.Options{})
	analyzer := diagnose.New(diagnose.Options{})
	p, err := proxy.Start(c.Config, func(x diagnose.Exchange) { analyzer.Observe(x) })
	must(b, err)
	b.Cleanup(p.Close)
	kubeconfig, err := p.Kubeconfig("default")
	must(b, err)
	proxied, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	must(b, err)

	var routes [2]typedcorev1.ConfigMapInterface
	for i, cfg := range []*rest.Config{rest.CopyConfig(c.Config), proxied} {
		cfg.QPS = -1
		routes[i] = kubernetes.NewForConfigOrDie(cfg).CoreV1().ConfigMaps(c.Namespace(b))
		_, err := routes[i].Create(b.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "c"}},
			metav1.CreateOptions{})
		must(b, err)
	}
	for _, verb := range []string{"get", "patch"} {
		b.Run(verb, func(b *testing.B) {
			for b.Loop() {
				var took [2][]time.Duration
				for i := range 2 * requests {
					route, start := routes[i%2], time.Now()
					if verb == "get" {
						_, err = route.Get(b.Context(), "c", metav1.GetOptions{})
					} else {
						_, err = route.Patch(b.Context(), "c", types.MergePatchType, []byte(`{"data":{"n":"`+strconv.Itoa(i)+`"}}`),
							metav1.PatchOptions{})
					}
					took[i%2] = append(took[i%2], time.Since(start))
					must(b, err)
					p.Flush() // or the analysis would slow the direct request that follows
				}
				direct, through := median(took[0]), median(took[1])
				b.ReportMetric(direct*1e6, "direct-µs")
				b.ReportMetric(through*1e6, "proxied-µs")
				b.ReportMetric(100*(through/direct-1), "added-%")
			}
		})
	}
}

func median(all []time.Duration) float64 {
	slices.Sort(all)
	return all[len(all)/2].Seconds()
}
