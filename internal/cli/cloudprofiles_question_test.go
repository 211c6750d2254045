package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// ask runs a verb of settle cloud-profiles, on some manifests unless they are empty.
func ask(t *testing.T, manifests string, args ...string) invocation {
	if manifests != "" {
		args = append(args, "-f", "-")
	}
	add := func(a *app) {
		addCloudProfiles(a)
		a.addCommand(a.cloudProfilesCommand())
	}
	return invokeWith(t.Context(), add, manifests, append([]string{cloudProfiles}, args...)...)
}

func TestExplainFollowsAPolicyThroughTime(t *testing.T) {
	t.Parallel()
	registry, profile := policyProfile(t, "1.0.0")
	live := planProfiles(t, profile).succeeded(t).stdout + "---\n"
	if err := registry.PushImage("os/gardenlinux", "1.1.0", ocitest.Image{Architecture: "amd64"}); err != nil {
		t.Fatal(err)
	}
	ask(t, profile+live, "explain", "metal", "1.1").succeeded(t, "gardenlinux 1.1.0 would be listed as preview.\n",
		"there it is left out")
	live = planProfiles(t, profile+live, "--at", "2100-01-01T00:00:00Z").succeeded(t).stdout + "---\n"
	files := profile + live + shootOn("a", "1.0.0")
	want := invocation{stdout: `gardenlinux 1.1.0 is listed as preview.
  The repository ` + registry.Host + `/os/gardenlinux offers it as tag 1.1.0 (amd64).
  It waits for promotion in line 1, which has the current version 1.0.0.
  Its clock started at 2100-01-01T00:00:00Z, and policy.promoteAfter is 168h. ` +
		`To promote it at once, name it in policy.promote.
  No Shoot runs it.
  Next: at 2100-01-08T00:00:00Z it is listed as supported, because its time as a preview is over.
`}
	if diff := cmp.Diff(want, ask(t, files, "explain", "metal", "v1.1"), cmp.AllowUnexported(invocation{})); diff != "" {
		t.Error(diff)
	}
	ask(t, files, "explain", "metal", "1.0.0", "--at", "2100-01-20T00:00:00Z").
		succeeded(t, "would be listed as deprecated, expiring at 2100-02-07T00:00:00Z", "1 Shoot: dev/a.")

	registry.Fail(ocitest.Fault{Status: http.StatusNotFound})
	ask(t, files, "explain", "metal", "1.1.0").succeeded(t, "is listed as preview", "has not answered",
		"The error is: image gardenlinux: ", "404")
	got := ask(t, files, "explain", "metal", "1.33.5", "--image", "kubernetes").succeeded(t)
	if strings.Contains(got.stdout, "404") {
		t.Errorf("an image's failure is laid to Kubernetes:\n%s", got.stdout)
	}
	registry.TakeCounts()
	ask(t, files, "versions", "metal").succeeded(t, "1.1.0     preview")
	if counts := registry.Counts(); counts.Total > 0 {
		t.Errorf("versions has asked the source: %+v", counts)
	}
}

const handWrittenProfile = `apiVersion: core.gardener.cloud/v1beta1
kind: CloudProfile
metadata: {name: metal}
spec:
  kubernetes: {versions: [{version: 1.33.5, classification: supported}]}
  machineImages:
  - name: gardenlinux
    versions:
    - {version: 1.9.0, classification: deprecated, expirationDate: "2001-01-01T01:00:00+01:00"}
    - {version: 1.10.0, lifecycle: [{classification: deprecated},
      {classification: expired, startTime: "2100-01-01T00:00:00Z"}]}
    - {version: 2.0.0}
---
`

func TestVersionsDescribesALiveProfile(t *testing.T) {
	t.Parallel()
	files := handWrittenProfile + strings.Join([]string{
		shootOn("b", "1.9.0"), shootOn("a", "1.9.0"), shootOn("c", "0.1.0"),
	}, "\n---\n")
	want := invocation{stdout: `IMAGE         VERSION   CLASSIFICATION   EXPIRES                SHOOTS   NAMES
gardenlinux   2.0.0     unclassified     -                      0        -
gardenlinux   1.10.0    deprecated       2100-01-01T00:00:00Z   0        -
gardenlinux   1.9.0     expired          2001-01-01T00:00:00Z   2        dev/a,dev/b
gardenlinux   0.1.0     unlisted         -                      1        dev/c
kubernetes    1.33.5    supported        -                      3        dev/a,dev/b,dev/c
`}
	diff := cmp.Diff(want, ask(t, files, "versions", "metal", "--shoots"), cmp.AllowUnexported(invocation{}))
	if diff != "" {
		t.Error(diff)
	}
	expired := versionRow{"gardenlinux", "1.9.0", "expired", new(time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)), new(2), nil}
	for within, rows := range map[string]int{"0s": 1, "720h": 1, "30d": 1, "40000d": 2} {
		got := ask(t, files, "versions", "metal", "--expires-within", within, "-o", "json").succeeded(t)
		var table versionTable
		err := json.Unmarshal([]byte(got.stdout), &table)
		if err != nil || len(table.Versions) != rows ||
			!cmp.Equal(table.Versions[rows-1], expired) ||
			!strings.Contains(got.stderr, "gardenlinux 0.1.0 has Shoots, but is not listed") {
			t.Errorf("within %s: want %d rows, and got %+v (%v)", within, rows, got, err)
		}
	}
}

func TestVersionsSaysWhatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	got := ask(t, handWrittenProfile, "versions", "metal").
		succeeded(t, "2.0.0     unclassified     -                      unknown\n")
	if !strings.Contains(got.stderr, "the number of Shoots is unknown") {
		t.Errorf("without Shoots: %+v", got)
	}
	ask(t, handWrittenProfile, "versions", "metal", "-o", "json").succeeded(t, `"shootCount": null`, `"planned": false`)
	got = ask(t, staticProfile, "versions", "metal", "-o", "json").succeeded(t, `"planned": true`, `"version": "2.0.0"`)
	if !strings.Contains(got.stderr, "the versions that settle plan would write") {
		t.Errorf("without a CloudProfile: %+v", got)
	}
}

func TestAnswersKeepTextAsText(t *testing.T) {
	t.Parallel()
	files := staticProfile + handWrittenProfile + shootOn(`"a\e[2J\u009b\nb"`, "2.0.0") + "\n---\n" +
		shootOn("c", `"1\t\e[2J"`)
	for _, args := range [][]string{
		{"versions", "metal", "--shoots"}, {"versions", "metal", "--shoots", "-o", "json"}, {"explain", "metal", "2.0.0"},
	} {
		if got := ask(t, files, args...).succeeded(t, `x1b[2J`); strings.ContainsAny(got.stdout+got.stderr, "\x1b\u009b\t") {
			t.Errorf("%v: %q", args, got.stdout)
		}
	}
}

func TestAMistakenQuestionSaysWhatToDo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ files, line, message string }{
		{staticProfile, "explain metal", "name a profile and a version"},
		{staticProfile, "versions", "name a profile"},
		{"", "versions metal 1.0.0", `unexpected argument "1.0.0"`},
		{staticProfile, "explain metl 1.0.0", `the files hold no ManagedCloudProfile "metl"; did you mean metal?`},
		{staticProfile, "versions aws", `no ManagedCloudProfile "aws", only metal`},
		{handWrittenProfile, "versions aws", `no CloudProfile "aws", only metal`},
		{handWrittenProfile, "explain metal 1.0.0", `no ManagedCloudProfile "metal"`},
		{staticProfile, "explain metal 1.0.0 --image linux", "choose from gardenlinux, kubernetes"},
		{staticProfile + staticProfile, "explain metal 1.0.0", "defined twice"},
		{strings.Replace(staticProfile, "type:", "typ:", 1), "explain metal 1.0.0", `did you mean "type"?`},
		{handWrittenProfile + strings.Replace(shootOn("a", "1.0.0"), "Shoot", "Shot", 1), "versions metal",
			"did you mean Shoot?"},
		{strings.Replace(handWrittenProfile, "2001-01-01T01:00:00+01:00", "soon", 1), "versions metal", "expirationDate"},
		{handWrittenProfile, "versions metal --expires-within 1w", "such as 720h or 30d"},
		{handWrittenProfile, "versions metal --expires-within -1h", "not negative"},
	} {
		ask(t, c.files, strings.Fields(c.line)...).expectFailure(t, c.message)
	}
}

// checkQuestionsInCluster needs the profile metal as a controller with capabilities has left it, and a Shoot on 1.0.0.
func checkQuestionsInCluster(t *testing.T, c *settletest.Cluster, registry *ocitest.Registry, edited string) {
	t.Helper()
	t.Setenv("KUBECONFIG", c.Kubeconfig)
	t.Setenv("KUBECONTEXT", "")
	ask(t, "", "versions", "metal", "--shoots").
		succeeded(t, "gardenlinux   1.0.0     unclassified     -         1        default/user\n")
	ask(t, "", "explain", "metal", "1.0").succeeded(t, "gardenlinux 1.0.0 is listed as unclassified.",
		"1 Shoot: default/user.")
	ask(t, edited, "explain", "metal", "2.0", "--kubeconfig", c.Kubeconfig).
		succeeded(t, "would be left out", "there it is listed", "keepLatest is 1")
	ask(t, "", "explain", "metl", "1.0").
		expectFailure(t, `the cluster has no ManagedCloudProfile "metl"; did you mean metal?`)
	ask(t, "", "versions", "aws").expectFailure(t, `the cluster has no CloudProfile "aws", only metal`)

	if err := registry.PushImage("os/gardenlinux", "4.0.0-a", ocitest.Image{
		Architecture: "amd64", Version: "4.0.0",
	}); err != nil {
		t.Fatal(err)
	}
	ask(t, "", "explain", "metal", "4.0").succeeded(t, "gardenlinux 4.0.0 would be listed")
	ask(t, "", "explain", "metal", "4.0", "--"+capabilitiesFlag+"=false").
		succeeded(t, "gardenlinux 4.0.0-a would be listed")

	c.ApplyYAML(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: viewer},
  rules: [{apiGroups: ["*"], resources: [cloudprofiles, managedcloudprofiles], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: viewer},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: viewer},
  subjects: [{kind: User, name: viewer}]}`)
	t.Setenv("KUBECONFIG", c.AsUser(t, "viewer").Kubeconfig)
	settletest.Eventually(t, func() error {
		got := ask(t, "", "versions", "metal")
		if !strings.Contains(got.stdout, "unknown\n") || !strings.Contains(got.stderr, "forbidden") {
			return fmt.Errorf("without the right to list Shoots: %+v", got)
		}
		return nil
	})
	ask(t, "", "explain", "metal", "1.0").succeeded(t, "1.0.0 is listed", "has not answered", "forbidden",
		"Shoots cannot be listed")
}
