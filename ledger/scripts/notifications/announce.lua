-- Notify of something that changed no run.
-- takes: lane, notice
-- replies: {}
-- uses: history

announce(args.lane, 'notice', args.notice)
return reply({})
