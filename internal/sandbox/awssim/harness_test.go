package awssim_test

import (
	"encoding/base64"
	"errors"
	"go/token"
	"maps"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

const (
	zoneA, zoneB, zoneC = "us-east-1a", "us-east-1b", "us-east-1c"

	nodeProfile    = "nodes"
	recommendedAMI = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"
)

// ownerTags are the ones that the standard policy demands of a launch.
var ownerTags = map[string]string{
	"kubernetes.io/cluster/sandbox": "owned",
	"eks:eks-cluster-name":          "sandbox",
	"karpenter.sh/nodepool":         "default",
}

// A world is a simulator on a fake clock, with clients that do not retry.
type world struct {
	*testing.T
	sim   *awssim.Simulator
	clock *clocktesting.FakeClock
	url   string
	// ec2 calls as the controller.
	ec2, admin *ec2.Client
	ami        string
	// subnets holds one private subnet by zone.
	subnets map[string]string
}

// newWorld has no delays and no throttling, unless an option brings them back.
func newWorld(t *testing.T, options ...func(*awssim.Options)) *world {
	t.Helper()
	w := &world{T: t, clock: clocktesting.NewFakeClock(time.Date(2026, time.August, 1, 12, 0, 0, 0, time.UTC)), subnets: map[string]string{}}
	opts := awssim.Options{KubernetesVersion: "1.34", Clock: w.clock, Delays: &awssim.Delays{}, Unthrottled: true}
	for _, option := range options {
		option(&opts)
	}
	w.sim = must(awssim.New(opts))
	server := httptest.NewServer(w.sim)
	t.Cleanup(server.Close)
	t.Cleanup(w.sim.Close)
	w.url = server.URL
	w.ec2, w.admin = ec2.NewFromConfig(w.config(awssim.Controller)), ec2.NewFromConfig(w.config(awssim.Admin))
	w.ami = w.parameter(strings.Replace(recommendedAMI, "1.34", opts.KubernetesVersion, 1))
	for _, subnet := range must(w.admin.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{Filters: filters("tag:Name", "*Private*")})).Subnets {
		w.subnets[*subnet.AvailabilityZone] = *subnet.SubnetId
	}
	w.seed(awssim.Resources{InstanceProfiles: map[string]string{nodeProfile: w.sim.NodeRole()}})
	return w
}

func withDelays(o *awssim.Options)     { o.Delays = nil }
func withThrottling(o *awssim.Options) { o.Unthrottled = false }

func (w *world) config(caller awssim.Caller) aws.Config {
	config := awssim.ClientConfig(w.url, caller)
	config.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	return config
}

// must is for the steps that a test builds on, and is not about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// failure keeps the error of a call.
func failure[T any](_ T, err error) error { return err }

func wantCode(t testing.TB, err error, code string, words ...string) {
	t.Helper()
	apiErr, ok := errors.AsType[smithy.APIError](err)
	if !ok || apiErr.ErrorCode() != code {
		t.Errorf("got error %v, want %s", err, code)
		return
	}
	for _, word := range words {
		if !strings.Contains(apiErr.ErrorMessage(), word) {
			t.Errorf("the message %q does not say %q", apiErr.ErrorMessage(), word)
		}
	}
}

func want[T any](t testing.TB, what string, got, wanted T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(wanted, got, options...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// filters takes names and values in turn. Commas separate a filter's values.
func filters(pairs ...string) []types.Filter {
	var list []types.Filter
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, types.Filter{Name: &pair[0], Values: strings.Split(pair[1], ",")})
	}
	return list
}

func tagList(tags map[string]string) []types.Tag {
	var list []types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, types.Tag{Key: &key, Value: new(tags[key])})
	}
	return list
}

func tagMap(list []types.Tag) map[string]string {
	tags := map[string]string{}
	for _, tag := range list {
		tags[*tag.Key] = *tag.Value
	}
	return tags
}

func tagSpecs(tags map[string]string, resourceTypes ...types.ResourceType) []types.TagSpecification {
	var specs []types.TagSpecification
	for _, resourceType := range resourceTypes {
		specs = append(specs, types.TagSpecification{ResourceType: resourceType, Tags: tagList(tags)})
	}
	return specs
}

func (w *world) seed(r awssim.Resources) awssim.Resources { return must(w.sim.Seed(r)) }

func (w *world) inject(f awssim.Fault) []string { return must(w.sim.Inject(f)) }

func (w *world) parameter(name string) string {
	return *must(ssm.NewFromConfig(w.config(awssim.Admin)).GetParameter(w.Context(), &ssm.GetParameterInput{Name: &name})).Parameter.Value
}

type templateData = types.RequestLaunchTemplateData

func (w *world) templateInput(name string, edits ...func(*templateData)) *ec2.CreateLaunchTemplateInput {
	data := &templateData{
		ImageId:            &w.ami,
		UserData:           new(base64.StdEncoding.EncodeToString([]byte("hello"))),
		IamInstanceProfile: &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new(nodeProfile)},
		NetworkInterfaces:  []types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{{DeviceIndex: aws.Int32(0)}},
		TagSpecifications: []types.LaunchTemplateTagSpecificationRequest{
			{ResourceType: types.ResourceTypeNetworkInterface, Tags: tagList(ownerTags)},
			{ResourceType: types.ResourceTypeSpotInstancesRequest, Tags: tagList(ownerTags)},
		},
	}
	for _, edit := range edits {
		edit(data)
	}
	return &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name, LaunchTemplateData: data, TagSpecifications: tagSpecs(ownerTags, types.ResourceTypeLaunchTemplate),
	}
}

// fleetInput makes a template and a request that the controller may send. A pool
// is an instance type and a zone's letter, as in "m5.large/a".
func (w *world) fleetInput(capacityType string, count int32, pools string, edits ...func(*templateData)) *ec2.CreateFleetInput {
	existing := must(w.admin.DescribeLaunchTemplates(w.Context(), &ec2.DescribeLaunchTemplatesInput{})).LaunchTemplates
	name := "template-" + strings.Repeat("i", len(existing))
	must(w.ec2.CreateLaunchTemplate(w.Context(), w.templateInput(name, edits...)))
	config := types.FleetLaunchTemplateConfigRequest{
		LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &name, Version: new("$Latest")},
	}
	for pool := range strings.FieldsSeq(pools) {
		instanceType, letter, _ := strings.Cut(pool, "/")
		zone := awssim.Region + letter
		config.Overrides = append(config.Overrides, types.FleetLaunchTemplateOverridesRequest{
			InstanceType: types.InstanceType(instanceType), SubnetId: new(w.subnets[zone]), AvailabilityZone: &zone,
		})
	}
	return &ec2.CreateFleetInput{
		Type:                  types.FleetTypeInstant,
		LaunchTemplateConfigs: []types.FleetLaunchTemplateConfigRequest{config},
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity: &count, DefaultTargetCapacityType: types.DefaultTargetCapacityType(capacityType),
		},
		TagSpecifications: tagSpecs(ownerTags, types.ResourceTypeFleet, types.ResourceTypeInstance, types.ResourceTypeVolume),
	}
}

// outcome sums a fleet's reply up: a pool for each instance, then a pool and a code for each error.
func outcome(out *ec2.CreateFleetOutput) []string {
	pool := func(echo *types.LaunchTemplateAndOverridesResponse) string {
		return string(echo.Overrides.InstanceType) + "/" + strings.TrimPrefix(*echo.Overrides.AvailabilityZone, awssim.Region)
	}
	var lines []string
	for _, group := range out.Instances {
		lines = append(lines, slices.Repeat([]string{pool(group.LaunchTemplateAndOverrides)}, len(group.InstanceIds))...)
	}
	for _, e := range out.Errors {
		lines = append(lines, pool(e.LaunchTemplateAndOverrides)+" "+*e.ErrorCode)
	}
	return lines
}

func (w *world) wantFleet(in *ec2.CreateFleetInput, lines ...string) *ec2.CreateFleetOutput {
	w.Helper()
	fresh := *in // The SDK writes its client token into the input.
	out := must(w.ec2.CreateFleet(w.Context(), &fresh))
	want(w, "fleet", outcome(out), lines)
	return out
}

func (w *world) launch(capacityType, pool string, edits ...func(*templateData)) string {
	w.Helper()
	out := must(w.ec2.CreateFleet(w.Context(), w.fleetInput(capacityType, 1, pool, edits...)))
	if len(out.Instances) == 0 {
		w.Fatalf("launching %s: %s: %s", pool, *out.Errors[0].ErrorCode, *out.Errors[0].ErrorMessage)
	}
	return out.Instances[0].InstanceIds[0]
}

func (w *world) instance(id string) types.Instance {
	return must(w.ec2.DescribeInstances(w.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}})).Reservations[0].Instances[0]
}

func (w *world) wantState(id string, state awssim.State) {
	w.Helper()
	want(w, "state", awssim.State(w.instance(id).State.Name), state)
}

func (w *world) terminate(ids ...string) {
	must(w.ec2.TerminateInstances(w.Context(), &ec2.TerminateInstancesInput{InstanceIds: ids}))
}

// ignoreUnexported lets cmp compare the SDK's structs.
var ignoreUnexported = cmp.FilterPath(func(p cmp.Path) bool {
	field, ok := p.Last().(cmp.StructField)
	return ok && !token.IsExported(field.Name())
}, cmp.Ignore())
