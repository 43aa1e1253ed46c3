package measure

import (
	"math"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// GarbledReplies is the code of the warning on replies that no working model writes.
const GarbledReplies = "garbled_replies"

func (j *judge) checkQuality() {
	j.checkGarbled()
	j.checkFloors()
	q := j.Quality
	if q == nil {
		return
	}
	if q.Cut*20 > q.Checked {
		j.warn("replies_cut", Valid, "Raise --output-tokens.",
			"%d of %d checked replies were cut by their limit: an answer is graded as far as it got, "+
				"and a tool call or JSON is left out", q.Cut, q.Checked)
	}
	j.checkJudges(q)
}

func (j *judge) checkGarbled() {
	repeated, notText := j.quality.garbled[record.Repeated], j.quality.garbled[record.NotText]
	if !j.often(repeated + notText) {
		return
	}
	verdict := Suspect
	if j.spec.Workload.IgnoreEOS && !j.often(j.quality.unforcedGarbled) {
		verdict = Valid // Only the protocol let them end: the user asked for tokens, whatever they say.
	}
	j.warn(GarbledReplies, verdict, "Read them with --save-replies, and check the weights, the template and the build.",
		"of %d replies, %d are one piece repeated, and %d are not valid text", j.Requests.OK, repeated, notText)
}

func (j *judge) checkJudges(q *Quality) {
	for _, votes := range q.Judges {
		if votes.Failed == 0 {
			continue
		}
		verdict := Valid
		if q.Unjudged*20 > votes.Correct+votes.Incorrect+votes.Failed {
			verdict = Suspect
		}
		j.warn("judge_failed", verdict, "With --save-replies, 'inferbench grade' can ask again.",
			"the judge %s failed on %d replies (%s); %d replies have no majority, and are left out of the accuracy",
			votes.Name, votes.Failed, votes.FirstError, q.Unjudged)
		return
	}
	if j.often(q.Unjudged) {
		j.warn("judge_failed", Suspect, "Use an odd number of judges.",
			"the judges were tied on %d replies, which are left out of the accuracy", q.Unjudged)
	}
}

// checkFloors says where a floor rests on too few rows.
func (j *judge) checkFloors() {
	const fix = "Send more different rows."
	for _, floor := range j.spec.SLO.floors() {
		name := floor.Score.Name()
		if j.Quality.Share(floor.Score) == nil {
			j.warn("few_samples", Suspect, "Limit a share that this cell has.",
				"the SLO limits %s, and no reply was checked for that", name)
			continue
		}
		e := j.Quality.Evidence[name]
		needed := math.Round(1 / (1 - floor.Share))
		switch {
		case floor.Score != metric.WordErrorRate && floor.Share < 1 && float64(e.Rows) < needed:
			j.warn("few_samples", Suspect, fix, "the SLO's %s needs %.0f rows, and has %d", name, needed, e.Rows)
		case e.Interval[0] < floor.Share && floor.Share < e.Interval[1]:
			j.warn("floor_uncertain", Valid, fix,
				"%s is between %.1f%% and %.1f%%, so other rows may fall on either side of its limit of %.4g%%",
				name, 100*e.Interval[0], 100*e.Interval[1], 100*floor.Share)
		}
	}
}
