package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/pflag"
)

func TestAShutdownIsNotLoggedAsAnError(t *testing.T) {
	var out strings.Builder
	var flags logFlags
	flags.bind(pflag.NewFlagSet("", pflag.ContinueOnError))
	log := (&app{stderr: &out}).newLogger(&flags).WithName("election").WithValues("lock", "settle")

	log.Error(fmt.Errorf("get: %w", context.Canceled), "Cut short")
	log.Error(errors.New("leader election lost"), "error received after stop sequence was engaged")
	log.Error(io.ErrUnexpectedEOF, "Broken")
	if got := out.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "ERROR\telection\tBroken") {
		t.Errorf("got %q, want only the last error", got)
	}
}

func TestControlCharactersAreSpelledOutInTheLog(t *testing.T) {
	const text = "a\x1b[2J\nforged\x7f\u009b\u202e\U000e0001é"
	for _, encoder := range []string{"console", "json"} {
		var out strings.Builder
		var flags logFlags
		fs := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.bind(fs)
		if err := fs.Set("zap-encoder", encoder); err != nil {
			t.Fatal(err)
		}
		log := (&app{stderr: &out}).newLogger(&flags).WithValues("name", text)
		log.Info(text)
		log.Error(errors.New(text), text)

		lines := strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
		for _, line := range lines {
			raw := strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && !unicode.IsGraphic(r) })
			var values struct{ Name string }
			err := json.Unmarshal([]byte(line[strings.Index(line, "{"):]), &values)
			if len(lines) != 2 || raw || err != nil || values.Name != text || !strings.Contains(line, `x1b[2J`) {
				t.Errorf("%s: %q (%v)", encoder, line, err)
			}
		}
	}
}
