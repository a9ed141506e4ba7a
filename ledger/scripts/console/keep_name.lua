-- Bind a person to a name for good, unless either is bound already.
-- takes: person, name, folded
-- replies: {name}; {} if the name is someone else's

local kept = redis.call('HGET', key('people'), args.person)
if kept then return reply({name = kept}) end
if redis.call('SADD', key('people-names'), args.folded) == 0 then return reply({}) end
redis.call('HSET', key('people'), args.person, args.name)
return reply({name = args.name})
