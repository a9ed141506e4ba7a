# Paste at https://api.slack.com/apps, under "Create New App", "From a manifest".
# As it stands, it uses Socket Mode and needs no public address. For HTTP, set
# socket_mode_enabled to false and fill in the two addresses that are commented out.
display_information:
  name: Moorage
  description: Change IBM Cloud Kubernetes clusters, and follow the work
features:
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
  bot_user:
    display_name: moorage
    always_online: false
  slash_commands:
    - command: /moorage
      # url: https://moorage.example.com/slack/events
      description: Start, show, approve or cancel a run
      usage_hint: resize-pool dev default 3 | runs | help
      should_escape: false
oauth_config:
  scopes:
    bot: [commands, "chat:write", "chat:write.public"]
settings:
  interactivity:
    is_enabled: true
    # request_url: https://moorage.example.com/slack/events
  socket_mode_enabled: true
  token_rotation_enabled: false
