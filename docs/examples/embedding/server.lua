-- The commands of server.c. All but the first have a bug: mend one, and type "reload".
local visits = sched.shared "visits" -- which outlives a reload
local commands = {}

function commands.greet(name)
  return ("Hello, %s! This is visit %d."):format(name, visits:incr(name))
end

function commands.countdown()
  local left = 5
  while left ~= 0 do left = left - 2 end
  return "Lift-off!"
end

function commands.pad(text)
  while #text ~= 100 do text = text .. " " .. text end
  return text
end

function commands.shout(text)
  return text:uppercase()
end

return commands
