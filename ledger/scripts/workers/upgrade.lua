-- Raise the ledger's format for a worker that is starting, unless an older one is still at work.
-- takes: format, peek (change nothing), despite_silent (pass over those that have missed heartbeats)
-- replies: {upgraded, older}, where older are the names of the older workers that live
-- uses: formats

local older, silent = older_workers(args.format)
if not args.peek and #older == 0 and (args.despite_silent or not silent) then
  raise_format(args.format)
end
return reply({upgraded = stored_format() >= args.format, older = older})
