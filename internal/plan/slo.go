package plan

import (
	"fmt"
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
}

// IsZero reports whether there is no SLO.
func (s SLO) IsZero() bool { return len(s.Limits) == 0 && s.ErrorRate == nil }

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
	return fmt.Sprintf("limits such as %s=500ms,%s_p50=50ms,%s=1%%",
		exampleLimit(), metric.TPOT.Name(), metric.ErrorRate)
}

func (s *SLO) parse(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return fmt.Errorf("must map limits to values, such as {%s: 500ms}", exampleLimit())
	}
	*s = SLO{}
	for key, v := range yamlfile.Pairs(n) {
		name := strings.ToLower(key.Value)
		if v.Kind != yaml.ScalarNode {
			return fmt.Errorf("%s takes one value: an SLO is never an axis", name)
		}
		if err := s.set(name, v.Value); err != nil {
			return err
		}
	}
	return nil
}

func (s *SLO) set(name, text string) error {
	if name == metric.ErrorRate {
		return s.setErrorRate(text)
	}
	limit, err := metric.NewLimit(name, 0)
	if err != nil {
		return err
	}
	limit.Max, err = positiveDuration(text)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.Limits = append(s.Limits, limit)
	return nil
}

func (s *SLO) setErrorRate(text string) error {
	digits, isPercent := strings.CutSuffix(text, "%")
	share := number(digits)
	if isPercent {
		share /= 100
	}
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
	}
	if s.ErrorRate != nil {
		m[metric.ErrorRate] = *s.ErrorRate
	}
	return m
}

func (*SLO) kind() string { return "limits" }
func (*SLO) isList() bool { return false }

func (*SLO) schema() schema {
	return schema{
		"type":                 "object",
		"additionalProperties": false,
		"properties":           schema{metric.ErrorRate: schema{"type": []string{"number", "string"}}},
		"patternProperties":    schema{metric.LimitPattern: durationSchema()},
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
	for _, limit := range c.SLO.Limits {
		if limit.Latency.NeedsStream() && !c.Server.Stream {
			return invalid("slo", "%s needs streamed replies; limit %s instead", limit.Name, metric.E2E.Name())
		}
	}
	return nil
}
