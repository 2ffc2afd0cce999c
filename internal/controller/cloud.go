package controller

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/metrics"
	"github.com/dovetail/dovetail/internal/controller/options"
)

// connectCloud tells the AWS side what nodes need to know to join this cluster.
func connectCloud(ctx context.Context, mgr manager.Manager, clients kubernetes.Interface, o *options.Options, series *metrics.Metrics, log *slog.Logger) (*cloud.Cloud, error) {
	settings := cloud.Options{
		ClusterName:      o.ClusterName,
		ClusterEndpoint:  o.ClusterEndpoint,
		ClusterCABundle:  o.ClusterCABundle,
		IsolatedVPC:      o.IsolatedVPC,
		DisableDryRun:    o.DisableDryRun,
		ReservedCapacity: o.Gates.ReservedCapacity,
		NodeOverlay:      o.Gates.NodeOverlay,
		ZonalShift:       o.EnableZonalShift,
		VMMemoryOverhead: o.VMMemoryOverhead,
		ReservedENIs:     o.ReservedENIs,
		AMIRefresh:       o.AMIRefresh,
		SubnetRefresh:    o.SubnetRefresh,
		CatalogFile:      o.CatalogFile,
		Log:              log,
		Claims:           cloud.KubeClaims{Client: mgr.GetClient()},
	}
	if settings.ClusterCABundle == "" {
		config := rest.CopyConfig(mgr.GetConfig())
		if err := rest.LoadTLSFiles(config); err != nil {
			return nil, fmt.Errorf("reading the cluster's CA: %w", err)
		}
		settings.ClusterCABundle = base64.StdEncoding.EncodeToString(config.CAData)
	}
	if !o.EKSControlPlane {
		settings.KubernetesVersion = func(context.Context) (string, error) {
			version, err := clients.Discovery().ServerVersion()
			if err != nil {
				return "", fmt.Errorf("asking the API server for its version: %w", err)
			}
			return version.GitVersion, nil
		}
	}
	var err error
	if settings.ClusterDNS, err = clusterDNS(ctx, mgr.GetAPIReader(), log); err != nil {
		return nil, err
	}
	config, err := awsConfig(ctx)
	if err != nil {
		return nil, err
	}
	return cloud.New(ctx, config, settings)
}

func awsConfig(ctx context.Context) (aws.Config, error) {
	config, err := cloud.LoadConfig(ctx)
	config.APIOptions = append(config.APIOptions, metrics.AWSRequests(ctrlmetrics.Registry))
	return config, err
}

// clusterDNS is "" if the cluster has no kube-dns for us to read. A passing
// failure must not pass for that: the address also decides the nodes' IP family.
func clusterDNS(ctx context.Context, reader client.Reader, log *slog.Logger) (string, error) {
	var dns corev1.Service
	err := reader.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-dns"}, &dns)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		log.WarnContext(ctx, "nodes will work out the cluster's DNS address themselves", "error", err)
	case err != nil:
		return "", fmt.Errorf("reading the Service kube-dns: %w", err)
	case dns.Spec.ClusterIP != corev1.ClusterIPNone:
		return dns.Spec.ClusterIP, nil
	}
	return "", nil
}
