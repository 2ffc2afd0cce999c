// Package schema_test checks the CRDs on a real API server.
package schema_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail/dovetail/api"
	"github.com/dovetail/dovetail/api/crds"
	"github.com/dovetail/dovetail/internal/sandbox/controlplane"
	"github.com/dovetail/dovetail/internal/sandbox/install"
)

// kube talks to the one API server that all tests share.
var kube client.Client

func TestMain(m *testing.M) {
	if err := runWithAPIServer(m); err != nil {
		log.Fatal(err)
	}
}

func runWithAPIServer(m *testing.M) error {
	programs, err := install.Find(context.Background(), install.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "dovetail-schema-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	plane, err := controlplane.Start(ctx, controlplane.Options{Dir: dir, Programs: programs, APIServerOnly: true, CRDs: crds.All()})
	if err != nil {
		return fmt.Errorf("starting the API server: %w", err)
	}
	defer plane.Stop()

	scheme := runtime.NewScheme()
	if err := api.AddToScheme(scheme); err != nil {
		return err
	}
	if kube, err = client.New(plane.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	kube = client.WithFieldValidation(kube, "Strict")
	m.Run()
	return nil
}
