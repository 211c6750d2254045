package forge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/settle/settle/internal/controllers/provider/release"
)

var (
	yamlFile      = regexp.MustCompile(`\.ya?ml$`)
	versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)
)

// parseWebServer takes the last folder that is named like a version for the place of the version.
func parseWebServer(host string, segments []string) (Source, error) {
	folders, file := segments[:len(segments)-1], segments[len(segments)-1]
	if host == "" || file == "" {
		return Source{}, errors.New("the URL must name the components file, like https://HOST/PATH/v1.2.3/components.yaml")
	}
	s := Source{kind: onWebServer, host: host, project: path.Join(folders...), file: unescape(file)}
	for at, folder := range slices.Backward(folders) {
		if _, err := version.ParseSemantic(unescape(folder)); err == nil || folder == latest {
			s.project, s.defaultVersion, s.folder = path.Join(folders[:at]...), unescape(folder), path.Join(folders[at+1:]...)
			break
		}
	}
	return s, nil
}

// webServer reads two files that lie side by side.
type webServer struct {
	Source
	client *client
}

func (w webServer) download(ctx context.Context, version string) (release.Release, error) {
	if version == "" || version == latest {
		return release.Release{}, errors.New("no folder like v1.2.3 in the URL tells the version; set spec.version")
	}
	named := versionNumber.FindAllString(path.Join(path.Base(w.project), w.Source.file), -1)
	if w.defaultVersion == "" && named != nil && !slices.Contains(named, versionNumber.FindString(version)) {
		return release.Release{}, fmt.Errorf(
			"the URL names the version %s, and not as a folder of its own; change it with spec.version", named[0])
	}
	return download(ctx, w.file, version, w.Source.file)
}

func (w webServer) file(ctx context.Context, version, name string, limit int64) ([]byte, error) {
	folder := w.project
	if w.defaultVersion != "" {
		folder = path.Join(w.project, url.PathEscape(version), w.folder)
	}
	location := path.Join("/", folder, url.PathEscape(name))
	data, _, err := w.client.get(ctx, "https://"+w.host+location, acceptAnything, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return data, nil
}
