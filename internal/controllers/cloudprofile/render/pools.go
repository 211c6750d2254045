package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/policy"
)

// A Pool is what decides where Gardener's maintenance can move a worker pool. A control plane has the zero value,
// and once more only the Kubelet of each pool that is on another version.
type Pool struct {
	Image                     v1alpha1.VersionReference
	MachineType, Architecture string
	// CRI is the container runtime interface, and Runtimes its further runtimes, with commas between.
	CRI, Runtimes string
	Kubelet       string
	InPlace       bool
	// Child is the pool's NamespacedCloudProfile, or nil.
	Child *Child
}

// A Child is what a NamespacedCloudProfile changes about maintenance.
type Child struct {
	MachineTypes     map[string]gardenv1beta1.Capabilities
	UpdateStrategies map[string]gardenv1beta1.MachineImageUpdateStrategy
}

func (r *renderer) poolsOn(image, version string) map[Pool][]string {
	if r.Usage == nil {
		return nil
	}
	return r.Usage.Pools[refOf(image, version)]
}

// imagePools merges the pools of an image that have the same choice of versions.
type imagePools struct {
	*renderer
	machineTypes map[string]gardenv1beta1.MachineType
	// limitsKubelets is set if the kubelet's version matters.
	limitsKubelets bool
	needs          map[string]*policy.Needs
}

// newImagePools takes a spec with its defaults and one image.
func (r *renderer) newImagePools(spec *gardenv1beta1.CloudProfileSpec) imagePools {
	p := imagePools{renderer: r, machineTypes: machineTypesOf(spec), needs: map[string]*policy.Needs{}}
	p.limitsKubelets = slices.ContainsFunc(spec.MachineImages[0].Versions, func(v gardenv1beta1.MachineImageVersion) bool {
		return v.KubeletVersionConstraint != nil
	})
	return p
}

func (p imagePools) on(image, version string) (pools []policy.Pool) {
	shoots := map[*policy.Needs][]string{}
	for pool, names := range p.poolsOn(image, version) {
		needs := p.needsOf(pool)
		shoots[needs] = append(shoots[needs], names...)
	}
	for needs, names := range shoots {
		pools = append(pools, policy.Pool{Needs: needs, Shoots: names})
	}
	return pools
}

// architectureOf fills in what Gardener would, since a Shoot from a file has no defaults.
func architectureOf(pool Pool, machine gardenv1beta1.MachineType) string {
	return cmp.Or(pool.Architecture, ptr.Deref(machine.Architecture, ""), constants.ArchitectureAMD64)
}

func machineTypesOf(spec *gardenv1beta1.CloudProfileSpec) map[string]gardenv1beta1.MachineType {
	types := make(map[string]gardenv1beta1.MachineType, len(spec.MachineTypes))
	for _, t := range spec.MachineTypes {
		types[t.Name] = t
	}
	return types
}

func (p imagePools) needsOf(pool Pool) *policy.Needs {
	machine, child := p.machineTypes[pool.MachineType], ptr.Deref(pool.Child, Child{})
	needs := &policy.Needs{
		Architecture: architectureOf(pool, machine),
		Capabilities: machine.Capabilities, InPlace: pool.InPlace,
		CRI:      cmp.Or(gardenv1beta1.CRIName(pool.CRI), gardenv1beta1.CRINameContainerD),
		Runtimes: strings.FieldsFunc(pool.Runtimes, func(r rune) bool { return r == ',' }),
		Strategy: policy.Strategy(child.UpdateStrategies[pool.Image.ImageName]),
	}
	if own, defined := child.MachineTypes[pool.MachineType]; defined {
		needs.Capabilities = own
	}
	key := fmt.Sprint(*needs)
	if p.limitsKubelets {
		needs.Kubelet, key = p.order.parse(pool.Kubelet), key+pool.Kubelet
	}
	if p.needs[key] == nil {
		p.needs[key] = needs
	}
	return p.needs[key]
}

// kubernetesPools merges the pools and control planes whose Kubernetes updates have the same limits.
type kubernetesPools struct {
	*renderer
	kubelets map[v1alpha1.VersionReference]*semver.Constraints
	// highest has each image's different constraints, with the highest version that has each.
	highest map[string][]kubeletLimit
}

type kubeletLimit struct {
	version  string
	kubelets *semver.Constraints
}

func (r *renderer) newKubernetesPools() kubernetesPools {
	p := kubernetesPools{r, map[v1alpha1.VersionReference]*semver.Constraints{}, map[string][]kubeletLimit{}}
	for _, image := range r.out.Spec.MachineImages {
		parsed := map[string]*semver.Constraints{}
		highestFirst := func(a, b gardenv1beta1.MachineImageVersion) int { return r.order.compare(b.Version, a.Version) }
		for _, v := range slices.SortedFunc(slices.Values(image.Versions), highestFirst) {
			text := ptr.Deref(v.KubeletVersionConstraint, "")
			if text != "" && parsed[text] == nil {
				parsed[text], _ = semver.NewConstraint(text) // Gardener refuses a bad one
				p.highest[image.Name] = append(p.highest[image.Name], kubeletLimit{v.Version, parsed[text]})
			}
			p.kubelets[refOf(image.Name, v.Version)] = parsed[text]
		}
	}
	return p
}

func (p kubernetesPools) on(version string) (pools []policy.Pool) {
	merged := map[string]*policy.Pool{}
	for pool, names := range p.poolsOn("", version) {
		limits := p.limitsOf(pool, p.order.parse(version))
		key := fmt.Sprint(limits)
		merged[key] = cmp.Or(merged[key], &policy.Pool{Limits: limits})
		merged[key].Shoots = append(merged[key].Shoots, names...)
	}
	for _, pool := range merged {
		pools = append(pools, *pool)
	}
	return pools
}

// maxSkew is how many minors Gardener lets a control plane be ahead of a pool.
const maxSkew = 3

// limitsOf includes those of higher image versions. Maintenance chooses one for the present kubelet, and updates
// Kubernetes in the same request.
func (p kubernetesPools) limitsOf(pool Pool, kubelet *semver.Version) (limits []*semver.Constraints) {
	if own := p.kubelets[pool.Image]; own != nil {
		limits = append(limits, own)
	}
	for _, c := range p.highest[pool.Image.ImageName] {
		if p.order.compare(c.version, pool.Image.Version) > 0 && c.kubelets != nil && c.kubelets.Check(kubelet) {
			limits = append(limits, c.kubelets)
		}
	}
	if behind := p.order.parse(pool.Kubelet); behind != nil {
		skew, _ := semver.NewConstraint(fmt.Sprintf("<= %d.%d", behind.Major(), behind.Minor()+maxSkew)) // it is valid
		limits = append(limits, skew)
	}
	return limits
}
