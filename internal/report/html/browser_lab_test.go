//go:build lab

package html

import (
	"context"
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save pictures of the reports in this `folder`")

// A browser is a tab of Chromium that can reach no host.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// newBrowser fails the test at its end if a page wrote to the console, threw, broke its policy
// or asked for anything but itself.
func newBrowser(t *testing.T) browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: run lab/install.sh", err)
	}
	// chromedp adds --no-sandbox for root alone.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("hide-scrollbars", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	failOnFaults(ctx, t)
	return browser{t, ctx}
}

func failOnFaults(ctx context.Context, t *testing.T) {
	var mu sync.Mutex
	var faults []any
	err := chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventConsoleAPICalled, *runtime.EventExceptionThrown, *log.EventEntryAdded:
			faults = append(faults, e)
		case *network.EventRequestWillBeSent:
			if e.Type != network.ResourceTypeDocument && !strings.HasPrefix(e.Request.URL, "data:") {
				faults = append(faults, e.Request.URL)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Errorf("in the browser: %.1500s", encode(t, fault))
		}
	})
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func ask[T any](b browser, expression string) T {
	b.t.Helper()
	v, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return v
}

// await returns once the expression holds.
func (b browser) await(expression string) {
	b.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !ask[bool](b, "Boolean("+expression+")") {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s", expression)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// A screen is what a page is seen on.
type screen struct {
	name, scheme  string
	width, height int64
}

var (
	desktop = screen{"desktop", "light", 1280, 936}
	phone   = screen{"phone", "dark", 375, 800}
)

func (b browser) open(s screen, address string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.EmulateViewport(s.width, s.height))
	b.emulate("", s.scheme)
	b.do(chromedp.Navigate("file://" + filepath.ToSlash(address)))
}

func (b browser) emulate(medium, scheme string) {
	b.t.Helper()
	feature := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: scheme}
	media := emulation.SetEmulatedMediaParams{Media: medium, Features: []*emulation.MediaFeature{feature}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.t.Fatal(err)
	}
}

// keep keeps a file that the page made, if pictures were asked for.
func (b browser) keep(name string, file []byte) {
	if *screenshots != "" {
		put(b.t, filepath.Join(*screenshots, name), file)
	}
}

// save keeps a picture, if pictures were asked for.
func (b browser) save(name string, take chromedp.Action[[]byte]) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, take)
	if err != nil {
		b.t.Fatal(err)
	}
	b.keep(name+".png", picture)
}
