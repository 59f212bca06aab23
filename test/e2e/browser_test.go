package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browser is Chromium in a daemon's network namespace, where it can reach nothing else.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// newBrowser fails the test if a page throws, or breaks its security policy.
func newBrowser(d *daemon) *browser {
	t := d.t
	t.Helper()
	beside := chromedp.ModifyCmdFunc(func(c *exec.Cmd) {
		c.Args = slices.Insert(c.Args, 1, fmt.Sprintf("--net=/proc/%d/ns/net", d.Process.Pid), "chromium")
		c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	})
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(),
		append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("nsenter"), beside, chromedp.NoSandbox, chromedp.StartTimeout(patience))...)
	t.Cleanup(stopAllocator)
	ctx, stop := chromedp.NewContext(ctx)
	must(t, chromedp.Do(ctx))
	complaints := make(chan []string, 1)
	console := chromedp.Console(ctx)
	go func() {
		var all []string
		for message, err := range console {
			if text := fmt.Sprint(message); err == nil && !strings.Contains(text, "Failed to load resource") { // as for a command that is refused
				all = append(all, text)
			}
		}
		complaints <- all
	}()
	b := &browser{t, ctx}
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(b.patiently(), chromedp.Evaluate[string]("document.body.innerText"))
			t.Log(text)
		}
		stop()
		if all := <-complaints; len(all) > 0 {
			t.Errorf("the console has:\n%s", strings.Join(all, "\n"))
		}
	})
	b.do(chromedp.EmulateViewport(1500, 940))
	return b
}

func (b *browser) patiently() context.Context {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	b.t.Cleanup(cancel)
	return ctx
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.patiently(), steps...))
}

func evaluate[T any](b *browser, expression string) (T, error) {
	return chromedp.Run(b.patiently(), chromedp.Evaluate[T](expression))
}

// await waits until an expression is true.
func (b *browser) await(expression string) {
	b.t.Helper()
	eventually(b.t, func() error {
		if holds, err := evaluate[bool](b, "Boolean("+expression+")"); !holds {
			return errors.Join(err, errors.New("never true: "+expression))
		}
		return nil
	})
}

func first(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

// awaitText waits until an element is there, with a text in it.
func (b *browser) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s?.textContent.includes(%q)", first(selector), text))
}

// middle returns where an element is, once the picture has stopped moving.
func (b *browser) middle(selector string) (x, y float64) {
	b.t.Helper()
	b.await(first(selector) + " && !document.getAnimations().some((a) => a instanceof CSSTransition)")
	at, err := evaluate[[2]float64](b, "((e) => { e.scrollIntoView({block: 'nearest'}); const r = e.getBoundingClientRect(); return [r.x + r.width/2, r.y + r.height/2] })("+first(selector)+")")
	must(b.t, err)
	return at[0], at[1]
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.middle(selector)))
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// enter replaces the text of a field, and submits its form.
func (b *browser) enter(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("((e) => e && (e.focus(), e.value = %q, true))(%s)", text, first(selector)))
	b.press("\r")
}

// photograph saves the page in both themes, if WEFT_SCREENSHOTS names a directory.
func (b *browser) photograph(name string, after time.Duration) {
	b.t.Helper()
	dir := os.Getenv("WEFT_SCREENSHOTS")
	if dir == "" {
		return
	}
	time.Sleep(after)
	for _, theme := range []string{"dark", "light"} {
		b.await(fmt.Sprintf("document.documentElement.dataset.theme = %q", theme))
		b.middle("#picture")
		picture, err := chromedp.Run(b.patiently(), chromedp.CaptureScreenshot())
		must(b.t, err, os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), picture, 0o644))
	}
}
