package project

import "testing"

func TestManagersAreWrapped(t *testing.T) {
	const root, manager = `"sigs.k8s.io/controller-runtime"`, `"sigs.k8s.io/controller-runtime/pkg/manager"`
	for name, test := range map[string]struct{ imports, call, want string }{
		"a scaffold's": {
			"ctrl " + root, "ctrl.NewManager(config(), ctrl.Options{\nA: 1,\n})",
			"settleBindWebhooks(ctrl.NewManager(config(), settleBindOptions(ctrl.Options{\nA: 1,\n})))",
		},
		"without an alias": {
			root, "controllerruntime.NewManager(c, o)",
			"settleBindWebhooks(controllerruntime.NewManager(c, settleBindOptions(o)))",
		},
		"of the package manager": {
			manager, "manager.New(\nc,\no,\n)", "settleBindWebhooks(manager.New(\nc,\nsettleBindOptions(o),\n))",
		},
		"another package's":  {`"example.com/manager"`, "manager.New(c, o)", "manager.New(c, o)"},
		"another function":   {"ctrl " + root, "ctrl.NewWebhookManagedBy(m, o)", "ctrl.NewWebhookManagedBy(m, o)"},
		"one with a mistake": {"ctrl " + root, "ctrl.NewManager(c, o", "ctrl.NewManager(c, o"},
	} {
		head := "// Package app is naïve.\npackage app\nimport " + test.imports + "\nvar m, err = "
		if got, _ := wrapManagers(head + test.call); got != head+test.want {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}
