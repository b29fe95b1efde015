package feed

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"

	"loader/checkpoint"
	"loader/internal/record"
	"loader/operators"
)

// format1Note is what format 1 kept of a step's last run, in place of a load history.
type format1Note struct {
	Files int   `json:"files"`
	Size  int64 `json:"size"`
	// Content is the sum of each file's hash of its length and checksum.
	Content uint64 `json:"content,string"`
	// Last is the greatest name among the files.
	Last string `json:"last"`
	// Left has the files that were not archived, by a hash of name and size.
	Left map[uint64]struct {
		Content uint64 `json:"content,string"`
	} `json:"left"`
	// Carried has those files in full, if the run ended with new input waiting.
	Carried []checkpoint.Input `json:"carried"`
}

func format1Hash(parts ...any) uint64 {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return binary.BigEndian.Uint64(sum[:])
}

func format1Notes(texts []json.RawMessage) []format1Note {
	notes := make([]format1Note, len(texts))
	for i, text := range texts {
		_ = json.Unmarshal(text, &notes[i]) // the ledger has read it; an empty note matches nothing
	}
	return notes
}

// matchFormat1 fills in the matches that notes can give. An input that cannot be read fails the step in its turn.
func (f *Feed) matchFormat1(ctx context.Context, inputs []*input, matches []match, texts []json.RawMessage) {
	for _, note := range format1Notes(texts) {
		carried := map[string]*checkpoint.Cursor{}
		for _, in := range note.Carried {
			carried[in.Name] = in.End
		}
		all := f.sameSet(ctx, inputs, note)
		for i, in := range inputs {
			if matches[i].likeness != unseen {
				continue
			}
			end, hash, length := carried[in.Name], note.Content, int64(math.MaxInt64)
			left, stayed := note.Left[format1Hash(in.Name, in.now.Size)]
			switch {
			case end != nil:
			case all && !stayed && in.Name != note.Last && note.Files == 1, all && f.Sources[in.Source].Policy.Query:
				matches[i] = match{twin, &operators.Load{End: checkpoint.Cursor{Name: note.Last}}, false}
				continue
			case stayed:
				hash = left.Content
			case all:
				hash = format1Hash(in.whole.Offset, in.whole.Sum)
			case note.Files == 1 && in.Name == note.Last && in.now.Size > note.Size && !f.Sources[in.Source].Policy.Query:
				length = note.Size
			default:
				continue
			}
			if end == nil {
				if at, err := f.count(ctx, in, length); err == nil && format1Hash(at.Offset, at.Sum) == hash && at.Record > 0 {
					end = &at
				} else {
					continue
				}
			}
			if change, err := f.compare(ctx, in.Source, in.now, *end); err == nil && change <= extended {
				kinds := []likeness{same: repeated, longer: grown, extended: cutOff}
				matches[i] = match{kinds[change], &operators.Load{Name: f.historyName(in), End: *end}, true}
			}
		}
	}
}

// sameSet reports whether the inputs are all that a note covers, under any names.
func (f *Feed) sameSet(ctx context.Context, inputs []*input, note format1Note) bool {
	var size int64
	for _, in := range inputs {
		size += in.now.Size
	}
	if len(inputs) != note.Files || size != note.Size {
		return false
	}
	var content uint64
	for _, in := range inputs {
		if _, err := f.digest(ctx, in, nil); err != nil {
			return false
		}
		content += format1Hash(in.whole.Offset, in.whole.Sum)
	}
	return content == note.Content
}

// count returns the cursor at which an input would end if it had only so many bytes.
func (f *Feed) count(ctx context.Context, in *input, length int64) (at checkpoint.Cursor, err error) {
	source := f.Sources[in.Source]
	at.Name = in.Name
	err = f.read(ctx, in.Source, in.path, func(r io.Reader) error {
		r = io.LimitReader(r, length)
		var pending []byte
		var layout record.Layout
		for atEOF := false; !atEOF && len(pending) <= source.Policy.MaxRecordBytes; {
			more, err := io.ReadAll(io.LimitReader(r, defaultBlock))
			pending, atEOF = append(pending, more...), len(more) < defaultBlock
			for cut := true; cut && err == nil; {
				var extent record.Extent
				if cut = layout == nil; cut {
					layout, extent, err = source.Format.Begin(pending, atEOF, in.Index == 0)
				} else {
					extent, err = layout.Cut(pending, atEOF, math.MaxInt32)
				}
				at, pending, cut = operators.Advance(at, pending, extent), pending[extent.Bytes:], cut || extent.Bytes > 0
			}
			if err != nil && !errors.Is(err, record.ErrShort) {
				return err
			}
		}
		at = operators.Advance(at, pending, record.Extent{Bytes: len(pending)}) // a trailer
		return nil
	})
	at.AtEnd = true
	return at, err
}

// lastFormat1 returns the last file of a pattern that a note names, or nil.
func lastFormat1(texts []json.RawMessage, pattern string) *operators.Load {
	notes := format1Notes(texts)
	i := slices.IndexFunc(notes, func(note format1Note) bool {
		matches, _ := filepath.Match(pattern, note.Last) // listing has checked the pattern
		return matches
	})
	if i < 0 {
		return nil
	}
	last := checkpoint.Input{Name: notes[i].Last, Stamp: "unknown"}
	return &operators.Load{Name: storedName(last, false), End: checkpoint.Cursor{Name: last.Name}}
}
