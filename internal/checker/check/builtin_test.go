package check_test

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/settle/settle/settletest"
)

// Kubernetes' own Deployment controller copies annotations, counts generations and holds a lease.
func TestDeploymentControllerIsQuiet(t *testing.T) {
	t.Parallel()
	manager, err := exec.LookPath("kube-controller-manager")
	if err != nil {
		t.Skip("needs kube-controller-manager on PATH; conda-forge's kubernetes-server package has it")
	}
	// It works on every namespace, so it cannot share a cluster.
	r := settletest.Start(t, settletest.Options{}).Check(t, settletest.Check{
		Command: []string{
			manager, "--kubeconfig=$(KUBECONFIG)", "--controllers=deployment-controller,replicaset-controller",
			"--secure-port=0",
		},
		Manifests: []string{"testdata/deployment.yaml"},
	})
	// It does own a ReplicaSet's replica count.
	if !slices.ContainsFunc(r.Findings, func(f settletest.Finding) bool {
		return f.Cause == "fight" && f.Object.Kind == "ReplicaSet" && slices.Contains(f.Paths, ".spec.replicas")
	}) {
		t.Errorf("no warning names the replica count:\n%s", r.Text)
	}
}
