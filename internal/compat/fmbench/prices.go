package fmbench

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/compat/pyconfig"
	"github.com/inferbench/inferbench/internal/cost"
)

// price returns the first price that it finds for an instance type: in the config itself, then in priceSources.
// The price is zero if there is none.
func (s *Suite) price(ctx context.Context, b *Benchmark, at Place, instanceType string) (cost.Price, error) {
	pricing := b.root.Get("pricing")
	fileName := "pricing.yml"
	if pricing.IsMap() {
		list, err := cost.ParseList(b.path, pricing.Node)
		price := list.Find(instanceType)
		if err != nil || price != (cost.Price{}) {
			return price, err
		}
	} else if pricing.Text() != "" {
		fileName = pricing.Text()
	}
	for _, source := range s.priceSources(b, at, fileName) {
		if Remote(source) && !s.ToRun {
			continue
		}
		list, err := s.priceList(ctx, source)
		price := list.Find(instanceType)
		if err != nil || price != (cost.Price{}) {
			return price, err
		}
	}
	if s.ToRun {
		s.Warn("%s has no price, so its costs are unknown: add it to a pricing file, and name that with --pricing",
			cmp.Or(instanceType, "an experiment with no instance_type"))
	}
	return cost.Price{}, nil
}

// priceSources returns the pricing files to try, in order. That of --pricing is the first.
func (s *Suite) priceSources(b *Benchmark, at Place, name string) []string {
	if s.Pricing == "" {
		return b.configSources(at, name)
	}
	return append([]string{s.Pricing}, b.configSources(at, name)...)
}

// configSources returns where a file that the config names may be: among the user's, and last among FMBench's own.
func (b *Benchmark) configSources(at Place, name string) []string {
	var sources []string
	configsDir := cmp.Or(b.root.Get("s3_read_data", "configs_prefix").Text(), "configs")
	if inReadDir, found := at.Find(path.Join(configsDir, name)); found {
		sources = append(sources, inReadDir)
	}
	if filepath.IsAbs(name) {
		return append(sources, name)
	}
	besideConfig := filepath.Join(filepath.Dir(b.path), name)
	return append(sources, besideConfig, filepath.Join("analytics", name), Prefix+name)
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
	s.priceLists[source] = list
	return list, err
}
