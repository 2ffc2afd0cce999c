package cloud_test

import (
	"context"
	"io"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
)

// patchAnswers is an API server that gives these answers to patches, and then accepts them.
type patchAnswers struct {
	client.Client
	errs []error
}

func (p *patchAnswers) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) (err error) {
	if len(p.errs) > 0 {
		err, p.errs = p.errs[0], p.errs[1:]
	}
	return err
}

func TestIntentIsWrittenAgainUnlessTheClaimIsGone(t *testing.T) {
	gone := apierrors.NewNotFound(schema.GroupResource{}, "a")
	for name, c := range map[string]struct {
		answers []error
		fails   bool
	}{
		"lost replies": {[]error{io.EOF, io.EOF}, false},
		"an outage":    {[]error{io.EOF, io.EOF, io.EOF}, true},
		"gone":         {[]error{gone}, true},
	} {
		err := cloud.KubeClaims{Client: &patchAnswers{errs: c.answers}}.Annotate(t.Context(), &karpv1.NodeClaim{}, nil)
		equal(t, name+" fails", err != nil, c.fails)
	}
}
