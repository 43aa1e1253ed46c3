package workload

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

func (s *Spec) embeds() bool { return s.protocol().Batches && !s.protocol().Ranks }

// listsTextsToEmbed reports whether a row's prompt is a whole batch, as the input of OpenAI's embeddings may be.
func (r *row) listsTextsToEmbed(prompt gjson.Result) bool {
	return r.spec.embeds() && r.shape.prompt != "turns" && prompt.IsArray() && isText(prompt.Get("0"))
}

// textsToEmbed makes a script whose turn is the list's first text, and whose documents are the others.
func (r *row) textsToEmbed(list gjson.Result) (script, error) {
	if r.recorded {
		return script{}, errors.New("a list of texts to embed is not replayed at its time: give the file as --dataset")
	}
	if key := r.spec.rowKey(); key != "" {
		return script{}, fmt.Errorf("the row is a batch, which is sent as it is, so it cannot go with --%s", key)
	}
	var texts []string
	for _, text := range list.ForEach {
		if strings.TrimSpace(text.Str) == "" {
			return script{}, fmt.Errorf("entry %d of the list to embed is empty, or is no text", len(texts)+1)
		}
		texts = append(texts, text.Str)
	}
	s := script{Turns: userTurn(texts[0], "")}
	if len(texts) > 1 {
		s.Documents = texts[1:]
	}
	return s, nil
}

// joinBatch makes one batch of an item's prompt and its further texts, each salted as a request of its own would be.
func (s *Sequence) joinBatch(item *Item, lap int) error {
	texts := []string{item.Text()}
	for _, text := range item.Batch {
		one := Item{Request: userSays(text)}
		if err := s.saltRequest(&one, new(strings.Builder), lap); err != nil {
			return err
		}
		texts = append(texts, one.Text())
		item.Tokens += one.Tokens // those of the salt
	}
	item.Batch = texts
	item.Tokens += item.batchTokens
	return nil
}

// reusableInBatch returns the ideal reuse of the texts that an item embeds after its first.
func (w *Workload) reusableInBatch(item Item, index *reuseIndex) (int, error) {
	if !w.spec.embeds() {
		return 0, nil
	}
	total := 0
	for _, text := range item.Batch {
		request := userSays(text)
		request.Model = item.Model
		reusable, err := index.add(request)
		if err != nil {
			return 0, err
		}
		total += reusable
	}
	return min(total, item.batchTokens), nil
}
