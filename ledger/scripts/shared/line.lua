-- The runs of one stack, or of one action on one subject, take effect in the order of their line.
-- uses: stopping

local function move_to_lane(run, lane, account, estate)
  redis.call('ZREM', key('due', run.lane), run.id)
  run.lane, run.account, run.estate = lane, account, estate
  store(key('run', run.id), {lane = lane, account = account, estate = estate})
  redis.call('SADD', key('lanes'), lane)
  requeue(run)
end

-- Stack names are per account. A run whose account is not known yet could be in any, and a
-- stack that is in no account has its name in all.
local function is_in_any(account) return not account or account == '' or account == '-' end
local function same_account(a, b) return is_in_any(a) or is_in_any(b) or a == b end

-- The earlier run of its stack that it must wait for, if any; and otherwise those that have failed.
local function run_ahead(run, supersede)
  local failed = {}
  for _, id in ipairs(redis.call('LRANGE', key('line', run.scope), 0, -1)) do
    if id == run.id then break end
    local ahead = load_run(id)
    -- A read-only run can do nothing in a failed one's place, so it leaves that one resumable.
    local spared = is_read_only(run) and ahead.state == 'failed' and ahead.lane ~= run.lane
    -- An action that waits for its window may do so for days.
    local until_then = run.scope:find('^[^/]*/action/') and pick(key('run', id), 'waits_until')
    spared = spared or until_then and tonumber(until_then.waits_until or 0) > now
    if same_account(ahead.account, run.account) and not spared then
      if ahead.state == 'failed' and supersede then
        cancel(ahead, nil, 'superseded by run ' .. run.id)
      end
      local stopped = ahead.state == 'cancelled' or ahead.state == 'failed'
      if not stopped or redis.call('EXISTS', key('timers', id)) == 1 then
        wait_on('run:' .. id, run, 'plan')
        return {holder = id, state = ahead.state}
      end
      failed[id] = ahead.state == 'failed' or nil
    end
  end
  return nil, failed
end
