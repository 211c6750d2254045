package converge_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/converge"
)

// A Meter has required status fields, which may well be zero.
type Meter struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status struct {
		Count int    `json:"count"`
		Note  string `json:"note,omitempty"`
		Range struct {
			From int `json:"from"`
			To   int `json:"to"`
		} `json:"range"`
	} `json:"status"`
}

func (m *Meter) DeepCopyObject() runtime.Object {
	out := *m
	m.DeepCopyInto(&out.ObjectMeta)
	return &out
}

type MeterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Meter `json:"items"`
}

func (l *MeterList) DeepCopyObject() runtime.Object {
	out := *l
	out.Items = make([]Meter, len(l.Items))
	for i := range l.Items {
		out.Items[i] = *l.Items[i].DeepCopyObject().(*Meter)
	}
	return &out
}

func TestARequiredStatusFieldOfZeroIsStored(t *testing.T) {
	b := newBed(t)
	b.Manager = b.cluster.Run(t, func(mgr manager.Manager) error {
		return converge.For[*Meter](mgr, b.ns).Complete(func(_ context.Context, _ *converge.Pass, m *Meter) error {
			defer b.passes.Add(1)
			m.Status.Note, m.Status.Range.To = "read"+m.Labels["note"], 1
			return nil
		})
	})
	meter := create(b, &Meter{ObjectMeta: b.meta("m")})
	b.await(meter, "a status", func() bool { return meter.Status.Note == "read" })
	b.expectRest()

	b.edit(meter, `{"metadata": {"labels": {"note": "at-too-great-a-length"}}}`)
	b.expectContains(b.awaitEvents("StatusRefused")[0], "note: Too long")
}
