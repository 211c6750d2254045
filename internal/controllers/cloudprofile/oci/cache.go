package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/opencontainers/go-digest"
)

const (
	cacheVersion  = 1
	maxCacheBytes = 256 << 20
)

// cacheDir keeps one file per repository and kind of data. Any file may be missing or damaged, at the price of reading
// the registry again. Processes can share the folder: the last write wins.
type cacheDir struct {
	root string
	log  logr.Logger
	// failing keeps an unwritable folder from being logged on every poll.
	failing atomic.Bool
}

// envelope is the layout of every file.
type envelope struct {
	Version    int    `json:"version"`
	Repository string `json:"repository"`
	// Checksum covers the bytes of Data, as damage can leave valid JSON behind.
	Checksum digest.Digest   `json:"checksum"`
	Data     json.RawMessage `json:"data"`
}

// path has the version in it, so that an upgrade and its rollback do not overwrite each other's files.
func (c *cacheDir) path(repo Repository, kind string) string {
	name := digest.FromString(location(repo)).Encoded()[:32] + "." + kind + ".json"
	return filepath.Join(c.root, "oci", fmt.Sprintf("v%d", cacheVersion), name)
}

func load[T any](c *cacheDir, repo Repository, kind string) (T, bool) {
	var value, none T
	if c.root == "" {
		return none, false
	}
	path := c.path(repo, kind)
	removeLeftovers(path)
	data, err := readEnvelope(path, location(repo))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			c.log.Info("Ignoring a cache file", "path", path, "reason", err.Error())
		}
		return none, false
	}
	return value, true
}

func readEnvelope(path, repository string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxCacheBytes {
		return nil, errors.New("it is too large, or not a regular file")
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var e envelope
	switch err := json.Unmarshal(raw, &e); {
	case err != nil:
		return nil, err
	case e.Version != cacheVersion:
		return nil, fmt.Errorf("it has version %d", e.Version)
	case e.Repository != repository:
		return nil, errors.New("it describes another repository")
	case e.Checksum != digest.FromBytes(e.Data):
		return nil, errors.New("its checksum is wrong")
	}
	return e.Data, nil
}

// save reports whether the value was written.
func save[T any](c *cacheDir, repo Repository, kind string, value T) bool {
	if c.root == "" {
		return false
	}
	data, err := json.Marshal(value)
	if err == nil {
		err = writeEnvelope(c.path(repo, kind), envelope{cacheVersion, location(repo), digest.FromBytes(data), data})
	}
	if wasFailing := c.failing.Swap(err != nil); err != nil && !wasFailing {
		c.log.Error(err, "Cannot write to the cache folder; a restart will read the registry again")
	}
	return err == nil
}

func writeEnvelope(path string, e envelope) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".tmp")
	if err != nil {
		return err
	}
	err = errors.Join(json.NewEncoder(temp).Encode(e), temp.Sync(), temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}

// removeLeftovers deletes the temporary files of writers that were killed long ago.
func removeLeftovers(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), filepath.Base(path)+".tmp") {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
}
