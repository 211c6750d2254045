package project

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/settle/settle/internal/kube/kustomize"
	"github.com/settle/settle/internal/kube/manifest"
)

// Found is the manifests of one sort, and the folder that holds them. Both are empty if the project has none.
type Found struct {
	Folder string
	Docs   []manifest.Document
}

// CRDs returns the project's CRDs, with the patches that turn conversion on.
func (p *Project) CRDs() (Found, error) {
	found, err := p.read(p.first("config/crd", "config/crds"), "CustomResourceDefinition")
	if err != nil {
		return Found{}, fmt.Errorf("%w\n`make manifests` writes the CRDs, and --crds names others", err)
	}
	// A kustomization that was not kept up lacks the newer kinds, without which the operator does not start.
	generated, _ := manifest.Read(nil, p.path("config/crd/bases")) // not every project has the folder
	for _, doc := range generated {
		listed := slices.ContainsFunc(found.Docs, func(d manifest.Document) bool { return d.Name == doc.Name })
		named := strings.Trim(doc.Name, ".") != "" // controller-gen writes one without a name for a stray type
		if !listed && named && doc.GVK.Kind == "CustomResourceDefinition" {
			found.Docs = append(found.Docs, doc)
		}
	}
	return found, nil
}

// Webhooks returns the project's webhook configurations.
func (p *Project) Webhooks() (Found, error) {
	folder := p.first("config/webhook")
	found, err := p.read(folder, "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
	// With only conversion webhooks, the scaffold lists a manifests.yaml that is never written.
	if errors.Is(err, fs.ErrNotExist) && !exists(filepath.Join(folder, "manifests.yaml")) {
		p.note("No admission webhooks were installed: %v. If the operator has some, run `make manifests`.", err)
		return Found{}, nil
	}
	if err != nil {
		return Found{}, fmt.Errorf("%w\n--webhooks names other webhooks, and ENABLE_WEBHOOKS=false does without", err)
	}
	return found, nil
}

func (p *Project) read(folder string, kinds ...string) (Found, error) {
	if folder == "" {
		return Found{}, nil
	}
	docs, warnings, err := kustomize.Read(nil, folder)
	if err != nil && !errors.Is(err, manifest.ErrEmpty) {
		return Found{}, err
	}
	p.Notes = append(p.Notes, warnings...)
	docs = slices.DeleteFunc(docs, func(d manifest.Document) bool { return !slices.Contains(kinds, d.GVK.Kind) })
	return Found{folder, docs}, nil
}

// Samples returns the project's samples. One that cannot be read, or that repeats another, is left out with a note.
func (p *Project) Samples() (Found, error) {
	folder := p.path("config/samples")
	if !exists(folder) {
		return Found{}, fmt.Errorf("%s does not exist: name the manifests for the operator to act on with -f", folder)
	}
	docs, warnings, err := kustomize.Read(nil, folder)
	if errors.Is(err, kustomize.ErrRefused) {
		return Found{}, fmt.Errorf("%w with -f", err)
	}
	p.Notes = append(p.Notes, warnings...)
	if err != nil {
		docs = p.readEach(folder, err)
	}
	docs = p.usable(docs)
	if len(docs) == 0 {
		problem := fmt.Sprintf("%s has no sample that can be used: write one, or name others with -f", folder)
		return Found{}, errors.New(strings.Join(append([]string{problem}, p.Notes...), "\n"))
	}
	return Found{folder, docs}, nil
}

// readEach reads the files of a folder that cannot be read as a whole, for the reason given.
func (p *Project) readEach(folder string, reason error) (docs []manifest.Document) {
	files, err := manifest.Files(folder)
	if err != nil {
		return nil
	}
	p.note("Each file of %s was read by itself, and no kustomization was used: %v", folder, reason)
	for _, file := range files {
		more, err := manifest.Read(nil, file)
		if err != nil && !errors.Is(err, manifest.ErrEmpty) {
			p.note("A sample was left out. Correct it to have it checked: %v", err)
		}
		docs = append(docs, more...)
	}
	return docs
}

// usable keeps the first sample of each object. The scaffold gives those of a kind's versions one name.
func (p *Project) usable(docs []manifest.Document) (kept []manifest.Document) {
	for _, doc := range docs {
		twin := slices.IndexFunc(kept, func(d manifest.Document) bool {
			return d.GVK.GroupKind() == doc.GVK.GroupKind() && d.Namespace == doc.Namespace && d.Name == doc.Name
		})
		_, err := doc.Unstructured()
		if err == nil && doc.Namespace != "" && len(validation.IsDNS1123Label(doc.Namespace)) > 0 {
			err = doc.Errorf("%q is not a valid name for a namespace", doc.Namespace)
		}
		switch {
		case err != nil:
			p.note("A sample was left out. Correct it to have it checked: %v", err)
		case twin >= 0 && doc.Name != "":
			err = doc.Errorf("%s has the same object. Rename one to check both.", kept[twin].File)
			p.note("A sample was left out: %v", err)
		default:
			kept = append(kept, doc)
		}
	}
	return kept
}

// Namespace returns the namespace that samples name, if they name just one.
func Namespace(samples []manifest.Document) string {
	name := ""
	for _, doc := range samples {
		if name != "" && doc.Namespace != "" && doc.Namespace != name {
			return ""
		}
		if doc.Namespace != "" {
			name = doc.Namespace
		}
	}
	return name
}
