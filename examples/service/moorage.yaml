# A team's service. Point MOORAGE_CONFIG at this file, for the API and for every worker.
# Secrets stay in the environment: the file names their variables.
tokens:
  - {name: dashboard, role: viewer, token_env: DASHBOARD_TOKEN}
  - name: jenkins
    role: operator
    token_env: JENKINS_TOKEN
    stacks: [accounts]
    clusters: [accounts-prod, dev]
  - {name: release-manager, role: approver, token_env: RELEASE_MANAGER_TOKEN}

approvals:
  required_for: [delete, replace]
  expiry: 8h

stacks:
  accounts:
    file: ../worker-pools.yaml

schedules:
  - name: check-accounts
    cron: "0 7 * * mon-fri"
    timezone: Europe/Berlin
    action: check
    params: {stack: accounts}

slack:
  bot_token_env: SLACK_BOT_TOKEN
  app_token_env: SLACK_APP_TOKEN
  users:
    - {id: U012AB3CD, name: on-call, role: operator}
    - {id: U045EF6GH, name: release-manager, role: approver}

notifications:
  webhooks:
    - {url: "https://hooks.example.com/moorage", secret_env: MOORAGE_WEBHOOK_SECRET}
  slack: {channel: C012AB3CD}

retention:
  runs: 90d

api:
  max_body: 4MiB
  requests_per_minute: 1200
