# The two accounts that `moorage simulate --fleet N` seeds.
accounts:
  dev: {id: 0a1b2c, key_env: DEV_KEY}
  prod: {id: 3d4e5f, key_env: PROD_KEY}
stacks:
  spring: upgrade.yaml
