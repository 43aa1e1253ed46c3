package witness

import (
	"math"

	"github.com/inferbench/inferbench/internal/measure"
)

const (
	// timeTolerance is the share by which our mean may differ from the server's without a word.
	timeTolerance = 0.05
	// wrongTPOT is a difference that no jitter in the delivery of a reply's first and last chunk explains.
	wrongTPOT = 0.2

	// A difference must also come to this much a request, for a note and for a suspect cell.
	// The two sides stamp a request at different places, which very short ones would show.
	noteMS    = 10
	suspectMS = 50
)

// checkTimes holds our mean latencies against the server's, which are of the same requests.
func (j *judge) checkTimes() {
	j.checkTPOT()
	j.checkE2E()
}

func (j *judge) checkTPOT() {
	tpot := j.account.TPOT
	if !tpot.complete() || *tpot.Server <= 0 {
		return
	}
	difference := math.Abs(*tpot.Ours - *tpot.Server)
	perRequest := difference * j.heard.tpot.weight / j.heard.paced
	if difference <= timeTolerance**tpot.Server || perRequest <= noteMS {
		return
	}
	verdict := measure.Valid
	if difference > wrongTPOT**tpot.Server && perRequest > suspectMS {
		verdict = measure.Suspect
	}
	fix := "Something between the engine and the client holds tokens back: a busy front end, a parser or a proxy. " +
		"Longer replies make that matter less."
	if j.heard.estimated {
		fix = "Have the server send usage, since our counts of the tokens are not its own."
	}
	j.warn("tpot_differs", verdict, fix,
		"our mean TPOT is %.3g ms, and the server's own %.3g ms", *tpot.Ours, *tpot.Server)
}

func (j *judge) checkE2E() {
	e2e := j.account.E2E
	// The server times each choice or text by itself, and we time a request up to its last.
	if !e2e.complete() || j.heard.mostChoices > 1 || j.heard.batched {
		return
	}
	const evidence = "our mean end-to-end latency is %.0f ms, and the server's own %.0f ms"
	excess := *e2e.Ours - *e2e.Server
	allowed := max(noteMS, timeTolerance**e2e.Server)
	// A fresh front end may take seconds over its first requests, which is what the warm-up is for.
	measured := j.heard.measuredE2E.ms()
	afterWarmup := measured != nil && *measured-*e2e.Server > allowed
	switch {
	case excess > allowed && afterWarmup:
		j.warn("e2e_differs", measure.Valid,
			"Users wait for that too. To measure the engine alone, run the client near it and give its front end CPU.",
			evidence+": the rest is spent in the network and the front end", *e2e.Ours, *e2e.Server)
	case -excess > allowed:
		verdict := measure.Valid
		if -excess > suspectMS {
			verdict = measure.Suspect
		}
		j.warn("e2e_differs", verdict, "Check that --api names the server's protocol, and that no proxy cuts replies.",
			evidence+": the server went on working after a reply had ended for us", *e2e.Ours, *e2e.Server)
	}
}
