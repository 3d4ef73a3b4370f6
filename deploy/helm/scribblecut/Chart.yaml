apiVersion: v2
name: scribblecut
description: Interactive image segmentation, as gateways and CPU and GPU workers on your Redis.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
