// Command testsummary reads the output of `go test -json`. It prints what go test would, says which packages
// it is waiting for, and ends with the tests that were skipped, grouped by reason, and those that failed.
package main

import (
	"bufio"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"time"
)

const reminderInterval = time.Minute

func main() {
	log.SetFlags(0)
	s := newSummary(os.Stdout)
	flag.BoolVar(&s.verbose, "v", false, "also print the output of tests that pass")
	flag.BoolVar(&s.refuseSkips, "refuse-skips", false, "fail if a test was skipped")
	flag.StringVar(&s.except, "except", "", "with -refuse-skips, allow the skips whose reason contains this `text`")
	flag.Parse()

	lines := make(chan []byte)
	go readLines(os.Stdin, lines)
	reminder := time.NewTicker(reminderInterval)
	for {
		select {
		case now := <-reminder.C:
			s.printWaiting(now)
		case line, more := <-lines:
			if more {
				s.addLine(line)
				continue
			}
			if ok := s.finish(); !ok {
				os.Exit(1)
			}
			return
		}
	}
}

func readLines(in io.Reader, lines chan<- []byte) {
	defer close(lines)
	reader := bufio.NewReader(in)
	for {
		line, err := reader.ReadBytes('\n')
		lines <- line
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			log.Fatalf("reading the output of go test: %v", err)
		}
	}
}
