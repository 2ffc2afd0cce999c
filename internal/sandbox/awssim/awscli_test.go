package awssim_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

// The command line is a second implementation of the protocols. Unlike the Go
// SDK, it minds the case of XML names.
func TestAWSCommandLineDescribesLaunchesAndTerminates(t *testing.T) {
	program, err := exec.LookPath("aws")
	if err != nil {
		t.Skip("aws is not on PATH")
	}
	w := newWorld(t)
	run := func(arguments ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), program, append(arguments, "--output", "text")...)
		// An empty home keeps the user's configuration out.
		command.Env = append(awssim.Env(w.url, awssim.Admin), "HOME="+t.TempDir(), "PATH="+os.Getenv("PATH"))
		var stderr strings.Builder
		command.Stderr = &stderr
		out, err := command.Output()
		if err != nil {
			t.Fatalf("aws %v: %v\n%s", arguments, err, &stderr)
		}
		return strings.Join(strings.Fields(string(out)), " ")
	}

	want(t, "type", run("ec2", "describe-instance-types", "--instance-types", "inf2.xlarge",
		"--query", "InstanceTypes[].[VCpuInfo.DefaultVCpus, InferenceAcceleratorInfo.Accelerators[0].Name]"), "4 Inferentia2")
	id := run("ec2", "run-instances", "--image-id", w.ami, "--instance-type", "m5.large", "--subnet-id", w.subnets[zoneB],
		"--user-data", "hello", "--tag-specifications", "ResourceType=instance,Tags=[{Key=Name,Value=typed}]", "--query", "Instances[].InstanceId")
	want(t, "user data", string(w.sim.Instances()[0].UserData), "hello")
	want(t, "instance", run("ec2", "describe-instances", "--filters", "Name=tag:Name,Values=typed",
		"--query", "Reservations[].Instances[].[InstanceId, State.Name, Placement.AvailabilityZone, SecurityGroups[0].GroupName]"),
		id+" running "+zoneB+" default")
	want(t, "state", run("ec2", "terminate-instances", "--instance-ids", id, "--query", "TerminatingInstances[].CurrentState.Name"), "shutting-down")
	want(t, "instances", len(w.sim.Instances()), 0)
}
