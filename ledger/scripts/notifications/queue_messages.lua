-- Put messages in a destination's outbox, and move its place in `changes` past them.
-- takes: destination, was, read_to, messages
-- replies: {}

local stored = redis.call('HGET', key('destinations'), args.destination)
if stored and cjson.decode(stored).read_to ~= args.was then return reply({}) end
for _, message in ipairs(args.messages) do
  redis.call('HSET', key('outbox', args.destination), message.id, cjson.encode(message))
  redis.call('ZADD', key('outbox-due', args.destination), now, message.id)
end
redis.call('HSET', key('destinations'), args.destination,
  cjson.encode({read_to = args.read_to, served_at = now}))
return reply({})
