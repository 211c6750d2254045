package hypershift

import (
	"regexp"
	"testing"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"
)

func TestPausedUntil(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	type reading struct {
		valid, paused bool
		left          time.Duration
	}
	for value, want := range map[PausedUntil]reading{
		"":                          {valid: true},
		"False":                     {valid: true},
		"True":                      {valid: true, paused: true},
		"2030-01-01T00:00:00Z":      {valid: true},
		"2030-01-01T03:00:00+02:00": {valid: true, paused: true, left: time.Hour},
		"2031-01-01T00:00:00":       {},
		"2031-13-01T00:00:00Z":      {},
	} {
		paused, ends := value.At(now)
		if got := (reading{value.Valid(), paused, max(ends.Sub(now), 0)}); got != want {
			t.Errorf("%q: got %+v, want %+v", value, got, want)
		}
	}
}

func TestNewIdentity(t *testing.T) {
	clusterIDs := map[string]bool{}
	for name, stem := range map[string]string{
		"demo":                        "demo",
		"eu.prod--1":                  "eu-prod-1",
		"twenty-characters-xx-and-on": "twenty-characters-xx",
		"abcdefghijklmnopqrstuvwxyz":  "abcdefghijklmnopqrstu",
	} {
		cluster := &HostedCluster{}
		cluster.Name, cluster.UID = name, types.UID("uid-"+name)
		got := cluster.NewIdentity()
		if !regexp.MustCompile("^" + stem + "-[bcdfghjklmnpqrstvwxz2456789]{5}$").MatchString(got.InfraID) {
			t.Errorf("%s: got %s, want %s and five characters", name, got.InfraID, stem)
		}
		if id, err := uuid.Parse(got.ClusterID); err != nil || id.Version() != 4 || clusterIDs[got.ClusterID] {
			t.Errorf("%s: %s is not a new UUID of version 4", name, got.ClusterID)
		}
		clusterIDs[got.ClusterID] = true
		cluster.UID += "-again"
		if cluster.NewIdentity().InfraID == got.InfraID {
			t.Errorf("%s: a second cluster of the name gets the same infraID", name)
		}
	}
}

func TestAControlPlaneMustBeWhereItsAnnotationImplies(t *testing.T) {
	for annotation, want := range map[string]bool{
		"a/b.c": true, "a/b-c": false, "a-b/c": false, "z/b.c": false, "b.c": false, "": false,
	} {
		plane := &HostedControlPlane{}
		plane.Namespace, plane.Name, plane.Annotations = "a-b-c", "b.c", map[string]string{ClusterAnnotation: annotation}
		if _, got := plane.Cluster(); got != want {
			t.Errorf("%q: got %t, want %t", annotation, got, want)
		}
	}
}
