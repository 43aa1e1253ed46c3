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

	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/compat/fmbench"
	"github.com/inferbench/inferbench/internal/compat/pyconfig"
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
	region               string // for an instance that names none
	instances            []*instance
	texts                map[string]string // the FMBench configs that have been fetched, by name
}

var jinjaVariable = regexp.MustCompile(`\{\{\s*(.*?)\s*\}\}`)

const variablesHint = "There are {{region}}, which needs AWS_REGION or aws.region, " +
	"{{gpu}}, {{cpu}}, {{neuron}}, {{config_file}} and {{write_bucket}}"

// open reads a file, and fills its Jinja variables with the values. A file that is not required
// may be missing if the plan is only listed, and then reads as empty.
func (c *config) open(path string, values map[string]string, required bool) (pyconfig.Value, error) {
	text, err := textfile.Read(path, yamlfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) && !required {
		return pyconfig.Empty(path), c.Missing(err)
	}
	if err != nil {
		return pyconfig.Value{}, err
	}
	filled := jinjaVariable.ReplaceAllStringFunc(string(text), func(match string) string {
		name := jinjaVariable.FindStringSubmatch(match)[1]
		if value, ok := values[name]; ok {
			return value
		}
		return pyconfig.Unfilled(match)
	})
	return pyconfig.Parse(path, filled, variablesHint)
}

// variables returns the values of the Jinja variables. An image kind becomes a YAML mapping
// with that one key, which is how chooseImage tells it from an image's ID.
func (c *config) variables(region string) map[string]string {
	return map[string]string{
		"gpu":          "{gpu}",
		"cpu":          "{cpu}",
		"neuron":       "{neuron}",
		"region":       region,
		"config_file":  cmp.Or(c.configFile, "None"),
		"write_bucket": cmp.Or(c.writeBucket, "None"),
	}
}

func (c *config) openMainAndInfra(values map[string]string) error {
	var err error
	c.main, err = c.open(c.mainFile, values, true)
	if err != nil {
		return err
	}
	c.infra, err = c.open(c.infraFile, values, false)
	return err
}

// openWithRegion reads the main and infra files, and returns the region that filled {{region}} in them.
func (c *config) openWithRegion(ctx context.Context) (string, error) {
	region := cmp.Or(c.homeRegion, awsauth.HomeRegion(ctx, false))
	if err := c.openMainAndInfra(c.variables(region)); err != nil {
		return "", err
	}
	if region != "" {
		return region, nil
	}
	// The files may name the region themselves, so they are read again once it is known.
	region = c.fallbackRegion(ctx)
	values := c.variables(region)
	if region == "" {
		delete(values, "region") // This makes any use of it an error.
	}
	return region, c.openMainAndInfra(values)
}

// fallbackRegion returns the region to use when the AWS settings have none. It returns "" if a run finds none.
func (c *config) fallbackRegion(ctx context.Context) string {
	if region := c.setting("aws", "region").Text(); region != "" {
		return region
	}
	if c.ToRun {
		return awsauth.HomeRegion(ctx, true)
	}
	return fmbench.DefaultRegion
}

// load reads the three files, and the instances that are to be deployed.
func (c *config) load(ctx context.Context) error {
	homeRegion, err := c.openWithRegion(ctx)
	if err != nil {
		return err
	}
	c.mapping, err = c.open(c.mappingFile, nil, false)
	if err != nil {
		return err
	}
	name := c.setting("general", "name")
	c.name = name.Need()
	c.region = cmp.Or(c.setting("aws", "region").Text(), homeRegion)
	if !filepath.IsLocal(c.name) {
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

// err returns the first problem with a value that has been read from any of the files.
func (c *config) err() error { return cmp.Or(c.main.Err(), c.infra.Err(), c.mapping.Err()) }

// setting returns a key that may be in the main file or in the infra file.
// The main file wins, because several configs share one infra file.
func (c *config) setting(path ...string) pyconfig.Value {
	own := c.main.Get(path...)
	shared := c.infra.Get(path...)
	if !own.Null() && !shared.Null() && plan.Format(own.JSON()) != plan.Format(shared.JSON()) {
		c.Warn("%s is used, and not that of %s", own.Where(), c.infraFile)
	}
	return own.Or(shared)
}

// stepEnabled reports whether run_steps has a step switched on. A step that is left out is on,
// so that forgetting delete_ec2_instance does not keep a machine running.
func (c *config) stepEnabled(name string) bool { return c.setting("run_steps", name).Bool(true) }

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
func (c *config) fetch(ctx context.Context, name pyconfig.Value) (string, error) {
	if text, ok := c.texts[name.Text()]; ok {
		return text, nil
	}
	if c.texts == nil {
		c.texts = map[string]string{}
	}
	text, err := fmbench.Fetch(ctx, name.Text())
	if err != nil {
		return "", name.Errorf("%w", err)
	}
	c.texts[name.Text()] = text
	return text, nil
}

// list returns a plan of one cell for each instance and FMBench config. It opens neither those nor the scripts.
func (c *config) list() (*plan.Plan, error) {
	if !c.stepEnabled("deploy_ec2_instance") {
		c.Warn("deploy_ec2_instance is no, so none of this would run")
	}
	var documents []plan.Values
	for _, in := range c.instances {
		for _, name := range in.configs {
			v := in.keys()
			v["title"] = in.name + " " + fmbench.Public(name.Text())
			v["plan_name"] = c.name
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
