# A whole platform in one apply: network, cluster, pools, certificate, manifests, load balancer.
stack: shop-platform
region: us-south
variables:
  name: shop
  crn: "crn:v1:bluemix:public:secrets-manager:us-south:a/0000:1111:secret:2222"
  zones:
    us-south-1: {prefix: 10.10.0.0/18, subnet: 10.10.0.0/24}
    us-south-2: {prefix: 10.20.0.0/18, subnet: 10.20.0.0/24}
resources:
  network:
    kind: ibm_is_vpc
    name: ${var.name}
    address_prefix_management: manual
  prefixes:
    kind: ibm_is_vpc_address_prefix
    for_each: ${var.zones}
    vpc: ${network.id}
    name: ${var.name}-${each.key}
    zone: ${each.key}
    cidr: ${each.value.prefix}
  gateways:
    kind: ibm_is_public_gateway
    for_each: ${var.zones}
    vpc: ${network.id}
    name: ${var.name}-${each.key}
    zone: ${each.key}
  # Each subnet waits for the prefix that holds its CIDR without being told.
  subnet_1:
    kind: ibm_is_subnet
    vpc: ${network.id}
    name: ${var.name}-1
    zone: us-south-1
    ipv4_cidr_block: ${var.zones[us-south-1].subnet}
    public_gateway: ${gateways[us-south-1].id}
  subnet_2:
    kind: ibm_is_subnet
    vpc: ${network.id}
    name: ${var.name}-2
    zone: us-south-2
    ipv4_cidr_block: ${var.zones[us-south-2].subnet}
    public_gateway: ${gateways[us-south-2].id}

  main:
    kind: ibm_container_vpc_cluster
    name: ${var.name}
    vpc_id: ${network.id}
    flavor: bx2.4x16
    worker_count: 1
    zones: &zones
      - name: us-south-1
        subnet_id: ${subnet_1.id}
      - name: us-south-2
        subnet_id: ${subnet_2.id}
  pools:
    kind: ibm_container_vpc_worker_pool
    for_each: {web: cx2.8x16, database: mx2.8x64}
    cluster: ${main.id}
    vpc_id: ${network.id}
    worker_pool_name: ${each.key}
    flavor: ${each.value}
    worker_count: 1
    labels:
      role: ${each.key}
    zones: *zones
  certificate:
    kind: ibm_container_ingress_secret_tls
    cluster: ${main.id}
    secret_name: shop-tls
    secret_namespace: default
    cert_crn: ${var.crn}
  backups:
    kind: kubernetes_manifest
    cluster: ${main.id}
    files: [backups.k8s.yaml]

  front_group:
    kind: ibm_is_security_group
    vpc: ${network.id}
    name: ${var.name}-front
  front_rules:
    kind: ibm_is_security_group_rule
    for_each: {inbound: 80, outbound: 30080}
    group: ${front_group.id}
    direction: ${each.key}
    protocol: tcp
    port_min: ${each.value}
    port_max: ${each.value}
  # Its pool, members and listener go inline with it, so all of them cost one provisioning cycle.
  front:
    kind: ibm_is_lb
    name: ${var.name}-front
    subnets:
      - ${subnet_1.id}
      - ${subnet_2.id}
  front_target:
    kind: ibm_is_security_group_target
    security_group: ${front_group.id}
    target: ${front.id}
  front_pool:
    kind: ibm_is_lb_pool
    lb: ${front.id}
    name: web
    protocol: http
    algorithm: round_robin
    health_type: http
    health_delay: 5
    health_retries: 2
    health_timeout: 2
  front_members:
    kind: ibm_is_lb_pool_member
    for_each: [10.10.0.10, 10.20.0.10]
    lb: ${front.id}
    pool: ${front_pool.id}
    target_address: ${each.key}
    port: 30080
  front_listener:
    kind: ibm_is_lb_listener
    lb: ${front.id}
    protocol: http
    port: 80
    default_pool: ${front_pool.id}
outputs:
  cluster_id: ${main.id}
  ingress_hostname: ${main.ingress_hostname}
  front_hostname: ${front.hostname}
