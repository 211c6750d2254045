package render_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

// withPolicy has an OCI source under a policy with these fields, and the updateStrategy minor.
func withPolicy(t testing.TB, fields string) *garden {
	return withRegistry(t, "").strategy("minor").policy(fields)
}

// withKubernetesPolicy takes Kubernetes versions from tags, under a policy with these further fields.
func withKubernetesPolicy(t testing.TB, fields string) *garden {
	return withRegistry(t, "").offer("1.0.0").
		edit(`kubernetesUpdate: {oci: {registry: registry.example, repository: apiserver}, policy: {versions: ">=1.28", ` +
			fields + `}}`)
}

func (g *garden) policy(fields string) *garden {
	g.t.Helper()
	for i := range g.Profile.Spec.MachineImageUpdates {
		g.Profile.Spec.MachineImageUpdates[i].Policy = decode(g.t, "{"+fields+"}", &v1alpha1.ReleasePolicy{})
	}
	return g
}

func (g *garden) strategy(strategy string) *garden {
	return g.edit(`cloudProfile: {machineImages: [{name: os, updateStrategy: ` + strategy + `}]}`)
}

func (g *garden) offerKubernetes(tags string) *garden {
	g.Kubernetes = render.KubernetesAnswer{Current: true, Tags: strings.Fields(tags)}
	return g
}

// published makes the CloudProfile list these versions of the image, as if somebody had written it by hand.
func (g *garden) published(versions string) *garden {
	g.t.Helper()
	g.Live = decode(g.t, `{machineImages: [{name: os, versions: [`+versions+`]}]}`, &gardenv1beta1.CloudProfileSpec{})
	*g.Live = render.Defaulted(g.Live)
	return g
}

// shoot adds a Shoot with one pool on a version of the image, or of Kubernetes if the name begins with k8s.
func (g *garden) shoot(name, version string, pool render.Pool) *garden {
	ref := v1alpha1.VersionReference{ImageName: "os", Version: version}
	if strings.HasPrefix(name, "k8s") {
		ref.ImageName = ""
	}
	if g.Usage.Pools == nil {
		g.Usage.Pools = map[v1alpha1.VersionReference]map[render.Pool][]string{}
	}
	if g.Usage.Pools[ref] == nil {
		g.Usage.Pools[ref] = map[render.Pool][]string{}
	}
	g.Usage.Versions[ref], g.Usage.Pools[ref][pool] = true, append(g.Usage.Pools[ref][pool], name)
	return g
}

// on syncs on a day of 2030, such as 01-08.
func (g *garden) on(date string) *garden {
	g.t.Helper()
	g.Now = in2030(g.t, date)
	return g.sync()
}

func in2030(t testing.TB, date string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.DateOnly, "2030-"+date)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func (g *garden) expectListedKubernetes(want string) *garden {
	g.t.Helper()
	var got []string
	for _, v := range g.out.Spec.Kubernetes.Versions {
		got = append(got, brief(v))
	}
	return g.expect("Kubernetes", strings.Join(got, " "), want)
}

func (g *garden) expectStranded(want string) *garden {
	g.t.Helper()
	return g.expect("stranded", strings.Join(g.out.Stranded, " "), want)
}

func (g *garden) expectNext(date string) *garden {
	g.t.Helper()
	return g.expect("next", g.out.Next.Format(time.DateOnly), "2030-"+date)
}

func (g *garden) expectWithdraws(want bool) *garden {
	g.t.Helper()
	return g.expect("needs a second answer", fmt.Sprint(g.out.Withdraws), fmt.Sprint(want))
}
