package project

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A scaffold's webhook server listens on every interface, and has no flag for that. So the operator is compiled
// with its calls of NewManager wrapped in the functions of this source. The project's files are not changed.
//
//go:embed loopback.go.txt
var loopbackSource string

// constructors names, for each package as an import spells it, itself and the function that makes a manager.
var constructors = map[string]struct{ pkg, function string }{
	`"sigs.k8s.io/controller-runtime"`:             {"controllerruntime", "NewManager"},
	`"sigs.k8s.io/controller-runtime/pkg/manager"`: {"manager", "New"},
}

// sources returns the files of a program that are the project's own.
func (p *Project) sources(ctx context.Context, pkg, dir string, tick func()) (files []string, err error) {
	const format = "{{if .Module}}{{if .Module.Main}}" +
		"{{range .GoFiles}}source {{$.Dir}}/{{.}}\n{{end}}{{end}}{{end}}"
	log := filepath.Join(dir, "list.log")
	if err := run(ctx, p.goCommand(dir, "list", "-e", "-deps", "-f", format, pkg), log, tick); err != nil {
		return nil, err
	}
	output, err := os.ReadFile(log)
	for line := range strings.Lines(string(output)) {
		if file, ok := strings.CutPrefix(line, "source "); ok {
			files = append(files, filepath.Clean(strings.TrimRight(file, "\r\n")))
		}
	}
	return files, err
}

// writeOverlay returns a file for `go build -overlay`, or "" if none of the sources makes a manager.
func writeOverlay(sources []string, dir string) (string, error) {
	texts := map[string]string{}
	for _, file := range sources {
		source, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		if wrapped, pkg := wrapManagers(string(source)); wrapped != string(source) {
			texts[file] = wrapped
			helper := filepath.Join(filepath.Dir(file), "zz_settle_loopback.go")
			texts[helper] = strings.Replace(loopbackSource, "PACKAGE", pkg, 1)
		}
	}
	if len(texts) == 0 {
		return "", nil
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for file, text := range texts {
		overlay.Replace[file] = filepath.Join(dir, fmt.Sprintf("overlay-%d.go", len(overlay.Replace)))
		if err := os.WriteFile(overlay.Replace[file], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	data, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, data, 0o600)
}

// wrapManagers also returns the source's package. It adds no line, so that errors and stack traces stay right.
func wrapManagers(source string) (wrapped, pkg string) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	if err != nil {
		return source, "" // the compiler says better what is wrong with it
	}
	insertions := map[token.Pos]string{}
	for node := range ast.Preorder(file) {
		if call, ok := node.(*ast.CallExpr); ok && makesManager(file, call) {
			insertions[call.Pos()] += "settleBindWebhooks("
			insertions[call.Args[1].Pos()] += "settleBindOptions("
			insertions[call.Args[1].End()] += ")"
			insertions[call.End()] += ")"
		}
	}
	for _, pos := range slices.Backward(slices.Sorted(maps.Keys(insertions))) {
		offset := pos - file.FileStart
		source = source[:offset] + insertions[pos] + source[offset:]
	}
	return source, file.Name.Name
}

func makesManager(file *ast.File, call *ast.CallExpr) bool {
	selector, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || len(call.Args) != 2 {
		return false
	}
	qualifier, ok := selector.X.(*ast.Ident)
	return ok && slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
		want := constructors[spec.Path.Value]
		if spec.Name != nil {
			want.pkg = spec.Name.Name
		}
		return qualifier.Name == want.pkg && selector.Sel.Name == want.function
	})
}
