-- Take a message that is due. It stays in the outbox, so another worker sends it if this one dies.
-- takes: destination, seconds
-- replies: {id, body, at, attempts}; {} if none is due

local due, outbox = key('outbox-due', args.destination), key('outbox', args.destination)
local id = redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, 1)[1]
if not id then return reply({}) end
local message = cjson.decode(redis.call('HGET', outbox, id))
message.attempts = message.attempts + 1
redis.call('HSET', outbox, id, cjson.encode(message))
redis.call('ZADD', due, now + args.seconds, id)
return reply(message)
