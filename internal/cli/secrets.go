package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
	allNamespaces    = "*"
)

// ownNamespace is the Pod's, or "default" outside one.
func ownNamespace() string {
	name, _ := os.ReadFile(podNamespaceFile)
	return cmp.Or(strings.TrimSpace(string(name)), metav1.NamespaceDefault)
}

// secretNamespaces is the value of --secret-namespaces, and nil if it is not given.
type secretNamespaces []string

func (s *secretNamespaces) bind(fs *pflag.FlagSet) {
	fs.StringSliceVar((*[]string)(s), "secret-namespaces", nil,
		"read a cluster's Secrets only from these namespaces, or * for all "+
			`(default: for cloud-profiles the Pod's namespace, or else "default", and "garden"; for providers all)`)
}

func (s secretNamespaces) validate(fs *pflag.FlagSet) error {
	if fs.Changed("secret-namespaces") && len(s) == 0 {
		return errors.New("--secret-namespaces is empty; name some, or give * to allow all")
	}
	for _, namespace := range s {
		if namespace != allNamespaces && len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--secret-namespaces: %q is not the name of a namespace; to allow all, put * in quotes", namespace)
		}
	}
	return nil
}

// or returns the namespaces that the flag names, or else a controller's defaults. Nil means all.
func (s secretNamespaces) or(defaults ...string) []string {
	if s == nil {
		s = defaults
	}
	if slices.Contains(s, allNamespaces) {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(s)))
}
