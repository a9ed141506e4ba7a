-- Store a decision about a schedule that starts no run.
-- takes: turn
-- replies: {}; {refusal = 'fenced'} if another worker's turn was stored first
-- uses: schedules

if turn_is_taken(args.turn) then return reply({refusal = 'fenced'}) end
end_turn(args.turn)
return reply({})
