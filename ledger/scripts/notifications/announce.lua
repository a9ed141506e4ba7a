-- Notify of something that changed no run.
-- uses: timers runs

announce(args.lane, 'notice', args.notice)
return reply({})
