package vllmbench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

// profileLimit is long, because the server answers a stop only once it has written its trace.
const profileLimit = 30 * time.Minute

// startProfile starts the server's profiler, if --profile asks for that. What it returns stops it.
func (o *options) startProfile(ctx context.Context, log io.Writer) (stop func(), err error) {
	if !o.isSet("profile") {
		return func() {}, nil
	}
	if err := o.post(ctx, "/start_profile"); err != nil {
		return nil, fmt.Errorf("--profile: %w\nStart the server with its profiler, as by VLLM_TORCH_PROFILER_DIR", err)
	}
	fmt.Fprintln(log, "The server's profiler is on. It slows the server, so the figures are not those of its use.")
	return func() {
		fmt.Fprintln(log, "Stopping the profiler.")
		if err := o.post(context.WithoutCancel(ctx), "/stop_profile"); err != nil {
			fmt.Fprintln(log, "The profiler may still be on:", err)
		}
	}, nil
}

func (o *options) post(ctx context.Context, path string) error {
	ctx, cancel := context.WithTimeout(ctx, profileLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.root()+path, nil)
	if err != nil {
		return err
	}
	if key := os.Getenv("OPENAI_API_KEY"); key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	headers, _ := keyValues("--header", o.headers) // The plan has checked them.
	for _, header := range headers {
		request.Header.Set(header.key, fmt.Sprint(header.value))
	}
	response, err := o.transport().RoundTrip(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %d", path, response.StatusCode)
	}
	return nil
}
