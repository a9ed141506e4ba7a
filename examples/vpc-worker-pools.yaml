stack: accounts-vpc
region: us-south
variables:
  web_flavor: bx2.4x16
resources:
  network:
    kind: ibm_is_vpc
    name: accounts
  subnets:
    kind: ibm_is_subnet
    for_each: {us-south-1: 10.240.0.0/24, us-south-2: 10.240.64.0/24}
    vpc: ${network.id}
    name: accounts-${each.key}
    zone: ${each.key}
    ipv4_cidr_block: ${each.value}
  main:
    kind: ibm_container_vpc_cluster
    name: accounts-vpc
    vpc_id: ${network.id}
    flavor: bx2.4x16
    worker_count: 1
    zones: &zones
      - name: us-south-1
        subnet_id: ${subnets[us-south-1].id}
      - name: us-south-2
        subnet_id: ${subnets[us-south-2].id}
  pools:
    kind: ibm_container_vpc_worker_pool
    for_each:
      edge: {flavor: bx2.4x16, size: 1}
      database: {flavor: mx2.8x64, size: 3}
      database_operator: {flavor: bx2.4x16, size: 1}
      user_service: {flavor: cx2.16x32, size: 2}
    cluster: ${main.id}
    vpc_id: ${network.id}
    worker_pool_name: ${each.key}
    flavor: ${each.value.flavor}
    worker_count: ${each.value.size}
    labels:
      role: ${each.key}
    zones: *zones
  web:
    kind: ibm_container_vpc_worker_pool
    cluster: ${main.id}
    vpc_id: ${network.id}
    worker_pool_name: web
    flavor: ${var.web_flavor}
    worker_count: 1
    ignore_changes: [worker_count]
    drain: false
    taints:
      - {key: dedicated, value: web, effect: NoSchedule}
    zones: *zones
outputs:
  cluster_id: ${main.id}
