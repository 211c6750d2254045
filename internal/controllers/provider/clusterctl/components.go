package clusterctl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/config"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/repository"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"

	api "github.com/settle/settle/api/provider/v1alpha2"
)

const maxSubstituted = 32 << 20

// Substitute replaces the variables in text. It also returns those that it used.
func Substitute(text []byte, variables map[string]string) (_ []byte, used map[string]string, _ error) {
	used = map[string]string{}
	processor, room := yamlprocessor.NewSimpleProcessor(), maxSubstituted
	out, err := processor.Process(text, func(name string) (string, error) {
		value, ok := variables[name]
		if !ok {
			return "", errors.New("not set")
		}
		room -= len(value)
		if room < 0 {
			return "", nil
		}
		used[name] = value
		return value, nil
	})
	if room < 0 {
		return nil, nil, fmt.Errorf("the variables add more than the limit of %d MiB to the components", maxSubstituted>>20)
	}
	if err == nil {
		return out, used, nil
	}
	// The processor's own message sends people to the environment, which is not read.
	defaults, err := processor.GetVariableMap(text)
	if err != nil {
		return nil, nil, fmt.Errorf("a ${VARIABLE} is malformed: %w", err)
	}
	var missing []string
	for name, fallback := range defaults {
		if _, ok := variables[name]; !ok && fallback == nil {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	return nil, nil, fmt.Errorf("the Secret in spec.configSecret must set these variables: %s",
		strings.Join(missing, ", "))
}

// Objects parses components whose variables are replaced, moves them to p's
// namespace and gives them p's labels. The Namespace object is dropped.
func Objects(p api.Provider, text []byte) ([]*unstructured.Unstructured, error) {
	components, err := repository.NewComponents(repository.ComponentsInput{
		Provider: identity(p), ConfigClient: sameImages{}, Processor: noVariables{}, RawYaml: text,
		Options: repository.ComponentsOptions{TargetNamespace: p.GetNamespace(), SkipTemplateProcess: true},
	})
	if err != nil {
		return nil, withoutDocument(err)
	}
	var objs []*unstructured.Unstructured
	for _, obj := range components.Objs() {
		if obj.GetKind() != "Namespace" {
			objs = append(objs, &obj)
		}
	}
	return objs, nil
}

var quotedDocument = regexp.MustCompile(`(?s)failed to unmarshal the (\w+) yaml document: "(?:[^"\\]|\\.)*": (.*)`)

// withoutDocument drops the copy of the whole document, variables included, from a parse error.
func withoutDocument(err error) error {
	if match := quotedDocument.FindStringSubmatch(err.Error()); match != nil {
		return fmt.Errorf("the %s document is not valid: %s", match[1], match[2])
	}
	return err
}

// sameImages leaves images alone, since overrides come after patches.
type sameImages struct{ config.Client }

func (s sameImages) ImageMeta() config.ImageMetaClient        { return s }
func (sameImages) AlterImage(_, image string) (string, error) { return image, nil }

// noVariables keeps the values of variables from being searched for more.
type noVariables struct{ yamlprocessor.Processor }

func (noVariables) GetVariables([]byte) ([]string, error) { return nil, nil }
