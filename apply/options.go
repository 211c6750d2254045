package apply

import "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

// An Option adjusts one [Set.Apply].
type Option func(*options)

type options struct {
	adopt        bool
	predecessors []string
	subtree      []string
	excepted     *fieldpath.Set
	signed       bool
	createOnly   bool
	recreate     bool
	retain       bool
}

// Adopt takes over an existing object that has no owner. The fields of the
// named managers, such as an operator that is being replaced, become ours, also
// on a child that is ours already. Those that the desired object leaves out are
// then removed. Other managers keep theirs.
func Adopt(predecessors ...string) Option {
	return func(o *options) { o.adopt, o.predecessors = true, predecessors }
}

// OwnAll claims a whole subtree, such as OwnAll("spec"). A field that somebody
// adds there is drift. Removing it takes one request, or two if anything else has
// changed as well. Without this option, added fields stay.
func OwnAll(path ...string) Option { return func(o *options) { o.subtree = path } }

// Except takes fields or list items out of what [OwnAll] claims, with all that is below
// them. Whoever adds or changes one causes no drift and no request.
func Except(paths ...fieldpath.Path) Option {
	return func(o *options) { o.excepted = fieldpath.NewSet(paths...) }
}

// Signed gives the child the label [SignatureLabel]. Prune then knows it even after a restore
// that has dropped its managedFields, and still spares a copy of it.
func Signed() Option { return func(o *options) { o.signed = true } }

// CreateOnly uses the desired object only if the child does not exist, as for a
// generated password. One that exists gets the marks of its owner and nothing else.
func CreateOnly() Option { return func(o *options) { o.createOnly = true } }

// Recreate deletes the child and makes it again when an immutable field changes.
// It does so only if the server would accept the new object, and never to a
// Namespace or a CRD.
func Recreate() Option { return func(o *options) { o.recreate = true } }

// Retain keeps the child when it is no longer applied, and when its owner is deleted.
// It keeps its label, so a later owner of the same name finds it to be its own.
func Retain() Option { return func(o *options) { o.retain = true } }

const retainFormat = "v1"
