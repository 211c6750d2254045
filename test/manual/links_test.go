// Package manual_test holds the manual to its word: links lead somewhere, the
// tutorials print what they say, and the list of stored formats is complete.
package manual_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ +(.+)$`)
	// GitHub drops these from a heading to make its anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// filesBelow returns the files with an extension in a folder of the repository, but for hidden folders and testdata.
func filesBelow(t *testing.T, folder, extension string) (files []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(root), folder, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return fs.SkipDir
		case filepath.Ext(path) == extension:
			files = append(files, filepath.Join(root, path))
		}
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d %s files in %s, and the error %v", len(files), extension, folder, err)
	}
	return files
}

// linksOf returns a page's relative links.
func linksOf(t *testing.T, page string) (targets []string) {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(readFile(t, page), ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(match[1], ":") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

func anchorsOf(t *testing.T, page string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(readFile(t, page), ""), -1) {
		title := link.ReplaceAllString(strings.ToLower(match[1]), "")
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(title, ""), " ", "-")
		if n := seen[anchor]; n > 0 {
			anchors = append(anchors, fmt.Sprintf("%s-%d", anchor, n))
		} else {
			anchors = append(anchors, anchor)
		}
		seen[anchor]++
	}
	return anchors
}

func TestLinksResolve(t *testing.T) {
	for _, page := range filesBelow(t, ".", ".md") {
		for _, target := range linksOf(t, page) {
			name, anchor, _ := strings.Cut(target, "#")
			file := page
			if name != "" {
				file = filepath.Join(filepath.Dir(page), name)
			}
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target)
			} else if anchor != "" && !slices.Contains(anchorsOf(t, file), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page, target)
			}
		}
	}
}

func TestTheIndexLinksToEveryPage(t *testing.T) {
	index := filepath.Join(root, "docs", "README.md")
	linked := []string{index}
	for _, target := range linksOf(t, index) {
		linked = append(linked, filepath.Join(root, "docs", target))
	}
	for _, page := range filesBelow(t, "docs", ".md") {
		if !slices.Contains(linked, page) {
			t.Errorf("docs/README.md has no link to %s", page)
		}
	}
}
