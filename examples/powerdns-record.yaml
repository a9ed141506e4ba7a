# A zone and its address records in PowerDNS. It needs no IBM Cloud key.
#   MOORAGE_SECRET_POWERDNS=... moorage apply examples/powerdns-record.yaml
stack: dns
variables:
  powerdns: http://127.0.0.1:8081
  zone: example.org.
  hosts: {www: 192.0.2.10, api: 192.0.2.11}
  ttl: 300
connections:
  dns:
    url: ${var.powerdns}/api/v1/servers/localhost
    headers: {X-API-Key: "${secret.POWERDNS}"}
resources:
  zone:
    kind: http_resource
    connection: dns
    find:
      get: /zones?zone=${var.zone}
      pick: "[?name=='${var.zone}']"
    create:
      post: /zones
      body: {name: "${var.zone}", kind: Native, nameservers: ["ns1.${var.zone}"]}
    delete:
      delete: /zones/${self.id}
    repeatable: true  # PowerDNS refuses a second zone of one name
  records:
    kind: http_resource
    for_each: ${var.hosts}
    connection: dns
    find:
      get: /zones/${zone.id}
      pick: "rrsets[?name=='${each.key}.${var.zone}' && type=='A']"
    id: name
    create: &replace
      patch: /zones/${zone.id}
      body:
        rrsets:
          - name: ${each.key}.${var.zone}
            type: A
            ttl: ${var.ttl}
            changetype: REPLACE
            records: [{content: "${each.value}"}]
    update: *replace
    delete:
      patch: /zones/${zone.id}
      body:
        rrsets: [{name: "${self.id}", type: A, changetype: DELETE}]
    repeatable: true  # a second REPLACE or DELETE changes nothing
