package queue

import (
	"context"
	"time"
	"unicode/utf8"

	"switchboard/internal/fault"
)

const (
	// MaxUncounted is the most content that is read whole without waiting for a turn.
	MaxUncounted = 1 << 20
	// maxWhole is the room that one caller has for all that is larger. Everyone together has twice that.
	maxWhole = MaxDelivery + MaxContent
)

// GetWhole returns a todo with all of its contents.
func (s *Service) GetWhole(ctx context.Context, by Caller, id string) (Todo, error) {
	t, err := s.Get(ctx, by, id)
	if err != nil {
		return t, err
	}
	return s.Load(ctx, by, t, PayloadPart, ResultPart)
}

// Load returns the todo with all of these contents. Large ones take turns in memory, each until its ctx is done.
func (s *Service) Load(ctx context.Context, by Caller, t Todo, parts ...Part) (_ Todo, err error) {
	var size int64
	for _, part := range parts {
		size += int64(t.Content(part).Size)
	}
	if size > MaxUncounted {
		var release func()
		if release, err = s.whole.Take(ctx, by.PersonID+by.EndpointID, size); err == nil {
			context.AfterFunc(ctx, release)
		}
	}
	for _, part := range parts {
		if c := t.Content(part); err == nil && c.Size > len(c.Body) {
			c.Body, err = s.readContent(ctx, by, t, part, 0, c.Size)
		}
	}
	return t, err
}

// Readable is Get for one who wants to read a content.
func (s *Service) Readable(ctx context.Context, by Caller, id string) (Todo, error) {
	t, err := s.Get(ctx, by, id)
	if err == nil && by.Blind && !t.heldBy(by, time.Now()) {
		return Todo{}, fault.New(fault.NotFound, "this endpoint holds no lease on that todo; claim it first")
	}
	return t, err
}

// ReadPart returns up to PartSize bytes of a todo's content, from offset to the end of a character.
func (s *Service) ReadPart(ctx context.Context, by Caller, t Todo, part Part, offset int) (string, error) {
	size := t.Content(part).Size
	if offset < 0 || offset > size {
		return "", fault.Field("offset", "must be from 0 to %d, the size of the %s", size, part)
	}
	body, err := s.readContent(ctx, by, t, part, offset, min(PartSize+1, size-offset))
	if err != nil {
		return "", err
	}
	if len(body) > 0 && !utf8.RuneStart(body[0]) {
		return "", fault.Field("offset", "is inside a character; pass the next_offset of the part before")
	}
	end := min(len(body), PartSize)
	for end < len(body) && !utf8.RuneStart(body[end]) {
		end--
	}
	return string(body[:end]), nil
}

func (s *Service) readContent(ctx context.Context, by Caller, t Todo, part Part, offset, length int) ([]byte, error) {
	body, err := s.store.ReadContent(ctx, by, t.ID, part, offset, length)
	if err == nil && len(body) != length {
		return nil, fault.New(fault.Conflict, "the %s changed while it was being read; read it again", part)
	}
	return body, err
}
