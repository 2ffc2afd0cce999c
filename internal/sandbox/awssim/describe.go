package awssim

import (
	"cmp"
	"encoding/base64"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dovetail/dovetail/internal/sandbox/awssim/glob"
	"github.com/dovetail/dovetail/internal/sandbox/awssim/wire"
)

// A kind is a sort of EC2 resource, and the rules for listing it.
type kind struct {
	// resourceType is the name in ARNs and tag specifications.
	resourceType string
	idPrefix     string
	// notFound and malformed are error codes.
	notFound, malformed string
	// minPage and maxPage bound MaxResults, unless they are zero. Without
	// MaxResults a page holds defaultPage items, or all if that is zero.
	minPage, maxPage, defaultPage int
}

var idDigits = regexp.MustCompile(`^([0-9a-f]{8}|[0-9a-f]{17})$`)

// missing is the error for ids that name nothing.
func (k kind) missing(ids ...string) error {
	for _, id := range ids {
		digits, prefixed := strings.CutPrefix(id, k.idPrefix)
		if k.malformed != "" && (!prefixed || !idDigits.MatchString(digits)) {
			return badRequest(k.malformed).errorf("Invalid id: %q", id)
		}
	}
	noun := strings.ReplaceAll(k.resourceType, "-", " ")
	if len(ids) > 1 {
		return badRequest(k.notFound).errorf("The %s IDs '%s' do not exist", noun, strings.Join(ids, ", "))
	}
	return badRequest(k.notFound).errorf("The %s ID '%s' does not exist", noun, ids[0])
}

func find[T any](k kind, items map[string]*T, id string) (*T, error) {
	if items[id] == nil {
		return nil, k.missing(id)
	}
	return items[id], nil
}

// findAll fails as a whole if one id is bad.
func findAll[T any](k kind, items map[string]*T, ids []string) (map[string]*T, error) {
	found := make(map[string]*T, len(ids))
	var missing []string
	for _, id := range ids {
		if found[id] = items[id]; found[id] == nil {
			missing = append(missing, id)
		}
	}
	if len(missing) > 0 {
		return nil, k.missing(missing...)
	}
	return found, nil
}

// findFunc returns an item that matches, or nil.
func findFunc[T any](items map[string]*T, matches func(*T) bool) *T {
	for _, item := range items {
		if matches(item) {
			return item
		}
	}
	return nil
}

// subset returns the items that match.
func subset[T any](items map[string]*T, matches func(*T) bool) map[string]*T {
	kept := maps.Clone(items)
	maps.DeleteFunc(kept, func(_ string, item *T) bool { return !matches(item) })
	return kept
}

type filter struct {
	Name   string   `required:"true"`
	Values []string `wire:"Value"`
}

// A listing holds the parameters that Describe calls share.
type listing struct {
	Filters    []filter `wire:"Filter"`
	MaxResults *int
	NextToken  string
}

// describe answers a Describe call: the items with these ids, or all if there
// are none, that pass the filters. It also returns the token of the next page.
func describe[T any](k kind, items map[string]*T, ids []string, q listing) (found []*T, next string, err error) {
	size := k.defaultPage
	if q.MaxResults != nil {
		size = *q.MaxResults
		if size < max(k.minPage, 1) || k.maxPage > 0 && size > k.maxPage {
			return nil, "", invalidValue.errorf("Value ( %d ) for parameter maxResults is out of range.", size)
		}
	}
	if len(ids) > 0 {
		if q.MaxResults != nil {
			return nil, "", invalidCombination.errorf("A list of ids cannot be used with the parameter maxResults.")
		}
		if items, err = findAll(k, items, ids); err != nil {
			return nil, "", err
		}
	}
	passes, err := compileFilters[T](q.Filters)
	if err != nil {
		return nil, "", err
	}
	return page(items, passes, size, q.NextToken, badRequest("InvalidPaginationToken"))
}

// page lists in the order of keys, and its token is the last key, so that paging
// neither skips nor repeats items while others come and go. Size 0 is no limit.
func page[T any](items map[string]*T, passes func(*T) bool, size int, token string, badToken errorKind) (found []*T, next string, err error) {
	const tokenPrefix = "after "
	decoded, err := base64.RawURLEncoding.DecodeString(token)
	last, ours := strings.CutPrefix(string(decoded), tokenPrefix)
	if err != nil || token != "" && !ours {
		return nil, "", badToken.errorf("The pagination token %q is not valid.", token)
	}
	for _, key := range slices.Sorted(maps.Keys(items)) {
		if key <= last || !passes(items[key]) {
			continue
		}
		if size > 0 && len(found) == size {
			return found, base64.RawURLEncoding.EncodeToString([]byte(tokenPrefix + last)), nil
		}
		found, last = append(found, items[key]), key
	}
	return found, "", nil
}

const maxFilterValues = 200

// compileFilters makes one test of all filters. A field answers to the names in
// its `filter` tag, and a field of type tags to tag-key and tag:KEY.
func compileFilters[T any](filters []filter) (func(*T) bool, error) {
	paths := filterPaths(reflect.TypeFor[T]())
	var values int
	var tests []func(reflect.Value) bool
	for _, f := range filters {
		if values += len(f.Values); values > maxFilterValues {
			return nil, badRequest("FilterLimitExceeded").errorf("The maximum number of filter values specified on a single call is %d", maxFilterValues)
		}
		name, test := f.leafTest()
		path, ok := paths[name]
		if !ok {
			return nil, invalidValue.errorf("The filter '%s' is invalid", f.Name)
		}
		if len(f.Values) == 0 {
			return nil, invalidValue.errorf("The filter '%s' has no values", f.Name)
		}
		tests = append(tests, func(item reflect.Value) bool { return anyAt(item, path, test) })
	}
	return func(item *T) bool {
		return !slices.ContainsFunc(tests, func(test func(reflect.Value) bool) bool { return !test(reflect.ValueOf(item)) })
	}, nil
}

const tagKeyFilter = "tag-key"

// leafTest returns the filter name of the field to look at, and the test for it.
func (f filter) leafTest() (string, func(reflect.Value) bool) {
	if key, ok := strings.CutPrefix(f.Name, "tag:"); ok {
		return tagKeyFilter, func(v reflect.Value) bool {
			all, _ := reflect.TypeAssert[tags](v)
			value, present := all[key]
			return present && glob.MatchAny(f.Values, value)
		}
	}
	if f.Name == tagKeyFilter {
		return tagKeyFilter, func(v reflect.Value) bool {
			return slices.ContainsFunc(v.MapKeys(), func(key reflect.Value) bool { return glob.MatchAny(f.Values, key.String()) })
		}
	}
	return f.Name, func(v reflect.Value) bool {
		text := wire.Text(v)
		return text != "" && glob.MatchAny(f.Values, text)
	}
}

// anyAt reports whether a value at the path passes. The path runs through pointers and lists.
func anyAt(v reflect.Value, path []int, test func(reflect.Value) bool) bool {
	switch {
	case v.Kind() == reflect.Pointer:
		return !v.IsNil() && anyAt(v.Elem(), path, test)
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			if anyAt(v.Index(i), path, test) {
				return true
			}
		}
		return false
	case len(path) == 0:
		return test(v)
	default:
		return anyAt(v.Field(path[0]), path[1:], test)
	}
}

var filterPathCache sync.Map

// filterPaths maps filter names to fields. A `filter` tag on a struct or a list
// of structs is a prefix for the names inside it.
func filterPaths(t reflect.Type) map[string][]int {
	if cached, ok := filterPathCache.Load(t); ok {
		paths, _ := cached.(map[string][]int)
		return paths
	}
	paths := map[string][]int{}
	for _, f := range reflect.VisibleFields(t) {
		names, tagged := f.Tag.Lookup("filter")
		if f.Type == reflect.TypeFor[tags]() && f.IsExported() {
			names, tagged = cmp.Or(names, tagKeyFilter), true
		}
		if !tagged {
			continue
		}
		inner := f.Type
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		for name := range strings.SplitSeq(names, ",") {
			if inner.Kind() != reflect.Struct {
				paths[name] = f.Index
				continue
			}
			for suffix, rest := range filterPaths(inner) {
				paths[name+suffix] = slices.Concat(f.Index, rest)
			}
		}
	}
	filterPathCache.Store(t, paths)
	return paths
}
