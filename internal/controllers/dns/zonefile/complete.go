package zonefile

import (
	"errors"
	"regexp"
	"strings"
)

var (
	digHeader  = regexp.MustCompile(`(?m)^; <<>> DiG .*\s(?i:axfr)(\s.*)?$`)
	digFailure = regexp.MustCompile(`(?m)^; Transfer failed\.`)
)

// checkComplete refuses a file that is known to hold less than its zone.
func checkComplete(text string, statements []statement) error {
	count, lastType := 0, ""
	for _, s := range statements {
		if s.directive() == "$TTL" || s.directive() == "$ORIGIN" {
			continue
		}
		if r, _ := s.record(); r.recordType != "TSIG" { // the parser reports a line that is no record
			count, lastType = count+1, r.recordType
		}
	}
	header, closed := digHeader.FindString(text), count > 1 && lastType == "SOA"
	if strings.Contains(header, "+onesoa") {
		closed = strings.Contains(text, "\n;; XFR size: ")
	}
	switch {
	case digFailure.MatchString(text):
		return errors.New("dig says that the transfer failed; transfer the zone again")
	case count == 0:
		return errors.New("the file has no records")
	case header != "" && !closed:
		return errors.New("the transfer broke off before its closing SOA; transfer the zone again, " +
			"or remove dig's header if you have edited the file")
	}
	return nil
}
