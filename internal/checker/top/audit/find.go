package audit

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// findSources expands folders and patterns, and passes over a file that is named twice.
func findSources(paths []string, stdin io.Reader) ([]*source, error) {
	var sources []*source
	seen := map[string]*source{}
	for _, path := range paths {
		found, err := expand(path, stdin)
		if err != nil {
			return nil, err
		}
		for _, s := range found {
			if seen[s.name] == nil {
				seen[s.name], sources = s, append(sources, s)
			} else if s.folder == "" {
				seen[s.name].folder = ""
			}
		}
	}
	return sources, nil
}

func expand(path string, stdin io.Reader) ([]*source, error) {
	if path == "-" {
		open := func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }
		return []*source{{name: "standard input", stream: true, open: open}}, nil
	}
	matches := []string{path}
	if _, err := os.Stat(path); err != nil {
		matches, _ = filepath.Glob(path)
		if len(matches) == 0 {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
	}
	var sources []*source
	for _, match := range matches {
		info, err := os.Stat(match)
		if err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		if !info.IsDir() {
			s := fileSource(match)
			s.stream = !info.Mode().IsRegular()
			sources = append(sources, s)
			continue
		}
		files, err := walk(match)
		if err != nil {
			return nil, err
		}
		sources = append(sources, files...)
	}
	return sources, nil
}

func fileSource(path string) *source {
	return &source{name: filepath.Clean(path), open: func() (io.ReadCloser, error) { return os.Open(path) }}
}

// walk returns the regular files below a folder, but for hidden ones.
func walk(folder string) ([]*source, error) {
	var sources []*source
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("reading %s: %w", folder, err)
		}
		hidden := name != "." && strings.HasPrefix(d.Name(), ".")
		if hidden && d.IsDir() {
			return fs.SkipDir
		}
		// A file that cannot be examined is kept, so that opening it gives the error.
		path := filepath.Join(folder, name)
		if info, err := os.Stat(path); !hidden && (err != nil || info.Mode().IsRegular()) {
			s := fileSource(path)
			s.folder = folder
			sources = append(sources, s)
		}
		return nil
	})
	if err == nil && len(sources) == 0 {
		err = fmt.Errorf("%s is a folder without files", folder)
	}
	return sources, err
}
