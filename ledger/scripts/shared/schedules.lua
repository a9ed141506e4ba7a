-- A `turn` is what one worker decided about a schedule's due times (its `slots`), from the state
-- that it read. Only the first such decision counts. It is stored with the run that it starts.
-- uses: history

local function turn_is_taken(turn)
  return (redis.call('HGET', key('schedule', turn.schedule), 'version') or '') ~= turn.version
end

local function end_turn(turn, run_id)
  local name, log = key('schedule', turn.schedule), key('slots', turn.schedule)
  redis.call('SADD', key('schedules'), turn.schedule)
  redis.call('HINCRBY', name, 'version', 1)
  store(name, {handled_to = turn.handled_to, run = run_id})
  for _, slot in ipairs(turn.slots) do
    if slot.outcome == 'started' or slot.outcome == 'checking' then slot.run = run_id end
    redis.call('LPUSH', log, cjson.encode(slot))
    if slot.outcome == 'checking' then store(name, {checking = slot.at}) end
  end
  if turn.verdict then
    store(name, {checking = ''})
    for place, stored in ipairs(redis.call('LRANGE', log, 0, -1)) do
      if cjson.decode(stored).outcome == 'checking' then
        redis.call('LSET', log, place - 1, cjson.encode(turn.verdict))
      end
    end
  end
  redis.call('LTRIM', log, 0, 19)
  for _, each in ipairs(turn.notices) do
    if redis.call('SET', key('told', each.once), 1, 'NX', 'EX', 86400) then
      announce(turn.lane, 'notice', each.notice)
    end
  end
end
