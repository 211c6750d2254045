package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// crdTimeout is how long a CRD that exists, or may, has to become served.
const crdTimeout = time.Minute

// checkCluster explains an unreachable cluster at once. The manager would retry for two minutes first.
func checkCluster(ctx context.Context, cfg *rest.Config) (*discovery.DiscoveryClient, error) {
	disc, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", cfg.Host, err)
	}
	if _, err := disc.ServerGroupsWithContext(ctx); err != nil {
		return nil, fmt.Errorf("reaching the cluster at %s: %w", cfg.Host, err)
	}
	return disc, nil
}

// crdState is what a cluster says about the CRDs of one controller, by their names.
type crdState struct {
	served []string
	// unserved exist, and unknown are not served and could not be read.
	unserved, unknown []string
}

// isComing reports whether waiting may help. Some of a controller's kinds may be optional, but not all.
func (s crdState) isComing() bool {
	return len(s.unserved) > 0 || len(s.served) == 0 && len(s.unknown) > 0
}

// awaitCRDs returns once the controllers' CRDs are served, which follows their creation by a moment.
func awaitCRDs(ctx context.Context, cfg *rest.Config, controllers []controller, log logr.Logger) error {
	disc, err := checkCluster(ctx, cfg)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(crdTimeout)
	for _, c := range controllers {
		docs, err := crdDocuments([]controller{c}, false)
		if err != nil {
			return err
		}
		var names []string
		for _, doc := range docs {
			names = append(names, doc.Name)
		}
		if len(names) == 0 {
			continue
		}
		state := readCRDState(ctx, disc, names)
		if state.isComing() {
			log.Info("Waiting for CRDs to be served",
				"crds", slices.Concat(state.unserved, state.unknown), "patience", crdTimeout)
		}
		const firstPause, maxPause = 100 * time.Millisecond, 2 * time.Second
		for pause := firstPause; state.isComing() && time.Now().Before(deadline); pause = min(2*pause, maxPause) {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return ctx.Err()
			}
			state = readCRDState(ctx, disc, names)
		}
		switch {
		case len(state.served) > 0:
		case len(state.unserved) > 0:
			return fmt.Errorf("the cluster at %s has the CRDs of %s, but does not serve them after %v; see:\n"+
				"  kubectl describe crd %s",
				cfg.Host, c.name, crdTimeout, strings.Join(state.unserved, " "))
		default:
			return fmt.Errorf("the cluster at %s lacks the CRDs of %s; install them with:\n"+
				"  settle crds %[2]s | kubectl apply --server-side -f -", cfg.Host, c.name)
		}
	}
	return nil
}

func readCRDState(ctx context.Context, disc *discovery.DiscoveryClient, names []string) (state crdState) {
	// What a failure leaves out counts as not served yet, and is asked for again.
	_, lists, _ := disc.ServerGroupsAndResourcesWithContext(ctx)
	served := sets.New[string]()
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			served.Insert(resource.Name + "." + version.Group)
		}
	}
	crds := apiextensionsv1.SchemeGroupVersion.String() + "/customresourcedefinitions"
	for _, name := range names {
		if served.Has(name) {
			state.served = append(state.served, name)
			continue
		}
		switch err := disc.RESTClient().Get().AbsPath("/apis", crds, name).Do(ctx).Error(); {
		case err == nil:
			state.unserved = append(state.unserved, name)
		case !apierrors.IsNotFound(err):
			state.unknown = append(state.unknown, name)
		}
	}
	return state
}
