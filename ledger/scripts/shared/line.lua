-- The runs of one stack, or of one action on one subject, take effect in the order of their line.
-- uses: stopping

local function move_to_lane(run, lane, account, estate)
  redis.call('ZREM', key('due', run.lane), run.id)
  run.lane, run.account, run.estate = lane, account, estate
  store(key('run', run.id), {lane = lane, account = account, estate = estate})
  redis.call('SADD', key('lanes'), lane)
  requeue(run)
  wake_waiters('run:' .. run.id)  -- it may have turned out to be in another account than they
end

-- Stack names are per account. A run whose account is not known yet could be in any, and a
-- stack that is in no account has its name in all.
local function is_in_any(account) return not account or account == '' or account == '-' end
local function same_account(a, b) return is_in_any(a) or is_in_any(b) or a == b end

-- Whether an earlier run of its line has any bearing on this one.
local function precedes(ahead, run)
  -- A read-only run can do nothing in a failed one's place, so it leaves that one resumable.
  local spared = is_read_only(run) and ahead.state == 'failed' and ahead.lane ~= run.lane
  -- An action that waits for its window may do so for days.
  local until_then = run.scope:find('^[^/]*/action/') and pick(key('run', ahead.id), 'waits_until')
  spared = spared or until_then and tonumber(until_then.waits_until or 0) > now
  return same_account(ahead.account, run.account) and not spared
end

local function is_under_way(ahead)
  local stopped = ahead.state == 'cancelled' or ahead.state == 'failed'
  return not stopped or redis.call('EXISTS', key('timers', ahead.id)) == 1
end

-- A run waits for the nearest one before it, so that the end of a run wakes one, and not the line.
local function wait_in_line(run, line, first)
  local place = #line
  while place > 0 and line[place] ~= run.id do place = place - 1 end
  local nearest = first
  for before = place - 1, 1, -1 do
    local ahead = load_run(line[before])
    if precedes(ahead, run) and is_under_way(ahead) then
      nearest = ahead
      break
    end
  end
  wait_on('run:' .. nearest.id, run, 'plan')
  local named = waits_for_a_person(first.state) and first or nearest
  return {holder = named.id, state = named.state}
end

-- The earlier run of its stack that it must wait for, if any; and otherwise those that have failed.
local function run_ahead(run, supersede)
  local failed, line = {}, redis.call('LRANGE', key('line', run.scope), 0, -1)
  for _, id in ipairs(line) do
    if id == run.id then break end
    local ahead = load_run(id)
    if precedes(ahead, run) then
      if ahead.state == 'failed' and supersede then
        cancel(ahead, nil, 'superseded by run ' .. run.id)
      end
      if is_under_way(ahead) then return wait_in_line(run, line, ahead) end
      failed[id] = ahead.state == 'failed' or nil
    end
  end
  return nil, failed
end
