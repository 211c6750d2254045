package audit

import (
	"bufio"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// spill sorts any number of events, in a temporary file once they outgrow its limit. Events may
// hold Secrets, so the file is encrypted with a key that only this process has.
type spill struct {
	limit int
	count int

	events []*event
	bytes  int
	file   *os.File
	runs   cursors
}

func (s *spill) add(e *event) error {
	s.count++
	s.events = append(s.events, new(*e))
	s.bytes += e.weight()
	if s.bytes < s.limit {
		return nil
	}
	if err := s.writeRun(); err != nil {
		return fmt.Errorf("sorting the log in a temporary file: %w", err)
	}
	return nil
}

func (s *spill) writeRun() (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "settle-top-")
		if err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // where an open file can be removed, not even a kill leaves it behind
	}
	start, err := s.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher([]byte(rand.Text() + rand.Text())[:32])
	if err != nil {
		return err
	}
	// A key serves one run only, so the counter may start at zero.
	keystream := func() cipher.Stream { return cipher.NewCTR(block, make([]byte, aes.BlockSize)) }

	slices.SortStableFunc(s.events, byTime)
	w := bufio.NewWriterSize(cipher.StreamWriter{S: keystream(), W: s.file}, 64<<10)
	encoder := gob.NewEncoder(w)
	for _, e := range s.events {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	run := cipher.StreamReader{S: keystream(), R: io.NewSectionReader(s.file, start, end-start)}
	s.runs = append(s.runs, &cursor{at: s.events[0].Time, next: readRun(run)})
	s.events, s.bytes = nil, 0
	return nil
}

func readRun(r io.Reader) func() (*event, error) {
	var decoder *gob.Decoder
	return func() (*event, error) {
		if decoder == nil {
			decoder = gob.NewDecoder(r)
		}
		e := &event{}
		err := decoder.Decode(e)
		switch {
		case errors.Is(err, io.EOF):
			decoder = nil
			return nil, nil
		case err != nil:
			return nil, fmt.Errorf("reading back the sorted log: %w", err)
		}
		return e, nil
	}
}

// replay passes on every event, in order.
func (s *spill) replay(emit func(*event) error) error {
	slices.SortStableFunc(s.events, byTime)
	return merge(append(s.runs, &cursor{next: func() (e *event, _ error) {
		if len(s.events) > 0 {
			e, s.events = s.events[0], s.events[1:]
		}
		return e, nil
	}}), emit)
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
