package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/poll"
)

// The marks of a ConfigMap that keeps a download. All but the last are the Cluster API Operator's.
const (
	managedByLabel = "managed-by.operator.cluster.x-k8s.io"
	nameLabel      = "provider.cluster.x-k8s.io/name"
	typeLabel      = "provider.cluster.x-k8s.io/type"
	// ociMark is a label with the value "oci", and an annotation with the reference.
	ociMark = "provider.cluster.x-k8s.io/source"

	originAnnotation = "settle.dev/downloaded-from"
	originFormat     = "v1:"
)

// lastDownload is the version that a provider was last seen to have a ConfigMap of.
type lastDownload string

// download returns the release that the cluster keeps for q, and fetches and stores it first if need be.
func (r *reconciler) download(
	ctx context.Context, p *converge.Pass, provider api.Provider, q query,
) (release.Release, error) {
	q, cm, err := findDownload(ctx, p, provider, q)
	if err != nil {
		return release.Release{}, err
	}
	got, kept := keptIn(cm, q)
	last := converge.State[lastDownload](p)
	if !kept {
		q.again = q.Version != "" && (q.Version == provider.GetStatus().InstalledVersion || q.Version == string(*last))
		got, err = r.downloads.Get(p, q)
		if !poll.HasValue(err) {
			return got, err
		}
		if cm, err = readDownload(ctx, p, provider, got.Version); err != nil {
			return got, err
		}
		if err := storeDownload(cm, provider, q, got); err != nil {
			return got, stalled(api.ConditionInstalled, api.ReasonFetch, "keeping %s: %w", got.Version, err)
		}
	}
	if kept {
		*last = lastDownload(got.Version)
	}
	objects.SetAnnotation(cm, originAnnotation, originFormat+q.location)
	// With a former provider's UID, the garbage collector would take the download away.
	if i := slices.IndexFunc(cm.OwnerReferences, refersTo(provider)); i >= 0 {
		cm.OwnerReferences[i].UID = provider.GetUID()
	}
	return got, p.CreateOrPatch(ctx, cm)
}

// findDownload returns q, with any version that a bundle gives it, and the ConfigMap for that.
func findDownload(
	ctx context.Context, reader client.Reader, provider api.Provider, q query,
) (query, *corev1.ConfigMap, error) {
	q, err := withBundledVersion(ctx, reader, provider, q)
	if err != nil {
		return q, nil, err
	}
	cm, err := readDownload(ctx, reader, provider, q.Version)
	return q, cm, err
}

// withBundledVersion gives a query without a version the best that the user has supplied, if there is one.
// Such a download has no owner.
func withBundledVersion(ctx context.Context, reader client.Reader, provider api.Provider, q query) (query, error) {
	if q.Version != "" {
		return q, nil
	}
	downloads, err := listDownloads(ctx, reader, provider)
	if err != nil {
		return q, err
	}
	var versions []string
	for _, cm := range downloads {
		if len(cm.OwnerReferences) == 0 {
			versions = append(versions, release.VersionOf(cm.Labels[release.VersionLabel]))
		}
	}
	for _, version := range release.Candidates(versions) {
		cm, err := readDownload(ctx, reader, provider, version)
		if err != nil {
			return q, err
		}
		candidate := q
		candidate.Version = version
		r, kept := keptIn(cm, candidate)
		contract, err := release.Contract(r.Metadata, version)
		if kept && err == nil && release.Compatible(contract, q.Core) {
			return candidate, nil
		}
	}
	return q, nil
}

func listDownloads(ctx context.Context, reader client.Reader, provider api.Provider,
) ([]metav1.PartialObjectMetadata, error) {
	return listConfigMaps(ctx, reader, provider, labels.SelectorFromSet(labels.Set{
		managedByLabel: "true", nameLabel: provider.GetName(), typeLabel: provider.ProviderKind().Type,
	}))
}

// pruneDownloads deletes those that the provider owns and can no longer go back to. q is its present query.
func (r *reconciler) pruneDownloads(ctx context.Context, p *converge.Pass, provider api.Provider, q query) error {
	downloads, err := listDownloads(ctx, p, provider)
	if err != nil {
		return err
	}
	sources := labels.Nothing()
	if from := provider.GetSpec().FetchConfig; from != nil {
		sources, _ = metav1.LabelSelectorAsSelector(from.Selector) // the snapshot has checked it
	}
	wanted := []string{downloadName(provider, provider.GetSpec().Version), downloadName(provider, oldestVersion(provider))}
	for _, cm := range downloads {
		if slices.Contains(wanted, cm.Name) || sources.Matches(labels.Set(cm.Labels)) ||
			!slices.ContainsFunc(cm.OwnerReferences, refersTo(provider)) {
			continue
		}
		if err := r.folder().Remove(q.cacheKey(), release.VersionOf(cm.Labels[release.VersionLabel])); err != nil {
			log.FromContext(ctx).Error(err, "Cannot remove a download from the cache folder")
		}
		if err := p.Delete(ctx, &cm); err != nil {
			return err
		}
	}
	return nil
}

// downloadName returns the name of the ConfigMap for a version.
func downloadName(provider api.Provider, version string) string {
	return strings.ToLower(fmt.Sprintf("%s-%s-%s", provider.ProviderKind().Type, provider.GetName(),
		strings.ReplaceAll(version, "+", "-")))
}

// readDownload returns the ConfigMap for a version. One that does not exist has only its name.
func readDownload(
	ctx context.Context, reader client.Reader, provider api.Provider, version string,
) (*corev1.ConfigMap, error) {
	cm := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: provider.GetNamespace(), Name: downloadName(provider, version)},
	}
	if version == "" {
		return cm, nil
	}
	if err := reader.Get(ctx, client.ObjectKeyFromObject(cm), cm); err != nil {
		return cm, client.IgnoreNotFound(err)
	}
	if cm.Labels[managedByLabel] != "true" {
		return nil, stalled(api.ConditionInstalled, api.ReasonFetch,
			"the download belongs in ConfigMap %s, but one of that name exists without the label %s=true; rename it, "+
				"or label it to have it used", cm.Name, managedByLabel)
	}
	return cm, nil
}

// keptIn returns the release in cm, if it is whole and came from q's location.
func keptIn(cm *corev1.ConfigMap, q query) (release.Release, bool) {
	origin, ours := cm.Annotations[originAnnotation]
	reference, named := cm.Annotations[ociMark]
	switch {
	case ours && origin != originFormat+q.location:
		return release.Release{}, false
	// The Cluster API Operator recorded no URL, and not always the reference.
	case !ours && (q.fromOCI() != (cm.Labels[ociMark] == "oci") || named && reference != q.location):
		return release.Release{}, false
	}
	r, err := release.FromConfigMap(cm, q.Version)
	return r, err == nil
}

func storeDownload(cm *corev1.ConfigMap, provider api.Provider, q query, r release.Release) error {
	for key, value := range map[string]string{
		managedByLabel: "true", nameLabel: q.name, typeLabel: q.providerType, release.VersionLabel: release.Tag(r.Version),
	} {
		metav1.SetMetaDataLabel(&cm.ObjectMeta, key, value)
	}
	delete(cm.Labels, ociMark)
	delete(cm.Annotations, ociMark)
	if q.fromOCI() {
		cm.Labels[ociMark] = "oci"
		objects.SetAnnotation(cm, ociMark, q.location)
	}
	cm.OwnerReferences = append(slices.DeleteFunc(cm.OwnerReferences, refersTo(provider)), referenceTo(provider))
	return r.Store(cm)
}
