-- Say that a worker is alive, and extend the leases that it still holds.
-- uses: timers

for _, lease in ipairs(args.leases) do
  if holds_lease(lease) then extend_lease(load_run(lease.run), lease.op, args.seconds) end
end
for name, stored in pairs(load(key('workers'))) do
  local worker = cjson.decode(stored)
  if worker.alive_until + args.seconds < now then
    redis.call('HDEL', key('workers'), name)
    redis.call('DEL', worker.queue)
  end
end
args.worker.alive_until = now + args.seconds
redis.call('HSET', key('workers'), args.worker.name, cjson.encode(args.worker))
return reply({})
