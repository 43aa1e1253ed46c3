package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/inferbench/inferbench/internal/compat/fmbench"
	"github.com/inferbench/inferbench/internal/compat/pyconfig"
	"github.com/inferbench/inferbench/internal/fleet/ec2"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/textfile"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A config is the orchestrator's three files, read together.
type config struct {
	settings
	*fmbench.Suite

	main, infra, mapping pyconfig.Value
	name                 string
	region               string // of an instance that names none
	instances            []*instance
	texts                map[string]string // of FMBench configs, by their names
}

var variable = regexp.MustCompile(`\{\{\s*(.*?)\s*\}\}`)

// open reads a file whose Jinja variables have these values. Only a run needs it to be there.
func (c *config) open(path string, values map[string]string, needed bool) (pyconfig.Value, error) {
	text, err := textfile.Read(path, yamlfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) && !needed {
		return pyconfig.Empty(path), c.Missing(err)
	} else if err != nil {
		return pyconfig.Value{}, err
	}
	filled := variable.ReplaceAllStringFunc(string(text), func(match string) string {
		name := variable.FindStringSubmatch(match)[1]
		if value, known := values[name]; known {
			return value
		}
		return pyconfig.Unfilled(match)
	})
	return pyconfig.Parse(path, filled, "There are {{region}}, which needs AWS_REGION or aws.region, {{gpu}}, {{cpu}}, {{neuron}}, {{config_file}} and {{write_bucket}}")
}

func (c *config) load(ctx context.Context) (err error) {
	home := cmp.Or(c.home, ec2.HomeRegion(ctx, false))
	values := map[string]string{
		"gpu": "{gpu}", "cpu": "{cpu}", "neuron": "{neuron}", "region": home,
		"config_file": cmp.Or(c.configFile, "None"), "write_bucket": cmp.Or(c.writeBucket, "None"),
	}
	read := func() (err error) {
		if c.main, err = c.open(c.mainFile, values, true); err == nil {
			c.infra, err = c.open(c.infraFile, values, false)
		}
		return err
	}
	if err := read(); err != nil {
		return err
	}
	if home == "" {
		if home = c.setting("aws", "region").Text(); home == "" && c.ToRun {
			home = ec2.HomeRegion(ctx, true)
		} else if home == "" {
			home = fmbench.DefaultRegion
		}
		if values["region"] = home; home == "" {
			delete(values, "region")
		}
		if err := read(); err != nil {
			return err
		}
	}
	if c.mapping, err = c.open(c.mappingFile, nil, false); err != nil {
		return err
	}
	name := c.setting("general", "name")
	if c.name, c.region = name.Need(), cmp.Or(c.setting("aws", "region").Text(), home); !filepath.IsLocal(c.name) {
		name.Fail("%q is not a name for a folder in results", c.name)
	}
	for i, v := range c.main.Get("instances").Items() {
		if v.Get("deploy").Bool(true) {
			c.instances = append(c.instances, c.readInstance(v, i+1))
		}
	}
	if c.instances == nil {
		c.main.Get("instances").Fail("none is to be deployed")
	}
	return c.err()
}

func (c *config) err() error { return cmp.Or(c.main.Err(), c.infra.Err(), c.mapping.Err()) }

// setting returns a key that either file may have. The main one is the more particular, so it wins.
func (c *config) setting(path ...string) pyconfig.Value {
	own, shared := c.main.Get(path...), c.infra.Get(path...)
	if !own.Null() && !shared.Null() && plan.Format(own.JSON()) != plan.Format(shared.JSON()) {
		c.Warn("%s is used, and not that of %s", own.Where(), c.infraFile)
	}
	return own.Or(shared)
}

// step returns a switch of run_steps. Each is on unless it says otherwise, so that no machine is kept by omission.
func (c *config) step(name string) bool { return c.setting("run_steps", name).Bool(true) }

// token returns the user's Hugging Face token, and makes it the one that the run uses.
func (c *config) token() (string, error) {
	path := c.setting("aws", "hf_token_fpath")
	if path.Null() {
		return "", nil
	}
	token, err := fmbench.UseToken(path.Text())
	if err != nil {
		return "", path.Errorf("%w", err)
	}
	return token, nil
}

// fetch returns an FMBench config's text. Instances that name the same one get the same text.
func (c *config) fetch(ctx context.Context, name pyconfig.Value) (text string, err error) {
	if text, known := c.texts[name.Text()]; known {
		return text, nil
	} else if c.texts == nil {
		c.texts = map[string]string{}
	}
	if text, err = fmbench.Fetch(ctx, name.Text()); err != nil {
		return "", name.Errorf("%w", err)
	}
	c.texts[name.Text()] = text
	return text, nil
}

// list returns a plan of one cell for each instance and FMBench config. It opens neither those nor the scripts.
func (c *config) list() (*plan.Plan, error) {
	if !c.step("deploy_ec2_instance") {
		c.Warn("deploy_ec2_instance is no, so none of this would run")
	}
	var documents []plan.Values
	for _, in := range c.instances {
		for _, name := range in.configs {
			v := in.keys()
			v["title"], v["plan_name"] = in.name+" "+fmbench.Public(name.Text()), c.name
			v["unsupported"] = fmt.Sprintf("it stands for a whole FMBench config: run %s itself", c.mainFile)
			documents = append(documents, v)
		}
	}
	return fmbench.Titled(c.mainFile, documents)
}

// baseName returns the name that a config has on an instance.
func baseName(name string) string {
	name = strings.TrimPrefix(fmbench.Public(name), fmbench.Prefix)
	return name[strings.LastIndexAny(name, `/\`)+1:]
}
