package system_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance/glancetest"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

const (
	garden     = "garden"
	repository = "os/linux"
	// usedVersion has a Shoot from beginning to end, while its tag comes and goes.
	usedVersion = "7.0.0"
)

// A profileUser has the profile metal, which Shoots use, and cloud and spare, which none does.
type profileUser struct {
	*world
	tags           sets.Set[string]
	shoots         map[string]string // versions by name
	uploads        []string
	cpus, password int
	hasSpare       bool
}

func (u *profileUser) managed(name string) ref { return u.ref("ManagedCloudProfile", "", name) }
func (u *profileUser) profile(name string) ref { return u.ref("CloudProfile", "", name) }

func (u *profileUser) begin() {
	u.tags, u.shoots, u.cpus = sets.New[string](), map[string]string{"steady": usedVersion, "passing": "8.0.0"}, 1
	for major := 1; major <= 9; major++ {
		u.toggleTag(fmt.Sprintf("%d.0.0", major))
	}
	for range 3 {
		u.upload()
	}
	u.create(u.ref("Secret", garden, "logins"), `stringData: {registry: "0", cloud: %s}`, glancetest.Password)
	for name, version := range u.shoots {
		u.create(u.ref("Shoot", garden, name), `spec: {cloudProfileName: metal, kubernetes: {version: 1.33.5},
  provider: {workers: [{name: pool, machine: {image: {name: linux, version: %s}}}]}}`, version)
	}
	u.createProfile("metal", u.ociSource(garden))
	u.createProfile("cloud",
		fmt.Sprintf(
			`provider: {openStack: {}}, source: {glance: {authURLFormat: %q, regions: [%s], username: %s, projectName: %s,
  userDomainName: %[5]s, projectDomainName: %[5]s, passwordSecret: {namespace: garden, name: logins, key: cloud}}}`,
			u.cloud.AuthURLFormat(), glancetest.RegionOne, glancetest.Username, glancetest.Project, glancetest.Domain))
}

func (u *profileUser) ociSource(secretNamespace string) string {
	return fmt.Sprintf(`provider: {ironcoreMetal: {registry: mirror.example.com, repository: %s}},
  source: {oci: {registry: %q, repository: %[1]s, insecure: true,
  username: settle, password: {namespace: %[3]s, name: logins, key: registry}}}`,
		repository, u.images.Host, secretNamespace)
}

const machineTypes = `machineTypes: [{name: large, cpu: "%d", gpu: "0", memory: 8Gi}]`

func (u *profileUser) createProfile(name, update string) {
	u.create(u.managed(name), `spec: {machineImageUpdates: [{imageName: linux, %s}],
  cloudProfile: {type: example, kubernetes: {versions: [{version: 1.33.5}]}, regions: [{name: RegionOne}], `+
		machineTypes+`}}`, update, 1)
}

func (u *profileUser) edits() []func() {
	return []func(){
		func() { u.toggleTag(usedVersion) },
		// So few tags change that the source never counts as shrinking.
		func() { u.toggleTag(pick(u.world, "6.0.0", "8.0.0", "9.0.0")) },
		u.upload,
		u.toggleSpare,
		u.touch,
		func() {
			u.password++
			u.images.SetPassword(strconv.Itoa(u.password))
			u.patch(u.ref("Secret", garden, "logins"), `stringData: {registry: "%d"}`, u.password)
		},
		func() { u.meddle(u.profile(pick(u.world, "metal", "cloud")), "spec: {regions: [{name: by-hand}]}") },
		func() { u.destroy(u.profile(pick(u.world, "cloud", "spare"))) },
		func() {
			if u.shoots["passing"] != "" {
				delete(u.shoots, "passing")
				u.delete(u.ref("Shoot", garden, "passing"))
			}
		},
	}
}

func (u *profileUser) toggleTag(tag string) {
	if u.tags.Has(tag) {
		u.tags.Delete(tag)
		must(u.t, u.images.Delete(repository, tag))
	} else {
		u.tags.Insert(tag)
		must(u.t, u.images.PushImage(repository, tag, ocitest.Image{Architecture: "amd64"}))
	}
}

func (u *profileUser) upload() {
	version := fmt.Sprintf("%d.0.0", 1000+len(u.uploads))
	u.uploads = append(u.uploads, version)
	u.cloud.Upload(u.t, glancetest.RegionOne, glancetest.Image{Name: glancetest.Name(version)})
}

func (u *profileUser) toggleSpare() {
	u.hasSpare = !u.hasSpare
	if u.hasSpare {
		u.createProfile("spare", u.ociSource(garden))
	} else {
		u.delete(u.managed("spare"))
	}
}

func (u *profileUser) touch() {
	u.cpus++
	u.patch(u.managed("metal"), "spec: {cloudProfile: {"+machineTypes+"}}", u.cpus)
}

func (u *profileUser) check() error {
	err := errors.Join(
		u.offers("metal", u.cpus, sets.List(u.tags.Clone().Insert(slices.Collect(maps.Values(u.shoots))...))),
		u.offers("cloud", 1, u.uploads[len(u.uploads)-3:]))
	if u.hasSpare {
		return errors.Join(err, u.offers("spare", 1, sets.List(u.tags)))
	}
	return errors.Join(err, u.managed("spare").exists(false), u.profile("spare").exists(false))
}

func (u *profileUser) offers(name string, cpus int, versions []string) error {
	var profile gardenv1beta1.CloudProfile
	if err := u.profile(name).read(&profile); err != nil {
		return err
	}
	spec := profile.Spec
	return equal("CloudProfile "+name,
		fmt.Sprint(versionsOf(&profile), spec.MachineTypes[0].CPU.Value(), len(spec.Regions), spec.Regions[0].Name),
		fmt.Sprint(versions, cpus, 1, glancetest.RegionOne))
}

func versionsOf(profile *gardenv1beta1.CloudProfile) (versions []string) {
	for _, image := range profile.Spec.MachineImages {
		for _, v := range image.Versions {
			versions = append(versions, v.Version)
		}
	}
	return versions
}

func (u *profileUser) inUse() []ref   { return []ref{u.managed("metal"), u.profile("metal")} }
func (u *profileUser) movable() []ref { return []ref{u.managed("metal")} }

func (u *profileUser) harm() error {
	for _, r := range u.writes().To("cloudprofiles") {
		if r.Name != "metal" || r.Verb == "patch" { // a patch only removes what was added by hand
			continue
		}
		var profile gardenv1beta1.CloudProfile
		if err := yaml.Unmarshal(r.Body, &profile); err != nil || !slices.Contains(versionsOf(&profile), usedVersion) {
			return errors.Join(err, fmt.Errorf("%s drops version %s, which is in use: %s", r, usedVersion, r.Body))
		}
	}
	return nil
}
