package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/internal/controllers/cloudprofile/planreport"
)

const (
	failOnChange     = "change"
	failOnDisruption = "disruption"
)

// gateFlags are those of `settle plan` for checking a pull request.
type gateFlags struct {
	failOn         string
	offline, prune bool
}

func (g *gateFlags) bind(fs *pflag.FlagSet) {
	fs.StringVar(&g.failOn, "fail-on", "", "exit with 1 on any "+failOnChange+", or only on a "+failOnDisruption+
		" of Shoots (default: "+failOnChange+" with -o diff, and otherwise never)")
	fs.BoolVar(&g.offline, "offline", false,
		"ask no source and read no credential: sources offer what the live CloudProfile lists")
	fs.BoolVar(&g.prune, "prune", false, "also report the cluster's ManagedCloudProfiles that are not in the files")
}

func (g *gateFlags) validate(format string, cluster *clusterFlags) error {
	if g.failOn == "" && format == "diff" {
		g.failOn = failOnChange
	}
	switch {
	case g.failOn != "" && g.failOn != failOnChange && g.failOn != failOnDisruption:
		return fmt.Errorf("--fail-on is %q; choose from %s, %s", g.failOn, failOnChange, failOnDisruption)
	case g.prune && !cluster.given():
		return errors.New("--prune compares the files with a cluster; name one with --kubeconfig or --kubecontext")
	default:
		return nil
	}
}

// exitError returns the error that gives the exit code.
func (g *gateFlags) exitError(scheme *runtime.Scheme, plans []planned) error {
	var found error
	for _, p := range plans {
		switch {
		case g.failOn == failOnChange:
			object, err := summarize(scheme, p)
			if err != nil || object.Action != "" {
				return cmp.Or(err, errFindings)
			}
		case g.failOn == "" || p.profile == nil:
		case p.profile.Usage == nil:
			return fmt.Errorf("the Shoots of %s could not be listed, so it is unknown whether any is disrupted", p.profile.Name)
		case len(p.profile.Disruptions) > 0:
			found = errFindings
		}
	}
	return found
}

// planList is the JSON output. kubectl, and the next plan, read only its items.
type planList struct {
	APIVersion    string               `json:"apiVersion"`
	Items         []map[string]any     `json:"items"`
	Kind          string               `json:"kind"`
	CloudProfiles []planreport.Reasons `json:"cloudProfiles,omitempty"`
	Guards        *plannedGuards       `json:"guards,omitempty"`
	Deletions     []plannedDeletion    `json:"deletions,omitempty"`
}

type plannedDeletion struct {
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name"`
	Notes     []string `json:"notes,omitempty"`
}

func newPlanList(plans []printablePlan, items []map[string]any) planList {
	list := planList{APIVersion: "v1", Kind: "List", Items: items}
	for _, p := range plans {
		list.Guards = cmp.Or(list.Guards, p.guards)
		if p.profile != nil {
			list.CloudProfiles = append(list.CloudProfiles, p.profile.Reasons())
		}
		if p.live != nil && p.desired == nil {
			list.Deletions = append(list.Deletions,
				plannedDeletion{p.live.GetKind(), p.live.GetNamespace(), p.live.GetName(), p.notes})
		}
	}
	return list
}
