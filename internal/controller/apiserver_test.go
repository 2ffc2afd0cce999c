package controller

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apimachinery/pkg/watch"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/dovetail/dovetail/api"
	autoscaling "github.com/dovetail/dovetail/api/autoscaling/v1beta1"
	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/api/karpenter/v1alpha1"
	"github.com/dovetail/dovetail/internal/controller/env/envtest"
	"github.com/dovetail/dovetail/internal/controller/kube"
)

// apiServer is as much of an API server as the controller uses. It is a
// transport and opens no socket, so that it works in virtual time.
type apiServer struct {
	scheme  *runtime.Scheme
	decoder runtime.Decoder
	tables  []*table

	mu      sync.Mutex
	version int
	// writes counts the requests that are not reads, and events the events by kind and reason.
	writes int
	events map[string]int
}

// table has the objects of one kind. A stored object is never changed.
type table struct {
	schema.GroupVersionKind
	resource   string
	namespaced bool
	empty      client.Object
	objects    map[client.ObjectKey]client.Object
	// unstored objects are made up for each watch, and take no memory here.
	unstored iter.Seq[client.Object]
	watchers map[*watcher]bool
}

type watcher struct {
	bell    kube.Bell
	backlog []change
}

type change struct {
	kind   watch.EventType
	object client.Object
}

func newAPIServer() (*apiServer, error) {
	s := &apiServer{scheme: runtime.NewScheme(), events: map[string]int{}}
	errs := []error{clientgoscheme.AddToScheme(s.scheme), api.AddToScheme(s.scheme)}
	s.decoder = serializer.NewCodecFactory(s.scheme).UniversalDeserializer()
	for namespaced, kinds := range map[bool][]client.Object{
		false: {
			&karpv1.NodePool{}, &karpv1.NodeClaim{}, &awsv1.EC2NodeClass{}, &v1alpha1.NodeOverlay{}, &corev1.Node{}, &corev1.Namespace{},
			&corev1.PersistentVolume{}, &storagev1.StorageClass{}, &storagev1.CSINode{}, &storagev1.VolumeAttachment{},
		},
		true: {
			&corev1.Pod{}, &corev1.Service{}, &corev1.Event{}, &corev1.PersistentVolumeClaim{}, &corev1.PodTemplate{}, &policyv1.PodDisruptionBudget{},
			&appsv1.DaemonSet{}, &appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &coordinationv1.Lease{}, &autoscaling.CapacityBuffer{},
		},
	} {
		for _, empty := range kinds {
			kind, err := apiutil.GVKForObject(empty, s.scheme)
			plural, _ := meta.UnsafeGuessKindToResource(kind)
			errs = append(errs, err)
			s.tables = append(s.tables, &table{
				GroupVersionKind: kind, resource: strings.Replace(plural.Resource, "overlaies", "overlays", 1), namespaced: namespaced, empty: empty,
				objects: map[client.ObjectKey]client.Object{}, watchers: map[*watcher]bool{},
			})
		}
	}
	return s, errors.Join(errs...)
}

func (t *table) path() string {
	if t.Group == "" {
		return "/api/v1"
	}
	return "/apis/" + t.GroupVersion().String()
}

func (s *apiServer) tableOf(object client.Object) *table {
	return s.tables[slices.IndexFunc(s.tables, func(t *table) bool { return reflect.TypeOf(t.empty) == reflect.TypeOf(object) })]
}

// all returns the objects of a kind, by name.
func all[T client.Object](s *apiServer) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	var kind T
	var objects []T
	for _, object := range s.tableOf(kind).objects {
		typed, _ := object.(T)
		objects = append(objects, typed)
	}
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects
}

func (s *apiServer) add(objects ...client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range objects {
		s.create(object)
	}
}

// edit changes a copy of the latest version, if there is one.
func edit[T client.Object](s *apiServer, object T, change func(T)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if latest, found := s.tableOf(object).objects[client.ObjectKeyFromObject(object)].(T); found {
		latest = envtest.Copy(latest)
		change(latest)
		s.store(watch.Modified, latest)
	}
}

func (s *apiServer) remove(object client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if latest := s.tableOf(object).objects[client.ObjectKeyFromObject(object)]; latest != nil {
		s.delete(latest)
	}
}

// announce tells watchers of an object that is not stored.
func (s *apiServer) announce(kind watch.EventType, object client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.publish(kind, object)
}

// seen returns how often an event, such as "Pod Evicted", was written, and how many writes there were in all.
func (s *apiServer) seen(event string) (times, writes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.events[event], s.writes
}

func (s *apiServer) create(object client.Object) {
	object.SetUID(uuid.NewUUID())
	object.SetGeneration(1)
	object.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	s.store(watch.Added, object)
}

func (s *apiServer) delete(object client.Object) {
	if !kube.Deleting(object) {
		object = envtest.Copy(object)
		object.SetGeneration(object.GetGeneration() + 1)
		object.SetDeletionTimestamp(new(metav1.Now().Rfc3339Copy()))
		s.store(watch.Modified, object)
	}
}

func (s *apiServer) store(kind watch.EventType, object client.Object) {
	t, key := s.tableOf(object), client.ObjectKeyFromObject(object)
	if kube.Deleting(object) && len(object.GetFinalizers()) == 0 {
		// The last write, which removes the finalizer, is never stored.
		last := envtest.Copy(t.objects[key])
		delete(t.objects, key)
		s.publish(watch.Deleted, last)
		return
	}
	t.objects[key] = object
	s.publish(kind, object)
}

func (s *apiServer) publish(kind watch.EventType, object client.Object) {
	t := s.tableOf(object)
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	object.GetObjectKind().SetGroupVersionKind(t.GroupVersionKind)
	for w := range t.watchers {
		w.backlog = append(w.backlog, change{kind, object})
		w.bell.Ring()
	}
}

func (s *apiServer) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
	}
	t, key, subresource := s.route(request.URL.Path)
	if t != nil && request.URL.Query().Has("watch") {
		return s.watch(request, t), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var answer runtime.Object
	var err *apierrors.StatusError
	if t == nil {
		if request.URL.Path == "/version" {
			return respond(http.StatusOK, version.Info{GitVersion: "v1.34.3"})
		}
		answer = s.discover(request.URL.Path)
	} else if answer, err = s.serve(request, t, key, subresource, body); err != nil {
		err.ErrStatus.APIVersion, err.ErrStatus.Kind = "v1", "Status"
		return respond(int(err.ErrStatus.Code), err.ErrStatus)
	}
	return respond(http.StatusOK, answer)
}

func respond[T any](status int, answer T) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(status)
	err := json.NewEncoder(w).Encode(answer)
	return w.Result(), err
}

func (s *apiServer) route(path string) (_ *table, key client.ObjectKey, subresource string) {
	for _, t := range s.tables {
		rest, found := strings.CutPrefix(path, t.path()+"/")
		parts := strings.Split(rest, "/")
		if key = (client.ObjectKey{}); parts[0] == "namespaces" && len(parts) > 2 {
			key.Namespace, parts = parts[1], parts[2:]
		}
		if parts = append(parts, "", ""); found && parts[0] == t.resource {
			key.Name = parts[1]
			return t, key, parts[2]
		}
	}
	return nil, key, ""
}

func (s *apiServer) discover(path string) runtime.Object {
	groups, resources := &metav1.APIGroupList{}, &metav1.APIResourceList{}
	for _, t := range s.tables {
		served := metav1.GroupVersionForDiscovery{GroupVersion: t.GroupVersion().String(), Version: t.Version}
		if at := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == t.Group }); at < 0 && t.Group != "" {
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: t.Group, Versions: []metav1.GroupVersionForDiscovery{served}})
		} else if at >= 0 && !slices.Contains(groups.Groups[at].Versions, served) {
			groups.Groups[at].Versions = append(groups.Groups[at].Versions, served)
		}
		if t.path() == path {
			resources.GroupVersion = served.GroupVersion
			resources.APIResources = append(resources.APIResources, metav1.APIResource{Name: t.resource, Kind: t.Kind, Namespaced: t.namespaced})
		}
	}
	switch path {
	case "/api":
		return &metav1.APIVersions{Versions: []string{"v1"}}
	case "/apis":
		return groups
	default:
		return resources
	}
}

func (s *apiServer) serve(request *http.Request, t *table, key client.ObjectKey, subresource string, body []byte) (runtime.Object, *apierrors.StatusError) {
	if request.Method != http.MethodGet {
		s.writes++
	}
	name, stored, object := schema.GroupResource{Group: t.Group, Resource: t.resource}, t.objects[key], envtest.Copy(t.empty)
	switch {
	case t.Kind == "Event" && request.Method == http.MethodPatch:
		return object, nil
	case request.Method == http.MethodGet && key.Name == "":
		return s.list(t, request.URL.Query().Get("fieldSelector")), nil
	case stored == nil && key.Name != "":
		return nil, apierrors.NewNotFound(name, key.Name)
	case request.Method == http.MethodGet:
		return stored, nil
	case request.Method == http.MethodDelete, subresource == "eviction":
		s.delete(stored)
		return &metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess}, nil
	case request.Method == http.MethodPatch:
		text, err := json.Marshal(stored)
		if err == nil {
			body, err = jsonpatch.MergePatch(text, body)
		}
		if err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
	}
	if _, _, err := s.decoder.Decode(body, nil, object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	switch event, isEvent := object.(*corev1.Event); {
	case isEvent:
		s.events[event.InvolvedObject.Kind+" "+event.Reason]++
	case stored != nil && stored.GetResourceVersion() != object.GetResourceVersion():
		return nil, apierrors.NewConflict(name, key.Name, errors.New("it has changed"))
	case stored != nil:
		s.store(watch.Modified, object)
	case t.objects[client.ObjectKeyFromObject(object)] != nil:
		return nil, apierrors.NewAlreadyExists(name, object.GetName())
	default:
		s.create(object)
	}
	return object, nil
}

func (s *apiServer) list(t *table, fieldSelector string) runtime.Object {
	list := &metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: t.GroupVersion().String(), Kind: t.Kind + "List"}, Items: []runtime.RawExtension{}}
	list.ResourceVersion = strconv.Itoa(s.version)
	for _, object := range t.objects {
		if pod, isPod := object.(*corev1.Pod); !isPod || fieldSelector == "" || fieldSelector == kube.ByNodeName+"="+pod.Spec.NodeName {
			list.Items = append(list.Items, runtime.RawExtension{Object: object})
		}
	}
	return list
}

// watch begins with the objects that exist, as informers ask, and uses protobuf where an API server would.
func (s *apiServer) watch(request *http.Request, t *table) *http.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	w, existing, unstored, bookmark := &watcher{bell: kube.NewBell()}, slices.Collect(maps.Values(t.objects)), t.unstored, envtest.Copy(t.empty)
	bookmark.GetObjectKind().SetGroupVersionKind(t.GroupVersionKind)
	bookmark.SetResourceVersion(strconv.Itoa(s.version))
	bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	t.watchers[w] = true

	reader, writer := io.Pipe()
	contentType, encode := runtime.ContentTypeJSON, encodeJSON
	if clientgoscheme.Scheme.Recognizes(t.GroupVersionKind) {
		contentType, encode = runtime.ContentTypeProtobuf+";stream=watch", encodeProtobuf
	}
	send := func(c change) {
		text, err := encode(c)
		if err != nil {
			panic(fmt.Sprintf("encoding %s: %v", c.object.GetName(), err))
		}
		_, _ = writer.Write(text) // It fails once the watch has ended.
	}
	go func() {
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(t.watchers, w)
			writer.Close()
		}()
		for _, object := range existing {
			send(change{watch.Added, object})
		}
		if unstored != nil {
			for object := range unstored {
				send(change{watch.Added, object})
			}
		}
		for backlog := []change{{watch.Bookmark, bookmark}}; ; {
			for _, c := range backlog {
				send(c)
			}
			select {
			case <-request.Context().Done():
				return
			case <-w.bell:
			}
			s.mu.Lock()
			backlog, w.backlog = w.backlog, nil
			s.mu.Unlock()
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {contentType}}, Body: reader}
}

func encodeJSON(c change) ([]byte, error) {
	return json.Marshal(metav1.WatchEvent{Type: string(c.kind), Object: runtime.RawExtension{Object: c.object}})
}

func encodeProtobuf(c change) ([]byte, error) {
	var object bytes.Buffer
	if err := protobuf.NewSerializer(clientgoscheme.Scheme, clientgoscheme.Scheme).Encode(c.object, &object); err != nil {
		return nil, err
	}
	event, err := (&metav1.WatchEvent{Type: string(c.kind), Object: runtime.RawExtension{Raw: object.Bytes()}}).Marshal()
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...), err
}
