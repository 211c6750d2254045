package providerconfig

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
)

func parse(t *testing.T, text string) *Config {
	t.Helper()
	config, err := Parse(&runtime.RawExtension{Raw: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func expectJSON(t *testing.T, v any, want string) {
	t.Helper()
	if got, err := json.Marshal(v); err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestUnknownKeysSurviveAtEveryLevel(t *testing.T) {
	const text = `{"Kind":"case matters","big":12345678901234567890,"machineImages":[{"a":1,"name":"os","versions":[` +
		`{"b":[2],"capabilityFlavors":[{"c":null,"regions":[{"d":{"e":""},"name":"north"}]}],"image":""}]}]}`
	encoded, err := parse(t, text).Encode()
	if err != nil {
		t.Fatal(err)
	}
	expectJSON(t, encoded, text)
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	_, err := Parse(&runtime.RawExtension{Raw: []byte(`{"machineImages":[{"versions":[{"version":1.1}]}]}`)})
	if err == nil || !strings.Contains(err.Error(), "version") {
		t.Errorf("got %v", err)
	}
}

func TestSetEntries(t *testing.T) {
	config := parse(t, `{"machineImages":[{"name":"os","note":1,"versions":[{"version":"1"}]},{"name":"b"},`+
		`{"name":"os","versions":[{"version":"2"}]}]}`)
	expectJSON(t, config.Entries("os"), `[{"version":"1"},{"version":"2"}]`)

	config.SetEntries("os", []Entry{{Version: "3"}})
	expectJSON(t, config, `{"machineImages":[{"name":"os","note":1,"versions":[{"version":"3"}]},{"name":"b"}]}`)

	config.SetEntries("os", nil)
	config.SetEntries("new", []Entry{{Version: "4"}})
	expectJSON(t, config, `{"machineImages":[{"name":"b"},{"name":"new","versions":[{"version":"4"}]}]}`)
}

func TestWith(t *testing.T) {
	reference := Location{Architecture: "arm64", Image: "new"}
	id := Location{Architecture: "amd64", Region: "a", ID: "new"}
	flavor := func(at Location) Location { at.Capabilities = at.AsFlavor(); return at }
	for _, c := range []struct {
		rule, mapping string
		add           Location
		want          string
	}{
		{"a bare entry gives way", `[{"version":"1"}]`, reference, `[{"version":"1","image":"new","architecture":"arm64"}]`},
		{"a taken architecture stays", `[{"image":"old","architecture":"arm64"}]`, reference,
			`[{"image":"old","architecture":"arm64"}]`},
		{"a location without an image adds nothing", `[]`, flavor(Location{Architecture: "amd64"}), `[]`},
		{"a flavor takes the flat form", `[{"image":"old"}]`, flavor(reference),
			`[{"image":"old"},{"version":"1","image":"new","architecture":"arm64"}]`},
		{"regions are sorted", `[{"regions":[{"name":"b"}]}]`, flavor(id),
			`[{"regions":[{"name":"a","id":"new"},{"name":"b"}]}]`},
		{"an ID joins the flavor of its architecture", `[{"capabilityFlavors":[{"image":"fallback"}]}]`, id,
			`[{"capabilityFlavors":[{"image":"fallback","regions":[{"name":"a","id":"new"}]}]}]`},
	} {
		t.Run(c.rule, func(t *testing.T) {
			var mapping Mapping
			if err := json.Unmarshal([]byte(c.mapping), &mapping); err != nil {
				t.Fatal(err)
			}
			expectJSON(t, mapping.With("1", []Location{c.add}), c.want)
			expectJSON(t, mapping, c.mapping)
		})
	}
}
