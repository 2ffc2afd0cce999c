package steering

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail/dovetail/internal/cluster"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

const (
	maxWriting   = 32
	writeTimeout = 10 * time.Second
	// maxRenewals bounds the renewals on an open node. Each time the scheduler
	// clears a nomination it retries every pending pod, so renewing without end
	// would keep it busy without end.
	maxRenewals = 3
	// deniedFor is how long steering stays off after a refusal by RBAC.
	deniedFor = 10 * time.Minute
)

// nomination is what we have written, or are writing, on one pod.
type nomination struct {
	pod  types.NamespacedName
	node string
	// writes counts the successful ones. closedWrites were made before the node opened.
	writes, closedWrites int
	// spent is the version of the pod that the last write was based on.
	spent   string
	busy    bool
	retryAt time.Time
}

// write sets a pod's nominated node, or withdraws it if node is "".
type write struct {
	pod    *corev1.Pod
	node   string
	closed bool
	record *nomination
}

// nominate returns the writes that bring nominations in line with promises.
func (s *Steerer) nominate(nodes []*cluster.Node, assembled map[uint64]bool) []write {
	var writes []write
	begin := func(w write) {
		if w.record.busy || w.record.spent == w.pod.ResourceVersion || s.writing >= maxWriting || s.Clock.Now().Before(w.record.retryAt) {
			return
		}
		w.record.busy = true
		s.writing++
		writes = append(writes, w)
	}

	promised := map[types.UID]bool{}
	for _, node := range nodes {
		if node.Node == nil || node.Deleting {
			continue
		}
		for _, pod := range node.Promised {
			promised[pod.UID] = true
			if record := s.recordOf(pod, node.Name); pod.Status.NominatedNodeName != node.Name && record.due(closed(node), assembled[node.Wave]) {
				begin(write{pod: pod, node: node.Name, closed: closed(node), record: record})
			}
		}
	}
	for uid, record := range s.nominations {
		if promised[uid] || record.busy {
			continue
		}
		// Left standing, a nomination would hold room that no plan counts on.
		if pod := s.stillNominated(uid, record); pod != nil {
			begin(write{pod: pod, record: record})
		} else {
			delete(s.nominations, uid)
		}
	}
	return writes
}

func (s *Steerer) recordOf(pod *corev1.Pod, node string) *nomination {
	record := s.nominations[pod.UID]
	if record == nil {
		record = &nomination{pod: client.ObjectKeyFromObject(pod)}
		s.nominations[pod.UID] = record
	}
	if record.node != node && !record.busy {
		record.node, record.writes, record.closedWrites = node, 0, 0
	}
	return record
}

// due reports whether a missing nomination is worth writing. While the node is
// closed the scheduler clears it on every attempt, so it is written on arrival
// and once more just before the node opens.
func (n *nomination) due(closed, assembled bool) bool {
	if closed {
		return n.writes == 0 || n.writes == 1 && assembled
	}
	return n.writes-n.closedWrites <= maxRenewals
}

// settled reports whether every pod of the nodes has been nominated.
func (s *Steerer) settled(nodes []*cluster.Node) bool {
	for _, node := range nodes {
		for _, pod := range node.Promised {
			if pod.Status.NominatedNodeName != node.Name && s.nominations[pod.UID].due(true, true) {
				return false
			}
		}
	}
	return true
}

func (s *Steerer) stillNominated(uid types.UID, record *nomination) *corev1.Pod {
	pod, err := kube.Find[corev1.Pod](context.Background(), s.Client, record.pod)
	if err != nil || pod == nil || pod.UID != uid || record.writes == 0 {
		return nil
	}
	if kube.Nomination(pod) != record.node && pod.ResourceVersion != record.spent {
		return nil
	}
	return pod
}

// send makes one write. It holds the pod's version, so it can never replace a
// nomination that somebody else has made meanwhile.
func (s *Steerer) send(ctx context.Context, w write) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	before := &corev1.Pod{}
	before.Namespace, before.Name, before.ResourceVersion = w.pod.Namespace, w.pod.Name, w.pod.ResourceVersion
	before.Status.NominatedNodeName = w.pod.Status.NominatedNodeName
	after := before.DeepCopy()
	after.Status.NominatedNodeName = w.node
	err := kube.PatchStatus(ctx, s.Client, before, after)

	defer s.Wake()
	s.mu.Lock()
	defer s.mu.Unlock()
	w.record.busy = false
	s.writing--
	s.Metrics.Nominations.WithLabelValues(s.account(ctx, w, err)).Inc()
}

// account notes the outcome of a write and names it.
func (s *Steerer) account(ctx context.Context, w write, err error) string {
	switch {
	case err == nil:
		w.record.spent = w.pod.ResourceVersion
		if w.node == "" {
			return "withdrawn"
		}
		w.record.writes++
		if w.closed {
			w.record.closedWrites++
		}
		return "written"
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		w.record.spent = w.pod.ResourceVersion
		return "outdated"
	case apierrors.IsForbidden(err):
		if s.active() {
			s.Log.WarnContext(ctx, "pods are not steered to their planned nodes; for a cheaper fleet, allow the controller to patch pods/status", "error", err)
		}
		s.deniedUntil = s.Clock.Now().Add(deniedFor)
		return "forbidden"
	default:
		s.Log.DebugContext(ctx, "nominating a pod failed", "pod", w.record.pod.String(), "error", err)
		w.record.retryAt = s.Clock.Now().Add(time.Second)
		return "failed"
	}
}
