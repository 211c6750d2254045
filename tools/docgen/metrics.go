package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

type metric struct {
	file, name, help string
	labels           []string
	listed           bool
}

type metricList []*metric

// findMetrics reads the source, since a registry knows many of the metrics only while their controller runs.
func findMetrics() (metricList, error) {
	var found metricList
	visit := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if m := declaredBy(node); m != nil {
				m.file = filepath.ToSlash(path)
				found = append(found, m)
			}
		}
		return nil
	}
	for _, folder := range []string{"apply", "converge", "internal", "poll"} {
		if err := filepath.WalkDir(folder, visit); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(found, func(a, b *metric) int { return cmp.Compare(a.name, b.name) })
	return found, nil
}

// declaredBy returns the metric of a call such as NewDesc or NewGaugeVec, or nil.
// Both forms give the name, then the help, and a slice of labels.
func declaredBy(node ast.Node) *metric {
	call, ok := node.(*ast.CallExpr)
	if !ok {
		return nil
	}
	function, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || !strings.HasPrefix(function.Sel.Name, "New") {
		return nil
	}
	var texts, labels []string
	for _, arg := range call.Args {
		if isSlice(arg) {
			labels = stringsIn(arg)
		} else {
			texts = append(texts, stringsIn(arg)...)
		}
	}
	if len(texts) < 2 || !strings.HasPrefix(texts[0], "settle_") {
		return nil
	}
	return &metric{name: texts[0], help: strings.Join(texts[1:], ""), labels: labels}
}

func isSlice(expr ast.Expr) bool {
	literal, ok := expr.(*ast.CompositeLit)
	if !ok {
		return false
	}
	_, ok = literal.Type.(*ast.ArrayType)
	return ok
}

func stringsIn(expr ast.Expr) (texts []string) {
	for node := range ast.Preorder(expr) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value) // the parser has accepted it
			texts = append(texts, text)
		}
	}
	return texts
}

// table lists the metrics that are declared in some folders.
func (list metricList) table(folders []string) (string, error) {
	var rows strings.Builder
	for _, m := range list {
		if !slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(m.file, folder+"/") }) {
			continue
		}
		labels := "none"
		if len(m.labels) > 0 {
			labels = "`" + strings.Join(m.labels, "`, `") + "`"
		}
		fmt.Fprintf(&rows, "| `%s` | %s | %s |\n", m.name, labels, m.help)
		m.listed = true
	}
	if rows.Len() == 0 {
		return "", fmt.Errorf("no metric is declared in %v", folders)
	}
	return "| Metric | Labels | Meaning |\n|---|---|---|\n" + rows.String(), nil
}

func (list metricList) checkAllListed() error {
	var errs []error
	for _, m := range list {
		if !m.listed {
			errs = append(errs, fmt.Errorf("%s: no table of docs/reference/metrics.md has %s", m.file, m.name))
		}
	}
	return errors.Join(errs...)
}
