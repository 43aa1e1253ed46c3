package awsauth

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/tidwall/gjson"
)

const (
	callLimit = 20 * time.Second
	// maxTries is how often a call is made that is throttled, or that meets a fault of the service's.
	maxTries  = 4
	maxAnswer = 8 << 20
)

// Call makes one call in AWS's JSON protocol. The target is such as AWSPriceListService.GetProducts.
func (s Settings) Call(ctx context.Context, service, target string, in any) (gjson.Result, error) {
	signer, err := NewSigner(ctx, s, service)
	if err != nil {
		return gjson.Result{}, err
	}
	body, err := json.Marshal(in)
	if err != nil {
		return gjson.Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	_, action, _ := strings.Cut(target, ".")
	for try := 1; ; try++ {
		status, answer, err := signer.post(ctx, target, body)
		if err != nil {
			return gjson.Result{}, fmt.Errorf("%s: %w", action, err)
		}
		if status == http.StatusOK {
			return answer, nil
		}
		kind := cmp.Or(answer.Get("__type").Str, http.StatusText(status))
		passing := status >= http.StatusInternalServerError || strings.Contains(kind, "Throttling")
		if !passing || try == maxTries {
			message := signer.Scrub(cmp.Or(answer.Get("message").Str, answer.Get("Message").Str))
			return gjson.Result{}, fmt.Errorf("%s: %.100s %.300q", action, kind, message)
		}
		select {
		case <-time.After(time.Duration(try) * 200 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func (s *Signer) post(ctx context.Context, target string, body []byte) (int, gjson.Result, error) {
	address := strings.TrimSuffix(s.settings.Endpoint(ctx, s.service), "/") + "/"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, gjson.Result{}, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Target", target)
	hash := sha256.Sum256(body)
	signature, err := s.Sign(ctx, request, hash[:], time.Now())
	if err != nil {
		return 0, gjson.Result{}, err
	}
	maps.Copy(request.Header, signature)
	request.Host = signature.Get("Host")
	// The settings have a client of their own where they name certificates to trust.
	response, err := cmp.Or[aws.HTTPClient](s.settings.HTTPClient, http.DefaultClient).Do(request)
	if err != nil {
		return 0, gjson.Result{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return response.StatusCode, gjson.ParseBytes(answer), err
}

// RegistryPassword returns the password with which the user AWS may pull from a region's ECR for 12 hours.
func RegistryPassword(ctx context.Context, region string) (string, error) {
	settings, err := Load(ctx, region)
	if err != nil {
		return "", err
	}
	answer, err := settings.Call(ctx, "ecr", "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken", struct{}{})
	if err != nil {
		return "", err
	}
	token, err := base64.StdEncoding.DecodeString(answer.Get("authorizationData.0.authorizationToken").Str)
	password, found := strings.CutPrefix(string(token), "AWS:")
	if err != nil || !found {
		return "", errors.New("GetAuthorizationToken: the answer holds no password")
	}
	return password, nil
}
