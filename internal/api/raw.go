package api

// raw posts a file as it is, to any model at all. Only the status judges the reply.
var raw = Protocol{Path: fixedPath(""), Framing: Whole, OpenEnded: true}
