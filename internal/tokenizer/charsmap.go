package tokenizer

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// maxCluster is the most bytes of a grapheme cluster that the reference looks up as a whole.
const maxCluster = 5

// A charsMap is SentencePiece's compiled normalizer: a double-array trie from characters to their replacements.
type charsMap struct {
	trie         []unit
	replacements string // Each ends in a zero byte.
}

// A unit is a node of the trie, packed as the Darts-clone library does it.
type unit uint32

func (u unit) hasLeaf() bool  { return u&(1<<8) != 0 }
func (u unit) value() uint32  { return uint32(u &^ (1 << 31)) }
func (u unit) label() uint32  { return uint32(u & (1<<31 | 0xFF)) }
func (u unit) offset() uint32 { return uint32(u >> 10 << (u & (1 << 9) >> 6)) }

// parseCharsMap reads the trie's size in bytes, the trie, and then the replacements.
func parseCharsMap(encoded string) (normalizer, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, fmt.Errorf("the Precompiled normalizer: %w", err)
	}
	if len(data) == 0 {
		return chain(nil), nil
	}
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, errors.New("the map of the Precompiled normalizer is cut short")
	}
	size := binary.LittleEndian.Uint32(data)
	m := &charsMap{trie: make([]unit, size/4), replacements: string(data[4+size:])}
	for i := range m.trie {
		m.trie[i] = unit(binary.LittleEndian.Uint32(data[4+4*i:]))
	}
	if !utf8.ValidString(m.replacements) {
		return nil, errors.New("the map of the Precompiled normalizer is not valid UTF-8")
	}
	return m.normalise, nil
}

// normalise follows Hugging Face's library, which is what servers use, where that differs from SentencePiece itself.
func (m *charsMap) normalise(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for s != "" {
		cluster := firstCluster(s)
		s = s[len(cluster):]
		if replacement, ok := m.find(cluster); ok && len(cluster) <= maxCluster {
			out.WriteString(replacement)
			continue
		}
		for i, r := range cluster {
			char := cluster[i : i+utf8.RuneLen(r)]
			if replacement, ok := m.find(char); ok {
				char = replacement
			}
			out.WriteString(char)
		}
	}
	return out.String()
}

func firstCluster(s string) string {
	if len(s) > 1 && s[0] != '\r' && s[0]|s[1] < utf8.RuneSelf { // Only CR and LF join in ASCII.
		return s[:1]
	}
	cluster, _, _, _ := uniseg.FirstGraphemeClusterInString(s, -1)
	return cluster
}

// find returns the replacement of the shortest start of key that has one.
func (m *charsMap) find(key string) (string, bool) {
	at := m.unit(0).offset()
	for i := 0; i < len(key) && key[i] != 0; i++ {
		at ^= uint32(key[i])
		node := m.unit(at)
		if node.label() != uint32(key[i]) {
			break
		}
		at ^= node.offset()
		if node.hasLeaf() {
			return m.replacement(m.unit(at).value())
		}
	}
	return "", false
}

// unit returns one that matches nothing where a damaged map points outside itself.
func (m *charsMap) unit(at uint32) unit {
	if at >= uint32(len(m.trie)) {
		return 0
	}
	return m.trie[at]
}

func (m *charsMap) replacement(at uint32) (string, bool) {
	if at >= uint32(len(m.replacements)) || !utf8.RuneStart(m.replacements[at]) {
		return "", false
	}
	text, _, _ := strings.Cut(m.replacements[at:], "\x00")
	return text, true
}
