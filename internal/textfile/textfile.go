// Package textfile turns the bytes of a user's file into text.
package textfile

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns UTF-8 without byte-order marks. A file that begins with a mark may be UTF-16.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces bad UTF-16, and never fails
	// Joining files with cat leaves their marks in the middle.
	return bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n"))
}
