package awsauth

import (
	"cmp"
	"context"
	"encoding/hex"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/inferbench/inferbench/internal/secret"
)

const (
	// Credentials are renewed in the background from this long before they expire, so that no request waits.
	renewAhead = 5 * time.Minute
	// renewPause lies between two such tries. A source may give the same credentials until they expire.
	renewPause = 20 * time.Second
)

// TokenHeader carries the session token of temporary credentials, which is secret.
const TokenHeader = "X-Amz-Security-Token"

// A Signer signs requests for one service in one region. It is safe for concurrent use.
type Signer struct {
	settings Settings
	service  string
	v4       *v4.Signer

	mu      sync.Mutex
	current aws.Credentials
	tried   time.Time // when a renewal last began
	secrets []string  // of all the credentials so far
}

// NewSigner fails unless the settings lead to credentials.
func NewSigner(ctx context.Context, settings Settings, service string) (*Signer, error) {
	s := &Signer{settings: settings, service: service, v4: v4.NewSigner()}
	if _, err := s.retrieve(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// Sign returns the headers that sign a request at a time. It changes nothing in the request, and does not read its
// body: bodyHash is the SHA-256 of that.
func (s *Signer) Sign(ctx context.Context, request *http.Request, bodyHash []byte, at time.Time) (http.Header, error) {
	credentials, err := s.credentials(ctx)
	if err != nil {
		return nil, err
	}
	signed := request.Clone(ctx)
	signed.Host = request.Header.Get("Host")
	signed.Header.Del("Host")
	err = s.v4.SignHTTP(ctx, credentials, signed, hex.EncodeToString(bodyHash), s.service, s.settings.Region, at)
	if err != nil {
		return nil, err
	}
	// The signer takes a default port off the host.
	header := http.Header{"Host": {cmp.Or(signed.Host, signed.URL.Host)}}
	for _, name := range []string{"Authorization", "X-Amz-Date", TokenHeader} {
		if value := signed.Header.Get(name); value != "" {
			header.Set(name, value)
		}
	}
	return header, nil
}

// Scrub takes the credentials out of a message. AWS quotes the session token when it refuses a signature.
func (s *Signer) Scrub(message string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return secret.New(s.secrets...).Scrub(message)
}

// credentials waits only if those in hand have expired.
func (s *Signer) credentials(ctx context.Context) (aws.Credentials, error) {
	s.mu.Lock()
	current := s.current
	expiring := current.CanExpire && time.Until(current.Expires) < renewAhead
	renew := expiring && time.Since(s.tried) > renewPause
	if renew {
		s.tried = time.Now()
	}
	s.mu.Unlock()

	if current.Expired() {
		return s.retrieve(ctx)
	}
	if renew {
		go s.renew(context.WithoutCancel(ctx))
	}
	return current, nil
}

func (s *Signer) renew(ctx context.Context) {
	if cache, ok := s.settings.Credentials.(*aws.CredentialsCache); ok {
		cache.Invalidate()
	}
	_, _ = s.retrieve(ctx) // A failure shows when the credentials in hand expire.
}

func (s *Signer) retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := s.settings.Retrieve(ctx)
	if err != nil {
		return credentials, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = credentials
	for _, value := range []string{credentials.AccessKeyID, credentials.SecretAccessKey, credentials.SessionToken} {
		if !slices.Contains(s.secrets, value) {
			s.secrets = append(s.secrets, value)
		}
	}
	return credentials, nil
}
