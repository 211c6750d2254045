package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/internal/checker/check"
	"github.com/settle/settle/internal/checker/project"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/kube/redact"
)

// projectCheck fills in, from a kubebuilder project, what the command line leaves open.
type projectCheck struct {
	*project.Project
	flags    checkFlags
	opts     *check.Options
	progress *checkProgress
	// said counts the project's notes that have been printed.
	said int
}

// completeFromProject builds the operator, if it must, in the folder dir.
func completeFromProject(
	ctx context.Context, flags checkFlags, opts *check.Options, dir string, progress *checkProgress,
) error {
	found, err := project.Find(".")
	c := &projectCheck{Project: found, flags: flags, opts: opts, progress: progress}
	switch {
	case len(opts.Command) > 0 && len(flags.files) > 0:
		if err == nil {
			c.addCRDsOfManifests()
		}
		return nil
	case errors.Is(err, project.ErrNone):
		return fmt.Errorf("%w (%w)", opts.Validate(), err)
	case err != nil:
		return err
	}
	if err := c.complete(ctx, dir); err != nil {
		return err
	}
	c.sayNotes()
	opts.Notes = append(opts.Notes, c.Notes...)
	return nil
}

// addCRDsOfManifests is all that is done for a command line with an operator and manifests, which may be about
// something other than the project, and may have left out the webhooks on purpose.
func (c *projectCheck) addCRDsOfManifests() {
	isCRD := func(d manifest.Document) bool { return d.GVK.Kind == "CustomResourceDefinition" }
	if len(c.flags.crds) > 0 || slices.ContainsFunc(c.opts.Manifests, isCRD) {
		return
	}
	crds, err := c.CRDs()
	if err != nil {
		return
	}
	for _, doc := range c.opts.Manifests {
		if slices.ContainsFunc(crds.Docs, func(crd manifest.Document) bool {
			_, group, _ := strings.Cut(crd.Name, ".")
			return group == doc.GVK.Group
		}) {
			c.opts.CRDs = crds.Docs
			c.sayFound("CRDs", crds)
			return
		}
	}
}

func (c *projectCheck) complete(ctx context.Context, dir string) (err error) {
	opts, pkg := c.opts, ""
	if len(opts.Command) == 0 {
		if pkg, err = c.MainPackage(); err != nil {
			return err
		}
	}
	c.say("Project", "%s", strings.Join(append([]string{filepath.Join(c.Root, "PROJECT")}, c.Layout...), ", "))
	if err := c.find("CRDs", c.flags.crds, &opts.CRDs, c.CRDs); err != nil {
		return err
	}
	if err := c.find("Samples", c.flags.files, &opts.Manifests, c.Samples); err != nil {
		return err
	}
	opts.SkipRefused = len(c.flags.files) == 0
	c.supplement()
	if !c.flags.given("namespace") {
		opts.Namespace = cmp.Or(project.Namespace(opts.Manifests), opts.Namespace)
	}
	deployment := c.Deployment()
	env := c.Environment(deployment, opts.Namespace)
	if deployment.Namespace != "" {
		opts.Namespaces = []string{deployment.Namespace}
	}
	if cmp.Or(env["ENABLE_WEBHOOKS"], os.Getenv("ENABLE_WEBHOOKS")) == "false" && len(c.flags.webhooks) == 0 {
		c.say("Webhooks", "none, since ENABLE_WEBHOOKS is false")
	} else {
		opts.Conversion = true
		if err := c.find("Webhooks", c.flags.webhooks, &opts.Webhooks, c.Webhooks); err != nil {
			return err
		}
	}
	if err := c.findRoles(deployment); err != nil {
		return err
	}
	c.say("Namespace", "%s", opts.Namespace)
	if len(env) > 0 {
		c.say("Variables", "%s, from %s", strings.Join(slices.Sorted(maps.Keys(env)), ", "), deployment.File)
	}
	if !c.flags.given("ready-workloads") {
		opts.ReadyWorkloads = true
		c.say("Workloads", "marked ready, unless you give --ready-workloads=false")
	}
	if pkg != "" {
		return c.build(ctx, pkg, project.Launch{Dir: dir, Deployment: deployment, Env: env})
	}
	c.say("Operator", "your command, whose flags and addresses are left as they are")
	opts.Env = project.Variables(env)
	if !c.flags.given("webhook-port") {
		opts.WebhookPort = cmp.Or(deployment.WebhookPort(), opts.WebhookPort)
	}
	return nil
}

func (c *projectCheck) findRoles(deployment project.Deployment) error {
	if slices.Equal(c.flags.rbac, []string{""}) {
		c.say("Roles", "none, so the operator is an administrator")
		return nil
	}
	if err := c.find("Roles", c.flags.rbac, &c.opts.RBAC, c.Roles); err != nil {
		return err
	}
	c.opts.Account = deployment.Account()
	if err := c.opts.ValidateRoles(); err != nil && len(c.flags.rbac) == 0 {
		c.opts.RBAC = nil
		c.Notes = append(c.Notes, fmt.Sprintf("The operator ran as an administrator. Name its roles with --rbac: %v", err))
	}
	return nil
}

// find looks for manifests unless paths to them were given.
func (c *projectCheck) find(
	label string, given []string, into *[]manifest.Document, look func() (project.Found, error),
) error {
	if len(given) > 0 {
		c.say(label, "%s, as given", strings.Join(given, ", "))
		return nil
	}
	found, err := look()
	if err != nil {
		return err
	}
	*into = found.Docs
	c.sayFound(label, found)
	return nil
}

// supplement keeps what the project has if the flags only supply what a report said was missing: another project's
// CRD, or a Secret. What cannot be read is passed over, since the flags may be there to replace it.
func (c *projectCheck) supplement() {
	opts := c.opts
	if len(c.flags.crds) > 0 {
		crds, _ := c.CRDs()
		opts.CRDs = c.add("CRDs", opts.CRDs, crds)
	}
	isSubject := func(d manifest.Document) bool {
		return d.GVK.Group != "" || !slices.Contains([]string{"Secret", "ConfigMap", "Namespace"}, d.GVK.Kind)
	}
	if len(c.flags.files) == 0 || slices.ContainsFunc(opts.Manifests, isSubject) {
		return
	}
	if samples, _ := c.Samples(); slices.ContainsFunc(samples.Docs, isSubject) {
		opts.Manifests, opts.SkipRefused = c.add("Samples", opts.Manifests, samples), true
	}
}

// add returns the given manifests, and those that were found and are not among them.
func (c *projectCheck) add(label string, given []manifest.Document, found project.Found) []manifest.Document {
	more := slices.DeleteFunc(found.Docs, func(doc manifest.Document) bool {
		return slices.ContainsFunc(given, func(d manifest.Document) bool {
			return d.GVK.GroupKind() == doc.GVK.GroupKind() && d.Namespace == doc.Namespace && d.Name == doc.Name
		})
	})
	if len(more) > 0 {
		c.say(label, "%d more from %s", len(more), found.Folder)
	}
	return slices.Concat(given, more)
}

func (c *projectCheck) build(ctx context.Context, pkg string, launch project.Launch) (err error) {
	opts := c.opts
	// A mistake in a flag should not wait for the build.
	if err := opts.ValidateSettings(); err != nil {
		return err
	}
	c.say("Operator", "go build %s", pkg)
	c.sayNotes()
	launch.Program, err = c.Build(ctx, pkg, launch.Dir, func() { c.progress.update("Building the operator") })
	if err != nil {
		return err
	}
	if launch.Program.Bound {
		c.say("Servers", "its manager's are compiled to listen on 127.0.0.1; your files are not changed")
	}
	launch.Webhooks = opts.CallsWebhooks()
	if c.flags.given("webhook-port") {
		launch.WebhookPort = opts.WebhookPort
	}
	if given, err := url.Parse(opts.MetricsURL); err == nil {
		launch.MetricsPort, _ = strconv.Atoi(given.Port()) // without one, a free port is chosen
	}
	command, err := c.Command(ctx, launch)
	if err != nil {
		return err
	}
	opts.Command, opts.Env, opts.Dir = command.Args, command.Env, c.Root
	opts.WebhookPort = cmp.Or(command.WebhookPort, opts.WebhookPort)
	opts.MetricsURL = cmp.Or(opts.MetricsURL, command.MetricsURL)
	var hide redact.Redactor
	for name, value := range launch.Env {
		hide.AddVariable(name, value)
	}
	c.say("Arguments", "%s", cmp.Or(hide.Text(strings.Join(command.Args[1:], " ")), "none"))
	return nil
}

func (c *projectCheck) say(label, format string, args ...any) {
	c.progress.Printf("%-10s %s", label, fmt.Sprintf(format, args...))
}

func (c *projectCheck) sayFound(label string, found project.Found) {
	if len(found.Docs) == 0 {
		c.say(label, "none found")
		return
	}
	c.say(label, "%d from %s", len(found.Docs), found.Folder)
}

func (c *projectCheck) sayNotes() {
	for _, note := range c.Notes[c.said:] {
		c.say("Note", "%s", note)
	}
	c.said = len(c.Notes)
}
