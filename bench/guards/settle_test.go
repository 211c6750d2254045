package guards_test

import (
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/settle/settle/bench/internal/process"
)

// running is `settle run guards`.
type running struct {
	*process.Process
	metrics string
}

func start(b *testing.B, program, kubeconfig string) running {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	address := listener.Addr().String()
	listener.Close()
	return running{process.Controllers(b, program, kubeconfig, "guards", "--metrics-bind-address="+address),
		"http://" + address + "/metrics"}
}

type usage struct{ cpu, wakeUps float64 }

// awaitIdle returns the usage so far, once three seconds have passed without a wake-up.
func (r running) awaitIdle(b *testing.B) usage {
	for last := r.wakeUps(b); ; {
		time.Sleep(3 * time.Second)
		now := r.wakeUps(b)
		if now == last {
			return usage{r.CPU().Seconds(), now}
		}
		last = now
	}
}

func (r running) wakeUps(b *testing.B) (total float64) {
	resp, err := http.Get(r.metrics)
	if err != nil {
		b.Fatal(err)
	}
	defer resp.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	if err != nil {
		b.Fatal(err)
	}
	for _, series := range families["settle_passes_total"].GetMetric() {
		total += series.GetCounter().GetValue()
	}
	if total == 0 {
		b.Fatal("the metrics show no wake-up at all")
	}
	return total
}
