// Package release describes one version of a provider, wherever it came from,
// and the ConfigMap format in which it is kept.
package release

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/yaml"
)

// The size limits of the two files, downloaded or decompressed.
const (
	MaxComponents = 32 << 20
	MaxMetadata   = 256 << 10
)

// MetadataFile is the name of the file that maps versions to contracts.
const MetadataFile = "metadata.yaml"

// The contracts that are supported.
const (
	CurrentContract  = "v1beta2"
	PreviousContract = "v1beta1"
)

// A Release is the two files of one version.
type Release struct {
	Version    string
	Metadata   []byte
	Components []byte
}

// Wanted says which release to take from a source.
type Wanted struct {
	// Version is empty if the source is to choose.
	Version string
	// Core is the core provider's contract, if the choice must be compatible with it.
	Core string
}

// Tag returns a version as a label or an OCI tag, neither of which can hold a plus.
func Tag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// VersionOf undoes [Tag].
func VersionOf(tag string) string { return strings.ReplaceAll(tag, "_", "+") }

// Supported reports whether providers of a contract can be installed.
func Supported(contract string) bool {
	return contract == CurrentContract || contract == PreviousContract
}

// Compatible reports whether a provider works with a core of a contract, which is empty if it is not known.
func Compatible(contract, core string) bool {
	return core != PreviousContract || contract == PreviousContract
}

// Contract returns the contract that metadata gives a version. One that is not supported is an error.
func Contract(metadata []byte, v string) (string, error) {
	contract, err := listedContract(metadata, v)
	if err == nil && !Supported(contract) {
		return "", fmt.Errorf("version %s has the contract %q; only %s and %s are supported",
			v, contract, PreviousContract, CurrentContract)
	}
	return contract, err
}

func listedContract(metadata []byte, v string) (string, error) {
	parsed, err := version.ParseSemantic(v)
	if err != nil {
		return "", err
	}
	var m clusterctlv1.Metadata
	if err := yaml.Unmarshal(metadata, &m); err != nil {
		return "", fmt.Errorf("the metadata of %s is not valid: %w", v, err)
	}
	series := m.GetReleaseSeriesForVersion(parsed)
	if series == nil {
		return "", fmt.Errorf("the metadata of %s has no releaseSeries entry for %d.%d", v, parsed.Major(), parsed.Minor())
	}
	return series.Contract, nil
}

// Check refuses a download that is not worth keeping, such as a proxy's login page.
func (r Release) Check() error {
	var m clusterctlv1.Metadata
	switch {
	case yaml.Unmarshal(r.Metadata, &m) != nil || len(m.ReleaseSeries) == 0:
		return errors.New("the metadata file lists no releaseSeries")
	case len(r.Components) == 0:
		return errors.New("the components file is empty")
	}
	return nil
}

// ErrIncomplete is for the function that [Newest] is given: the version has no metadata, as while it is
// being published.
var ErrIncomplete = errors.New("incomplete")

// maxLookups is how many releases' metadata is read in choosing one.
const maxLookups = 10

// Newest returns the best of the tags that is complete, and works with a core of a contract.
func Newest(tags []string, core string, metadataOf func(tag string) ([]byte, error)) (string, error) {
	var metadata []byte
	lookups := 0
	for _, tag := range Candidates(tags) {
		contract, err := listedContract(metadata, tag) // as a rule, metadata lists the earlier series too
		if err != nil && lookups < maxLookups {
			lookups++
			own, err := metadataOf(tag)
			if errors.Is(err, ErrIncomplete) {
				continue
			} else if err != nil {
				return "", err
			}
			metadata = own
			contract, _ = listedContract(metadata, tag)
		}
		if Supported(contract) && Compatible(contract, core) {
			return tag, nil
		}
	}
	switch {
	case metadata == nil:
		return "", fmt.Errorf("no recent release has a version like v1.2.3 and a %s", MetadataFile)
	case core == PreviousContract:
		return "", fmt.Errorf("no release has the contract %s, which the core provider needs", core)
	}
	return "", errors.New("no release has a supported contract")
}

// Candidates returns the tags that are semantic versions, best first: releases
// from the highest down, and then pre-releases.
func Candidates(tags []string) []string {
	parsed := map[string]*version.Version{}
	var found []string
	for _, tag := range tags {
		if v, err := version.ParseSemantic(tag); err == nil && parsed[tag] == nil {
			parsed[tag], found = v, append(found, tag)
		}
	}
	unstable := func(tag string) int { return min(len(parsed[tag].PreRelease()), 1) }
	slices.SortFunc(found, func(a, b string) int {
		return cmp.Or(unstable(a)-unstable(b), compare(parsed[b], parsed[a]), strings.Compare(a, b))
	})
	return found
}

func compare(a, b *version.Version) int {
	switch {
	case a.LessThan(b):
		return -1
	case b.LessThan(a):
		return 1
	}
	return 0
}
