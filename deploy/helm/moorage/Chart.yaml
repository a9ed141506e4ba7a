apiVersion: v2
name: moorage
description: Moorage's workers, its API with the console, and Flower, on a Redis that you provide
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
