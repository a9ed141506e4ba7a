-- An administrator lifts a run's window and freezes for a while, and those of its children.
-- takes: run, ends_at, text, by, notice
-- replies: {}; {refusal = 'state', state}
-- uses: running

local run = load_run(args.run)
if has_ended(run.state) then return reply({refusal = 'state', state = run.state}) end
announce(run.lane, 'notice', args.notice)
local runs = children_of(run)
runs[#runs + 1] = run
for _, each in ipairs(runs) do
  store(key('run', each.id), {override_until = args.ends_at})
  record_event(each, {type = 'run.overridden', by = args.by, text = args.text})
  if each.state == 'queued' or (each.state == 'running' and each.action == 'rollout') then
    wake(each, 'plan')
  elseif each.state == 'running' then
    for op = 0, tonumber(each.operations) - 1 do
      if redis.call('HGET', key('op', each.id, op), 'state') == 'running' then wake(each, op) end
    end
  end
end
return reply({})
