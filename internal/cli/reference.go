package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// Commands returns the tree of commands, from which the manual's reference is generated.
func Commands() *cobra.Command {
	a := &app{stdin: strings.NewReader(""), stdout: io.Discard, stderr: io.Discard}
	for _, add := range registered {
		add(a)
	}
	return a.rootCommand()
}
