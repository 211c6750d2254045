package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/importer"
	"github.com/settle/settle/internal/textfile"
)

// sourceFlags name the sources that an import is to propose. None takes a credential, which would end up in
// the manifest.
type sourceFlags struct {
	image           string
	oci, kubernetes repositoryFlags
	ociSource       v1alpha1.OCISource

	glance                              v1alpha1.GlanceSource
	glanceSecret, applicationCredential string

	caFile string
}

type repositoryFlags struct {
	flag, address, username, secret string
}

func (f *repositoryFlags) bind(fs *pflag.FlagSet, flag, holds string) {
	f.flag = flag
	fs.StringVar(&f.address, flag, "",
		"`REGISTRY/REPOSITORY` whose tags are "+holds+"; http:// before it means plain HTTP")
	fs.StringVar(&f.secret, flag+"-secret", "",
		"`NAMESPACE/NAME[:KEY]` of a pull secret for it, or of a password with its key")
	fs.StringVar(&f.username, flag+"-username", "", "the user of that password")
}

func (f *sourceFlags) bind(fs *pflag.FlagSet) {
	fs.StringVar(&f.image, "image", "", "the machine image that --oci or --glance is for (default: the only one)")
	f.oci.bind(fs, "oci", "the image's versions")
	fs.BoolVar(&f.ociSource.LooseVersions, "oci-loose-versions", false, "read the tag 1877.14 as the version 1877.14.0")
	fs.BoolVar(&f.ociSource.IncludeIndexes, "oci-include-indexes", false, "admit multi-platform indexes")

	g := &f.glance
	fs.StringVar(&g.AuthURLFormat, "glance", "",
		"Keystone's `URL`, with %s for the region, if the image's versions are in Glance")
	fs.StringVar(&f.glanceSecret, "glance-secret", "",
		"`NAMESPACE/NAME:KEY` of the password, or of the application credential's secret")
	fs.StringVar(&f.applicationCredential, "glance-application-credential", "", "the application credential's `ID`")
	fs.StringVar(&g.Username, "glance-username", "", "the user of a password login")
	fs.StringVar(&g.UserDomainName, "glance-user-domain", "Default", "that user's domain")
	fs.StringVar(&g.ProjectName, "glance-project", "", "the project of a password login")
	fs.StringVar(&g.ProjectDomainName, "glance-project-domain", "Default", "that project's domain")
	fs.StringVar(&g.NamePrefix, "glance-name-prefix", "",
		"what images are named before <version>-<hash> (default: as Garden Linux names them)")
	fs.StringVar(&g.NamePattern, "glance-name-pattern", "",
		"or a regular expression for their names, with a group named version")
	fs.StringVar(&g.Visibility, "glance-visibility", "", "public, the default, community, shared, private or all")

	f.kubernetes.bind(fs, "kubernetes", "Kubernetes versions")
	fs.StringVar(&f.caFile, "ca-file", "", "PEM certificates that the sources are trusted by, besides the system's")
}

func (f *sourceFlags) parse(fs *pflag.FlagSet) (sources importer.Sources, err error) {
	if err := f.checkCombination(fs); err != nil {
		return sources, err
	}
	var caBundle []byte
	if f.caFile != "" {
		if caBundle, err = os.ReadFile(f.caFile); err != nil {
			return sources, fmt.Errorf("--ca-file: %w", err)
		}
		caBundle = textfile.Decode(caBundle)
		if strings.Contains(string(caBundle), "PRIVATE KEY") {
			return sources, errors.New("--ca-file holds a private key, which must not get into the manifest")
		}
	}
	sources.ImageName = f.image
	var errs [3]error
	if f.oci.address != "" {
		sources.Image.OCI = &f.ociSource
		f.ociSource.OCIRepository, errs[0] = f.oci.parse(string(caBundle))
	}
	if f.glance.AuthURLFormat != "" {
		sources.Image.Glance, errs[1] = f.parseGlance(string(caBundle))
	}
	if f.kubernetes.address != "" {
		sources.Kubernetes = &v1alpha1.OCIRepository{}
		*sources.Kubernetes, errs[2] = f.kubernetes.parse(string(caBundle))
	}
	return sources, errors.Join(errs[:]...)
}

// checkCombination refuses a flag that would make no difference.
func (f *sourceFlags) checkCombination(fs *pflag.FlagSet) (err error) {
	given := map[string]string{"oci": f.oci.address, "glance": f.glance.AuthURLFormat, "kubernetes": f.kubernetes.address}
	fs.Visit(func(flag *pflag.Flag) {
		source, _, _ := strings.Cut(flag.Name, "-")
		if value, isSource := given[source]; isSource && value == "" {
			err = fmt.Errorf("--%s needs a value for --%s", flag.Name, source)
		}
	})
	switch image := cmp.Or(given["oci"], given["glance"]); {
	case given["oci"] != "" && given["glance"] != "":
		return errors.New("give either --oci or --glance; add further sources to the manifest")
	case f.image != "" && image == "":
		return errors.New("--image needs its source: --oci or --glance")
	case f.caFile != "" && image == "" && given["kubernetes"] == "":
		return errors.New("--ca-file needs a source: --oci, --glance or --kubernetes")
	}
	return err
}

func (f *repositoryFlags) parse(caBundle string) (repo v1alpha1.OCIRepository, err error) {
	address, insecure := strings.CutPrefix(f.address, "http://")
	address = strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "oci://")
	registry, name, _ := strings.Cut(strings.TrimSuffix(address, "/"), "/")
	if registry == "" || name == "" || strings.Contains(address, "@") || strings.Contains(name, ":") {
		return repo, fmt.Errorf("--%s must look like registry.example.com/os/gardenlinux, with no login and no tag", f.flag)
	}
	repo = v1alpha1.OCIRepository{
		Registry: registry, Repository: name, Insecure: insecure, Username: f.username, CABundle: caBundle,
	}
	if f.secret != "" {
		if repo.Password, err = parseSecretReference(f.flag+"-secret", f.secret); err != nil {
			return repo, err
		}
	}
	isPassword := repo.Password.Key != "" && !strings.HasPrefix(repo.Password.Key, ".docker")
	if isPassword != (f.username != "") {
		return repo, fmt.Errorf("a password needs both --%[1]s-username and --%[1]s-secret NAMESPACE/NAME:KEY, "+
			"and a pull secret no user", f.flag)
	}
	return repo, nil
}

func (f *sourceFlags) parseGlance(caBundle string) (*v1alpha1.GlanceSource, error) {
	source := f.glance
	source.CABundle = caBundle
	secret, err := parseSecretReference("glance-secret", f.glanceSecret)
	byPassword := source.Username != "" || source.ProjectName != ""
	switch {
	case strings.Contains(source.AuthURLFormat, "@"):
		return nil, errors.New("--glance must hold no login; name a Secret with --glance-secret")
	case err != nil || secret.Key == "":
		return nil, errors.New("--glance needs --glance-secret NAMESPACE/NAME:KEY")
	case f.applicationCredential != "" && !byPassword:
		source.ApplicationCredential = &v1alpha1.ApplicationCredential{ID: f.applicationCredential, Secret: secret}
		source.UserDomainName, source.ProjectDomainName = "", ""
	case f.applicationCredential == "" && source.Username != "" && source.ProjectName != "":
		source.PasswordSecret = secret
	default:
		return nil, errors.New("--glance needs --glance-application-credential, or --glance-username and --glance-project")
	}
	return &source, nil
}

var secretReference = regexp.MustCompile(`^([a-z0-9-]+)/([a-z0-9.-]+)(?::([\w.-]+))?$`)

// parseSecretReference does not repeat a bad value, which may be the credential itself.
func parseSecretReference(flag, text string) (v1alpha1.SecretReference, error) {
	match := secretReference.FindStringSubmatch(text)
	if match == nil {
		return v1alpha1.SecretReference{}, fmt.Errorf("--%s must name a Secret, as NAMESPACE/NAME or NAMESPACE/NAME:KEY",
			flag)
	}
	return v1alpha1.SecretReference{Namespace: match[1], Name: match[2], Key: match[3]}, nil
}
