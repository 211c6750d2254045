// Package project finds what `settle check` needs in a kubebuilder or operator-sdk project: the CRDs, the samples,
// the webhooks, and how to build and run the operator.
package project

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/kube/manifest"
)

// ErrNone says that there is no PROJECT file in a folder, or above it.
var ErrNone = errors.New("there is no PROJECT file in this folder or above it")

// Project is a folder with a PROJECT file.
type Project struct {
	// Root is the folder, relative to the one that [Find] was given if that was relative.
	Root string
	// Name is what the operator is called.
	Name string
	// Layout lists the plugins that scaffolded it.
	Layout []string
	// Notes say what was left out or could not be done, and what to do about it. The methods add to them.
	Notes []string
}

// projectFile is the part of PROJECT that is used. Versions 1 and 2 have no layout.
type projectFile struct {
	Layout      layout `json:"layout"`
	ProjectName string `json:"projectName"`
	Domain      string `json:"domain"`
	Repo        string `json:"repo"`
}

// layout is a list, and was one string until kubebuilder 3.0.
type layout []string

func (l *layout) UnmarshalJSON(data []byte) error {
	var one string
	if strings.HasPrefix(string(data), `"`) && yaml.Unmarshal(data, &one) == nil {
		*l = strings.Split(one, ",")
		return nil
	}
	return yaml.Unmarshal(data, (*[]string)(l))
}

// Find returns the project that holds a folder. It does not look beyond the top of a Git repository.
func Find(folder string) (*Project, error) {
	for {
		abs, err := physical(folder)
		if err != nil {
			return nil, err
		}
		info, err := os.Stat(filepath.Join(folder, "PROJECT"))
		if err == nil && info.Mode().IsRegular() {
			return open(folder, filepath.Base(abs))
		}
		if exists(filepath.Join(folder, ".git")) || filepath.Dir(abs) == abs {
			return nil, ErrNone
		}
		folder = filepath.Join(folder, "..")
	}
}

// physical returns the absolute path that the system means by one with "..", even if $PWD holds a link.
func physical(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	return filepath.Join(here, path), err
}

func open(root, folderName string) (*Project, error) {
	path := filepath.Join(root, "PROJECT")
	text, err := manifest.ReadText(path)
	if err != nil {
		return nil, err
	}
	var file projectFile
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("%s is not a kubebuilder PROJECT file: %w", path, cmp.Or(manifest.CheckYAML(path, text), err))
	}
	if len(file.Layout) == 0 && file.Domain == "" && file.Repo == "" {
		return nil, fmt.Errorf("%s is not a kubebuilder PROJECT file: it has no layout, domain or repo", path)
	}
	p := &Project{Root: root, Name: folderName, Layout: file.Layout}
	if filepath.IsLocal(file.ProjectName) && filepath.Base(file.ProjectName) == file.ProjectName {
		p.Name = file.ProjectName
	}
	return p, nil
}

// refuseOtherLanguages explains a project that has no Go program to build.
func (p *Project) refuseOtherLanguages() error {
	uses := func(plugin string) bool {
		return slices.ContainsFunc(p.Layout, func(name string) bool { return strings.HasPrefix(name, plugin) })
	}
	const advice = "%s is %s, which has no Go program to build. Give its command, and the CRDs and samples are " +
		"still found: settle check -- %s"
	switch file := p.path("PROJECT"); {
	case uses("go."), uses("base.go."):
		return nil
	case uses("helm.sdk."):
		return fmt.Errorf(advice, file, "a Helm operator's project",
			"helm-operator run --metrics-bind-address=0 --health-probe-bind-address=127.0.0.1:0")
	case uses("ansible.sdk."):
		return fmt.Errorf(advice, file, "an Ansible operator's project",
			"ansible-operator run --metrics-bind-address=0 --health-probe-bind-address=127.0.0.1:0")
	case uses("quarkus."):
		return fmt.Errorf(advice, file, "a Java operator's project", "java -jar target/quarkus-app/quarkus-run.jar")
	}
	return nil
}

func (p *Project) path(slashed string) string {
	return filepath.Join(p.Root, filepath.FromSlash(slashed))
}

// first returns the first of the paths that exists, or "".
func (p *Project) first(slashed ...string) string {
	for _, name := range slashed {
		if exists(p.path(name)) {
			return p.path(name)
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (p *Project) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}
