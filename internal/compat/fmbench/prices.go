package fmbench

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/compat/pyconfig"
	"github.com/inferbench/inferbench/internal/cost"
)

// fallbackFile has the EC2 types, for which FMBench first asks AWS.
const fallbackFile = "pricing_fallback.yml"

// price returns the price of an instance type or a model, which is zero if there is none. The user's own comes first,
// then AWS's, and last those of the lists that FMBench and the orchestrator ship, which grow stale.
func (s *Suite) price(ctx context.Context, b *Benchmark, at Place, name string) (cost.Price, error) {
	price, err := s.ownPrice(ctx, b, at, name)
	if err != nil || price != (cost.Price{}) {
		return price, err
	}
	region, _ := at.Host["ec2.region"].(string)
	price = s.AskAWS(ctx, name, cmp.Or(region, b.region()))
	if price != (cost.Price{}) {
		if at.Host["ec2.spot"] == true || at.Host["ec2.instance_id"] != nil {
			return cost.Price{}, nil // The run asks what this very machine costs.
		}
		return price, nil
	}
	stock := slices.Concat(stockSources(b.pricingFile()), b.ownSources(at, fallbackFile), stockSources(fallbackFile))
	price, err = s.firstPrice(ctx, stock, name)
	if err == nil && price == (cost.Price{}) && s.ToRun {
		s.Warn("%s has no price, so its costs are unknown: add it to a pricing file, and name that with --pricing",
			cmp.Or(name, "an experiment with no instance_type"))
	}
	return price, err
}

func (b *Benchmark) pricingFile() string {
	if pricing := b.root.Get("pricing"); !pricing.IsMap() && pricing.Text() != "" {
		return pricing.Text()
	}
	return "pricing.yml"
}

// ownPrice looks in the file of --pricing, in the config itself, and in the user's copy of the file that it names.
func (s *Suite) ownPrice(ctx context.Context, b *Benchmark, at Place, name string) (cost.Price, error) {
	if s.Pricing != "" {
		price, err := s.firstPrice(ctx, []string{s.Pricing}, name)
		if err != nil || price != (cost.Price{}) {
			return price, err
		}
	}
	if pricing := b.root.Get("pricing"); pricing.IsMap() {
		list, err := cost.ParseList(b.path, pricing.Node)
		price := list.From(b.path).Find(name)
		if err != nil || price != (cost.Price{}) {
			return price, err
		}
	}
	return s.firstPrice(ctx, b.ownSources(at, b.pricingFile()), name)
}

func (s *Suite) firstPrice(ctx context.Context, sources []string, name string) (cost.Price, error) {
	for _, source := range sources {
		if Remote(source) && !s.ToRun {
			continue
		}
		list, err := s.priceList(ctx, source)
		price := list.Find(name)
		if err != nil || price != (cost.Price{}) {
			return price, err
		}
	}
	return cost.Price{}, nil
}

var ec2Type = regexp.MustCompile(`^[a-z][a-z0-9-]*\d[a-z0-9-]*\.(\d*x?large|metal.*|medium|small|micro|nano)$`)

// AskAWS returns the on-demand price of an EC2 type, or zero. It warns if AWS was asked in vain.
func (s *Suite) AskAWS(ctx context.Context, instanceType, region string) cost.Price {
	if !s.ToRun || region == "" || !ec2Type.MatchString(instanceType) {
		return cost.Price{}
	}
	key := instanceType + " in " + region
	if price, known := s.asked[key]; known {
		return price
	}
	price, err := cost.OnDemand(ctx, instanceType, region)
	if err != nil && !errors.Is(err, awsauth.ErrNoCredentials) {
		s.Warn("AWS gave no price of %s, so one from a list may be out of date: %v", key, err)
	}
	if s.asked == nil {
		s.asked = map[string]cost.Price{}
	}
	s.asked[key] = price
	return price
}

// ownSources returns where the user may have a file that the config names.
func (b *Benchmark) ownSources(at Place, name string) []string {
	var sources []string
	configsDir := cmp.Or(b.root.Get("s3_read_data", "configs_prefix").Text(), "configs")
	if inReadDir, found := at.Find(path.Join(configsDir, name)); found {
		sources = append(sources, inReadDir)
	}
	if filepath.IsAbs(name) {
		return append(sources, name)
	}
	return append(sources, filepath.Join(filepath.Dir(b.path), name))
}

// stockSources returns where the orchestrator and FMBench have a file.
func stockSources(name string) []string {
	if filepath.IsAbs(name) {
		return nil
	}
	return []string{filepath.Join("analytics", name), Prefix + name}
}

// priceList reads a pricing file, once. One that is missing or cannot be downloaded counts as empty,
// unless the user named it with --pricing.
func (s *Suite) priceList(ctx context.Context, source string) (cost.List, error) {
	if list, ok := s.priceLists[source]; ok {
		return list, nil
	}
	if s.priceLists == nil {
		s.priceLists = map[string]cost.List{}
	}
	text, err := Fetch(ctx, source)
	if err != nil {
		unavailable := Remote(source) || errors.Is(err, fs.ErrNotExist)
		if source == s.Pricing || !unavailable {
			return nil, err
		}
		s.priceLists[source] = nil
		return nil, ctx.Err()
	}
	root, err := pyconfig.Parse(source, text, "")
	if err != nil {
		return nil, err
	}
	list, err := cost.ParseList(source, root.Get("pricing").Or(root).Node)
	s.priceLists[source] = list.From(Public(source))
	return list, err
}
