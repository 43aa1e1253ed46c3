package tokenizer

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// An addedToken is cut out of the text whole, before any merging. lstrip and rstrip take the
// white space on that side with it. With singleWord, it matches only where it touches no word.
type addedToken struct {
	id                         int
	lstrip, rstrip, singleWord bool
}

// addedTokens is a trie, since some files hold thousands.
type addedTokens struct {
	starts [256]*trieNode
}

type trieNode struct {
	token *addedToken
	next  map[byte]*trieNode
}

func (t *Tokenizer) parseAddedTokens(list gjson.Result) error {
	for i, entry := range list.Array() {
		field := entry.Map()
		if !isID(field["id"]) || field["content"].Type != gjson.String {
			return fmt.Errorf("added token %d needs an id and content", i+1)
		}
		set := &t.raw
		content := field["content"].Str
		if field["normalized"].Bool() {
			set = &t.normalised
			content = t.normalise(content)
		}
		set.add(content, &addedToken{
			id:         int(field["id"].Num),
			lstrip:     field["lstrip"].Bool(),
			rstrip:     field["rstrip"].Bool(),
			singleWord: field["single_word"].Bool(),
		})
	}
	return nil
}

func (a *addedTokens) add(content string, token *addedToken) {
	if content == "" {
		return
	}
	if a.starts[content[0]] == nil {
		a.starts[content[0]] = &trieNode{}
	}
	node := a.starts[content[0]]
	for _, c := range []byte(content[1:]) {
		if node.next == nil {
			node.next = map[byte]*trieNode{}
		}
		if node.next[c] == nil {
			node.next[c] = &trieNode{}
		}
		node = node.next[c]
	}
	node.token = token
}

// longest returns the longest token that text starts with, if any.
func (a *addedTokens) longest(text string) (token *addedToken, length int) {
	node := a.starts[text[0]]
	for n := 1; node != nil; n++ {
		if node.token != nil {
			token, length = node.token, n
		}
		if n == len(text) {
			break
		}
		node = node.next[text[n]]
	}
	return token, length
}

// split hands each added token in text to found, and what lies between to rest.
func (a *addedTokens) split(text string, first bool, found func(id int), rest sink) {
	done := 0 // the text before this has been handed on
	for at := 0; at < len(text); {
		token, length := a.longest(text[at:])
		start := at
		at += max(length, 1)
		if token == nil || token.singleWord && touchesWord(text[:start], text[at:]) {
			continue
		}
		between := text[min(done, start):start]
		if token.lstrip {
			between = strings.TrimRightFunc(between, unicode.IsSpace)
		}
		if between != "" {
			rest(between, first && done == 0)
		}
		found(token.id)
		done = at
		if token.rstrip {
			done = len(text) - len(strings.TrimLeftFunc(text[at:], unicode.IsSpace))
		}
	}
	if done < len(text) {
		rest(text[done:], first && done == 0)
	}
}

func touchesWord(before, after string) bool {
	left, _ := utf8.DecodeLastRuneInString(before)
	right, _ := utf8.DecodeRuneInString(after)
	return isWord(left) || isWord(right)
}

// isWord is Unicode's \w.
func isWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc,
		unicode.Other_Alphabetic, unicode.Join_Control)
}
