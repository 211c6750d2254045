package render_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

// scan offers what a scan of these tags would yield, and says what it took.
func (g *garden) scan(all []oci.Tag) (read, rounds int) {
	selector := render.SelectTags(&g.Profile.Spec, *g.update(), g.Usage, g.Capabilities)
	if selector == nil {
		g.tags(all...)
		return len(all), 1
	}
	tags := make([]oci.Tag, len(all))
	for i, tag := range all {
		tags[i] = oci.Tag{Name: tag.Name, Excluded: tag.Excluded, Unread: !tag.Excluded}
	}
	for next := selector.Next(tags); len(next) > 0; next = selector.Next(tags) {
		for _, name := range next {
			i := slices.IndexFunc(tags, func(tag oci.Tag) bool { return tag.Name == name })
			if !tags[i].Unread {
				g.t.Fatalf("%s is asked for, but is not unread", name)
			}
			tags[i] = all[i]
		}
		read, rounds = read+len(next), rounds+1
	}
	g.tags(tags...)
	return read, rounds
}

func (g *garden) scanned(all []oci.Tag) *garden {
	g.t.Helper()
	g.scan(all)
	return g.sync()
}

// numbered returns tags with the numbers 1 to n in each format, annotated with their release.
func numbered(n int, formats ...string) (tags []oci.Tag) {
	for i := 1; i <= n; i++ {
		for _, format := range formats {
			name := fmt.Sprintf(format, i)
			version, _, _ := strings.Cut(strings.ReplaceAll(name, "_", "-"), "-")
			tags = append(tags, tag(name, "amd64", version, ""))
			tags[len(tags)-1].Digest = digest.FromString(name)
		}
	}
	return tags
}

func TestAScanReadsLittle(t *testing.T) {
	const rare = "imageFilter: {requiredFeatureSetValues: [rare]}"
	floating := numbered(1000, "1.0.%d")
	floating = append(floating, floating[999])
	floating[1000].Name = "1.0"
	for _, c := range []struct {
		name, fields string
		prepare      func(*garden)
		tags         []oci.Tag
		read, rounds int
	}{
		{name: "releases", tags: numbered(1000, "%d.0.0"), read: 3, rounds: 1},
		{name: "an offset", fields: "versionOffset: 2", tags: numbered(1000, "%d.0.0"), read: 5, rounds: 1},
		{name: "builds", tags: numbered(1000, "4.2.0_%d"), read: 3, rounds: 1},
		{name: "previews", tags: append(numbered(5, "%d.0.0"), numbered(1000, "6.0.0-dev.%d")...), read: 6, rounds: 2},
		{name: "a floating tag", fields: "looseVersions: true", tags: floating, read: 4, rounds: 2},
		{name: "flavors", prepare: func(g *garden) { g.declare("") }, read: 12, rounds: 1,
			tags: numbered(250, "%d.0.0-a", "%d.0.0-b", "%d.0.0-c_prod_usi", "%d.0.0-d")},
		{name: "the base and a Shoot",
			prepare: func(g *garden) { g.base("{version: 7.0.0}").use("9.0.0", "999.0.0", "0.1.0") },
			tags:    numbered(1000, "%d.0.0"), read: 5, rounds: 1},
		{name: "a filter that passes nothing", fields: rare, tags: numbered(1000, "%d.0.0"), read: 1000, rounds: 10},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := withRegistry(t, "keepLatest: 3, "+c.fields)
			if c.prepare != nil {
				c.prepare(g)
			}
			read, rounds := g.scan(c.tags)
			g.expect("tags and rounds", fmt.Sprint(read, rounds), fmt.Sprint(c.read, c.rounds))
		})
	}
}

func TestAnUnreadVersionIsSaidToLeaveTheWindow(t *testing.T) {
	g := withRegistry(t, "keepLatest: 1").scanned(numbered(1, "%d.0.0")).scanned(numbered(2, "%d.0.0"))
	g.expect("changes", fmt.Sprint(g.out.Changes), "[add os 2.0.0: its source offers it remove os 1.0.0: keepLatest is 1]")
}

func TestTheGuardSeesPastTheWindow(t *testing.T) {
	all := numbered(20, "%d.0.0-a", "%d.0.0-b")
	source := func(g *garden) *v1alpha1.OCISource { return g.update().Source.OCI }
	t.Run("a short list is held, whatever becomes of the window", func(t *testing.T) {
		g := withRegistry(t, "keepLatest: 1").scanned(all)
		for _, keep := range []int{1, 2, 0} {
			source(g).KeepLatest = keep
			g.scanned(all[:10]).expectVersions("20.0.0-a 20.0.0-b")
			g.expectProblem(render.ReasonSourceShrank, "offers 5 versions where it had 20")
		}
	})
	t.Run("so are missing manifests", func(t *testing.T) {
		broken := slices.Clone(all)
		for i := 10; i < len(broken); i++ {
			broken[i] = oci.Tag{Name: all[i].Name, Unreadable: oci.UnreadableMissing}
		}
		g := withRegistry(t, "keepLatest: 1").scanned(all).scanned(broken).expectVersions("20.0.0-a 20.0.0-b")
		g.expectProblem(render.ReasonSourceShrank, "offers 5 versions where it had 20")
	})
	t.Run("old tags that turn out to give nothing are no loss", func(t *testing.T) {
		few := slices.Clone(all)
		for i := range 36 {
			few[i].Architecture = ""
		}
		g := withRegistry(t, "keepLatest: 1").scanned(few)
		var old []string
		for _, tag := range few[:36] {
			old = append(old, tag.Name)
		}
		g.use(old...).scanned(few).expectProblem("", "").use().scanned(few).expectProblem("", "")
		for _, keep := range []int{3, 1, 0} {
			source(g).KeepLatest = keep
			g.scanned(few).expectProblem("", "")
		}
	})
	t.Run("a status that counts each variant", func(t *testing.T) {
		all := numbered(20, "%d.0.0-a", "%d.0.0-b", "%d.0.0-c")
		upgraded := func() *garden {
			g := withRegistry(t, "keepLatest: 1").scanned(all)
			g.Profile.Status.Sources = []v1alpha1.SourceStatus{{ImageName: "os", Offered: 60, Filter: "v1:865c33eb6772"}}
			return g
		}
		g := upgraded().scanned(all).expectProblem("", "")
		g.expect("offered", fmt.Sprint(g.out.Sources[0].Offered), "20")
		upgraded().scanned(all[:15]).expectProblem(render.ReasonSourceShrank, "offers 15 versions where it had 60")
	})
}

// TestAScanPublishesWhatAFullReadDoes runs two gardens through the same random history.
func TestAScanPublishesWhatAFullReadDoes(t *testing.T) {
	scans, stoppedEarly := 0, 0
	for seed := range uint64(100) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		full, scanned := withRegistry(t, ""), withRegistry(t, "")
		capabilities, strays := d.oneIn(2), d.oneIn(3)
		tags := map[string]oci.Tag{}
		for step := range 4 {
			for range 12 {
				d.push(tags, strays)
			}
			var all []oci.Tag
			for _, tag := range tags {
				all = append(all, tag)
			}
			slices.SortFunc(all, func(a, b oci.Tag) int { return strings.Compare(a.Name, b.Name) })
			edit := d.edit(full, capabilities)
			for _, g := range []*garden{full, scanned} {
				edit(g)
				g.Profile.Annotations = map[string]string{v1alpha1.AcceptShrinkAnnotation: fmt.Sprint(step)}
			}
			scanned.scan(all)
			scans++
			if slices.ContainsFunc(scanned.Images[0].Listing.Tags, func(tag oci.Tag) bool { return tag.Unread }) {
				stoppedEarly++
			}
			want, got := full.tags(all...).pass(), scanned.pass()
			published := func(out *render.Output) []any {
				return []any{out.Spec, out.Retained, out.Next, out.Sources[0].Note}
			}
			if !cmp.Equal(published(want), published(got)) {
				t.Fatalf("seed %d, step %d (-full +scanned):\n%s\n%s\nused: %v\n%+v", seed, step,
					cmp.Diff(toYAML(t, published(want)), toYAML(t, published(got))),
					toYAML(t, full.Profile.Spec), full.Usage.Versions, scanned.Images[0].Listing.Tags)
			}
		}
	}
	if 2*stoppedEarly < scans {
		t.Errorf("only %d of %d scans stopped early", stoppedEarly, scans)
	}
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool              { return d.IntN(n) == 0 }
func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// push adds a tag or moves one. A stray has an annotation that contradicts its name.
func (d dice) push(tags map[string]oci.Tag, strays bool) {
	minor := fmt.Sprintf("%d.%d", 1+d.IntN(5), d.IntN(2))
	version := fmt.Sprintf("%s.%d", minor, d.IntN(3))
	suffix := d.pick("", "", "", "-sci", "-usi", "-a_b_c", "_9", "_10", "-rc.1", "-rc.2-sci")
	t := tag(d.pick(version, version, version, version, "v"+version, minor)+suffix,
		d.pick("amd64", "amd64", "amd64", "arm64", "riscv64"),
		d.pick(version, version, version, ""), d.pick("sci", "sci,_usi", ""))
	t.Digest, t.Created = digest.FromString(fmt.Sprint(d.Int())), newYear.Add(-time.Duration(d.IntN(20))*day)
	if strays && d.oneIn(10) {
		t.Version = fmt.Sprintf("%d.0.0", 1+d.IntN(6))
	}
	switch d.IntN(20) {
	case 0, 1:
		t.Index, t.Architecture, t.Entries = true, "", []oci.Image{{Architecture: "arm64"}, {Architecture: "amd64"}}
	case 2:
		t = oci.Tag{Name: t.Name, Unreadable: oci.UnreadableBlocked}
	case 3:
		t = oci.Tag{Name: t.Name, Excluded: true}
	case 4:
		t.Name = d.pick("latest", "20300101")
	case 5, 6, 7:
		alias := t
		alias.Name = minor + suffix
		tags[alias.Name] = alias
	}
	tags[t.Name] = t
}

// edit returns a random change of settings, and of the versions that are needed, most of which g has published.
func (d dice) edit(g *garden, capabilities bool) func(*garden) {
	source := v1alpha1.OCISource{
		OCIRepository: g.update().Source.OCI.OCIRepository,
		KeepLatest:    1 + d.IntN(4), VersionOffset: max(d.IntN(5)-2, 0),
		LooseVersions: d.oneIn(2), IncludeIndexes: d.oneIn(2),
	}
	if d.oneIn(3) {
		source.ImageFilter = &v1alpha1.ImageFilter{RequiredFeatureSetValues: []string{d.pick("sci", "_usi")}}
	}
	gc := &v1alpha1.GarbageCollection{Enabled: d.oneIn(3), MaxAge: "240h", AgeFrom: v1alpha1.AgeFromAnnotation}
	versions := []string{fmt.Sprintf("%d.0.%d", 1+d.IntN(5), d.IntN(3)), fmt.Sprintf("%d.1.0-sci", 1+d.IntN(5))}
	if g.Live != nil && len(g.Live.MachineImages) > 0 {
		for _, v := range g.Live.MachineImages[0].Versions {
			versions = append(versions, v.Version)
		}
	}
	used, base, bastion := []string{d.pick(versions...), d.pick(versions...)}, d.pick(versions...), d.pick(versions...)
	architectures := d.pick("[amd64, arm64]", "[amd64, arm64]", "[amd64]")
	return func(g *garden) {
		g.update().Source.OCI, g.Profile.Spec.GarbageCollection, g.Capabilities = &source, gc, capabilities
		g.use(used...).base(fmt.Sprintf("{version: %q}", base))
		g.edit(fmt.Sprintf("cloudProfile: {bastion: {machineImage: {name: os, version: %q}}}", bastion))
		if capabilities {
			g.edit("cloudProfile: {machineCapabilities: [{name: architecture, values: " + architectures + "}]}")
		}
	}
}
