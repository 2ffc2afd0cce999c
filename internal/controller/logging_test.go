package controller

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func TestALogOutputThatFailsSilencesNoOther(t *testing.T) {
	var good, complaints bytes.Buffer
	reader, broken := io.Pipe()
	reader.Close()
	if _, err := (logWriter{[]io.Writer{broken, &good}, &complaints}).Write([]byte("line\n")); err != nil {
		t.Fatal(err)
	}
	if good.String() != "line\n" || !strings.Contains(complaints.String(), io.ErrClosedPipe.Error()) {
		t.Errorf("the log has %q, and the error output %q", &good, &complaints)
	}
}
