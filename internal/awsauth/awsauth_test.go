package awsauth

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/inferbench/inferbench/internal/clocktest"
)

// Nothing is dialled: the addresses are only worked out.
func TestEndpointsRankAsInAWSsTools(t *testing.T) {
	const profile = "[default]\nservices = s\n[services s]\nbedrock_runtime =\n  endpoint_url = http://profile\n"
	const all, own = "AWS_ENDPOINT_URL=http://all ", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME=http://own "
	for _, c := range []struct{ file, environment, region, service, want string }{
		{"", "", "", "bedrock", ""},
		{"", "", "eu-west-1", "bedrock", "https://bedrock-runtime.eu-west-1.amazonaws.com"},
		{"", own, "cn-north-1", "sagemaker", "https://runtime.sagemaker.cn-north-1.amazonaws.com.cn"},
		{profile, "", "", "bedrock", "http://profile"},
		{profile, all, "", "bedrock", "http://all"},
		{profile, all + own, "", "bedrock", "http://own"},
		{profile, all + own + "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true", "", "bedrock", ""},
	} {
		for _, setting := range os.Environ() {
			if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
				t.Setenv(name, "")
			}
		}
		file := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(file, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		t.Setenv("AWS_CONFIG_FILE", file)
		t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file+".absent")
		for setting := range strings.FieldsSeq(c.environment) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		settings, err := Load(t.Context(), c.region)
		if got := settings.Endpoint(t.Context(), c.service); err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestRegionOf(t *testing.T) {
	for host, want := range map[string]string{
		"bedrock-runtime.us-gov-west-1.amazonaws.com":         "us-gov-west-1",
		"bedrock-mantle.eu-west-1.api.aws":                    "eu-west-1",
		"vpce-1.bedrock-runtime.us-east-1.vpce.amazonaws.com": "us-east-1",
		"gateway.us-east-1.example":                           "",
	} {
		if got := RegionOf(host); got != want {
			t.Errorf("%s is in %q, want %q", host, got, want)
		}
	}
}

// The source takes 10 s, gives credentials for 15 minutes, and fails from its third use on.
func TestCredentialsAreRenewedWithoutAWait(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		var uses atomic.Int32
		source := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			use := int(uses.Add(1))
			time.Sleep(10 * time.Second)
			if use > 2 {
				return aws.Credentials{}, errors.New("signed out")
			}
			return aws.Credentials{
				AccessKeyID: "the-key-id", SecretAccessKey: "the-secret", SessionToken: "session-" + strconv.Itoa(use),
				CanExpire: true, Expires: time.Now().Add(15 * time.Minute),
			}, nil
		})
		settings := Settings{aws.Config{Region: "eu-west-1", Credentials: aws.NewCredentialsCache(source)}}
		signer, err := NewSigner(t.Context(), settings, "bedrock")
		if err != nil {
			t.Fatal(err)
		}
		request := httptest.NewRequest(http.MethodPost, "http://127.0.0.1/", nil)
		var header http.Header
		for range 25 * 60 {
			time.Sleep(time.Second)
			began := time.Now()
			header, err = signer.Sign(t.Context(), request, nil, began)
			if err != nil || time.Since(began) > 0 {
				t.Fatalf("a request waited for %v, and got %v", time.Since(began), err)
			}
		}
		if token := header.Get(TokenHeader); token != "session-2" {
			t.Errorf("the last request had the token %q", token)
		}
		if shown := signer.Scrub("session-1 session-2"); strings.Contains(shown, "session") {
			t.Errorf("a message shows %q", shown)
		}

		time.Sleep(time.Minute)
		if _, err := signer.Sign(t.Context(), request, nil, time.Now()); err == nil {
			t.Error("a request was signed with credentials that had expired")
		}
	})
}
