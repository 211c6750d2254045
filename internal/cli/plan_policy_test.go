package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/settle/settle/internal/remote/oci/ocitest"
)

// policyProfile starts a registry with these tags, and returns a profile whose update has the policy {}.
func policyProfile(t *testing.T, tags ...string) (*ocitest.Registry, string) {
	t.Helper()
	registry, _ := metalExample(t, tags...)
	base := strings.Replace(staticProfile, "versions: [{version: 1.0.0}, {version: 2.0.0}]\n---", "updateStrategy: minor",
		1)
	return registry, base + `  machineImageUpdates:
  - imageName: gardenlinux
    provider: {}
    source: {oci: {registry: '` + registry.Host + `', repository: os/gardenlinux, insecure: true,
      username: robot, password: {namespace: default, name: login, key: password}}}
    policy: {}
` + loginSecret + "---\n"
}

func withPolicy(profile, policy string) string {
	return strings.Replace(profile, "policy: {}", "policy: "+policy, 1)
}

func TestEachPlanCanBeTheNextOnesInput(t *testing.T) {
	t.Parallel()
	registry, profile := policyProfile(t, "1.0.0")
	live := planProfiles(t, profile).succeeded(t, `release-clocks: '{"version":1}'`, "classification: supported").stdout
	if err := registry.PushImage("os/gardenlinux", "1.1.0", ocitest.Image{Architecture: "amd64"}); err != nil {
		t.Fatal(err)
	}
	user := shootOn("a", "1.0.0") + "\n---\n"
	for _, step := range []struct {
		at, format, shoots string
		want               []string
	}{
		{"2100-01-01T00:00:00Z", "yaml", user, []string{
			"1 version would", "| gardenlinux 1.1.0 | not listed | preview | no date | 0 |",
		}},
		{"2100-01-07T23:59:59Z", "yaml", user, []string{"Nothing would change"}},
		{"2100-01-20T00:00:00Z", "json", user, []string{ // the notice counts from the promotion on the 8th
			"| gardenlinux 1.1.0 | preview | supported | no date | 0 |",
			"| gardenlinux 1.0.0 | supported | deprecated | 2100-02-07 | 1 |",
		}},
		{"2100-03-01T00:00:00Z", "yaml", user, []string{"Nothing would change", "would force 1 Shoot off"}},
		{"2100-03-01T00:00:00Z", "yaml", "", []string{"| gardenlinux 1.0.0 | deprecated | removed | was 2100-02-07 | 0 |"}},
	} {
		run := func(live, format string) invocation {
			return planProfiles(t, profile+step.shoots+live, "--at", step.at, "-o", format)
		}
		run(live, "markdown").succeeded(t, step.want...)
		live = run(live, step.format).succeeded(t).stdout
		if again := run(live, "diff"); again != (invocation{stderr: "Nothing would change.\n"}) {
			t.Errorf("at %s, against its own output: %+v", step.at, again)
		}
	}
}

func TestThePageShowsWhatComesAfterThePlannedTime(t *testing.T) {
	t.Parallel()
	registry, profile := policyProfile(t, "1.0.0")
	live := planProfiles(t, profile).succeeded(t).stdout
	if err := registry.PushImage("os/gardenlinux", "1.1.0", ocitest.Image{Architecture: "amd64"}); err != nil {
		t.Fatal(err)
	}
	for _, year := range []string{"2100", "2001"} {
		planProfiles(t, profile+live+"---\n"+shootOn("a", "1.0.0"), "--at", year+"-01-01T00:00:00Z", "-o", "html").
			succeeded(t, year+"-01-08 supported", year+"-01-08 deprecated", year+"-02-07 00:00 UTC</time> <b>expired")
	}
}

func TestAReportTellsOfAClockThatStartsAgain(t *testing.T) {
	t.Parallel()
	_, profile := policyProfile(t, "1.0.0", "1.1.0")
	live := planProfiles(t, withPolicy(profile, "{hold: [1.1.0]}")).succeeded(t, `"1.1.0":`).stdout
	planProfiles(t, profile+strings.Replace(live, "release-clocks", "other", 1), "-o", "markdown").
		succeeded(t, "No version would", "- the annotation settle.dev/release-clocks\n")
}

func TestPlanWarnsOfWhatAPolicyMayNotMean(t *testing.T) {
	t.Parallel()
	_, profile := policyProfile(t, "1.0.0")
	live := planProfiles(t, profile).succeeded(t).stdout + "---\n" + shootOn("a", "1.0.0")
	for want, input := range map[string]string{
		"has the updateStrategy major":                    strings.Replace(profile, "updateStrategy: minor", "", 1),
		"1 Shoot would be stranded":                       withPolicy(profile, "{withdraw: [1.0.0]}") + live,
		"spec.machineImageUpdates[0].policy has no value": withPolicy(profile, ""),
	} {
		if got := planProfiles(t, input, "-o", "html").succeeded(t, want); !strings.Contains(got.stderr, want) {
			t.Errorf("got the warnings %q, want %q", got.stderr, want)
		}
	}
}

func TestPlanReadsAPolicyAsPeopleTypeIt(t *testing.T) {
	t.Parallel()
	_, profile := policyProfile(t, "1877.10.0", "2000.0.0")
	end := time.Now().AddDate(1, 0, 0).UTC().Format(time.RFC3339)
	planProfiles(t, withPolicy(profile, "{endOfLife: {1877: "+end+"}}")).succeeded(t, `expirationDate: "`+end)
	planProfiles(t, withPolicy(profile, "{line: Minor, endOfLife: {'1877.10': "+end+"}}")).
		succeeded(t, `expirationDate: "`+end)
	for policy, message := range map[string]string{
		"{line: Minor, endOfLife: {1877.10: " + end + "}}": `policy.endOfLife: kubectl would send the key 1877.10 as ` +
			`1877.1; put it in quotes`,
		"{hold: [1877.10]}":   `policy.hold[0]: expected text, but found the number 1877.10; put it in quotes: "1877.10"`,
		"{promoteAfter: 0}":   `policy.promoteAfter: expected text, but found the number 0; put it in quotes: "0"`,
		"{versions: >=1877}":  "a range that begins with > or * needs quotes",
		"\n      versions: *": "a range that begins with > or * needs quotes",
		"{promoteAfter: 7d}":  "write 30 days as 720h",
	} {
		planProfiles(t, withPolicy(profile, policy)).expectFailure(t, message)
	}
}

func TestPlanRefusesAPolicyThatCannotWork(t *testing.T) {
	t.Parallel()
	_, profile := policyProfile(t, "1.0.0")
	const (
		updates    = "  machineImageUpdates:\n"
		repository = "registry: '127.0.0.1:1', repository: a"
		cloud      = "authURLFormat: 'http://127.0.0.1:1/%s', regions: [a], projectName: a, projectDomainName: a, " +
			"username: a, userDomainName: a, passwordSecret: {namespace: default, name: login, key: password}"
	)
	edit := func(from, to string) string { return strings.Replace(profile, from, to, 1) }
	kubernetes := func(fields string) string { return edit(updates, "  kubernetesUpdate: {"+fields+"}\n"+updates) }
	first := func(fields string) string { return edit(updates, updates+"  - {provider: {}, "+fields+"}\n") }
	glance := func(fields string) string {
		return first("imageName: b, policy: {}, source: {glance: {" + cloud + ", " + fields + "}}")
	}
	for _, tc := range []struct{ field, input string }{
		{"keepLatest", edit("insecure: true", "keepLatest: 2")},
		{"versionOffset", edit("insecure: true", "versionOffset: 1")},
		{"expireAfter", glance("expireAfter: 1h")},
		{"landscapeSetup", kubernetes("policy: {versions: '>=1'}, landscapeSetup: {provider: a, oci: {" + repository + "}}")},
		{"expirationThreshold", kubernetes("policy: {versions: '>=1'}, expirationThreshold: 1h, oci: {" + repository + "}")},
		{"policy.versions", kubernetes("policy: {}, oci: {" + repository + "}")},
		{"policy.versions", kubernetes("oci: {" + repository + "}")},
		{"machineImageUpdates[1].policy",
			first("imageName: gardenlinux, policy: {keepLines: 1}, source: {oci: {" + repository + "}}")},
		{"policy.versions", withPolicy(profile, "{versions: newest}")},
		{"policy.hold", withPolicy(profile, "{hold: [newest]}")},
		{"policy.promote", withPolicy(profile, "{promote: [newest]}")},
		{"policy.withdraw", withPolicy(profile, "{withdraw: [newest]}")},
		{"policy.line", withPolicy(profile, "{line: Patch}")},
		{"policy.endOfLife", withPolicy(profile, "{endOfLife: {one: 2030-01-01T00:00:00Z}}")},
		{"policy.endOfLife", withPolicy(profile, "{endOfLife: {1: 2030-01-01}}")},
		{"policy.promoteAfter", withPolicy(profile, "{promoteAfter: -1h}")},
		{"policy.expireAfter", withPolicy(profile, "{expireAfter: -1h}")},
		{"policy.keepLines", withPolicy(profile, "{keepLines: 0}")},
		{"namePattern", glance("namePattern: '('")},
		{"namePattern: it cannot stand beside namePrefix", glance("namePattern: '(?P<version>.*)', namePrefix: a")},
		{"namePattern: it cannot stand beside versionProperty", glance("namePattern: '(?P<version>.*)', versionProperty: a")},
	} {
		got := planProfiles(t, tc.input)
		got.expectFailure(t, "."+tc.field)
		if strings.Contains(got.stderr, "unknown field") || strings.Contains(got.stderr, "<stdin>:1:") {
			t.Errorf("%s is refused for another cause, or without its line: %s", tc.field, got.stderr)
		}
	}
}
