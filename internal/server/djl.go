package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// djl is DJL Serving, as its image's own entrypoint starts it.
var djl = preset{health: "/ping", ready: awaitDJLModel}

func (s Spec) isDJL() bool {
	ownEntrypoint := s.Image != "" && s.Engine == "" && s.Command == ""
	return ownEntrypoint && (s.API == "djl" || strings.Contains(s.Image, "djl-"))
}

// configureDJL names the model. DJL looks only in its model folder and at HF_MODEL_ID: OPTION_MODEL_ID is a setting of
// a model that it has found.
func (l *launch) configureDJL() {
	mountsModel := slices.ContainsFunc(l.DockerArgs, func(arg string) bool { return strings.Contains(arg, "/opt/ml/") })
	var named string
	if l.given("OPTION_MODEL_ID") {
		named, _ = l.lookupEnv("OPTION_MODEL_ID")
	}
	if model := cmp.Or(named, l.model); model != "" && !mountsModel {
		l.setDefault("HF_MODEL_ID", model)
	}
	l.setDefault("HF_HOME", hubHome) // The image's own is in /tmp, so each copy would download the model again.
}

// awaitDJLModel waits out what /ping calls a success: 207 while a model loads, and 200 with no model at all.
func awaitDJLModel(ctx context.Context, _ *launch, c client) error {
	for {
		models, err := c.djlModels(ctx)
		switch {
		case err != nil:
			return err
		case models.IsObject() && len(models.Map()) == 0:
			return errors.New("DJL has loaded no model: give model, or mount one at /opt/ml/model")
		case !models.Get(`@values.#(status=="PENDING")`).Exists():
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.New("DJL is still loading the model")
		case <-time.After(checkPause):
		}
	}
}

// djlModels returns the state of each model, by its name.
func (c client) djlModels(ctx context.Context) (gjson.Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+"/ping", nil)
	if err != nil {
		return gjson.Result{}, err
	}
	response, err := direct.RoundTrip(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	if response.StatusCode >= http.StatusInternalServerError {
		err = errors.New("DJL could not load the model")
	}
	return gjson.ParseBytes(body), err
}
