-- Say that a worker is alive, with one entry for each of its lanes, and extend the leases that it
-- still holds.
-- uses: timers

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
return reply({})
