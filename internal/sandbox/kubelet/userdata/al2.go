package userdata

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/dovetail/dovetail/internal/sandbox/kubelet/shell"
)

const bootstrapScript = "/etc/eks/bootstrap.sh"

// ReadAL2 reads user data in which a script calls Amazon Linux 2's bootstrap.sh.
func ReadAL2(data []byte, hardware Hardware) (*Settings, error) {
	parts, err := splitParts(data, "text/plain")
	if err != nil {
		return nil, err
	}
	commands, scriptErr := scriptCommands(parts)
	call := slices.IndexFunc(commands, func(c shell.Command) bool { return c.Args[0] == bootstrapScript })
	if call < 0 {
		return nil, errors.Join(errors.New("no script calls "+bootstrapScript), scriptErr)
	}

	s := &Settings{Kubelet: DefaultKubelet(hardware.VCPUs, hardware.ENIPods)}
	// What comes after the call can still crash the machine, but delays nothing.
	var afterwards Settings
	afterwards.applyScripts(commands)
	s.applyScripts(commands[:call])
	s.CrashAfter = afterwards.CrashAfter
	if err := s.applyBootstrapArgs(commands[call].Args[1:]); err != nil {
		return nil, fmt.Errorf("%s: %w", bootstrapScript, err)
	}
	return s, s.Kubelet.validate()
}

func (s *Settings) applyBootstrapArgs(args []string) error {
	flags := pflag.NewFlagSet(bootstrapScript, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringVar(&s.Endpoint, "apiserver-endpoint", "", "")
	flags.StringVar(&s.CA, "b64-cluster-ca", "", "")
	useMaxPods := flags.String("use-max-pods", "true", "")
	localDisks := flags.String("local-disks", "", "")
	kubeletArgs := flags.String("kubelet-extra-args", "", "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	s.ClusterName = flags.Arg(0)
	s.InstanceStore = *localDisks == "raid0"
	if *useMaxPods != "true" {
		s.Kubelet.MaxPods = UpstreamMaxPods
	}
	return s.Kubelet.applyFlags(*kubeletArgs)
}
