package system_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/settle/settle/internal/kube/manifest"
)

// renderPods returns each controller's pod.
func renderPods(t *testing.T, values string, flags ...string) map[string]corev1.PodSpec {
	out, err := render(t, values, append(flags, "--set=crds=false", "--show-only=templates/deployment.yaml")...)
	must(t, err)
	docs, err := manifest.Parse("the chart", []byte(out))
	must(t, err)
	pods := map[string]corev1.PodSpec{}
	for _, doc := range docs {
		var deployment appsv1.Deployment
		must(t, doc.DecodeKnown(&deployment))
		pods[deployment.Labels["app.kubernetes.io/component"]] = deployment.Spec.Template.Spec
	}
	return pods
}

// OpenShift's restricted-v2 refuses a user or an fsGroup from outside the namespace's range.
func TestPodsHaveOnlyTheIDsThatTheyNeed(t *testing.T) {
	t.Parallel()
	const values = `
controllers:
  guards: {enabled: true}
  cloud-profiles: {enabled: true, cacheVolume: {persistentVolumeClaim: {claimName: cache}}}
  dns-agent: {enabled: true, volumes: [{name: ca, secret: {secretName: ca, defaultMode: 0440}}]}
  providers: {enabled: true, cacheVolume: {ephemeral: {}}, podSecurityContext: {runAsUser: 1000, fsGroup: 2000}}`
	for apiVersion, group := range map[string]*int64{
		"example.com/v1": new(int64(65532)), "security.openshift.io/v1": nil,
	} {
		pods := renderPods(t, values, "--api-versions="+apiVersion)
		for name, want := range map[string]corev1.PodSecurityContext{
			"guards":         {},
			"cloud-profiles": {FSGroup: group},
			"dns-agent":      {FSGroup: group},
			"providers":      {RunAsUser: new(int64(1000)), FSGroup: new(int64(2000))},
		} {
			want.RunAsNonRoot = new(true)
			want.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
			if diff := cmp.Diff(&want, pods[name].SecurityContext); diff != "" {
				t.Errorf("%s, with %s (-want +got):\n%s", name, apiVersion, diff)
			}
			if own := pods[name].Containers[0].SecurityContext; own.RunAsUser != nil || own.RunAsGroup != nil {
				t.Errorf("the container of %s has IDs: %v", name, own)
			}
		}
	}
}

func TestACacheVolumeReplacesTheChartsOwn(t *testing.T) {
	t.Parallel()
	pods := renderPods(t,
		`{defaults: {cacheVolume: {persistentVolumeClaim: {claimName: c}}}, controllers: {guards: {enabled: true}}}`)
	want := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "c"}}
	if diff := cmp.Diff(want, pods["guards"].Volumes[0].VolumeSource); diff != "" {
		t.Errorf("the volume (-want +got):\n%s", diff)
	}
}

// Without a limit, the downward API would give the memory of the node.
func TestOnlyAPodWithAMemoryLimitIsToldOfIt(t *testing.T) {
	t.Parallel()
	pods := renderPods(t, `
controllers:
  guards: {enabled: true}
  cloud-profiles: {enabled: true, resources: {}}
  dns-agent: {enabled: true, resources: {limits: {cpu: 1}}}
  providers: {enabled: true, env: [{name: GOMEMLIMIT, value: 100MiB}]}`)
	got := map[string][]string{}
	for name, pod := range pods {
		got[name] = nil
		for _, v := range pod.Containers[0].Env {
			got[name] = append(got[name], v.Name)
		}
	}
	diff := cmp.Diff(map[string][]string{
		"guards":         {"CONTAINER_MEMORY_LIMIT"},
		"cloud-profiles": nil,
		"dns-agent":      nil,
		"providers":      {"GOMEMLIMIT", "CONTAINER_MEMORY_LIMIT"},
	}, got)
	if diff != "" {
		t.Errorf("the variables (-want +got):\n%s", diff)
	}
}
