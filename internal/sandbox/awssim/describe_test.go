package awssim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dovetail/dovetail/internal/catalog/data"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

func TestInstanceTypesArriveAsTheCatalogHasThem(t *testing.T) {
	w := newWorld(t)
	got := map[string]types.InstanceTypeInfo{}
	pages := ec2.NewDescribeInstanceTypesPaginator(w.ec2, &ec2.DescribeInstanceTypesInput{})
	for pages.HasMorePages() {
		page := must(pages.NextPage(t.Context())).InstanceTypes
		if len(page) > 100 {
			t.Fatalf("a page holds %d types", len(page))
		}
		for _, info := range page {
			got[string(info.InstanceType)] = info
		}
	}
	records := data.Builtin().InstanceTypes
	want(t, "types", len(got), len(records))
	for _, record := range records {
		want(t, record.Name(), got[record.Name()], record.Info, ignoreUnexported, cmpopts.EquateEmpty())
	}
}

func TestEverySpotPriceIsOfAnOffering(t *testing.T) {
	w := newWorld(t)
	offered := map[string]bool{}
	offerings := ec2.NewDescribeInstanceTypeOfferingsPaginator(w.ec2, &ec2.DescribeInstanceTypeOfferingsInput{LocationType: "availability-zone"})
	for offerings.HasMorePages() {
		for _, o := range must(offerings.NextPage(t.Context())).InstanceTypeOfferings {
			offered[string(o.InstanceType)+*o.Location] = true
		}
	}
	var recorded, priced int
	for _, record := range data.Builtin().InstanceTypes {
		recorded += len(record.Zones)
	}
	want(t, "offerings", len(offered), recorded)

	prices := ec2.NewDescribeSpotPriceHistoryPaginator(w.ec2, &ec2.DescribeSpotPriceHistoryInput{
		ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"}, StartTime: new(w.clock.Now()), MaxResults: aws.Int32(2000),
	})
	for prices.HasMorePages() {
		for _, p := range must(prices.NextPage(t.Context())).SpotPriceHistory {
			priced++
			want(t, "offered", offered[string(p.InstanceType)+*p.AvailabilityZone], true)
		}
	}
	if priced < recorded*9/10 {
		t.Errorf("%d of %d offerings have a spot price", priced, recorded)
	}

	byID := must(w.ec2.DescribeInstanceTypeOfferings(t.Context(), &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: "availability-zone-id", Filters: filters("instance-type", "m5.large", "location", "use1-az1"),
	}))
	want(t, "offerings by zone id", len(byID.InstanceTypeOfferings), 1)
}

func TestFilters(t *testing.T) {
	w := newWorld(t)
	w.seed(awssim.Resources{SecurityGroups: []awssim.SecurityGroup{
		{Name: "x-1", Tags: map[string]string{"team": "a/b", "tier": "web"}},
		{Name: "x-2", Tags: map[string]string{"team": "c"}},
		{Name: "x-*", Tags: map[string]string{"tier": ""}},
	}})
	for wanted, given := range map[string][]string{
		"x-* x-1 x-2": {"group-name", "x-?"},
		"x-*":         {"group-name", `x-\*`},
		"x-1 x-2":     {"tag:team", "a*,c"},
		"x-* x-1":     {"tag:tier", "*"},
		"x-1":         {"tag-key", "team", "tag-key", "tier"},
		"":            {"group-id", "sg-123"},
	} {
		var names []string
		for _, g := range must(w.ec2.DescribeSecurityGroups(t.Context(), &ec2.DescribeSecurityGroupsInput{Filters: filters(given...)})).SecurityGroups {
			names = append(names, *g.GroupName)
		}
		slices.Sort(names)
		want(t, fmt.Sprint(given), strings.Join(names, " "), wanted)
	}
}

func TestNothingUnknownIsIgnored(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	instances := func(in ec2.DescribeInstancesInput) error { return failure(w.ec2.DescribeInstances(ctx, &in)) }

	wantCode(t, failure(w.admin.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{})), "InvalidAction", "ec2:DescribeVpcs")
	wantCode(t, instances(ec2.DescribeInstancesInput{Filters: filters("colour", "red")}), "InvalidParameterValue", "colour")
	wantCode(t, instances(ec2.DescribeInstancesInput{Filters: filters("instance-id", strings.Repeat("i,", 200))}), "FilterLimitExceeded")
	wantCode(t, instances(ec2.DescribeInstancesInput{MaxResults: aws.Int32(1001)}), "InvalidParameterValue", "1001")
	wantCode(t, instances(ec2.DescribeInstancesInput{MaxResults: aws.Int32(5), InstanceIds: []string{"i-01234567"}}), "InvalidParameterCombination")
	wantCode(t, instances(ec2.DescribeInstancesInput{NextToken: new("made-up")}), "InvalidPaginationToken")
	wantCode(t, failure(w.ec2.CreateLaunchTemplate(ctx, w.templateInput("keyed", func(d *templateData) { d.KernelId = new("aki-1") }))),
		"UnknownParameter", "LaunchTemplateData.KernelId")

	elsewhere := func(o *ec2.Options) { o.Region = "eu-west-1" }
	wantCode(t, failure(w.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{}, elsewhere)), "AuthFailure", "eu-west-1")
	wantCode(t, failure(ec2.NewFromConfig(w.config("stranger")).DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{})), "AuthFailure", "access key")
}

func TestPagingSurvivesDeletions(t *testing.T) {
	w := newWorld(t)
	for i := range 7 {
		must(w.ec2.CreateLaunchTemplate(t.Context(), w.templateInput(fmt.Sprint("template", i))))
	}
	var sizes []int
	pages := ec2.NewDescribeLaunchTemplatesPaginator(w.ec2, &ec2.DescribeLaunchTemplatesInput{MaxResults: aws.Int32(3)})
	for pages.HasMorePages() {
		page := must(pages.NextPage(t.Context())).LaunchTemplates
		sizes = append(sizes, len(page))
		for _, template := range page {
			must(w.ec2.DeleteLaunchTemplate(t.Context(), &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: template.LaunchTemplateName}))
		}
	}
	want(t, "pages", sizes, []int{3, 3, 1})
}

func TestImagesByOwnerAndDeprecation(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	shared := w.seed(awssim.Resources{Images: []awssim.Image{{Name: "x-shared", Owner: "111122223333", Deprecated: w.clock.Now()}}}).Images[0].ID
	own := must(w.admin.CopyImage(ctx, &ec2.CopyImageInput{Name: new("x-own"), SourceImageId: &w.ami, SourceRegion: new(awssim.Region)})).ImageId
	deprecate := func(id *string, at time.Time) error {
		return failure(w.admin.EnableImageDeprecation(ctx, &ec2.EnableImageDeprecationInput{ImageId: id, DeprecateAt: &at}))
	}
	wantCode(t, deprecate(&w.ami, w.clock.Now()), "AuthFailure")
	wantCode(t, deprecate(own, w.clock.Now().Add(-time.Hour)), "InvalidParameterValue")
	want(t, "error", deprecate(own, w.clock.Now().Add(10*time.Second)), nil)

	list := func(in ec2.DescribeImagesInput) (names []string) {
		in.Filters = filters("name", "x-*", "state", "available")
		for _, image := range must(w.ec2.DescribeImages(ctx, &in)).Images {
			want(t, "deprecation", must(time.Parse(time.RFC3339, *image.DeprecationTime)), w.clock.Now())
			names = append(names, *image.Name)
		}
		return slices.Sorted(slices.Values(names))
	}
	want(t, "by default", list(ec2.DescribeImagesInput{}), []string{"x-own"})
	want(t, "with deprecated", list(ec2.DescribeImagesInput{IncludeDeprecated: new(true)}), []string{"x-own", "x-shared"})
	want(t, "by id", list(ec2.DescribeImagesInput{ImageIds: []string{shared}}), []string{"x-shared"})
	want(t, "by owner", list(ec2.DescribeImagesInput{IncludeDeprecated: new(true), Owners: []string{"self", "amazon"}}), []string{"x-own"})
	want(t, "by another owner", list(ec2.DescribeImagesInput{Owners: []string{"nobody"}}), nil)
}

func TestTags(t *testing.T) {
	w := newWorld(t)
	ids := []string{w.launch("on-demand", "m5.large/a")}
	create := func(tags map[string]string) error {
		return failure(w.admin.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: ids, Tags: tagList(tags)}))
	}
	wantCode(t, create(map[string]string{"aws:mine": ""}), "InvalidParameterValue", "reserved")
	wantCode(t, create(map[string]string{strings.Repeat("k", 128): ""}), "InvalidParameterValue", "127")
	wantCode(t, create(map[string]string{"k": strings.Repeat("v", 257)}), "InvalidParameterValue", "256")

	many := map[string]string{}
	for i := range 50 - len(ownerTags) {
		many[fmt.Sprint("k", i)] = "<&>"
	}
	want(t, "error at the limit", create(many), nil)
	wantCode(t, create(map[string]string{"one": "more"}), "TagLimitExceeded")

	must(w.admin.DeleteTags(t.Context(), &ec2.DeleteTagsInput{Resources: ids, Tags: []types.Tag{{Key: new("k0")}, {Key: new("k1"), Value: new("other")}}}))
	tags := tagMap(w.instance(ids[0]).Tags)
	want(t, "tags", []string{tags["k0"], tags["k1"]}, []string{"", "<&>"})
}

func TestRequestBuckets(t *testing.T) {
	w := newWorld(t, withThrottling)
	ctx := t.Context()
	burst := func(call func() error) (passed int) {
		for ; passed < 1000; passed++ {
			if err := call(); err != nil && !strings.Contains(err.Error(), "DryRunOperation") {
				wantCode(t, err, "RequestLimitExceeded")
				break
			}
		}
		return passed
	}
	fleet := w.fleetInput("on-demand", 1, "m5.large/a")
	fleet.DryRun = new(true)
	run := w.runInput(1, 1)
	run.DryRun = new(true)
	for name, tc := range map[string]struct {
		size, refill int
		call         func() error
	}{
		"CreateFleet":  {50, 5, func() error { return failure(w.ec2.CreateFleet(ctx, fleet)) }},
		"RunInstances": {5, 2, func() error { return failure(w.admin.RunInstances(ctx, run)) }},
		"unfiltered":   {50, 10, func() error { return failure(w.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{})) }},
		"paged": {100, 20, func() error {
			return failure(w.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{MaxResults: aws.Int32(5)}))
		}},
	} {
		want(t, name+" at first", burst(tc.call), tc.size)
		w.clock.Step(time.Second)
		want(t, name+" after a second", burst(tc.call), tc.refill)
	}
	wanted := awssim.CallCount{Caller: awssim.Controller, Action: "ec2:CreateFleet", Total: 57, Failed: 2, Throttled: 2}
	if calls := w.sim.Calls(); !slices.Contains(calls, wanted) {
		t.Errorf("the counts %v lack %v", calls, wanted)
	}
}

func TestInstanceBucket(t *testing.T) {
	w := newWorld(t, withThrottling)
	want(t, "launched", len(must(w.admin.RunInstances(t.Context(), w.runInput(1000, 1000))).Instances), 1000)
	wantCode(t, failure(w.admin.RunInstances(t.Context(), w.runInput(1, 1))), "RequestLimitExceeded")
}
