package oci

import (
	"errors"
	"fmt"
	"strings"

	"oras.land/oras-go/v2/registry"
)

// Repository says where a repository is and how to get in. It is comparable, and prints without its credentials.
type Repository struct {
	// Registry is a host, with or without a port.
	Registry string
	// Name is the path within the registry, such as "os/gardenlinux".
	Name string
	// Username and Password are used only if both are set.
	Username string
	Password string `json:"-"`
	// AccessToken is a bearer token for the registry, and RefreshToken gets one from its token service.
	AccessToken  string `json:"-"`
	RefreshToken string `json:"-"`
	// CABundle holds PEM certificates to trust besides the system's.
	CABundle string
	// PlainHTTP turns TLS off.
	PlainHTTP bool
}

// String returns "registry/name".
func (r Repository) String() string {
	// People paste "user:password@host" as the registry.
	return r.Registry[strings.LastIndexByte(r.Registry, '@')+1:] + "/" + r.Name
}

// GoString keeps the credentials out of %#v.
func (r Repository) GoString() string { return r.String() }

// Validate reports whether the registry and the name are well formed.
func (r Repository) Validate() error {
	switch ref := r.reference(); {
	case strings.Contains(r.Registry, "@"):
		return errors.New("the registry must be host[:port], without credentials")
	case ref.ValidateRegistry() != nil:
		return fmt.Errorf("the registry %q must be host[:port], without a scheme or a path", r.Registry)
	case ref.ValidateRepository() != nil:
		return fmt.Errorf("the repository %q must be a lower-case path such as os/gardenlinux, without a tag", r.Name)
	}
	return nil
}

func (r Repository) reference() registry.Reference {
	return registry.Reference{Registry: r.Registry, Repository: r.Name}
}

// ValidTag reports whether the OCI distribution specification allows a tag of this name.
func ValidTag(tag string) bool {
	return registry.Reference{Reference: tag}.ValidateReferenceAsTag() == nil
}
