package process

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// lingering says when it is up, and leaves a child of its own holding its output open.
const lingering = "sleep 600 & echo up; wait"

func shell(script string, output io.Writer) Spec {
	return Spec{Path: "/bin/sh", Args: []string{"-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}, Output: output}
}

// watchedPipe returns a pipe's write end, a function that waits for the first line, and one that waits until no
// process holds the pipe any more.
func watchedPipe(t *testing.T) (w *os.File, awaitUp, awaitGone func()) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	if err := r.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(r)
	awaitUp = func() {
		_ = w.Close()
		if _, err := lines.ReadString('\n'); err != nil {
			t.Fatalf("the program did not start: %v", err)
		}
	}
	awaitGone = func() {
		if _, err := io.ReadAll(lines); err != nil {
			t.Fatalf("a process survived: %v", err)
		}
	}
	return w, awaitUp, awaitGone
}

func TestNothingSurvivesAKilledParent(t *testing.T) {
	if os.Getenv("PLAY_THE_PARENT") != "" {
		p, err := Start(shell(lingering, os.Stdout))
		if err != nil {
			t.Fatal(err)
		}
		t.Fatalf("the program ended before its parent: %v", p.Wait())
	}

	output, awaitUp, awaitGone := watchedPipe(t)
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "PLAY_THE_PARENT=1")
	parent.Stdout = output
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	awaitUp()
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()
	awaitGone()
}

func TestStop(t *testing.T) {
	for _, tc := range []struct {
		name, script string
		grace        time.Duration
		wantCode     int
	}{
		{"obeyed", "trap 'exit 7' TERM; " + lingering, time.Minute, 7},
		{"not handled", lingering, time.Minute, 143},
		{"ignored", "trap '' TERM; " + lingering, 50 * time.Millisecond, 137},
	} {
		t.Run(tc.name, func(t *testing.T) {
			output, awaitUp, awaitGone := watchedPipe(t)
			p, err := Start(shell(tc.script, output))
			if err != nil {
				t.Fatal(err)
			}
			awaitUp()
			p.Stop(tc.grace)
			if got := p.ExitCode(); got != tc.wantCode {
				t.Errorf("exit code %d, want %d", got, tc.wantCode)
			}
			awaitGone()
		})
	}
}

func TestNoVariableIsInherited(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "the user's")
	var output strings.Builder
	p, err := Start(Spec{Path: "/bin/sh", Args: []string{"-c", `echo "[$AWS_SECRET_ACCESS_KEY]"`}, Output: &output})
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Wait(); err != nil || output.String() != "[]\n" {
		t.Errorf("got %q and %v, want an empty variable", output.String(), err)
	}
}

func TestLogExcerpt(t *testing.T) {
	noise := strings.Repeat("noise\n", 20)
	for _, tc := range []struct{ name, log, want string }{
		{"the end", noise + "the cause\n", "the cause"},
		{"a panic", noise + "panic: the cause\n" + noise, "panic: the cause"},
		{"escape codes", "\x1b[2Jthe cause", "  [2Jthe cause"},
		{"nothing", "", "is empty"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "log")
			if err := os.WriteFile(path, []byte(tc.log), 0o600); err != nil {
				t.Fatal(err)
			}
			if got := LogExcerpt(path); !strings.Contains(got, tc.want) || strings.Count(got, "\n") > excerptLines {
				t.Errorf("got %q, want a few lines with %q", got, tc.want)
			}
		})
	}
}

func TestLockIsExclusiveUntilClosed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := TryLock(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := TryLock(path); !errors.Is(err, ErrLocked) {
		t.Errorf("while held: got %v, want ErrLocked", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	second, err := TryLock(path)
	if err != nil {
		t.Fatalf("once released: %v", err)
	}
	_ = second.Close()
}
