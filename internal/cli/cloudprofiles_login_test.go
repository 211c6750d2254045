package cli

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/settle/settle/examples"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

// withLogin returns the OCI example, reading images and Kubernetes versions from a new registry with these fields.
func withLogin(t *testing.T, opts ocitest.Options) (host string, profile func(fields string) string) {
	t.Helper()
	registry, err := ocitest.Start(opts)
	if err == nil {
		t.Cleanup(registry.Close)
		err = registry.PushImage("os/gardenlinux", "1.0.0", ocitest.Image{Architecture: "amd64"})
	}
	if err == nil {
		err = registry.PushComponent("landscape", "1.0.0", ocitest.Component{
			APIServers: []string{"1.34.2"}, VersionData: "providers: [{name: metal, versions: [{version: 1.34.2}]}]",
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return registry.Host, func(fields string) string {
		oci := "registry: " + registry.Host + "\ninsecure: true\n" + fields
		oci = strings.ReplaceAll(oci, "\n", "\n          ")
		return strings.NewReplacer("registry: registry.example.com", oci, "\nspec:\n", `
spec:
  kubernetesUpdate:
    landscapeSetup:
        provider: metal
        oci:
          repository: landscape
          `+oci+"\n").Replace(string(examples.CloudProfile))
	}
}

func pullSecret(content string) string {
	return "---\n{apiVersion: v1, kind: Secret, metadata: {name: pull}, " + content + "}\n"
}

func TestPlanLogsInWithADockerConfig(t *testing.T) {
	t.Parallel()
	host, profile := withLogin(t, ocitest.Options{Auth: ocitest.Bearer, Username: "robot", Password: "s3:cret"})
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	entries := fmt.Sprintf(`{%q: {"auth": %q}}`, host, encode("robot:s3:cret"))
	config := `{"auths": ` + entries + `}`
	secret := pullSecret("type: kubernetes.io/dockerconfigjson, data: {.dockerconfigjson: " + encode(config) + "}")
	const keyless, keyed = "password: {namespace: default, name: pull}",
		"password: {namespace: default, name: pull, key: .dockerconfigjson}"

	for _, manifests := range []string{
		profile(keyed) + secret,
		profile(keyless) + secret,
		profile(keyed+"\nusername: other") + secret,
		profile(keyed) + pullSecret("stringData: {.dockerconfigjson: '"+config+"'}"),
		profile(keyless) + pullSecret("type: kubernetes.io/dockercfg, stringData: {.dockercfg: '"+entries+"'}"),
	} {
		got := planProfiles(t, manifests)
		if got.code != exitOK || !strings.Contains(got.stdout, "version: 1.0.0") ||
			!strings.Contains(got.stdout, "version: 1.34.2") {
			t.Errorf("got %+v for\n%s", got, manifests)
		}
	}

	foreign := pullSecret("stringData: {.dockerconfigjson: '" + strings.Replace(config, host, "example.com", 1) + "'}")
	for manifests, want := range map[string]string{
		profile(keyed) + foreign: "the Docker config in Secret default/pull: it has no entry for " + host,
		profile(keyed):           "no credentials were sent: Secret default/pull does not exist",
		profile("password: {namespace: default, name: pull, key: password}") + secret: "no credentials were sent: " +
			"a password needs a username",
		profile(keyless+"\nusername: robot") + pullSecret("stringData: {password: a}"): `Secret default/pull has no key ` +
			`".dockerconfigjson"`,
	} {
		got := planProfiles(t, manifests)
		if got.code != exitFailure || strings.Count(got.stderr, want) != 2 || strings.Contains(got.stderr, "s3:cret") {
			t.Errorf("got %+v, want for both sources %q", got, want)
		}
	}
}

func TestWithoutAUsernameAnyOtherSecretIsIgnored(t *testing.T) {
	t.Parallel()
	_, profile := withLogin(t, ocitest.Options{})
	for _, password := range []string{
		"{namespace: default, name: pull, key: password}", `{namespace: default, name: pull, key: ""}`,
		"{namespace: default, name: absent, key: password}", "{namespace: default, name: absent, key: .dockerconfigjson}",
		`{namespace: "", name: pull, key: ""}`,
	} {
		got := planProfiles(t, profile("password: "+password)+pullSecret("stringData: {password: a}"))
		if got.code != exitOK {
			t.Errorf("%s: %+v", password, got)
		}
	}
}
