package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"switchboard/internal/e2e/programs"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// tab is a page in a real Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// lighter spares Chromium the processes and services that no test needs, which are nearly half of its work.
var lighter = []chromedp.ExecAllocatorOption{
	chromedp.Flag("disable-features", "Translate,BlinkGenPropertyTrees,InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,"+
		"PreloadTopChromeWebUI,SpareRendererForSitePerProcess,RenderDocument,OptimizationHints,OptimizationGuideModelExecution,MediaRouter,"+
		"AutofillServerCommunication,SegmentationPlatform,PaintHolding"),
	chromedp.Flag("enable-features", "NetworkServiceInProcess2"), chromedp.Flag("in-process-gpu", true),
	chromedp.Flag("disable-software-rasterizer", true), chromedp.Flag("incognito", true),
}

// newTab starts Chromium. The test fails if a page throws, or trips its own content policy.
func newTab(t *testing.T) tab {
	t.Helper()
	path := programs.Chromium.Need(t)
	t.Parallel()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1200, 800), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	options = append(options, lighter...)
	ctx, cancelTimeout := context.WithTimeout(context.Background(), 20*patience)
	ctx, cancelBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, cancelTab := chromedp.NewContext(ctx)

	var mu sync.Mutex
	var complaints []string
	listen := func(event any) {
		mu.Lock()
		defer mu.Unlock()
		if e, ok := event.(*runtime.EventExceptionThrown); ok {
			complaints = append(complaints, JSON(e.ExceptionDetails))
		} else if e, ok := event.(*log.EventEntryAdded); ok && e.Entry.Source == log.EntrySourceSecurity {
			complaints = append(complaints, e.Entry.Text)
		}
	}
	t.Cleanup(func() {
		cancelTab()
		cancelBrowser()
		cancelTimeout()
		mu.Lock()
		defer mu.Unlock()
		Equal(t, "the browser's complaints", complaints, nil)
	})
	b := tab{t, ctx}
	b.run()
	Check(t, chromedp.Listen(ctx, listen))
	return b
}

func (b tab) run(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	Check(b.t, chromedp.Do(b.ctx, actions...))
}

func (b tab) open(target string) {
	b.t.Helper()
	b.run(chromedp.Navigate(target))
}

func (b tab) fill(name, value string) {
	b.t.Helper()
	b.run(chromedp.SendKeys(chromedp.CSS(`[name="`+name+`"]`), value))
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.run(chromedp.Click(chromedp.CSS(selector)))
}

// eval returns a script's value as text, or "" while the page is being replaced.
func (b tab) eval(script string) string {
	value, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	return value
}

// settled is true once a page has loaded and has given any autofocus, whose scrolling would make a click miss.
const settled = `document.readyState === "complete" && (document.activeElement !== document.body || !document.querySelector("[autofocus]"))`

// see waits until the page has settled and shows the text.
func (b tab) see(text string) {
	b.t.Helper()
	var shown string
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page shows:\n%s", shown)
		}
	}()
	Eventually(b.t, fmt.Sprintf("%q on the page", text), func() bool {
		shown = b.eval(settled + ` && document.body.innerText`)
		return strings.Contains(shown, text)
	})
}

func (b tab) signIn(email string) {
	b.t.Helper()
	b.see("sign in")
	b.fill("email", email)
	b.fill("password", Password+"\n")
}

// callback is a client's redirect on an origin of its own.
type callback struct {
	*httptest.Server
	arrivals chan *http.Request
}

func newCallback(t *testing.T, answer http.HandlerFunc) callback {
	c := callback{arrivals: make(chan *http.Request, 10)}
	mux := http.NewServeMux()
	mux.HandleFunc("/callback", func(w http.ResponseWriter, r *http.Request) {
		c.arrivals <- r
		answer(w, r)
	})
	c.Server = httptest.NewServer(mux)
	t.Cleanup(c.Close)
	return c
}

func (c callback) uri() string { return c.URL + "/callback" }

// arrival waits for the browser, which must not bring the console's cookie along.
func (c callback) arrival(t *testing.T) url.Values {
	t.Helper()
	r := Receive(t, "the browser at the callback", c.arrivals)
	Equal(t, "cookies sent to the callback", r.Header.Get("Cookie"), "")
	return r.URL.Query()
}

func page(html string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, "<!doctype html>"+html)
	}
}
