package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/kube/crdschema"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/term"
)

var managedProfileKind = v1alpha1.GroupVersion.WithKind("ManagedCloudProfile")

// questionFlags are those of every command that answers a question about one cloud profile.
type questionFlags struct {
	files   []string
	cluster clusterFlags
	secrets secretNamespaces
	options cloudprofile.Options
}

func (f *questionFlags) bind(cmd *cobra.Command) {
	fs := cmd.Flags()
	fs.SortFlags = false
	addFilenameFlag(cmd, &f.files, "manifests to read")
	f.cluster.bind(fs, "kubeconfig file of the garden (default without -f: $KUBECONFIG, or else ~/.kube/config)")
	f.secrets.bind(fs)
	bindCloudProfileFlags(fs, &f.options)
}

// A question is about one profile, in the files or in the cluster.
type question struct {
	planInput
	name  string
	flags *questionFlags
	// managed is the ManagedCloudProfile in the files, or nil.
	managed *v1alpha1.ManagedCloudProfile
}

// readQuestion reads the files as plan does. Without any it uses the usual kubeconfig.
func (a *app) readQuestion(cmd *cobra.Command, f *questionFlags, name string, moreFiles []string) (*question, error) {
	ctx, q := cmd.Context(), &question{name: name, flags: f}
	if err := cmp.Or(f.secrets.validate(cmd.Flags()), checkRestoreGrace(f.options)); err != nil {
		return nil, err
	}
	if len(f.files) == 0 && len(moreFiles) > 0 {
		return nil, fmt.Errorf("unexpected argument %q; see %q", moreFiles[0], cmd.CommandPath()+" --help")
	}
	var err error
	if len(f.files) > 0 { // the shell turns -f *.yaml into one flag and further arguments
		if q.all, err = a.readManifests(ctx, append(f.files, moreFiles...)); err != nil {
			return nil, err
		}
	}
	if q.planInput, err = a.newPlanInput(ctx, q.all, &f.cluster, f.cluster.given() || len(f.files) == 0); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(a.planners, func(p planner) bool {
		return slices.Contains(p.kinds, managedProfileKind.GroupKind())
	})
	if err := cmp.Or(q.decode(ctx, a.planners[i]), checkLiveProfiles(q.planInput)); err != nil {
		return nil, err
	}
	q.progress, q.secretNamespaces = term.NewProgress(a.stderr), f.secrets
	a.planners[i].warnOfUnused(q.planInput)
	return q, nil
}

// decode finds the ManagedCloudProfile in the files, and refuses what would be passed over in silence.
func (q *question) decode(ctx context.Context, p planner) error {
	decoder := planDecoder{q.scheme, map[schema.GroupVersionKind]*crdschema.Validator{}}
	for _, doc := range q.all {
		isManaged := doc.GVK.GroupKind() == managedProfileKind.GroupKind()
		switch misspelt := cmp.Or(misspeltKind(doc, p.kinds), misspeltLiveKind(doc, p.live)); {
		case !isManaged && misspelt != nil:
			return misspelt
		case !isManaged || doc.Name != q.name:
		case q.managed != nil:
			return doc.Errorf("it is defined twice; remove one of them")
		default:
			obj, err := decoder.decode(ctx, p, doc)
			if err != nil {
				return err
			}
			q.managed = obj.(*v1alpha1.ManagedCloudProfile)
		}
	}
	return nil
}

// readStored takes the ManagedCloudProfile from the cluster.
func (q *question) readStored(ctx context.Context) error {
	if len(q.flags.files) > 0 && (q.cluster == nil || len(q.byKind[managedProfileKind]) > 0) {
		return q.notFound(ctx, managedProfileKind, nil)
	}
	q.managed = &v1alpha1.ManagedCloudProfile{}
	switch err := q.cluster.Get(ctx, client.ObjectKey{Name: q.name}, q.managed); {
	case apierrors.IsNotFound(err), meta.IsNoMatchError(err):
		return q.notFound(ctx, managedProfileKind, q.cluster)
	case err != nil:
		return fmt.Errorf("reading ManagedCloudProfile %s: %w", q.name, err)
	}
	if err := render.Validate(&q.managed.Spec); err != nil {
		return fmt.Errorf("ManagedCloudProfile %s is invalid, so the controller leaves its CloudProfile as it is: %w",
			q.name, err)
	}
	return nil
}

// notFound names the objects of a kind that there are instead: in the cluster, or in the files if that is nil.
func (q *question) notFound(ctx context.Context, kind schema.GroupVersionKind, cluster client.Reader) error {
	const most = 10
	var names []string
	where := "the files hold"
	if cluster == nil {
		for _, doc := range q.byKind[kind] {
			names = append(names, cmp.Or(doc.Name, "one without metadata.name"))
		}
	} else {
		where = "the cluster has"
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind)
		_ = cluster.List(ctx, list) // the names are only a help
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
	}
	text := fmt.Sprintf("%s no %s %q", where, kind.Kind, q.name)
	switch near := manifest.Closest(q.name, names); {
	case near != "":
		return fmt.Errorf("%s; did you mean %s?", text, near)
	case len(names) > most:
		return fmt.Errorf("%s, among %d others", text, len(names))
	case len(names) > 0:
		return fmt.Errorf("%s, only %s", text, strings.Join(names, ", "))
	default:
		return fmt.Errorf("%s, nor any other", text)
	}
}

func (q *question) warn(text string) { q.progress.Printf("%s: %s", term.Safe(q.name), term.Safe(text)) }
