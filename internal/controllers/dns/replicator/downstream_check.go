package replicator

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/settle/settle/api/dns/v1alpha1"
)

const (
	checkInterval = 30 * time.Second
	checkTimeout  = 15 * time.Second
)

var downstreamUp = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "settle_dns_downstream_up",
	Help: "1 if the shared cluster answered the replicator's last check, and accepted its credential.",
}, []string{"host"})

// A downstreamCheck keeps trying the credential for the shared cluster. An open watch
// outlives its credential, so an idle replicator would not notice that it has died.
type downstreamCheck struct {
	api      rest.Interface
	interval time.Duration
	log      logr.Logger

	mu sync.Mutex
	// unready is set until the first check ends, and from a refusal until a success.
	unready error
}

var errNotChecked = errors.New("the shared cluster has not been asked yet")

func (r *replicator) addDownstreamCheck(mgr manager.Manager) error {
	disc, err := discovery.NewDiscoveryClientForConfigAndClient(r.downstream.GetConfig(), r.downstream.GetHTTPClient())
	if err != nil {
		return err
	}
	c := &downstreamCheck{
		api: disc.RESTClient(), interval: min(r.SweepInterval, checkInterval),
		log: mgr.GetLogger().WithName("dns-downstream"), unready: errNotChecked,
	}
	return errors.Join(mgr.Add(c), mgr.AddReadyzCheck("downstream", c.ready))
}

// NeedLeaderElection is false, since a standby has read its own kubeconfig.
func (c *downstreamCheck) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (c *downstreamCheck) Start(ctx context.Context) error {
	host := c.api.Get().URL().Host
	defer downstreamUp.DeleteLabelValues(host)
	for wasUp := true; ; {
		err := c.ask(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil && !wasUp:
			c.log.Info("The shared cluster can be used again")
		case err != nil && (wasUp || isAuthError(err) && c.ready(nil) == nil):
			c.log.Error(err, "Cannot use the shared cluster") // /readyz withholds the reason
		}
		wasUp = err == nil
		c.record(host, err)
		select {
		case <-time.After(c.interval):
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *downstreamCheck) ask(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return c.api.Get().AbsPath("/apis", v1alpha1.GroupVersion.String(), "dnszones").Param("limit", "1").Do(ctx).Error()
}

// record lets an outage show only in the metric: it says nothing about the credential, and must not hold up a rollout.
func (c *downstreamCheck) record(host string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	up := 0.0
	switch {
	case err == nil:
		up, c.unready = 1, nil
	case isAuthError(err):
		c.unready = err
	case errors.Is(c.unready, errNotChecked):
		c.unready = nil
	}
	downstreamUp.WithLabelValues(host).Set(up)
}

func (c *downstreamCheck) ready(*http.Request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unready
}

func isAuthError(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }
