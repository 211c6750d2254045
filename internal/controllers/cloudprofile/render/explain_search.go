package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
)

// A catalog is all that a rendering knows of the versions of one image, or of Kubernetes if that is "".
type catalog struct {
	*renderer
	image    string
	baseSpec gardenv1beta1.CloudProfileSpec
	failures []string
	// updates are the indexes of the image's updates, and matches what each has in its Glance regions.
	updates []int
	matches map[int]map[string][]glance.Match

	// versions are by their plain spelling. One that only a skipped tag or a rejected image has is there with no name.
	versions map[string][]string
	// aliases have the plain spelling for the names of Glance images.
	aliases map[string]string
}

func (r *renderer) imagesToSearch(only string) ([]string, error) {
	names := imageNames(r.out.Spec.MachineImages)
	for _, update := range r.spec.MachineImageUpdates {
		names = appendNew(names, update.ImageName)
	}
	names = appendNew(names, imageNames(r.live.MachineImages)...)
	switch {
	case only == "":
		return append(names, ""), nil
	case slices.Contains(names, only):
		return []string{only}, nil
	case strings.EqualFold(only, "kubernetes"):
		return []string{""}, nil
	default:
		return nil, fmt.Errorf("the profile has no image %q; choose from %s",
			only, strings.Join(append(names, "kubernetes"), ", "))
	}
}

// plain returns one spelling for 1877.3, v1877.3.0 and 1877.3.0. What is no version stays as it is.
func plain(name string) string {
	if dotsIn(name) == 0 {
		return name
	}
	return cmp.Or(normalised(tagVersion(name)), name)
}

func (r *renderer) newCatalog(image string, failures []string) *catalog {
	c := &catalog{
		renderer: r, image: image, failures: failures, matches: map[int]map[string][]glance.Match{},
		versions: map[string][]string{}, aliases: map[string]string{},
	}
	c.baseSpec, _ = r.decodeBase() // it has been read before
	for _, spec := range []*gardenv1beta1.CloudProfileSpec{&r.out.Spec, r.live, &c.baseSpec} {
		for _, v := range listVersions(spec) {
			if v.ref.ImageName == image {
				c.add(v.Version)
			}
		}
	}
	for ref := range cmp.Or(r.Usage, &Usage{}).Versions {
		if ref.ImageName == image {
			c.add(ref.Version)
		}
	}
	for i, update := range r.spec.MachineImageUpdates {
		if update.ImageName == image {
			c.addSource(i)
		}
	}
	if image == "" {
		for _, v := range r.Kubernetes.Versions {
			c.add(v.Version)
		}
		for _, tag := range r.Kubernetes.Tags {
			c.mention(plain(tag))
		}
	}
	return c
}

func (c *catalog) add(name string) {
	key := cmp.Or(normalised(name), name)
	c.versions[key] = appendNew(c.versions[key], name)
}

func (c *catalog) mention(key string) {
	if _, known := c.versions[key]; !known && key != "" {
		c.versions[key] = nil
	}
}

func (c *catalog) addSource(i int) {
	sv := c.trace.sources[i]
	c.updates, c.matches[i] = append(c.updates, i), map[string][]glance.Match{}
	for _, a := range sv.artifacts {
		if a.listed {
			c.add(a.version)
		}
		if a.flavor != nil {
			c.add(a.annotated)
		}
	}
	for _, tag := range sv.offers.tags {
		c.mention(plain(tag.Name))
		c.mention(c.groupOf(tag))
	}
	for _, region := range sv.regions {
		c.matches[i][region] = GlanceFilter(c.spec.MachineImageUpdates[i].Source.Glance).Matches(c.Images[i].Regions[region])
		for _, match := range c.matches[i][region] {
			c.mention(match.Version)
			c.aliases[match.Name] = match.Version
		}
	}
}

// find returns the versions that somebody may mean. A release that is not there itself stands for its last variants.
func (c *catalog) find(asked string) (names []string) {
	const mostVariants = 5
	afterRepository := asked[strings.LastIndex(asked, ":")+1:]
	for _, key := range []string{c.aliases[asked], plain(afterRepository), normalised(strings.ToLower(asked))} {
		if _, known := c.versions[key]; known {
			return c.namesOf(key)
		}
	}
	release := c.order.parse(asked)
	if release == nil || release.Prerelease() != "" || release.Metadata() != "" {
		return nil
	}
	for _, key := range c.sortedVersions() {
		if c.order.release(key) == c.order.release(asked) {
			names = append(names, c.namesOf(key)...)
		}
	}
	return names[max(len(names)-mostVariants, 0):]
}

func (c *catalog) namesOf(key string) []string {
	if len(c.versions[key]) == 0 {
		return []string{key}
	}
	return slices.Sorted(slices.Values(c.versions[key]))
}

// sortedVersions leaves out names such as latest.
func (c *catalog) sortedVersions() []string {
	return slices.DeleteFunc(c.order.sorted(slices.Collect(maps.Keys(c.versions))), func(key string) bool {
		return dotsIn(key) == 0 || c.order.parse(key) == nil
	})
}

func (c *catalog) title() string { return cmp.Or(c.image, "Kubernetes") }

// describeSearch says where a version was looked for, and which come nearest.
func (c *catalog) describeSearch(asked string) []string {
	const around = 2
	places := []string{"the base"}
	if c.Live != nil {
		places = append(places, "the live CloudProfile")
	}
	for _, i := range c.updates {
		if answer := c.Images[i]; answer.Listing != nil || len(answer.Regions) > 0 {
			places = append(places, c.sourceName(i))
		}
	}
	if c.image == "" && c.Kubernetes.Current {
		places = append(places, c.kubernetesSourceName())
	}
	text, known := fmt.Sprintf("%s: searched %s.", c.title(), strings.Join(places, ", ")), c.sortedVersions()
	at, _ := slices.BinarySearchFunc(known, asked, c.order.compare)
	if c.order.parse(asked) == nil {
		at = len(known)
	}
	if nearest := known[max(at-around, 0):min(at+around, len(known))]; len(nearest) > 0 {
		text += " Nearest: " + strings.Join(nearest, ", ") + "."
	}
	return append([]string{text}, c.whyFrozen()...)
}
