package cli

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/settle/settle/config"
	"github.com/settle/settle/internal/kube/manifest"
)

func (a *app) crdsCommand() *cobra.Command {
	var standIns bool
	cmd := &cobra.Command{
		Use:               "crds [CONTROLLER...]",
		Short:             "Print the CRDs of controllers",
		Long:              "Print the CRDs of the named controllers, or of all.\n\n" + a.controllerHelp(),
		Example:           "  settle crds cloud-profiles | kubectl apply --server-side -f -",
		ValidArgsFunction: a.completeControllers,
		RunE: func(_ *cobra.Command, names []string) error {
			if len(names) == 0 {
				names = a.controllerNames()
			}
			controllers, err := a.findControllers(names...)
			if err != nil {
				return err
			}
			crds, err := crdYAML(controllers, standIns)
			if err != nil {
				return err
			}
			if len(crds) == 0 {
				fmt.Fprintln(a.stderr, "These controllers have no CRDs of their own.")
			}
			_, err = a.stdout.Write(crds)
			return err
		},
	}
	cmd.Flags().BoolVar(&standIns, "stand-ins", false, "add CRDs for Gardener's kinds, for a cluster without Gardener")
	return cmd
}

// crdYAML joins the files of the controllers' CRD folders, each once.
func crdYAML(controllers []controller, standIns bool) ([]byte, error) {
	var folders []string
	for _, c := range controllers {
		folders = append(folders, c.crdFolders...)
		if c.crdFolders == nil {
			folders = append(folders, c.name)
		}
	}
	slices.Sort(folders)
	if standIns {
		folders = append(folders, "stand-ins")
	}

	var out bytes.Buffer
	for _, folder := range slices.Compact(folders) {
		files, err := fs.Glob(config.CRDs, path.Join("crd", folder, "*.yaml"))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			content, err := config.CRDs.ReadFile(file)
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&out, "---\n%s\n", bytes.TrimSpace(bytes.TrimPrefix(content, []byte("---\n"))))
		}
	}
	return out.Bytes(), nil
}

func crdDocuments(controllers []controller, standIns bool) ([]manifest.Document, error) {
	crds, err := crdYAML(controllers, standIns)
	if err != nil {
		return nil, err
	}
	return manifest.Parse("settle crds", crds)
}
