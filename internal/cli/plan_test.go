package cli

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/manifest"
)

const noteYAML = "{apiVersion: test.settle.dev/v1, kind: Note, metadata: {name: a}, text: '1.30'}"

// addNotePlanner plans a ConfigMap for each Note.
func addNotePlanner(a *app) {
	a.addPlanner(planner{
		kinds: []schema.GroupKind{{Group: "test.settle.dev", Kind: "Note"}},
		plan: func(ctx context.Context, in planInput) (plans []planned, _ error) {
			for _, doc := range in.own {
				var note struct {
					Text string `json:"text"`
				}
				if err := doc.DecodeKnown(&note); err != nil {
					return nil, err
				}
				cm := &corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: doc.Name}, Data: map[string]string{"text": note.Text},
				}
				var live *corev1.ConfigMap
				if in.cluster != nil {
					live = &corev1.ConfigMap{}
					if err := in.cluster.Get(ctx, client.ObjectKeyFromObject(cm), live); err != nil {
						return nil, err
					}
					if err := in.cluster.Update(ctx, cm.DeepCopy()); err != nil { // must be a dry run
						return nil, err
					}
				}
				plans = append(plans, planned{desired: cm, live: live})
			}
			return plans, nil
		},
	})
}

func TestPlanPrintsBareDocumentsThatReadBack(t *testing.T) {
	input := noteYAML + "\n---\n{apiVersion: v1, kind: Secret}\n---\n" + strings.Replace(noteYAML, "name: a", "name: b", 1)
	for _, format := range []string{"yaml", "json"} {
		got := invokeWith(t.Context(), addNotePlanner, input, "plan", "-f", "-", "-o", format)
		docs, err := manifest.Parse(format, []byte(got.stdout))
		if got.code != exitOK || got.stderr != "" || err != nil || len(docs) != 2 {
			t.Fatalf("got %+v, %v", got, err)
		}
		var cm corev1.ConfigMap
		if err := docs[1].Decode(&cm); err != nil || cm.Name != "b" || cm.Data["text"] != "1.30" {
			t.Errorf("%s reads back as %v, %v", format, cm, err)
		}
	}
}

func TestPlanPassesOverNothingInSilence(t *testing.T) {
	for input, message := range map[string]string{
		"# empty":                        "no Kubernetes object in <stdin>",
		"{apiVersion: v1, kind: Secret}": "nothing to plan: the input has only Secret; plan needs one of Note",
		noteYAML + "\n---\n" + noteYAML:  "<stdin>:3: Note a: already defined at <stdin>:1",
		noteYAML + "\n---\n{apiVersion: test.settle.dev/v1, kind: Notes}": "unknown kind; did you mean Note?",
		noteYAML + "\n---\n{apiVersion: test.setle.dev/v1, kind: Note}":   "did you mean the group test.settle.dev?",
		"{apiVersion: test.settle.dev/v1, kind: Note}":                    "metadata.name is missing",
		strings.ReplaceAll(noteYAML, "'", ""):                             `put it in quotes: "1.30"`,
	} {
		invokeWith(t.Context(), addNotePlanner, input, "plan", "-f", "-").expectFailure(t, message)
	}
}

func TestADiffShowsWhichSecretValuesChangeButNotTheValues(t *testing.T) {
	live := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: "s", Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "old-password"},
		},
		Data: map[string][]byte{"kept": []byte("same"), "rotated": []byte("old-password")},
	}
	desired := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "s"}, StringData: map[string]string{"kept": "same", "rotated": "new-password"},
	}
	got := invokeWith(t.Context(), func(a *app) {
		addNotePlanner(a)
		a.planners[0].plan = func(context.Context, planInput) ([]planned, error) {
			return []planned{{desired: desired, live: live, notes: []string{"rotated\x1b[2J"}}}, nil
		}
	}, noteYAML, "plan", "-f", "-", "-o", "diff")

	const want = `# rotated\x1b[2J
--- live/Secret/s
+++ planned/Secret/s
@@ -1,7 +1,7 @@
 apiVersion: v1
 data:
   kept: (hidden)
-  rotated: (hidden)
+  rotated: (hidden, changed)
 kind: Secret
 metadata:
   name: s
`
	if got.code != exitFindings || got.stdout != want {
		t.Errorf("exit code %d, output:\n%s", got.code, got.stdout)
	}
}
