# CRDs and their resources in one apply, on any cluster, with no IBM key:
#   moorage apply examples/any-cluster/stack.yaml --var context=kind-kind
stack: any-cluster
variables:
  kubeconfig: ~/.kube/config
  context: null                    # asked for, so that trying this cannot touch the wrong cluster
connections:
  lab:
    kubeconfig: ${var.kubeconfig}
    context: ${var.context}
resources:
  reports:
    kind: kubernetes_manifest
    connection: lab
    files: [manifests/]            # a folder; a glob such as "manifests/**/*.yaml" works too
