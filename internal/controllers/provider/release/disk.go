package release

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A Folder keeps releases on disk. The empty one keeps nothing.
type Folder string

func (f Folder) path(key, version string) string {
	return filepath.Join(string(f), fmt.Sprintf("%x.v1.gz", sha256.Sum256([]byte(key+"\x00"+version))))
}

// Load returns a release that was saved under key. A damaged file counts as absent.
func (f Folder) Load(key, version string) (r Release, found bool) {
	if f == "" {
		return r, false
	}
	file, err := os.Open(f.path(key, version))
	if err != nil {
		return r, false
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return r, false
	}
	limited := io.LimitReader(unpacked, 2*MaxComponents)
	err = gob.NewDecoder(limited).Decode(&r)
	_, damage := io.Copy(io.Discard, limited) // the checksum is at the end
	return r, err == nil && damage == nil && r.Version == version
}

// Remove drops a release, if it is there.
func (f Folder) Remove(key, version string) error {
	if f == "" {
		return nil
	}
	return os.RemoveAll(f.path(key, version))
}

// Save keeps r under key, which is only stored as a hash.
func (f Folder) Save(key string, r Release) error {
	if f == "" {
		return nil
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(string(f), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	packed := gzip.NewWriter(file)
	if err := errors.Join(gob.NewEncoder(packed).Encode(r), packed.Close(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), f.path(key, r.Version))
}
