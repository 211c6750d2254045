package manual_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheStoredFormatsHaveEveryLabelAndAnnotation(t *testing.T) {
	key := regexp.MustCompile(`"([a-z.-]*settle\.dev/[a-z-]*|X-SETTLE-[A-Z-]*)"`)
	neverStored := []string{
		"settle.dev/probe",            // only on dry runs
		"settle.dev/kustomize-source", // only while a kustomization is built
	}
	page := readFile(t, root+"/docs/reference/stored-formats.md")
	found := 0
	for _, folder := range []string{"api", "apply", "converge", "internal/controllers", "internal/kube"} {
		for _, file := range filesBelow(t, folder, ".go") {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			for _, match := range key.FindAllStringSubmatch(readFile(t, file), -1) {
				found++
				if !slices.Contains(neverStored, match[1]) && !strings.Contains(page, "`"+match[1]) {
					t.Errorf("the page lacks %s, which %s has", match[1], file)
				}
			}
		}
	}
	if found == 0 {
		t.Error("found no key in the code")
	}
}
