-- Say what is known of the replicas, after any change that an administrator makes to it.
-- takes: forget?, wait? (auto, always or never), by?
-- replies: {awaited, alone, in_touch?, replicas?, wait?, changed_at?, said_by?, said_at?}
-- uses: replication

local known = note_replication()
if args.by then
  store(key('replication'), {said_by = args.by, said_at = now, wait = args.wait})
  if args.forget then store(key('replication'), {replicas = '', lately = '', primary = ''}) end
  known = note_replication()
end
return reply(known)
