package server

import "context"

// A preset is what we know of one way to start a server.
type preset struct {
	// program is the usual one on the PATH, and imageProgram the one in the engine's image, where that differs.
	program, imageProgram string
	// health is the path that answers 200 once the server is up. Empty is /health, or else /v1/models.
	health string
	// reservedFlags are those that configure sets, without their dashes, each with the plan key that decides it.
	reservedFlags map[string]string
	// configure returns the words between the program and the user's args. It may add to the launch, such as
	// variables or job.Files, but changes nothing outside it, since Check calls it too.
	configure func(l *launch) ([]string, error)
	// ready, if set, runs once the server is healthy, and counts towards the start-up time.
	ready func(ctx context.Context, l *launch, c client) error
	// detaches says that the program starts the server in the background, and exits with 0.
	detaches bool
	// defaultGPUs is how many GPUs the engine uses without tensor_parallel. 0 is all that it can see.
	defaultGPUs int
	// switches are the flags that we turn on unless the user's args turn them on or off.
	switches []string
	// twin, if set, returns the name of the flag that undoes a switch, or "" for a plain switch, which has none.
	twin func(name string) string
	// onOff are the flags, without their dashes, that take the word on or off.
	onOff []string
}

// presets has one for each value of the key engine. Each adds itself, in its own file.
var presets = map[string]preset{}
