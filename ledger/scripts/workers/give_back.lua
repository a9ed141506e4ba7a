-- A worker that is stopping hands back what it claimed and will not run, and signs off.
-- takes: worker, queue, claimed
-- replies: {}
-- uses: timers

for _, claimed in ipairs(args.claimed) do
  local run = load_run(claimed.run)
  if run and redis.call('ZSCORE', key('timers', run.id), claimed.op) then wake(run, claimed.op) end
end
for field, stored in pairs(load(key('workers'))) do
  if cjson.decode(stored).name == args.worker then redis.call('HDEL', key('workers'), field) end
end
redis.call('DEL', args.queue)
return reply({})
