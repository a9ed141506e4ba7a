-- Tell of a run that no worker serves, unless another process has, or the stranding has ended.
-- takes: cloud, run, since, told, text, notice
-- replies: {}
-- uses: timers history

local name, run = key('stranded', args.cloud), load_run(args.run)
if run and redis.call('HGET', name, run.id) == args.since then
  redis.call('HSET', name, run.id, args.told)
  record_event(run, {type = 'run.stranded', text = args.text})
  announce(run.lane, 'notice', args.notice)
end
return reply({})
