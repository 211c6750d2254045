package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/examples"
	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

// The picture covers this many days from firstDay.
const days = 84

var firstDay = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// A release is a version that is pushed on some day.
type release struct {
	version string
	day     int
	// stages has its classification on each day, and "" while it is not listed.
	stages [days]string
}

// playHistory pushes releases to a registry, and has `settle plan` apply the example's policy to each day.
func playHistory(ctx context.Context) ([]*release, error) {
	releases := []*release{
		{version: "1877.10.0", day: 0}, {version: "1877.11.0", day: 28},
		{version: "2150.0.0", day: 0}, {version: "2150.1.0", day: 7}, {version: "2150.2.0", day: 56},
	}
	registry, err := ocitest.Start(ocitest.Options{})
	if err != nil {
		return nil, err
	}
	defer registry.Close()
	var managed v1alpha1.ManagedCloudProfile
	if err := yaml.UnmarshalStrict(examples.ReleasePolicy, &managed); err != nil {
		return nil, err
	}
	source := managed.Spec.MachineImageUpdates[0].Source.OCI
	source.Registry, source.Insecure = registry.Host, true
	manifest, err := yaml.Marshal(managed)
	if err != nil {
		return nil, err
	}

	var live string
	for day := range days {
		for _, r := range releases {
			if r.day != day {
				continue
			}
			image := ocitest.Image{Architecture: "amd64", Version: r.version}
			if err := registry.PushImage(source.Repository, r.version, image); err != nil {
				return nil, err
			}
		}
		now := firstDay.AddDate(0, 0, day)
		if live, err = plan(ctx, string(manifest)+"---\n"+live, now); err != nil {
			return nil, err
		}
		stages, err := stagesIn(live, now)
		if err != nil {
			return nil, err
		}
		for _, r := range releases {
			r.stages[day] = stages[r.version]
		}
	}
	return releases, nil
}

func plan(ctx context.Context, manifests string, at time.Time) (string, error) {
	var stdout, stderr bytes.Buffer
	args := []string{"plan", "-f", "-", "--at", at.Format(time.RFC3339)}
	if code := cli.Run(ctx, args, strings.NewReader(manifests), &stdout, &stderr); code != 0 {
		return "", fmt.Errorf("settle %s: %s", strings.Join(args, " "), &stderr)
	}
	return stdout.String(), nil
}

// stagesIn returns the classification of each image version of a CloudProfile.
func stagesIn(manifest string, now time.Time) (map[string]string, error) {
	var profile gardenv1beta1.CloudProfile
	if err := yaml.Unmarshal([]byte(manifest), &profile); err != nil {
		return nil, err
	}
	stages := map[string]string{}
	for _, image := range profile.Spec.MachineImages {
		for _, v := range image.Versions {
			stages[v.Version] = render.StageName(v.ExpirableVersion, now)
		}
	}
	return stages, nil
}
