package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// listInPages is for an API server that cannot stream a list. An informer would
// read every object whole before it strips the first, which for a large
// cluster's pods takes several times the memory that the controller runs in.
func listInPages(standard toolscache.ListerWatcher, strip toolscache.TransformFunc) toolscache.ListerWatcher {
	source := toolscache.ToListerWatcherWithContext(standard)
	pages := pager.New(func(ctx context.Context, query metav1.ListOptions) (runtime.Object, error) {
		page, err := source.ListWithContext(ctx, query)
		if err != nil {
			return nil, err
		}
		return page, meta.EachListItem(page, func(object runtime.Object) error {
			_, err := strip(object)
			return err
		})
	})
	return &toolscache.ListWatch{
		WatchFuncWithContext: source.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, query metav1.ListOptions) (runtime.Object, error) {
			// The server ignores the limit at version 0. The latest is as fresh as any that may be asked for.
			query.ResourceVersion = ""
			list, _, err := pages.ListWithAlloc(ctx, query)
			return list, err
		},
	}
}
