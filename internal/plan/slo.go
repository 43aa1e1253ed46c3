package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// An SLO is a set of limits that a cell meets or misses.
type SLO struct {
	Limits []metric.Limit
	// ErrorRate is the share of requests that may fail. Nil is 1%.
	ErrorRate *float64
	// Floors are in the order of their scores.
	Floors []metric.Floor `json:",omitempty"`
	// Classes holds the limits of single classes of a mix, by class. The limits above are for every class.
	Classes map[string]SLO `json:",omitempty"`
}

// IsZero reports whether there is no SLO.
func (s SLO) IsZero() bool {
	return len(s.Limits) == 0 && s.ErrorRate == nil && s.Floors == nil && s.Classes == nil
}

// OfClass returns all the limits of a class: its own, and those for every class that it does not replace.
func (s SLO) OfClass(name string) SLO { return s.replacedBy(s.Classes[name]) }

func (s SLO) replacedBy(over SLO) SLO {
	kept := slices.DeleteFunc(slices.Clone(s.Limits), func(limit metric.Limit) bool {
		return slices.ContainsFunc(over.Limits, func(l metric.Limit) bool { return l.Name == limit.Name })
	})
	return SLO{
		Limits:    slices.Concat(over.Limits, kept),
		ErrorRate: cmp.Or(over.ErrorRate, s.ErrorRate),
		Floors:    withFloors(s.Floors, over.Floors...),
	}
}

// withClass returns the SLO with further limits for one class. Those that it has already come first.
func (s SLO) withClass(name string, limits SLO) SLO {
	if limits.IsZero() {
		return s
	}
	classes := map[string]SLO{}
	maps.Copy(classes, s.Classes) // Other cells share the map.
	classes[name] = limits.replacedBy(classes[name])
	s.Classes = classes
	return s
}

// CheckClasses refuses limits for a class that is none of those named.
func (s SLO) CheckClasses(names []string) error {
	for _, class := range slices.Sorted(maps.Keys(s.Classes)) {
		if !slices.Contains(names, class) {
			return fmt.Errorf("there is no mix with a class %q", class)
		}
	}
	return nil
}

// MaxErrorRate returns the share of requests that may fail.
func (s SLO) MaxErrorRate() float64 {
	if s.ErrorRate == nil {
		return 0.01
	}
	return *s.ErrorRate
}

// ParseSLO reads the uses of the flag --slo.
func ParseSLO(uses ...string) (SLO, error) {
	var slo SLO
	n, err := slo.fromFlag(uses)
	if err == nil {
		err = slo.parse(n)
	}
	if err != nil {
		return SLO{}, fmt.Errorf("--slo: %w", err)
	}
	return slo, nil
}

// exampleLimit is the name of the limit that messages give as an example.
func exampleLimit() string { return metric.TTFT.Name() + "_p99" }

func (*SLO) help() string {
	return fmt.Sprintf("limits such as %s=500ms,%s_p50=50ms,%s=1%%,%s=70%%",
		exampleLimit(), metric.TPOT.Name(), metric.ErrorRate, metric.Accuracy.Name())
}

func (s *SLO) parse(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return fmt.Errorf("must map limits to values, such as {%s: 500ms}", exampleLimit())
	}
	*s = SLO{}
	for key, v := range yamlfile.Pairs(n) {
		class, name := metric.CutClass(key.Value)
		name = strings.ToLower(name)
		if v.Kind != yaml.ScalarNode {
			return fmt.Errorf("%s takes one value: an SLO is never an axis", name)
		}
		limits := s
		if class != "" {
			limits = &SLO{}
		}
		if err := limits.set(name, v.Value); err != nil {
			return err
		}
		if class != "" {
			*s = s.withClass(class, *limits)
		}
	}
	return nil
}

func (s *SLO) set(name, text string) error {
	if name == metric.ErrorRate {
		return s.setErrorRate(text)
	}
	if score, isScore := metric.FindScore(name); isScore {
		return s.setFloor(score, text)
	}
	limit, err := metric.NewLimit(name, 0)
	if err != nil {
		return err
	}
	if limit.Latency.IsRatio() {
		limit.Max, err = metric.ParseRatio(text)
	} else {
		limit.Max, err = positiveDuration(text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.Limits = append(s.Limits, limit)
	return nil
}

// shareOf reads a share such as 0.01 or 1%.
func shareOf(text string) float64 {
	digits, isPercent := strings.CutSuffix(text, "%")
	if isPercent {
		return number(digits) / 100
	}
	return number(digits)
}

func (s *SLO) setErrorRate(text string) error {
	share := shareOf(text)
	if !within(share, 0, 1) || share == 1 {
		return fmt.Errorf("%s: %q is not a share below 1, such as 0.01 or 1%%", metric.ErrorRate, text)
	}
	s.ErrorRate = &share
	return nil
}

func (s *SLO) plain() any {
	m := map[string]any{}
	for _, limit := range s.Limits {
		m[limit.Name] = ShortDuration(limit.Max)
		if limit.Latency.IsRatio() {
			m[limit.Name] = limit.Ratio()
		}
	}
	if s.ErrorRate != nil {
		m[metric.ErrorRate] = *s.ErrorRate
	}
	for _, floor := range s.Floors {
		m[floor.Score.Name()] = floor.Share
	}
	for class, own := range s.Classes {
		for name, value := range own.plain().(map[string]any) {
			m[metric.InClass(class, name)] = value
		}
	}
	return m
}

func (*SLO) kind() string { return "limits" }
func (*SLO) isList() bool { return false }

func (*SLO) schema() schema {
	share := schema{"type": []string{"number", "string"}}
	shares := schema{metric.ErrorRate: share}
	for _, score := range metric.Scores {
		shares[score.Name()] = share
	}
	return schema{
		"type":                 "object",
		"additionalProperties": false,
		"properties":           shares,
		"patternProperties": schema{
			metric.TimePattern:  durationSchema(),
			metric.RatioPattern: schema{"type": "number"},
			"^[A-Za-z0-9_-]+/.": schema{"type": []string{"number", "string"}}, // a limit of one class
		},
	}
}

func (*SLO) fromFlag(uses []string) (*yaml.Node, error) {
	usage := "a limit is name=value, such as " + exampleLimit() + "=500ms"
	return mappingFromFlag(splitAtCommas(uses), "=", usage)
}

func (s *SLO) toFlags(flag string) []string { return []string{flag, s.String()} }

// String is the SLO as its flag gives it.
func (s SLO) String() string {
	limits := Params(s.plain().(map[string]any))
	return strings.ReplaceAll(limits.Describe(limits.Names()), " ", ",")
}

// checkSLO refuses a limit on a latency that the cell's replies will not have.
func (c *Cell) checkSLO() *keyError {
	limits := c.SLO.Limits
	for _, class := range c.Mix {
		limits = slices.Concat(limits, c.SLO.Classes[class.Name].Limits)
	}
	for _, limit := range limits {
		if err := c.checkSoundLimit(limit); err != nil {
			return err
		}
		if limit.Latency.NeedsStream() && !c.Server.Stream {
			return invalid("slo", "%s needs streamed replies; limit %s instead", limit.Name, metric.E2E.Name())
		}
	}
	return nil
}
