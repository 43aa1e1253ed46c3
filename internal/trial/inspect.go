package trial

import (
	"cmp"
	"maps"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
)

// An inspector does what needs the request, where that was sent. It leaves a record its reply only if that is to be
// saved or graded.
type inspector struct {
	save bool
	// classes has each class of a mix by its name, or else the one workload under no name.
	classes map[string]asked
}

// asked is what holds for all the requests of one workload.
type asked struct {
	free  bool // Every reply may end by itself.
	extra grade.Offer
}

func newInspector(cell plan.Cell) inspector {
	protocol := api.Lookup(cell.Server.API)
	askedBy := func(w plan.Workload) asked {
		return asked{
			free:  protocol.Transcribes || protocol.Generates && (!w.ForcesLength() || !protocol.IgnoresEOS),
			extra: grade.Offer(api.FieldsOf(w.ExtraBody)),
		}
	}
	in := inspector{save: cell.SaveReplies, classes: map[string]asked{}}
	if cell.Mix == nil {
		in.classes[""] = askedBy(cell.Workload)
	}
	for _, class := range cell.Classes() {
		in.classes[class.Class] = askedBy(class.Workload)
	}
	return in
}

// wantsAll reports whether it must see even the replies whose own request has nothing to check them against.
func (in inspector) wantsAll() bool {
	for _, class := range in.classes {
		if class.free || class.extra.HasFormat() {
			return true
		}
	}
	return in.save
}

func (in inspector) inspect(r *record.Record) {
	reply := r.Reply
	if reply == nil {
		return
	}
	class := in.classes[r.MixClass]
	if r.Error == "" && (class.free || r.Unforced) && len(reply.ToolCalls) == 0 {
		r.Garbled = grade.Garbled(cmp.Or(reply.Text, reply.Reasoning))
	}
	offer := class.extra
	if reply.Fields != nil {
		offer = maps.Clone(reply.Fields)
		maps.Copy(offer, class.extra)
	}
	offer.Attach(reply)
	reply.Fields = nil
	if !in.save && !grade.Applies(reply) {
		r.Reply = nil
	}
}
