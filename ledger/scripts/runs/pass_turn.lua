-- Store a schedule's turn that starts no run.
-- uses: timers runs schedules

if turn_is_taken(args.turn) then return reply({refusal = 'fenced'}) end
end_turn(args.turn)
return reply({})
