package plan

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/metric"
)

// GradedLength is the limit on a graded reply, in tokens, where nothing gives one.
const GradedLength = 1024

// A Judge is a model that says whether a reply agrees with its reference.
type Judge struct {
	URL               string        `key:"url" is:"address" help:"the judge's address"`
	Model             string        `key:"model" help:"its name there (default: the first listed)"`
	API               string        `key:"api" default:"chat" of:"api" help:"its protocol"`
	APIKeyEnv         string        `key:"api_key_env" help:"the environment variable that holds its API key"`
	Headers           Headers       `key:"headers" help:"extra headers; ${VAR} in one comes from the environment"`
	CACert            string        `key:"ca_cert" is:"path" file:"upload" help:"a PEM file of certificates to trust for HTTPS"`
	Insecure          bool          `key:"insecure" help:"do not check its certificate"`
	Path              string        `key:"path" is:"query" help:"post here, below the URL, instead of at the protocol's own path"`
	Region            string        `key:"region" help:"the AWS region of bedrock, sagemaker or aws_sign"`
	AWSSign           string        `key:"aws_sign" of:"bedrock bedrock-mantle sagemaker" help:"sign its requests with the AWS credentials, for this service"`
	SageMakerEndpoint string        `key:"sagemaker_endpoint" help:"its SageMaker endpoint"`
	Component         string        `key:"inference_component" help:"the inference component of that endpoint"`
	ExtraBody         Object        `key:"extra_body" help:"JSON to merge into each request; null removes a field"`
	OutputTokens      int           `key:"output_tokens" default:"256" min:"1" max:"1000000" help:"the limit on its answer"`
	Concurrency       int           `key:"concurrency" default:"4" min:"1" max:"64" help:"how many replies it is asked about at once"`
	Timeout           time.Duration `key:"timeout" default:"2m" help:"how long one of its answers may take"`
	USDInput          float64       `key:"usd_per_million_input" max:"1000000" help:"the price of a million input tokens"`
	USDOutput         float64       `key:"usd_per_million_output" max:"1000000" help:"the price of a million output tokens"`
}

// Cell returns a cell whose server is the judge, and whose paths start from that folder.
func (j Judge) Cell(dir string) (Cell, error) {
	c := Default()
	c.Dir = dir
	s := &c.Server
	s.URL = j.URL
	s.Model = j.Model
	s.API = j.API
	s.APIKeyEnv = j.APIKeyEnv
	s.Headers = j.Headers
	s.CACert = j.CACert
	s.Insecure = j.Insecure
	s.Path = j.Path
	s.Region = j.Region
	s.AWSSign = j.AWSSign
	s.SageMakerEndpoint = j.SageMakerEndpoint
	s.InferenceComponent = j.Component
	s.USDInput = j.USDInput
	s.USDOutput = j.USDOutput
	s.Stream = false
	c.Load.Timeout = j.Timeout
	c.Workload.IgnoreEOS = false
	c.Workload.ExtraBody = j.ExtraBody
	if protocol := api.Lookup(j.API); !protocol.Prompts || !protocol.Generates {
		return c, fmt.Errorf("api: %s does not answer a prompt with text", j.API)
	}
	if problem := c.resolveServer(); problem != nil {
		if problem.key == "url" && j.URL == "" {
			problem.problem = "missing"
		}
		return c, fmt.Errorf("%s: %s", problem.key, problem.problem)
	}
	return c, nil
}

// ParseJudges reads the uses of the flag --judge.
func ParseJudges(uses ...string) ([]Judge, error) {
	var judges []Judge
	list := structList{Lookup("judges").itemKeys, reflect.ValueOf(&judges).Elem()}
	n, err := list.fromFlag(uses)
	if err == nil {
		err = list.parse(n)
	}
	if err == nil {
		err = checkJudges(judges)
	}
	if err != nil {
		return nil, fmt.Errorf("--judge: %w", err)
	}
	return judges, nil
}

func checkJudges(judges []Judge) error {
	for i, j := range judges {
		if _, err := j.Cell(""); err != nil {
			return fmt.Errorf("judge %d: %w", i+1, err)
		}
	}
	return nil
}

// Graded reports whether replies are held against references.
func (w Workload) Graded() bool { return w.AnswerColumn != "" }

// checkQuality checks the judges, and what each class of the cell asks to have checked.
func (c *Cell) checkQuality() *keyError {
	judged := c.Mix == nil && c.Workload.Grade == grade.Judge
	if c.Mix == nil {
		if err := c.checkGrading(c.SLO); err != nil {
			return err
		}
	}
	for _, class := range c.Classes() {
		if err := class.checkGrading(c.SLO.OfClass(class.Class)); err != nil {
			if err.key == "slo" {
				err.problem += "\nA floor for one class is written CLASS/accuracy=70%"
			}
			return invalid(mixKey, "class %s: %s: %s", class.Class, err.key, err.problem)
		}
		judged = judged || class.Workload.Grade == grade.Judge
	}
	if err := checkJudges(c.Judges); err != nil {
		return invalid("judges", "%v", err)
	}
	return c.check(onlyIf(judged, "is for grade: judge", "judges"))
}

func (c *Cell) checkGrading(slo SLO) *keyError {
	w := c.Workload
	protocol := api.Lookup(c.Server.API)
	if err := c.check(
		onlyIf(protocol.Generates || protocol.Transcribes, "needs a protocol whose replies are text",
			"answer_column", "save_replies"),
		onlyIf(w.Dataset != "" || protocol.Transcribes, "needs a dataset", "answer_column"),
		onlyIf(!w.Graded() || protocol.Transcribes,
			"cannot go with answer_column, since sounds are drawn apart from rows", "audio"),
		onlyIf(w.Graded(), "needs answer_column, the dataset's column of right answers", "grade", "question_column"),
		onlyIf(w.Grade != "", "needs grade, which says how a reply is held against the answer", "answer_column"),
		onlyIf(!w.Graded(), "cannot go with answer_column, since it would change what a row asks",
			"prefix_tokens", "images", "turns", "trace"),
		onlyIf(!w.Graded(), "cannot go with answer_column, whose replies end by themselves", "output_column"),
	); err != nil {
		return err
	}
	if w.Grade == grade.Judge && len(c.Judges) == 0 {
		return invalid("grade", `judge needs a judge, such as --judge '{"url":"http://localhost:8001"}'`)
	}
	offer := grade.Offer(api.FieldsOf(w.ExtraBody))
	if err := new(grade.Schemas).CheckOffer(offer); err != nil {
		return invalid("extra_body", "%v", err)
	}
	return checkFloors(slo.Floors, w, offer)
}

// checkFloors refuses a floor on a share that a workload with that extra body cannot have.
func checkFloors(floors []metric.Floor, w Workload, offer grade.Offer) *keyError {
	for _, floor := range floors {
		var needs string
		switch {
		case floor.Score == metric.Accuracy && (!w.Graded() || w.Grade == grade.WER):
			needs = "answer_column, and a grade other than wer"
		case floor.Score == metric.WordErrorRate && w.Grade != grade.WER:
			needs = "answer_column, and grade: wer"
		case floor.Score == metric.ValidToolCalls && w.Dataset == "" && !offer.HasTools():
			needs = "tools, in a dataset's rows or in extra_body"
		case floor.Score == metric.ValidJSON && w.Dataset == "" && !offer.HasFormat():
			needs = "a response_format, in a dataset's rows or in extra_body"
		default:
			continue
		}
		return invalid("slo", "%s needs %s", floor.Score.Name(), needs)
	}
	return nil
}

func (s *SLO) setFloor(score metric.Score, text string) error {
	share := shareOf(text)
	if !within(share, 0, 1) {
		return fmt.Errorf("%s: %q is not a share, such as 0.7 or 70%%", score.Name(), text)
	}
	// A percentage such as 99.9 does not divide evenly by 100.
	s.Floors = withFloors(s.Floors, metric.Floor{Score: score, Share: math.Round(share*1e12) / 1e12})
	return nil
}

// withFloors returns the floors with others, which replace those of the same score.
func withFloors(floors []metric.Floor, over ...metric.Floor) []metric.Floor {
	all := slices.Concat(over, floors)
	slices.SortStableFunc(all, func(a, b metric.Floor) int { return int(a.Score - b.Score) })
	return slices.CompactFunc(all, func(a, b metric.Floor) bool { return a.Score == b.Score })
}
