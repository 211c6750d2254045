package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/controllers/cloudprofile/importer"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/internal/term"
)

func (a *app) importCommand() *cobra.Command {
	var (
		files   []string
		cluster clusterFlags
		secrets secretNamespaces
		sources sourceFlags
		opts    cloudprofile.Options
	)
	cmd := &cobra.Command{
		Use:   "import [NAME...] (-f PATH | --kubeconfig PATH)",
		Short: "Print ManagedCloudProfiles that adopt existing CloudProfiles",
		Long: `Print a ManagedCloudProfile that adopts each CloudProfile in some files or a cluster, or the named ones,
and changes nothing in it. It writes to no cluster. It exits with 1, and names the fields, if that cannot hold.

Given a source, it proposes a policy and a version template, takes the versions that the source offers out
of the base, and shows on standard error what that would change. Credentials come from Secrets in the files
or the cluster, and the Shoots there count as users.

Read docs/cloud-profiles-migration.md before you replace a CloudProfile that Helm, Flux or Argo CD deploys.`,
		Example: `  settle cloud-profiles import -f cloudprofile.yaml >managed.yaml
  settle cloud-profiles import metal --kubeconfig garden.yaml --image gardenlinux \
    --oci registry.example.com/os/gardenlinux --oci-secret garden/pull`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(files) == 0 && !cluster.given() {
				return errors.New("say where the CloudProfiles are: in files with -f, or in a cluster with --kubeconfig")
			}
			wanted, err := sources.parse(cmd.Flags())
			if err := cmp.Or(err, secrets.validate(cmd.Flags())); err != nil {
				return err
			}
			in, err := a.readImportInput(cmd.Context(), files, &cluster)
			if err != nil {
				return err
			}
			in.secretNamespaces, in.progress = secrets, term.NewProgress(a.stderr)
			return a.importProfiles(cmd.Context(), in, names, wanted, opts)
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	addFilenameFlag(cmd, &files, "CloudProfiles, and any Shoots and Secrets")
	cluster.bind(fs, "kubeconfig file of a cluster to read them from (default: use no cluster)")
	sources.bind(fs)
	secrets.bind(fs)
	fs.BoolVar(&opts.Capabilities, capabilitiesFlag, false, "set it if the controller has it")
	return cmd
}

func (a *app) readImportInput(ctx context.Context, files []string, cluster *clusterFlags) (in planInput, err error) {
	if len(files) > 0 {
		if in.all, err = a.readManifests(ctx, files); err != nil {
			return in, err
		}
	}
	for _, doc := range in.all {
		if err := misspeltLiveKind(doc, cloudProfileLiveKinds); err != nil {
			return in, err
		}
		if cluster.given() && slices.Contains(cloudProfileLiveKinds, doc.GVK) {
			return in, doc.Errorf("beside a cluster, the files may only give Secrets; leave out either")
		}
	}
	return a.newPlanInput(ctx, in.all, cluster, cluster.given())
}

// profilesToImport returns the named CloudProfiles, or else all.
func profilesToImport(ctx context.Context, in planInput, names []string) (docs []manifest.Document, err error) {
	docs = in.byKind[cloudProfileKind]
	if in.cluster != nil {
		if docs, err = readCloudProfiles(ctx, in, names); err != nil {
			return nil, err
		}
	}
	var found []string
	for _, doc := range docs {
		switch first := slices.Index(found, doc.Name); {
		case doc.Name == "":
			return nil, doc.Errorf("metadata.name is missing")
		case first >= 0:
			return nil, doc.Errorf("already defined at %s:%d; remove one of them", docs[first].File, docs[first].Line)
		}
		found = append(found, doc.Name)
	}
	if len(found) == 0 {
		return nil, errors.New("there is no object of the kind CloudProfile to import")
	}
	for _, name := range names {
		if !slices.Contains(found, name) {
			return nil, fmt.Errorf("there is no CloudProfile %q, but only %s; a file needs a -f of its own",
				name, strings.Join(found, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(docs), func(doc manifest.Document) bool {
		return len(names) > 0 && !slices.Contains(names, doc.Name)
	}), nil
}

// hasManagedProfile reports whether Settle or cloud-profile-sync manages a CloudProfile.
func hasManagedProfile(profile metav1.Object) bool {
	owner := metav1.GetControllerOf(profile)
	return profile.GetLabels()[apply.OwnerLabel] != "" || owner != nil && owner.Kind == managedProfileKind.Kind
}

// readCloudProfiles passes over those that are managed, unless they are named: applied, their imports would drop
// their sources.
func readCloudProfiles(ctx context.Context, in planInput, names []string) (docs []manifest.Document, err error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(cloudProfileKind)
	if len(names) == 0 {
		err = in.cluster.List(ctx, list)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		profile := objects.Unstructured(cloudProfileKind)
		err = errors.Join(err, in.cluster.Get(ctx, client.ObjectKey{Name: name}, profile))
		list.Items = append(list.Items, *profile)
	}
	if err != nil {
		return nil, fmt.Errorf("reading CloudProfiles: %w", err)
	}
	for _, profile := range list.Items {
		if len(names) == 0 && hasManagedProfile(&profile) {
			in.progress.Printf("CloudProfile %s: skipped, since it has a ManagedCloudProfile already",
				term.Safe(profile.GetName()))
			continue
		}
		data, err := profile.MarshalJSON()
		if err != nil {
			return nil, err
		}
		parsed, err := manifest.Parse("cluster", data)
		if err != nil {
			return nil, err
		}
		docs = append(docs, parsed...)
	}
	return docs, nil
}

func (a *app) importProfiles(ctx context.Context, in planInput, names []string, sources importer.Sources,
	opts cloudprofile.Options,
) error {
	defer in.progress.Done()
	docs, err := profilesToImport(ctx, in, names)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	run := &importRun{progress: in.progress, sources: sources, planner: in.cloudProfilePlanner(opts), now: time.Now()}
	if run.crd, err = shippedValidator(v1alpha1.GroupVersion.WithKind("ManagedCloudProfile")); err != nil {
		return err
	}
	var manifests []string
	for _, doc := range docs {
		text, err := run.importProfile(ctx, doc)
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		manifests = append(manifests, string(text))
	}
	in.progress.Done()
	text := strings.Join(manifests, "---\n")
	if term.IsTerminal(a.stdout) {
		text = term.SafeLines(text)
	}
	if _, err := io.WriteString(a.stdout, text); err != nil {
		return err
	}
	if len(run.report.Profiles) > 0 {
		_ = run.report.WriteMarkdown(a.stderr)
	}
	if run.hasFindings {
		return errFindings
	}
	return nil
}
