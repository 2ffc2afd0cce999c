package controller

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/controller/options"
)

// connectCloud tells the AWS side what nodes need to know to join this cluster.
func connectCloud(ctx context.Context, mgr manager.Manager, clients kubernetes.Interface, o *options.Options, log *slog.Logger) (*cloud.Cloud, error) {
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
	var dns corev1.Service
	if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-dns"}, &dns); err != nil {
		log.WarnContext(ctx, "nodes will work out the cluster's DNS address themselves", "error", err)
	}
	settings.ClusterDNS = dns.Spec.ClusterIP

	config, err := cloud.LoadConfig(ctx)
	if err != nil {
		return nil, err
	}
	return cloud.New(ctx, config, settings)
}
