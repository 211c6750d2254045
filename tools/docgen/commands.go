package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/settle/settle/internal/cli"
)

// commands lists every command, and then gives each one's own help.
func commands() (string, error) {
	var index, sections strings.Builder
	for _, cmd := range leaves(cli.Commands()) {
		var help strings.Builder
		cmd.SetOut(&help)
		cmd.InitDefaultHelpFlag()
		if err := cmd.Help(); err != nil {
			return "", err
		}
		path := cmd.CommandPath()
		fmt.Fprintf(&index, "- [`%s`](#%s): %s.\n", path, strings.ReplaceAll(path, " ", "-"), cmd.Short)
		fmt.Fprintf(&sections, "\n## %s\n\n```text\n%s\n```\n", path, strings.TrimSpace(help.String()))
	}
	return index.String() + sections.String(), nil
}

// leaves leaves out the commands that only group others, and cobra's own.
func leaves(parent *cobra.Command) (found []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		switch {
		case !cmd.IsAvailableCommand() || cmd.Name() == "completion":
		case cmd.HasAvailableSubCommands():
			found = append(found, leaves(cmd)...)
		default:
			found = append(found, cmd)
		}
	}
	return found
}
