package fleet

import (
	"context"
	"strings"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/sets"

	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

// AnnotationLaunch is written on a claim before EC2 is called for it. Its
// value is "ID@TIME": the call's client token and instance tag, and when it was made.
const AnnotationLaunch = "dovetail/launch"

// Claims is where launches are written down, to outlast the process.
type Claims interface {
	// Annotate adds annotations to the stored claim, and fails if it is gone.
	Annotate(ctx context.Context, claim *karpv1.NodeClaim, annotations map[string]string) error
	// ProviderIDs returns the instances that claims hold.
	ProviderIDs(ctx context.Context) (sets.Set[string], error)
}

// intent is a call that EC2 may have carried out. The zero value is none.
type intent struct {
	id   string
	time time.Time
	// accepted means that EC2 has had the call, so only its instances are missing.
	accepted bool
}

func newLaunchID() string { return uuid.NewString() }

func (i intent) String() string { return i.id + "@" + i.time.UTC().Format(time.RFC3339) }

func recordedIntent(claim *karpv1.NodeClaim) intent {
	id, text, _ := strings.Cut(claim.Annotations[AnnotationLaunch], "@")
	at, err := time.Parse(time.RFC3339, text)
	// The id ends up in a filter, where * would match every launch.
	if err != nil || uuid.Validate(id) != nil {
		return intent{}
	}
	return intent{id: id, time: at}
}

// LaunchID returns the id of the last call that was made for a claim, or "".
func LaunchID(claim *karpv1.NodeClaim) string { return recordedIntent(claim).id }
