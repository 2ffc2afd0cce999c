package options

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func parse(env map[string]string, args ...string) (*Options, error) {
	var o Options
	flags := pflag.NewFlagSet("controller", pflag.ContinueOnError)
	o.Register(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return &o, o.Resolve(flags, func(name string) string { return env[name] })
}

func TestFlagsWinOverVariablesAndVariablesOverDefaults(t *testing.T) {
	o, err := parse(map[string]string{
		"CLUSTER_NAME":        "from-variable",
		"BATCH_IDLE_DURATION": "3s",
		"LOG_LEVEL":           "debug",
		"METRICS_PORT":        "",
		"FEATURE_GATES":       "Drift=True, NodeOverlay=true",
	}, "--cluster-name=from-flag")
	if err != nil {
		t.Fatal(err)
	}
	if o.ClusterName != "from-flag" || o.BatchIdle != 3*time.Second || o.LogLevel != slog.LevelDebug || o.MetricsPort != 8080 {
		t.Errorf("got %+v", o)
	}
	if want := (Gates{ReservedCapacity: true, NodeOverlay: true}); o.Gates != want {
		t.Errorf("gates are %+v, want %+v", o.Gates, want)
	}
}

func TestBadSettingIsNamed(t *testing.T) {
	for name, value := range map[string]string{
		"CLUSTER_NAME":               "",
		"CLUSTER_ENDPOINT":           "example.com",
		"CLUSTER_CA_BUNDLE":          "-----BEGIN",
		"VM_MEMORY_OVERHEAD_PERCENT": "7.5",
		"RESERVED_ENIS":              "one",
		"AMI_REFRESH_INTERVAL":       "10s",
		"BATCH_MAX_DURATION":         "10",
		"MIN_VALUES_POLICY":          "strict",
		"METRICS_PORT":               "70000",
		"ISOLATED_VPC":               "yes",
		"LOG_LEVEL":                  "loud",
		"FEATURE_GATES":              "NodeRepair",
	} {
		env := map[string]string{"CLUSTER_NAME": "test"}
		env[name] = value
		if _, err := parse(env); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%q: got error %v, want one that names the variable", name, value, err)
		}
	}
}

func TestKarpentersFlagsAndDefaults(t *testing.T) {
	flags := pflag.NewFlagSet("controller", pflag.ContinueOnError)
	new(Options).Register(flags)
	for name, want := range map[string]string{
		"cluster-name": "", "cluster-endpoint": "", "cluster-ca-bundle": "", "eks-control-plane": "false", "isolated-vpc": "false",
		"interruption-queue": "", "vm-memory-overhead-percent": "0.075", "reserved-enis": "0", "disable-dry-run": "false",
		"enable-zonal-shift": "false", "ami-refresh-interval": "1m0s", "subnet-refresh-interval": "1m0s",
		"batch-idle-duration": "1s", "batch-max-duration": "10s", "preference-policy": "Respect", "min-values-policy": "Strict",
		"ignore-dra-requests": "true", "metrics-port": "8080", "health-probe-port": "8081", "enable-profiling": "false",
		"kube-client-qps": "200", "kube-client-burst": "300", "disable-leader-election": "false",
		"leader-election-name": "karpenter-leader-election", "leader-election-namespace": "", "disable-controller-warmup": "true",
		"disable-cluster-state-observability": "false", "memory-limit": "-1", "cpu-requests": "1000", "log-level": "INFO",
		"log-output-paths": "[stdout]", "log-error-output-paths": "[stderr]", "karpenter-service": "",
		"feature-gates": "CapacityBuffer=false,NodeOverlay=false,NodeRepair=false,ReservedCapacity=true,SpotToSpotConsolidation=false,StaticCapacity=false",
	} {
		if flag := flags.Lookup(name); flag == nil || flag.DefValue != want {
			t.Errorf("--%s is %+v, want the default %q", name, flag, want)
		}
	}
}
