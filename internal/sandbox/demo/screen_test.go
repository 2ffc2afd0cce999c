package demo

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
	"github.com/dovetail/dovetail/internal/sandbox/trial"
)

var oneNode = &trial.View{Running: 3, CostPerHour: 0.0864, Machines: []trial.Machine{{
	Instance: awssim.Instance{PrivateDNSName: "ip-10-0-0-1.ec2.internal", Type: "m6a.large", Zone: "us-east-1a", State: awssim.Running, PricePerHour: 0.0864},
	Stage:    trial.Ready, Pods: 3, CPU: 0.9, Memory: 0.45,
}}}

func TestAPipeGetsALineForEachChange(t *testing.T) {
	var out strings.Builder
	screen := newScreen(&out)
	screen.show(&trial.View{Waiting: 3}, 0, false)
	screen.show(&trial.View{Waiting: 3}, time.Second, false)
	screen.show(oneNode, 9*time.Second, true)
	want := `   0s  $0.0000/h  pods: 0 running, 3 waiting  nodes: 0 ready
   9s  $0.0864/h  pods: 3 running  nodes: 1 ready

NODE         TYPE       ZONE        STATE     PODS  CPU   MEM   USD/H
ip-10-0-0-1  m6a.large  us-east-1a  ready        3   90%   45%  0.0864
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Errorf("output (-want +got):\n%s", diff)
	}
}

func TestATerminalIsRedrawnWithinItsSize(t *testing.T) {
	var out strings.Builder
	screen := &screen{out: &out, size: func() (int, int) { return 12, 4 }}
	screen.show(oneNode, 0, false)
	screen.show(oneNode, 0, false)
	screen.show(&trial.View{}, time.Second, true)
	want := "ip-10-0-0-1\x1b[K\n\x1b[K\n   0s  $0.0\x1b[K\n\x1b[J" + "\r\x1b[3A   1s  $0.0\x1b[K\n\x1b[J"
	if out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
