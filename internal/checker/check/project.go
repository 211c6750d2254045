package check

// Project holds the options that come from a project's files, and that no flag sets.
type Project struct {
	// Dir is the operator's working folder. The default is ours.
	Dir string
	// SkipRefused leaves out a manifest that the server refuses, with a note, and checks the rest.
	SkipRefused bool
	// Conversion says that the operator serves conversion webhooks, even if it has no others.
	Conversion bool
	// Namespaces are created besides those of the manifests.
	Namespaces []string
	// Account is the name of the operator's ServiceAccount, where the roles are for several.
	Account string
	// Notes go into the report.
	Notes []string
}
