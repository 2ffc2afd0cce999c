package page

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/dovetail/dovetail/internal/report"
)

// params are the arguments of a DevTools command.
type params = map[string]any

// browser drives one tab of Chromium by the DevTools protocol, over pipes.
type browser struct {
	commands, answers *os.File
	reader            *bufio.Reader
	session           string
	lastID            int
	loaded            bool
	// problems are the page's exceptions, breaches of its policy, and dialogs.
	problems []string
	requests []string
}

func startBrowser(t testing.TB) *browser {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a browser")
	}
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH; install it, for example with apt-get install chromium, to test the page in a browser")
	}
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(), "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage",
		"--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--hide-scrollbars",
		"--host-resolver-rules=MAP * ~NOTFOUND",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root without it.
	}
	theirCommands, commands, commandsErr := os.Pipe()
	answers, theirAnswers, answersErr := os.Pipe()
	if err := errors.Join(commandsErr, answersErr); err != nil {
		t.Fatal(err)
	}
	process := exec.Command(path, args...)
	process.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	// Wait then also waits for the helper processes, which hold the pipe and still write to the profile.
	process.Stderr, process.WaitDelay = io.Discard, time.Minute
	if err := errors.Join(process.Start(), theirCommands.Close(), theirAnswers.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		commands.Close() // Chromium quits when its pipe ends.
		defer time.AfterFunc(time.Minute, func() { _ = process.Process.Kill() }).Stop()
		_ = process.Wait()
		answers.Close()
	})

	b := &browser{commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	target := call[struct{ TargetID string }](t, b, "Target.createTarget", params{"url": "about:blank"})
	b.session = call[struct{ SessionID string }](t, b, "Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}).SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network", "Performance"} {
		b.do(t, domain+".enable", nil)
	}
	b.do(t, "Emulation.setFocusEmulationEnabled", params{"enabled": true})
	return b
}

type message struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

func (b *browser) receive(t testing.TB) message {
	t.Helper()
	_ = b.answers.SetReadDeadline(time.Now().Add(3 * time.Minute)) // Only so that a hang ends with a message.
	line, err := b.reader.ReadBytes(0)
	if err != nil {
		t.Fatalf("reading from Chromium: %v", err)
	}
	m := decode[message](t, line[:len(line)-1])
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Runtime.exceptionThrown", "Log.entryAdded":
		b.problems = append(b.problems, string(m.Params))
	case "Page.javascriptDialogOpening":
		t.Fatalf("the page opened a dialog: %s", m.Params)
	case "Network.requestWillBeSent":
		if address := decode[struct{ Request struct{ URL string } }](t, m.Params).Request.URL; address != "data:," {
			b.requests = append(b.requests, address)
		}
	}
	return m
}

func decode[T any](t testing.TB, text []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(text, &value); err != nil {
		t.Fatalf("%v in %.200s", err, text)
	}
	return value
}

func call[T any](t testing.TB, b *browser, method string, arguments params) T {
	t.Helper()
	b.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{b.lastID, b.session, method, arguments})
	if err == nil {
		_, err = b.commands.Write(append(command, 0))
	}
	if err != nil {
		t.Fatal(err)
	}
	for {
		if m := b.receive(t); m.ID == b.lastID {
			if m.Error != nil {
				t.Fatalf("%s: %s", method, m.Error)
			}
			return decode[T](t, m.Result)
		}
	}
}

func (b *browser) do(t testing.TB, method string, arguments params) {
	t.Helper()
	call[struct{}](t, b, method, arguments)
}

func eval[T any](t testing.TB, b *browser, expression string) T {
	t.Helper()
	answer := call[struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}](t, b, "Runtime.evaluate", params{"expression": expression, "returnByValue": true, "awaitPromise": true})
	if answer.ExceptionDetails != nil {
		t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

func save(t testing.TB, plan *report.Plan) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plan.html")
	if err := os.WriteFile(path, render(t, plan), 0o600); err != nil {
		t.Fatal(err)
	}
	return (&url.URL{Scheme: "file", Path: path}).String()
}

func (b *browser) open(t testing.TB, address string) {
	t.Helper()
	b.loaded, b.problems, b.requests = false, nil, nil
	b.do(t, "Page.navigate", params{"url": address})
	for !b.loaded {
		b.receive(t)
	}
}

func (b *browser) emulate(t testing.TB, width int, scheme string) {
	t.Helper()
	b.do(t, "Emulation.setDeviceMetricsOverride", params{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.do(t, "Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
}

func (b *browser) press(t testing.TB, key string) {
	t.Helper()
	event := params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": map[string]int{"Tab": 9, "Enter": 13, "ArrowRight": 39}[key]}
	if key == "Enter" {
		event["text"] = "\r"
	}
	b.do(t, "Input.dispatchKeyEvent", event)
	b.do(t, "Input.dispatchKeyEvent", params{"type": "keyUp", "key": key})
}
