apiVersion: v2
name: dovetail
description: A Kubernetes node autoscaler for EC2 that serves Karpenter's API
type: application
version: 0.1.0
appVersion: v0.1.0
