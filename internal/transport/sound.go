package transport

import (
	"bufio"
	"io"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/audio"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/wire"
)

// receiveSound reads a reply of speech, which is the sound itself or events that hold it.
func (c *connection) receiveSound(protocol *api.Protocol, handle func(load.Stamp, []api.Event)) error {
	if c.sound == nil {
		c.sound = bufio.NewReaderSize(nil, 32<<10)
	}
	c.sound.Reset(c.body())
	c.reply.ExpectSound(c.transport.config.Options.SampleRate)

	start, err := c.sound.Peek(audio.Signature)
	switch {
	case err != nil && err != io.EOF: //nolint:errorlint // Only a clean end.
		return c.endedEarly(err)
	case api.IsText(start):
		c.frames.Reset(c.sound, wire.SSE)
		defer c.frames.Reset(nil, wire.SSE)
		err = c.readMessages(protocol, handle)
	default:
		err = c.readSamples(handle)
	}
	if err != nil {
		return err
	}
	return c.reply.CheckSound()
}

// readSamples hands on the length of the sound in each read.
func (c *connection) readSamples(handle func(load.Stamp, []api.Event)) error {
	for {
		_, err := c.sound.Peek(1)
		if err == io.EOF { // Only a clean end.
			return nil
		}
		if err != nil {
			return c.endedEarly(err)
		}
		// Neither call can fail, since the bytes are in the buffer.
		piece, _ := c.sound.Peek(c.sound.Buffered())
		_, _ = c.sound.Discard(len(piece))
		if err := c.reply.ReadSound(piece); err != nil {
			return err
		}
		if len(c.reply.Events) > 0 {
			handle(c.stamp(), c.reply.Events)
		}
	}
}
