// Package guardtest has the CRDs and objects that the guards' tests and benchmarks share.
package guardtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func moduleDir(module string) string {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		panic(fmt.Sprintf("finding the module %s: %v", module, err))
	}
	return strings.TrimSpace(string(out))
}

// RealCRDs returns a folder of HyperShift's real CRDs, or "" if SETTLE_TEST_DATA is not set.
func RealCRDs(folder string) string {
	if data := os.Getenv("SETTLE_TEST_DATA"); data != "" {
		return filepath.Join(data, "hypershift", folder)
	}
	return ""
}

// CRDs returns the paths of the CRDs of the guards, HyperShift and Cluster API.
// HyperShift's are the real ones if they are at hand, and otherwise small stand-ins.
func CRDs() []string {
	root := moduleDir("github.com/settle/settle")
	paths := []string{filepath.Join(root, "config/crd/guards"), filepath.Join(root, "test/capi/testdata/crds.yaml")}
	if folder := RealCRDs("crds"); folder != "" {
		return append(paths, folder)
	}
	bases := filepath.Join(moduleDir("sigs.k8s.io/cluster-api"), "core/config/crd/bases")
	for _, plural := range []string{"clusters", "machines", "machinesets", "machinedeployments", "machinehealthchecks"} {
		paths = append(paths, filepath.Join(bases, "cluster.x-k8s.io_"+plural+".yaml"))
	}
	return append(paths, filepath.Join(root, "internal/controllers/guard/guardtest/testdata/hypershift.yaml"))
}

// PlainCRDs returns the paths of the kinds of Cluster API that HyperShift does not install.
func PlainCRDs() []string {
	module := moduleDir("sigs.k8s.io/cluster-api")
	return []string{
		filepath.Join(module, "core/config/crd/bases/cluster.x-k8s.io_machinepools.yaml"),
		filepath.Join(module,
			"controlplane/kubeadm/config/crd/bases/controlplane.cluster.x-k8s.io_kubeadmcontrolplanes.yaml"),
	}
}
