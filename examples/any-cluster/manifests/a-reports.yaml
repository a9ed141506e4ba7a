# First by name on purpose: these need the namespace and the CRD of the files that follow.
apiVersion: example.com/v1
kind: Report
metadata: {name: daily, namespace: reports}
spec: {schedule: "0 6 * * *"}
---
apiVersion: example.com/v1
kind: Report
metadata: {name: weekly, namespace: reports}
spec: {schedule: "0 6 * * mon"}
