package workload

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/record"
)

// longestPrompt is how many bytes of a prompt are kept with its reply.
const longestPrompt = 4000

// checkAnswerColumns refuses a row that lacks a column which grading needs.
func checkAnswerColumns(spec *Spec, all columns) error {
	for _, name := range []string{spec.AnswerColumn, spec.QuestionColumn} {
		if name == "" {
			continue
		}
		if _, err := all.need(name); err != nil {
			return err
		}
	}
	return nil
}

// answers returns the part of a question that the row's columns give.
func (r *row) answers() (record.Question, error) {
	q := record.Question{Row: r.line, Grader: r.spec.Grade}
	if r.spec.QuestionColumn != "" {
		q.Prompt = grade.Excerpt(r.all.find(r.spec.QuestionColumn).String(), longestPrompt)
	}
	if r.spec.Graded() {
		var err error
		q.References, err = r.references()
		if err != nil {
			return q, fmt.Errorf("%s: %w", r.spec.AnswerColumn, err)
		}
	}
	return q, nil
}

// question returns what the reply to a row's script is checked against.
func (r *row) question(s script) (record.Question, error) {
	q, err := r.answers()
	if err != nil {
		return q, err
	}
	sum := xxhash.New()
	for _, m := range s.Turns[0].Messages {
		_, _ = sum.WriteString(m.Role + "\x00") // A hash takes all that it is given.
		_, _ = sum.WriteString(promptText(m))
		for _, image := range m.Images() {
			_, _ = sum.Write(image.Base64)
		}
		if m.Raw != nil {
			_ = json.NewEncoder(sum).Encode(m.Raw)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Fields)) {
		_, _ = sum.Write(s.Fields[name])
	}
	q.RowID = fmt.Sprintf("%016x", sum.Sum64())
	return q, r.spec.schemas.CheckOffer(grade.Offer(s.Fields))
}

// references reads one answer or a list of them, which SQuAD puts under "text".
func (r *row) references() ([]string, error) {
	given := r.all.find(r.spec.AnswerColumn)
	value := decoded(given)
	if value.Get("text").IsArray() {
		value = value.Get("text")
	}
	answers := []string{given.String()}
	if value.IsArray() {
		answers = nil
		for _, answer := range value.ForEach {
			answers = append(answers, answer.String())
		}
		if given.Type == gjson.String && r.spec.Grade == grade.Exact { // The list itself may be the answer.
			answers = append(answers, given.Str)
		}
	}
	if r.spec.Grade != grade.Choice {
		return grade.References(r.spec.Grade, answers, nil)
	}
	// ARC labels its choices, some with numbers from 1, and the prompt has them lettered.
	for i, label := range decoded(r.all.peek("choices")).Get("label").Array() {
		if label.String() == given.String() {
			answers = []string{fmt.Sprint(i)}
		}
	}
	return grade.References(grade.Choice, answers, choices(r.all))
}

// notePrompts gives each request's question its prompt, where the reply is to be saved or judged.
func (s *Sequence) notePrompts(nodes []node) {
	if !s.draw.SaveReplies && s.w.spec.Grade != grade.Judge {
		return
	}
	for i := range nodes {
		makeItem := nodes[i].item
		nodes[i].item = func() (Item, error) {
			item, err := makeItem()
			if item.Question.Prompt == "" && len(item.Messages) > 0 {
				item.Question.Prompt = grade.Excerpt(promptText(item.Messages[len(item.Messages)-1]), longestPrompt)
			}
			return item, err
		}
	}
}

// keepCold keeps a graded request out of earlier requests' caches by a field, since its text must stay as it is.
func (s *Sequence) keepCold(item *Item, lap int) {
	field := s.draw.ColdField
	if s.draw.Salt == "" || field == "" || !s.w.spec.protocol().TakesField(field) {
		return
	}
	value := "false"
	if field == api.CacheSalt {
		own := item.Fields.Get(field).Str
		value = fmt.Sprintf(`"%016x"`, generator(fmt.Sprint(s.draw.Salt, s.draw.Warmup, own), lap).Uint64())
	}
	fields := api.Fields{}
	maps.Copy(fields, item.Fields)
	fields[field] = json.RawMessage(value)
	item.Fields = fields
	item.Question.KeptCold = true
}
