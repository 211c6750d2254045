// Command dist builds a release: an archive with a static binary for each
// platform, an OCI image of the Linux ones, the Helm chart, and checksums.
// It needs only Go. Run it from the root of the repository.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A binary is settle for one platform.
type binary struct {
	os, arch string
	content  []byte
}

func (b binary) archive(license []byte) ([]byte, error) {
	return gzippedTarball(file{"settle", 0o755, b.content}, file{"LICENSE", 0o644, license})
}

func main() {
	version := flag.String("version", "dev", "the version of the binaries, the image and the chart")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "what to build for")
	registry := flag.String("registry", "", "where the image will be published, as REGISTRY/settle, for the chart")
	out := flag.String("out", "dist", "the folder to write to")
	flag.Parse()
	log.SetFlags(0)
	if err := release(*version, *registry, strings.Split(*platforms, ","), *out); err != nil {
		log.Fatal(err)
	}
}

func release(version, registry string, platforms []string, out string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	var checksums strings.Builder
	write := func(name string, content []byte) error {
		log.Print("Writing ", filepath.Join(out, name))
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(content), name)
		return os.WriteFile(filepath.Join(out, name), content, 0o644)
	}

	name, chart, err := chartArchive(os.DirFS("charts/settle"), version, registry, license)
	if err == nil {
		err = write(name, chart)
	}
	if err != nil {
		return fmt.Errorf("packaging the chart: %w", err)
	}

	var linux []binary
	for _, platform := range platforms {
		b, err := compile(version, platform)
		if err != nil {
			return fmt.Errorf("building for %s: %w", platform, err)
		}
		if b.os == "linux" {
			linux = append(linux, b)
		}
		archive, err := b.archive(license)
		if err == nil {
			err = write(fmt.Sprintf("settle_%s_%s_%s.tar.gz", version, b.os, b.arch), archive)
		}
		if err != nil {
			return err
		}
	}
	if linux != nil {
		archive, err := imageArchive(version, linux, license)
		if err == nil {
			err = write(fmt.Sprintf("settle_%s_image.tar", version), archive)
		}
		if err != nil {
			return fmt.Errorf("building the image: %w", err)
		}
	}
	return os.WriteFile(filepath.Join(out, "checksums.txt"), []byte(checksums.String()), 0o644)
}

func compile(version, platform string) (b binary, err error) {
	log.Print("Building for ", platform)
	var ok bool
	b.os, b.arch, ok = strings.Cut(platform, "/")
	if !ok {
		return b, errors.New("write a platform as os/architecture")
	}
	dir, err := os.MkdirTemp("", "settle-dist-")
	if err != nil {
		return b, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	path := filepath.Join(dir, "settle")
	cmd := exec.CommandContext(context.Background(), "go", "build", "-trimpath", "-o", path,
		"-ldflags=-s -w -X github.com/settle/settle/internal/cli.releaseVersion="+version, "./cmd/settle")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+b.os, "GOARCH="+b.arch), os.Stderr
	if err := cmd.Run(); err != nil {
		return b, err
	}
	b.content, err = os.ReadFile(path)
	return b, err
}
