apiVersion: v2
name: pgwarden
description: Admission and conversion webhooks, with a reconciler, for Zalando postgresql resources
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
