package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/settle/settle/internal/textfile"
)

// The limits on one call of [Read] or [Parse]. What a YAML alias stands for
// counts each time that it is used.
const (
	MaxFileSize  = 32 << 20
	MaxTotalSize = 128 << 20
	MaxFiles     = 10_000
	MaxDocuments = 100_000
	MaxValues    = 2_000_000
	MaxDepth     = 200
)

// ErrEmpty is wrapped by the errors for a folder without manifests, and for an input without objects.
var ErrEmpty = errors.New("no Kubernetes object")

// Read reads manifests in the order given. A path is a file, "-" for stdin, or
// a folder, of which it reads the .yaml, .yml and .json files at any depth, by
// name, apart from hidden ones and kustomization.yaml. A file that is named
// twice is read once. Finding no object at all is an error.
func Read(stdin io.Reader, paths ...string) ([]Document, error) {
	var files []string
	for _, path := range paths {
		more, err := Files(path)
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
		if len(files) > MaxFiles {
			return nil, fmt.Errorf("%s: more than %d files, which is the limit", path, MaxFiles)
		}
	}

	var p parser
	seen := map[string]bool{}
	for _, file := range files {
		if seen[filepath.Clean(file)] {
			continue
		}
		seen[filepath.Clean(file)] = true
		name, data, err := load(stdin, file)
		if err != nil {
			return nil, err
		}
		if err := p.parse(name, data); err != nil {
			return nil, err
		}
	}
	if len(p.docs) == 0 && len(paths) > 0 {
		names := slices.Clone(paths)
		if i := slices.Index(names, "-"); i >= 0 {
			names[i] = stdinName
		}
		return nil, fmt.Errorf("%w in %s", ErrEmpty, strings.Join(names, ", "))
	}
	return p.docs, nil
}

// Parse reads the manifests in data, which may hold none. Errors call it by name.
func Parse(name string, data []byte) ([]Document, error) {
	var p parser
	if err := p.parse(name, data); err != nil {
		return nil, err
	}
	return p.docs, nil
}

// ReadText returns a file that is no manifest, such as a kustomization, as UTF-8. It accepts what [Read] does.
func ReadText(file string) ([]byte, error) {
	name, data, err := load(nil, file)
	if err != nil {
		return nil, err
	}
	return decodeText(name, data)
}

const stdinName = "<stdin>"

// Files returns the files that [Read] takes a path to mean.
func Files(path string) ([]string, error) {
	if path == "-" {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil && strings.Contains(path, "://"):
		return nil, fmt.Errorf("%s: URLs are not read; download it, or pipe it to -f -", path)
	case err != nil:
		return nil, fileError(path, err)
	case !info.IsDir():
		return []string{path}, nil
	}

	var files []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fileError(filepath.Join(path, name), err)
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case len(files) > MaxFiles:
			return fs.SkipAll
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && isManifestName(entry.Name()):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: the folder has no .yaml, .yml or .json file, and so %w", path, ErrEmpty)
	}
	return files, err
}

func isManifestName(name string) bool {
	name = strings.ToLower(name)
	ext := filepath.Ext(name)
	return (ext == ".yaml" || ext == ".yml" || ext == ".json") && name != "kustomization"+ext
}

func load(stdin io.Reader, file string) (name string, data []byte, err error) {
	name, source := stdinName, stdin
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return "", nil, fileError(file, err)
		}
		defer func() { _ = f.Close() }()
		name, source = file, f
	} else if stdin == nil {
		return "", nil, errors.New("standard input cannot be read here; name a file")
	}
	if data, err = io.ReadAll(io.LimitReader(source, MaxFileSize+1)); err != nil {
		return "", nil, fileError(name, err)
	}
	return name, data, nil
}

// fileError names the file once, and leaves out the system call.
func fileError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// decodeText returns UTF-8, and refuses a file that is too large or is not text.
func decodeText(name string, data []byte) ([]byte, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: larger than %d MiB, which is the limit for one file", name, MaxFileSize>>20)
	}
	text := textfile.Decode(data)
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, errorAt(name, number, "not UTF-8 text, nor UTF-16 with a byte-order mark; save the file as UTF-8")
		}
	}
	return text, nil
}
