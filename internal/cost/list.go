package cost

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A List is a pricing file: hourly prices by a host's name or instance type, and token prices by model.
type List map[string]Price

// Find returns the price of the first name that has one, in any letter case.
func (l List) Find(names ...string) Price {
	for _, name := range names {
		if p := l[strings.ToLower(name)]; p != (Price{}) {
			return p
		}
	}
	return Price{}
}

// ReadList reads a mapping of names to hourly prices, or FMBench's pricing.yml.
func ReadList(path string) (List, error) {
	documents, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 || documents[0].Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s: a pricing file maps names to dollars an hour, as in 'g5.xlarge: 1.006'", path)
	}
	list, err := ParseList(path, cmp.Or(yamlfile.Get(documents[0], "pricing"), documents[0]))
	return list.From(path), err
}

// From gives each price its source. That of a file is dated by its last change, and any other by the present.
func (l List) From(source string) List {
	at := time.Now()
	if info, err := os.Stat(source); err == nil {
		at = info.ModTime()
	}
	for name, price := range l {
		l[name] = price.From(source, at)
	}
	return l
}

// ParseList is ReadList for the mapping of a file that is already in hand.
func ParseList(path string, root *yaml.Node) (List, error) {
	byToken := yamlfile.Get(root, "token_based")
	byHour := yamlfile.Get(root, "instance_based")
	if byToken == nil && byHour == nil {
		byHour = root
	}
	list := List{}
	for name, n := range yamlfile.Pairs(byToken) {
		price, err := tokenPrice(path, name, n)
		if err != nil {
			return nil, err
		}
		list[strings.ToLower(name.Value)] = price
	}
	for name, n := range yamlfile.Pairs(byHour) {
		perHour, err := dollars(path, name, n)
		if err != nil {
			return nil, err
		}
		list[strings.ToLower(name.Value)] = Price{PerHour: perHour}
	}
	return list, nil
}

// tokenPrice reads one of FMBench's prices, which are for a thousand tokens.
func tokenPrice(path string, name, n *yaml.Node) (Price, error) {
	inputNode := yamlfile.Get(n, "input-per-1k-tokens")
	outputNode := yamlfile.Get(n, "output-per-1k-tokens")
	if inputNode == nil && outputNode == nil {
		return Price{}, fmt.Errorf("%s:%d: %s needs input-per-1k-tokens and output-per-1k-tokens",
			path, name.Line, name.Value)
	}
	input, err := dollars(path, name, inputNode)
	if err != nil {
		return Price{}, err
	}
	output, err := dollars(path, name, outputNode)
	if err != nil {
		return Price{}, err
	}
	cachedNode := yamlfile.Get(n, "cached-input-per-1k-tokens")
	cached, err := dollars(path, name, cachedNode)
	if err != nil {
		return Price{}, err
	}
	if !yamlfile.IsNull(cachedNode) && (cached == 0 || input == 0) {
		return Price{}, fmt.Errorf("%s:%d: %s: cached-input-per-1k-tokens and input-per-1k-tokens must both be above 0",
			path, cachedNode.Line, name.Value)
	}
	return Price{Input: 1000 * input, CachedInput: 1000 * cached, Output: 1000 * output}, nil
}

// dollars reads an amount such as 1.25 or $1.25. One that is left out is 0.
func dollars(path string, name, n *yaml.Node) (float64, error) {
	if yamlfile.IsNull(n) {
		return 0, nil
	}
	v, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(n.Value), "$"), 64)
	inRange := v >= 0 && v < 1e9 // NaN is not.
	if err != nil || !inRange {
		return 0, fmt.Errorf("%s:%d: %s: %q is not a price in dollars, such as 1.25", path, n.Line, name.Value, n.Value)
	}
	return v, nil
}
