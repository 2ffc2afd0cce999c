package awssim_test

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/fis"
	fistypes "github.com/aws/aws-sdk-go-v2/service/fis/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/dovetail/dovetail/internal/catalog/data"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

func TestPriceListIsTheCatalogs(t *testing.T) {
	w := newWorld(t)
	client := pricing.NewFromConfig(w.config(awssim.Controller), func(o *pricing.Options) { o.Region = "ap-south-1" })
	input := func(terms map[string]string) *pricing.GetProductsInput {
		in := &pricing.GetProductsInput{ServiceCode: new("AmazonEC2")}
		for field, value := range terms {
			in.Filters = append(in.Filters, pricingtypes.Filter{Type: "TERM_MATCH", Field: &field, Value: &value})
		}
		return in
	}
	got, wanted := map[string]float64{}, map[string]float64{}
	for tenancy, family := range map[string]string{"Shared": "Compute Instance", "Dedicated": "Compute Instance (bare metal)"} {
		pages := pricing.NewGetProductsPaginator(client, input(map[string]string{"tenancy": tenancy, "productFamily": family, "serviceCode": "AmazonEC2"}))
		for pages.HasMorePages() {
			for _, row := range must(pages.NextPage(t.Context())).PriceList {
				name, price := parseProduct(t, row)
				got[name] += price
			}
		}
	}
	for _, record := range data.Builtin().InstanceTypes {
		wanted[record.Name()] = record.OnDemandPrice
	}
	want(t, "prices", got, wanted)
	wantCode(t, failure(client.GetProducts(t.Context(), input(map[string]string{"colour": "red"}))), "InvalidParameterException", "colour")
}

func parseProduct(t *testing.T, text string) (instanceType string, price float64) {
	var row struct {
		Product struct{ Attributes struct{ InstanceType string } }
		Terms   struct {
			OnDemand map[string]struct {
				PriceDimensions map[string]struct{ PricePerUnit struct{ USD string } }
			}
		}
	}
	if err := json.Unmarshal([]byte(text), &row); err != nil {
		t.Fatal(err)
	}
	for _, term := range row.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			price += must(strconv.ParseFloat(dimension.PricePerUnit.USD, 64))
		}
	}
	return row.Product.Attributes.InstanceType, price
}

func TestParametersNameTheRightImages(t *testing.T) {
	w := newWorld(t, func(o *awssim.Options) { o.KubernetesVersion = "1.33" })
	w.seed(awssim.Resources{Releases: []string{"bottlerocket@v1.20.4"}})
	images := map[string]awssim.Image{}
	for _, image := range w.sim.Images() {
		images[image.ID] = image
	}
	for path, wanted := range map[string]string{
		"eks/optimized-ami/1.33/amazon-linux-2023/x86_64/neuron/recommended":                                       "AL2023 x86_64 neuron 1.33",
		"eks/optimized-ami/1.32/amazon-linux-2023/arm64/nvidia/amazon-eks-node-al2023-arm64-nvidia-1.32-v20260520": "AL2023 arm64 nvidia 1.32",
		"eks/optimized-ami/1.32/amazon-linux-2-arm64/amazon-eks-arm64-node-1.32-v20250915":                         "AL2 arm64 standard 1.32",
		"bottlerocket/aws-k8s-1.33-nvidia/x86_64/latest":                                                           "Bottlerocket x86_64 nvidia 1.33",
		"bottlerocket/aws-k8s-1.33/arm64/1.20.4":                                                                   "Bottlerocket arm64 standard 1.33",
		"ami-windows-latest/Windows_Server-2022-English-Core-EKS_Optimized-1.33":                                   "Windows2022 x86_64 standard 1.33",
	} {
		image := images[w.parameter("arn:aws:ssm:us-east-1::parameter/aws/service/"+path+"/image_id")]
		want(t, path, strings.Join([]string{string(image.OS), image.Architecture, image.Variant, image.KubernetesVersion}, " "), wanted)
	}

	client := ssm.NewFromConfig(w.config(awssim.Admin))
	retired := "/aws/service/eks/optimized-ami/1.33/amazon-linux-2/recommended/image_id"
	wantCode(t, failure(client.GetParameter(t.Context(), &ssm.GetParameterInput{Name: &retired})), "ParameterNotFound")
	var sizes []int
	pages := ssm.NewGetParametersByPathPaginator(client, &ssm.GetParametersByPathInput{
		Path: new("/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64"), Recursive: new(true),
	})
	for pages.HasMorePages() {
		sizes = append(sizes, len(must(pages.NextPage(t.Context())).Parameters))
	}
	want(t, "pages", sizes, []int{10, 2})
}

func TestDescribeCluster(t *testing.T) {
	w := newWorld(t, func(o *awssim.Options) {
		o.ClusterEndpoint, o.ClusterCA, o.ServiceCIDR = "https://127.0.0.1:6443", []byte("ca"), "fd00::/108"
	})
	got := must(eks.NewFromConfig(w.config(awssim.Controller)).DescribeCluster(t.Context(), &eks.DescribeClusterInput{Name: new("sandbox")})).Cluster
	want(t, "cluster", []string{*got.Endpoint, *got.CertificateAuthority.Data, *got.Version, *got.KubernetesNetworkConfig.ServiceIpv6Cidr},
		[]string{"https://127.0.0.1:6443", "Y2E=", "1.34", "fd00::/108"})
	wantCode(t, failure(eks.NewFromConfig(w.config(awssim.Admin)).DescribeCluster(t.Context(), &eks.DescribeClusterInput{Name: new("other")})),
		"ResourceNotFoundException")
}

type testQueue struct {
	*world
	client *sqs.Client
	url    *string
}

func (w *world) queue() testQueue {
	client := sqs.NewFromConfig(w.config(awssim.Controller))
	return testQueue{w, client, must(client.GetQueueUrl(w.Context(), &sqs.GetQueueUrlInput{QueueName: new("sandbox")})).QueueUrl}
}

func (q testQueue) send(body string) {
	must(sqs.NewFromConfig(q.config(awssim.Admin)).SendMessage(q.Context(), &sqs.SendMessageInput{QueueUrl: q.url, MessageBody: &body}))
}

func (q testQueue) receive(waitSeconds int32) []sqstypes.Message {
	in := &sqs.ReceiveMessageInput{QueueUrl: q.url, MaxNumberOfMessages: 10, VisibilityTimeout: 20, WaitTimeSeconds: waitSeconds}
	return must(q.client.ReceiveMessage(q.Context(), in)).Messages
}

func (q testQueue) delete(m sqstypes.Message) {
	must(q.client.DeleteMessage(q.Context(), &sqs.DeleteMessageInput{QueueUrl: q.url, ReceiptHandle: m.ReceiptHandle}))
}

// events takes up to ten events from the queue, as their type, instance and state.
func (w *world) events() []string {
	q := w.queue()
	var lines []string
	for _, m := range q.receive(0) {
		var event struct {
			Type   string `json:"detail-type"`
			Detail struct {
				Instance         string `json:"instance-id"`
				State            string
				AffectedEntities []struct{ EntityValue string }
			}
		}
		if err := json.Unmarshal([]byte(*m.Body), &event); err != nil {
			w.Fatal(err)
		}
		for _, entity := range event.Detail.AffectedEntities {
			event.Detail.Instance += entity.EntityValue
		}
		lines = append(lines, strings.TrimSpace(event.Type+" "+event.Detail.Instance+" "+event.Detail.State))
		q.delete(m)
	}
	return lines
}

func TestMessageReturnsUntilItsLatestHandleDeletesIt(t *testing.T) {
	w := newWorld(t)
	q := w.queue()
	q.send("hello")
	first := q.receive(0)[0]
	want(t, "body", *first.Body, "hello")
	want(t, "messages while hidden", len(q.receive(0)), 0)

	w.clock.Step(20 * time.Second)
	want(t, "id", q.receive(0)[0].MessageId, first.MessageId)
	q.delete(first)
	w.clock.Step(20 * time.Second)
	q.delete(q.receive(0)[0])
	w.clock.Step(20 * time.Second)
	want(t, "messages once deleted", len(q.receive(0)), 0)

	q.send("unread")
	w.clock.Step(5 * time.Minute)
	want(t, "messages past retention", len(q.receive(0)), 0)
}

func TestLongPollEndsWithAMessageOrTheSimulator(t *testing.T) {
	polling := make(chan struct{})
	w := newWorld(t, func(o *awssim.Options) {
		o.OnCall = func(c awssim.Call) {
			if c.Action == "sqs:ReceiveMessage" {
				polling <- struct{}{}
			}
		}
	})
	q := w.queue()
	poll := func(meanwhile func()) int {
		var helper sync.WaitGroup
		defer helper.Wait()
		helper.Go(func() {
			<-polling
			meanwhile()
		})
		started := time.Now()
		messages := q.receive(20)
		if waited := time.Since(started); waited >= 20*time.Second {
			t.Errorf("the poll took %s", waited)
		}
		return len(messages)
	}
	want(t, "messages", poll(func() { q.send("hello") }), 1)
	want(t, "messages at the close", poll(w.sim.Close), 0)
}

func TestQueueErrors(t *testing.T) {
	q := newWorld(t).queue()
	err := failure(q.client.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: new("absent")}))
	if _, ok := errors.AsType[*sqstypes.QueueDoesNotExist](err); !ok {
		t.Errorf("got %v, want QueueDoesNotExist", err)
	}
	wantCode(t, failure(q.client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: q.url, MaxNumberOfMessages: 11})), "InvalidParameterValue")
	wantCode(t, failure(q.client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: q.url, ReceiveRequestAttemptId: new("1")})),
		"ValidationException", "ReceiveRequestAttemptId")
	wantCode(t, failure(q.client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: q.url, MessageBody: new("x")})), "AccessDenied")
}

func TestExperimentInterruptsASpotInstance(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	client := fis.NewFromConfig(w.config(awssim.Admin))
	id := w.launch("spot", "m5.large/a")
	const stateChange = "EC2 Instance State-change Notification "
	want(t, "events of the launch", w.events(), []string{stateChange + id + " pending", stateChange + id + " running"})
	create := func(duration string) (*fis.CreateExperimentTemplateOutput, error) {
		return client.CreateExperimentTemplate(ctx, &fis.CreateExperimentTemplateInput{
			Description:    new("Interrupt"),
			RoleArn:        new("arn:aws:iam::123456789012:role/FISInterruptionRole"),
			StopConditions: []fistypes.CreateExperimentTemplateStopConditionInput{{Source: new("none")}},
			Actions: map[string]fistypes.CreateExperimentTemplateActionInput{"action": {
				ActionId:   new("aws:ec2:send-spot-instance-interruptions"),
				Parameters: map[string]string{"durationBeforeInterruption": duration},
				Targets:    map[string]string{"SpotInstances": "target"},
			}},
			Targets: map[string]fistypes.CreateExperimentTemplateTargetInput{"target": {
				ResourceType: new("aws:ec2:spot-instance"), SelectionMode: new("ALL"),
				ResourceArns: []string{"arn:aws:ec2:us-east-1:123456789012:instance/" + id},
			}},
		})
	}

	wantCode(t, failure(create("PT1M")), "ValidationException", "durationBeforeInterruption")
	template := must(create("PT3M")).ExperimentTemplate.Id
	experiment := must(client.StartExperiment(ctx, &fis.StartExperimentInput{ExperimentTemplateId: template})).Experiment
	want(t, "template", aws.ToString(experiment.ExperimentTemplateId), *template)
	want(t, "events at once", w.events(), []string{"EC2 Instance Rebalance Recommendation " + id})
	w.clock.Step(time.Minute)
	want(t, "events after a minute", w.events(), []string{"EC2 Spot Instance Interruption Warning " + id})
	w.clock.Step(2 * time.Minute)
	want(t, "events at the end", w.events(), []string{stateChange + id + " shutting-down", stateChange + id + " terminated"})

	remove := &fis.DeleteExperimentTemplateInput{Id: template}
	must(client.DeleteExperimentTemplate(ctx, remove))
	wantCode(t, failure(client.DeleteExperimentTemplate(ctx, remove)), "ResourceNotFoundException")
}
