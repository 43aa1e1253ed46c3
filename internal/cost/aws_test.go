package cost_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/hostedtest"
)

func TestOnDemand(t *testing.T) {
	aws := httptest.NewServer(&hostedtest.Service{Prices: map[string]float64{"g5.xlarge": 1.006, "p5.4xlarge": 0}})
	defer aws.Close()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_PROFILE", "")
	for _, variable := range hostedtest.Env(aws.URL) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	price, err := cost.OnDemand(t.Context(), "g5.xlarge", hostedtest.Region)
	if price.PerHour != 1.006 || price.Source != "AWS's price list for us-west-2" || price.Date == "" {
		t.Errorf("got %+v: %v", price, err)
	}
	wantError := func(instanceType, phrase string) {
		t.Helper()
		price, err := cost.OnDemand(t.Context(), instanceType, hostedtest.Region)
		if price != (cost.Price{}) || err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: got %+v: %v", instanceType, price, err)
		}
	}
	wantError("p5.4xlarge", "has 0 prices")
	wantError("unknown", "has 0 prices")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	wantError("g5.xlarge", "InvalidSignatureException")
}
