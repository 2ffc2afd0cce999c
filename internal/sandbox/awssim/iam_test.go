package awssim_test

import (
	"maps"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

const unauthorized = "UnauthorizedOperation"

func TestStandardPolicyDemandsTagsAtLaunch(t *testing.T) {
	w := newWorld(t)
	for key := range ownerTags {
		lacking := maps.Clone(ownerTags)
		delete(lacking, key)

		template := w.templateInput("lacking")
		template.TagSpecifications = tagSpecs(lacking, types.ResourceTypeLaunchTemplate)
		wantCode(t, failure(w.ec2.CreateLaunchTemplate(t.Context(), template)), unauthorized, "ec2:CreateLaunchTemplate")

		for i, resourceType := range []string{"fleet", "instance", "volume"} {
			fleet := w.fleetInput("on-demand", 1, "m5.large/a")
			fleet.TagSpecifications[i].Tags = tagList(lacking)
			wantCode(t, failure(w.ec2.CreateFleet(t.Context(), fleet)), unauthorized, resourceType+"/*")
		}
	}
}

func TestStandardPolicyProtectsWhatIsNotTheControllers(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	ours := w.launch("on-demand", "m5.large/a")
	theirs := *must(w.admin.RunInstances(ctx, w.runInput(1, 1))).Instances[0].InstanceId
	tag := func(id, key, value string) error {
		return failure(w.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: tagList(map[string]string{key: value})}))
	}

	want(t, "error for Name", tag(ours, "Name", "n"), nil)
	wantCode(t, tag(ours, "team", "n"), unauthorized)
	wantCode(t, tag(ours, "eks:eks-cluster-name", "other"), unauthorized)
	wantCode(t, tag(theirs, "Name", "n"), unauthorized)
	wantCode(t, failure(w.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{ours, theirs}})), unauthorized, theirs)
	w.wantState(ours, awssim.Running)

	config := w.config(awssim.Controller)
	wantCode(t, failure(w.ec2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})), unauthorized)
	wantCode(t, failure(iam.NewFromConfig(config).GetRole(ctx, &iam.GetRoleInput{RoleName: new(w.sim.NodeRole())})), "AccessDenied")
	wantCode(t, failure(ssm.NewFromConfig(config).GetParameter(ctx, &ssm.GetParameterInput{Name: new("/private")})), "AccessDeniedException")
	want(t, "identity", *must(sts.NewFromConfig(config).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})).Arn,
		"arn:aws:sts::123456789012:assumed-role/sandbox-karpenter/controller")
}

func TestInlineDenyBeatsTheStandardPolicy(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	admin, role := iam.NewFromConfig(w.config(awssim.Admin)), new(w.sim.ControllerRole())
	put := func(document string) error {
		return failure(admin.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: role, PolicyName: new("deny"), PolicyDocument: &document}))
	}
	fleet := w.fleetInput("on-demand", 1, "m5.large/a")
	dryFleet := *fleet
	dryFleet.DryRun = new(true)
	dryRun := &ec2.RunInstancesInput{
		DryRun: new(true), MinCount: aws.Int32(1), MaxCount: aws.Int32(1), InstanceType: "m5.large",
		LaunchTemplate:    &types.LaunchTemplateSpecification{LaunchTemplateName: fleet.LaunchTemplateConfigs[0].LaunchTemplateSpecification.LaunchTemplateName},
		NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{{DeviceIndex: aws.Int32(0), SubnetId: new(w.subnets[zoneA])}},
		TagSpecifications: tagSpecs(ownerTags, types.ResourceTypeInstance, types.ResourceTypeVolume),
	}

	wantCode(t, put(`{"Statement": {"Effect": "Perhaps"}}`), "MalformedPolicyDocument", "Perhaps")
	want(t, "error", put(`{"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": ["ec2:RunInstances"], "Resource": "*"}]}`), nil)
	wantCode(t, failure(w.ec2.RunInstances(ctx, dryRun)), unauthorized, "explicit deny")
	wantCode(t, failure(w.ec2.CreateFleet(ctx, &dryFleet)), "DryRunOperation")
	w.wantFleet(fleet, "m5.large/a "+unauthorized)

	must(admin.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: role, PolicyName: new("deny")}))
	wantCode(t, failure(w.ec2.RunInstances(ctx, dryRun)), "DryRunOperation")
	w.wantFleet(fleet, "m5.large/a")
}

func TestLifeOfAnInstanceProfile(t *testing.T) {
	w := newWorld(t, withDelays)
	ctx := t.Context()
	client, name := iam.NewFromConfig(w.config(awssim.Controller)), new("sandbox_1")
	create := &iam.CreateInstanceProfileInput{InstanceProfileName: name, Path: new("/karpenter/us-east-1/sandbox/uid/")}
	addRole := func(role string) error {
		return failure(client.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: &role}))
	}
	remove := func() error {
		return failure(client.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: name}))
	}

	wantCode(t, failure(client.CreateInstanceProfile(ctx, create)), "AccessDenied")
	for key, value := range map[string]string{
		"kubernetes.io/cluster/sandbox": "owned", "eks:eks-cluster-name": "sandbox",
		"topology.kubernetes.io/region": awssim.Region, "karpenter.k8s.aws/ec2nodeclass": "default",
	} {
		create.Tags = append(create.Tags, iamtypes.Tag{Key: &key, Value: &value})
	}
	must(client.CreateInstanceProfile(ctx, create))
	wantCode(t, failure(client.CreateInstanceProfile(ctx, create)), "EntityAlreadyExists")
	wantCode(t, addRole("absent"), "NoSuchEntity", "role")
	wantCode(t, addRole("FISInterruptionRole"), "AccessDenied", "iam:PassRole")
	want(t, "error", addRole(w.sim.NodeRole()), nil)
	wantCode(t, addRole(w.sim.NodeRole()), "LimitExceeded", "InstanceSessionsPerInstanceProfile")

	fleet := w.fleetInput("on-demand", 1, "m5.large/a", func(d *templateData) { d.IamInstanceProfile.Name = name })
	w.wantFleet(fleet, "m5.large/a InvalidParameterValue")
	w.clock.Step(time.Second)
	w.wantFleet(fleet, "m5.large/a")

	got := must(client.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: name})).InstanceProfile
	listed := must(client.ListInstanceProfiles(ctx, &iam.ListInstanceProfilesInput{PathPrefix: new("/karpenter/")})).InstanceProfiles
	want(t, "role", *got.Roles[0].RoleName, w.sim.NodeRole())
	want(t, "tags, profiles listed, and their tags", []int{len(got.Tags), len(listed), len(listed[0].Tags)}, []int{4, 1, 0})

	wantCode(t, remove(), "DeleteConflict")
	must(client.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: got.Roles[0].RoleName}))
	want(t, "error", remove(), nil)
	wantCode(t, remove(), "NoSuchEntity")
}

func TestNodesJoinOnlyWithAnAccessEntry(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	admin, cluster := iam.NewFromConfig(w.config(awssim.Admin)), eks.NewFromConfig(w.config(awssim.Admin))
	name, managed := new("KarpenterNodeRole-second"), new("arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy")
	arn := must(admin.CreateRole(ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: new("{}")})).Role.Arn
	must(admin.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: name, PolicyArn: managed}))
	w.seed(awssim.Resources{InstanceProfiles: map[string]string{"second": *name}})
	joins := func() bool {
		w.launch("on-demand", "m5.large/a", func(d *templateData) { d.IamInstanceProfile.Name = new("second") })
		all := w.sim.Instances()
		return all[len(all)-1].JoinFailure == ""
	}

	want(t, "joins at first", joins(), false)
	must(cluster.CreateAccessEntry(ctx, &eks.CreateAccessEntryInput{ClusterName: new("sandbox"), PrincipalArn: arn, Type: new("EC2_LINUX")}))
	want(t, "joins with an entry", joins(), true)
	must(cluster.DeleteAccessEntry(ctx, &eks.DeleteAccessEntryInput{ClusterName: new("sandbox"), PrincipalArn: arn}))
	want(t, "joins without", joins(), false)

	remove := func() error { return failure(admin.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: name})) }
	wantCode(t, remove(), "DeleteConflict", "policies")
	must(admin.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: name, PolicyArn: managed}))
	wantCode(t, remove(), "DeleteConflict", "instance profile")
	must(admin.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: new("second"), RoleName: name}))
	want(t, "error", remove(), nil)
	wantCode(t, failure(admin.GetRole(ctx, &iam.GetRoleInput{RoleName: name})), "NoSuchEntity")
}
