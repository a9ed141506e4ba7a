-- A worker that is stopping hands back what it claimed and will not run, and signs off.
-- uses: timers

for _, claimed in ipairs(args.claimed) do
  local run = load_run(claimed.run)
  if run and redis.call('ZSCORE', key('timers', run.id), claimed.op) then wake(run, claimed.op) end
end
redis.call('HDEL', key('workers'), args.worker)
redis.call('DEL', args.queue)
return reply({})
