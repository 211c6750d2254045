package zonefile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// route53Escapes are octal. As decimals they would be the digits 4 and 9, which nobody escapes.
var route53Escapes = strings.NewReplacer(`\052`, "*", `\057`, "/")

var (
	numericEscape = regexp.MustCompile(`\\\d{3}`)
	neverEscaped  = regexp.MustCompile(`[A-Za-z0-9-]`)
)

// checkEscapes refuses a name with an escape that makes no sense as a decimal, and would turn it into another name.
func checkEscapes(name string) error {
	for _, escape := range numericEscape.FindAllString(name, -1) {
		if c, err := strconv.ParseUint(escape[1:], 10, 8); err != nil || neverEscaped.Match([]byte{byte(c)}) {
			return fmt.Errorf("%s in %.260s is probably an octal escape of Route 53, "+
				"for a character that no name here can have", escape, name)
		}
	}
	return nil
}
