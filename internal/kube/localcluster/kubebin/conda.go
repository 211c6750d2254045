package kubebin

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

const condaVersion = "1.34.3"

// fromConda is the only source that has kube-controller-manager too.
func fromConda() source {
	return source{
		name:   "conda-" + condaVersion,
		action: "install it from conda-forge",
		fetch: func(ctx context.Context, j *job) error {
			micromamba, err := exec.LookPath("micromamba")
			if err != nil {
				return errors.New("micromamba is not on PATH")
			}
			j.progress.Printf("Installing kubernetes-server %s from conda-forge. That takes about a minute.", condaVersion)
			prefix := filepath.Join(j.scratch, "conda")
			create := exec.Command(micromamba, "create", "--yes", "--quiet", "--prefix", prefix,
				"--override-channels", "--channel", "conda-forge", "kubernetes-server="+condaVersion)
			if err := j.run(ctx, "Installing", create); err != nil {
				return err
			}
			for _, name := range []string{apiServer, controllerManager} {
				if err := os.Rename(filepath.Join(prefix, "bin", name), filepath.Join(j.bin, name)); err != nil {
					return err
				}
			}
			return os.RemoveAll(prefix) // so that the check sees the programs as they will be
		},
	}
}
