package workload

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
)

// documentColumns hold the texts that a row's query is to rank.
var documentColumns = []string{"documents", "texts", "passages", "candidates"}

// textsPerItem returns how many prompts, synthetic or of a dataset, go into one request.
func (s *Spec) textsPerItem() int {
	if s.protocol().Ranks && s.Dataset != "" { // A row is a whole request.
		return 1
	}
	return max(1, s.BatchSize)
}

// batch returns an item of several texts. Each is drawn and salted as a request of its own would be.
func (s *Sequence) batch(index int) (Item, error) {
	spec := &s.w.spec
	size := spec.textsPerItem()
	ranks := spec.protocol().Ranks
	if ranks && spec.Dataset != "" {
		return s.rankedRow(index)
	}
	if size == 1 && !ranks {
		item, err := s.prompted(index)
		item.Texts = cmp.Or(len(item.Batch), api.TextsToEmbed(spec.ExtraBody))
		return item, err
	}
	batch := Item{Texts: size, Counted: true}
	for i := range size {
		one, err := s.prompted(index*size + i)
		if err != nil {
			return Item{}, err
		}
		batch.Batch = append(batch.Batch, one.Text())
		batch.Tokens += one.Tokens
		batch.AskedInput += one.AskedInput
		batch.Reusable += one.Reusable
		batch.Counted = batch.Counted && one.Counted
	}
	if ranks {
		var query strings.Builder
		s.w.vocabulary.write(&query, spec.QueryTokens, s.rng("query", index), s.salt("query", index))
		batch.Messages = userSays(query.String()).Messages
		// A reranker reads the query again with each document.
		batch.Tokens += size * spec.QueryTokens
		batch.AskedInput += size * spec.QueryTokens
		batch.Reusable = (size - 1) * spec.QueryTokens
	}
	return batch, nil
}

// rankedRow returns a row's query and documents. The salt is in the query, which a reranker reads first.
func (s *Sequence) rankedRow(index int) (Item, error) {
	item, err := s.prompted(index)
	if err != nil {
		return Item{}, err
	}
	query := item.Tokens
	item.Texts = len(item.Batch)
	item.Tokens = item.Texts*query + item.batchTokens
	item.Reusable += (item.Texts - 1) * query
	return item, nil
}

// readDocuments gives a reranker's script the texts of its row. It leaves no turns if they are fewer than a batch.
func (r *row) readDocuments(s *script) error {
	if !r.spec.protocol().Ranks {
		return nil
	}
	list := decoded(r.request.find(documentColumns...))
	if !list.IsArray() {
		return fmt.Errorf("a row to rerank needs a list of texts under one of: %s", strings.Join(documentColumns, ", "))
	}
	for _, document := range list.ForEach {
		if document.IsObject() {
			document = document.Get("text")
		}
		if document.Type != gjson.String {
			return errors.New("a document is neither a text nor an object with a text")
		}
		s.Documents = append(s.Documents, document.Str)
	}
	size := r.spec.BatchSize
	switch {
	case len(s.Documents) < max(1, size):
		s.Turns = nil
	case size > 0:
		s.Documents = s.Documents[:size]
	}
	return nil
}

// countDocuments counts the tokens of a script's documents.
func (s *script) countDocuments(v *Vocabulary) error {
	for _, document := range s.Documents {
		tokens, err := v.count(document)
		if err != nil {
			return err
		}
		s.DocumentTokens += tokens
	}
	return nil
}
