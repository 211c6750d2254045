package records

import "testing"

func TestRefusalsKeepTheirStoredForm(t *testing.T) {
	const stored = "v1\nMachineDeployment a: over: by far, too\nNodePool c/web, MachineDeployment web, " +
		"MachineDeployment web-2: deleting"
	refusals := Refusals{
		PoolOf("NodePool", "c/web"): {Also: []Pool{"MachineDeployment web-2", "MachineDeployment web"}, Why: "deleting"},
		"MachineDeployment a":       {Why: "over: by far, too"},
	}
	if got := refusals.String(); got != stored {
		t.Errorf("wrote %q", got)
	}
	if got := ParseRefusals(stored + "\n\nscribble").String(); got != stored {
		t.Errorf("read %q", got)
	}
	for _, annotation := range []string{"", "v1", "v2\nMachineDeployment a: over"} {
		if got := ParseRefusals(annotation); len(got) > 0 {
			t.Errorf("%q holds %v", annotation, got)
		}
	}
}

func TestDeletionsKeepTheirStoredForm(t *testing.T) {
	const stored = "v1\nNodePool c/db: 3\nNodePool c/web: 1 2"
	if got := (Deletions{"NodePool c/web": {"2", "1"}, "NodePool c/db": {"3"}}).String(); got != stored {
		t.Errorf("wrote %q", got)
	}
	if got := ParseDeletions(stored + "\nscribble").String(); got != stored {
		t.Errorf("read %q", got)
	}
}
