-- Say that a worker is alive, with one entry for each of its lanes, and extend the leases that it
-- still holds.
-- takes: entries, configured (accounts), leases, seconds, format, has? (kinds and actions)
-- replies: {}
-- uses: timers replication

note_replication()
for _, lease in ipairs(args.leases) do
  if holds_lease(lease) then extend_lease(load_run(lease.run), lease.op, args.seconds) end
end
local name = args.entries[1].name
for field, stored in pairs(load(key('workers'))) do
  local worker = cjson.decode(stored)
  if worker.name == name then
    redis.call('HDEL', key('workers'), field)
  elseif worker.alive_until + args.seconds < now then
    redis.call('HDEL', key('workers'), field)
    redis.call('DEL', worker.queue)
  end
end
for number, entry in ipairs(args.entries) do
  entry.alive_until = now + args.seconds
  local field = number == 1 and name or name .. '#' .. number
  redis.call('HSET', key('workers'), field, cjson.encode(entry))
end
-- Apart from the entries, in which the first release refuses a field that it does not know.
redis.call('SET', key('worker-format', name), args.format, 'EX', 3600)
if args.has then
  store(key('worker-has', name), args.has)
  redis.call('EXPIRE', key('worker-has', name), 3600)
end

-- Where there are several accounts, an outage of one must not leave the other as the only one.
local cloud_and_mode, accounts = args.entries[1].lane:match('^[^/]*/[^/]*/'), {}
for _, account in ipairs(args.configured) do accounts[account] = true end
for _, stored in pairs(load(key('workers'))) do
  local worker = cjson.decode(stored)
  local own, account = worker.lane:match('^([^/]*/[^/]*/)(.+)$')
  if own == cloud_and_mode and worker.alive_until >= now then accounts[account] = true end
end
if next(accounts, (next(accounts))) then
  local recent, day = key('recent-accounts', cloud_and_mode), 24 * 3600
  for account in pairs(accounts) do redis.call('ZADD', recent, now + day, account) end
  redis.call('EXPIRE', recent, day)
end
return reply({})
