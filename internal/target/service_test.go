package target

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
)

// The clients have no transport, so nothing can be dialled.
func TestOnlyGoogleItselfNeedsAKey(t *testing.T) {
	const google = "generativelanguage.googleapis.com"
	for _, c := range []struct {
		host, query, header string
		refused             bool
	}{
		{host: google, refused: true},
		{host: google, header: "X-Goog-Api-Key"},
		{host: google, query: "key=k"},
		{host: "aiplatform.googleapis.com", header: "Authorization"},
		{host: "gateway.example"},
	} {
		client := Client{
			service: api.Gemini,
			base:    &url.URL{Host: c.host, RawQuery: c.query},
			header:  http.Header{c.header: {"k"}},
		}
		err := client.findCredentials(t.Context(), plan.Server{})
		if refused := err != nil && strings.Contains(err.Error(), "GEMINI_API_KEY"); refused != c.refused {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestANewInstanceNeedsItsOwnWayToSign(t *testing.T) {
	for _, c := range []struct{ region, profile, key, says string }{
		{"", "role", "", "--region"},
		{"us-west-2", "", "", "ec2.instance_profile"},
		{"us-west-2", "role", "", ""},
		{"us-west-2", "", "a key", ""},
	} {
		var cell plan.Cell
		cell.Server.API = "bedrock"
		cell.Server.Region = c.region
		cell.Host.EC2.InstanceType = "m7i.large"
		cell.Host.EC2.InstanceProfile = c.profile
		err := CheckRemoteSigning(cell, c.key)
		if (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
